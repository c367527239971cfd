//! Which changes wait, and what others make of a config that waits.

use serde_json::{Value, json};
use testbed::Config;

use super::{approve, pending};
use crate::{bare, lifecycle::fixtures::*, person};

fn target(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name})
}

#[test]
fn a_patch_waits_and_rolls_back_like_a_manifest() {
    let config = bare().config("approval-patch");
    config.create(&holding("theirs", "0"));
    let patches = |value| json!([{"target": target("theirs"), "fields": {"data": {"key": value}}}]);
    config.set(json!({"patches": patches("1")})).wait_for("Ready");
    let id = pending(config.set(json!({"approval": "Manual", "patches": patches("2")})), "the patch of ConfigMap");
    person::edit(&config, "theirs", "by hand");
    person::wait_value(&config, "theirs", "1");
    config.wait_event(&format!("desiredconfig approve {} -n approval-patch --id {id}", config.name));
    approve(&config, &id).wait_for("Ready");
    assert_eq!(
        (person::value(&config, "theirs"), &config.status()["history"][0]["approvedBy"]),
        (json!("2"), &json!("ada"))
    );

    pending(config.set(json!({"patches": patches("3")})), "the patch of ConfigMap");
    let run = |args: &[&str]| bare().cli(&[args, &[&config.name, "-n", &config.namespace]].concat(), "");
    assert_eq!(run(&["diff", "--revision", "1"]).code, 1);
    run(&["rollback"]).success();
    person::wait_value(&config, "theirs", "1");
    pending(&config, "meanwhile, rolled back from revision 2 to 1");
}

#[test]
fn a_rule_waits_only_if_it_would_have_something_written() {
    let config = bare().config("approval-rules");
    config.create(&holding("a", "1"));
    config.set(json!({"approval": "Manual", "resources": [holding("a", "1")]})).wait_for("Ready");
    config.set(json!({"ignore": [{"paths": [".data.key"]}], "prunePolicy": "Orphan"})).wait_for("Ready");
    person::edit(&config, "a", "by hand");
    let id = pending(config.set(json!({"ignore": null})), "changed ignore");
    config.reconcile();
    assert_eq!((person::value(&config, "a"), pending(&config, "")), (json!("by hand"), id.clone()));
    approve(&config, &id).wait_for("Ready");
    assert_eq!((person::value(&config, "a"), &config.status()["revision"]), (json!("1"), &json!(1)));
}

#[test]
fn with_deletions_a_recreation_and_a_delete_hook_wait_and_a_release_does_not() {
    let config = bare().config("approval-deletions");
    let recreated = |value, is_immutable: bool| {
        let mut manifest = annotated(holding("a", value), "recreate", "true");
        manifest["immutable"] = is_immutable.into();
        manifest
    };
    let hook = marked(config_map("drained"), "helm.sh/hook", "pre-delete");
    let kept = annotated(config_map("kept"), "prune", "keep");
    config.set(json!({"approval": "Deletions", "resources": [recreated("1", false), kept, hook]})).wait_for("Ready");
    config.set(json!({"resources": [recreated("2", true), hook]})).wait_for("Ready");
    let id = pending(config.set(json!({"resources": [recreated("3", true), hook]})), "changed ConfigMap a");
    assert_eq!(person::value(&config, "a"), "2");
    approve(&config, &id).wait_for("Ready");
    assert_eq!(person::value(&config, "a"), "3");

    config.cluster().delete(&config.path()).success();
    let id = pending(&config, "runs its delete hooks");
    assert!(config.has("a") && !config.has("drained"));
    approve(&config, &id).expect("the config is gone", || config.object().is_null());
    assert!(!config.has("a") && config.has("drained"));
}

#[test]
fn an_edited_delete_hook_waits_and_is_named() {
    for (name, annotation, event) in [
        ("approval-helm-hook", "helm.sh/hook", "post-delete"),
        ("approval-argo-hook", "argocd.argoproj.io/hook", "PostDelete"),
    ] {
        let config = bare().config(name);
        let resources =
            |value, of_hook| json!([holding("a", value), marked(holding("hook", of_hook), annotation, event)]);
        config.set(json!({"resources": resources("1", "1")})).wait_for("Ready");
        config.set(json!({"approval": "Manual"})).wait_for("Ready");
        pending(config.set(json!({"resources": resources("1", "2")})), "changed delete or rollback hooks");
        pending(config.set(json!({"resources": resources("2", "2")})), "ConfigMap a; changed delete or rollback hooks");
    }
}

#[test]
fn neither_a_parent_nor_a_dependent_of_a_waiting_config_has_a_deadline() {
    let parent = bare().config("approval-parent");
    let child = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "child"},
                       "spec": {"approval": "Manual", "resources": [config_map("a")]}});
    let [waiting, dependent] = ["child", "dependent"].map(|name| Config::new(bare(), &parent.namespace, name));
    parent.set(json!({"progressDeadline": "1s", "resources": [child]}));
    let id = pending(&waiting, "added ConfigMap a");
    dependent.set(json!({"progressDeadline": "1s", "dependsOn": [{"name": "child"}]}));
    dependent.wait_condition("Ready", "False", "waits for an approval");
    parent.wait("it says why", |status| status["conditions"][0]["reason"] == "AwaitingApproval");
    parent.wait_condition("Ready", "False", &id);
    parent.stays("neither is Stalled", || {
        !parent.condition_is_true("Stalled") && !dependent.condition_is_true("Stalled")
    });
    approve(&waiting, &id);
    parent.wait_for("Ready");
    dependent.wait_for("Ready");
}

#[test]
fn a_bad_window_is_refused_or_else_stalls_the_config_and_never_opens() {
    let config = bare().config("approval-windows");
    let windows = |schedule, zone| json!([{"kind": "Deny", "schedule": schedule, "duration": "1h", "timeZone": zone}]);
    for (schedule, zone) in [("0 25 * * *", "UTC"), ("at noon", "UTC"), ("0 9 * * *", "Mars/Olympus")] {
        assert_eq!(config.try_set(json!({"windows": windows(schedule, zone)})).code, 422, "{schedule} {zone}");
    }
    config.set(json!({"windows": windows("0 9 * * mon-Fri", "Europe/Atlantis"), "resources": [config_map("a")]}));
    assert_eq!(config.wait_condition("Stalled", "True", "windows[0].timeZone")["reason"], "InvalidSpec");
    let id = pending(config.set(json!({"windows": windows("* * * * *", "Europe/Berlin")})), "--now");
    assert!(!config.has("a"));
    let now = json!({"metadata": {"annotations": {"desiredconfig.dev/approved-now": id}}});
    approve(&config, &id).cluster().merge(&config.path(), &now).success();
    config.wait_for("Ready");
}
