use serde_json::json;
use testbed::text;

use super::fixtures::*;
use crate::bare;

#[test]
fn the_first_matching_rule_decides_and_failure_does_not_latch() {
    let config = bare().config("rules-cel");
    config.cluster().install_crd(&config.widget_crd());
    config.set(json!({"resources": [config.widget("db"), config.widget("other")], "readiness": [
        {"target": {"name": "db"}, "ready": "self.status.up >= self.spec.size", "failed": "self.status.up < 0"},
        {"target": {"kind": "Widget"}, "skip": true},
    ]}));
    let entry = config.wait_in_sync().entry("Widget", "db");
    assert!(entry["readiness"] == "Progressing" && text(&entry["message"]).contains("self.status.up"), "{entry}");
    assert!(!config.condition_is_true("Stalled"), "a field that is not there yet is no error");

    config.set_widget_status("other", json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    config.set_widget_status("db", json!({"up": -1}));
    config.wait_condition("Stalled", "True", "db");
    config.set_widget_status("db", json!({"up": 1}));
    config.wait_for("Ready");
    config.set_widget_status("db", json!({"observedGeneration": 0}));
    config.wait_condition("Ready", "False", "generation");
}

#[test]
fn a_rule_that_does_not_compile_is_stalled_with_the_position() {
    let config = bare().config("rules-invalid");
    config.set(json!({"resources": [config_map("a")], "readiness": [{"ready": "self.a ==\n  == 1"}]}));
    let stalled = config.wait_condition("Stalled", "True", "2:3");
    assert!(text(&stalled["message"]).contains("readiness[0]") && !config.condition_is_true("Ready"), "{stalled}");
}

#[test]
fn a_rule_that_would_run_for_hours_is_cut_short() {
    let config = bare().config("rules-costly");
    let costly = format!("{}true{}", "[0,1,2,3,4,5,6,7,8,9].all(x, ".repeat(12), ")".repeat(12));
    config.set(json!({"resources": [config_map("a")], "readiness": [{"ready": costly}]}));
    config.wait_for("Stalled");
    assert!(text(&config.entry("ConfigMap", "a")["message"]).contains("cost limit"), "{}", config.describe());
}

#[test]
fn a_daemon_set_is_ready_with_nodes_down_within_its_tolerance() {
    let config = bare().config("rules-tolerance");
    config.set(json!({"resources": [workload("DaemonSet", "agent", "agent:1")],
        "readiness": [{"target": {"kind": "DaemonSet"}, "maxUnavailable": "10%"}]}));
    config.wait_in_sync();
    let report = |available: u32| {
        let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 20, "currentNumberScheduled": 20,
            "updatedNumberScheduled": 20, "numberReady": available, "numberAvailable": available});
        let path = config.object_path("apps/v1", "daemonsets/agent/status");
        config.cluster().merge(&path, &json!({"status": status})).success();
    };
    report(18);
    config.wait_for("Ready");
    report(17);
    config.wait_condition("Ready", "False", "17 of 20");
}
