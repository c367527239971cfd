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

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// The `gitVersion`, such as `v1.34.3`.
    pub version: String,
    /// Sorted. Each group version, as `apps/v1`, and each kind in it, as `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

/// The API server answers this from memory, so an aggregated API that is down cannot fail it or hold it up.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
/// Discovery learns of a CRD by a watch, as the operator does, and so may be a little behind it.
const LAG: Duration = Duration::from_secs(1);

/// Reads them when they are first asked for, and again after [`Self::forget`].
#[derive(Default)]
pub(super) struct CapabilityCache {
    changed: Mutex<Option<Instant>>,
    known: tokio::sync::Mutex<Option<Reading>>,
}

struct Reading {
    after_change: Option<Instant>,
    at: Instant,
    capabilities: Arc<Capabilities>,
}

impl CapabilityCache {
    pub fn forget(&self) {
        *self.changed.lock() = Some(Instant::now());
    }

    pub async fn get(&self, client: &Client, oldest: Duration) -> Result<Arc<Capabilities>, ApiError> {
        let mut known = self.known.lock().await;
        let after_change = *self.changed.lock();
        if let Some(known) = known.as_ref().filter(|it| it.after_change == after_change && it.at.elapsed() < oldest) {
            return Ok(known.capabilities.clone());
        }
        if let Some(changed) = after_change {
            tokio::time::sleep_until((changed + LAG).into()).await;
        }
        let capabilities = Arc::new(read(client).await?);
        *known = Some(Reading { after_change, at: Instant::now(), capabilities: capabilities.clone() });
        Ok(capabilities)
    }
}

async fn read(client: &Client) -> Result<Capabilities, ApiError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        git_version: String,
    }
    #[derive(Deserialize)]
    struct Groups {
        items: Vec<APIGroupDiscovery>,
    }
    let groups = |path| client.fetch::<Groups>(Request::document(path).accept(AGGREGATED));
    let (version, core, named) =
        tokio::try_join!(client.fetch::<Version>(Request::document("/version")), groups("/api"), groups("/apis"))?;
    Ok(Capabilities { version: version.git_version, api_versions: names(core.items.into_iter().chain(named.items)) })
}

/// An aggregated API that is down still counts, so that its outage does not change what a chart renders.
fn names(groups: impl Iterator<Item = APIGroupDiscovery>) -> Vec<String> {
    let mut names = BTreeSet::new();
    for group in groups {
        let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for served in group.versions {
            let version = served.version.unwrap_or_default();
            let api_version = if name.is_empty() { version } else { format!("{name}/{version}") };
            for resource in served.resources {
                let kinds =
                    resource.subresources.into_iter().map(|it| it.response_kind).chain([resource.response_kind]);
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
            names(groups.into_iter()),
            ["apps/v1", "apps/v1/Deployment", "apps/v1/Scale", "down.example.com/v2", "v1", "v1/Pod"]
        );
    }
}
