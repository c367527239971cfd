//! What runs stays guarded while a change waits, whatever is lost meanwhile.

use serde_json::{Value, json};
use testbed::{Cluster, Operator, text};

use super::{approve, pending};
use crate::{BINARY, lifecycle::fixtures::*, person};

fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": value}})
}

#[test]
fn a_revision_that_was_never_ready_and_has_no_history_is_guarded_after_a_restart() {
    let cluster = Cluster::start();
    let config = Operator::builder(&cluster, BINARY).trust_all().start().config("approval-guarded");
    let resources = |value| json!([holding("a", value), secret(value), workload("Deployment", "web", "web:1")]);
    config.set(json!({"approval": "Manual", "revisionHistoryLimit": 0, "resources": resources("1")}));
    approve(&config, &pending(&config, "added")).wait_in_sync();
    let ignore = json!([{"paths": [".data"]}]);
    let id = pending(config.set(json!({"resources": resources("2"), "ignore": ignore})), "changed ignore");
    assert_eq!(pending(config.set(json!({"progressDeadline": "1s"})), "meanwhile, Deployment"), id);

    config.operator.restart();
    person::edit(&config, "a", "by hand");
    config.kubectl(&["delete", "secret", "s"]);
    person::wait_value(&config, "a", "1");
    config.expect("the Secret is back", || config.live("v1", "secrets/s")["data"]["key"] == "MQ==");
    assert_eq!(pending(&config, ""), id);
    assert_eq!(config.kubectl(&["get", "controllerrevisions", "-o", "name"]), "");

    config
        .set(json!({"resources": resources("1"), "ignore": null}))
        .wait("it is withdrawn", |it| it["pending"].is_null());
    assert_eq!(config.status()["revision"], 1);

    // Without its status, the config takes content that is in place for approved.
    config.operator.kill();
    cluster.merge(&format!("{}/status", config.path()), &json!({"status": null})).success();
    config.operator.respawn();
    assert!(config.wait_in_sync().status()["pending"].is_null());

    // A config that is made again with its annotations gets nothing through with them.
    let id = pending(config.set(json!({"resources": resources("3"), "deletionPolicy": "Orphan"})), "changed");
    let backup = config.object();
    config.delete();
    let metadata = json!({"name": config.name, "annotations": {"desiredconfig.dev/approved": id}});
    config.create(&json!({"apiVersion": backup["apiVersion"], "kind": backup["kind"], "metadata": metadata, "spec": backup["spec"]}));
    assert_ne!(pending(&config, ""), id);
    assert_eq!(text(&person::value(&config, "a")), "1");
}
