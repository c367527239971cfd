//! What status, Events, kubectl and the metrics say.

use serde_json::json;
use testbed::{consistently, eventually, eventually_eq, items, text};

use crate::bare;
use crate::objects::{config_map, deployment};
use crate::person::{CORRECTIONS, edit, wait_value};

#[test]
fn a_correction_is_reported_with_its_path_values_and_manager() {
    let config = bare().config("report-correction");
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    edit(&config, "settings", "b");

    let status = config.wait("a correction", |status| !items(&status["corrections"]).is_empty());
    let correction = &status["corrections"][0];
    assert_eq!(
        [&correction["kind"], &correction["namespace"], &correction["name"]],
        ["ConfigMap", "report-correction", "settings"]
    );
    assert_eq!(
        correction["drift"],
        json!([{"path": ".data.key", "desired": "a", "live": "b", "manager": "kubectl-edit"}])
    );
    wait_value(&config, "settings", "a");
    config.wait_condition("Drifted", "False", "");
    eventually_eq("corrections", || config.metric(CORRECTIONS), Some(1.0));

    let event = config.wait_event(".data.key");
    assert!(text(&event["note"]).contains("kubectl-edit") && text(&event["note"]).contains("settings"), "{event}");
    assert!(config.kubectl(&["describe", "dcfg", "config"]).contains(text(&event["reason"])));
}

#[test]
fn only_the_last_ten_corrections_are_kept_newest_first() {
    let config = bare().config("report-ten");
    let names: Vec<_> = (0..12).map(|number| format!("map-{number}")).collect();
    config.set(json!({"resources": names.iter().map(|name| config_map(name, "a")).collect::<Vec<_>>()})).wait_in_sync();
    for name in &names {
        edit(&config, name, "b");
        config.wait("its correction", |status| status["corrections"][0]["name"] == *name);
    }
    let status = config.status();
    let kept: Vec<_> = items(&status["corrections"]).iter().map(|correction| text(&correction["name"])).collect();
    assert_eq!(kept, names.iter().rev().take(10).collect::<Vec<_>>());
}

#[test]
fn long_values_and_long_lists_of_drift_are_cut_and_say_so() {
    let config = bare().config("report-cut");
    let filled = |value: &str| (0..200).map(|key| (format!("key-{key}"), json!(value.repeat(2000)))).collect();
    let mut manifest = config_map("big", "");
    manifest["data"] = serde_json::Value::Object(filled("é"));
    config.set(json!({"mode": "Apply", "resources": [manifest]})).wait_in_sync();
    crate::person::patch_config_map(
        &config,
        "big",
        "kubectl-edit",
        json!({"data": serde_json::Value::Object(filled("ü"))}),
    );

    config.wait_for("Drifted");
    let entry = config.entry("ConfigMap", "big");
    assert_eq!(items(&entry["drift"]).len() as u64 + entry["driftOmitted"].as_u64().unwrap(), 200);
    let live = text(&entry["drift"][0]["live"]);
    assert!(live.starts_with('ü') && !live.ends_with('ü'), "{live}");
    assert!(config.status().to_string().len() < 20_000);
    config.wait_event("big");
}

