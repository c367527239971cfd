//! A stand-in for the API server, on loopback and for one run of Helm. It has no way to a cluster: all that it says comes
//! from the render request.
//!
//! Its URL has a random path, which only that run's kubeconfig holds. Every kind is served as a namespaced resource whose
//! plural is the kind itself, so the path of a request spells out the arguments of `lookup`.

use std::{collections::BTreeMap, io, net::Ipv4Addr, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{
        HeaderMap, StatusCode, Uri,
        header::{ACCEPT, CONTENT_TYPE},
    },
    response::IntoResponse,
    serve::ListenerExt,
};
use desiredconfig_core::{
    api::Json,
    model::{chart::Lookup, split_api_version},
};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::AbortHandle};

use super::{
    recorder::{Recorder, Refusal},
    wrappers::{API_VERSION, MESSAGE_KIND, PART_KIND},
};
use crate::protocol::Release;

/// With this media type, Helm discovers all APIs in two requests. Otherwise it makes one for each.
const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// It stops listening when it is dropped.
pub struct StandIn {
    pub port: u16,
    server: Arc<Server>,
    task: AbortHandle,
}

struct Server {
    secret_path: String,
    kube_version: String,
    kinds_by_api_version: BTreeMap<String, Vec<String>>,
    recorder: Arc<Mutex<Recorder>>,
}

impl StandIn {
    pub async fn start(release: &Release, recorder: Arc<Mutex<Recorder>>) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let server = Arc::new(Server {
            secret_path: format!("/{:032x}/", u128::from_be_bytes(random)),
            kube_version: release.kube_version.clone(),
            kinds_by_api_version: kinds_by_api_version(&release.api_versions),
            recorder,
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        // A connection that keeps its delay is only slower.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let router = Router::new().fallback(respond).with_state(server.clone());
        let task = tokio::spawn(axum::serve(listener, router).into_future()).abort_handle();
        Ok(Self { port, server, task })
    }

    pub fn kubeconfig(&self) -> Vec<u8> {
        let url = format!("http://{}:{}{}", Ipv4Addr::LOCALHOST, self.port, self.server.secret_path);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "stand-in",
            "contexts": [{"name": "stand-in", "context": {"cluster": "stand-in"}}],
            "clusters": [{"name": "stand-in", "cluster": {"server": url}}],
        });
        kubeconfig.to_string().into_bytes()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Groups names such as `apps/v1` and `apps/v1/Deployment`. A version begins in lower case, and a kind does not.
fn kinds_by_api_version(names: &[String]) -> BTreeMap<String, Vec<String>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        match name.rsplit_once('/') {
            Some((api_version, kind)) if api_version.contains('/') || api_version == "v1" => {
                kinds.entry(api_version.to_owned()).or_default().push(kind.to_owned());
            }
            _ => drop(kinds.entry(name.clone()).or_default()),
        }
    }
    kinds
}

async fn respond(State(server): State<Arc<Server>>, uri: Uri, headers: HeaderMap) -> impl IntoResponse {
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if accepted.split(',').any(|media_type| media_type == AGGREGATED_DISCOVERY)
        && let Some(groups) = server.aggregated_discovery(uri.path())
    {
        return (StatusCode::OK, [(CONTENT_TYPE, AGGREGATED_DISCOVERY)], groups.to_string());
    }
    let status = |code: StatusCode, reason: &str| {
        let status =
            json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": reason, "code": code.as_u16()});
        (code, status.to_string())
    };
    let (code, body) = match server.answer(uri.path()) {
        Ok(Some(body)) => (StatusCode::OK, body),
        Ok(None) => status(StatusCode::NOT_FOUND, "NotFound"),
        Err(refusal) => {
            server.recorder.lock().refusal.get_or_insert(refusal);
            status(StatusCode::BAD_REQUEST, "BadRequest")
        }
    };
    (code, [(CONTENT_TYPE, "application/json")], body)
}

