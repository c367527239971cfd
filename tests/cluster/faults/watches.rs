//! Watches that expire, fall silent or fail, while other requests go through.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use testbed::{Fault, Operator, ProxiedRequest, Proxy, eventually, eventually_eq, wait_until};

use super::trial::{NEVER_READY, SHORT_REQUESTS, SHORT_WATCHES, Trial};
use super::{CLUSTER, start_cluster};
use crate::BINARY;
use crate::objects::{widget, widget_crd};

const KINDS: [&str; 3] = ["DesiredConfig", "ConfigMap", "Secret"];

#[test]
fn changes_and_deletions_missed_before_a_watch_expired_are_found() {
    let mut trial = Trial::start("expired", &[]);
    trial.add();
    trial.converge();
    trial.proxy.silence_watches();
    trial.tamper(0);
    trial.edit(1);
    trial.remove(2);
    // Without its finalizer, only its absence from the next list tells that this config went.
    let unguarded = trial.config(NEVER_READY);
    let copy = unguarded.object();
    assert!(unguarded.metric("desiredconfig_ready").is_some());
    trial.cluster().merge(&unguarded.path(), &json!({"metadata": {"finalizers": null}})).success();
    unguarded.delete();

    trial.proxy.expire_watches();
    eventually("the series of the deleted config go", || unguarded.metric("desiredconfig_ready").is_none());
    unguarded.set(copy["spec"].clone());
    trial.finish();
    assert!(trial.proxy.calls().iter().any(|call| call.fault == Some(Fault::Expire)), "no watch tried to resume");
    assert!(trial.metric("desiredconfig_watch_failures_total", &[]) > 0.0);
}

/// A watch that had not failed before is never taken to be down, so no direct read makes up for what the list misses.
#[test]
fn an_object_that_the_list_after_a_sudden_expiry_lacks_is_created_again() {
    let mut trial = Trial::start("sudden-expiry", &[SHORT_WATCHES]);
    // The delay leaves time for the delete.
    let delay = Fault::Throttle { seconds: 2 };
    let mut faults = [Fault::Expire, delay].into_iter();
    trial.proxy.inject(move |call| {
        let reads_all = call.resource == "configmaps" && matches!(call.verb, "watch" | "list");
        if reads_all { faults.next() } else { None }
    });
    eventually("the list is delayed", || trial.proxy.calls().iter().any(|call| call.fault == Some(delay)));
    let unseen = trial.stacks[0].objects.iter().find(|object| object.plural() == "configmaps").expect("it has one");
    trial.cluster().delete(&trial.path(&unseen.id())).success();
    trial.finish();
}

#[test]
fn a_watch_that_falls_silent_is_noticed_and_replaced() {
    let mut trial = Trial::start("silent", &[SHORT_REQUESTS, SHORT_WATCHES]);
    trial.proxy.inject(|call| matches!(call.verb, "watch" | "list").then_some(Fault::Silence));
    trial.proxy.silence_watches();
    trial.tamper(0);
    trial.edit(1);
    trial.wait_blind(&KINDS);
    trial.proxy.clear_rule();
    trial.finish();
}

#[test]
fn a_watch_that_resumes_brings_what_it_missed_and_costs_other_configs_no_request() {
    let mut trial = Trial::start("resumed", &[]);
    trial.wait_quiet();
    let earlier = trial.proxy.calls().len();
    trial.proxy.silence_watches();
    trial.tamper(0);
    trial.proxy.cut_watches();
    trial.finish();
    let is_needless = |call: &ProxiedRequest| call.is_list() || call.name.starts_with(&trial.stacks[1].name);
    assert!(!trial.proxy.calls()[earlier..].iter().any(is_needless), "{}", trial.describe());
}

/// The name of a ServiceAccount in `default`, and of the ClusterRole that is bound to it.
const REFUSED: &str = "refused-once";

/// Lets [`REFUSED`] do everything, or everything but watch, and waits until the authorizer knows it.
fn allow_watches(is_allowed: bool) {
    let verbs = if is_allowed {
        json!(["*"])
    } else {
        json!(["get", "list", "create", "update", "patch", "delete", "impersonate"])
    };
    let rules = json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]});
    CLUSTER.merge(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{REFUSED}"), &rules).success();
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:default:{REFUSED}"),
        "resourceAttributes": {"verb": "watch", "resource": "configmaps"},
    }});
    eventually("the role takes effect", || {
        let reply = CLUSTER.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).success();
        reply["status"]["allowed"] == is_allowed
    });
}

