//! A config must not turn Ready on what the operator knew before it missed a change.

use serde_json::{Value, json};
use testbed::{Config, Fault, eventually, items};

use super::trial::Trial;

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
    eventually("the watch starts over", || {
        trial.proxy.calls().iter().any(|call| call.is_list() && call.fault.is_some())
    });
    edit_beside_a_missed_delete(&mut trial);
    trial.proxy.clear_rule();
    trial.finish();
}

/// The attempt to resume hangs, so the watch has failed only once.
#[test]
fn a_watch_that_has_yet_to_resume_does_not_make_a_new_generation_ready() {
    let mut trial = Trial::start("resuming", &[]);
    lose_config_maps(&trial, Fault::Hang);
    edit_beside_a_missed_delete(&mut trial);
    trial.proxy.clear_rule();
    trial.proxy.cut_watches();
    trial.finish();
}

fn named(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "name": name})
}

fn create(trial: &Trial, plural: &str, name: &str) {
    trial.cluster().post(&trial.path(plural), &json!({"metadata": {"name": name}})).success();
}

/// Returns once the config waits for this many things, and the operator has no more to do.
#[track_caller]
fn wait_until_waiting(trial: &Trial, config: &Config, count: usize) {
    config.wait(&format!("it waits for {count}"), |status| items(&status["waitingFor"]).len() == count);
    trial.wait_quiet();
}

/// The config lists one ConfigMap and waits for these Secrets, each of which brings about a pass when it comes.
fn miss_a_delete_before_the_last_of(name: &str, secrets: &[&str]) {
    let trial = Trial::start(name, &[]);
    let config = trial.config("waiting");
    config.set(json!({
        "resources": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unseen"}}],
        "waitFor": secrets.iter().map(|name| named("Secret", name)).collect::<Value>(),
    }));
    wait_until_waiting(&trial, &config, secrets.len());
    lose_config_maps(&trial, Fault::Hang);
    for (position, secret) in secrets.iter().enumerate() {
        let left = secrets.len() - position;
        wait_until_waiting(&trial, &config, left);
        if left == 1 {
            trial.cluster().delete(&trial.path("configmaps/unseen")).success();
        }
        create(&trial, "secrets", secret);
    }
    config.wait_for("Ready");
    assert!(!config.live("v1", "configmaps/unseen").is_null(), "Ready without its object\n{}", trial.describe());
}

#[test]
fn a_verdict_from_before_a_watch_broke_does_not_make_a_config_ready() {
    miss_a_delete_before_the_last_of("old-verdict", &["last"]);
}

#[test]
fn a_verdict_from_an_earlier_read_without_a_watch_does_not_make_a_config_ready() {
    miss_a_delete_before_the_last_of("polled-verdict", &["first", "last"]);
}

#[test]
fn an_awaited_object_that_no_watch_covers_must_still_be_there_when_the_last_one_comes() {
    let trial = Trial::start("polled-wait", &[]);
    lose_config_maps(&trial, Fault::Hang);
    create(&trial, "configmaps", "unseen");
    let config = trial.config("waiting");
    config.set(json!({"waitFor": [named("ConfigMap", "unseen"), named("Secret", "last")]}));
    config.wait_condition("Ready", "False", "last");
    trial.cluster().delete(&trial.path("configmaps/unseen")).success();
    create(&trial, "secrets", "last");
    let status = config.wait("the Secret is seen", |status| !status["waitingFor"].to_string().contains("last"));
    assert!(status["waitingFor"].to_string().contains("unseen"), "{}", config.describe());
}
