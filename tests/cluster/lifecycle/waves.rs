use serde_json::{Value, json};
use testbed::text;

use super::fixtures::*;
use crate::{bare, shared};

/// The ConfigMap `gate` is ready once something else has copied its value to `seen`.
fn gate_rule() -> Value {
    json!([{"target": {"name": "gate"}, "ready": "self.data.seen == self.data.key"}])
}

#[test]
fn a_wave_is_applied_and_updated_only_once_the_lower_ones_are_ready() {
    let config = bare().config("waves-order");
    // 10 sorts before 9 as text.
    let stack = |value| {
        json!([
            in_wave(10, holding("last", value)),
            in_wave(9, holding("gate", value)),
            in_wave(-1, config_map("first"))
        ])
    };
    config.set(json!({"resources": stack("one"), "readiness": gate_rule()}));
    config.wait_sync("ConfigMap", "gate", "InSync");
    config.wait_sync("ConfigMap", "last", "Pending");
    config.wait_condition("Ready", "False", "gate");
    assert!(config.has("first") && !config.has("last") && !config.condition_is_true("Drifted"));
    config.edit_map("gate", json!({"data": {"seen": "one"}}));
    config.wait_for("Ready");
    assert!(config.has("last"));

    config.set(json!({"resources": stack("two")}));
    config.wait_sync("ConfigMap", "gate", "InSync");
    config.wait_sync("ConfigMap", "last", "Pending");
    config
        .stays("the change waits", || config.map("last")["data"]["key"] == "one" && !config.condition_is_true("Ready"));
    config.edit_map("gate", json!({"data": {"seen": "two"}}));
    config.wait_for("Ready");
    assert_eq!(config.map("last")["data"]["key"], "two");
}

#[test]
fn an_applied_object_is_corrected_while_a_lower_wave_is_not_ready() {
    let config = bare().config("waves-correct");
    config.set(json!({"resources": [config_map("gate"), in_wave(1, config_map("last"))], "readiness": gate_rule()}));
    config.wait_sync("ConfigMap", "gate", "InSync");
    config.edit_map("gate", json!({"data": {"seen": "one"}}));
    config.wait_for("Ready");
    config.edit_map("gate", json!({"data": {"seen": "nothing"}}));
    config.wait_condition("Ready", "False", "gate");

    config.edit_map("last", json!({"data": {"key": "edited"}}));
    config.expect("the edit is put back", || config.map("last")["data"]["key"] == "one");
    config.cluster().delete(&config.object_path("v1", "configmaps/last")).success();
    config.expect("the object is put back", || config.has("last"));
}

#[test]
fn removal_runs_in_reverse_and_waits_until_each_wave_is_gone() {
    for (namespace, whole_config) in [("waves-pruned", false), ("waves-deleted", true)] {
        let config = bare().config(namespace);
        let stack = [config_map("low"), in_wave(1, config_map("middle")), in_wave(2, config_map("high"))];
        config.set(json!({"resources": stack, "allowEmpty": true})).wait_for("Ready");
        config.edit_map("middle", finalizer(true));
        if whole_config {
            config.cluster().delete(&config.path()).success();
        } else {
            config.set(json!({"resources": null}));
        }
        config.expect("the middle wave is being deleted", || is_terminating(&config.map("middle")));
        assert!(config.map("high").is_null());
        config.wait("status says what it waits for", |status| status["conditions"].to_string().contains("middle"));
        config.stays("the lowest wave waits", || config.has("low") && !config.object().is_null());
        config.edit_map("middle", finalizer(false));
        config.wait_gone("low");
        config.expect("it is done", || {
            if whole_config { config.object().is_null() } else { config.condition_is_true("Ready") }
        });
    }
}

#[test]
fn a_wave_that_is_no_number_is_refused() {
    let config = bare().config("waves-invalid");
    config.set(json!({"resources": [annotated(config_map("odd"), "wave", "first")]}));
    config.wait_condition("Stalled", "True", "desiredconfig.dev/wave");
    assert!(!config.has("odd"));
}

#[test]
fn a_fix_pushed_during_a_stuck_rollout_is_applied_at_once() {
    let config = shared().config("waves-stuck");
    let stack = |image| json!([workload("DaemonSet", "agent", image), in_wave(1, holding("after", image))]);
    config.set(json!({"resources": stack("agent:1"), "progressDeadline": "1h"})).wait_for("Ready");
    config.set(json!({"resources": stack("broken:2")}));
    config.expect("the rollout is stuck", || {
        text(&config.entry("DaemonSet", "agent")["message"]).contains("ImagePullBackOff")
    });
    assert_eq!(config.map("after")["data"]["key"], "agent:1");
    config.set(json!({"resources": stack("agent:3")})).wait_for("Ready");
    assert_eq!(config.map("after")["data"]["key"], "agent:3");
}
