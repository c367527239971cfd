//! Taking over objects from kubectl and Helm.

use serde_json::{Value, json};
use testbed::{Config, TempFolder, run, tool};

use crate::bare;
use crate::objects::{deployment, workload};
use crate::person::{CORRECTIONS, drift_paths};

fn live(config: &Config) -> Value {
    config.live("apps/v1", "deployments/app")
}

/// Adopts the Deployment, and returns it once it is shown to have the same pods.
#[track_caller]
fn adopt(config: &Config, manifest: &Value) -> Value {
    let before = live(config);
    config.set(json!({"mode": "Enforce", "resources": [manifest]})).wait_in_sync().reconcile().wait_in_sync();
    let after = live(config);
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["spec"]["template"], before["spec"]["template"], "adoption would restart the pods");
    assert_eq!(config.entry("Deployment", "app")["origin"], "adopted");
    assert_eq!(config.metric(CORRECTIONS), Some(0.0), "{}", config.describe());
    after
}

#[test]
fn adoption_from_kubectl_apply_removes_what_it_declared_except_replicas() {
    for (namespace, flags) in [("adopt-client-side", &[][..]), ("adopt-server-side", &["--server-side"])] {
        let config = bare().config(namespace);
        let mut earlier = workload("Deployment", "app:1", json!({"replicas": 4}));
        earlier["metadata"]["labels"] = json!({"declared-earlier": "yes"});
        config.try_kubectl(&[&["apply", "-f", "-"], flags].concat(), &earlier.to_string()).success();
        config.kubectl(&["label", "deployment/app", "added-by-hand=yes"]);
        config.kubectl(&["rollout", "restart", "deployment/app"]);

        let adopted = adopt(&config, &deployment("app:1"));
        assert_eq!(adopted["metadata"]["labels"], json!({"added-by-hand": "yes"}), "{namespace}");
        assert_eq!(adopted["spec"]["replicas"], 4, "{namespace}");
    }
}

#[test]
fn adoption_keeps_a_secrets_other_keys() {
    let config = bare().config("adopt-secret");
    let secret =
        |data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "data": data});
    let both = json!({"one": "MQ==", "two": "Mg=="});
    config.try_kubectl(&["apply", "-f", "-"], &secret(both.clone()).to_string()).success();
    config.set(json!({"resources": [secret(json!({"one": "MQ=="}))]})).wait_in_sync().reconcile().wait_in_sync();
    assert_eq!(config.live("v1", "secrets/keys")["data"], both);
}

#[test]
fn before_adoption_a_hand_edit_is_reported_and_a_default_is_not() {
    let config = bare().config("adopt-observed");
    config.try_kubectl(&["apply", "-f", "-"], &deployment("app:1").to_string()).success();
    config.set(json!({"mode": "Observe", "resources": [deployment("app:1")]})).wait_in_sync();
    config.kubectl(&["patch", "deployment/app", "-p", r#"{"spec": {"revisionHistoryLimit": 3}}"#]);
    config.wait_for("Drifted");
    assert_eq!(drift_paths(&config.entry("Deployment", "app")), [".spec.revisionHistoryLimit"]);

    assert_eq!(adopt(&config, &deployment("app:1"))["spec"]["revisionHistoryLimit"], 3);
}

#[test]
fn a_helm_release_is_observed_then_adopted_and_then_follows_the_config() {
    for server_side in [true, false] {
        let config = bare().config(&format!("adopt-helm-{server_side}"));
        let mut manifest = deployment("app:1");
        manifest["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "MODE", "value": "fast"}]);
        let chart = TempFolder::new("chart");
        chart.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
        chart.write("templates/app.yaml", serde_json::to_string_pretty(&manifest).unwrap());
        let mut helm = config.cluster().command(tool("helm"));
        helm.args(["install", "app", "--namespace", &config.namespace, &format!("--server-side={server_side}")]);
        run(helm.arg(chart.path()), "").success();

        config.set(json!({"mode": "Observe", "resources": [manifest]})).wait_in_sync();
        let adopted = adopt(&config, &manifest);
        assert_eq!(adopted["metadata"]["annotations"]["meta.helm.sh/release-name"], "app");

        config.set(json!({"resources": [deployment("app:2")]})).wait_in_sync();
        let container = live(&config)["spec"]["template"]["spec"]["containers"][0].take();
        assert!(container["image"] == "app:2" && container["env"].is_null(), "a dropped field stayed: {container}");
    }
}
