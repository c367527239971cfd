//! Discovery and schemas, fetched for one group version at a time and only on demand, so that a broken API affects
//! nothing but its own kinds.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use desiredconfig_core::{
    compare::{KindSchema, openapi},
    discovery::{Kind, KindInfo, Resource},
    model::{GroupKind, split_api_version},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::api::{GetParams, ListParams};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    capabilities::{Capabilities, CapabilityCache},
    client::Client,
    error::ApiError,
    request::Request,
};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("the cluster serves no kind {kind} in {api_version}")]
    NotServed { api_version: String, kind: String },
    #[error("the API {api_version} is unavailable: {error}")]
    Unavailable { api_version: String, error: ApiError },
}

/// How long "no such kind" and a failure are believed. It keeps one pass from asking once for each object.
const DOUBT: Duration = Duration::from_millis(200);
/// How long a schema is kept when no watch on its CRD would tell of a change.
const UNWATCHED: Duration = Duration::from_secs(60);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

type Served = Result<Vec<Arc<Resource>>, ApiError>;
/// With the time at which it expires, if it does.
type Described = (Arc<KindInfo>, Option<Instant>);

#[derive(Default)]
struct GroupVersion {
    served: Mutex<Option<(Instant, Served)>>,
    discovering: Arc<tokio::sync::Mutex<()>>,
    kinds: tokio::sync::Mutex<HashMap<String, Described>>,
}

pub struct Catalog {
    client: Client,
    versions: Mutex<HashMap<String, Arc<GroupVersion>>>,
    capabilities: CapabilityCache,
    crds_are_watched: AtomicBool,
}

