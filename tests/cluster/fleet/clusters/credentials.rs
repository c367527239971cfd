//! Who may use a kubeconfig, what it may say, and how `join` makes one.

use serde_json::json;
use testbed::{Cluster, Operator, eventually, eventually_within};

use super::{run, wait_stalled};
use crate::{
    BINARY, SHARED, bare,
    fleet::{kubeconfig, register, store_kubeconfig, value_in},
    kubelet,
    objects::{config_map, deployment},
};

#[test]
fn a_tenant_needs_the_right_to_the_secret_and_an_allowed_server_and_gets_nothing_of_the_operators() {
    let home = Cluster::start();
    let config =
        Operator::builder(&home, BINARY).flags(&["--allow-cluster", &SHARED.url()]).start().config("clusters-tenant");
    config.set(json!({"cluster": register(&config, "edge", &SHARED), "resources": [config_map("a", "1")]}));
    wait_stalled(&config, "Forbidden", "secrets");
    home.apply(run(&config, "rights", &["--allow-cluster", &SHARED.url()]).success());
    config.wait_for("Ready");

    let mark = config.cluster().dir().join("ran");
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [mark]});
    for (refused, words) in [
        (kubeconfig(&SHARED, json!({"exec": plugin})), "exec"),
        (kubeconfig(&SHARED, json!({"tokenFile": home.operator_kubeconfig()})), "tokenFile"),
        (kubeconfig(&SHARED, json!({})), "neither a token"),
        (kubeconfig(&home, json!({"token": home.operator_token()})), "--allow-cluster"),
    ] {
        store_kubeconfig(&config, "edge", &refused);
        wait_stalled(&config, "InvalidKubeconfig", words);
        assert!(run(&config, "diff", &[]).stderr.contains(words), "{words}");
    }
    store_kubeconfig(&config, "edge", &kubeconfig(&SHARED, json!({"token": "revoked-90417"})));
    wait_stalled(&config, "Forbidden", "does not accept its credential");
    assert!(!mark.exists() && config.live("v1", "configmaps/a").is_null());

    register(&config, "edge", &SHARED);
    config.wait_for("Ready");
    config.kubectl(&["delete", "rolebindings", "--all"]);
    eventually("the lost right stops the corrections", || {
        SHARED.merge(&config.object_path("v1", "configmaps/a"), &json!({"data": {"key": "x"}})).success();
        config.condition_is_true("Stalled")
    });
    let said = format!("{} {:?} {}", config.object(), config.events(), config.operator.log());
    assert!(!said.contains(SHARED.operator_token()) && !said.contains("revoked-90417"));
}

#[test]
fn a_joined_cluster_works_with_the_least_rights_and_a_new_token_is_picked_up() {
    kubelet();
    let config = bare().config("clusters-join");
    SHARED.namespace(&config.namespace);
    let join = |flags: &[&str]| {
        let mut command = SHARED.command(BINARY);
        command.args(["join", "joined", "-n", &config.namespace, "--label", "ring=canary"]).args(flags);
        config.cluster().apply(testbed::run(&mut command, "").success());
    };
    join(&[]);
    join(&["--least-rights"]);
    assert_eq!(config.live("v1", "secrets/joined")["metadata"]["labels"], json!({"ring": "canary"}));
    let resources = [config_map("a", "1"), deployment("app:1")];
    config.set(json!({"cluster": {"secretRef": {"name": "joined"}}, "resources": resources}));
    wait_stalled(&config, "Forbidden", "in the other cluster");
    SHARED.apply(run(&config, "rights", &["--other-cluster"]).success());
    config.wait_for("Ready");

    join(&["--least-rights", "--duration", "1h"]);
    SHARED.delete("/api/v1/namespaces/kube-system/secrets/desiredconfig-joined").success();
    config.reconcile().wait_for("Ready");
    // A poll would take 30 seconds, so only a watch is this fast.
    SHARED.merge(&config.object_path("v1", "configmaps/a"), &json!({"data": {"key": "x"}})).success();
    let is_corrected = || value_in(&SHARED, &config, "a") == "1";
    eventually_within(std::time::Duration::from_secs(15), "the edit is corrected", is_corrected);
    config.delete();
}
