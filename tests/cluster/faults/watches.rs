//! Watches that expire, fall silent or fail, while other requests go through.

use serde_json::json;
use testbed::{Call, Fault, eventually};

use super::trial::{NEVER_READY, SHORT_REQUESTS, SHORT_WATCHES, Trial};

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

/// A watch that had not failed before is never taken for blind, so no direct read makes up for what the list misses.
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
    trial.proxy.heal();
    trial.finish();
}

/// Breaks the watch on ConfigMaps, and gives every attempt to bring it back this fault.
fn lose_config_maps(trial: &Trial, fault: Fault) {
    trial
        .proxy
        .inject(move |call| (call.resource == "configmaps" && matches!(call.verb, "watch" | "list")).then_some(fault));
    let earlier = trial.proxy.calls().len();
    trial.proxy.cut_watches();
    eventually("the watch tries again", || trial.proxy.calls()[earlier..].iter().any(|call| call.fault.is_some()));
    trial.wait_blind(&["ConfigMap"]);
}

/// Ready must wait for an object whose deletion the watch has missed.
fn edit_beside_a_missed_delete(trial: &mut Trial) {
    let stack = &mut trial.stacks[0];
    let find = |plural| stack.objects.iter().position(|object| object.plural() == plural).expect("it has both kinds");
    let (unseen, secret) = (stack.objects[find("configmaps")].id(), find("secrets"));
    stack.revise(secret);
    trial.cluster().delete(&trial.path(&unseen)).success();
    trial.store(0);
    let config = trial.config(&trial.stacks[0].name);
    config.wait_for("Ready");
    assert!(!config.live("v1", &unseen).is_null(), "Ready without {unseen}\n{}", trial.describe());
}

#[test]
fn a_watch_that_keeps_failing_does_not_make_a_new_generation_ready() {
    let mut trial = Trial::start("stale", &[]);
    lose_config_maps(&trial, Fault::ServerError);
    eventually("the watch starts over", || trial.proxy.calls().iter().any(|call| call.lists() && call.fault.is_some()));
    edit_beside_a_missed_delete(&mut trial);
    trial.proxy.heal();
    trial.finish();
}

/// The attempt to resume hangs, so the watch has failed only once.
#[test]
fn a_watch_that_has_yet_to_resume_does_not_make_a_new_generation_ready() {
    let mut trial = Trial::start("resuming", &[]);
    lose_config_maps(&trial, Fault::Hang);
    edit_beside_a_missed_delete(&mut trial);
}

#[test]
fn a_verdict_from_before_a_watch_broke_does_not_count_towards_ready() {
    let trial = Trial::start("old-verdict", &[]);
    let config = trial.config("waiting");
    config.set(json!({
        "resources": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unseen"}}],
        "waitFor": [{"apiVersion": "v1", "kind": "Secret", "name": "awaited"}],
    }));
    config.settle();
    lose_config_maps(&trial, Fault::Hang);
    trial.cluster().delete(&trial.path("configmaps/unseen")).success();
    trial.cluster().post(&trial.path("secrets"), &json!({"metadata": {"name": "awaited"}})).success();
    config.wait_for("Ready");
    assert!(!config.live("v1", "configmaps/unseen").is_null(), "Ready without its object\n{}", trial.describe());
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
    let is_needless = |call: &Call| call.lists() || call.name.starts_with(&trial.stacks[1].name);
    assert!(!trial.proxy.calls()[earlier..].iter().any(is_needless), "{}", trial.describe());
}
