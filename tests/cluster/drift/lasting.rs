//! What stays although the manifest says less: a claim's size, a headless Service, the replica count.

use serde_json::{Value, json};
use testbed::{Cluster, Operator, text};

use crate::objects::workload;
use crate::{BINARY, bare};

#[test]
fn a_grown_claim_is_in_sync_says_so_and_takes_other_edits() {
    let config = bare().config("grown");
    config.cluster().apply(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "grown"},
        "provisioner": "example.com/disk", "allowVolumeExpansion": true,
    }));
    let size = |size: &str| json!({"requests": {"storage": size}});
    let mut claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
        "storageClassName": "grown", "accessModes": ["ReadWriteOnce"], "resources": size("1Gi"),
    }});
    config.set(json!({"resources": [claim]})).wait_in_sync();
    let path = config.object_path("v1", "persistentvolumeclaims/data");
    let bound = json!({"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}});
    config.cluster().merge(&format!("{path}/status"), &bound).success();
    config
        .cluster()
        .merge(&format!("{path}?fieldManager=resizer"), &json!({"spec": {"resources": size("2Gi")}}))
        .success();
    for labels in [Value::Null, json!({"edited": "yes"})] {
        claim["metadata"]["labels"] = labels.clone();
        config.set(json!({"resources": [claim]})).reconcile().wait_for("Ready");
        let entry = config.entry("PersistentVolumeClaim", "data");
        assert!(entry["sync"] == "InSync" && text(&entry["message"]).contains("grown to 2Gi"), "{entry}");
        assert_eq!(config.live("v1", "persistentvolumeclaims/data")["metadata"]["labels"], labels);
    }
}

#[test]
fn a_dropped_headless_address_stalls_and_a_dropped_count_stays_also_after_a_restart() {
    let cluster = Cluster::start();
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let (config, scaled) = (operator.config("headless"), operator.config("scaled"));
    let service = |address: Value, port: u16| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": {"clusterIP": address, "ports": [{"port": port}]}});
    config.set(json!({"resources": [service("None".into(), 1)]})).wait_in_sync();
    scaled.set(json!({"resources": [workload("Deployment", "app:1", json!({"replicas": 4}))]})).wait_in_sync();
    scaled.set(json!({"resources": [workload("Deployment", "app:2", json!({}))]})).wait_in_sync();
    let (mark, mut dropped) = (cluster.audit_mark(), service(Value::Null, 2));
    config.set(json!({"resources": [dropped]})).wait_condition("Stalled", "True", "clusterIP");

    operator.restart();
    assert_eq!(config.reconcile().condition("Stalled")["reason"], "Immutable");
    assert!(config.object_writes(mark).is_empty());
    assert_eq!(["headless", "scaled"].map(|name| operator.cli(&["diff", "config", "-n", name], "").code), [2, 0]);
    scaled.set(json!({"resources": [workload("Deployment", "app:3", json!({}))]})).wait_in_sync();
    assert_eq!(scaled.live("apps/v1", "deployments/app")["spec"]["replicas"], 4);
    let mut replaced = workload("Deployment", "app:3", json!({}));
    replaced["metadata"]["annotations"] = json!({"desiredconfig.dev/recreate": "true"});
    replaced["spec"]["selector"]["matchLabels"]["tier"] = "web".into();
    replaced["spec"]["template"]["metadata"]["labels"]["tier"] = "web".into();
    scaled.set(json!({"resources": [replaced]})).wait_in_sync();
    let spec = scaled.live("apps/v1", "deployments/app")["spec"].take();
    assert!(spec["replicas"] == 4 && spec["selector"] == replaced["spec"]["selector"], "{spec}");

    dropped["metadata"]["annotations"] = json!({"desiredconfig.dev/recreate": "true"});
    config.set(json!({"resources": [dropped]})).wait_for("Ready");
    assert_ne!(config.live("v1", "services/db")["spec"]["clusterIP"], "None");
}
