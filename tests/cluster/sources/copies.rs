//! The stored copies of revisions and of fetched content.

use serde_json::{Value, json};
use testbed::{Config, Fault, Proxy, items, text};

use super::fixtures::{config_with_own_operator, invalid_service};
use super::{REMOTES, builder, commit, git, operator, value};
use crate::lifecycle::fixtures::{Steps, uid};
use crate::objects::config_map;
use crate::person;

const SELECTOR: &str = "labelSelector=desiredconfig.dev/revision";

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}})
}

/// Returns the paths of the copies in the config's namespace.
fn copies(config: &Config) -> Vec<String> {
    let mut paths = Vec::new();
    for collection in [config.object_path("v1", "secrets"), config.object_path("apps/v1", "controllerrevisions")] {
        let list = config.cluster().get(&format!("{collection}?{SELECTOR}")).success();
        paths.extend(
            items(&list["items"]).iter().map(|copy| format!("{collection}/{}", text(&copy["metadata"]["name"]))),
        );
    }
    paths
}

#[test]
fn deleted_copies_are_stored_again_and_serve_a_restart_and_a_rollback() {
    let config = config_with_own_operator("copies-deleted");
    commit("copies-deleted", &[("a", "1")]);
    config.set(json!({"onFailure": "RollBack", "resourcesFrom": [git("copies-deleted", "")]})).wait_for("Ready");
    config.expect("the revision and the content have a copy each", || copies(&config).len() == 2);
    let digests = || {
        let status = config.status();
        [status["history"][0]["kept"]["digest"].clone(), status["fetched"]["copy"]["digest"].clone()]
    };
    let before = digests();
    assert!(before.iter().all(Value::is_string), "{}", config.describe());
    for path in copies(&config) {
        config.cluster().delete(&path).success();
    }
    config.expect("both are stored again", || {
        digests().iter().zip(&before).all(|(now, before)| now.is_string() && now != before)
    });

    REMOTES.set_down("copies-deleted", true);
    config.operator.restart();
    person::edit(&config, "a", "by hand");
    config.expect("the edit is put back", || value(&config, "a") == "1");
    REMOTES.set_down("copies-deleted", false);
    let (changed, invalid) = (config_map("a", "2").to_string(), invalid_service().to_string());
    REMOTES.commit("copies-deleted", &[("a.yaml", &changed), ("invalid.yaml", &invalid)]);
    config.reconcile().wait_condition("Stalled", "True", "rolled back from revision 2 to 1");
    config.expect("the first revision runs", || value(&config, "a") == "1");
}

#[test]
fn an_orphaning_delete_leaves_no_copy_although_the_garbage_collector_came_first() {
    let config = config_with_own_operator("copies-orphaned");
    REMOTES.commit("copies-orphaned", &[("login.yaml", &secret("login", "1").to_string())]);
    config.set(json!({"resourcesFrom": [git("copies-orphaned", "")]})).wait_for("Ready");
    config.expect("the revision and the content have a copy each", || copies(&config).len() == 2);
    let before = uid(&config.live("v1", "secrets/login"));

    config.operator.kill();
    config.kubectl(&["delete", "dcfg", &config.name, "--cascade=orphan", "--wait=false"]);
    // These are the garbage collector's steps. The real one takes half a minute to learn of a new kind.
    for path in copies(&config) {
        config.cluster().merge(&path, &json!({"metadata": {"ownerReferences": null}})).success();
    }
    let mut finalizers = items(&config.object()["metadata"]["finalizers"]).to_vec();
    finalizers.retain(|finalizer| finalizer != "orphan");
    config.cluster().merge(&config.path(), &json!({"metadata": {"finalizers": finalizers}})).success();

    config.operator.restart();
    config.expect("the config is gone", || config.object().is_null());
    assert_eq!(copies(&config), [""; 0]);
    assert_eq!(uid(&config.live("v1", "secrets/login")), before);
}

#[test]
fn copies_leave_the_last_of_a_quota_to_the_application() {
    let config = operator().config("copies-quota");
    config.kubectl(&["create", "quota", "few", "--hard=secrets=4"]);
    let used = || config.live("v1", "resourcequotas/few")["status"]["used"]["secrets"].take();
    config.expect("the quota is counted", || used() == "0");
    for number in 1..=4 {
        config.set(json!({"resources": [secret("login", &number.to_string())]})).wait_for("Ready");
        config.wait("the newest revision has a copy", |status| status["history"][0]["kept"].is_object());
        assert!(copies(&config).len() <= 2, "{:?}", copies(&config));
    }
    config.kubectl(&["create", "secret", "generic", "neighbour"]);
    config.expect("the older copy makes room for the next Secret", || copies(&config).len() == 1 && used() == "3");
    let secrets = ["login", "second", "third"].map(|name| secret(name, "5"));
    config.set(json!({"resources": secrets})).wait_for("Ready");
    assert_eq!(copies(&config), [""; 0]);
}

#[test]
fn the_copy_of_fetched_content_leaves_room_for_the_secrets_in_that_content() {
    let config = operator().config("copies-quota-fetched");
    config.kubectl(&["create", "quota", "few", "--hard=secrets=3"]);
    config
        .expect("the quota is counted", || config.live("v1", "resourcequotas/few")["status"]["used"]["secrets"] == "0");
    let secrets = ["a", "b", "c"].map(|name| secret(name, "1").to_string()).join("\n---\n");
    REMOTES.commit("copies-quota", &[("secrets.yaml", &secrets)]);
    config.set(json!({"resourcesFrom": [git("copies-quota", "")]}));
    config.expect("it has come to an end", || config.condition_is_true("Ready") || config.condition_is_true("Stalled"));
    assert!(config.condition_is_true("Ready") && copies(&config).is_empty(), "{}", config.describe());
}

/// Otherwise a restart would take the same content for a new revision, and run its hooks again.
#[test]
fn secret_content_is_not_applied_while_an_error_that_may_pass_keeps_it_from_being_stored() {
    let namespace = "copies-first";
    let cluster = config_with_own_operator(namespace).cluster().clone();
    let proxy = Proxy::start(&cluster);
    proxy.inject(|call| (call.verb == "create" && call.resource == "secrets").then_some(Fault::ServerError));
    let kubeconfig = cluster.write_kubeconfig(namespace, &proxy.url(), cluster.operator_token(), namespace);
    let operator = builder(&cluster).without_crd().kubeconfig(kubeconfig).flags(&["--watch-namespace", namespace]);
    let config = operator.trust_all().start().config(namespace);
    REMOTES.commit(namespace, &[("login.yaml", &secret("login", "1").to_string())]);
    config.set(json!({"resourcesFrom": [git(namespace, "")]}));
    config.wait_condition("Ready", "False", "cannot store the fetched content");
    assert!(config.live("v1", "secrets/login").is_null() && config.status()["history"].is_null());

    proxy.clear_rule();
    config.wait_for("Ready");
    assert!(config.status()["fetched"]["copy"].is_object());
}
