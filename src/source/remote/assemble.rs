//! Makes one content of a config's remote and other manifests, with each generated field at its first value.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Json, Spec, Status},
    manifest::{
        Compact, Document,
        prepare::Identity,
        sources::{MAX_BYTES, SourceError},
    },
    model::{Error, ObjectKey, Stall},
    plan::{AppliedDigests, Desired, Task},
};
use serde_json::Value;

use super::output::{Output, Varying};
use crate::cluster::{Actor, ApiError, Unresolved};

/// Where a first value may be found.
struct Past<'a> {
    actor: &'a Actor,
    namespace: &'a str,
    /// The last good content. A manifest leaves it once a generated name has been matched to it.
    manifests: BTreeMap<&'a ObjectKey, &'a Json>,
    /// The objects that the config has written.
    applied: HashSet<ObjectKey>,
}

/// `stored` is from the other sources. `past` is the last good content and the status, or nothing if the generated
/// fields are to be renewed. The outer error is a read that failed. The result has no marks yet.
pub async fn assemble(
    actor: &Actor,
    (spec, config_namespace): (&Arc<Spec>, &str),
    (mut documents, outputs): (Vec<Compact>, &[Arc<Output>]),
    past: Option<(Option<&Desired>, &Status)>,
) -> Result<Result<Desired, Error>, (ObjectKey, ApiError)> {
    let namespace = spec.target_namespace.as_deref().unwrap_or(config_namespace);
    let has_generated = outputs.iter().any(|output| !output.generated.is_empty());
    let mut past = past.filter(|_| has_generated).map(|past| Past::new(actor, namespace, past));
    if let Some(past) = &mut past {
        past.reserve_fixed_names(outputs);
    }
    let mut notes = BTreeMap::new();
    for output in outputs {
        for (index, compact) in output.documents.iter().enumerate() {
            let Some(varying) = output.generated.get(&index) else {
                documents.push(compact.clone());
                continue;
            };
            let mut document = Document::from(compact.clone());
            if let Some(past) = &mut past {
                past.carry(varying, &mut document.value).await?;
            }
            let fields: Vec<_> = varying.fields.iter().map(ToString::to_string).collect();
            notes.extend(key_of(&document.value, namespace).map(|key| (key, fields.join(", "))));
            documents.push(document.into());
        }
    }
    let invalid = |why: &str| Error::new(Stall::InvalidSource, format!("resourcesFrom: {why}"));
    if documents.iter().map(|document| document.json.text().len()).sum::<usize>() > MAX_BYTES {
        return Ok(Err(invalid(&SourceError::TooLarge("the last of them".to_owned()).to_string())));
    }
    let (spec, config_namespace) = (spec.clone(), config_namespace.to_owned());
    let build = move || {
        Desired::new(&spec, &config_namespace, documents.into_iter().map(Document::from), AppliedDigests::default())
    };
    Ok(match tokio::task::spawn_blocking(build).await {
        // A copy of this would lack that manifest, and its object be pruned.
        Ok(Ok(desired)) if desired.lacks_a_manifest => {
            Err(invalid(desired.problems.first().map_or("", String::as_str)))
        }
        Ok(Ok(mut desired)) => {
            desired.generated = notes;
            Ok(desired)
        }
        Ok(Err(too_many)) => Err(Error::new(Stall::InvalidSpec, too_many)),
        Err(_) => Err(invalid("the manifests could not be parsed")),
    })
}

fn key_of(manifest: &Value, namespace: &str) -> Option<ObjectKey> {
    let Identity { api_version, kind, namespace: own, name } = Identity::of(manifest).ok()?;
    Some(ObjectKey::new(&api_version, &kind, own.as_deref().unwrap_or(namespace), &name))
}

impl<'a> Past<'a> {
    fn new(actor: &'a Actor, namespace: &'a str, (earlier, status): (Option<&'a Desired>, &Status)) -> Self {
        let manifests = earlier.into_iter().flat_map(|earlier| &earlier.items).filter_map(|item| match &item.task {
            Task::Apply(json) => Some((&item.key, json)),
            _ => None,
        });
        let applied = status.resources.iter().filter(|entry| entry.applied.is_some() && entry.origin.is_some());
        Self { actor, namespace, manifests: manifests.collect(), applied: applied.map(ObjectKey::of_entry).collect() }
    }

    /// So that a generated name is not taken for one of these.
    fn reserve_fixed_names(&mut self, outputs: &[Arc<Output>]) {
        if !outputs.iter().flat_map(|output| output.generated.values()).any(|varying| varying.stem.is_some()) {
            return;
        }
        let mut fixed = HashMap::new();
        for output in outputs {
            let keys = output.documents.iter().map(|it| key_of(&it.json.parse().ok()?, self.namespace));
            fixed.extend(
                keys.enumerate().filter_map(|(index, key)| Some((key?, output.generated.contains_key(&index)))),
            );
        }
        self.manifests.retain(|key, _| fixed.get(key) != Some(&false));
    }

    /// The config's own last value counts once it has written the object; until then, the one that is live.
    async fn carry(&mut self, varying: &Varying, manifest: &mut Value) -> Result<(), (ObjectKey, ApiError)> {
        let Some(mut key) = key_of(manifest, self.namespace) else { return Ok(()) };
        if let Some(stem) = &varying.stem {
            let is_alike = |it: &ObjectKey| {
                (&it.of, &it.namespace, it.name.len()) == (&key.of, &key.namespace, key.name.len())
                    && it.name.starts_with(stem)
            };
            key = self.manifests.keys().copied().find(|it| is_alike(it)).cloned().unwrap_or(key);
        }
        let earlier = self.manifests.remove(&key).and_then(|json| json.parse().ok()).unwrap_or_default();
        let mut open: Vec<_> = varying.fields.iter().collect();
        let api_version = manifest["apiVersion"].as_str().unwrap_or_default().to_owned();
        let resource = match self.actor.cluster.catalog.resolve(&api_version, &key.of.kind).await {
            Ok(resource) => Some(resource),
            Err(Unresolved::NotServed { .. }) => None,
            Err(unavailable) => return Err((key, ApiError::new(503, unavailable.to_string()))),
        };
        if let Some(resource) = resource {
            let key = resource.key(&key.namespace, &key.name);
            if self.applied.contains(&key) {
                open.retain(|field| !field.carry(&earlier, manifest));
            }
            if !open.is_empty() {
                let live = self.actor.get_value(&resource, &key).await.map_err(|error| (key, error))?;
                open.retain(|field| !live.as_ref().is_some_and(|live| field.carry(live, manifest)));
            }
        }
        open.retain(|field| !field.carry(&earlier, manifest));
        Ok(())
    }
}
