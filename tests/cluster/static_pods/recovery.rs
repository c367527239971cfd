//! Changes after which the pod does not come back.

use std::path::Path;

use serde_json::json;
use testbed::{Process, TempFolder, consistently, eventually};

use super::{
    own_operator,
    pool::{INSTALLED, Pool, kubeadm},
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
fn a_flag_that_the_pod_needs_comes_back_after_an_upgrade_also_with_no_api_server() {
    let operator = own_operator();
    let (config, pool) = (operator.config("needed"), Pool::start(operator.cluster(), "needed", 1));
    let node = &pool.nodes[0];
    node.start_agent("8s");
    config.set(pool.flags(json!({"keys": "/k"}))).wait_for("Ready");
    *node.needed_flag.lock() = "--keys=/k";
    let is_repaired = |version: &str| node.has("--keys=/k") && node.container()["image"].to_string().contains(version);

    node.write("kube-apiserver", &kubeadm("v1.34.1")[0]);
    eventually("the flag is put back", || is_repaired("v1.34.1"));
    eventually("the trial has ended", || node.agent_state()["trial"].is_null());

    let [upgraded, ..] = kubeadm("v1.34.2");
    node.write("kube-apiserver", &upgraded);
    operator.cluster().stop_apiserver();
    eventually("the flag is put back", || is_repaired("v1.34.2"));
    eventually("a repair that does not help is taken back", || node.read("kube-apiserver") == upgraded);
    eventually("the trial has ended", || node.agent_state()["trial"].is_null());
    consistently("it is not tried again", || node.read("kube-apiserver") == upgraded);
}

#[test]
fn the_standby_restores_the_file_only_if_no_agent_runs_and_then_removes_itself() {
    let (config, pool) = setting("standby", 1);
    let node = &pool.nodes[0];
    let file = node.manifests().join("desiredconfig-standby.json");
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "standby"}}).to_string();
    node.start(node.agent_command().args(["--standby-pod", &pod]));
    config.set(pool.flags(json!({"broken": true})));
    eventually("the file is written", || node.has("--broken=true"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), pod);

    let logs = TempFolder::new("standby");
    let mut standby = node.command(&["--standby", "--recover-after=1ms"]);
    let standby = Process::spawn(standby.env("KUBECONFIG", "/nonexistent"), logs.path().join("log"));
    consistently("the trial is left to the agent", || node.has("--broken=true"));
    node.kill_agent();
    eventually("the file is restored, and the standby's is gone", || pool.is_as_installed() && !file.exists());

    drop(standby);
    node.start_agent("8s");
    wait_said(&config, &node.name, "the earlier file is restored. It is not tried again");
    config.delete();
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
