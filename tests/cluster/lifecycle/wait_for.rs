use serde_json::json;

use super::fixtures::*;
use crate::bare;

#[test]
fn an_object_is_awaited_by_name_before_even_its_kind_exists() {
    let config = bare().config("wait-name");
    config.set(json!({
        "resources": [config_map("beside"), in_wave(1, config_map("after"))],
        "waitFor": [{"apiVersion": config.widget_api(), "kind": "Widget", "name": "db", "condition": {"type": "Up"}}],
    }));
    config.wait_waiting("db");
    config.wait_sync("ConfigMap", "beside", "InSync");
    assert!(!config.condition_is_true("Stalled") && !config.has("after"), "{}", config.describe());

    config.cluster().install_crd(&config.widget_crd());
    config.create(&config.widget("db"));
    config.wait_waiting("Up=True");
    assert!(!config.has("after"));
    config.set_widget_status("db", json!({"conditions": [{"type": "Up", "status": "True"}]}));
    config.wait_for("Ready");
    assert!(config.has("after") && config.status()["waitingFor"].is_null());

    config.delete();
    assert!(is_alive(&config.live(&config.widget_api(), "widgets/db")), "what is awaited is not owned");
}

#[test]
fn a_prefix_or_a_selector_needs_one_match_and_all_matches_ready() {
    for (namespace, field, pattern) in [
        ("wait-prefix", "namePrefix", json!("db-")),
        (
            "wait-selector",
            "selector",
            json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]}),
        ),
    ] {
        let config = bare().config(namespace);
        let member = |name, value| {
            let mut member = holding(name, value);
            member["metadata"]["labels"] = json!({"app": "db"});
            member
        };
        config.create(&holding("unrelated", "down"));
        bare().config(&format!("{namespace}-other")).create(&member("db-elsewhere", "up"));
        let awaited =
            json!({"apiVersion": "v1", "kind": "ConfigMap", field: pattern, "ready": "self.data.key == 'up'"});
        config.set(json!({"waitFor": [awaited]})).wait_waiting("ConfigMap");
        assert!(!config.condition_is_true("Ready"));

        config.create(&member("db-1", "up"));
        config.wait_for("Ready");
        config.create(&member("db-2", "down"));
        config.wait_waiting("db-2");
        assert!(!config.condition_is_true("Ready"));
        config.cluster().delete(&config.object_path("v1", "configmaps/db-2")).success();
        config.wait_for("Ready");
    }
}

#[test]
fn an_awaited_object_that_fails_stalls_the_config_until_it_recovers() {
    let config = bare().config("wait-failed");
    config.create(&holding("db", "down"));
    config.set(json!({"waitFor": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "db",
        "ready": "self.data.key == 'up'", "failed": "self.data.key == 'down'"}]}));
    config.wait_condition("Stalled", "True", "db");
    config.edit_map("db", json!({"data": {"key": "up"}}));
    config.wait_for("Ready");
    assert!(!config.condition_is_true("Stalled"));
}

#[test]
fn a_wait_that_makes_no_progress_stalls_at_the_deadline_and_goes_on() {
    let config = bare().config("wait-deadline");
    config
        .set(json!({"progressDeadline": "1s", "waitFor": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "late"}]}));
    config.wait_condition("Stalled", "True", "late");
    config.create(&config_map("late"));
    config.wait_for("Ready");
}

#[test]
fn a_wait_needs_exactly_one_way_to_select() {
    let config = bare().config("wait-invalid");
    for selection in [json!({}), json!({"name": "a", "namePrefix": "a"})] {
        let mut awaited = selection;
        awaited["apiVersion"] = json!("v1");
        awaited["kind"] = json!("ConfigMap");
        config.set(json!({"waitFor": [awaited]})).wait_condition("Stalled", "True", "namePrefix");
    }
}
