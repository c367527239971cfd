//! What is foretold, beside what then happens.

use serde_json::{Value, json};
use testbed::{Config, eventually, items, text};

use super::{actions, diff, edited, preview};
use crate::bare;
use crate::objects::{config_map, widget, widget_crd};
use crate::person::{drift_paths, patch_config_map, value, wait_value};

fn maps(names: &[&str]) -> Value {
    names.iter().map(|name| config_map(name, "1")).collect()
}

#[test]
fn a_prune_is_foretold_only_where_the_operator_would_make_it() {
    let config = bare().config("preview-prunes");
    config.set(json!({"resources": maps(&["a", "b"])})).wait_for("Ready");
    for (changes, code, foretold) in [
        (json!({"resources": maps(&["a"])}), 1, &["b delete"][..]),
        (json!({"resources": maps(&["a"]), "prunePolicy": "Orphan"}), 1, &["b release"]),
        (json!({"resources": maps(&["a"]), "mode": "Observe"}), 0, &[]),
        (json!({"resources": maps(&["a"]), "pauseUntil": "2999-01-01T00:00:00Z"}), 0, &[]),
        (json!({"resources": []}), 2, &[]),
        (json!({"resources": [], "allowEmpty": true}), 1, &["a delete", "b delete"]),
        (json!({"resources": [config_map("a", "1"), config_map("Invalid", "1")]}), 2, &[]),
    ] {
        let output = preview(&config, changes.clone());
        assert!(output.code == code && actions(&output) == foretold, "{changes}: {output:?}");
    }
}

#[test]
fn a_handover_is_foretold_from_the_input_and_from_the_cluster() {
    let [first, second] = ["first", "second"].map(|name| Config::new(bare(), "preview-handover", name));
    first.set(json!({"resources": maps(&["x", "rest"])})).wait_for("Ready");
    second.set(json!({"resources": maps(&["y"])})).wait_for("Ready");
    let swapped = [
        edited(&first, json!({"resources": [config_map("y", "2"), config_map("rest", "1")]})),
        edited(&second, json!({"resources": maps(&["x"])})),
    ];
    let output = diff(&first, &[], &swapped);
    let mut foretold = actions(&output);
    foretold.sort();
    assert_eq!(foretold, ["x handOver", "x update", "y handOver", "y update"], "{output:?}");
    assert!(output.code == 1 && !output.stdout.contains("Conflict"), "{output:?}");

    assert!(preview(&second, json!({"resources": maps(&["x", "y"])})).stdout.contains("Conflict"));
    second.set(json!({"resources": maps(&["x", "y"])})).wait_for("Stalled");
    assert_eq!(actions(&preview(&first, json!({"resources": maps(&["rest"])}))), ["x handOver"]);
}

#[test]
fn an_adoption_is_shown_with_the_removals_that_it_makes_and_no_others() {
    let config = bare().config("preview-adoption");
    let mut earlier = config_map("a", "1");
    earlier["data"]["declared"] = "1".into();
    config.try_kubectl(&["apply", "-f", "-"], &earlier.to_string()).success();
    patch_config_map(&config, "a", "kubectl-edit", json!({"data": {"by-hand": "1"}}));

    let paths = |output: testbed::Output| drift_paths(&output.json()["objects"][0]).join(" ");
    assert_eq!(paths(preview(&config, json!({"resources": maps(&["a"])}))), ".data.declared");
    assert_eq!(
        paths(preview(&config, json!({"resources": maps(&["a"]), "mode": "Observe"}))),
        ".data.by-hand .data.declared"
    );
    config.set(json!({"resources": maps(&["a"])})).wait_for("Ready");
    assert_eq!(config.live("v1", "configmaps/a")["data"], json!({"key": "1", "by-hand": "1"}));
}