impl Catalog {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            versions: Mutex::default(),
            capabilities: CapabilityCache::default(),
            crds_are_watched: false.into(),
        }
    }

    /// Forgets all that is known of a group, because one of its CRDs changed.
    pub fn forget(&self, group: &str) {
        self.versions.lock().retain(|api_version, _| split_api_version(api_version).0 != group);
        self.capabilities.forget();
    }

    /// For a control plane that has been upgraded.
    pub fn forget_all(&self) {
        self.versions.lock().clear();
        self.capabilities.forget();
    }

    /// Says whether [`Self::forget`] will be called when a CRD changes.
    pub fn set_crds_watched(&self, are_watched: bool) {
        self.crds_are_watched.store(are_watched, Ordering::Relaxed);
    }

    /// Read when first asked for, and kept until a CRD changes or the control plane is upgraded.
    pub async fn capabilities(&self) -> Result<Arc<Capabilities>, ApiError> {
        let oldest = if self.crds_are_watched.load(Ordering::Relaxed) { Duration::MAX } else { UNWATCHED };
        self.capabilities.get(&self.client, oldest).await
    }

    fn entry(&self, api_version: &str) -> Arc<GroupVersion> {
        let mut versions = self.versions.lock();
        versions
            .get(api_version)
            .cloned()
            .unwrap_or_else(|| versions.entry(api_version.to_owned()).or_default().clone())
    }

    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Unresolved> {
        let entry = self.entry(api_version);
        let look_up = |since: Option<Instant>| {
            let known = entry.served.lock();
            let (at, served) = known.as_ref()?;
            let fresh = at.elapsed() < DOUBT || since.is_some_and(|since| *at >= since);
            match served {
                Ok(all) => match all.iter().find(|resource| &*resource.of.kind == kind) {
                    Some(resource) => Some(Ok(resource.clone())),
                    None => fresh.then(|| Err(not_served(api_version, kind))),
                },
                Err(error) => fresh.then(|| Err(unavailable(api_version, error))),
            }
        };
        if let Some(answer) = look_up(None) {
            return answer;
        }
        let failure = entry.served.lock().as_ref().and_then(|(_, served)| served.as_ref().err().cloned());
        if let Some(error) = failure {
            // An API that hangs must not hold up every pass: ask again on the side.
            if let Ok(guard) = entry.discovering.clone().try_lock_owned() {
                let (client, entry, api_version) = (self.client.clone(), entry.clone(), api_version.to_owned());
                tokio::spawn(async move {
                    discover(&client, &api_version, &entry).await;
                    drop(guard);
                });
            }
            let _ = tokio::time::timeout(DOUBT, entry.discovering.lock()).await;
            return look_up(None).unwrap_or_else(|| Err(unavailable(api_version, &error)));
        }
        let asked = Instant::now();
        let _guard = entry.discovering.lock().await;
        if look_up(Some(asked)).is_none() {
            discover(&self.client, api_version, &entry).await;
        }
        look_up(Some(asked)).unwrap_or_else(|| Err(not_served(api_version, kind)))
    }

    /// The kind in this version or, failing that, in any other.
    pub async fn resolve_any(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Unresolved> {
        #[derive(Deserialize)]
        struct Group {
            versions: Vec<Version>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            group_version: String,
        }
        let mut answer = self.resolve(api_version, kind).await;
        let group = split_api_version(api_version).0;
        if !matches!(answer, Err(Unresolved::NotServed { .. })) || group.is_empty() {
            return answer;
        }
        let versions = match self.client.fetch::<Group>(Request::document(&format!("/apis/{group}"))).await {
            Ok(group) => group.versions,
            Err(error) if error.is_not_found() => Vec::new(),
            Err(error) => return Err(unavailable(api_version, &error)),
        };
        for version in versions {
            if matches!(answer, Err(Unresolved::NotServed { .. })) {
                answer = self.resolve(&version.group_version, kind).await;
            }
        }
        answer
    }

    /// With `any_version`, for an object that is to be gone, and so must be in every version.
    pub async fn look_up(&self, api_version: &str, kind: &str, any_version: bool) -> Result<Kind, Unresolved> {
        let resource = match any_version {
            true => self.resolve_any(api_version, kind).await?,
            false => self.resolve(api_version, kind).await?,
        };
        let info = self.info(&resource).await.map_err(|error| unavailable(&resource.api_version, &error))?;
        Ok(Kind { resource, info })
    }

    pub async fn info(&self, resource: &Resource) -> Result<Arc<KindInfo>, ApiError> {
        let entry = self.entry(&resource.api_version);
        let mut kinds = entry.kinds.lock().await;
        let kind = &*resource.of.kind;
        if let Some((info, _)) = kinds.get(kind).filter(|(_, until)| until.is_none_or(|until| Instant::now() < until)) {
            return Ok(info.clone());
        }
        // A custom resource's group has a dot. Its CRD is exact at once, while OpenAPI follows a little later.
        let crd = match resource.of.group.contains('.') {
            true => self.info_from_crd(resource).await,
            false => Err(ApiError::new(404, "")),
        };
        let maybe_custom = match crd {
            Ok(info) => return Ok(kinds.entry(kind.to_owned()).insert_entry((info.into(), None)).get().0.clone()),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => !error.is_not_found(),
        };
        let mut schemas = self.published_schemas(resource).await?;
        let schema = schemas.remove(kind);
        let maybe_custom = maybe_custom && schema.as_ref().is_none_or(KindSchema::is_custom);
        let until = match schema {
            None => Some(Instant::now() + DISCOVERY_TIMEOUT),
            Some(_) => maybe_custom.then(|| Instant::now() + UNWATCHED),
        };
        let expects_ready_condition = maybe_custom && self.prints_ready_column(resource).await;
        let info = Arc::new(KindInfo::new(schema.unwrap_or_else(openapi::unknown), expects_ready_condition));
        if !maybe_custom && !resource.of.group.contains('.') {
            let plain = |schema| (Arc::new(KindInfo::new(schema, false)), None);
            kinds.extend(schemas.into_iter().map(|(kind, schema)| (kind, plain(schema))));
        }
        kinds.insert(kind.to_owned(), (info.clone(), until));
        Ok(info)
    }

    async fn published_schemas(&self, resource: &Resource) -> Result<HashMap<String, KindSchema>, ApiError> {
        match self.client.send(Request::document(&format!("/openapi/v3{}", api_root(&resource.api_version)))).await {
            Ok(body) => openapi::read_document(&body, &resource.of.group).map_err(|error| ApiError::unreadable(&error)),
            Err(error) if error.is_transient() => Err(error),
            Err(_) => Ok(HashMap::new()),
        }
    }

    async fn info_from_crd(&self, resource: &Resource) -> Result<KindInfo, ApiError> {
        let name = format!("{}.{}", resource.plural, resource.of.group);
        let body = self
            .client
            .send(Request::new("get", Resource::crds().within("").get(&name, &GetParams::default())))
            .await?;
        let crd: Crd = serde_json::from_slice(&body).map_err(|error| ApiError::unreadable(&error))?;
        let wanted = split_api_version(&resource.api_version).1;
        let version = crd.spec.versions.iter().find(|version| version.name == wanted).ok_or(ApiError::new(404, ""))?;
        let node = version.schema.get("openAPIV3Schema").and_then(|json| serde_json::from_str(json.get()).ok());
        let prints_ready = version.columns.iter().any(|column| names_ready_condition(&column.json_path));
        Ok(KindInfo::new(openapi::read_custom(&node.unwrap_or_default()), prints_ready))
    }

    /// Without the right to read CRDs: a table's default column descriptions give their JSONPath.
    async fn prints_ready_column(&self, resource: &Resource) -> bool {
        let namespace =
            if resource.namespaced { self.client.kube().default_namespace().to_owned() } else { String::new() };
        let request = Request::new("list", resource.within(&namespace).list(&ListParams::default().limit(1)))
            .accept("application/json;as=Table;v=v1;g=meta.k8s.io");
        let table: serde_json::Value = self.client.fetch(request).await.unwrap_or_default();
        let columns = table["columnDefinitions"].as_array().into_iter().flatten();
        columns.filter_map(|column| column["description"].as_str()).any(names_ready_condition)
    }
}

