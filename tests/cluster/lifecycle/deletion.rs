use serde_json::json;
use testbed::{Cluster, Operator, items, text};

use super::fixtures::*;
use crate::{BINARY, bare, shared};

#[test]
fn a_config_that_is_not_writing_orphans_its_objects_whatever_its_policy() {
    for (namespace, change) in [
        ("delete-observing", json!({"mode": "Observe"})),
        ("delete-paused", json!({"pauseUntil": "2999-01-01T00:00:00Z"})),
        ("delete-suspended", json!({"suspend": true})),
    ] {
        let config = bare().config(namespace);
        let resources = [annotated(config_map("a"), "prune", "delete")];
        config.set(json!({"resources": resources, "deletionPolicy": "Delete"})).wait_for("Ready");
        config.set(change).delete();
        assert!(config.has("a"), "{namespace}");
    }
}

/// The garbage collector takes the `orphan` finalizer off within moments, so this needs the real one.
#[test]
fn cascade_orphan_leaves_the_objects() {
    let config = shared().config("delete-orphan");
    config.set(json!({"resources": [config_map("a")], "deletionPolicy": "Delete"})).wait_for("Ready");
    config.kubectl(&["delete", "desiredconfig", "config", "--cascade=orphan", "--wait=false"]);
    config.expect("the config is gone", || config.object().is_null());
    assert!(config.has("a"));
}

#[test]
fn cascade_orphan_is_told_from_a_plain_delete_by_an_operator_that_was_down() {
    let operator = Operator::builder(&Cluster::builder().controllers().start(), BINARY).trust_all().start();
    let [orphaning, plain] = ["down-orphan", "down-plain"].map(|namespace| operator.config(namespace));
    for config in [&orphaning, &plain] {
        config.set(json!({"resources": [config_map("a")]})).wait_for("Ready");
        config.set(json!({"resources": [holding("a", "two")]})).wait_for("Ready");
    }
    operator.kill();
    orphaning.kubectl(&["delete", "desiredconfig", "config", "--cascade=orphan", "--wait=false"]);
    plain.kubectl(&["delete", "desiredconfig", "config", "--wait=false"]);
    orphaning.expect("the collector has erased the request", || {
        items(&orphaning.object()["metadata"]["finalizers"]).len() == 1
    });
    operator.restart();
    orphaning.expect("both configs are gone", || orphaning.object().is_null() && plain.object().is_null());
    assert!(orphaning.has("a") && !plain.has("a"));
}

#[test]
fn a_config_in_a_terminating_namespace_lets_go_and_reports_what_it_left() {
    let (config, target) = (shared().config("delete-terminating"), shared().config("delete-left-behind"));
    grant(&config, &target.namespace, &["get", "create", "patch", "delete"]);
    config.set(json!({"serviceAccountName": "deployer", "targetNamespace": target.namespace,
        "resources": [config_map("stranded")]}));
    config.wait_for("Ready");
    grant(&config, &target.namespace, &["watch"]);
    config.cluster().delete(&config.object_path("v1", "serviceaccounts/deployer")).success();
    config.cluster().delete("/api/v1/namespaces/delete-terminating").success();

    config.expect("the config is gone", || config.object().is_null());
    assert!(target.has("stranded"));
    config.expect("an Event names what is left", || {
        let events = config.cluster().get("/apis/events.k8s.io/v1/namespaces/default/events").success();
        items(&events["items"]).iter().any(|e| e["reason"] == "ObjectsLeft" && text(&e["note"]).contains("stranded"))
    });
    assert!(config.operator.log().contains("stranded"));
}

#[test]
fn outside_a_terminating_namespace_a_refused_delete_holds_the_config() {
    let config = bare().config("delete-refused");
    grant(&config, "delete-refused", &["get", "create", "patch"]);
    config.set(json!({"serviceAccountName": "deployer", "resources": [config_map("a")]})).wait_for("Ready");
    config.cluster().delete(&config.path()).success();
    config.wait_condition("Stalled", "True", "delete");
    config.set(json!({"deletionPolicy": "Orphan"}));
    config.expect("the config is gone", || config.object().is_null());
    assert!(config.has("a"));
}

#[test]
fn deleting_the_desired_config_crd_deletes_no_managed_object() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().start();
    let configs = ["first", "second", "third"].map(|namespace| operator.config(namespace));
    for config in &configs {
        let resources = [config_map("a"), annotated(config_map("b"), "prune", "delete")];
        config.set(json!({"resources": resources, "deletionPolicy": "Delete"})).wait_for("Ready");
    }
    let (cluster, path) = (operator.cluster(), format!("{CRDS}/desiredconfigs.desiredconfig.dev"));
    cluster.delete(&path).success();
    configs[0].expect("the CRD is gone", || cluster.get(&path).code == 404);
    configs[0].stays("every object", || configs.iter().all(|config| config.has("a") && config.has("b")));
    assert!(!cluster.audit(0).iter().any(|event| event.verb == "delete" && event.is_object_write()));
}