#[test]
fn a_patch_that_is_in_place_is_no_difference_and_one_that_goes_shows_what_comes_back() {
    let config = bare().config("preview-patches");
    let secret = json!({"metadata": {"name": "theirs"}, "stringData": {"a": "hunter2"}});
    config.cluster().post(&config.object_path("v1", "secrets"), &secret).success();
    config.cluster().post(&config.object_path("v1", "configmaps"), &config_map("theirs", "theirs")).success();
    let patch =
        |kind, fields| json!({"target": {"apiVersion": "v1", "kind": kind, "name": "theirs"}, "fields": fields});
    let of_secret = patch("Secret", json!({"stringData": {"a": "hunter3", "b": "hunter4"}}));
    config.set(json!({"patches": [of_secret, patch("ConfigMap", json!({"data": {"key": "ours"}}))]})).wait_for("Ready");
    assert_eq!(config.operator.cli(&["diff", "config", "-n", &config.namespace], "").code, 0);
    assert_eq!(preview(&config, json!({"progressDeadline": "1m"})).code, 0);

    let report = preview(&config, json!({"patches": [of_secret]})).json();
    let undone = items(&report["objects"]).iter().find(|object| object["action"] == "unpatch").unwrap();
    assert_eq!(undone["drift"], json!([{"path": ".data.key", "desired": "theirs", "live": "ours"}]));
    config.set(json!({"patches": [of_secret]}));
    wait_value(&config, "theirs", "theirs");
}

#[test]
fn a_job_that_removes_itself_would_be_created_only_if_it_has_not_run() {
    let config = bare().config("preview-job");
    let job = |image: &str| {
        json!([{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"ttlSecondsAfterFinished": 0,
                "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]}}}}])
    };
    assert_eq!(actions(&preview(&config, json!({"resources": job("app:1")}))), ["once create"]);
    config.set(json!({"resources": job("app:1")})).wait_in_sync();
    config.cluster().delete(&config.object_path("batch/v1", "jobs/once?propagationPolicy=Background")).success();
    assert_eq!(preview(&config, json!({})).code, 0);
    assert_eq!(actions(&preview(&config, json!({"resources": job("app:2")}))), ["once create"]);
}

#[test]
fn a_create_that_needs_an_earlier_one_is_unconfirmed_and_later_waves_show() {
    let (config, group) = (bare().config("preview-untried"), "untried.example.com");
    let mut inside = config_map("inside", "1");
    inside["metadata"]["namespace"] = "preview-new".into();
    let mut late = config_map("late", "1");
    late["metadata"]["annotations"] = json!({"desiredconfig.dev/wave": "1"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "preview-new"}});
    let output = preview(&config, json!({"resources": [inside, widget(group, 1), late, namespace, widget_crd(group)]}));
    let report = output.json();
    let unconfirmed = items(&report["objects"]).iter().filter(|object| object["unconfirmed"] == true);
    assert_eq!(unconfirmed.map(|object| text(&object["name"])).collect::<Vec<_>>(), ["inside", "one"]);
    assert!(output.code == 1 && actions(&output).len() == 5, "{output:?}");
    assert_eq!(preview(&config, json!({"resources": [inside]})).code, 2, "nothing would create its namespace");
}

#[test]
fn the_servers_warnings_reach_standard_error_and_the_entry() {
    let config = bare().config("preview-warnings");
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"},
                         "spec": {"type": "ExternalName", "externalName": "example.com", "externalIPs": ["192.0.2.1"]}});
    let output = preview(&config, json!({"resources": [service]}));
    assert!(output.code == 1 && output.stderr.contains("spec.externalIPs is ignored"), "{output:?}");
    config.set(json!({"resources": [service]})).wait_for("Ready");
    let entry = config.entry("Service", "a");
    assert!(text(&entry["message"]).contains("spec.externalIPs is ignored"), "{entry}");
    assert_eq!(config.reconcile().entry("Service", "a"), entry, "it lasts until the next write");
}

#[test]
fn suspend_stops_corrections_until_resume() {
    let config = bare().config("preview-suspend");
    config.set(json!({"resources": maps(&["a"])})).wait_for("Ready");
    let command = |name| config.operator.cli(&[name, "config", "-n", &config.namespace], "").success();
    command("suspend");
    eventually("it is suspended", || config.condition("Ready")["reason"] == "Suspended");
    crate::person::edit(&config, "a", "2");
    testbed::consistently("the edit stays", || value(&config, "a") == "2");
    command("resume");
    wait_value(&config, "a", "1");
}
