//! Variables, and inputs in another namespace.

use serde_json::{Value, json};
use testbed::Config;

use super::{cli, commit, git, operator, value};
use crate::objects::config_map;

const TOKEN: &str = "canary-7f3a";

fn object(kind: &str, name: &str, data: Value) -> Value {
    let field = if kind == "Secret" { "stringData" } else { "data" };
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: data})
}

fn put(config: &Config, object: &Value) {
    config.try_kubectl(&["apply", "--server-side", "-f", "-"], &object.to_string()).success();
}

#[test]
fn a_changed_variable_is_a_new_revision_also_of_a_secret_manifest_in_apply_mode() {
    let config = operator().config("variables-local");
    let manifest = object("ConfigMap", "a", json!({"key": "${HOST}", "token": "x-${TOKEN}"}));
    put(&config, &object("ConfigMap", "manifests", json!({"a.yaml": manifest.to_string()})));
    put(&config, &object("ConfigMap", "cluster", json!({"HOST": "one"})));
    put(&config, &object("Secret", "cluster", json!({"TOKEN": TOKEN})));
    let from = json!([{"configMap": {"name": "cluster"}}, {"secret": {"name": "cluster"}}]);
    let source = json!({"configMap": {"name": "manifests"}, "substitute": {"from": from}});
    config.set(json!({"mode": "Apply", "resourcesFrom": [source]})).wait_for("Ready");

    put(&config, &object("ConfigMap", "cluster", json!({"HOST": "two"})));
    cli(&config, &["status", &config.name, "--wait"], "").success();
    assert_eq!((value(&config, "a"), &config.status()["revision"]), (json!("two"), &json!(2)));
    assert_eq!(config.status()["corrections"], Value::Null);
    assert_eq!(config.kubectl(&["get", "controllerrevisions", "-o=name"]), "");

    config.kubectl(&["patch", "configmap", "a", "-p", r#"{"data": {"key": "edited", "token": "edited"}}"#]);
    let status = config.wait("the drift shows", |status| status["resources"][0]["sync"] == "Drifted").to_string();
    assert!(status.contains("two") && !status.contains(TOKEN), "{status}");
}

#[test]
fn an_input_in_another_namespace_takes_the_right_to_read_it_there() {
    let (config, shared) = (operator().config("variables-tenant"), operator().config("variables-shared"));
    let commit = commit("variables", &[("a", "at-${HOST}")]);
    put(&shared, &object("ConfigMap", "cluster", json!({"HOST": "one"})));
    put(&config, &config_map("cluster", "not this one"));
    config.kubectl(&["create", "role", "own", "--verb=get,create,patch,delete", "--resource=configmaps"]);
    config.kubectl(&["create", "rolebinding", "own", "--role=own", "--serviceaccount=variables-tenant:deployer"]);
    let mut source = git("variables", "");
    source["substitute"] = json!({"from": [{"configMap": {"name": "cluster", "namespace": shared.namespace}}]});
    config.set(json!({"serviceAccountName": "deployer", "resourcesFrom": [source]}));
    assert_eq!(config.wait_condition("Stalled", "True", "variables-shared")["reason"], "Forbidden");

    let roles = cli(&config, &["rights", &config.name, "--allow-source", &super::prefix()], "").success();
    operator().cluster().try_kubectl(&["apply", "-f", "-"], &roles).success();
    config.reconcile().wait_for("Ready");
    put(&shared, &object("ConfigMap", "cluster", json!({"HOST": "two"})));
    cli(&config, &["status", &config.name, "--wait"], "").success();
    assert_eq!(value(&config, "a"), "at-two");
    assert!(cli(&config, &["history", &config.name], "").success().contains(&commit[..12]));
}
