//! What is not written.

use std::fs;

use serde_json::json;
use testbed::{Config, Operator, consistently, eventually, run};

use super::{
    pool::{INSTALLED, Pool},
    setting, wait_said,
};
use crate::BINARY;

#[test]
fn a_node_without_an_agent_says_so_and_goes_on_when_one_starts() {
    let (config, pool) = setting("agentless", 1);
    config.set(pool.flags(json!({"v": 4})));
    config.wait_condition("Stalled", "True", "node agentless-0: no agent runs there");
    pool.start_agents();
    config.wait_for("Ready");
    assert!(pool.nodes[0].has("--v=4"));
}

#[test]
fn only_a_config_that_acts_as_the_operator_writes() {
    let cluster = testbed::Cluster::start();
    let operator = Operator::builder(&cluster, BINARY).flags(&["--trusted-namespace=trusted"]).start();
    let pool = Pool::start(&cluster, "tenants", 1);
    pool.start_agents();
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "all",
        "--clusterrole=cluster-admin",
        "--group=system:serviceaccounts",
    ]);
    let [named, untrusted] = ["trusted", "untrusted"].map(|namespace| operator.config(namespace));
    named.set(json!({"serviceAccountName": "deployer"}));
    for config in [&named, &untrusted] {
        config.set(pool.flags(json!({"v": 4})));
        assert_eq!(config.wait_condition("Stalled", "True", "must act as the operator itself")["reason"], "Forbidden");
    }
    consistently("no file is written", || pool.is_as_installed());

    untrusted.set(json!({"mode": "Observe"})).wait_condition("Drifted", "True", "kube-apiserver-tenants-0");
    assert!(!untrusted.condition_is_true("Stalled"));
    named.delete();
    Config::new(&operator, "trusted", "itself").set(pool.flags(json!({"v": 4}))).wait_for("Ready");
}

#[test]
fn a_file_that_does_not_parse_or_has_a_twin_is_left_alone_until_that_is_mended() {
    let (config, pool) = setting("unreadable", 1);
    let (node, mangled) = (&pool.nodes[0], INSTALLED[0].replace("kind: Pod", "kind: [Pod"));
    node.write("kube-apiserver", &mangled);
    pool.start_agents();
    config.set(pool.flags(json!({"v": 4})));
    config.wait_condition("Stalled", "True", "does not parse: kube-apiserver.yaml");
    assert_eq!(node.read("kube-apiserver"), mangled);

    for (bytes, cause) in [(b"# caf\xe9\n".to_vec(), "valid UTF-8"), (vec![b'#'; 2 << 20], "larger than 1024 KiB")] {
        fs::write(node.path("kube-apiserver"), bytes).unwrap();
        config.reconcile();
        wait_said(&config, &node.name, cause);
    }

    let backup = node.manifests().join("kube-apiserver.yaml.bak");
    fs::write(&backup, &INSTALLED[0]).unwrap();
    node.write("kube-apiserver", &INSTALLED[0]);
    config.reconcile();
    wait_said(&config, &node.name, "kube-apiserver.yaml and kube-apiserver.yaml.bak");
    assert!(pool.is_as_installed());

    fs::remove_file(backup).unwrap();
    config.reconcile().wait_for("Ready");
    assert!(node.has("--v=4"));
}

#[test]
fn a_result_that_is_no_valid_pod_reaches_no_node() {
    let (config, pool) = setting("invalid", 1);
    pool.start_agents();
    let mount =
        json!({"containers": [{"name": "kube-apiserver", "volumeMounts": [{"name": "lost", "mountPath": "/lost"}]}]});
    for (spec, cause) in
        [(mount, "which the pod does not have"), (json!({"restartPolicy": "Maybe"}), "Unsupported value")]
    {
        let entry = json!({"name": "kube-apiserver", "nodeSelector": {"pool": "invalid"}, "fields": {"spec": spec}});
        config.set(json!({"staticPods": [entry]}));
        assert_eq!(config.wait_condition("Stalled", "True", cause)["reason"], "InvalidManifest");
    }
    config.delete();
    assert_eq!(pool.restarts(), [0]);
}

#[test]
fn an_agent_refuses_folders_that_it_cannot_work_in_and_clears_what_a_killed_one_left() {
    let (config, pool) = setting("folders", 1);
    let (node, inside) = (&pool.nodes[0], pool.nodes[0].manifests().join("state"));
    for (manifests, cause) in [
        (node.manifests(), "--state must be outside --manifests"),
        (node.path("kube-apiserver"), "is a file"),
        (node.manifests().join("none"), "No such file"),
    ] {
        let mut agent = config.cluster().command(BINARY);
        let output =
            run(agent.args(["agent", "--node=a", "--manifests"]).arg(manifests).arg("--state").arg(&inside), "");
        assert!(output.code == 2 && output.stderr.contains(cause), "{output:?}");
    }
    let left = node.manifests().join(".desiredconfig.tmp");
    fs::write(&left, "half a file").unwrap();
    pool.start_agents();
    eventually("it is removed", || !left.exists());
    let second = run(&mut node.agent_command(), "");
    assert!(second.stderr.contains("does another agent use it?"), "{second:?}");
    pool.assert_was_careful();
}
