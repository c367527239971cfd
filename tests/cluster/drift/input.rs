//! Objects that are listed twice, and configs that list themselves.

use serde_json::json;
use testbed::{Cluster, Operator};

use crate::objects::config_map;
use crate::person::value;
use crate::{BINARY, bare};

#[test]
fn diff_takes_equal_twins_as_one_and_names_both_places_of_others() {
    let config = bare().config("twins");
    config.set(json!({"resources": [config_map("a", "1"), config_map("a", "1")]})).wait_for("Ready");
    let diff = |second| {
        let input = format!("{}\n---\n{}\n", config_map("a", "1"), config_map("a", second));
        bare().cli(&["diff", "-n", "twins", "-o", "json", "-f", "-"], &input)
    };
    let (equal, different) = (diff("1"), diff("2"));
    assert!(equal.code == 0 && different.code == 2, "{equal:?} {different:?}");
    assert!(different.stdout.contains(":1 and at ") && different.stdout.contains(":3, so"), "{different:?}");
}

#[test]
fn a_config_that_lists_itself_applies_nothing_and_can_be_deleted_although_it_had_adopted_itself() {
    let cluster = Cluster::start();
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let config = operator.config("itself");
    config.set(json!({"deletionPolicy": "Delete", "resources": [config_map("a", "1")]})).wait_in_sync();
    let mut itself =
        json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "config"}});
    config.set(json!({"resources": [config_map("a", "2"), itself]})).wait_condition("Stalled", "True", "itself");
    assert_eq!(value(&config, "a"), "1");

    // The entry that the first release made.
    operator.kill();
    itself.as_object_mut().unwrap().remove("metadata");
    (itself["namespace"], itself["name"], itself["uid"]) =
        ("itself".into(), "config".into(), config.object()["metadata"]["uid"].take());
    (itself["origin"], itself["sync"], itself["readiness"]) = ("adopted".into(), "InSync".into(), "Progressing".into());
    let status = json!({"status": {"resources": [config.entry("ConfigMap", "a"), itself]}});
    cluster.merge(&format!("{}/status", config.path()), &status).success();
    operator.respawn();
    config.delete();
    assert!(config.object().is_null() && value(&config, "a").is_null());
}
