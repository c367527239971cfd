use serde_json::{Value, json};
use testbed::Config;

use super::fixtures::*;
use crate::bare;

fn patch(kind: &str, name: &str, fields: Value) -> Value {
    json!({"target": {"apiVersion": "v1", "kind": kind, "name": name}, "fields": fields})
}

fn data_patch(data: Value) -> Value {
    json!({"patches": [patch("ConfigMap", "theirs", json!({"data": data}))]})
}

fn flags(set: Value) -> Value {
    json!({"patches": [{"target": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "theirs"},
        "options": {"container": "app", "set": set}}]})
}

/// Installs a Deployment whose container has these fields, and returns a reader of that container.
fn install(config: &Config, fields: Value) -> impl Fn() -> Value {
    let mut deployment = workload("Deployment", "theirs", "app:1");
    let container = deployment["spec"]["template"]["spec"]["containers"][0].as_object_mut().unwrap();
    container.extend(fields.as_object().unwrap().clone());
    config.create(&deployment);
    || config.live("apps/v1", "deployments/theirs")["spec"]["template"]["spec"]["containers"][0].clone()
}

#[test]
fn a_patch_guards_its_fields_alone_and_is_undone_when_it_goes() {
    let config = bare().config("patch-fields");
    config.create(&config_map("theirs"));
    let data = || config.map("theirs")["data"].clone();
    config.set(data_patch(json!({"key": "ours", "added": "ours"}))).wait_for("Ready");
    assert_eq!(data(), json!({"key": "ours", "added": "ours"}));

    config.kubectl(&["patch", "configmap", "theirs", "-p", r#"{"data": {"added": "edited", "other": "kept"}}"#]);
    config.expect("only the patched field is put back", || {
        data() == json!({"key": "ours", "added": "ours", "other": "kept"})
    });
    config.set(json!({"patches": null, "resources": [config_map("rest")]}));
    config.expect("the patch is undone", || data() == json!({"key": "one", "other": "kept"}));
    assert!(config.map("theirs")["metadata"]["annotations"].is_null(), "{}", config.map("theirs"));
}

#[test]
fn a_changed_patch_puts_back_what_it_drops_and_remembers_the_first_values() {
    let config = bare().config("patch-changed");
    config.create(&config_map("theirs"));
    config.edit_map("theirs", json!({"data": {"second": "two"}}));
    let data = || config.map("theirs")["data"].clone();
    config.set(data_patch(json!({"key": "a", "second": "a", "added": "a"}))).wait_for("Ready");
    config.set(data_patch(json!({"key": "b"}))).wait_for("Ready");
    assert_eq!(data(), json!({"key": "b", "second": "two"}));
    config.set(json!({"deletionPolicy": "Delete"})).delete();
    assert_eq!(data(), json!({"key": "one", "second": "two"}));
}

#[test]
fn the_orphan_policy_leaves_a_patch_on() {
    let config = bare().config("patch-orphan");
    config.create(&config_map("theirs"));
    config.set(data_patch(json!({"key": "ours"}))).wait_for("Ready");
    config.set(json!({"deletionPolicy": "Orphan"})).delete();
    let theirs = config.map("theirs");
    assert!(theirs["data"]["key"] == "ours" && theirs["metadata"]["annotations"].is_null(), "{theirs}");
}

#[test]
fn a_patch_never_creates_its_object_and_applies_whenever_that_appears() {
    let config = bare().config("patch-missing");
    config.set(data_patch(json!({"added": "ours"}))).wait_condition("Ready", "False", "theirs");
    for _ in 0..2 {
        assert!(!config.has("theirs"));
        config.create(&config_map("theirs"));
        config.wait_for("Ready");
        assert_eq!(config.map("theirs")["data"], json!({"key": "one", "added": "ours"}));
        config.cluster().delete(&config.object_path("v1", "configmaps/theirs")).success();
        config.wait_condition("Ready", "False", "theirs");
    }
    config.delete();
    assert!(!config.has("theirs"));
}

#[test]
fn a_patch_merges_lists_by_key() {
    let config = bare().config("patch-lists");
    let container = install(&config, json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]}));
    let before = container();
    let env = json!([{"name": "B", "value": "2"}, {"name": "C", "value": "2"}]);
    config.set(json!({"patches": [{"target": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "theirs"},
        "fields": {"spec": {"template": {"spec": {"containers": [{"name": "app", "env": env}]}}}}}]}));
    config.wait_in_sync();
    assert_eq!(container()["env"], json!([{"name": "A", "value": "1"}, env[0], env[1]]));
    config.delete();
    assert_eq!(container(), before);
}

#[test]
fn flags_are_replaced_in_place_appended_or_removed_and_the_others_stay() {
    let config = bare().config("patch-flags");
    let container = install(&config, json!({"args": ["--level=1", "--old=x", "--level-two=1"]}));
    config.set(flags(json!({"level": "5", "new": "y", "old": null}))).wait_in_sync();
    assert_eq!(container()["args"], json!(["--level=5", "--level-two=1", "--new=y"]));

    let upgrade = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/args",
        "value": ["--level=2", "--old=x", "--level-two=2"]}]);
    let path = config.object_path("apps/v1", "deployments/theirs?fieldManager=installer");
    config.cluster().call("PATCH", &path, testbed::JSON_PATCH, &upgrade).success();
    config
        .expect("the flags are set again", || container()["args"] == json!(["--level=5", "--level-two=2", "--new=y"]));

    config.delete();
    let mut args: Vec<String> = serde_json::from_value(container()["args"].clone()).unwrap();
    args.sort();
    assert_eq!(args, ["--level-two=2", "--level=2", "--old=x"], "the installer's latest values come back");
}

