//! The kinds that kubectl can have applied.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};

use super::reader::{Reader, WIDTH};
use crate::cluster::{ApiError, Request, Resource};

/// An aggregated API that hangs must not hold up the rest.
const PATIENCE: Duration = Duration::from_secs(5);

/// Each once, in the version that the server prefers.
pub(super) async fn discover(reader: &Reader<'_>) -> Result<Vec<Arc<Resource>>, ApiError> {
    let client = &reader.session.actor.cluster.client;
    let groups: APIGroupList = client.fetch(Request::document("/apis")).await?;
    let versions = groups.groups.iter().flat_map(|group| &group.versions);
    let paths = versions.map(|version| ("apis", version.group_version.as_str()));
    let fetch = async |(root, version): (&str, &str)| {
        let list = client.fetch::<APIResourceList>(Request::document(&format!("/{root}/{version}")));
        let list = tokio::time::timeout(PATIENCE, list).await;
        let list = list.unwrap_or_else(|_| Err(ApiError::new(0, "its discovery did not answer")));
        let note = |error| reader.gaps.lock().unread.push(format!("the API {version} is unavailable: {error}"));
        let resources = list.map_err(note).map(|list| list.resources).unwrap_or_default().into_iter();
        // Events are many, and nobody applies one.
        let can_be_applied = resources.filter(|found| {
            ["list", "patch"].iter().all(|verb| found.verbs.iter().any(|has| has == verb))
                && !found.name.contains('/')
                && !(found.kind == "Event" && matches!(version, "v1" | "events.k8s.io/v1"))
                && (found.namespaced || reader.namespace.is_none())
        });
        can_be_applied.map(|found| Resource::known(version, &found.kind, &found.name, found.namespaced)).collect()
    };
    let all: Vec<Vec<_>> =
        stream::iter([("api", "v1")].into_iter().chain(paths)).map(fetch).buffered(WIDTH).collect().await;
    let mut seen = HashSet::new();
    Ok(all.into_iter().flatten().filter(|resource| seen.insert(resource.of.clone())).collect())
}
