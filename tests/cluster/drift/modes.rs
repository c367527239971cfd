//! Observe, Apply, a pause, and objects that something else keeps changing.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{APPLY, Config, consistently, eventually_eq, items, text};

use crate::bare;
use crate::objects::{config_map, deployment};
use crate::person::{CORRECTIONS, drift_paths, edit, grant, patch_config_map, value, wait_value};

#[test]
fn observe_reports_on_another_tools_objects_and_leaves_no_trace() {
    let config = bare().config("mode-observe");
    for name in ["same", "differs"] {
        let path = config.object_path("v1", &format!("configmaps/{name}?fieldManager=argocd-controller"));
        config.cluster().call("PATCH", &path, APPLY, &config_map(name, "a")).success();
    }
    let before = config.live("v1", "configmaps")["items"].take();
    let resources = [config_map("same", "a"), config_map("differs", "b"), config_map("missing", "a")];
    config.set(json!({"mode": "Observe", "deletionPolicy": "Delete", "prunePolicy": "Delete", "resources": resources}));

    config.wait_for("Drifted");
    let syncs = || ["same", "differs", "missing"].map(|name| config.entry("ConfigMap", name)["sync"].take());
    eventually_eq("the verdicts", syncs, ["InSync", "Drifted", "Missing"]);
    let drift = json!([{"path": ".data.key", "desired": "b", "live": "a", "manager": "argocd-controller"}]);
    assert_eq!(config.entry("ConfigMap", "differs")["drift"], drift);
    assert!(!config.condition_is_true("Ready"), "Ready with a missing object");
    eventually_eq("the gauge", || config.metric("desiredconfig_drifted_resources"), Some(2.0));

    config.set(json!({"resources": [config_map("same", "a")]})).wait_for("Ready");
    assert!(config.object()["metadata"]["finalizers"].is_null());
    config.delete();
    consistently("no write", || config.object_writes(0).is_empty());
    assert_eq!(config.live("v1", "configmaps")["items"], before);
}

#[test]
fn observe_works_with_an_identity_that_only_reads() {
    let config = bare().config("mode-reader");
    grant(&config, "auditor", &["get", "list", "watch"], &["deployments"]);
    let mut manifest = deployment("app:1");
    let container = &mut manifest["spec"]["template"]["spec"]["containers"][0];
    container["resources"] = json!({"limits": {"cpu": "1000m", "memory": "1024Mi"}});
    container["env"] = json!([{"name": "EMPTY", "value": ""}]);
    container["ports"] = json!([{"containerPort": 80}]);
    config.cluster().post(&config.object_path("apps/v1", "deployments?fieldManager=helm"), &manifest).success();
    config.set(json!({"mode": "Observe", "serviceAccountName": "auditor", "resources": [manifest]})).wait_in_sync();

    config.kubectl(&["set", "image", "deployment/app", "app=app:2"]);
    config.wait_for("Drifted");
    let entry = config.entry("Deployment", "app");
    assert_eq!(drift_paths(&entry), [".spec.template.spec.containers[name=app].image"]);
    assert_eq!(entry["unconfirmed"], true);
    assert!(!config.condition_is_true("Stalled") && config.object_writes(0).is_empty(), "{}", config.describe());
}

#[test]
fn apply_mode_leaves_drift_until_that_objects_manifest_changes() {
    let config = bare().config("mode-apply");
    let resources = |one| json!([config_map("one", one), config_map("two", "a"), config_map("three", "a")]);
    config.set(json!({"mode": "Apply", "resources": resources("a")})).wait_for("Ready");
    edit(&config, "one", "by hand");
    edit(&config, "two", "by hand");
    config.cluster().delete(&config.object_path("v1", "configmaps/three")).success();
    config.wait("three drifted objects", |status| status["summary"]["drifted"] == 3);

    config.set(json!({"resources": resources("b")}));
    config.wait("two drifted objects", |status| status["summary"]["drifted"] == 2);
    config.reconcile();
    assert_eq!(["one", "two", "three"].map(|name| value(&config, name)), [json!("b"), json!("by hand"), Value::Null]);
    assert_eq!(config.metric(CORRECTIONS), Some(0.0));
}

fn pause(config: &Config, length: Duration) {
    config.set(json!({"pauseUntil": format!("{:.0}", jiff::Timestamp::now() + length)}));
}

#[test]
fn a_pause_holds_back_corrections_and_edits_and_ends_by_itself() {
    let config = bare().config("mode-pause");
    config.set(json!({"resources": [config_map("drifts", "a"), config_map("edited", "a")]})).wait_for("Ready");
    pause(&config, Duration::from_secs(3600));
    config.wait_for("Ready");
    let mark = config.cluster().audit_mark();
    edit(&config, "drifts", "by hand");
    config.wait_for("Drifted");
    config.set(json!({"resources": [config_map("drifts", "a"), config_map("edited", "b")]}));
    config.wait_condition("Ready", "False", "");
    consistently("no write", || config.object_writes(mark).is_empty());
    assert_eq!(config.entry("ConfigMap", "drifts")["origin"], "created", "a pause keeps what the config owns");

    pause(&config, Duration::from_secs(3));
    wait_value(&config, "drifts", "a");
    wait_value(&config, "edited", "b");
    config.wait_for("Ready");
}

#[test]
fn corrections_of_a_contested_object_back_off_and_name_the_rival() {
    let config = bare().config("mode-contested");
    config.set(json!({"resources": [config_map("contested", "ours"), config_map("calm", "a")]})).wait_for("Ready");
    let strike = || patch_config_map(&config, "contested", "rival-controller", json!({"data": {"key": "theirs"}}));
    for _ in 0..5 {
        strike();
        wait_value(&config, "contested", "ours");
    }
    assert_ne!(config.condition("Drifted")["reason"], "Contested", "five corrections are not yet a contest");

    let status = config.wait("a contest", |status| {
        strike();
        items(&status["conditions"]).iter().any(|one| one["type"] == "Drifted" && one["reason"] == "Contested")
    });
    let drifted = items(&status["conditions"]).iter().find(|one| one["type"] == "Drifted").unwrap();
    assert!(drifted["status"] == "True" && text(&drifted["message"]).contains("rival-controller"), "{drifted}");

    let mark = config.cluster().audit_mark();
    consistently("corrections are rare", || {
        strike();
        config.object_writes(mark).len() <= 2
    });
    edit(&config, "calm", "by hand");
    wait_value(&config, "calm", "a");
    wait_value(&config, "contested", "ours");
}
