use serde_json::{Value, json};

use super::fixtures::*;
use crate::bare;

/// A Deployment's selector is immutable.
fn selecting(label: &str) -> Value {
    let mut manifest = workload("Deployment", "web", "web:1");
    manifest["spec"]["selector"]["matchLabels"]["app"] = json!(label);
    manifest["spec"]["template"]["metadata"]["labels"]["app"] = json!(label);
    manifest
}

fn recreated(manifest: Value) -> Value {
    annotated(manifest, "recreate", "true")
}

#[test]
fn an_immutable_field_is_an_error_until_the_manifest_says_recreate() {
    let config = bare().config("recreate");
    let live = || config.live("apps/v1", "deployments/web");
    config.set(json!({"resources": [selecting("one")]})).wait_in_sync();
    let before = uid(&live());
    config.set(json!({"resources": [selecting("two")]})).wait_condition("Stalled", "True", "immutable");
    assert_eq!(uid(&live()), before);

    config.set(json!({"resources": [recreated(selecting("two"))]})).wait_in_sync();
    assert_ne!(uid(&live()), before);
    assert_eq!(live()["spec"]["selector"]["matchLabels"]["app"], "two");
    assert_eq!(config.entry("Deployment", "web")["uid"], uid(&live()));
}

#[test]
fn an_invalid_edit_never_deletes_the_live_object() {
    let config = bare().config("recreate-invalid");
    config.set(json!({"resources": [recreated(selecting("one"))]})).wait_in_sync();
    let mark = config.cluster().audit_mark();
    for (label, pointer, value) in [
        ("one", "/spec/template/spec/containers/0/name", json!("Not A Name")),
        ("two", "/spec/template/spec/containers/0/name", json!("Not A Name")),
        ("two", "/spec/template/spec/containers/0/image", json!(7)),
        ("two", "/spec/template/metadata/labels/app", json!("unselected")),
    ] {
        let mut manifest = recreated(selecting(label));
        *manifest.pointer_mut(pointer).unwrap() = value;
        config.set(json!({"resources": [manifest]})).wait_sync("Deployment", "web", "Failed");
    }
    config.stays("nothing is deleted", || config.object_writes(mark).iter().all(|write| write.verb != "delete"));
    assert_eq!(config.live("apps/v1", "deployments/web")["spec"]["selector"]["matchLabels"]["app"], "one");
}

#[test]
fn an_identity_that_could_not_create_the_replacement_does_not_delete() {
    let config = bare().config("recreate-forbidden");
    let frozen = |value| {
        let mut manifest = recreated(holding("frozen", value));
        manifest["immutable"] = json!(true);
        manifest
    };
    config.set(json!({"resources": [frozen("one")]})).wait_for("Ready");
    grant(&config, "recreate-forbidden", &["get", "patch", "delete"]);
    config.set(json!({"serviceAccountName": "deployer", "resources": [frozen("two")]})).wait_for("Stalled");
    assert_eq!(config.map("frozen")["data"]["key"], "one");
    config.set(json!({"serviceAccountName": null})).wait_for("Ready");
    assert_eq!(config.map("frozen")["data"]["key"], "two");
}

#[test]
fn a_claim_is_recreated_only_if_it_also_says_delete() {
    let config = bare().config("recreate-protected");
    let claim = |class| {
        recreated(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
            "storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
        }}))
    };
    let live = || config.live("v1", "persistentvolumeclaims/data");
    config.set(json!({"resources": [claim("slow")]})).wait_in_sync();
    config.set(json!({"resources": [claim("fast")]})).wait_for("Stalled");
    assert!(is_alive(&live()));

    config.set(json!({"resources": [annotated(claim("fast"), "prune", "delete")]}));
    config.expect("the claim is being deleted", || is_terminating(&live()));
    config.cluster().merge(&config.object_path("v1", "persistentvolumeclaims/data"), &finalizer(false)).success();
    config.expect("its replacement exists", || live()["spec"]["storageClassName"] == "fast");
}
