//! Watches that expire, fall silent or fail, while other requests go through.

use serde_json::json;
use testbed::{Fault, consistently, eventually};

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
fn a_cache_that_is_known_to_be_stale_does_not_make_a_new_generation_ready() {
    let mut trial = Trial::start("stale", &[]);
    trial.proxy.inject(|call| {
        (call.resource == "configmaps" && matches!(call.verb, "watch" | "list")).then_some(Fault::ServerError)
    });
    trial.proxy.cut_watches();
    trial.wait_blind(&["ConfigMap"]);

    let stack = &mut trial.stacks[0];
    let find = |plural| stack.objects.iter().position(|object| object.plural() == plural).expect("it has both kinds");
    let (unseen, secret) = (stack.objects[find("configmaps")].id(), find("secrets"));
    stack.revise(secret);
    trial.cluster().delete(&trial.path(&unseen)).success();
    trial.store(0);
    let config = trial.config(&trial.stacks[0].name);
    config.wait("the new generation has a status", |_| true);
    consistently("not Ready while an object is missing", || {
        !config.holds("Ready") || !config.live("v1", &unseen).is_null()
    });
    trial.proxy.heal();
    trial.finish();
}
