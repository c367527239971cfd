//! Who may write a config: the admission policy, and the roles that the chart adds to the built-in ones.

use serde_json::{Value, json};
use testbed::{Client, Cluster, Reply, eventually, text};

use super::{Account, STANDARD, confined};

const CONFIGS: &str = "desiredconfigs.desiredconfig.dev";

fn configs(namespace: &str) -> String {
    format!("/apis/desiredconfig.dev/v1/namespaces/{namespace}/desiredconfigs")
}

fn manifest(spec: Value) -> Value {
    json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "app"}, "spec": spec})
}

fn try_create(author: &Client, namespace: &str, spec: Value) -> Reply {
    author.post(&format!("{}?dryRun=All", configs(namespace)), &manifest(spec))
}

/// May write configs, and impersonate nobody.
fn author(cluster: &Cluster, namespace: &str) -> Account {
    let author = Account::new(cluster, namespace, "author");
    author.grant(&["create", "patch"], CONFIGS, namespace);
    author
}

fn let_impersonate(author: &Account, namespace: &str, name: &str) {
    let rule =
        json!({"apiGroups": [""], "resources": ["serviceaccounts"], "resourceNames": [name], "verbs": ["impersonate"]});
    author.grant_rule(&format!("be-{name}"), &rule, namespace);
}

fn refused_as(reply: &Reply, identity: &str) -> bool {
    reply.code == 403 && text(&reply.body["message"]).contains(&format!("ServiceAccount {identity}, which you may not"))
}

#[track_caller]
fn assert_refused_as(reply: Reply, identity: &str) {
    assert!(refused_as(&reply, identity), "{reply:?}");
}

/// The API server takes a moment to load a new policy.
pub fn wait_until_enforced(cluster: &Cluster) {
    let author = author(cluster, "policy-probe").client();
    eventually("the policy is enforced", || {
        refused_as(&try_create(&author, "policy-probe", json!({})), "policy-probe/default")
    });
}

#[test]
fn an_author_may_use_only_the_identities_that_it_may_impersonate() {
    let author = author(&STANDARD.cluster, "authors");
    let client = author.client();
    let create = |spec| try_create(&client, "authors", spec);
    assert_refused_as(create(json!({"serviceAccountName": "deployer"})), "authors/deployer");
    let_impersonate(&author, "authors", "deployer");
    eventually("the config is admitted", || create(json!({"serviceAccountName": "deployer"})).ok());
    assert_refused_as(create(json!({"serviceAccountName": "stronger"})), "authors/stronger");
    assert_refused_as(create(json!({})), "authors/default");
}

#[test]
fn changing_a_spec_takes_the_same_right_and_changing_metadata_does_not() {
    let cluster = &STANDARD.cluster;
    let author = author(cluster, "editors");
    let_impersonate(&author, "editors", "weak");
    cluster.post(&configs("editors"), &manifest(json!({"serviceAccountName": "strong"}))).success();
    let (client, path) = (author.client(), format!("{}/app", configs("editors")));
    let patch = |patch| client.merge(&path, &patch);
    assert_refused_as(patch(json!({"spec": {"resources": [super::config_map("mine", "live")]}})), "editors/strong");
    patch(json!({"metadata": {"annotations": {"desiredconfig.dev/reconcile-requested-at": "now"}}})).success();
    for name in [
        "desiredconfig.dev/rollback",
        "desiredconfig.dev/regenerate-requested-at",
        "desiredconfig.dev/rerun-requested-at",
        "desiredconfig.dev/rollback-state",
        "desiredconfig.dev/prune",
    ] {
        assert_refused_as(patch(json!({"metadata": {"annotations": {name: "{}"}}})), "editors/strong");
    }
    eventually("the weaker identity is admitted", || patch(json!({"spec": {"serviceAccountName": "weak"}})).ok());
    assert_refused_as(patch(json!({"spec": {"serviceAccountName": "strong"}})), "editors/strong");
    assert_refused_as(patch(json!({"spec": {"serviceAccountName": null}})), "editors/default");
}

#[test]
fn the_annotation_that_holds_the_nulls_of_a_patch_or_of_values_counts_as_spec() {
    let cluster = &STANDARD.cluster;
    let client = author(cluster, "annotators").client();
    let annotate = |name: &str| {
        client.merge(&format!("{}/app", configs("annotators")), &json!({"metadata": {"annotations": {name: "{}"}}}))
    };
    let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
    let patches = json!([{"target": {"apiVersion": "v1", "kind": "Pod", "name": "theirs"}}]);
    let sources = json!([{"configMap": {"name": "a"}}, {"git": {"url": "b"}, "helm": {"values": {}}}]);
    for spec in [json!({"suspend": true, "patches": patches}), json!({"suspend": true, "resourcesFrom": sources})] {
        cluster.post(&configs("annotators"), &manifest(spec)).success();
        assert_refused_as(annotate(last_applied), "annotators/default");
        annotate("example.com/note").success();
        cluster.delete(&format!("{}/app", configs("annotators"))).success();
    }
    cluster.post(&configs("annotators"), &manifest(json!({"resourcesFrom": [{"configMap": {"name": "a"}}]}))).success();
    annotate(last_applied).success();
}

