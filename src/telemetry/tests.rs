//! The metrics are global, so each test uses a label value of its own.

use desiredconfig_core::{
    api::Status,
    model::{ConfigId, ObjectKey},
};

use super::metrics::{ConfigMetrics, METRICS, WatchHealth};

/// Returns `name value` for each series that has a label with this value.
fn series_labelled(label_value: &str) -> Vec<String> {
    let page = METRICS.encode().unwrap();
    let lines = page.lines().filter(|line| line.contains(&format!("\"{label_value}\"")));
    let without_labels = |line: &str| {
        let (name, rest) = line.split_once('{').unwrap();
        let (_labels, value) = rest.split_once("} ").unwrap();
        format!("{} {value}", name.trim_start_matches("desiredconfig_"))
    };
    lines.map(without_labels).collect()
}

#[test]
fn a_config_has_gauges_from_its_first_pass_until_its_handle_is_dropped() {
    let mut metrics = ConfigMetrics::new("shop".into(), "metrics-test".into());
    metrics.count_corrections(2);
    metrics.count_detected_drift(3);
    let counters = ["drift_corrections_total 2", "drift_detected_total 3"];
    assert_eq!(series_labelled("metrics-test"), counters);

    metrics.set_from_status(
        &Status::default(),
        super::metrics::PassFacts { is_suspended: true, waits_for_children: false },
    );
    let gauges = [
        "ready 0",
        "stalled 0",
        "rolled_back 0",
        "suspended 1",
        "waiting_for_children 0",
        "pending 0",
        "drifted_resources 0",
    ];
    assert_eq!(series_labelled("metrics-test"), [&gauges[..], &counters].concat());

    metrics.set_unreadable();
    let gauges = [
        "ready 0",
        "stalled 1",
        "rolled_back 0",
        "suspended 0",
        "waiting_for_children 0",
        "pending 0",
        "drifted_resources 0",
    ];
    assert_eq!(series_labelled("metrics-test"), [&gauges[..], &counters].concat());

    drop(metrics);
    assert!(series_labelled("metrics-test").is_empty());
}

#[test]
fn a_set_is_named_as_commands_take_it_and_a_soak_is_a_wait_for_its_configs() {
    let id = ConfigId::of_set("shop", "metrics-test");
    let mut metrics = ConfigMetrics::new(id.namespace, id.name);
    let status = serde_json::json!({
        "summary": {"total": 3, "ready": 3, "drifted": 0, "updated": 1},
        "stages": [{"updated": 1, "ready": 1, "phase": "Soaking"}],
    });
    metrics.set_from_status(&serde_json::from_value(status).unwrap(), Default::default());
    let series = series_labelled("set/metrics-test");
    for expected in ["waiting_for_children 1", "outdated_configs 2"] {
        assert!(series.iter().any(|line| line == expected), "{expected}: {series:?}");
    }
}

#[test]
fn a_kind_is_healthy_only_while_all_its_watches_are() {
    let group_kind = ObjectKey::new("example.com/v1", "MetricsTest", "", "any").of;
    let mut first = WatchHealth::new(&group_kind);
    let mut second = WatchHealth::new(&group_kind);
    first.set_healthy(true);
    first.set_healthy(true);
    assert_eq!(series_labelled("MetricsTest"), ["watch_healthy 0"]);
    second.set_healthy(true);
    assert_eq!(series_labelled("MetricsTest"), ["watch_healthy 1"]);
    second.set_healthy(false);
    assert_eq!(series_labelled("MetricsTest"), ["watch_healthy 0"]);
    drop(second);
    assert_eq!(series_labelled("MetricsTest"), ["watch_healthy 1"]);
    drop(first);
    assert!(series_labelled("MetricsTest").is_empty());
}
