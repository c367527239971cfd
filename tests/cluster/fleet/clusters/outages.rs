//! A cluster that hangs, and a Secret that is gone.

use std::time::Duration;

use serde_json::json;
use testbed::{AuditEvent, Cluster, Config, eventually, eventually_eq, eventually_within};

use crate::{
    SHARED, bare,
    fleet::{register, value_in},
    objects::config_map,
};

#[test]
fn an_idle_cluster_that_hangs_is_noticed_and_holds_up_only_its_own_configs() {
    let edge = Cluster::start();
    let [config, deleted, other] =
        ["config", "deleted", "other"].map(|name| Config::new(bare(), "clusters-hanging", name));
    let cluster = register(&config, "edge", &edge);
    config.set(json!({"cluster": cluster, "resources": [config_map("a", "1")]})).wait_for("Ready");
    deleted.set(json!({"cluster": cluster, "resources": [config_map("b", "1")]})).wait_for("Ready");
    other
        .set(json!({"cluster": register(&other, "other", &SHARED), "resources": [config_map("a", "1")]}))
        .wait_for("Ready");
    let is_up = || bare().metric("desiredconfig_cluster_up", &[("namespace", "clusters-hanging"), ("secret", "edge")]);
    assert_eq!(is_up(), Some(1.0));

    // A heartbeat that is late, as it can be on a busy machine, is followed by a probe.
    let mark = edge.audit_mark();
    eventually("nothing is asked between two heartbeats", || {
        let is_heartbeat = |event: &AuditEvent| event.verb == "watch" && event.resource == "namespaces";
        edge.audit(mark).windows(2).any(|pair| pair.iter().all(is_heartbeat))
    });
    assert!(edge.audit(mark).len() < 10, "{:?}", edge.audit(mark));

    edge.signal_apiserver("STOP");
    let is_unknown = || config.condition("Ready")["status"] == "Unknown";
    eventually_within(Duration::from_secs(30), "the outage is noticed", is_unknown);
    assert_eq!((config.condition("Ready")["reason"].clone(), is_up()), (json!("ClusterUnreachable"), Some(0.0)));
    config.set(json!({"resources": [config_map("a", "2")], "progressDeadline": "1s", "onFailure": "RollBack"}));
    other.set(json!({"resources": [config_map("c", "1")]})).wait_for("Ready");
    assert!(value_in(&SHARED, &other, "a").is_null());
    deleted.cluster().delete(&deleted.path()).success();
    deleted.wait_condition("Ready", "Unknown", "--cascade=orphan");
    testbed::consistently("it neither stalls nor rolls back", || is_unknown() && !config.condition_is_true("Stalled"));

    edge.signal_apiserver("CONT");
    config.wait_for("Ready");
    eventually_eq("the deleted config", || deleted.object(), json!(null));
    assert_eq!([value_in(&edge, &config, "a"), value_in(&edge, &config, "b")], [json!("2"), json!(null)]);
    assert_eq!(is_up(), Some(1.0));
}

#[test]
fn a_deletion_without_its_secret_waits_until_it_is_told_to_orphan() {
    let config = bare().config("clusters-orphan");
    config
        .set(json!({"cluster": register(&config, "edge", &SHARED), "resources": [config_map("a", "1")]}))
        .wait_for("Ready");
    config.kubectl(&["delete", "secret", "edge"]);
    config.wait_condition("Stalled", "True", "does not exist");
    config.kubectl(&["delete", "dcfg", "config", "--wait=false"]);
    config.wait_condition("Stalled", "True", "--cascade=orphan");
    config.kubectl(&["delete", "dcfg", "config", "--wait=false", "--cascade=orphan"]);
    // This cluster has no garbage collector to take its own finalizer off.
    eventually_eq("the finalizers", || config.object()["metadata"]["finalizers"].clone(), json!(["orphan"]));
    assert_eq!(value_in(&SHARED, &config, "a"), "1");
}
