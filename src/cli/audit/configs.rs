//! Configs in Observe mode for what an audit found, with the identity that they need.

use std::collections::{HashMap, hash_map::Entry};

use anyhow::{Context, anyhow, ensure};
use desiredconfig_core::{
    api::{Spec, names},
    compare::Secrecy,
    manifest::{
        Document,
        pack::{PackTarget, pack},
        sources::MAX_OBJECTS,
        yaml,
    },
    model::ConfigId,
    plan::{Desired, Intent},
};
use serde_json::{Map, Value, json};

use super::{
    identity,
    names::{MARK, Naming, Subject, choose},
};
use crate::{
    audit::{Gaps, GroupOrigin, ManifestGroup},
    cli::terminal,
    cluster::{ApiError, ResolveError, Resource, parse_object},
    preview::Session,
};

/// The name of the config for what kubectl applied. The names of its further parts begin with this.
const KUBECTL_CONFIG_NAME: &str = "kubectl-applied";

/// Returns the objects as YAML documents. The config of the cluster-scoped objects goes into `default_namespace`. A group
/// that gets no config for an error is noted in `gaps`.
pub async fn observing_configs(
    session: &Session,
    groups: Vec<ManifestGroup>,
    default_namespace: &str,
    gaps: &mut Gaps,
) -> String {
    let mut printer = Printer { session, namespaces: HashMap::new(), objects: Vec::new() };
    for ManifestGroup { origin, desired } in groups {
        let added = match &origin {
            GroupOrigin::Release { namespace, name, .. } => {
                printer.add(namespace, Subject::Release(name), &desired, &[]).await
            }
            GroupOrigin::Kubectl { namespace } if namespace.is_empty() => {
                printer.add_applied(default_namespace, &format!("{KUBECTL_CONFIG_NAME}-cluster"), desired).await
            }
            GroupOrigin::Kubectl { namespace } => printer.add_applied(namespace, KUBECTL_CONFIG_NAME, desired).await,
        };
        if let Err(error) = added {
            gaps.errors.push(format!("{origin}: no config is printed: {error:#}"));
        }
    }
    printer.objects.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n")
}

struct Printer<'a> {
    session: &'a Session,
    namespaces: HashMap<String, NamespaceConfigs>,
    objects: Vec<Value>,
}

struct NamespaceConfigs {
    stored: Vec<Value>,
    printed_names: Vec<String>,
}

impl Printer<'_> {
    /// Copies the manifests into as many configs as they need, since an annotation is no source that a config could follow.
    async fn add_applied(&mut self, namespace: &str, name: &str, mut desired: Desired) -> anyhow::Result<()> {
        let mut documents = Vec::new();
        for object in std::mem::take(&mut desired.objects) {
            let Intent::Apply(json) = &object.intent else { continue };
            let value: Value = json.parse().with_context(|| format!("cannot read the manifest of {}", object.key))?;
            // What an earlier run printed was applied by kubectl too, and must not end up listing itself.
            if *object.api_version == *names::API_VERSION || is_marked(&value) {
                continue;
            }
            if object.secrecy == Secrecy::Secret {
                terminal::warn(&format!("{} is left out, since its manifest would show secret values", object.key));
                continue;
            }
            documents.push(Document {
                origin: object.listed_at.to_string(),
                value,
                from_secret: false,
                secret_fields: None,
            });
            desired.objects.push(object);
        }
        for (index, documents) in documents.chunks(MAX_OBJECTS).enumerate() {
            let name = if index == 0 { name.to_owned() } else { format!("{name}-{}", index + 1) };
            self.add(namespace, Subject::Applied(&name), &desired, documents).await?;
        }
        Ok(())
    }

    /// Adds one config after all that it needs. `documents` are the manifests to copy into it.
    async fn add(
        &mut self,
        namespace: &str,
        subject: Subject<'_>,
        desired: &Desired,
        documents: &[Document],
    ) -> anyhow::Result<()> {
        let session = self.session;
        let configs = match self.namespaces.entry(namespace.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(NamespaceConfigs {
                stored: list_configs(session, namespace).await?,
                printed_names: Vec::new(),
            }),
        };
        let mut spec = Map::from_iter([
            ("mode".to_owned(), "Observe".into()),
            ("serviceAccountName".to_owned(), identity::ACCOUNT.into()),
        ]);
        if let Subject::Release(release) = subject {
            spec.insert("resourcesFrom".to_owned(), json!([{"helmRelease": {"name": release}}]));
        }
        let name = match choose(subject, &json!(spec), &configs.stored, &configs.printed_names) {
            Naming::Use(name) => name,
            Naming::LeaveTo(name) => {
                let subject = subject.usual_name();
                terminal::warn(&format!(
                    "{subject} is left out: the DesiredConfig {namespace}/{name} has it already, with other settings"
                ));
                return Ok(());
            }
        };
        let packed = match subject {
            Subject::Release(_) => vec![json!({
                "apiVersion": names::API_VERSION, "kind": names::KIND,
                "metadata": {"name": name, "namespace": namespace}, "spec": spec,
            })],
            Subject::Applied(_) => {
                pack(&PackTarget { name: name.clone(), namespace: Some(namespace.to_owned()), spec }, documents)?
            }
        };
        let (config, parts) = packed.split_last().context("nothing was packed")?;
        for part in parts {
            ensure_part_is_free(session, namespace, part).await?;
        }
        let spec: Spec = serde_json::from_str(&config["spec"].to_string())?;
        let mut objects = identity::roles(session, &ConfigId::new(namespace, &name), &spec, desired).await?;
        objects.extend(packed);
        for object in &mut objects {
            object["metadata"]["annotations"][MARK] = subject.usual_name().into();
        }
        if configs.printed_names.is_empty() {
            for mut object in identity::account(namespace) {
                object["metadata"]["annotations"][MARK] = identity::ACCOUNT.into();
                self.objects.push(object);
            }
        }
        configs.printed_names.push(name);
        self.objects.extend(objects);
        Ok(())
    }
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["annotations"][MARK].is_string()
}

async fn list_configs(session: &Session, namespace: &str) -> anyhow::Result<Vec<Value>> {
    // Without the CRD there is no config, though a user with few rights would get a 403 for the list.
    let configs = match session.actor.cluster.catalog.resolve(names::API_VERSION, names::KIND).await {
        Err(ResolveError::NotServed { .. }) => return Ok(Vec::new()),
        resolved => resolved?,
    };
    let listed = session.actor.list(&configs, namespace, "", |_, json| parse_object(&configs, json).map(Some)).await;
    listed.map_err(|error| cannot_check(session, &error))
}

async fn ensure_part_is_free(session: &Session, namespace: &str, part: &Value) -> anyhow::Result<()> {
    let (kind, plural) = if part["kind"] == "Secret" { ("Secret", "secrets") } else { ("ConfigMap", "configmaps") };
    let resource = Resource::known("v1", kind, plural, true);
    let key = resource.key(namespace, part["metadata"]["name"].as_str().unwrap_or_default());
    let live = session.actor.get_value(&resource, &key).await.map_err(|error| cannot_check(session, &error))?;
    ensure!(live.as_ref().is_none_or(is_marked), "one of its parts would replace {key}, which no audit made");
    Ok(())
}

fn cannot_check(session: &Session, error: &ApiError) -> anyhow::Error {
    anyhow!("cannot find out whether it would replace something: {}", session.explain(error, Secrecy::Public).message)
}
