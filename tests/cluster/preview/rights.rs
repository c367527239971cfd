//! `desiredconfig rights`.

use serde_json::{Value, json};
use testbed::{Config, eventually};

use super::edited;
use crate::bare;
use crate::objects::{config_map, widget, widget_crd};
use crate::person::{edit, value, wait_value};

fn can(config: &Config, question: &str) -> bool {
    let user = format!("--as=system:serviceaccount:{}:deployer", config.namespace);
    config.try_kubectl(&[&["auth", "can-i", &user], &question.split(' ').collect::<Vec<_>>()[..]].concat(), "").ok()
}

#[test]
fn the_printed_roles_are_enough_for_a_configs_whole_life_and_no_more() {
    let (config, group, rbac) = (bare().config("rights"), "rights.example.com", "rbac.authorization.k8s.io");
    for name in ["theirs", "unwanted"] {
        config.cluster().post(&config.object_path("v1", "configmaps"), &config_map(name, "1")).success();
    }
    let source = config_map("source", &config_map("loaded", "1").to_string());
    config.cluster().post(&config.object_path("v1", "configmaps"), &source).success();
    let named = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name});
    let mut elsewhere = config_map("elsewhere", "1");
    elsewhere["metadata"]["namespace"] = "rights-new".into();
    let frozen = |value| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "immutable": true, "data": {"key": value},
               "metadata": {"name": "frozen", "annotations": {"desiredconfig.dev/recreate": "true"}}})
    };
    let resources = |frozen: Value| {
        json!([frozen, elsewhere, widget_crd(group), widget(group, 1),
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "rights-new"}},
            {"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": "pods"},
             "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]},
            {"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "pods"},
             "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "pods"}, "subjects": [{"kind": "ServiceAccount", "name": "app"}]}])
    };
    let spec = json!({
        "serviceAccountName": "deployer", "resources": resources(frozen("1")), "resourcesFrom": [{"configMap": {"name": "source"}}],
        "patches": [{"target": named("theirs"), "fields": {"data": {"key": "2"}}}], "absent": [named("unwanted")],
        "waitFor": [named("theirs")],
    });
    let roles = config.operator.cli(&["rights", "-n", "rights", "-f", "-"], &edited(&config, spec.clone()).to_string());
    config.cluster().apply(roles.success());
    config.set(spec).wait_for("Ready");
    edit(&config, "loaded", "2");
    wait_value(&config, "loaded", "1");
    config.set(json!({"resources": resources(frozen("2"))})).wait_for("Ready");

    let too_much =
        ["get secrets", "list configmaps", "get configmaps/other", "delete configmaps/theirs", "escalate roles/pods"];
    assert_eq!(too_much.map(|question| can(&config, question)), [false; 5]);
    config.delete();
    assert_eq!(["frozen", "loaded", "theirs"].map(|name| value(&config, name)), [Value::Null, Value::Null, "1".into()]);
}

#[test]
fn new_roles_still_allow_the_prune_of_what_an_edit_drops_and_an_observer_only_reads() {
    let config = bare().config("rights-edit");
    let grant = |args: &[&str], stdin: Value| {
        config.cluster().apply(
            config.operator.cli(&[&["rights", "-n", "rights-edit"], args].concat(), &stdin.to_string()).success(),
        );
    };
    config.set(json!({"serviceAccountName": "deployer", "mode": "Observe", "resources": [config_map("old", "1")]}));
    grant(&["config"], Value::Null);
    eventually("it may read", || can(&config, "get configmaps/old"));
    assert!(!can(&config, "patch configmaps/old"));

    for name in ["old", "new"] {
        let spec = json!({"mode": "Enforce", "resources": [config_map(name, "1")]});
        grant(&["-f", "-"], edited(&config, spec.clone()));
        config.set(spec).wait_for("Ready");
    }
    assert_eq!(value(&config, "old"), Value::Null);
}
