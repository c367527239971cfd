//! One version of a config together with one version of each of its sources.

use crate::{
    api::{ObservedSource, Spec},
    manifest::Document,
    model::{Error, Stall, hash::digest},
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
    let mut parts = vec!["secrets".to_owned(), secret_versions.join(","), keys.join(",")];
    // With variables, a secret manifest also depends on the ConfigMaps and on the spec.
    if spec.resources_from.iter().any(|source| source.substitute.is_some()) {
        parts.extend([all_versions.join(","), serde_json::json!(spec.resources_from).to_string()]);
    }
    AppliedDigests {
        of_config: format!("v{}", digest(&[&generation.to_string(), &all_versions.join(",")])),
        of_secrets: format!("v{}", digest(&Vec::from_iter(parts.iter().map(String::as_str)))),
    }
}
