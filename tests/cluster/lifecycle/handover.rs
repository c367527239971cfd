use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use testbed::{Config, WAIT_TIMEOUT, Webhook, text, wait_until};

use super::fixtures::*;
use crate::bare;

fn pair(namespace: &str) -> [Config; 2] {
    ["first", "second"].map(|name| Config::new(bare(), namespace, name))
}

#[test]
fn a_second_config_that_lists_an_object_gets_a_conflict_and_writes_nothing() {
    let [first, second] = pair("conflict");
    first.set(json!({"resources": [config_map("shared")]})).wait_for("Ready");
    let before = first.map("shared");
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "shared"});
    for (field, entry) in [
        ("resources", holding("shared", "two")),
        ("absent", target.clone()),
        ("patches", json!({"target": target, "fields": {"data": {"more": "two"}}})),
    ] {
        second.set(json!({field: [entry]}));
        let entry = second.wait_sync("ConfigMap", "shared", "Conflict");
        assert!(text(&entry["message"]).contains("first") && second.condition_is_true("Stalled"), "{field}: {entry}");
        second.delete();
        assert_eq!(first.map("shared"), before, "{field}");
    }
    assert!(first.condition_is_true("Ready"));
}

#[test]
fn an_object_is_handed_over_with_its_uid_and_its_origin() {
    let [first, second] = pair("handover");
    first.create(&config_map("adopted"));
    first.set(json!({"resources": [config_map("created"), config_map("adopted"), config_map("rest")]}));
    first.wait_for("Ready");
    let uids = || ["created", "adopted"].map(|name| uid(&first.map(name)));
    let before = uids();
    let slimmer = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "created"}, "data": {"b": "2"}});
    second.set(json!({"resources": [slimmer, config_map("adopted")]})).wait_sync("ConfigMap", "created", "Conflict");

    first.set(json!({"resources": [config_map("rest")]}));
    second.wait_for("Ready");
    first.wait_for("Ready");
    assert_eq!(uids(), before);
    assert_eq!(second.map("created")["data"], json!({"b": "2"}), "the first config's fields go with it");
    second.delete();
    assert!(!first.has("created") && first.has("adopted"));
}

#[test]
fn an_object_moves_in_one_commit_whichever_config_is_applied_first() {
    let [first, second] = pair("handover-commit");
    first.set(json!({"resources": [config_map("moved"), config_map("rest")]})).wait_for("Ready");
    let before = uid(&first.map("moved"));
    first.set(json!({"resources": [config_map("rest")]}));
    second.set(json!({"resources": [config_map("moved")]})).wait_for("Ready");
    first.wait_for("Ready");
    assert_eq!(uid(&first.map("moved")), before);
    assert!(owner(&first.map("moved")).contains("/second/"));
}

#[test]
fn deleting_a_config_hands_over_what_another_lists() {
    let [first, second] = pair("handover-deleted");
    first.set(json!({"resources": [config_map("moved")]})).wait_for("Ready");
    let before = uid(&first.map("moved"));
    second.set(json!({"resources": [config_map("moved")]})).wait_sync("ConfigMap", "moved", "Conflict");
    first.delete();
    second.wait_for("Ready");
    assert_eq!(uid(&second.map("moved")), before);
}

#[test]
fn a_config_that_may_not_write_an_object_does_not_keep_it_from_being_pruned() {
    for (namespace, spec) in [
        ("handover-observer", json!({"mode": "Observe"})),
        ("handover-powerless", json!({"serviceAccountName": "deployer"})),
    ] {
        let [first, second] = pair(namespace);
        grant(&second, namespace, &["get"]);
        first.set(json!({"resources": [config_map("wanted"), config_map("rest")]})).wait_for("Ready");
        second.set(spec).set(json!({"resources": [config_map("wanted")]})).wait("it has looked", |_| true);
        first.set(json!({"resources": [config_map("rest")]})).wait_gone("wanted");
    }
}

#[test]
fn the_claim_of_a_config_that_is_gone_is_void() {
    let [first, second] = pair("handover-void");
    first.set(json!({"resources": [config_map("left")]})).wait_for("Ready");
    first.set(json!({"suspend": true})).delete();
    let before = uid(&first.map("left"));
    second.set(json!({"resources": [holding("left", "two")]})).wait_for("Ready");
    let after = second.map("left");
    assert!(uid(&after) == before && after["data"]["key"] == "two", "{after}");
}

#[test]
fn an_object_moved_to_a_new_api_version_keeps_its_uid() {
    let config = bare().config("handover-version");
    config.cluster().install_crd(&config.widget_crd());
    let mut widget = config.widget("a");
    config.set(json!({"resources": [widget]})).wait_for("Ready");
    let live = || config.live(&config.widget_api(), "widgets/a");
    let before = uid(&live());
    widget["apiVersion"] = json!("handover-version.example.com/v2");
    config.set(json!({"resources": [widget]})).wait_for("Ready");
    config.stays("it is the same object", || live()["metadata"]["uid"] == before);
    assert_eq!(testbed::items(&config.status()["resources"]).len(), 1);
    assert_eq!(config.entry("Widget", "a")["apiVersion"], widget["apiVersion"]);
}

#[test]
fn an_object_is_handed_over_to_the_config_that_its_owner_waits_for() {
    let [first, second] = pair("handover-split");
    first.set(json!({"resources": [config_map("moved"), config_map("dropped"), config_map("rest")]})).wait_for("Ready");
    let before = uid(&first.map("moved"));
    first.set(json!({"resources": [holding("rest", "two")], "dependsOn": [{"name": "second"}]})).wait_waiting("second");
    first.stays("nothing is pruned while an edit waits", || first.has("dropped") && first.has("moved"));
    second.set(json!({"resources": [config_map("moved")]})).wait_for("Ready");
    first.wait_for("Ready");
    assert_eq!(uid(&first.map("moved")), before);
    assert!(!first.has("dropped"));
}

#[test]
fn two_configs_swap_objects() {
    let [first, second] = pair("handover-swap");
    first.set(json!({"resources": [config_map("a")]})).wait_for("Ready");
    second.set(json!({"resources": [config_map("b")]})).wait_for("Ready");
    let uids = || ["a", "b"].map(|name| uid(&first.map(name)));
    let before = uids();
    first.set(json!({"resources": [config_map("b")]}));
    second.set(json!({"resources": [config_map("a")]})).wait_for("Ready");
    first.wait_for("Ready");
    assert_eq!(uids(), before);
}

#[test]
fn two_configs_swap_objects_and_swap_back_during_the_handover() {
    let [first, second] = pair("handover-swap-back");
    let assign = |one, other| {
        first.set(json!({"resources": [config_map(one)]}));
        second.set(json!({"resources": [config_map(other)]}));
    };
    assign("a", "b");
    let uids = || {
        first.wait_for("Ready");
        second.wait_for("Ready");
        ["a", "b"].map(|name| uid(&first.map(name)))
    };
    let before = uids();
    let (arrived, released) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (count, gate) = (arrived.clone(), released.clone());
    let _webhook = Webhook::start(first.cluster(), &first.namespace, move |request| {
        if owner(&request["object"]) != owner(&request["oldObject"]) {
            count.fetch_add(1, SeqCst);
            wait_until(WAIT_TIMEOUT, || gate.load(SeqCst));
        }
        json!([])
    });
    assign("b", "a");
    first.expect("both handovers are under way", || arrived.load(SeqCst) == 2);
    assign("a", "b");
    released.store(true, SeqCst);
    assert_eq!(uids(), before);
    first.delete();
    assert!(!first.has("a") && first.has("b"), "each has its own again, with its origin");
}