#[test]
fn kubectl_get_shows_the_mode_the_conditions_and_the_count() {
    let config = bare().config("report-columns");
    config.set(json!({"resources": [config_map("settings", "a"), deployment("app:1")]})).wait_in_sync();
    assert_eq!(config.status()["summary"], json!({"total": 2, "ready": 1, "drifted": 0}));
    let table = config.kubectl(&["get", "dcfg"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["NAME", "MODE", "READY", "DRIFTED", "OBJECTS", "STATUS", "AGE"]);
    assert_eq!(rows[1][..5], ["config", "Enforce", "False", "False", "1/2"]);
    assert!(table.contains("Deployment"), "{table}");
}

#[test]
fn every_condition_has_a_generation_a_reason_and_a_message() {
    let config = bare().config("report-conditions");
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    config.set(json!({"resources": [config_map("settings", "b")]})).wait_for("Ready");
    for (kind, status) in [("Ready", "True"), ("Reconciling", "False"), ("Stalled", "False"), ("Drifted", "False")] {
        let condition = config.condition(kind);
        assert!(condition["status"] == status && condition["observedGeneration"] == 2, "{kind}: {condition}");
        assert!(!text(&condition["reason"]).is_empty() && condition["message"].is_string(), "{condition}");
    }
}

#[test]
fn the_status_churn_of_a_ready_object_causes_no_request() {
    let config = bare().config("report-churn");
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    config.set(json!({"resources": [service]})).wait_for("Ready");
    std::thread::sleep(testbed::QUIET_PERIOD);
    let mark = config.cluster().audit_mark();
    for round in 0..5 {
        let status = json!({"status": {"conditions": [{"type": "Checked", "status": "True", "reason": "Round",
            "message": round.to_string(), "lastTransitionTime": "2020-01-01T00:00:00Z"}]}});
        config.cluster().merge(&config.object_path("v1", "services/web/status"), &status).success();
    }
    consistently("no request", || config.cluster().audit(mark).iter().all(|event| event.namespace != config.namespace));
}

#[test]
fn a_configs_series_follow_its_state_and_go_with_it() {
    let config = bare().config("report-metrics");
    let gauges =
        || ["ready", "stalled", "drifted_resources"].map(|name| config.metric(&format!("desiredconfig_{name}")));
    let object = [
        ("namespace", "report-metrics"),
        ("name", "config"),
        ("kind", "ConfigMap"),
        ("resource_namespace", "report-metrics"),
        ("resource_name", "settings"),
    ];
    let object_drift = || config.operator.metric("desiredconfig_resource_drift", &object);

    config.set(json!({"mode": "Apply", "resources": [config_map("settings", "a")]}));
    eventually_eq("the gauges", gauges, [Some(1.0), Some(0.0), Some(0.0)]);
    assert_eq!((config.metric(CORRECTIONS), object_drift()), (Some(0.0), None));

    edit(&config, "settings", "b");
    eventually_eq("the drift gauges", || (gauges()[2], object_drift()), (Some(1.0), Some(1.0)));
    edit(&config, "settings", "a");
    eventually_eq("the drift gauges", || (gauges()[2], object_drift()), (Some(0.0), None));

    edit(&config, "settings", "b");
    let unknown = json!({"apiVersion": "v1", "kind": "Nonesuch", "metadata": {"name": "x"}});
    config.set(json!({"resources": [config_map("settings", "a"), unknown]}));
    eventually_eq("ready and stalled", || gauges()[..2].to_vec(), [Some(0.0), Some(1.0)]);

    config.delete();
    eventually("its series are gone", || !config.operator.get_page("/metrics").unwrap().contains("report-metrics"));
}

#[test]
fn the_operator_reports_on_itself() {
    let config = bare().config("report-own");
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    let positive: [(&str, &[(&str, &str)]); 8] = [
        ("desiredconfig_reconciles_total", &[("result", "ok")]),
        ("desiredconfig_reconcile_duration_seconds_count", &[]),
        ("desiredconfig_api_requests_total", &[("code", "201")]),
        ("desiredconfig_watch_healthy", &[("kind", "ConfigMap")]),
        ("desiredconfig_watch_healthy", &[("kind", "DesiredConfig")]),
        ("desiredconfig_leader", &[]),
        ("desiredconfig_build_info", &[("version", env!("CARGO_PKG_VERSION"))]),
        ("process_resident_memory_bytes", &[]),
    ];
    for (name, labels) in positive {
        eventually(&format!("{name} {labels:?} is positive"), || bare().metric(name, labels) > Some(0.0));
    }
    assert!(bare().metric("desiredconfig_queue_depth", &[]).is_some());
    assert!(bare().get_page("/healthz").is_some());
}
