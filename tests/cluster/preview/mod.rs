//! `diff` says what the operator then does, and `rights` what it needs for that.

mod agreement;
mod refusals;
mod rights;

use serde_json::{Value, json};
use testbed::{Config, Output, items, text};

/// The config, with these fields of its spec changed.
pub fn edited(config: &Config, changes: Value) -> Value {
    let mut spec = config.object()["spec"].as_object().cloned().unwrap_or_default();
    spec.extend(changes.as_object().unwrap().clone());
    json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": config.name}, "spec": spec})
}

pub fn diff(config: &Config, flags: &[&str], documents: &[Value]) -> Output {
    let input: Vec<_> = documents.iter().map(Value::to_string).collect();
    config
        .operator
        .cli(&[&["diff", "-n", &config.namespace, "-f", "-", "-o", "json"], flags].concat(), &input.join("\n"))
}

pub fn preview(config: &Config, changes: Value) -> Output {
    diff(config, &[], &[edited(config, changes)])
}

/// Each write that is foretold, as `name action`.
pub fn actions(output: &Output) -> Vec<String> {
    let report = output.json();
    let acted = items(&report["objects"]).iter().filter(|object| !object["action"].is_null());
    acted.map(|object| format!("{} {}", text(&object["name"]), text(&object["action"]))).collect()
}
