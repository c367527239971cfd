//! The resources that one group version serves.
//!
//! A pass takes "no such kind" to mean that the kind's objects are gone. So that answer needs a reply from the API
//! server that says so, and every failure stays an error.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    discovery::Resource,
    model::{GroupKind, split_api_version},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::cluster::{client::Client, error::ApiError, request::Request};

/// How long "no such kind" and a failure are cached. It keeps one pass from asking once for each object.
const NEGATIVE_TTL: Duration = Duration::from_millis(200);
/// How long a caller waits for another attempt at an API whose discovery failed the last time.
const RETRY_WAIT: Duration = Duration::from_millis(200);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// The result of the latest discovery of one group version.
#[derive(Default)]
pub(super) struct DiscoveryCache {
    latest: Mutex<Option<Discovered>>,
    /// This lock is held while a request is under way, so that there is only one.
    in_flight: Arc<tokio::sync::Mutex<()>>,
}

struct Discovered {
    at: Instant,
    resources: Result<Vec<Arc<Resource>>, ApiError>,
}

/// The resource of a kind, or `None` if the server has said that it serves no such kind.
type Answer = Result<Option<Arc<Resource>>, ApiError>;

impl Discovered {
    fn answer(&self, kind: &str) -> Answer {
        let resources = self.resources.as_ref().map_err(ApiError::clone)?;
        Ok(resources.iter().find(|resource| &*resource.of.kind == kind).cloned())
    }
}

impl DiscoveryCache {
    /// Finds the resource of a kind. It asks the server unless the kind is known, or has just been asked for.
    pub async fn find(self: &Arc<Self>, client: &Client, api_version: &str, kind: &str) -> Answer {
        let asked_at = Instant::now();
        if let Some(answer) = self.cached(kind, asked_at) {
            return answer;
        }
        if let Some(error) = self.last_failure() {
            // An API that hangs must not hold up every pass, so it is asked again in the background.
            self.refresh_in_background(client, api_version);
            let _ = tokio::time::timeout(RETRY_WAIT, self.in_flight.lock()).await;
            return self.cached(kind, asked_at).unwrap_or(Err(error));
        }
        let _in_flight = self.in_flight.lock().await;
        if let Some(answer) = self.cached(kind, asked_at) {
            return answer;
        }
        let discovered = discover(client, api_version).await;
        let answer = discovered.answer(kind);
        *self.latest.lock() = Some(discovered);
        answer
    }

    /// Returns a known resource at any age, but any other answer only if it was recent at `asked_at`.
    fn cached(&self, kind: &str, asked_at: Instant) -> Option<Answer> {
        let latest = self.latest.lock();
        let latest = latest.as_ref()?;
        let answer = latest.answer(kind);
        let is_usable = matches!(answer, Ok(Some(_))) || asked_at < latest.at + NEGATIVE_TTL;
        is_usable.then_some(answer)
    }

    fn last_failure(&self) -> Option<ApiError> {
        self.latest.lock().as_ref()?.resources.as_ref().err().cloned()
    }

    fn refresh_in_background(self: &Arc<Self>, client: &Client, api_version: &str) {
        let Ok(in_flight) = self.in_flight.clone().try_lock_owned() else { return };
        let cache = self.clone();
        let client = client.clone();
        let api_version = api_version.to_owned();
        tokio::spawn(async move {
            let discovered = discover(&client, &api_version).await;
            *cache.latest.lock() = Some(discovered);
            drop(in_flight);
        });
    }
}

/// Returns the path under which a group version is served. The version needs no escaping: it has passed
/// `Identity::new`, or comes from the server.
pub(super) fn api_root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// Returns the group versions of a named group. It reads the list of all groups, which every API server has, so that
/// no 404 has to be taken for an answer.
pub(super) async fn served_versions(client: &Client, group_name: &str) -> Result<Vec<String>, ApiError> {
    #[derive(Deserialize)]
    struct GroupList {
        groups: Vec<Group>,
    }
    #[derive(Deserialize)]
    struct Group {
        name: String,
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        group_version: String,
    }
    let list: GroupList = client.fetch(Request::get_path("/apis")).await?;
    let versions = list.groups.into_iter().filter(|group| group.name == group_name).flat_map(|group| group.versions);
    Ok(versions.map(|version| version.group_version).collect())
}

async fn discover(client: &Client, api_version: &str) -> Discovered {
    let to_resource = |served: APIResource| {
        Arc::new(Resource {
            api_version: api_version.to_owned(),
            of: GroupKind::new(api_version, &served.kind),
            watchable: has_verb(&served, "watch"),
            plural: served.name,
            namespaced: served.namespaced,
        })
    };
    let resources = match tokio::time::timeout(DISCOVERY_TIMEOUT, served_resources(client, api_version)).await {
        Ok(Ok(served)) => Ok(by_preference(served).into_iter().map(to_resource).collect()),
        Ok(Err(error)) => Err(error),
        Err(_) => Err(ApiError::new(0, "its discovery did not answer")),
    };
    Discovered { at: Instant::now(), resources }
}

/// Returns the resources of a group version, and none for one that the server does not have.
///
/// The server says the latter with a 404, but so does a load balancer that has lost its backend. A 404 therefore counts
/// only if the server then lists its groups.
async fn served_resources(client: &Client, api_version: &str) -> Result<Vec<APIResource>, ApiError> {
    match fetch_resources(client, api_version).await {
        // Every API server has `v1`.
        Err(error) if error.is_not_found() && api_version != "v1" => {}
        result => return result,
    }
    let (group, _) = split_api_version(api_version);
    let is_listed = served_versions(client, group).await?.iter().any(|served| served == api_version);
    if !is_listed {
        return Ok(Vec::new());
    }
    // The server also lists the version of a CRD that is not established, and that may last for ever.
    match fetch_resources(client, api_version).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        result => result,
    }
}

async fn fetch_resources(client: &Client, api_version: &str) -> Result<Vec<APIResource>, ApiError> {
    let list: APIResourceList = client.fetch(Request::get_path(&api_root(api_version))).await?;
    // Any JSON object decodes as an empty list.
    if list.group_version.is_empty() && list.resources.is_empty() {
        return Err(ApiError::new(0, "its discovery answered with no list of resources"));
    }
    Ok(list.resources)
}

fn has_verb(resource: &APIResource, verb: &str) -> bool {
    resource.verbs.iter().any(|supported| supported == verb)
}

/// Leaves out subresources. Where two resources have one kind, the one that stores objects comes first: OpenShift's
/// `processedtemplates` takes a Template too, but only to render it.
fn by_preference(mut resources: Vec<APIResource>) -> Vec<APIResource> {
    resources.retain(|resource| !resource.name.contains('/'));
    resources.sort_by_key(|resource| ["get", "patch", "watch"].map(|verb| !has_verb(resource, verb)));
    resources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_resolves_to_the_resource_that_stores_it() {
        let resource = |name: &str, verbs: &str| APIResource {
            name: name.into(),
            verbs: verbs.split(' ').map(Into::into).collect(),
            ..APIResource::default()
        };
        let served = vec![
            resource("processedtemplates", "create"),
            resource("templates/status", "get patch watch"),
            resource("templates", "create get patch watch"),
        ];
        let names: Vec<_> = by_preference(served).into_iter().map(|resource| resource.name).collect();
        assert_eq!(names, ["templates", "processedtemplates"]);
    }
}
