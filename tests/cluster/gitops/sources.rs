//! `resourcesFrom`, with sources that people make themselves.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use testbed::{APPLY, Config, consistently, eventually, eventually_eq, text};

use super::{config_map, stream, value, wait};
use crate::bare;

/// Stores the ConfigMap or Secret `source` with these keys.
fn store(config: &Config, kind: &str, keys: &[(&str, &[u8])]) -> Value {
    let (plural, field) = if kind == "Secret" { ("secrets", "data") } else { ("configmaps", "binaryData") };
    let data: Value = keys.iter().map(|(key, bytes)| (*key, BASE64_STANDARD.encode(bytes))).collect();
    let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "source"}, field: data});
    let path = config.object_path("v1", &format!("{plural}/source?fieldManager=testbed"));
    config.cluster().call("PATCH", &path, APPLY, &object).success()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_change_to_a_source_is_applied_and_waited_for_without_a_new_generation() {
    let config = bare().config("gitops-source-changes");
    let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {key: old}\n";
    store(&config, "ConfigMap", &[("a.yaml", yaml.as_bytes()), ("b.json.gz", &gzip(&stream(&[config_map("b", "1")])))]);
    config.set(json!({"resources": [config_map("inline", "1")], "resourcesFrom": [{"configMap": {"name": "source"}}]}));
    wait(&config).success();
    assert_eq!(["a", "b", "inline"].map(|name| value(&config, name)), ["old", "1", "1"]);

    let source = store(&config, "ConfigMap", &[("a.yaml", yaml.replace("old", "new").as_bytes())]);
    wait(&config).success();
    assert_eq!(value(&config, "a"), "new");
    let observed =
        json!([{"kind": "ConfigMap", "name": "source", "resourceVersion": source["metadata"]["resourceVersion"]}]);
    assert_eq!(config.status()["observedSources"], observed);
    assert_eq!(config.object()["metadata"]["generation"], 1);
    eventually("what left the source is pruned", || value(&config, "b").is_null());
}

#[test]
fn a_source_that_is_missing_unreadable_or_past_a_limit_applies_and_prunes_nothing() {
    let config = bare().config("gitops-source-faults");
    let good = stream(&[config_map("a", "1")]);
    config.set(json!({"resources": [config_map("inline", "1")], "resourcesFrom": [{"configMap": {"name": "source", "key": "k"}}]}));
    config.wait_condition("Ready", "False", "source");
    assert!(value(&config, "inline").is_null());
    store(&config, "ConfigMap", &[("k", good.as_bytes())]);
    config.wait_in_sync();

    let mark = config.cluster().audit_mark();
    let many = stream(&(0..3000).map(|n| config_map(&format!("n{n}"), "")).collect::<Vec<_>>());
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (key, content, words) in [
        ("other", good.clone().into_bytes(), "no key \"k\""),
        ("k", Vec::new(), "no manifests"),
        ("k", format!("{}---\na: [", stream(&[config_map("b", "1")])).into_bytes(), "key k:3: invalid YAML"),
        ("k", gzip(&good)[..30].to_vec(), "gzip"),
        ("k", gzip(&" ".repeat(1 << 20)).repeat(500), "64 MiB"),
        ("k", gzip(&many), "3000"),
        ("k", format!("a0: &a0 x\n{aliases}").into_bytes(), "aliases"),
        ("k", format!("a: {}", "[".repeat(10_000)).into_bytes(), "100 levels"),
    ] {
        store(&config, "ConfigMap", &[(key, &content)]);
        config.wait_condition("Stalled", "True", words);
        assert!(!config.condition_is_true("Ready"));
    }
    assert_eq!(wait(&config).code, 1);
    config.cluster().delete(&config.object_path("v1", "configmaps/source")).success();
    config.wait_condition("Ready", "False", "not found");
    consistently("nothing is written", || config.object_writes(mark).is_empty());

    store(&config, "ConfigMap", &[("k", stream(&[config_map("a", "2")]).as_bytes())]);
    wait(&config).success();
    assert_eq!(value(&config, "a"), "2");
}

#[test]
fn no_value_of_a_manifest_from_a_secret_is_shown_in_drift_or_errors() {
    let config = bare().config("gitops-source-secret");
    let assert_hidden = || {
        let commands = ["status", "diff", "explain"].map(|subcommand| super::cli(&config, subcommand, &[], ""));
        let shown = format!("{commands:?}{}{:?}{}", config.object(), config.events(), config.operator.log());
        assert!(
            !shown.contains("swordfish"),
            "{}",
            shown.lines().filter(|line| line.contains("swordfish")).collect::<String>()
        );
    };
    store(&config, "Secret", &[("k", stream(&[config_map("a", "swordfish")]).as_bytes())]);
    config.set(json!({"mode": "Apply", "resourcesFrom": [{"secret": {"name": "source"}}]})).wait_in_sync();
    let edit = json!({"data": {"key": "swordfish by hand"}});
    config.cluster().merge(&config.object_path("v1", "configmaps/a"), &edit).success();
    config.wait_for("Drifted");
    assert_eq!(config.entry("ConfigMap", "a")["drift"][0]["path"], ".data.key");
    assert_hidden();
    config.set(json!({"mode": "Enforce"}));
    eventually_eq("the value is put back", || value(&config, "a"), "swordfish");

    let mut mistyped = config_map("a", "");
    mistyped["immutable"] = "swordfish".into();
    for (content, words) in [(stream(&[mistyped]), "immutable"), ("key: \"swordfish".into(), "unclosed quote")] {
        store(&config, "Secret", &[("k", content.as_bytes())]);
        config.wait_condition("Stalled", "True", words);
        assert_hidden();
    }
}

#[test]
fn test_hooks_in_a_source_are_skipped_with_a_warning() {
    let config = bare().config("gitops-source-hooks");
    let mut hook = config_map("cleanup", "1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "test"});
    store(&config, "ConfigMap", &[("k", stream(&[config_map("a", "1"), hook]).as_bytes())]);
    config.set(json!({"resourcesFrom": [{"configMap": {"name": "source"}}]})).wait_in_sync();
    assert_eq!(text(&config.wait_event("cleanup is skipped")["type"]), "Warning");
    assert!(value(&config, "cleanup").is_null());
}

#[test]
fn a_source_that_arrives_just_after_its_config_draws_no_warning_and_one_that_does_not_stalls_it() {
    let config = bare().config("gitops-source-late");
    config.set(json!({"resourcesFrom": [{"configMap": {"name": "source"}}]})).wait_condition(
        "Ready",
        "False",
        "not found",
    );
    store(&config, "ConfigMap", &[("a.json", config_map("a", "1").to_string().as_bytes())]);
    config.wait_event("objects are ready");
    assert!(config.events().iter().all(|event| event["type"] == "Normal"), "{:#?}", config.events());
    config.set(json!({"resourcesFrom": [{"configMap": {"name": "never"}}]})).wait_condition(
        "Stalled",
        "True",
        "not found",
    );
}
