//! The server's version and all that it serves, as a Helm chart sees them.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::core::discovery::v2::APIGroupDiscovery;
use parking_lot::Mutex;
use serde::Deserialize;

use super::{client::Client, error::ApiError, request::Request};

/// What a chart reads as `.Capabilities`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// The `gitVersion`, such as `v1.34.3`.
    pub version: String,
    /// Each group version, as `apps/v1`, and each kind in it, as `apps/v1/Deployment`. The list is sorted.
    pub api_versions: Vec<String>,
}

/// The API server answers this from memory, so an aggregated API that is down cannot fail it or hold it up.
const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
/// Discovery learns of a CRD by a watch, as the operator does, and so may be a little behind it.
const DISCOVERY_LAG: Duration = Duration::from_secs(1);
/// How long an answer is kept that may lack the kinds of an aggregated API. No event says when that API is back.
const INCOMPLETE_TTL: Duration = Duration::from_secs(60);

/// Reads the capabilities when they are first asked for, and again after [`Self::forget`].
#[derive(Default)]
pub(super) struct CapabilityCache {
    forgotten_at: Mutex<Option<Instant>>,
    cached: tokio::sync::Mutex<Option<CachedCapabilities>>,
}

struct CachedCapabilities {
    capabilities: Arc<Capabilities>,
    read_at: Instant,
    /// The last call of [`CapabilityCache::forget`] before the read began.
    forgotten_at: Option<Instant>,
    /// The server could not reach one of its aggregated APIs.
    is_incomplete: bool,
}

impl CachedCapabilities {
    fn has_expired(&self, ttl: Duration, now: Instant) -> bool {
        let ttl = if self.is_incomplete { ttl.min(INCOMPLETE_TTL) } else { ttl };
        now.duration_since(self.read_at) >= ttl
    }
}

impl CapabilityCache {
    pub fn forget(&self) {
        *self.forgotten_at.lock() = Some(Instant::now());
    }

    /// Returns the capabilities, and reads them again if they are older than `ttl`.
    pub async fn get(&self, client: &Client, ttl: Duration) -> Result<Arc<Capabilities>, ApiError> {
        let mut cached = self.cached.lock().await;
        let forgotten_at = *self.forgotten_at.lock();
        if let Some(cached) = &*cached
            && cached.forgotten_at == forgotten_at
            && !cached.has_expired(ttl, Instant::now())
        {
            return Ok(cached.capabilities.clone());
        }
        if let Some(forgotten_at) = forgotten_at {
            tokio::time::sleep_until((forgotten_at + DISCOVERY_LAG).into()).await;
        }
        Ok(cached.insert(read(client, forgotten_at).await?).capabilities.clone())
    }
}

async fn read(client: &Client, forgotten_at: Option<Instant>) -> Result<CachedCapabilities, ApiError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        git_version: String,
    }
    #[derive(Deserialize)]
    struct Groups {
        items: Vec<APIGroupDiscovery>,
    }
    let fetch_version = client.fetch::<Version>(Request::get_path("/version"));
    let fetch_groups = |path| client.fetch::<Groups>(Request::get_path(path).accept(AGGREGATED_DISCOVERY));
    let (version, core, named) = tokio::try_join!(fetch_version, fetch_groups("/api"), fetch_groups("/apis"))?;
    let mut named_versions = named.items.iter().flat_map(|group| &group.versions);
    let is_incomplete = named_versions.any(|version| version.freshness.as_deref() == Some("Stale"));
    let api_versions = api_version_names(core.items.into_iter().chain(named.items));
    let capabilities = Arc::new(Capabilities { version: version.git_version, api_versions });
    Ok(CachedCapabilities { capabilities, read_at: Instant::now(), forgotten_at, is_incomplete })
}

/// Returns [`Capabilities::api_versions`]. An aggregated API that is down still counts, so that its outage does not
/// change what a chart renders.
fn api_version_names(groups: impl Iterator<Item = APIGroupDiscovery>) -> Vec<String> {
    let mut names = BTreeSet::new();
    for group in groups {
        let group_name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for served in group.versions {
            let version = served.version.unwrap_or_default();
            let api_version = if group_name.is_empty() { version } else { format!("{group_name}/{version}") };
            for resource in served.resources {
                let subresource_kinds = resource.subresources.into_iter().map(|subresource| subresource.response_kind);
                let kinds = subresource_kinds.chain([resource.response_kind]);
                let kinds = kinds.filter_map(|kind| kind?.kind).filter(|kind| !kind.is_empty());
                names.extend(kinds.map(|kind| format!("{api_version}/{kind}")));
            }
            names.insert(api_version);
        }
    }
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::Cluster;

    #[tokio::test]
    async fn what_was_read_during_the_outage_of_an_aggregated_api_expires() {
        for (freshness, expires) in [("Current", false), ("Stale", true)] {
            let group = json!({"versions": [{"version": "v1", "freshness": freshness}]});
            let cluster = Cluster::mock(move |_| (200, json!({"gitVersion": "v1.34.0", "items": [group]}))).await;
            let cached = read(&cluster.client, None).await.unwrap();
            assert_eq!(cached.has_expired(Duration::MAX, Instant::now() + INCOMPLETE_TTL), expires);
        }
    }

    #[test]
    fn every_version_and_kind_is_named_once_and_in_order() {
        let kind = |kind| json!({"responseKind": {"kind": kind}});
        let deployments =
            json!({"responseKind": {"kind": "Deployment"}, "subresources": [kind("Scale"), kind("Deployment")]});
        let groups: Vec<APIGroupDiscovery> = serde_json::from_value(json!([
            {"metadata": {}, "versions": [{"version": "v1", "resources": [kind("Pod"), kind(""), {}]}]},
            {"metadata": {"name": "down.example.com"}, "versions": [{"version": "v2", "freshness": "Stale"}]},
            {"metadata": {"name": "apps"}, "versions": [{"version": "v1", "resources": [deployments]}]},
        ]))
        .unwrap();
        assert_eq!(
            api_version_names(groups.into_iter()),
            ["apps/v1", "apps/v1/Deployment", "apps/v1/Scale", "down.example.com/v2", "v1", "v1/Pod"]
        );
    }
}
