//! An upgrade of the control plane under a running workload.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use testbed::{Cluster, Config, Kubelet, Operator, consistently, eventually_eq, items, text};

use crate::BINARY;
use crate::objects::workload;

fn of_pods(config: &Config, pointer: &str) -> BTreeSet<String> {
    let field = |pod: &Value| text(pod.pointer(pointer).unwrap()).to_owned();
    items(&config.live("v1", "pods")["items"]).iter().map(field).collect()
}

#[test]
fn a_daemonset_is_ready_after_an_upgrade_that_changes_its_hash() {
    let cluster = Cluster::builder().kubernetes("1.33").controllers().start();
    let kubelet = Kubelet::start(&cluster, 2);
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let config = operator.config("upgraded");
    config.set(json!({"resources": [workload("DaemonSet", "app:1", json!({}))]})).wait_for("Ready");
    let before = of_pods(&config, "/metadata/uid");

    cluster.upgrade("1.34");
    eventually_eq("revisions", || items(&config.live("apps/v1", "controllerrevisions")["items"]).len(), 2);
    kubelet.add_node("added");
    let available = || config.live("apps/v1", "daemonsets/app")["status"]["numberAvailable"].clone();
    eventually_eq("available pods", available, 3);
    assert_eq!(of_pods(&config, "/metadata/labels/controller-revision-hash").len(), 2, "the hash did not change");
    assert!(of_pods(&config, "/metadata/uid").is_superset(&before), "the controller replaced pods");

    // A new process remembers no revision from before the upgrade.
    operator.restart();
    config.reconcile().wait_for("Ready");
    consistently("Ready", || config.condition_is_true("Ready"));
}
