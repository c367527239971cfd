//! The web view with very many configs, a very large config and a very wide rollout.
//!
//! The operator is stopped, and the statuses are copies of one that it has written. They are stored under a CRD that checks
//! nothing and takes the status with the object, since otherwise the API server would need far longer than the measurement.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Config, Visitor, WebView, eventually_within};

use super::measure::Samples;
use super::report::{Goal, Table};
use super::usage;
use super::workload::{self, config_map, configs_in, in_parallel, with_variables};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/desiredconfigs.desiredconfig.dev";
const NODES: usize = 1000;
const REQUESTS: usize = 20;
const CHANGES: usize = 10;
const SETUP_TIMEOUT: Duration = Duration::from_secs(600);

pub fn run(binary: &Path, count: usize, objects: usize) -> Result<Table> {
    eprintln!("Measuring the web view on {count} configs");
    let (cluster, apps) = workload::prepare(count);
    let operator = workload::start_operator(&cluster, binary);
    let model = Config::new(&operator, "model", "model");
    let status = model.set(json!({"resources": apps[0].manifests()})).wait_in_sync().status();
    operator.kill();
    let crd = cluster.get(CRD).success();
    let open = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    set_crd_version(&cluster, json!({"name": "v1", "served": true, "storage": true, "schema": open}));
    in_parallel(count, |index| {
        store(&cluster, &apps[index].namespace, &apps[index].name, apps[index].manifests().into(), &status)
    });
    store_large(&cluster, objects, &status);
    store_rollout(&cluster, &status);
    set_crd_version(&cluster, crd["spec"]["versions"][0].clone());
    eprintln!("The configs are stored");

    let started_at = Instant::now();
    let view = WebView::start(&cluster, binary, &[]);
    let (visitor, list) = (view.visitor(), view.url("/"));
    let total = format!(" of {}", count + 3);
    eventually_within(SETUP_TIMEOUT, "the list is complete", || visitor.get(&list).text.contains(&total));
    let seconds_to_start = started_at.elapsed().as_secs_f64();

    let mut table = Table::new(format!("The web view with {count} configs"), &["Figure"]);
    table.row("Start until the list is complete (s)", &[format!("{seconds_to_start:.1}")], Goal::None);
    let mut row =
        |name: &str, figure: f64, limit| table.row(name, &[format!("{figure:.0}")], Goal::at_most(limit, figure));
    let page =
        |path: &str, words: &str| page_times(&visitor, &view.url(path), words).map(|times| times.percentile_ms(95));
    row("The list, p95 (ms)", page("/", "Next")?, 200.0);
    row("A search, p95 (ms)", page("/?q=team-0/+app-0", "/configs/team-0/app-0")?, 200.0);
    row(
        "A change until an open list has it, slowest (ms)",
        change_times(&cluster, &visitor, &list)?.percentile_ms(100),
        1000.0,
    );
    row(
        &format!("The page of a config of {objects} objects, p95 (ms)"),
        page("/configs/model/large", "Wave 0")?,
        1000.0,
    );
    let last_node = format!("node-{}:", NODES - 1);
    row(
        &format!("The page of a rollout over {NODES} nodes, p95 (ms)"),
        page("/configs/model/rollout", &last_node)?,
        1000.0,
    );
    row("Peak memory (MiB)", usage::peak_mib(view.process.pid())?, 150.0);
    Ok(table)
}

fn store(cluster: &Cluster, namespace: &str, name: &str, resources: Vec<Value>, status: &Value) {
    let mut config = workload::config(namespace, name, json!({"resources": resources}));
    config["status"] = status.clone();
    let stored = cluster.post(&configs_in(namespace), &config).success();
    assert!(stored["status"].is_object(), "the status of {name} was dropped");
}

/// Replaces the CRD's one version, and waits until the server goes by it and has all configs in its cache again.
fn set_crd_version(cluster: &Cluster, version: Value) {
    let has_status = version["subresources"]["status"].is_object();
    cluster.merge(CRD, &json!({"spec": {"versions": [version]}})).success();
    eventually_within(SETUP_TIMEOUT, "the CRD is in force", || {
        cluster.get(&format!("{}/model/status", configs_in("model"))).ok() == has_status
            && cluster.get(&format!("{}?resourceVersion=0", configs_in("default"))).ok()
    });
}

/// Returns the status with one entry for each of these manifests, none of which is ready.
fn with_entries(status: &Value, manifests: &[Value]) -> Value {
    let entry = |manifest: &Value| {
        let mut entry = status["resources"][0].clone();
        (entry["apiVersion"], entry["kind"]) = (manifest["apiVersion"].clone(), manifest["kind"].clone());
        (entry["namespace"], entry["name"]) = ("model".into(), manifest["metadata"]["name"].clone());
        entry["readiness"] = "Progressing".into();
        entry
    };
    let mut status = status.clone();
    status["resources"] = manifests.iter().map(entry).collect();
    status
}

fn store_large(cluster: &Cluster, objects: usize, status: &Value) {
    let manifests: Vec<_> = (0..objects).map(|number| config_map(&format!("object-{number}"))).collect();
    store(cluster, "model", "large", manifests.clone(), &with_entries(status, &manifests));
}

/// Stores a DaemonSet, and in its controller's place a pod for each node.
fn store_rollout(cluster: &Cluster, status: &Value) {
    let manifests = vec![with_variables("DaemonSet", "agent", 10, "value")];
    let stored = cluster.post("/apis/apps/v1/namespaces/model/daemonsets", &manifests[0]).success();
    let uid = &stored["metadata"]["uid"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": uid, "controller": true});
    cluster.post("/api/v1/namespaces/model/serviceaccounts", &json!({"metadata": {"name": "default"}}));
    in_parallel(NODES, |number| {
        let mut pod = stored["spec"]["template"].clone();
        pod["metadata"]["name"] = format!("agent-{number}").into();
        pod["metadata"]["ownerReferences"] = json!([owner]);
        pod["spec"]["nodeName"] = format!("node-{number}").into();
        cluster.post("/api/v1/namespaces/model/pods", &pod).success();
    });
    store(cluster, "model", "rollout", manifests.clone(), &with_entries(status, &manifests));
}

fn page_times(visitor: &Visitor, url: &str, words: &str) -> Result<Samples> {
    let mut times = Vec::new();
    for _ in 0..REQUESTS {
        let start = Instant::now();
        let page = visitor.get(url);
        times.push(start.elapsed());
        ensure!(page.code == 200 && page.text.contains(words), "{url} does not show {words:?}");
    }
    Samples::new(times)
}

/// Times each change from the request that stalls a config until an open list has been sent its message.
fn change_times(cluster: &Cluster, visitor: &Visitor, list: &str) -> Result<Samples> {
    let mut updates = visitor.updates(list);
    updates.next();
    let mut times = Vec::new();
    for number in 0..CHANGES {
        let message = format!("change number {number}");
        let stalled = json!({
            "type": "Stalled", "status": "True", "reason": "ObjectFailed", "message": message,
            "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        let start = Instant::now();
        cluster
            .merge(&format!("{}/model/status", configs_in("model")), &json!({"status": {"conditions": [stalled]}}))
            .success();
        ensure!(updates.any(|page| page.contains(&message)), "the list did not show {message}");
        times.push(start.elapsed());
    }
    Samples::new(times)
}
