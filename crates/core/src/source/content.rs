//! One version of a config together with one version of each of its sources.

use serde_json::Value;

use super::input_values::InputValues;
use crate::{
    api::{Mode, ObservedSource, Spec},
    manifest::{
        CompactDocument, Document,
        sources::{self, SourceError},
    },
    model::{Error, Severity, Stall, hash::digest, inputs::InputRef},
    plan::{AppliedDigests, Desired},
};

pub struct Content {
    pub desired: Desired,
    /// The versions of the sources that it was made from.
    pub observed: Vec<ObservedSource>,
}

/// Why the sources give no content.
#[derive(Clone)]
pub struct ContentError {
    pub error: Error,
    /// A ConfigMap or Secret does not exist, and may be on its way.
    pub is_input_missing: bool,
}

impl From<Error> for ContentError {
    fn from(error: Error) -> Self {
        Self { error, is_input_missing: false }
    }
}

impl Content {
    /// Makes the content of the spec's `resources` and of these further documents.
    pub fn new(
        spec: &Spec,
        config_namespace: &str,
        documents: impl IntoIterator<Item = Document>,
        digests: AppliedDigests,
        observed: Vec<ObservedSource>,
    ) -> Result<Self, Error> {
        let desired = Desired::new(spec, config_namespace, documents, digests);
        Ok(Self { desired: desired.map_err(|why| Error::new(Stall::InvalidSpec, why))?, observed })
    }
}

/// Returns what the inventory notes of secret manifests that come from the spec or from these sources. Inventories store
/// the result, so the method must stay.
pub fn applied_digests(spec: &Spec, generation: i64, observed: &[ObservedSource]) -> AppliedDigests {
    let all_versions: Vec<_> = observed.iter().map(|source| source.resource_version.as_str()).collect();
    let of_secrets = observed.iter().filter(|source| source.kind == "Secret");
    let secret_versions: Vec<_> = of_secrets.map(|source| source.resource_version.as_str()).collect();
    let secrets = spec.resources_from.iter().filter_map(|source| source.secret.as_ref());
    let keys: Vec<_> = secrets.map(|secret| secret.key.as_deref().unwrap_or_default()).collect();
    AppliedDigests {
        of_config: format!("v{}", digest(&[&generation.to_string(), &all_versions.join(",")])),
        of_secrets: format!("v{}", digest(&["secrets", &secret_versions.join(","), &keys.join(",")])),
    }
}

/// Returns the manifests of the sources that are stored in the cluster.
pub fn stored_documents(spec: &Spec, values: &InputValues) -> Result<Vec<CompactDocument>, ContentError> {
    if spec.mode != Mode::Observe && spec.follows_helm_release() {
        let message = "resourcesFrom: helmRelease is only for mode: Observe, since Helm writes those objects. \
            To move a release here, list its manifests and set takeOver: true";
        return Err(Error::new(Stall::InvalidSpec, message).into());
    }
    let mut objects = Vec::new();
    for (index, source) in spec.resources_from.iter().enumerate() {
        sources::validate_source(index, source).map_err(|cause| Error::new(Stall::InvalidSpec, cause.to_string()))?;
        let object = InputRef::of_manifests(source).map_or(Ok(Value::Null), |input| values.parse(&input));
        objects.push(object.map_err(|why| Error::new(Stall::InvalidSource, format!("resourcesFrom: {why}")))?);
    }
    sources::unpack(spec, &objects).map_err(|cause| {
        // Half-updated is normal for a moment during `kubectl apply`. The progress deadline covers the rest.
        let severity = if cause.is_update_in_progress() { Severity::Transient } else { Stall::InvalidSource.into() };
        ContentError {
            error: Error::new(severity, format!("resourcesFrom: {cause}; nothing is applied or pruned")),
            is_input_missing: matches!(cause, SourceError::Missing(_)),
        }
    })
}
