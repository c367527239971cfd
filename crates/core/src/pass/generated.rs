//! Gives each field that a chart generates, such as a random password, the value that it had first.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::ports::{Cluster, Target, VersionMatch};
use crate::{
    api::{Json, Status},
    compare::Secrecy,
    manifest::{CompactDocument, Document, prepare::ManifestIdentity},
    model::{Error, ObjectKey, Stall},
    plan::{Desired, Intent},
    source::{GeneratedFields, Render},
};

/// Where a first value may be found, other than in the live object.
pub(super) struct FirstValues<'a> {
    /// The manifests of the last good content. One leaves this map once a rendered manifest has been matched to it.
    manifests: BTreeMap<&'a ObjectKey, &'a Json>,
    /// The objects that the config has written.
    applied: HashSet<ObjectKey>,
}

#[derive(Default)]
pub(super) struct RenderedDocuments {
    pub documents: Vec<CompactDocument>,
    /// The names of the generated fields of each object that has any, for its message.
    pub generated_fields: BTreeMap<ObjectKey, String>,
}

/// Returns the documents of all renders. Without `first_values`, the generated fields keep their new values.
pub(super) async fn collect_documents(
    cluster: &impl Cluster,
    namespace: &str,
    renders: &[Render],
    mut first_values: Option<FirstValues<'_>>,
) -> Result<RenderedDocuments, Error> {
    if let Some(first_values) = &mut first_values {
        first_values.reserve_fixed_names(renders, namespace);
    }
    let mut collected = RenderedDocuments::default();
    for Render { source, .. } in renders {
        for (index, compact) in source.documents.iter().enumerate() {
            let Some(generated) = source.generated.get(&index) else {
                collected.documents.push(compact.clone());
                continue;
            };
            let mut document = Document::from(compact.clone());
            if let Some(first_values) = &mut first_values {
                first_values.carry_over(cluster, namespace, generated, &mut document.value).await?;
            }
            if let Some(key) = key_of(&document.value, namespace) {
                let names: Vec<_> = generated.fields.iter().map(ToString::to_string).collect();
                collected.generated_fields.insert(key, names.join(", "));
            }
            collected.documents.push(document.into());
        }
    }
    Ok(collected)
}

/// Returns `None` for a document that is no manifest. The loader refuses such content later.
fn key_of(manifest: &Value, default_namespace: &str) -> Option<ObjectKey> {
    let ManifestIdentity { api_version, kind, namespace, name } = ManifestIdentity::from_manifest(manifest).ok()?;
    Some(ObjectKey::new(&api_version, &kind, namespace.as_deref().unwrap_or(default_namespace), &name))
}

impl<'a> FirstValues<'a> {
    pub fn new(last_good: Option<&'a Desired>, status: &Status) -> Self {
        let mut manifests = BTreeMap::new();
        for object in last_good.iter().flat_map(|desired| &desired.objects) {
            if let Intent::Apply(json) = &object.intent {
                manifests.insert(&object.key, json);
            }
        }
        let applied = status.resources.iter().filter(|entry| entry.applied.is_some() && entry.origin.is_some());
        Self { manifests, applied: applied.map(ObjectKey::of_entry).collect() }
    }

    /// Leaves out the manifests whose names are fixed, so that a generated name is not matched to one of them.
    fn reserve_fixed_names(&mut self, renders: &[Render], namespace: &str) {
        let mut all_generated = renders.iter().flat_map(|render| render.source.generated.values());
        if !all_generated.any(|generated| generated.name_stem.is_some()) {
            return;
        }
        let mut has_generated_fields = HashMap::new();
        for Render { source, .. } in renders {
            for (index, document) in source.documents.iter().enumerate() {
                if let Some(key) = key_of(&Document::from(document.clone()).value, namespace) {
                    has_generated_fields.insert(key, source.generated.contains_key(&index));
                }
            }
        }
        self.manifests.retain(|key, _| has_generated_fields.get(key) != Some(&false));
    }

    /// Returns the key that the object had before, if its name is generated.
    fn earlier_key(&self, key: &ObjectKey, name_stem: &str) -> Option<ObjectKey> {
        let is_alike = |earlier: &&ObjectKey| {
            earlier.of == key.of
                && earlier.namespace == key.namespace
                && earlier.name.len() == key.name.len()
                && earlier.name.starts_with(name_stem)
        };
        self.manifests.keys().copied().find(is_alike).cloned()
    }

    /// The config's own last value counts once it has written the object. Until then, the live value does.
    async fn carry_over(
        &mut self,
        cluster: &impl Cluster,
        namespace: &str,
        generated: &GeneratedFields,
        manifest: &mut Value,
    ) -> Result<(), Error> {
        let Some(key) = key_of(manifest, namespace) else { return Ok(()) };
        let key = generated.name_stem.as_ref().and_then(|stem| self.earlier_key(&key, stem)).unwrap_or(key);
        let earlier = self.manifests.remove(&key).and_then(|json| json.parse().ok()).unwrap_or_default();
        let mut fields: Vec<_> = generated.fields.iter().collect();
        let about_it = |error: Error| error.context(format!("resourcesFrom: {key}"));

        let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
        match cluster.kind(api_version, &key.of, VersionMatch::Exact).await {
            Ok(kind) => {
                let key = &kind.resource.key(&key.namespace, &key.name);
                if self.applied.contains(key) {
                    fields.retain(|field| !field.copy_value(&earlier, manifest));
                }
                if !fields.is_empty()
                    && let Some(live) =
                        cluster.get(Target { kind: &kind, key, secrecy: Secrecy::Secret }).await.map_err(about_it)?
                {
                    fields.retain(|field| !field.copy_value(&live, manifest));
                }
            }
            Err(error) if error.is(Stall::UnknownKind) => {}
            Err(error) => return Err(about_it(error)),
        }
        for field in fields {
            field.copy_value(&earlier, manifest);
        }
        Ok(())
    }
}
