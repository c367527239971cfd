//! One version of a config together with one version of each of its sources.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Mode, ObservedSource, Source, Spec},
    manifest::{
        Compact, Document,
        sources::{self, SourceError},
    },
    model::{Error, ObjectKey, Severity, Stall, hash::digest},
    plan::{AppliedDigests, Desired},
};
use serde_json::Value;

use super::helm::follows_release;
use crate::cluster::Resource;

pub struct Content {
    pub observed: Vec<ObservedSource>,
    pub desired: Result<Desired, Error>,
    /// A source does not exist.
    pub lacks_source: bool,
}

/// The object that each entry of `resourcesFrom` names. For a Helm release or a remote that is a name which no object has.
pub fn references(spec: &Spec, namespace: &str) -> Vec<(Arc<Resource>, ObjectKey)> {
    let reference = |source: &Source| {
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

/// Inventories store these, so the methods must stay.
pub fn marks(spec: &Spec, generation: i64, observed: &[ObservedSource]) -> AppliedDigests {
    let versions = |of_secrets: bool| {
        let chosen = observed.iter().filter(|source| !of_secrets || source.kind == "Secret");
        chosen.map(|source| source.resource_version.as_str()).collect::<Vec<_>>().join(",")
    };
    let secrets = spec.resources_from.iter().filter_map(|source| source.secret.as_ref());
    let keys: Vec<_> = secrets.map(|secret| secret.key.as_deref().unwrap_or_default()).collect();
    AppliedDigests {
        of_config: format!("v{}", digest(&[&generation.to_string(), &versions(false)])),
        of_secrets: format!("v{}", digest(&["secrets", &versions(true), &keys.join(",")])),
    }
}

impl Content {
    /// `objects` has one for each of the [`references`], with null for one that does not exist.
    pub fn new(
        spec: &Spec,
        namespace: &str,
        generation: i64,
        objects: Vec<Value>,
        observed: Vec<ObservedSource>,
    ) -> Self {
        let documents = unpack(spec, &objects);
        drop(objects);
        let lacks_source = matches!(documents, Err((_, true)));
        let desired = documents.map_err(|(error, _)| error).and_then(|documents| {
            Desired::new(spec, namespace, documents.into_iter().map(Document::from), marks(spec, generation, &observed))
                .map_err(|error| Error::new(Stall::InvalidSpec, error))
        });
        Self { observed, desired, lacks_source }
    }
}

/// The manifests of the sources in the cluster. An error also says whether it is that one does not exist.
pub fn unpack(spec: &Spec, objects: &[Value]) -> Result<Vec<Compact>, (Error, bool)> {
    if spec.mode != Mode::Observe && follows_release(spec) {
        let message = "resourcesFrom: helmRelease is only for mode: Observe, since Helm writes those objects. \
            To move a release here, list its manifests and set takeOver: true";
        return Err((Error::new(Stall::InvalidSpec, message), false));
    }
    sources::unpack(spec, objects).map_err(|error| {
        // Half-updated is normal for a moment during `kubectl apply`. The progress deadline covers the rest.
        let severity = if error.is_half_updated() { Severity::Transient } else { Stall::InvalidSource.into() };
        let is_missing = matches!(error, SourceError::Missing(_));
        let error = Error::new(severity, format!("resourcesFrom: {error}; nothing is applied or pruned"));
        (error, is_missing)
    })
}
