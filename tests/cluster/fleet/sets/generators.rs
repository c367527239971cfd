//! Which configs a set has, and as whom it writes them.

use serde_json::{Value, json};
use testbed::{Config, eventually, eventually_eq, text};

use super::{REMOTES, child, cli, edit_by_hand, set_with_own_operator, value, with_git};
use crate::objects::config_map;

fn template(name: &str, value: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"resources": [config_map(name, value)]}})
}

fn add_cluster(set: &Config, name: &str, ring: &str) {
    let metadata = json!({"name": name, "labels": {"fleet": "edge", "ring": ring}});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"kubeconfig": "hush"}});
    set.try_kubectl(&["apply", "-f", "-"], &secret.to_string()).success();
}

#[test]
fn secrets_are_followed_as_the_identity_and_a_failure_removes_nothing() {
    let set = &set_with_own_operator("sets-clusters");
    add_cluster(set, "one", "1");
    set.kubectl(&["create", "serviceaccount", "deployer"]);
    let grant = |name: &str, verbs: &str| {
        set.kubectl(&["create", "role", name, "--verb", verbs, "--resource", name]);
        set.kubectl(&["create", "rolebinding", name, "--role", name, "--serviceaccount", "sets-clusters:deployer"]);
    };
    set.set(json!({
        "serviceAccountName": "deployer",
        "generators": [{"name": "c", "clusters": {"matchLabels": {"fleet": "edge"}}}],
        "where": "c.labels.ring != 'retired'",
        "template": template("${{ c.name }}", "${{ c.labels.ring }}${{ c.annotations.map(key, key).join() }}"),
    }));
    assert_eq!(set.wait_condition("Stalled", "True", "secrets")["reason"], "Forbidden");
    grant("secrets", "list");
    set.wait_condition("Stalled", "True", "desiredconfigs");
    grant("configmaps", "get,create,patch,delete");
    grant("desiredconfigs", "get,create,patch,delete");
    set.wait_for("Ready");
    assert_eq!(child(set, "one").object()["spec"]["serviceAccountName"], "deployer");
    assert_eq!(value(set, "one"), "1", "kubectl's copy of the Secret is among the annotations");

    add_cluster(set, "two", "2");
    set.wait("both are ready", |status| {
        status["summary"] == json!({"total": 2, "updated": 2, "ready": 2, "drifted": 0})
    });
    set.kubectl(&["label", "secret", "two", "ring-"]);
    set.wait_condition("Stalled", "True", "there is no key ring");
    set.operator.restart();
    edit_by_hand(&child(set, "two"), &json!({"spec": {"resources": [config_map("two", "edited")]}}));
    set.wait("the last good content is guarded", |status| status["corrections"][0]["name"] == "two");
    add_cluster(set, "two", "retired");
    eventually("the config goes", || child(set, "two").object().is_null() && value(set, "two").is_null());

    set.set(json!({"deletionPolicy": "Delete"})).wait_for("Ready");
    set.wait_event("ready");
    set.delete();
    assert!(child(set, "one").object().is_null() && value(set, "one").is_null());
}

#[test]
fn files_give_configs_and_many_deletions_wait_for_an_approval() {
    let set = &set_with_own_operator("sets-files");
    let files = ["a", "b", "c", "draft"].map(|name| format!("envs/{name}.yaml"));
    REMOTES.commit("envs", &files.each_ref().map(|path| (&**path, "\u{feff}size: small\r\n")));
    let generator = with_git("envs", json!({"name": "env", "files": ["envs/*.yaml"], "exclude": ["**/draft.*"]}));
    set.set(json!({"generators": [generator], "maxDeletions": 1, "template": template("${{ env.name }}", "${{ env.content.size }}")}));
    set.wait_for("Ready");
    assert_eq!(["a", "draft"].map(|name| value(set, name)), [json!("small"), Value::Null]);

    REMOTES.commit("envs", &[("envs/a.yaml", "size: [")]);
    set.wait_condition("Stalled", "True", "envs/a.yaml");
    REMOTES.git("envs", &["rm", "envs/a.yaml", "envs/b.yaml"]);
    REMOTES.commit("envs", &[]);
    let status = set.wait("the change waits", |status| status["pending"].is_object());
    assert_eq!(["a", "b"].map(|name| value(set, name)), ["small", "small"]);
    cli(set, &["approve", "set/all", "--id", text(&status["pending"]["id"])]);
    eventually_eq("what is left", || json!(["a", "b", "c"].map(|name| value(set, name))), json!([null, null, "small"]));

    set.delete();
    assert!(child(set, "c").object()["metadata"]["annotations"]["desiredconfig.dev/owner"].is_null());
    assert_eq!(value(set, "c"), "small");
}
