//! `createNamespace`.

use serde_json::{Value, json};
use testbed::Config;

use super::{cli, operator};
use crate::{lifecycle::fixtures::Steps, objects::config_map};

fn creating(namespace: &str, resources: Value) -> Value {
    json!({"targetNamespace": namespace, "createNamespace": true, "resources": resources})
}

fn read(config: &Config, namespace: &str, jsonpath: &str) -> Option<String> {
    config.read_jsonpath(&format!("namespace/{namespace}"), jsonpath)
}

#[test]
fn two_configs_share_the_namespace_and_neither_deletes_it() {
    let (one, other) = (operator().config("creates-one"), operator().config("creates-other"));
    one.set(json!({"mode": "Observe"})).set(creating("made-shared", json!([config_map("a", "1")])));
    one.wait("it has looked", |status| status["resources"][0]["sync"] == "Missing");
    assert_eq!(read(&one, "made-shared", "{.status.phase}"), None);

    one.set(json!({"mode": "Enforce"}));
    other.set(creating("made-shared", json!([config_map("b", "1")])));
    for config in [&one, &other] {
        config.wait_for("Ready");
        config.delete();
    }
    assert_eq!(read(&one, "made-shared", "{.status.phase}{.metadata.annotations}").as_deref(), Some("Active"));
}

#[test]
fn another_target_namespace_is_created_too() {
    let config = operator().config("creates-twice");
    for namespace in ["made-first", "made-second"] {
        config.set(creating(namespace, json!([config_map("a", "1")]))).wait_for("Ready");
        assert_eq!(read(&config, namespace, "{.status.phase}").as_deref(), Some("Active"));
    }
}

#[test]
fn a_listed_namespace_is_made_from_its_manifest_before_the_hooks() {
    let config = operator().config("creates-listed");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "made-listed"}});
    let mut hook = config_map("hook", "1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});
    config.set(creating("made-listed", json!([hook, namespace, config_map("a", "1")]))).wait_for("Ready");
    assert_eq!(config.entry("Namespace", "made-listed")["origin"], "created");
    config.kubectl(&["get", "configmap", "hook", "--namespace=made-listed"]);
}

#[test]
fn the_identity_needs_a_right_only_if_the_namespace_is_missing() {
    let (config, existing) = (operator().config("creates-tenant"), operator().config("made-by-admin"));
    existing.kubectl(&["create", "role", "own", "--verb=get,create,patch,delete", "--resource=configmaps"]);
    existing.kubectl(&["create", "rolebinding", "own", "--role=own", "--serviceaccount=creates-tenant:deployer"]);
    config.set(json!({"serviceAccountName": "deployer"}));
    config.set(creating("made-by-admin", json!([config_map("a", "1")]))).wait_for("Ready");

    config.set(json!({"targetNamespace": "made-by-tenant"}));
    config.wait_condition("Stalled", "True", "may not create namespaces");
    let roles = cli(&config, &["rights", &config.name], "").success();
    let of_cluster: Vec<_> = roles.split("---\n").filter(|role| role.contains("kind: ClusterRole")).collect();
    config.try_kubectl(&["apply", "-f", "-"], &of_cluster.join("---\n")).success();
    config.reconcile();
    config.expect("it is created", || read(&config, "made-by-tenant", "{.status.phase}").is_some());
}
