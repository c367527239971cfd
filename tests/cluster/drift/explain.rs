//! `desiredconfig explain`.

use serde_json::{Value, json};
use testbed::{Config, Output, Webhook, items, text, yaml};

use crate::bare;
use crate::objects::deployment;

fn explain(config: &Config, args: &[&str], stdin: &Value) -> Output {
    config.operator.cli(&[&["explain", "-n", &config.namespace], args].concat(), &stdin.to_string())
}

#[test]
fn additions_are_listed_by_their_origin() {
    let config = bare().config("explain-origins");
    let inject = json!([{"op": "add", "path": "/spec/template/spec/priorityClassName", "value": "injected"}]);
    let _webhook = Webhook::start(config.cluster(), &config.namespace, move |_| inject.clone());
    config.set(json!({"resources": [deployment("app:1")]})).wait_in_sync();
    let path = config.object_path("apps/v1", "deployments/app?fieldManager=tuner");
    config.cluster().merge(&path, &json!({"spec": {"minReadySeconds": 7}})).success();

    let report = explain(&config, &["config", "-o", "json"], &Value::Null).json();
    let additions = items(&report["objects"][0]["additions"]);
    let at = |path: &str| additions.iter().find(|addition| addition["path"] == path).cloned().unwrap_or_default();
    let (default, tuned) = (at(".spec.revisionHistoryLimit"), at(".spec.minReadySeconds"));
    let injected = at(".spec.template.spec.priorityClassName");
    assert!(default["value"] == "10" && default["manager"].is_null(), "{report}");
    assert!(injected["value"] == "injected" && injected["manager"].is_null(), "{report}");
    assert_ne!(default["origin"], injected["origin"]);
    assert!(tuned["value"] == "7" && tuned["manager"] == "tuner", "{report}");
    assert!(
        !additions.iter().any(|addition| text(&addition["path"]).ends_with(".image")),
        "a declared field: {report}"
    );

    let shown = explain(&config, &["-f", "-"], &deployment("app:1")).success();
    for words in ["server defaults", "admission", "set by tuner", ".spec.revisionHistoryLimit: 10"] {
        assert!(shown.contains(words), "{words:?} is not in:\n{shown}");
    }
}

#[test]
fn the_pinned_manifest_declares_the_defaults_and_changes_nothing() {
    let config = bare().config("explain-pinned");
    config.set(json!({"resources": [deployment("app:1")]})).wait_in_sync();
    let before = config.live("apps/v1", "deployments/app");
    let pinned = yaml(&explain(&config, &["config", "-o", "yaml"], &Value::Null).success());
    assert_eq!(pinned["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"], "IfNotPresent");
    assert!(pinned["status"].is_null() && pinned["metadata"]["uid"].is_null(), "{pinned}");
    assert!(!pinned.to_string().contains("desiredconfig.dev/"), "the operator's own marks are pinned: {pinned}");

    config.set(json!({"resources": [pinned]})).wait_in_sync();
    assert_eq!(config.live("apps/v1", "deployments/app")["spec"], before["spec"]);
    assert_eq!(explain(&config, &["config", "-o", "json"], &Value::Null).json()["objects"][0]["additions"], json!([]));
}

#[test]
fn a_secrets_further_keys_are_named_and_no_value_is() {
    let config = bare().config("explain-secret");
    let secret =
        |data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": data});
    config
        .try_kubectl(&["apply", "-f", "-"], &secret(json!({"one": "hunter2-a", "two": "hunter2-b"})).to_string())
        .success();
    for format in ["text", "json", "yaml"] {
        let output = explain(&config, &["-f", "-", "-o", format], &secret(json!({"one": "hunter2-a"})));
        let said = format!("{}{}", output.stdout, output.stderr);
        assert!(output.ok() && !said.contains("hunter") && !said.contains("aHVudGVy"), "{output:?}");
        assert_eq!(said.contains(".data.two"), format != "yaml", "{output:?}");
    }
}
