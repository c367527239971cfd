//! Rollouts in stages.

use serde_json::{Value, json};
use testbed::{Config, eventually, eventually_eq, text};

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
    set.set(soak("1h"));
    cli(set, &["rollback", "set/all"]);
    eventually_eq("the values", || values(set), json!(["1", "1"]));
    set.wait("no stage soaks", |status| status["stages"][0]["phase"] == "Done");
    set.set(soak("0s"));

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
fn objects_move_to_an_earlier_and_to_a_later_stage_through_a_restart() {
    let set = &ready_set("sets-moves", soak("0s"));
    let uids = || RINGS.map(|ring| set.live("v1", &format!("configmaps/{ring}"))["metadata"]["uid"].take());
    let before = uids();
    set.set(soak("1h")).wait_for("Ready");
    let [canary, production] = RINGS.map(|name| config_map(name, "2").to_string());
    let swap = REMOTES.commit("sets-moves", &[("canary/map.yaml", &*production), ("production/map.yaml", &*canary)]);
    wait_for_soak(set, &swap);
    set.operator.kill();
    set.operator.respawn();
    let canary = child(set, "canary");
    canary.reconcile();
    let is_kept = || text(&canary.entry("ConfigMap", "canary")["message"]).contains("kept until the rollout");
    eventually("the dropped object is kept", is_kept);
    assert_eq!((values(set), &uids()), (json!(["1", "1"]), &before));

    set.set(soak("0s")).wait_for("Ready");
    assert_eq!((values(set), uids()), (json!(["2", "2"]), before));
    assert!(!child(set, "canary").object().to_string().contains("set-hold"));
}

#[test]
fn a_chart_that_is_published_again_goes_out_in_stages_and_an_unpinned_base_is_refused() {
    let set = &set_with_own_operator("sets-pins");
    let publish = |value: &str| {
        let template = config_map("{{ .Release.Name }}", value).to_string();
        let files = [("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"), ("templates/a.yaml", &*template)];
        REMOTES.publish_chart("sets-pins", &files);
    };
    let with_source =
        |source| json!({"template": {"metadata": {"name": "${{ ring.name }}"}, "spec": {"resourcesFrom": [source]}}});
    publish("1");
    let chart = json!({"repository": format!("{}/sets-pins", REMOTES.url), "name": "web", "version": "1.0.0"});
    let mut spec = with_source(json!({"chart": chart, "interval": "1s"}));
    spec["generators"] = json!([{"name": "ring", "list": RINGS.map(|name| json!({"name": name}))}]);
    spec["stages"] = soak("0s")["stages"].take();
    set.set(spec).wait_for("Ready");
    set.set(soak("1h")).wait_for("Ready");
    publish("2");
    eventually_eq("the values", || values(set), json!(["2", "1"]));
    child(set, "production").wait_condition("SourceReady", "False", "the index now gives version 1.0.0");
    set.set(soak("0s"));
    eventually_eq("the values", || values(set), json!(["2", "2"]));

    commit("sets-base", "3");
    REMOTES.commit(
        "sets-base",
        &RINGS
            .map(|ring| format!("{ring}/kustomization.yaml"))
            .each_ref()
            .map(|path| (&**path, "resources: [map.yaml]")),
    );
    let overlays = RINGS.map(|ring| {
        (format!("{ring}/kustomization.yaml"), format!("resources: ['{}/sets-base.git//{ring}?ref=main']", REMOTES.url))
    });
    REMOTES.commit("sets-overlays", &overlays.each_ref().map(|(path, text)| (&**path, &**text)));
    let mut source = with_git("sets-overlays", json!({"path": "${{ ring.name }}"}));
    set.set(with_source(source.clone())).wait_condition("Stalled", "True", "is not pinned");
    source["pinnedOnly"] = false.into();
    set.set(with_source(source));
    eventually_eq("the values", || values(set), json!(["3", "3"]));
}
