//! Scenes for changes that wait. In each, revision 1 was approved and is Ready, and a second change waits.

use serde_json::{Value, json};
use testbed::{Config, Operator, text};

use super::manifests::{config_map, secret};

pub fn play(operator: &Operator) -> Vec<Config> {
    let awaiting = start_second_change(operator, "awaiting-approval", Value::Null);
    let always = json!([{"kind": "Deny", "schedule": "@hourly", "duration": "2h"}]);
    let outside_window = start_second_change(operator, "outside-window", always);
    approve(&outside_window).wait("it waits for a window", |status| status["pending"]["reason"] == "OutsideWindow");
    vec![awaiting, outside_window]
}

fn start_second_change(operator: &Operator, namespace: &str, windows: Value) -> Config {
    let config = operator.config(namespace);
    config.set(json!({"approval": "Manual", "resources": [config_map("created", "1"), secret("1")]}));
    approve(&config).wait_for("Ready");
    config.set(json!({"windows": windows, "resources": [config_map("created", "2"), secret("2")]}));
    pending_id(&config);
    config
}

fn pending_id(config: &Config) -> String {
    let status = config.wait("a change waits", |status| status["pending"]["reason"] == "AwaitingApproval");
    text(&status["pending"]["id"]).to_owned()
}

fn approve(config: &Config) -> &Config {
    config.operator.cli(&["approve", &config.name, "-n", &config.namespace, "--id", &pending_id(config)], "").success();
    config
}
