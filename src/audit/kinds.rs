//! The kinds that kubectl can have applied.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};

use super::lister::{LIST_CONCURRENCY, Lister};
use crate::cluster::{ApiError, Client, Request, Resource};

/// An aggregated API that hangs must not hold up the rest.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns each kind once, in the version that the server prefers. An API that is unavailable is noted as a gap.
pub(super) async fn discover(lister: &Lister<'_>) -> Result<Vec<Arc<Resource>>, ApiError> {
    let client = &lister.session.actor.cluster.client;
    let groups: APIGroupList = client.fetch(Request::get_path("/apis")).await?;
    // The server lists each group's versions in the order of its preference.
    let named_versions = groups.groups.iter().flat_map(|group| &group.versions).map(|version| &*version.group_version);
    let mut replies = stream::iter(std::iter::once("v1").chain(named_versions))
        .map(async |api_version| (api_version, served_resources(client, api_version).await))
        .buffered(LIST_CONCURRENCY);

    let mut kinds = Vec::new();
    let mut seen = HashSet::new();
    while let Some((api_version, reply)) = replies.next().await {
        let resources = match reply {
            Ok(resources) => resources,
            Err(error) => {
                lister.gaps.lock().unsearched.push(format!("the API {api_version} is unavailable: {error}"));
                continue;
            }
        };
        for served in resources {
            let is_in_scope = served.namespaced || lister.namespace.is_none();
            if !is_in_scope || !can_be_applied(api_version, &served) {
                continue;
            }
            let resource = Resource::known(api_version, &served.kind, &served.name, served.namespaced);
            if seen.insert(resource.of.clone()) {
                kinds.push(resource);
            }
        }
    }
    Ok(kinds)
}

async fn served_resources(client: &Client, api_version: &str) -> Result<Vec<APIResource>, ApiError> {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let list = client.fetch::<APIResourceList>(Request::get_path(&format!("/{root}/{api_version}")));
    match tokio::time::timeout(DISCOVERY_TIMEOUT, list).await {
        Ok(list) => Ok(list?.resources),
        Err(_) => Err(ApiError::new(0, "its discovery did not answer")),
    }
}

fn can_be_applied(api_version: &str, resource: &APIResource) -> bool {
    let has_verb = |verb: &str| resource.verbs.iter().any(|supported| supported == verb);
    let is_subresource = resource.name.contains('/');
    // Events are many, and nobody applies one.
    let is_event = resource.kind == "Event" && matches!(api_version, "v1" | "events.k8s.io/v1");
    has_verb("list") && has_verb("patch") && !is_subresource && !is_event
}