#[test]
fn every_way_to_a_delete_takes_the_same_right_except_for_the_collectors() {
    let cluster = &STANDARD.cluster;
    let author = author(cluster, "deleters");
    author.grant(&["delete", "deletecollection"], CONFIGS, "deleters");
    let mut config = manifest(json!({"serviceAccountName": "strong"}));
    config["metadata"]["finalizers"] = json!(["desiredconfig.dev/inventory"]);
    cluster.post(&configs("deleters"), &config).success();
    let (client, path) = (author.client(), format!("{}/app", configs("deleters")));
    let set_metadata = |metadata| client.merge(&path, &json!({"metadata": metadata}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"});
    assert_refused_as(client.delete(&path), "deleters/strong");
    assert_refused_as(client.delete(&configs("deleters")), "deleters/strong");
    assert_refused_as(set_metadata(json!({"finalizers": null})), "deleters/strong");
    assert_refused_as(set_metadata(json!({"ownerReferences": [owner]})), "deleters/strong");
    set_metadata(json!({"finalizers": ["desiredconfig.dev/inventory", "example.com/own"]})).success();
    set_metadata(json!({"finalizers": ["desiredconfig.dev/inventory"]})).success();

    for collector in [
        "system:serviceaccount:kube-system:generic-garbage-collector",
        "system:serviceaccount:kube-system:namespace-controller",
        "system:kube-controller-manager",
    ] {
        let user = format!("--as={collector}");
        let kubectl =
            |words: &[&str]| cluster.try_kubectl(&[&["-n=deleters", "--dry-run=server", &user], words].concat(), "");
        let role = format!("deleters.{collector}");
        cluster.kubectl(&["-n=deleters", "create", "role", &role, "--verb=get,patch,delete", "--resource", CONFIGS]);
        cluster.kubectl(&["-n=deleters", "create", "rolebinding", &role, "--role", &role, "--user", collector]);
        eventually(&format!("{collector} may delete it"), || kubectl(&["delete", "dcfg/app"]).ok());
        let edit = kubectl(&["patch", "dcfg/app", "--type=merge", r#"--patch={"spec": {"suspend": true}}"#]);
        assert!(edit.stderr.contains("which you may not impersonate"), "{edit:?}");
    }
    let_impersonate(&author, "deleters", "strong");
    eventually("the delete is admitted", || client.delete(&path).ok());
}

#[test]
fn acting_as_the_operator_takes_the_right_to_impersonate_the_operator() {
    let author = author(&STANDARD.cluster, "desiredconfig");
    let client = author.client();
    let_impersonate(&author, "desiredconfig", "default");
    eventually("default is admitted", || {
        try_create(&client, "desiredconfig", json!({"serviceAccountName": "default"})).ok()
    });
    assert_refused_as(try_create(&client, "desiredconfig", json!({})), "desiredconfig/desiredconfig");
    let_impersonate(&author, "desiredconfig", "desiredconfig");
    eventually("the config is admitted", || try_create(&client, "desiredconfig", json!({})).ok());
}

#[test]
fn the_policy_follows_the_trusted_and_the_watched_namespaces() {
    for (namespace, trusted) in [("trust-one", "trustedNamespaces={trust-one}"), ("trust-all", "trustedNamespaces={*}")]
    {
        let cluster = confined(namespace, &[trusted]).cluster;
        let (inside, operator) = (author(&cluster, namespace).client(), format!("{namespace}-operator/desiredconfig"));
        eventually("the policy is enforced", || refused_as(&try_create(&inside, namespace, json!({})), &operator));
        try_create(&author(&cluster, "unwatched").client(), "unwatched", json!({})).success();
    }
}

#[test]
fn the_built_in_roles_cover_configs_but_never_their_status() {
    let cluster = &STANDARD.cluster;
    for (role, writes) in [("view", false), ("edit", true), ("admin", true)] {
        let person = Account::new(cluster, "built-in-roles", role);
        person.bind("built-in-roles", "ClusterRole", role);
        eventually("the role is aggregated", || person.may("list", CONFIGS, "built-in-roles"));
        let admitted =
            || try_create(&person.client(), "built-in-roles", json!({"serviceAccountName": "deployer"})).ok();
        eventually(&format!("{role} may write configs: {writes}"), || admitted() == writes);
        for verb in ["patch", "update"] {
            assert!(!person.may(verb, &format!("{CONFIGS}/status"), "built-in-roles"), "{role}");
        }
    }
}
