//! Configs in Observe mode for what an audit found.

use anyhow::Context;
use desiredconfig_core::{
    api::names,
    compare::Secrecy,
    manifest::{
        Document,
        pack::{PackTarget, pack},
        sources::MAX_OBJECTS,
        yaml,
    },
    plan::{DesiredObject, Intent},
};
use serde_json::{Map, Value, json};

use crate::{
    audit::{GroupOrigin, ManifestGroup},
    cli::terminal,
};

/// The name of the config for what kubectl applied. The names of its further parts begin with this.
const KUBECTL_CONFIG_NAME: &str = "kubectl-applied";

/// Returns the configs as YAML documents. The config of the cluster-scoped objects goes into `default_namespace`.
pub fn observing_configs(groups: &[ManifestGroup], default_namespace: &str) -> anyhow::Result<String> {
    let mut objects = Vec::new();
    for group in groups {
        match &group.origin {
            GroupOrigin::Release { namespace, name, .. } => objects.push(json!({
                "apiVersion": names::API_VERSION, "kind": names::KIND,
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"mode": "Observe", "resourcesFrom": [{"helmRelease": {"name": name}}]},
            })),
            GroupOrigin::Kubectl { namespace } if namespace.is_empty() => {
                objects.extend(pack_group(group, default_namespace, &format!("{KUBECTL_CONFIG_NAME}-cluster"))?);
            }
            GroupOrigin::Kubectl { namespace } => objects.extend(pack_group(group, namespace, KUBECTL_CONFIG_NAME)?),
        }
    }
    Ok(objects.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"))
}

/// Copies the manifests into as many configs as they need, since an annotation is no source that a config could follow.
fn pack_group(group: &ManifestGroup, namespace: &str, name: &str) -> anyhow::Result<Vec<Value>> {
    let mut documents = Vec::new();
    for object in &group.desired.objects {
        let Intent::Apply(json) = &object.intent else { continue };
        if is_from_an_earlier_audit(object) {
            continue;
        }
        if object.secrecy == Secrecy::Secret {
            terminal::warn(&format!("{} is left out, since its manifest would show secret values", object.key));
            continue;
        }
        let value = json.parse().with_context(|| format!("cannot read the manifest of {}", object.key))?;
        documents.push(Document {
            origin: object.listed_at.to_string(),
            value,
            from_secret: false,
            secret_fields: None,
        });
    }
    let mut objects = Vec::new();
    for (index, documents) in documents.chunks(MAX_OBJECTS).enumerate() {
        let name = if index == 0 { name.to_owned() } else { format!("{name}-{}", index + 1) };
        let spec = Map::from_iter([("mode".to_owned(), "Observe".into())]);
        objects.extend(pack(&PackTarget { name, namespace: Some(namespace.to_owned()), spec }, documents)?);
    }
    Ok(objects)
}

/// What an earlier run printed was applied by kubectl too, and must not end up listing itself.
fn is_from_an_earlier_audit(object: &DesiredObject) -> bool {
    let is_config = *object.api_version == *names::API_VERSION;
    let is_packed_part = object.key.of.is("", "ConfigMap") && object.key.name.starts_with(KUBECTL_CONFIG_NAME);
    is_config || is_packed_part
}