#[test]
fn corrections_are_prompt_again_after_a_watch_was_refused_once() {
    let metadata = json!({"metadata": {"name": REFUSED}});
    CLUSTER.post("/api/v1/namespaces/default/serviceaccounts", &metadata).success();
    CLUSTER.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &metadata).success();
    let binding = json!({
        "metadata": {"name": REFUSED},
        "roleRef": {"kind": "ClusterRole", "name": REFUSED},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": REFUSED}],
    });
    CLUSTER.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding).success();
    allow_watches(true);
    let mut trial = Trial::start_on(&CLUSTER, "refused-once", &[SHORT_WATCHES], |server, namespace| {
        CLUSTER.write_kubeconfig(namespace, server, &CLUSTER.service_account_token("default", REFUSED), namespace)
    });
    trial.wait_quiet();

    // Each watch is refused exactly once, as it is renewed: its second attempt is held until the right is back.
    allow_watches(false);
    let mut attempted = BTreeSet::new();
    trial.proxy.inject(move |call| {
        let is_second_attempt = call.verb == "watch" && !attempted.insert(call.path.clone());
        is_second_attempt.then_some(Fault::Hold)
    });
    for resource in ["configmaps", "secrets"] {
        eventually("the watch is refused", || {
            trial.proxy.calls().iter().any(|call| call.resource == resource && call.code == Some(403))
        });
    }
    allow_watches(true);
    trial.proxy.release();
    trial.wait_seeing(&KINDS);
    trial.wait_quiet();

    // Objects whose watch is down are read every 30 seconds.
    trial.tamper(0);
    assert!(wait_until(Duration::from_secs(15), || trial.unmet().is_none()), "{}", trial.describe());
    trial.finish();
}

/// No event tells of this deletion, since the watch goes on from the list.
#[test]
fn an_object_that_is_read_during_a_list_and_deleted_before_its_end_is_created_again() {
    let mut trial = Trial::start("read-during-list", &[]);
    for fault in [Fault::ServerError, Fault::Hold] {
        trial.proxy.inject(move |call| {
            let reads_all = call.resource == "configmaps" && matches!(call.verb, "watch" | "list");
            reads_all.then_some(fault)
        });
        trial.proxy.cut_watches();
        eventually("a list meets the fault", || {
            trial.proxy.calls().iter().any(|call| call.verb == "list" && call.fault == Some(fault))
        });
    }
    let stack = &mut trial.stacks[0];
    let position = stack.objects.iter().position(|object| object.plural() == "configmaps").expect("it has one");
    let deleted = stack.objects[position].id();
    stack.revise(position);
    trial.store(0);
    trial.converge();
    trial.wait_quiet();

    trial.cluster().delete(&trial.path(&deleted)).success();
    trial.proxy.release();
    trial.finish();
}

#[test]
fn a_silent_watch_on_crds_shows_in_the_metrics_and_the_crd_that_it_missed_is_found() {
    let cluster = start_cluster();
    let proxy = Proxy::start(&cluster);
    let operator = Operator::builder(&cluster, BINARY)
        .without_crd()
        .kubeconfig(cluster.write_kubeconfig("proxied", &proxy.url(), cluster.operator_token(), "default"))
        .trust_all()
        .flags(&[SHORT_WATCHES])
        .start();
    let health = || operator.metric("desiredconfig_watch_healthy", &[("kind", "CustomResourceDefinition")]);
    let config = operator.config("widgets");
    config.set(json!({"resources": [widget("example.com", 1)]})).wait_condition("Ready", "False", "serves no kind");
    eventually_eq("the watch's health", health, Some(1.0));

    proxy.inject(|call| {
        (call.verb == "watch" && call.resource == "customresourcedefinitions").then_some(Fault::Silence)
    });
    eventually_eq("the silent watch's health", health, Some(0.0));
    cluster.install_crd(&widget_crd("example.com"));
    proxy.clear_rule();
    config.wait_for("Ready");
    eventually_eq("the watch's health", health, Some(1.0));
}
