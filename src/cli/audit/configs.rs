//! Configs in Observe mode for what an audit found.

use desiredconfig_core::{
    api::names,
    manifest::{
        Document,
        pack::{Target, pack},
        sources::MAX_OBJECTS,
        yaml,
    },
    plan::{DesiredObject, Task},
};
use serde_json::{Map, Value, json};

use crate::{
    audit::{Group, Origin},
    cli::terminal,
};

const APPLIED: &str = "kubectl-applied";

/// `home` is the namespace of the config for the objects that have none.
pub fn yaml(groups: &[Group], home: &str) -> anyhow::Result<String> {
    let mut objects = Vec::new();
    for group in groups {
        match &group.origin {
            Origin::Release { namespace, name, .. } => objects.push(json!({
                "apiVersion": names::API_VERSION, "kind": names::KIND,
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"mode": "Observe", "resourcesFrom": [{"helmRelease": {"name": name}}]},
            })),
            Origin::Kubectl { namespace } if namespace.is_empty() => {
                objects.extend(applied(group, home, &format!("{APPLIED}-cluster"))?);
            }
            Origin::Kubectl { namespace } => objects.extend(applied(group, namespace, APPLIED)?),
        }
    }
    Ok(objects.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"))
}

/// An annotation is no source that a config could follow, so these manifests are copied.
fn applied(group: &Group, namespace: &str, name: &str) -> anyhow::Result<Vec<Value>> {
    let documents: Vec<_> = group.desired.items.iter().filter_map(document).collect();
    let mut objects = Vec::new();
    for (index, documents) in documents.chunks(MAX_OBJECTS).enumerate() {
        let name = if index == 0 { name.to_owned() } else { format!("{name}-{}", index + 1) };
        let spec = Map::from_iter([("mode".to_owned(), "Observe".into())]);
        objects.extend(pack(&Target { name, namespace: Some(namespace.to_owned()), spec }, documents)?);
    }
    Ok(objects)
}

fn document(item: &DesiredObject) -> Option<Document> {
    let Task::Apply(json) = &item.task else { return None };
    // What an earlier run printed must not end up listing itself.
    if *item.api_version == *names::API_VERSION
        || (item.key.of.is("", "ConfigMap") && item.key.name.starts_with(APPLIED))
    {
        return None;
    }
    if item.is_secret() {
        terminal::warn(&format!("{} is left out, since its manifest would show secret values", item.key));
        return None;
    }
    Some(Document { origin: item.place.to_string(), value: json.parse().ok()?, from_secret: false })
}
