//! Serves the web view of a throwaway cluster, which has a config in each of the states that matter.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Config, Kubelet, Operator, Pace, WebView, items, wait_until};

const NODES: usize = 12;
const EDGES: [&str; 3] = ["edge-1", "edge-2", "edge-3"];

pub fn run(binary: &Path) -> Result<()> {
    eprintln!("Starting a control plane on loopback, with {NODES} simulated nodes");
    let cluster = Cluster::builder().controllers().start();
    let kubelet = Kubelet::start(&cluster, NODES);
    let operator = Operator::builder(&cluster, binary).trust_all().start();

    eprintln!("Creating the configs");
    let rolling = Config::new(&operator, "logging", "collector");
    rolling.set(collector(1));
    healthy(&operator);
    drifting(&operator);
    stalled(&operator);
    waiting(&operator);
    set(&operator)?;
    edited_by_hand(&cluster);
    rolling.wait_for("Ready");
    kubelet.set_pace("logging", Pace { start: Duration::from_secs(25), stop: Duration::from_secs(3) });

    let view = WebView::start(&cluster, binary, &[]);
    println!("\nThe web view is served until Ctrl-C:\n\n  {}\n", view.link);
    println!("To change things beside it: export KUBECONFIG={}", cluster.kubeconfig().display());
    for version in 2.. {
        rolling.set(collector(version));
        wait_until(Duration::MAX, || rolling.condition_is_true("Ready"));
    }
    Ok(())
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 80}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

/// Returns a Deployment or a DaemonSet in the second wave, with these further fields of its spec.
fn workload(kind: &str, name: &str, image: &str, mut spec: Value) -> Value {
    let containers = json!([{"name": name, "image": format!("example.com/{image}")}]);
    spec["selector"] = json!({"matchLabels": {"app": name}});
    spec["template"] = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}});
    let metadata = json!({"name": name, "annotations": {"desiredconfig.dev/wave": "1"}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn application(name: &str, image: &str, replicas: u32, settings: Value) -> Vec<Value> {
    vec![config_map(name, settings), service(name), workload("Deployment", name, image, json!({"replicas": replicas}))]
}

fn collector(version: u32) -> Value {
    let strategy = json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}});
    let daemon_set = workload("DaemonSet", "collector", &format!("collector:{version}"), strategy);
    json!({"resources": [config_map("collector", json!({"level": "info"})), daemon_set]})
}

/// Makes a parent with two children, of which one has had drift corrected.
fn healthy(operator: &Operator) {
    let child = |name: &str, spec: Value| json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": name}, "spec": spec});
    let database = json!({"resources": application("database", "database:16", 1, json!({"connections": "200"}))});
    let web = application("storefront", "storefront:4", 2, json!({"theme": "winter"}));
    let children = [
        child("database", database),
        child("storefront", json!({"dependsOn": [{"name": "database"}], "resources": web})),
    ];
    let parent = Config::new(operator, "shop", "shop");
    parent.set(json!({"resources": children})).wait_for("Ready");
    parent.kubectl(&["scale", "deployment/storefront", "--replicas=5"]);
    Config::new(operator, "shop", "storefront")
        .wait("a correction", |status| !items(&status["corrections"]).is_empty());
}

fn drifting(operator: &Operator) {
    let file = |timeout| format!("listen 8080;\nworker_connections 1024;\nproxy_read_timeout {timeout};\ngzip on;\n");
    let config = Config::new(operator, "ingress", "gateway");
    let resources = application("gateway", "gateway:1.27", 2, json!({"gateway.conf": file("30s")}));
    config.set(json!({"mode": "Apply", "resources": resources})).wait_for("Ready");
    config.kubectl(&["patch", "configmap/gateway", "-p", &json!({"data": {"gateway.conf": file("600s")}}).to_string()]);
    config.kubectl(&["set", "env", "deployment/gateway", "DEBUG=1"]);
    config.wait_for("Drifted");
}

fn stalled(operator: &Operator) {
    let config = Config::new(operator, "shop", "checkout");
    let resources = |image| application("checkout", image, 2, json!({"currency": "EUR"}));
    config.set(json!({"dependsOn": [{"name": "database"}], "resources": resources("checkout:7")})).wait_for("Ready");
    config.set(json!({"progressDeadline": "5s", "resources": resources("checkout-broken:8")})).wait_for("Stalled");
}

fn waiting(operator: &Operator) {
    let config = Config::new(operator, "payments", "ledger");
    let mut resources = application("ledger", "ledger:2.3", 2, json!({"retries": "3"}));
    resources.push(config_map("legacy-rates", json!({"source": "file"})));
    config.set(json!({"resources": resources})).wait_for("Ready");
    let mut resources = application("ledger", "ledger:2.4", 3, json!({"retries": "5"}));
    let token = json!({"token": "never-shown"});
    resources.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "rates"}, "stringData": token}));
    config.set(json!({"approval": "Manual", "resources": resources}));
    config.wait("a change that waits", |status| status["pending"].is_object());
}

/// Makes a set whose second revision soaks in its first stage. Its three clusters are all this one, by other names.
fn set(operator: &Operator) -> Result<()> {
    let cluster = operator.cluster();
    cluster.namespace("fleet");
    let kubeconfig = cluster.inline_kubeconfig(json!({"token": cluster.admin_token()}));
    for name in EDGES {
        let metadata = json!({"name": name, "labels": {"fleet": "edge"}});
        let secret = json!({"metadata": metadata, "stringData": {"kubeconfig": kubeconfig.to_string()}});
        cluster.post("/api/v1/namespaces/fleet/secrets", &secret).success();
    }
    let name = "${{ app.name }}-${{ cluster.name }}";
    let path = "/apis/desiredconfig.dev/v1/namespaces/fleet/desiredconfigsets/agents";
    for (version, soak) in [("1", "1s"), ("2", "1h")] {
        let config = json!({"cluster": {"secretRef": {"name": "${{ cluster.name }}"}}, "resources": [config_map(name, json!({"version": version}))]});
        cluster.apply(json!({
            "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfigSet",
            "metadata": {"name": "agents", "namespace": "fleet"},
            "spec": {
                "generators": [
                    {"name": "cluster", "clusters": {"matchLabels": {"fleet": "edge"}}},
                    {"name": "app", "list": [{"name": "metrics"}, {"name": "tracing"}]},
                ],
                "template": {"metadata": {"name": name}, "spec": config},
                "stages": [{"where": "cluster.name == 'edge-1'", "soak": soak}, {"maxConcurrent": 2}],
            },
        }));
        let (stage, phase) = if version == "1" { (1, "Done") } else { (0, "Soaking") };
        let status = || cluster.get(path).success()["status"].take();
        let has_got_there = wait_until(testbed::WAIT_TIMEOUT, || status()["stages"][stage]["phase"] == phase);
        ensure!(has_got_there, "the set's stage is not {phase}: {}", status());
    }
    Ok(())
}

/// Gives the audit something to find.
fn edited_by_hand(cluster: &Cluster) {
    let manifest = config_map("feature-flags", json!({"search": "off", "reviews": "on"}));
    cluster.try_kubectl(&["apply", "-n", "shop", "-f", "-"], &manifest.to_string()).success();
    cluster.kubectl(&["patch", "-n", "shop", "configmap/feature-flags", "-p", r#"{"data":{"search":"on"}}"#]);
}
