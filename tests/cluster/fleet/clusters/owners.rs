//! Who owns an object that several Secrets, or several home clusters, reach.

use serde_json::json;
use testbed::{Config, eventually_eq};

use super::wait_stalled;
use crate::{
    BARE, SHARED, bare,
    fleet::{register, value_in},
    objects::config_map,
    shared,
};

#[test]
fn an_object_moves_between_configs_whose_secrets_reach_one_cluster() {
    // The second pair has a config without a Secret, and one whose Secret reaches the home cluster.
    for (namespace, target) in [("clusters-move", &*SHARED), ("clusters-move-home", &*BARE)] {
        let [giver, taker] = ["giver", "taker"].map(|name| Config::new(bare(), namespace, name));
        let cluster = if target.port() == BARE.port() { json!(null) } else { register(&giver, "one", target) };
        giver
            .set(json!({"cluster": cluster, "resources": [config_map("a", "1"), config_map("stays", "")]}))
            .wait_for("Ready");
        let uid = || target.get(&giver.object_path("v1", "configmaps/a")).success()["metadata"]["uid"].clone();
        let before = uid();
        taker.set(json!({"cluster": register(&taker, "two", target), "resources": [config_map("a", "2")]}));
        wait_stalled(&taker, "Conflict", "giver");
        giver.set(json!({"resources": [config_map("stays", "")]})).wait_for("Ready");
        taker.wait_for("Ready");
        assert_eq!((value_in(target, &taker, "a"), uid()), (json!("2"), before));
    }
}

#[test]
fn two_home_clusters_never_take_each_others_objects() {
    let (hub, local) = (bare().config("clusters-homes"), shared().config("clusters-homes"));
    hub.set(json!({"cluster": register(&hub, "edge", &SHARED), "resources": [config_map("a", "hub")]}))
        .wait_for("Ready");
    local.set(json!({"resources": [config_map("a", "local"), config_map("b", "local")]}));
    wait_stalled(&local, "Conflict", "another cluster's operator");
    hub.set(json!({"resources": [config_map("a", "hub"), config_map("b", "hub")]}));
    wait_stalled(&hub, "Conflict", "another cluster's operator");
    hub.delete();
    eventually_eq("the value", || value_in(&SHARED, &local, "a"), json!("local"));
    assert_eq!(value_in(&SHARED, &local, "b"), "local");
}

#[test]
fn a_secret_that_comes_to_name_another_cluster_changes_neither() {
    let config = bare().config("clusters-changed");
    config
        .set(json!({"cluster": register(&config, "edge", &SHARED), "resources": [config_map("a", "1")]}))
        .wait_for("Ready");
    register(&config, "edge", &BARE);
    wait_stalled(&config, "ClusterChanged", "another cluster");
    config.cluster().delete(&config.path()).success();
    config.wait_condition("Stalled", "True", "--cascade=orphan");
    assert_eq!([value_in(&SHARED, &config, "a"), value_in(&BARE, &config, "a")], [json!("1"), json!(null)]);
    register(&config, "edge", &SHARED);
    eventually_eq("the config", || config.object(), json!(null));
    assert!(value_in(&SHARED, &config, "a").is_null());
}
