//! Updates by `Recreate`, and scaling down.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Config, Pace, consistently, eventually, items, text};

use crate::objects::workload;
use crate::{kubelet, shared};

const NEVER_STOP: Pace = Pace { start: Duration::ZERO, stop: Duration::MAX };

fn pods(config: &Config) -> Vec<Value> {
    items(&config.live("v1", "pods")["items"]).to_vec()
}

fn stopping(config: &Config) -> usize {
    pods(config).iter().filter(|pod| !pod["metadata"]["deletionTimestamp"].is_null()).count()
}

#[test]
fn a_deployment_that_is_recreated_is_ready_after_every_update() {
    let config = shared().config("readiness-recreate");
    let deploy = |image| {
        let spec = json!({"replicas": 2, "strategy": {"type": "Recreate"}});
        config.set(json!({"resources": [workload("Deployment", image, spec)]}))
    };
    deploy("app:1").wait_for("Ready");
    for image in ["app:2", "app:3", "app:1"] {
        // The generation is then observed, and judged, while its ReplicaSet does not exist yet.
        kubelet().set_pace(&config.namespace, NEVER_STOP);
        deploy(image).wait_condition("Ready", "False", "0 of 2 replicas updated");
        kubelet().set_pace(&config.namespace, Pace::default());
        config.wait_for("Ready");
        let pods = pods(&config);
        assert_eq!(pods.iter().map(|pod| text(&pod["spec"]["containers"][0]["image"])).collect::<Vec<_>>(), [image; 2]);
    }
}

#[test]
fn a_declared_scale_down_is_ready_once_the_surplus_pods_are_gone() {
    for (kind, mut spec) in [("Deployment", json!({})), ("StatefulSet", json!({"podManagementPolicy": "Parallel"}))] {
        let config = shared().config(&format!("readiness-surplus-{}", kind.to_lowercase()));
        let mut scale = |replicas: u32| {
            spec["replicas"] = json!(replicas);
            config.set(json!({"resources": [workload(kind, "app:1", spec.clone())]}));
        };
        scale(3);
        config.wait_for("Ready");
        kubelet().set_pace(&config.namespace, NEVER_STOP);
        scale(1);
        eventually("two pods stop", || stopping(&config) == 2);
        config.wait_condition("Ready", "False", "still terminating");
        consistently("not Ready", || !config.condition_is_true("Ready"));
        kubelet().set_pace(&config.namespace, Pace::default());
        config.wait_for("Ready");
        assert_eq!(pods(&config).len(), 1);
    }
}

#[test]
fn a_scale_down_by_something_else_leaves_ready_alone() {
    let config = shared().config("readiness-autoscaled");
    config.set(json!({"resources": [workload("Deployment", "app:1", json!({}))]})).wait_for("Ready");
    config.kubectl(&["scale", "deployment/app", "--replicas=3"]);
    eventually("three pods serve", || config.live("apps/v1", "deployments/app")["status"]["availableReplicas"] == 3);
    kubelet().set_pace(&config.namespace, NEVER_STOP);
    config.kubectl(&["scale", "deployment/app", "--replicas=1"]);
    eventually("two pods stop", || stopping(&config) == 2);
    config.reconcile().wait_for("Ready");
    consistently("Ready", || config.condition_is_true("Ready"));
    assert_eq!(stopping(&config), 2);
}
