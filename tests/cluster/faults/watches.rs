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
