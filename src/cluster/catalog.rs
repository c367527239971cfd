//! Discovery and schemas, fetched for one group version at a time and only on demand, so that a broken API affects
//! nothing but its own kinds.

mod discovery;
mod schemas;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use desiredconfig_core::{
    discovery::{Kind, KindInfo, Resource},
    model::split_api_version,
    pass::ports::VersionMatch,
};
use discovery::{DiscoveryCache, served_versions};
use parking_lot::Mutex;
use schemas::{SchemaCache, UNWATCHED_TTL};

use super::{
    capabilities::{Capabilities, CapabilityCache},
    client::Client,
    error::ApiError,
};

/// Why a kind could not be resolved to a resource.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ResolveError {
    /// The API server has said that it has no such kind, so no object of it exists. A failed request never leads here.
    #[error("the cluster serves no kind {kind} in {api_version}")]
    NotServed { api_version: String, kind: String },
    /// A request failed, so the kind and its objects may well exist.
    #[error("the API {api_version} is unavailable: {error}")]
    Unavailable { api_version: String, error: ApiError },
}

impl ResolveError {
    fn unavailable(api_version: &str, error: ApiError) -> Self {
        Self::Unavailable { api_version: api_version.to_owned(), error }
    }
}

/// What is cached of one group version.
#[derive(Default)]
struct GroupVersion {
    discovery: Arc<DiscoveryCache>,
    schemas: SchemaCache,
}

/// The kinds that a cluster serves, and their schemas.
pub struct Catalog {
    client: Client,
    by_api_version: Mutex<HashMap<String, Arc<GroupVersion>>>,
    capabilities: CapabilityCache,
    crds_are_watched: AtomicBool,
}

impl Catalog {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            by_api_version: Mutex::default(),
            capabilities: CapabilityCache::default(),
            crds_are_watched: false.into(),
        }
    }

    /// Forgets all that is known of a group, because one of its CRDs changed.
    pub fn forget(&self, group: &str) {
        self.by_api_version.lock().retain(|api_version, _| split_api_version(api_version).0 != group);
        self.capabilities.forget();
    }

    /// Forgets everything, because the control plane has been upgraded.
    pub fn forget_all(&self) {
        self.by_api_version.lock().clear();
        self.capabilities.forget();
    }

    /// Records whether [`Self::forget`] will be called when a CRD changes.
    pub fn set_crds_watched(&self, are_watched: bool) {
        self.crds_are_watched.store(are_watched, Ordering::Relaxed);
    }

    /// Returns how long something that a CRD can change may be kept.
    fn crd_ttl(&self) -> Duration {
        if self.crds_are_watched.load(Ordering::Relaxed) { Duration::MAX } else { UNWATCHED_TTL }
    }

    /// Returns the server's version and kinds. They are read when first asked for, and kept until a CRD changes or the
    /// control plane is upgraded.
    pub async fn capabilities(&self) -> Result<Arc<Capabilities>, ApiError> {
        self.capabilities.get(&self.client, self.crd_ttl()).await
    }

    fn group_version(&self, api_version: &str) -> Arc<GroupVersion> {
        let mut by_api_version = self.by_api_version.lock();
        if let Some(cached) = by_api_version.get(api_version) {
            return cached.clone();
        }
        by_api_version.entry(api_version.to_owned()).or_default().clone()
    }

    /// Returns the resource that serves the kind in exactly this version.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, ResolveError> {
        match self.group_version(api_version).discovery.find(&self.client, api_version, kind).await {
            Ok(Some(resource)) => Ok(resource),
            Ok(None) => Err(ResolveError::NotServed { api_version: api_version.to_owned(), kind: kind.to_owned() }),
            Err(error) => Err(ResolveError::unavailable(api_version, error)),
        }
    }

    /// Returns the resource that serves the kind in this version or, failing that, in any other.
    pub async fn resolve_in_any_version(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, ResolveError> {
        let mut answer = self.resolve(api_version, kind).await;
        let (group, _) = split_api_version(api_version);
        if !matches!(answer, Err(ResolveError::NotServed { .. })) || group.is_empty() {
            return answer;
        }
        let versions = served_versions(&self.client, group).await;
        for version in versions.map_err(|error| ResolveError::unavailable(api_version, error))? {
            answer = self.resolve(&version, kind).await;
            if !matches!(answer, Err(ResolveError::NotServed { .. })) {
                break;
            }
        }
        answer
    }

    /// Returns a kind's resource with its schema. Use [`VersionMatch::Any`] for an object that is to be deleted, since
    /// that must be gone in every version.
    pub async fn look_up(&self, api_version: &str, kind: &str, version: VersionMatch) -> Result<Kind, ResolveError> {
        let resource = match version {
            VersionMatch::Exact => self.resolve(api_version, kind).await?,
            VersionMatch::Any => self.resolve_in_any_version(api_version, kind).await?,
        };
        let info =
            self.kind_info(&resource).await.map_err(|error| ResolveError::unavailable(&resource.api_version, error))?;
        Ok(Kind { resource, info })
    }

    /// Returns the schema of a resource, and what the status of its objects is expected to hold.
    pub async fn kind_info(&self, resource: &Resource) -> Result<Arc<KindInfo>, ApiError> {
        self.group_version(&resource.api_version).schemas.get(&self.client, resource, self.crd_ttl()).await
    }
}
