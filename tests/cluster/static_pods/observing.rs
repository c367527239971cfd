//! What needs no agent.

use serde_json::{Value, json};
use testbed::{Config, eventually_eq, items, text};

use super::{pool::INSTALLED, setting, wait_said};

fn diff(config: &Config, spec: Value) -> (i32, Value) {
    let manifest = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "new"}, "spec": spec});
    let output =
        config.operator.cli(&["diff", "-n", &config.namespace, "-f", "-", "-o", "json"], &manifest.to_string());
    (output.code, output.json())
}

#[test]
fn observe_reports_the_node_whose_flag_or_field_differs() {
    let (config, pool) = setting("compliance", 2);
    let mut entry = pool.entry("kube-apiserver", json!({"authorization-mode": "Node,RBAC", "token-auth-file": null}));
    let container = json!({"name": "kube-apiserver", "resources": {"requests": {"cpu": "0.25"}}});
    entry["fields"] = json!({"spec": {"hostPID": false, "containers": [container]}});
    config.set(json!({"mode": "Observe", "staticPods": [entry]})).wait_in_sync().wait_for("Ready");
    assert_eq!(config.status()["readyOfTotal"], "2/2");
    assert_eq!(config.operator.cli(&["diff", "-n=compliance", "config"], "").code, 0);

    let edited = INSTALLED[0].replace("Node,RBAC", "AlwaysAllow").replace("cpu: 250m", "cpu: 100m");
    pool.nodes[1].write("kube-apiserver", &edited);
    config.wait_condition("Drifted", "True", "kube-apiserver-compliance-1");
    let container = ".spec.containers[name=kube-apiserver]";
    let drift = json!([
        {"path": format!("{container}.command"), "desired": "--authorization-mode=Node,RBAC", "live": "--authorization-mode=AlwaysAllow"},
        {"path": format!("{container}.resources.requests.cpu"), "desired": "0.25", "live": "100m"},
    ]);
    eventually_eq("the drift", || config.entry("Pod", "kube-apiserver-compliance-1")["drift"].clone(), drift);
    assert_eq!(config.entry("Pod", "kube-apiserver-compliance-0")["sync"], "InSync");
    eventually_eq("drifted resources", || config.metric("desiredconfig_drifted_resources"), Some(1.0));
    assert!(config.metric("desiredconfig_drift_detected_total") >= Some(1.0));
    let output = config.operator.cli(&["diff", "-n=compliance", "config"], "");
    assert!(output.code == 1 && output.stdout.contains("AlwaysAllow"), "{output:?}");
    assert!(config.object()["metadata"]["finalizers"].is_null());
}

#[test]
fn a_node_without_the_pod_is_missing_and_a_selector_without_nodes_is_not_ready() {
    let (config, pool) = setting("absent-pod", 1);
    config.set(json!({"mode": "Observe", "staticPods": [pool.entry("kube-apiserver", json!({}))]})).wait_for("Ready");
    let (cluster, path) = (config.cluster(), "/api/v1/nodes/absent-pod-new");
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "absent-pod-new", "labels": {"pool": "absent-pod"}}}));
    assert_eq!(wait_said(&config, "absent-pod-new", "it has no static pod kube-apiserver")["sync"], "Missing");
    assert!(!config.condition_is_true("Ready"));
    cluster.merge(path, &json!({"metadata": {"labels": null}})).success();
    assert_eq!(config.wait_for("Ready")["message"], "1 of 1 objects are ready");

    config.set(json!({"staticPods": [{"name": "kube-apiserver", "nodeSelector": {"pool": "mistyped"}}]}));
    config.wait_condition("Ready", "False", "no node matches the nodeSelector");
}

#[test]
fn diff_shows_the_change_on_every_node_and_refuses_what_the_operator_would() {
    let (config, pool) = setting("foretold", 2);
    let (code, report) = diff(&config, pool.flags(json!({"v": 4})));
    assert_eq!((code, items(&report["objects"]).len()), (1, 2), "{report}");
    for object in items(&report["objects"]) {
        assert!(object["action"] == "patch" && object["drift"].to_string().contains("--v=4"), "{object}");
    }
    assert_eq!(diff(&config, pool.flags(json!({"secure-port": 6443}))).0, 0);

    let with = |fields| json!({"staticPods": [{"name": "kube-apiserver", "nodeSelector": {"pool": "foretold"}, "fields": fields}]});
    let mut as_account = pool.flags(json!({"v": 4}));
    as_account["serviceAccountName"] = "deployer".into();
    for (spec, cause) in [
        (with(json!({"spec": {"hostNetwrok": true}})), "hostNetwrok: unknown field"),
        // Only the server knows this rule.
        (with(json!({"spec": {"dnsPolicy": "Sometimes"}})), "Unsupported value"),
        (json!({"staticPods": [{"name": "../admin.conf"}]}), "no pod's name"),
        (as_account, "serviceAccountName"),
    ] {
        let (code, report) = diff(&config, spec);
        assert!(code == 2 && text(&report["errors"][0]).contains(cause), "{cause}: {report}");
    }
    assert!(pool.is_as_installed());
}

#[test]
fn a_patch_of_a_mirror_pod_is_pointed_to_static_pods() {
    let (config, _pool) = setting("pointed", 1);
    let target =
        json!({"apiVersion": "v1", "kind": "Pod", "namespace": "kube-system", "name": "kube-apiserver-pointed-0"});
    config.set(json!({"patches": [{"target": target, "options": {"container": "kube-apiserver", "set": {"v": 4}}}]}));
    config.wait_condition("Stalled", "True", "list it in staticPods");
}

#[test]
fn the_static_pods_of_another_cluster_are_observed() {
    let (there, pool) = setting("afar", 1);
    let config = crate::bare().config("static-pods-afar");
    let cluster = crate::fleet::register(&config, "edge", there.cluster());
    let entry = pool.entry("kube-apiserver", json!({"authorization-mode": "Node,RBAC"}));
    config.set(json!({"cluster": cluster, "mode": "Observe", "staticPods": [entry]})).wait_for("Ready");
    pool.nodes[0].write("kube-apiserver", &INSTALLED[0].replace("Node,RBAC", "AlwaysAllow"));
    config.wait_condition("Drifted", "True", "kube-apiserver-afar-0");
    let output = config.operator.cli(&["diff", "-n", &config.namespace, "config"], "");
    assert!(output.code == 1 && output.stdout.contains("AlwaysAllow"), "{output:?}");
    config.delete();
}
