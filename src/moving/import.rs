//! Converts the roots, and reads the sources that they refer to.

use std::collections::BTreeMap;

use anyhow::Context as _;
use desiredconfig_core::{
    api::ConvertedTree,
    convert::{self, Cause, Context, Converted, ObjectName},
    model::inputs::InputKind,
    moving::{Forest, Member, SECRET_SELECTOR, as_before, secrets_in_use},
};
use serde_json::Value;

use super::read::resource;
use crate::{cluster::ObjectClient, source::input_resource};

pub struct Importer<'a> {
    /// Where a source that is not among the `sources` is read from.
    pub cluster: Option<&'a ObjectClient>,
    pub sources: BTreeMap<ObjectName, Value>,
    /// Argo CD's Secrets for repositories and clusters are among these.
    pub secrets: BTreeMap<ObjectName, Value>,
    pub service_account: Option<&'a str>,
}

#[derive(Default)]
pub struct Imported {
    pub manifests: Vec<Value>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl<'a> Importer<'a> {
    pub fn of_cluster(actor: &'a ObjectClient, service_account: Option<&'a str>) -> Self {
        Self { cluster: Some(actor), sources: BTreeMap::new(), secrets: BTreeMap::new(), service_account }
    }

    /// Converts those of the forest's roots that are wanted. The other roots still count for names and for `dependsOn`.
    pub async fn import(&mut self, forest: &Forest, is_wanted: impl Fn(&ObjectName) -> bool) -> Imported {
        let roots: Vec<_> = forest.members(None).into_iter().filter(Member::is_root).collect();
        let places: Vec<_> = roots.iter().map(|root| (root.name.clone(), root.name.namespace.clone())).collect();
        let tree = convert::roots(&places);
        let mut imported = Imported::default();
        let mut by_namespace = BTreeMap::new();
        for Member { name, object, .. } in roots.iter().filter(|root| is_wanted(root.name)) {
            let mut tree = tree.clone();
            if name.kind.starts_with("Application") {
                if !by_namespace.contains_key(&name.namespace) {
                    let used = self.secrets_in_use(forest, &name.namespace, &mut imported.warnings).await;
                    by_namespace.insert(&name.namespace, used);
                }
                let used: &ConvertedTree = &by_namespace[&name.namespace];
                tree.credentials.clone_from(&used.credentials);
                tree.clusters.clone_from(&used.clusters);
            }
            match self.convert(name, &as_before(object), &tree).await {
                Ok(Converted { manifest, warnings }) => {
                    imported.manifests.push(manifest);
                    imported.warnings.extend(warnings.iter().map(|warning| format!("{name}: {warning}")));
                }
                Err(error) => imported.errors.push(format!("{name}: {error:#}")),
            }
        }
        imported
    }

    /// Returns a tree with Argo CD's Secrets. Without them only a private repository or another cluster fails, and it does
    /// so with a message of its own.
    async fn secrets_in_use(&mut self, forest: &Forest, namespace: &str, warnings: &mut Vec<String>) -> ConvertedTree {
        if let Some(actor) = self.cluster {
            match actor.list_values(&input_resource(InputKind::Secret), namespace, SECRET_SELECTOR).await {
                Ok(secrets) => self.secrets.extend(secrets.into_iter().map(|it| (ObjectName::of(&it, namespace), it))),
                Err(error) => {
                    warnings.push(format!("no repository or cluster gets a Secret from {namespace}: {error}"))
                }
            }
        }
        let objects: Vec<_> = forest.members(Some(namespace)).iter().map(|member| member.object).collect();
        let secrets: Vec<_> = self.secrets.iter().filter(|(name, _)| name.namespace == namespace).collect();
        secrets_in_use(&objects, &secrets, warnings)
    }

    async fn convert(&mut self, name: &ObjectName, object: &Value, tree: &ConvertedTree) -> anyhow::Result<Converted> {
        loop {
            let context = Context {
                namespace: &name.namespace,
                service_account: self.service_account,
                default_namespace: &name.namespace,
                sources: &self.sources,
                tree,
            };
            let failure = match convert::convert(object, &context) {
                Ok(converted) => return Ok(converted),
                Err(failure) => failure,
            };
            let found = match (&failure.cause, self.cluster) {
                (Cause::MissingSource(source), Some(actor)) if !self.sources.contains_key(source) => {
                    read_source(actor, source).await?.map(|object| (source.clone(), object))
                }
                _ => None,
            };
            let (source, object) = found.with_context(|| failure.to_string())?;
            self.sources.insert(source, object);
        }
    }
}

async fn read_source(actor: &ObjectClient, name: &ObjectName) -> anyhow::Result<Option<Value>> {
    let Some(api_version) = convert::source_api_versions(&name.kind).first() else { return Ok(None) };
    let Some(resource) = resource(actor, api_version, &name.kind).await? else { return Ok(None) };
    let source = actor.get_value(&resource, &resource.key(&name.namespace, &name.name)).await;
    source.with_context(|| format!("cannot read the {name}"))
}
