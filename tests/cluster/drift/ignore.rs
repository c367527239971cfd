//! `ignore` and `handEdits`.

use serde_json::{Value, json};
use testbed::{Config, eventually_eq};

use crate::bare;
use crate::objects::{config_map, workload};
use crate::person::{CORRECTIONS, drift_paths, edit, patch_config_map, value, wait_value};

fn live_spec(config: &Config) -> Value {
    config.live("apps/v1", "deployments/app")["spec"].take()
}

fn three_replicas(image: &str) -> Value {
    json!([workload("Deployment", image, json!({"replicas": 3}))])
}

/// Whatever made `replicas` ignored, its live value outlasts a correction and an edit of the image.
fn replicas_are_left_to_the_autoscaler(config: &Config) {
    config.set(json!({"resources": three_replicas("app:1")})).wait_in_sync();
    assert_eq!(live_spec(config)["replicas"], 3, "an ignored field is set on creation");
    config.set(json!({"resources": three_replicas("app:2")})).wait_in_sync();
    assert_eq!(live_spec(config)["replicas"], 3, "an ignored field is not reset by the next apply");

    let scale = config.object_path("apps/v1", "deployments/app/scale?fieldManager=autoscaler");
    config.cluster().merge(&scale, &json!({"spec": {"replicas": 7}})).success();
    config.reconcile();
    assert!(!config.condition_is_true("Drifted") && config.metric(CORRECTIONS) == Some(0.0), "{}", config.describe());

    config.kubectl(&["set", "image", "deployment/app", "app=app:9"]);
    let status = config.wait("a correction", |status| !status["corrections"].is_null());
    assert_eq!(drift_paths(&status["corrections"][0]), [".spec.template.spec.containers[name=app].image"]);
    config.set(json!({"resources": three_replicas("app:3")})).wait_in_sync();
    let spec = live_spec(config);
    assert!(spec["replicas"] == 7 && spec["template"]["spec"]["containers"][0]["image"] == "app:3", "{spec}");
}

#[test]
fn an_ignored_path_is_set_once_and_then_left_alone() {
    let config = bare().config("ignore-path");
    replicas_are_left_to_the_autoscaler(config.set(json!({"ignore": [{"paths": [".spec.replicas"]}]})));
}

#[test]
fn an_ignored_manager_keeps_what_it_sets_but_a_person_does_not() {
    let config = bare().config("ignore-manager");
    replicas_are_left_to_the_autoscaler(config.set(json!({"ignore": [{"managers": ["autoscaler"]}]})));
    config.kubectl(&["scale", "deployment/app", "--replicas=1"]);
    eventually_eq("replicas", || live_spec(&config)["replicas"].take(), 3);
}

#[test]
fn a_wildcard_covers_every_item_and_a_quoted_key_only_itself() {
    let config = bare().config("ignore-wildcard");
    let mut resources = three_replicas("app:1");
    resources[0]["metadata"]["labels"] = json!({"app.kubernetes.io/version": "1", "app.kubernetes.io/name": "app"});
    let paths = [".spec.template.spec.containers[*].image", r#".metadata.labels["app.kubernetes.io/version"]"#];
    config.set(json!({"mode": "Apply", "ignore": [{"paths": paths}], "resources": resources})).wait_in_sync();
    config.kubectl(&["set", "image", "deployment/app", "app=app:2"]);
    config.kubectl(&[
        "label",
        "--overwrite",
        "deployment/app",
        "app.kubernetes.io/version=2",
        "app.kubernetes.io/name=x",
    ]);
    config.wait_for("Drifted");
    assert_eq!(drift_paths(&config.entry("Deployment", "app")), [r#".metadata.labels["app.kubernetes.io/name"]"#]);
}

#[test]
fn a_rule_holds_only_for_its_target() {
    let config = bare().config("ignore-target");
    let rule = json!({"target": {"kind": "ConfigMap", "name": "free"}, "paths": [".data"]});
    config
        .set(json!({"ignore": [rule], "resources": [config_map("free", "a"), config_map("held", "a")]}))
        .wait_in_sync();
    edit(&config, "free", "by hand");
    edit(&config, "held", "by hand");
    wait_value(&config, "held", "a");
    config.reconcile();
    assert_eq!(value(&config, "free"), "by hand");

    config.set(json!({"ignore": null}));
    wait_value(&config, "free", "a");
}

#[test]
fn a_path_that_does_not_parse_stalls_the_config_and_overwrites_nothing() {
    let config = bare().config("ignore-invalid");
    config.set(json!({"ignore": [{"paths": [".data.key"]}], "resources": [config_map("free", "a")]})).wait_in_sync();
    edit(&config, "free", "by hand");
    config.set(json!({"ignore": [{"paths": [".data[key"]}]})).wait_condition("Stalled", "True", ".data[key");
    assert_eq!(value(&config, "free"), "by hand");
}

#[test]
fn kept_hand_edits_outlast_a_correction_of_a_declared_field() {
    let config = bare().config("hand-edits");
    config.set(json!({"handEdits": "Keep", "resources": [config_map("settings", "a")]})).wait_in_sync();
    patch_config_map(&config, "settings", "kubectl-edit", json!({"data": {"key": "by hand", "added": "by hand"}}));
    wait_value(&config, "settings", "a");
    config.reconcile().wait_in_sync();
    let data = || config.live("v1", "configmaps/settings")["data"].take();
    assert_eq!(data(), json!({"key": "a", "added": "by hand"}));

    config.set(json!({"handEdits": "Drift"}));
    eventually_eq("the data", data, json!({"key": "a"}));
}
