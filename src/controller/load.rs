//! Reads a config's sources, and parses the config anew only when it or one of them has changed.

use std::sync::Arc;

use serde_json::Value;

use super::{Operator, config::Config, memory::track};
use crate::{
    api::{ObservedSource, Spec},
    cluster::{
        Actor, Live, Resource,
        cache::Tracked,
        signal::{Signal, Wake},
    },
    diff::Secrecy,
    manifest::{key::ObjectKey, sources},
    plan::{
        desired::{Desired, digest},
        outcome::{INVALID_SPEC, Severity, Trouble},
    },
    sync::explain,
};

pub struct Sources {
    signal: Arc<Signal>,
    tracked: Vec<Option<Tracked>>,
    loaded: Option<Arc<Loaded>>,
}

pub struct Loaded {
    spec: Arc<Spec>,
    pub observed: Vec<ObservedSource>,
    /// Changes with the spec and with any source, and is derived from no value in them.
    pub revision: String,
    pub desired: Result<Desired, Trouble>,
}

/// The object that each entry of `resourcesFrom` names.
pub fn source_references(spec: &Spec, namespace: &str) -> Vec<(Arc<Resource>, ObjectKey)> {
    let reference = |source: &crate::api::Source| {
        let (kind, plural, named) = match &source.config_map {
            Some(named) => ("ConfigMap", "configmaps", Some(named)),
            None => ("Secret", "secrets", source.secret.as_ref()),
        };
        let resource = Resource::known("v1", kind, plural, true);
        let key = resource.key(namespace, named.map_or("-", |named| &named.name));
        (resource, key)
    };
    spec.resources_from.iter().map(reference).collect()
}

impl Sources {
    pub fn new(wake: &Wake) -> Self {
        Self { signal: Signal::new(wake), tracked: Vec::new(), loaded: None }
    }

    pub fn are_watched(&self) -> bool {
        self.tracked.iter().flatten().all(Tracked::is_watched)
    }

    pub async fn load(
        &mut self,
        operator: &Operator,
        actor: &Actor,
        config: &Config,
        spec: &Arc<Spec>,
        fresh: bool,
    ) -> Result<Arc<Loaded>, Trouble> {
        let generation = config.generation;
        let current = self.loaded.clone().filter(|loaded| Arc::ptr_eq(&loaded.spec, spec));
        if !self.signal.take()
            && !fresh
            && self.are_watched()
            && let Some(loaded) = current
        {
            return Ok(loaded);
        }
        // The former handles keep the watches running until the new ones are in place.
        let _former = current.is_none().then(|| std::mem::take(&mut self.tracked));
        self.loaded = None;
        let references = source_references(spec, &config.id().namespace);
        self.tracked.resize_with(references.len(), || None);
        let (mut objects, mut observed) = (Vec::new(), Vec::new());
        for ((resource, key), slot) in references.into_iter().zip(&mut self.tracked) {
            let read = async {
                track(slot, (&operator.cache, actor), &resource, &key, &self.signal)
                    .await?
                    .read(actor, &key, fresh)
                    .await
            };
            let live = read.await.map_err(|error| {
                let trouble = explain(&error, actor, Secrecy::Secret);
                Trouble { message: format!("resourcesFrom: {key}: {}", trouble.message), ..trouble }
            })?;
            observed.extend(live.as_ref().map(|live| ObservedSource {
                kind: key.of.kind.to_string(),
                name: key.name.to_string(),
                resource_version: live.version.to_string(),
            }));
            objects.push(live);
        }
        let loaded = match current.filter(|loaded| loaded.observed == observed) {
            Some(loaded) => loaded,
            None => {
                let versions: Vec<_> = observed.iter().map(|source| source.resource_version.as_str()).collect();
                let revision = format!("v{}", digest(&[&generation.to_string(), &versions.join(",")]));
                Arc::new(Loaded { spec: spec.clone(), observed, revision, desired: parse(config, spec, objects).await })
            }
        };
        Ok(self.loaded.insert(loaded).clone())
    }
}

async fn parse(config: &Config, spec: &Arc<Spec>, objects: Vec<Option<Live>>) -> Result<Desired, Trouble> {
    /// Above this, or with sources or CEL, parsing would hold up the other configs on its thread.
    const SMALL: usize = 64 << 10;
    let is_small = objects.is_empty() && spec.readiness.is_empty() && spec.wait_for.is_empty() && config.bytes < SMALL;
    let (spec, namespace) = (spec.clone(), config.id().namespace.clone());
    let work = move || {
        let objects: Vec<Value> =
            objects.iter().map(|live| live.as_ref().and_then(|l| l.json.parse().ok()).unwrap_or_default()).collect();
        let documents = sources::unpack(&spec, &objects).map_err(|error| {
            // Half-updated is normal for a moment during `kubectl apply`. The progress deadline covers the rest.
            let severity =
                if error.is_half_updated() { Severity::Transient } else { Severity::Stalling("InvalidSource") };
            Trouble::new(severity, format!("resourcesFrom: {error}; nothing is applied or pruned"))
        })?;
        Desired::new(&spec, &namespace, documents).map_err(|error| Trouble::new(INVALID_SPEC, error))
    };
    if is_small {
        return work();
    }
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|_| Err(Trouble::new(INVALID_SPEC, "the manifests could not be parsed")))
}
