//! A bad manifest stalls its config with the cause, and harms nothing else.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testbed::{Config, consistently, text};

use crate::bare;
use crate::objects::{config_map, deployment, workload};
use crate::person::{edit, value, wait_value};

/// The bad manifests arrive in the same edit that changes one good object and drops another.
#[track_caller]
fn stalls(namespace: &str, bad: &[Value], words: &[&str]) {
    let config = bare().config(namespace);
    config.set(json!({"resources": [config_map("good", "a"), config_map("dropped", "a")]})).wait_for("Ready");
    config.set(json!({"resources": ([bad, &[config_map("good", "b")]].concat())}));
    let stalled = config.wait_for("Stalled");
    assert!(words.iter().all(|word| text(&stalled["message"]).contains(word)), "{words:?} are not all in {stalled}");
    assert!(!config.condition_is_true("Ready"));
    wait_value(&config, "good", "b");
    edit(&config, "good", "by hand");
    wait_value(&config, "good", "b");
    consistently("nothing is pruned", || value(&config, "dropped") == "a");

    config.set(json!({"resources": [config_map("good", "b")]})).wait_for("Ready");
    wait_value(&config, "dropped", Value::Null);
    assert!(!config.condition_is_true("Stalled"));
}

#[test]
fn an_unknown_field_is_named() {
    stalls(
        "bad-field",
        &[workload("Deployment", "app:1", json!({"replicaz": 2}))],
        &["Deployment", "app", ".spec.replicaz"],
    );
}

#[test]
fn a_wrong_type_is_named() {
    stalls(
        "bad-type",
        &[workload("Deployment", "app:1", json!({"replicas": "two"}))],
        &["Deployment", ".spec.replicas"],
    );
}

#[test]
fn an_invalid_value_is_named() {
    stalls(
        "bad-value",
        &[workload("Deployment", "app:1", json!({"replicas": -1}))],
        &["spec.replicas", "greater than or equal"],
    );
}

#[test]
fn an_unknown_kind_is_named() {
    stalls(
        "bad-kind",
        &[json!({"apiVersion": "apps/v1", "kind": "Deploymint", "metadata": {"name": "app"}})],
        &["Deploymint"],
    );
}

#[test]
fn an_object_listed_twice_is_named() {
    stalls("bad-twice", &[deployment("app:1"), deployment("app:2")], &["Deployment", "app"]);
}

#[test]
fn a_manifest_without_a_name_or_a_kind_is_named_by_its_place() {
    stalls(
        "bad-nameless",
        &[json!({"apiVersion": "v1", "kind": "Service", "metadata": {}})],
        &["resources[0]", "metadata.name"],
    );
    stalls("bad-kindless", &[json!({"apiVersion": "v1", "metadata": {"name": "x"}})], &["resources[0]", "kind"]);
}

#[test]
fn a_bad_config_does_not_disturb_its_neighbour() {
    let (bad, good) = (bare().config("bad-neighbour"), Config::new(bare(), "bad-neighbour", "good"));
    bad.set(json!({"resources": [workload("Deployment", "app:1", json!({"replicaz": 2}))]})).wait_for("Stalled");
    good.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    edit(&good, "settings", "b");
    wait_value(&good, "settings", "a");
}

#[test]
fn the_server_refuses_a_spec_that_cannot_be_meant() {
    let config = bare().config("bad-spec");
    for (spec, field) in [
        (json!({"mode": "Enforced"}), "mode"),
        (json!({"progressDeadline": "soon"}), "progressDeadline"),
        (json!({"pauseUntil": "tomorrow"}), "pauseUntil"),
    ] {
        let reply = config.try_set(spec);
        assert!(!reply.ok() && text(&reply.body["message"]).contains(field), "{field}: {reply:?}");
    }
}

#[test]
fn no_secret_value_is_echoed_by_an_error_or_a_correction() {
    let config = bare().config("bad-secret");
    let values = ["hunter2-declared", "hunter2-edited", "hunter2 no base64", "hunter2-nested", "7234590871"];
    let secret = |name: &str, field: &str, value: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, field: {"password": value}});
    config.set(json!({"resources": [
        secret("valid", "stringData", json!(values[0])),
        secret("not-base64", "data", json!(values[2])),
        secret("nested", "stringData", json!({"inner": values[3]})),
        secret("number", "data", json!(7_234_590_871_u64)),
    ]}));
    config.wait_for("Stalled");
    for name in ["not-base64", "nested", "number"] {
        assert_eq!(config.entry("Secret", name)["sync"], "Failed", "{}", config.describe());
    }
    config.wait("the valid one is applied", |_| config.entry("Secret", "valid")["sync"] == "InSync");
    let path = config.object_path("v1", "secrets/valid?fieldManager=kubectl-edit");
    config.cluster().merge(&path, &json!({"stringData": {"password": values[1]}})).success();
    config.wait("a correction", |status| status["corrections"][0]["drift"][0]["path"] == ".data.password");
    config.wait_event(".data.password");

    let said = [
        config.status().to_string(),
        json!(config.events()).to_string(),
        bare().log(),
        bare().get_page("/metrics").unwrap(),
    ];
    for (said, value) in said.iter().flat_map(|said| values.map(|value| (said, value))) {
        assert!(!said.contains(value) && !said.contains(&BASE64_STANDARD.encode(value)), "{value} is in {said}");
    }
}