fn names_ready_condition(json_path: &str) -> bool {
    json_path.contains("conditions") && (json_path.contains("\"Ready\"") || json_path.contains("'Ready'"))
}

#[derive(Deserialize)]
struct Crd<'a> {
    #[serde(borrow)]
    spec: CrdSpec<'a>,
}

#[derive(Deserialize)]
struct CrdSpec<'a> {
    #[serde(borrow)]
    versions: Vec<CrdVersion<'a>>,
}

#[derive(Deserialize)]
struct CrdVersion<'a> {
    name: String,
    #[serde(borrow, default)]
    schema: HashMap<String, &'a RawValue>,
    #[serde(default, rename = "additionalPrinterColumns")]
    columns: Vec<Column>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Column {
    json_path: String,
}

/// Every version that gets here has passed `Identity::new`, or is the server's own word.
fn api_root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn not_served(api_version: &str, kind: &str) -> Unresolved {
    Unresolved::NotServed { api_version: api_version.to_owned(), kind: kind.to_owned() }
}

fn unavailable(api_version: &str, error: &ApiError) -> Unresolved {
    Unresolved::Unavailable { api_version: api_version.to_owned(), error: error.clone() }
}

/// Leaves out subresources. Where two resources have one kind, the one that stores objects comes first: OpenShift's
/// `processedtemplates` takes a Template too, but only to render it.
fn by_preference(mut resources: Vec<APIResource>) -> Vec<APIResource> {
    resources.retain(|found| !found.name.contains('/'));
    resources.sort_by_key(|found| ["get", "patch", "watch"].map(|verb| !found.verbs.iter().any(|has| has == verb)));
    resources
}

async fn discover(client: &Client, api_version: &str, entry: &GroupVersion) {
    let resource = |found: APIResource| {
        Arc::new(Resource {
            api_version: api_version.to_owned(),
            of: GroupKind::new(api_version, &found.kind),
            watchable: found.verbs.iter().any(|verb| verb == "watch"),
            plural: found.name,
            namespaced: found.namespaced,
        })
    };
    let request = client.fetch::<APIResourceList>(Request::document(&api_root(api_version)));
    let served = match tokio::time::timeout(DISCOVERY_TIMEOUT, request).await {
        Ok(Ok(list)) => Ok(by_preference(list.resources).into_iter().map(resource).collect()),
        Ok(Err(error)) if error.is_not_found() => Ok(Vec::new()),
        Ok(Err(error)) => Err(error),
        Err(_) => Err(ApiError::new(0, "its discovery did not answer")),
    };
    *entry.served.lock() = Some((Instant::now(), served));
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
        let names: Vec<_> = by_preference(served).into_iter().map(|found| found.name).collect();
        assert_eq!(names, ["templates", "processedtemplates"]);
    }
}
