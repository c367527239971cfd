//! Rollouts in stages.

use serde_json::{Value, json};
use testbed::{Config, eventually_eq, text};

use super::{REMOTES, child, cli, edit_by_hand, set_with_own_operator, value, with_git};
use crate::objects::config_map;

const RINGS: [&str; 2] = ["canary", "production"];

/// Each ring has a folder with a ConfigMap of its name.
fn commit(repository: &str, value: impl Into<Value>) -> String {
    let value = value.into();
    let files = RINGS.map(|ring| {
        let mut manifest = config_map(ring, "");
        manifest["data"]["key"] = value.clone();
        (format!("{ring}/map.yaml"), manifest.to_string())
    });
    REMOTES.commit(repository, &files.each_ref().map(|(path, text)| (&**path, &**text)))
}

fn template(repository: &str, name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"resourcesFrom": [with_git(repository, json!({"path": "${{ ring.name }}"}))]}})
}

fn soak(time: &str) -> Value {
    json!({"stages": [{"where": "ring.name == 'canary'", "soak": time}]})
}

/// The repository has the name of the namespace.
fn ready_set(namespace: &str, stages: Value) -> Config {
    let set = set_with_own_operator(namespace);
    commit(namespace, "1");
    let generators = json!([{"name": "ring", "list": RINGS.map(|name| json!({"name": name}))}]);
    set.set(json!({"generators": generators, "template": template(namespace, "${{ ring.name }}"), "stages": stages["stages"]}));
    set.wait_for("Ready");
    set
}

fn values(set: &Config) -> Value {
    RINGS.iter().map(|ring| value(set, ring)).collect()
}

#[track_caller]
fn wait_for_soak(set: &Config, commit: &str) -> Value {
    set.wait("the canary soaks", |status| {
        status["observedSources"][0]["revision"] == commit && status["stages"][0]["phase"] == "Soaking"
    })
}

#[test]
fn later_stages_stay_guarded_at_their_commit_through_a_restart_a_stall_and_a_rollback() {
    let set = &ready_set("sets-stages", soak("0s"));
    let production = &child(set, "production");
    let commit_of = |config: &Config| config.object()["spec"]["resourcesFrom"][0]["git"]["commit"].take();
    let first = commit_of(production);
    set.set(soak("1h")).wait_for("Ready");

    let second = commit("sets-stages", "2");
    let soaking = wait_for_soak(set, &second);
    assert_eq!((values(set), &soaking["summary"]["updated"]), (json!(["2", "1"]), &json!(1)));
    assert_eq!(soaking["history"][0]["changes"], "changed DesiredConfig canary, DesiredConfig production");
    assert!(text(&set.condition("Ready")["message"]).starts_with("stage 1 of 2: soaking until"));
    set.operator.kill();
    edit_by_hand(production, &json!({"spec": {"targetNamespace": "elsewhere", "suspend": true}}));
    set.operator.respawn();
    set.wait("the hand edit is corrected", |status| status["corrections"][0]["name"] == "production");
    assert_eq!((&wait_for_soak(set, &second)["stages"], commit_of(production)), (&soaking["stages"], first));

    commit("sets-stages", json!({"not": "text"}));
    set.wait_condition("Stalled", "True", "canary");
    set.set(soak("0s")).wait("it stays halted", |status| status["stages"][0]["phase"] == "Halted");
    assert_eq!(values(set), json!(["2", "1"]));
    cli(set, &["rollback", "set/all"]);
    eventually_eq("the values", || values(set), json!(["1", "1"]));

    let fourth = commit("sets-stages", "4");
    eventually_eq("the values", || values(set), json!(["4", "4"]));
    set.wait_for("Ready");
    assert_eq!(commit_of(production), fourth);
}

#[test]
fn renamed_configs_take_their_objects_along_stage_by_stage() {
    let set = &ready_set("sets-renames", json!({}));
    let uids = || RINGS.map(|ring| set.live("v1", &format!("configmaps/{ring}"))["metadata"]["uid"].take());
    let before = uids();
    set.set(json!({"template": template("sets-renames", "new-${{ ring.name }}"), "stages": soak("1h")["stages"]}));
    set.wait("the canary soaks", |status| status["stages"][0]["phase"] == "Soaking");
    assert!(child(set, "production").condition_is_true("Ready") && child(set, "new-production").object().is_null());
    set.set(soak("0s")).wait_for("Ready");
    assert!(RINGS.iter().all(|ring| child(set, ring).object().is_null()));
    assert_eq!(uids(), before);
}

#[test]
fn an_object_moves_to_the_config_that_is_updated_first() {
    let set = &ready_set("sets-moves", json!({"stages": [{"maxConcurrent": 1}]}));
    let uid = || set.live("v1", "configmaps/production")["metadata"]["uid"].take();
    let before = uid();
    let [moved, other] = ["production", "other"].map(|name| config_map(name, "2").to_string());
    REMOTES.commit("sets-moves", &[("canary/moved.yaml", &*moved), ("production/map.yaml", &*other)]);
    eventually_eq("the values", || values(set), json!(["1", "2"]));
    set.wait_for("Ready");
    assert_eq!(uid(), before);
}