#[test]
fn flags_go_into_the_command_where_the_others_are() {
    let config = bare().config("patch-command");
    let container = install(&config, json!({"command": ["server", "--level=1"]}));
    let before = container();
    config.set(flags(json!({"level": 5, "new": true}))).wait_in_sync();
    assert_eq!(container()["command"], json!(["server", "--level=5", "--new=true"]));
    assert!(container()["args"].is_null());
    config.delete();
    assert_eq!(container(), before);
}

#[test]
fn flags_for_a_container_that_is_not_there_are_an_error() {
    let config = bare().config("patch-container");
    let container = install(&config, json!({"name": "other"}));
    let before = container();
    config.set(flags(json!({"level": "5"}))).wait_condition("Stalled", "True", "container");
    assert_eq!(container(), before);
}

#[test]
fn a_static_pod_is_refused_with_the_reason() {
    let config = bare().config("patch-static");
    let mirror = config.create(&json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "etcd", "annotations": {"kubernetes.io/config.mirror": "1f3a"}},
        "spec": {"nodeName": "node-0", "containers": [{"name": "etcd", "image": "etcd:1"}]}}));
    config.set(json!({"patches": [patch("Pod", "etcd", json!({"metadata": {"labels": {"a": "b"}}}))]}));
    config.wait_condition("Stalled", "True", "static pod");
    assert_eq!(config.live("v1", "pods/etcd"), mirror);
}

#[test]
fn two_configs_share_an_object_but_not_a_field() {
    let [first, second, third] = ["first", "second", "third"].map(|name| Config::new(bare(), "patch-shared", name));
    first.create(&config_map("theirs"));
    let data = || first.map("theirs")["data"].clone();
    first.set(data_patch(json!({"a": "first"}))).wait_for("Ready");
    second.set(data_patch(json!({"b": "second"}))).wait_for("Ready");
    third.set(data_patch(json!({"a": "third"}))).wait_sync("ConfigMap", "theirs", "Conflict");
    third.delete();
    assert_eq!(data(), json!({"key": "one", "a": "first", "b": "second"}));
    first.delete();
    assert_eq!(data(), json!({"key": "one", "b": "second"}));
}

#[test]
fn two_configs_set_different_flags_of_one_container() {
    let [first, second] = ["first", "second"].map(|name| Config::new(bare(), "patch-shared-flags", name));
    let container = install(&first, json!({"args": ["--theirs"]}));
    first.set(flags(json!({"a": "1"}))).wait_in_sync();
    second.set(flags(json!({"b": "2"}))).wait_in_sync();
    assert_eq!(container()["args"], json!(["--theirs", "--a=1", "--b=2"]));
    first.delete();
    assert_eq!(container()["args"], json!(["--theirs", "--b=2"]));
}

#[test]
fn a_patched_secret_gets_its_earlier_values_back_and_shows_none() {
    // "earlier-value", "rotated-value" and "patched-value".
    let (earlier, rotated, patched) = ("ZWFybGllci12YWx1ZQ==", "cm90YXRlZC12YWx1ZQ==", "cGF0Y2hlZC12YWx1ZQ==");
    let config = bare().config("patch-secret");
    let data = json!({"key": earlier, "second": earlier});
    config.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "data": data}));
    let secret = || config.live("v1", "secrets/theirs");
    let patches = |data| json!({"patches": [patch("Secret", "theirs", json!({"data": data}))]});

    crate::person::grant(&config, "deployer", &["get", "patch"], &["secrets"]);
    config.set(json!({"serviceAccountName": "deployer"}));
    config.set(patches(json!({"key": patched, "second": patched, "added": patched})));
    config.wait_condition("Stalled", "True", "desiredconfig-undo-");
    assert_eq!(secret()["data"], data, "nothing is replaced that could not be saved");
    config.cluster().apply(config.operator.cli(&["rights", "config", "-n", &config.namespace], "").success());
    config.wait_for("Ready");
    assert_eq!(secret()["data"], json!({"key": patched, "second": patched, "added": patched}));

    let as_installer = config.object_path("v1", "secrets/theirs?fieldManager=installer");
    config.cluster().merge(&as_installer, &json!({"data": {"key": rotated}})).success();
    config.wait("the edit is corrected", |status| !status["corrections"].is_null());
    let status = config.set(patches(json!({"key": patched}))).wait_for("Ready");
    assert_eq!(secret()["data"], json!({"key": patched, "second": earlier}));

    let undo_secrets =
        || config.kubectl(&["get", "secrets", "--field-selector=type=desiredconfig.dev/undo", "-o", "name"]);
    let undo_secret = config.live("v1", &undo_secrets().trim().replace("secret/", "secrets/"));
    let (events, log) = (config.events(), config.operator.log());
    let shown = format!("{status} {} {} {events:?} {log}", secret()["metadata"], undo_secret["metadata"]);
    for value in [earlier, rotated, patched, "earlier-value", "rotated-value", "patched-value"] {
        assert!(!shown.contains(value), "{value}");
    }
    config.delete();
    assert_eq!(secret()["data"], json!({"key": rotated, "second": earlier}));
    assert_eq!(undo_secrets(), "");
}

#[test]
fn a_null_removes_a_flag_also_through_client_side_apply() {
    let config = bare().config("patch-null");
    let container = install(&config, json!({"args": ["--a=1", "--b=1"]}));
    for (set, args) in
        [(json!({"a": null, "c": 1}), ["--b=1", "--c=1"]), (json!({"b": null, "c": 1}), ["--a=1", "--c=1"])]
    {
        let whole = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "config"}, "spec": flags(set)});
        config.try_kubectl(&["apply", "-f", "-"], &whole.to_string()).success();
        config.expect("the flag is gone", || container()["args"] == json!(args));
    }
}
