//! `spec.cluster`, on two real control planes. Most tests have the bare one as their home, and the shared one as the other.

use serde_json::json;
use testbed::eventually_eq;

use super::{register, value_in};
use crate::{SHARED, bare, objects::config_map};

#[test]
fn objects_are_applied_guarded_and_deleted_in_the_other_cluster_alone() {
    let config = bare().config("clusters-guarded");
    let cluster = register(&config, "edge", &SHARED);
    config.set(json!({"cluster": cluster, "resources": [config_map("a", "1")]})).wait_for("Ready");
    assert!(config.live("v1", "configmaps/a").is_null());
    SHARED.merge(&config.object_path("v1", "configmaps/a"), &json!({"data": {"key": "x"}})).success();
    eventually_eq("the value", || value_in(&SHARED, &config, "a"), json!("1"));
    config.delete();
    assert!(value_in(&SHARED, &config, "a").is_null());
}
