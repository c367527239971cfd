use serde_json::json;
use testbed::{Config, text};

use super::fixtures::*;
use crate::bare;

#[test]
fn a_config_waits_until_its_dependency_is_ready_at_its_current_generation() {
    let (app, base) = (bare().config("depends-app"), Config::new(bare(), "depends-base", "base"));
    app.set(json!({"resources": [config_map("app")], "dependsOn": [{"name": "base", "namespace": "depends-base"}]}));
    app.wait_waiting("base");
    assert!(
        !app.has("app") && !app.condition_is_true("Ready") && !app.condition_is_true("Stalled"),
        "{}",
        app.describe()
    );
    base.set(json!({"resources": [config_map("base")]}));
    app.wait_for("Ready");

    base.set(json!({"waitFor": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "migrated"}]}));
    app.set(json!({"resources": [holding("app", "two")]})).wait_waiting("base");
    app.stays("the change waits", || app.map("app")["data"]["key"] == "one");
    base.create(&config_map("migrated"));
    app.wait_for("Ready");
    assert_eq!(app.map("app")["data"]["key"], "two");
}

#[test]
fn a_cycle_is_reported_by_each_member_and_ends_when_it_is_broken() {
    let names = ["alpha", "beta", "gamma"];
    let configs = names.map(|name| Config::new(bare(), "depends-cycle", name));
    for (config, next) in configs.iter().zip(["beta", "gamma", "alpha"]) {
        config.set(json!({"resources": [config_map(&config.name)], "dependsOn": [{"name": next}]}));
    }
    for config in &configs {
        let stalled = config.wait_condition("Stalled", "True", "cycle");
        assert!(names.iter().all(|name| text(&stalled["message"]).contains(name)), "{stalled}");
        assert!(!config.has(&config.name));
    }
    configs[2].set(json!({"dependsOn": null}));
    for config in &configs {
        config.wait_for("Ready");
    }
}

#[test]
fn a_config_that_depends_on_itself_is_a_cycle_and_can_still_be_deleted() {
    let config = bare().config("depends-self");
    config.set(json!({"resources": [config_map("a")]})).wait_for("Ready");
    config.set(json!({"dependsOn": [{"name": "config"}]})).wait_condition("Stalled", "True", "cycle");
    config.delete();
    assert!(!config.has("a"));
}

#[test]
fn nothing_is_pruned_until_the_dependencies_hold() {
    let [app, base] = ["app", "base"].map(|name| Config::new(bare(), "depends-prune", name));
    app.set(json!({"resources": [config_map("kept"), config_map("dropped")]})).wait_for("Ready");
    app.set(json!({"resources": [config_map("kept")], "dependsOn": [{"name": "base"}]})).wait_waiting("base");
    app.stays("the prune waits", || app.has("dropped"));
    base.set(json!({"resources": [config_map("base")]}));
    app.wait_gone("dropped");
}
