//! Changes after which the pod does not come back.

use std::path::Path;

use serde_json::json;
use testbed::{consistently, eventually};

use super::{
    own_operator,
    pool::{INSTALLED, Pool},
    setting, wait_said,
};

#[test]
fn a_bad_flag_is_restored_with_no_api_server_and_not_tried_again_until_asked() {
    let operator = own_operator();
    let (config, pool) = (operator.config("typo"), Pool::start(operator.cluster(), "typo", 2));
    let node = &pool.nodes[0];
    pool.start_agents();
    config.set(pool.flags(json!({"broken": true})));
    eventually("the file is written", || node.has("--broken=true"));
    node.kill_agent();
    operator.cluster().stop_apiserver();
    node.start_agent("2s");
    eventually("the file is restored", || pool.is_as_installed());
    operator.cluster().start_apiserver();
    operator.restart();

    config.wait_condition("Stalled", "True", "node typo-0: the changed pod was not Ready in time");
    wait_said(&config, "typo-1", "not tried, because it failed on node typo-0");
    operator.restart();
    consistently("it is not tried again", || pool.restarts() == [2, 0] && config.condition_is_true("Stalled"));

    config.reconcile();
    eventually("it is tried once more", || pool.restarts() == [4, 0]);
    wait_said(&config, "typo-0", "the earlier file is restored. It is not tried again");

    pool.start_agents();
    config.set(pool.flags(json!({"v": 4}))).wait_for("Ready");
    pool.assert_was_careful();
}

#[test]
fn a_restore_keeps_what_an_installer_changed_meanwhile_also_for_an_agent_without_credentials() {
    let (config, pool) = setting("overlap", 1);
    let node = &pool.nodes[0];
    pool.start_agents();
    config.set(pool.flags(json!({"broken": true})));
    eventually("the file is written", || node.has("--broken=true"));
    node.kill_agent();
    node.write("kube-apiserver", &node.read("kube-apiserver").replace("v1.34.0", "v1.34.1"));
    node.start_agent_as(Path::new("/nonexistent"), "1s");
    eventually("the flag is taken back", || !node.has("--broken=true"));
    assert_eq!(testbed::yaml(&node.read("kube-apiserver")), testbed::yaml(&INSTALLED[0].replace("v1.34.0", "v1.34.1")));

    node.start_agent("1s");
    wait_said(&config, &node.name, "It is not tried again");
    config.delete();
    assert!(node.container()["image"].to_string().contains("v1.34.1"));
}
