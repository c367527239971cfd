//! Rollouts under the real controllers. Every Ready is held against the pods themselves.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Config, Pace, consistently, eventually, items, text};

use crate::objects::workload;
use crate::{kubelet, shared};

const NODES: usize = 3;
const SLOW: Pace = Pace { start: Duration::from_millis(300), stop: Duration::from_millis(700) };
const NEVER_STOP: Pace = Pace { start: Duration::ZERO, stop: Duration::MAX };

#[derive(Debug)]
struct Pod {
    image: String,
    node: String,
    running: bool,
    stopping: bool,
}

fn pods(config: &Config) -> Vec<Pod> {
    let pod = |pod: &Value| Pod {
        image: text(&pod["spec"]["containers"][0]["image"]).into(),
        node: text(&pod["spec"]["nodeName"]).into(),
        running: pod["status"]["phase"] == "Running",
        stopping: !pod["metadata"]["deletionTimestamp"].is_null(),
    };
    items(&config.live("v1", "pods")["items"]).iter().map(pod).collect()
}

fn serving(config: &Config, image: &str) -> usize {
    pods(config).iter().filter(|pod| pod.image == image && pod.running && !pod.stopping).count()
}

fn stopping(config: &Config, image: &str) -> usize {
    pods(config).iter().filter(|pod| pod.image == image && pod.stopping).count()
}

fn deploy(config: &Config, kind: &str, image: &str, spec: &Value) {
    config.set(json!({"resources": [workload(kind, image, spec.clone())]}));
}

#[track_caller]
fn becomes_truly_ready(config: &Config, image: &str) {
    config.wait_for("Ready");
    let pods = pods(config);
    assert!(pods.iter().all(|pod| pod.image == image), "Ready on {image} beside another revision: {pods:?}");
    assert_eq!(pods.iter().filter(|pod| pod.running && !pod.stopping).count(), NODES, "Ready too early: {pods:?}");
}

fn installed(namespace: &str, kind: &str, spec: &Value) -> Config {
    let config = shared().config(namespace);
    kubelet().set_pace(namespace, SLOW);
    deploy(&config, kind, "app:1", spec);
    becomes_truly_ready(&config, "app:1");
    config
}

fn surge() -> Value {
    json!({"updateStrategy": {"rollingUpdate": {"maxSurge": NODES, "maxUnavailable": 0}}})
}

#[test]
fn a_daemonset_rolls_node_by_node_and_names_the_node_it_waits_for() {
    let config = installed("rollout-daemonset", "DaemonSet", &json!({}));
    kubelet().set_pace(&config.namespace, NEVER_STOP);
    deploy(&config, "DaemonSet", "app:2", &json!({}));
    eventually("an old pod stops", || stopping(&config, "app:1") == 1);
    let node = pods(&config).into_iter().find(|pod| pod.stopping).unwrap().node;
    let ready = config.wait_condition("Ready", "False", &format!("{node}: old pod still terminating"));
    assert!(text(&ready["message"]).contains("0 of 3"), "{ready}");
    assert!(config.condition_is_true("Reconciling") && !config.condition_is_true("Stalled"), "{}", config.describe());

    kubelet().set_pace(&config.namespace, SLOW);
    becomes_truly_ready(&config, "app:2");
    assert!(!config.condition_is_true("Reconciling"));
}

/// In both, the counters are complete while the old pods shut down.
#[test]
fn old_pods_that_are_still_shutting_down_hold_back_ready() {
    for (kind, spec) in [("DaemonSet", surge()), ("Deployment", json!({"replicas": NODES}))] {
        let config = installed(&format!("rollout-draining-{}", kind.to_lowercase()), kind, &spec);
        kubelet().set_pace(&config.namespace, NEVER_STOP);
        deploy(&config, kind, "app:2", &spec);
        eventually("only new pods serve", || serving(&config, "app:2") == NODES && stopping(&config, "app:1") == NODES);
        config.wait_condition("Ready", "False", "terminating");
        consistently("not Ready", || !config.condition_is_true("Ready"));
        kubelet().set_pace(&config.namespace, SLOW);
        becomes_truly_ready(&config, "app:2");
    }
}

#[test]
fn a_surge_that_is_rolled_back_is_not_ready_while_the_withdrawn_version_runs() {
    let config = installed("rollout-back", "DaemonSet", &surge());
    kubelet().set_pace(&config.namespace, NEVER_STOP);
    deploy(&config, "DaemonSet", "app:2", &surge());
    eventually("the old pods stop", || stopping(&config, "app:1") == NODES);
    deploy(&config, "DaemonSet", "app:1", &surge());
    config.wait_in_sync();
    consistently("not Ready", || !config.condition_is_true("Ready"));
    kubelet().set_pace(&config.namespace, SLOW);
    becomes_truly_ready(&config, "app:1");
}

#[test]
fn a_statefulset_is_ready_once_every_replica_is_replaced() {
    let spec = json!({"replicas": NODES});
    let config = installed("rollout-statefulset", "StatefulSet", &spec);
    deploy(&config, "StatefulSet", "app:2", &spec);
    becomes_truly_ready(&config, "app:2");
}

#[test]
fn a_bad_image_is_named_with_its_node_stalls_at_the_deadline_and_yields_to_a_fix() {
    let config = installed("rollout-broken", "DaemonSet", &json!({}));
    deploy(&config, "DaemonSet", "broken:2", &json!({}));
    let broken = || pods(&config).into_iter().find(|pod| pod.image == "broken:2" && !pod.node.is_empty());
    eventually("a new pod is scheduled", || broken().is_some());
    config.wait_condition("Ready", "False", &format!("{}: ImagePullBackOff", broken().unwrap().node));
    assert!(!config.condition_is_true("Stalled"), "stalled before the deadline: {}", config.describe());

    config.set(json!({"progressDeadline": "2s"}));
    config.wait_condition("Stalled", "True", "ImagePullBackOff");

    config.set(json!({"progressDeadline": null, "resources": [workload("DaemonSet", "app:3", json!({}))]}));
    becomes_truly_ready(&config, "app:3");
    assert!(!config.condition_is_true("Stalled"));
}

#[test]
fn the_deadline_counts_from_the_last_progress_and_not_from_the_start() {
    let spec = json!({"replicas": 8});
    let config = shared().config("rollout-steady");
    kubelet().set_pace(&config.namespace, Pace { start: Duration::from_millis(1500), stop: Duration::ZERO });
    config.set(json!({"progressDeadline": "10s", "resources": [workload("StatefulSet", "app:1", spec)]}));
    config.wait("Ready, and never Stalled", |status| {
        let holds =
            |kind| items(&status["conditions"]).iter().any(|one| one["type"] == kind && one["status"] == "True");
        assert!(!holds("Stalled"), "{status}");
        holds("Ready")
    });
}
