//! The work that every contender gets: applications of five objects, ten to a namespace.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{APPLY, Cluster, Operator, Remotes, items, text, tool};

use super::{measure, usage};

pub const CONFIGS: &str = "/apis/desiredconfig.dev/v1/desiredconfigs";
pub const REPOSITORY: &str = "apps";
const CLIENTS: usize = 8;

/// Whom the configs act as.
#[derive(Clone, Copy)]
pub enum Identity {
    Operator,
    /// The ServiceAccount `deployer` of each namespace, as with the chart's defaults.
    ServiceAccount,
}

pub struct App {
    pub name: String,
    pub namespace: String,
    pub identity: Identity,
}

impl App {
    pub fn manifests(&self) -> [Value; 5] {
        let name = &self.name;
        let labels = json!({"app": name});
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": labels});
        let container = json!({
            "name": "app", "image": "example.com/app:1", "ports": [{"containerPort": 8080}],
            "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
        });
        let template =
            json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}});
        [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"level": "info"}}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": name}}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata,
                   "spec": {"selector": labels, "ports": [{"port": 80}]}}),
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
                   "spec": {"selector": {"matchLabels": labels}, "template": template}}),
        ]
    }

    fn config(&self) -> Value {
        let mut spec = json!({"resources": self.manifests()});
        if let Identity::ServiceAccount = self.identity {
            spec["serviceAccountName"] = "deployer".into();
        }
        config(&self.namespace, &self.name, spec)
    }
}

pub fn config(namespace: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig",
        "metadata": {"name": name, "namespace": namespace}, "spec": spec,
    })
}

pub fn configs_in(namespace: &str) -> String {
    format!("/apis/desiredconfig.dev/v1/namespaces/{namespace}/desiredconfigs")
}

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"level": "info"}})
}

/// Returns a Deployment or DaemonSet whose container has this many variables, all with this value.
pub fn with_variables(kind: &str, name: &str, count: usize, value: &str) -> Value {
    let env: Value = (0..count).map(|number| json!({"name": format!("VARIABLE_{number}"), "value": value})).collect();
    let labels = json!({"app": name});
    let container = json!({"name": "app", "image": "example.com/app:1", "env": env});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }})
}

/// Starts a cluster that has the namespaces of this many applications.
pub fn prepare(count: usize) -> (Cluster, Vec<App>) {
    prepare_as(Identity::Operator, count)
}

pub fn prepare_as(identity: Identity, count: usize) -> (Cluster, Vec<App>) {
    let cluster = Cluster::builder().etcd_flag("--quota-backend-bytes=8589934592").start();
    let namespace = |number| format!("team-{number}");
    in_parallel(count.div_ceil(10), |number| {
        cluster.namespace(&namespace(number));
        if let Identity::ServiceAccount = identity {
            let binding = json!({
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
                "metadata": {"name": "deployer", "namespace": namespace(number)},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": namespace(number)}],
            });
            apply(&cluster, &binding);
        }
    });
    let app = |number| App { name: format!("app-{number}"), namespace: namespace(number / 10), identity };
    (cluster, (0..count).map(app).collect())
}

pub fn start_operator(cluster: &Cluster, binary: &Path) -> Operator {
    Operator::builder(cluster, binary).trust_all().start()
}

/// Returns a value for `PATH` in which the pinned Helm comes first.
pub fn path_with_helm() -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([tool("helm").with_file_name("")].into_iter().chain(env::split_paths(&inherited)))?)
}

/// Stores a config for each application; returns the time from the first until all are in sync.
pub fn converge(cluster: &Cluster, apps: &[App]) -> Result<Duration> {
    let declare = || in_parallel(apps.len(), |index| apply(cluster, &apps[index].config()));
    measure::time_until_all(cluster, CONFIGS, apps.len(), in_sync, declare)
}

/// Commits a folder for each application, with this value in its ConfigMap, and returns the commit.
pub fn commit(remotes: &Remotes, apps: &[App], level: &str) -> String {
    for app in apps {
        let mut manifests = app.manifests();
        manifests[1]["data"]["level"] = level.into();
        let text = manifests.map(|manifest| manifest.to_string()).join("\n---\n");
        remotes.write(&format!("{REPOSITORY}.git/{}", app.name), &[("manifests.yaml", &text)]);
    }
    remotes.commit(REPOSITORY, &[])
}

/// Returns the seconds that the API server needs to store the objects, with no operator.
pub fn bare_loop(count: usize) -> Result<f64> {
    eprintln!("Measuring a bare apply loop on {count} applications");
    let (cluster, apps) = prepare(count);
    let manifests: Vec<_> = apps.iter().flat_map(App::manifests).collect();
    let (start, cpu_before) = (Instant::now(), usage::cpu_seconds(std::process::id())?);
    in_parallel(manifests.len(), |index| apply(&cluster, &manifests[index]));
    let seconds = start.elapsed().as_secs_f64();
    // Clients that take much of the machine would make the loop slow, and so flatter the operator.
    let cpu_seconds = usage::cpu_seconds(std::process::id())? - cpu_before;
    eprintln!("The loop took {seconds:.1} s, and its clients {cpu_seconds:.2} s of CPU time");
    Ok(seconds)
}

pub fn in_sync(config: &Value) -> bool {
    let entries = items(&config["status"]["resources"]);
    !entries.is_empty() && entries.iter().all(|entry| entry["sync"] == "InSync")
}

pub fn is_ready(config: &Value) -> bool {
    items(&config["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// Returns the status that the Deployment controller would write with this many pods available, 0 or 1.
pub fn deployment_status(available: usize) -> Value {
    json!({
        "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1,
        "readyReplicas": available, "availableReplicas": available, "unavailableReplicas": 1 - available,
    })
}

/// Applies a manifest on the server side. It must be of a kind whose plural is its name with an s.
pub fn apply(cluster: &Cluster, manifest: &Value) {
    cluster.call("PATCH", &format!("{}?fieldManager=bench&force=true", path(manifest)), APPLY, manifest).success();
}

pub fn path(manifest: &Value) -> String {
    let version = text(&manifest["apiVersion"]);
    let metadata = &manifest["metadata"];
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = metadata["namespace"].as_str().map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    format!("/{root}/{version}{scope}/{}s/{}", text(&manifest["kind"]).to_lowercase(), text(&metadata["name"]))
}

/// Calls the function with each number below `count`, from a fixed number of clients.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let run_client = || {
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            if number >= count {
                break;
            }
            work(number);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(run_client);
        }
    });
}
