//! Requests that are refused, lost or never answered.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use testbed::{Fault, ProxiedRequest, eventually};

use super::trial::{NEVER_READY, SHORT_REQUESTS, SHORT_WATCHES, Trial};

/// Long enough for a loop of retries to show as a storm.
const OUTAGE: Duration = Duration::from_secs(2);

/// First the watches still deliver work that cannot be done, and then they fail too.
fn outage(name: &str, fault: Fault, code: &str) -> Trial {
    let mut trial = Trial::start(name, if fault == Fault::Hang { &[SHORT_REQUESTS] } else { &[] });
    let failures = |trial: &Trial| trial.metric("desiredconfig_api_requests_total", &[("code", code)]);
    let before = failures(&trial);
    trial.proxy.inject(move |call| (call.verb != "watch").then_some(fault));
    trial.tamper(0);
    trial.edit(1);
    eventually(&format!("requests with the code {code} are counted"), || failures(&trial) > before);
    sleep(OUTAGE);

    trial.proxy.inject(move |_| Some(fault));
    trial.proxy.cut_watches();
    trial.wait_blind(&["DesiredConfig", "ConfigMap", "Secret"]);
    trial.remove(1);
    trial.add();
    sleep(OUTAGE);
    trial.proxy.clear_rule();
    trial.finish();
    trial
}

#[test]
fn server_errors_are_outlasted() {
    outage("errors", Fault::ServerError, "500");
}

#[test]
fn connection_resets_are_outlasted() {
    outage("resets", Fault::Reset, "none");
}

#[test]
fn requests_that_hang_time_out_and_are_made_again() {
    outage("hangs", Fault::Hang, "none");
}

#[test]
fn a_throttled_request_is_not_repeated_before_retry_after() {
    let seconds = 2;
    let calls = outage("throttled", Fault::Throttle { seconds }, "429").proxy.calls();
    // Other requests, such as those for Events and discovery, share their path without being repeats.
    let distinct = |call: &ProxiedRequest| call.verb == "watch" || !call.name.is_empty();
    let mut repeats = 0;
    for (position, call) in calls.iter().enumerate().filter(|(_, call)| call.fault.is_some() && distinct(call)) {
        if let Some(next) = calls[position + 1..].iter().find(|next| (next.verb, &next.path) == (call.verb, &call.path))
        {
            let pause = next.at.saturating_duration_since(call.at);
            assert!(pause >= Duration::from_secs(seconds), "{} {} came again after {pause:?}", call.verb, call.path);
            repeats += 1;
        }
    }
    assert!(repeats > 0, "no throttled request was made again");
}

#[test]
fn an_object_whose_delete_fails_is_not_forgotten() {
    let mut trial = Trial::start("failed-deletes", &[]);
    let mut faults = [Fault::ServerError, Fault::Reset].into_iter().cycle();
    trial.proxy.inject(move |call| if call.verb == "delete" { faults.next() } else { None });
    trial.edit(0);
    let stacks: Vec<_> = trial.stacks.iter().map(|stack| stack.name.clone()).collect();
    trial.remove(1);
    for stack in stacks {
        eventually(&format!("a delete for {stack} has failed"), || {
            trial.proxy.calls().iter().any(|call| call.fault.is_some() && call.name.starts_with(&stack))
        });
    }
    sleep(OUTAGE);
    trial.proxy.clear_rule();
    trial.finish();
}

#[test]
fn writes_whose_replies_are_lost_keep_created_and_adopted_apart() {
    let mut trial = Trial::start("lost-replies", &[]);
    let mut lost = BTreeSet::new();
    trial.proxy.inject(move |call| {
        (call.is_write() && lost.insert((call.verb, call.path.clone()))).then_some(Fault::ResetAfterwards)
    });
    trial.tamper(0);
    trial.edit(1);
    trial.add();
    trial.converge();
    trial.remove(trial.newest());
    trial.converge();
    let lost = |verb| trial.proxy.calls().iter().any(|call| call.verb == verb && call.fault.is_some());
    assert!(lost("patch") && lost("delete"));
    assert!(trial.metric("desiredconfig_api_requests_total", &[("code", "none")]) > 0.0);
    trial.proxy.clear_rule();
    trial.finish();
}

#[test]
fn a_status_that_was_stored_unbeknown_is_replaced_once_it_no_longer_holds() {
    let mut trial = Trial::start("lost-status", &[]);
    let config = trial.config(NEVER_READY);
    let unseen = |call: &ProxiedRequest| (call.resource == "desiredconfigs").then_some(Fault::Reset);
    // A state that the config has been in before is no progress, so the second time its status ends as it began.
    for _ in 0..2 {
        trial.proxy.inject(move |call| match call.resource.as_str() {
            "deployments" => Some(Fault::ServerError),
            "desiredconfigs/status" => Some(Fault::ResetAfterwards),
            _ => unseen(call),
        });
        trial.proxy.cut_watches();
        config.wait("the failure is reported", |status| status["resources"][0]["sync"] != "InSync");

        // The failure ends, while the last status that the operator has seen is still the one from before it.
        trial.proxy.inject(unseen);
        trial.wait_seeing(&["Deployment"]);
        sleep(OUTAGE);
        trial.proxy.clear_rule();
        trial.wait_seeing(&["DesiredConfig"]);
        trial.converge();
    }
    trial.finish();
}

#[test]
fn a_random_mix_of_faults_is_outlasted() {
    use Fault::*;
    let mut trial = Trial::start("mix", &[SHORT_REQUESTS, SHORT_WATCHES]);
    let faults = &[Throttle { seconds: 1 }, ServerError, Reset, Hang, ResetAfterwards, HangAfterwards, Silence, Expire];
    trial.proxy.inject_at_random(trial.random.u64(..), 0.25, faults);
    trial.tamper(0);
    let injected = |trial: &Trial| trial.proxy.calls().iter().filter(|call| call.fault.is_some()).count();
    for _ in 0..6 {
        let (before, index) = (injected(&trial), trial.random.usize(..trial.stacks.len()));
        if trial.random.u8(0..3) == 0 {
            trial.remove(index);
            trial.add();
        } else {
            trial.edit(index);
        }
        eventually("further faults are injected", || injected(&trial) >= before + 3);
    }
    trial.proxy.clear_rule();
    trial.finish();
}
