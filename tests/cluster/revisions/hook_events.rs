//! Post hooks that the pods need, Argo CD's `Sync` and `SyncFail`, and names that several manifests share.

use serde_json::{Value, json};
use testbed::text;

use super::{
    hooks::{hook, job, writes},
    outcomes, run,
};
use crate::{bare, lifecycle::fixtures::*, person, preview, shared};

fn argo(manifest: Value, phases: &str) -> Value {
    marked(manifest, "argocd.argoproj.io/hook", phases)
}

#[test]
fn a_post_hook_starts_when_the_rollout_stands_still_unless_an_image_is_missing_or_it_may_be_rolled_back() {
    let mut waiting = workload("Deployment", "web", "web:1");
    waiting["spec"]["template"]["spec"]["schedulingGates"] = json!([{"name": "example.com/database"}]);
    let unpullable = workload("Deployment", "web", "web:broken");
    let cases = [("needed", &waiting, "Stay"), ("image", &unpullable, "Stay"), ("rollback", &waiting, "RollBack")];
    let [needed, image, rollback] = cases.map(|(name, web, on_failure)| {
        let config = shared().config(&format!("early-hook-{name}"));
        let resources = json!([web, hook("init", "post-install", "succeeds")]);
        config.set(json!({"resources": resources, "progressDeadline": "8s", "onFailure": on_failure}));
        config
    });
    needed.expect("the hook has run", || needed.live("batch/v1", "jobs/init")["status"]["succeeded"] == 1);
    for config in [image, rollback] {
        config.wait_condition("Stalled", "True", &format!("the post-install hook Job {}/init", config.namespace));
        assert_eq!(config.live("batch/v1", "jobs/init"), Value::Null);
    }
}

#[test]
fn a_sync_hook_runs_in_its_wave_and_a_failure_hook_once_before_the_rollback() {
    let config = shared().config("hooks-argo");
    let release = |value, image| {
        let resources = [
            in_wave(2, holding("late", value)),
            in_wave(1, argo(job("migrate", image), "Sync")),
            holding("early", value),
            argo(config_map("before"), "PreSync"),
            argo(job("alert", "succeeds"), "SyncFail"),
        ];
        json!({"onFailure": "RollBack", "resources": resources})
    };
    let started = |mark| {
        Vec::from_iter(writes(&config, mark).iter().filter_map(|it| it.strip_prefix("patch ")).map(str::to_owned))
    };
    for value in ["1", "2"] {
        let mark = config.cluster().audit_mark();
        config.set(release(value, "succeeds")).wait_for("Ready");
        assert_eq!(started(mark), ["before", "early", "migrate", "late"]);
    }
    let mark = config.cluster().audit_mark();
    config.set(release("3", "fails")).wait_condition("Stalled", "True", "rolled back");
    person::wait_value(&config, "early", "2");
    assert_eq!(started(mark), ["before", "early", "migrate", "alert", "early"]);
    assert_eq!(config.live("batch/v1", "jobs/alert")["status"]["succeeded"], 1);
}

#[test]
fn one_name_is_a_hook_for_each_event_and_then_the_ordinary_object() {
    let config = bare().config("hooks-names");
    let release = |value| {
        let helm = |name, event| marked(holding(name, event), "helm.sh/hook", event);
        let early = marked(helm("a", "pre-install,pre-upgrade"), "helm.sh/hook-delete-policy", "hook-succeeded");
        let mut unnamed = helm("", "post-install");
        unnamed["metadata"]["name"].take();
        unnamed["metadata"]["generateName"] = "note-".into();
        let steps = [helm("step", "pre-install"), helm("step", "pre-upgrade")];
        json!({"resources": [early, holding("a", value), steps[0], steps[1], unnamed, unnamed]})
    };
    config.set(release("1")).wait_for("Ready");
    let first = uid(&config.map("a"));
    assert_eq!(["a", "step"].map(|name| person::value(&config, name)), ["1", "pre-install"]);
    assert!(config.has("note") && config.has("note-2"));
    assert_eq!(preview::preview(&config, release("1")).code, 0);
    assert_eq!(preview::preview(&config, release("2")).code, 1);

    let mark = config.cluster().audit_mark();
    config.set(release("2")).wait_for("Ready");
    assert_eq!(writes(&config, mark), ["patch a", "delete step", "patch step", "patch a"]);
    assert_eq!(["a", "step"].map(|name| person::value(&config, name)), ["2", "pre-upgrade"]);
    assert_eq!(uid(&config.map("a")), first);
    assert_eq!(text(&config.map("a")["metadata"]["annotations"]["desiredconfig.dev/hook-run"]), "");
}

#[test]
fn a_rollback_hook_that_was_added_within_a_revision_is_in_its_copy() {
    let config = bare().config("hooks-added");
    let undo = marked(config_map("undo"), "helm.sh/hook", "pre-rollback");
    config.set(json!({"resources": [holding("a", "1")]})).wait_for("Ready");
    config.set(json!({"resources": [holding("a", "1"), undo]})).wait_for("Ready");
    config.set(json!({"resources": [holding("a", "2")]})).wait_for("Ready");
    assert_eq!(outcomes(&config), "2 Ready, 1 Ready");
    assert!(!config.has("undo"));
    run(&config, "rollback", &[]).success();
    person::wait_value(&config, "a", "1");
    assert!(config.has("undo"));
}

#[test]
fn a_dropped_hook_that_pods_still_use_is_released() {
    let config = shared().config("hooks-dropped");
    let web = reading(workload("Deployment", "web", "web:1"), "seed");
    let seed = marked(config_map("seed"), "helm.sh/hook", "pre-install");
    config.set(json!({"resources": [web, seed]})).wait_for("Ready");
    config.set(json!({"resources": [web]})).wait_for("Ready");
    assert!(config.has("seed") && config.entry("ConfigMap", "seed").is_null());
}