impl Server {
    fn answer(&self, path: &str) -> Result<Option<String>, Refusal> {
        let Some(path) = path.strip_prefix(&self.secret_path) else { return Ok(None) };
        let segments: Vec<_> = path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        let (api_version, rest) = match &segments[..] {
            ["version"] => return Ok(Some(self.version().to_string())),
            ["api"] => return Ok(Some(json!({"kind": "APIVersions", "versions": ["v1"]}).to_string())),
            ["apis"] => return Ok(Some(self.groups().to_string())),
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Ok(None),
        };
        let (namespace, kind, name) = match *rest {
            [] => return Ok(self.resources(&api_version).map(|list| list.to_string())),
            ["namespaces", namespace, kind] => (namespace, kind, ""),
            ["namespaces", namespace, kind, name] => (namespace, kind, name),
            [kind] => ("", kind, ""),
            [kind, name] => ("", kind, name),
            _ => return Ok(None),
        };
        let mut recorder = self.recorder.lock();
        if api_version == API_VERSION {
            recorder.add_part(name)?;
            let reply = if kind == MESSAGE_KIND { recorder.finish_message()? } else { String::new() };
            return Ok(Some(json!({"apiVersion": API_VERSION, "kind": kind, "reply": reply}).to_string()));
        }
        // Helm asks even for a kind that is not served, and takes the 404 for an empty answer.
        if !self.kinds_by_api_version.get(&api_version).is_some_and(|kinds| kinds.iter().any(|served| served == kind)) {
            return Ok(None);
        }
        let head = json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}}).to_string();
        let lookup =
            Lookup { api_version, kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() };
        let objects = recorder.look_up(lookup)?;
        if !name.is_empty() {
            return Ok(objects.first().map(|object| object.text().to_owned()));
        }
        let items: Vec<_> = objects.iter().map(Json::text).collect();
        Ok(Some(format!(r#"{{"items":[{}],{}"#, items.join(","), &head[1..])))
    }

    fn version(&self) -> Value {
        let mut numbers = self.kube_version.trim_start_matches('v').split('.');
        json!({"gitVersion": self.kube_version, "major": numbers.next(), "minor": numbers.next()})
    }

    fn groups(&self) -> Value {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for api_version in self.kinds_by_api_version.keys() {
            let (group, version) = split_api_version(api_version);
            groups.entry(group).or_default().push(json!({"groupVersion": api_version, "version": version}));
        }
        groups.remove("");
        let groups: Vec<_> =
            groups.iter().map(|(name, versions)| json!({"name": name, "versions": versions})).collect();
        json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups})
    }

    /// `/api` has the group without a name, and `/apis` all others.
    fn aggregated_discovery(&self, path: &str) -> Option<Value> {
        let is_core = match path.strip_prefix(&self.secret_path)? {
            "api" => true,
            "apis" => false,
            _ => return None,
        };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (api_version, kinds) in &self.kinds_by_api_version {
            let (group, version) = split_api_version(api_version);
            let resource = |kind| {
                let response = json!({"group": group, "version": version, "kind": kind});
                json!({"resource": kind, "responseKind": response, "scope": "Namespaced", "verbs": ["get", "list"]})
            };
            if group.is_empty() == is_core {
                let resources: Vec<_> = kinds.iter().map(resource).collect();
                groups.entry(group).or_default().push(json!({"version": version, "resources": resources}));
            }
        }
        let items: Vec<_> =
            groups.iter().map(|(name, versions)| json!({"metadata": {"name": name}, "versions": versions})).collect();
        Some(json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items}))
    }

    fn resources(&self, api_version: &str) -> Option<Value> {
        let own_kinds = [PART_KIND, MESSAGE_KIND].map(str::to_owned);
        let kinds =
            if api_version == API_VERSION { &own_kinds[..] } else { self.kinds_by_api_version.get(api_version)? };
        let resource = |kind| json!({"name": kind, "kind": kind, "namespaced": true, "verbs": ["get", "list"]});
        let resources: Vec<_> = kinds.iter().map(resource).collect();
        Some(
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources}),
        )
    }
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::model::chart::{Answer, MAX_LOOKUPS, TemplateRun};

    use super::*;

    async fn stand_in(password: &str) -> StandIn {
        let lookup =
            Lookup { api_version: "v1".into(), kind: "Secret".into(), namespace: "a".into(), name: "s".into() };
        let answers = vec![Answer { lookup, objects: vec![Json::from(&json!({"data": password}))] }];
        let recorder = Recorder::new(&TemplateRun { answers, ..TemplateRun::default() });
        let release = Release { api_versions: vec!["v1".into(), "v1/Secret".into()], ..Release::default() };
        StandIn::start(&release, Arc::new(Mutex::new(recorder))).await.unwrap()
    }

    #[tokio::test]
    async fn one_run_cannot_get_the_answers_of_another() {
        let (own, other) = (stand_in("own").await, stand_in("other").await);
        let path = |stand_in: &StandIn| format!("{}api/v1/namespaces/a/Secret/s", stand_in.server.secret_path);
        assert_eq!(own.server.answer(&path(&own)), Ok(Some(r#"{"data":"own"}"#.to_owned())));
        assert_eq!(other.server.answer(&path(&own)), Ok(None));
        assert_eq!(other.server.answer("/api/v1/namespaces/a/Secret/s"), Ok(None));
        assert!(other.server.recorder.lock().lookups.is_empty());
    }

    #[tokio::test]
    async fn lookups_without_end_are_refused_at_the_limit() {
        let stand_in = stand_in("").await;
        let get = |name: usize| stand_in.server.answer(&format!("{}api/v1/Secret/{name}", stand_in.server.secret_path));
        assert_eq!((0..).position(|name| get(name) == Err(Refusal::TooManyLookups)), Some(MAX_LOOKUPS));
        assert!((0..10_000).any(|_| get(0) == Err(Refusal::TooManyLookupCalls)));
    }
}
