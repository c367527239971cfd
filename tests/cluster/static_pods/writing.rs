//! Changes that succeed.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use serde_json::json;
use testbed::{Config, consistently, eventually, items, project_root, yaml};

use super::{
    own_operator,
    pool::{INSTALLED, Node, Pool, kubeadm},
    setting, wait_said,
};

#[test]
fn the_example_adds_two_webhook_flags_and_a_second_run_changes_nothing() {
    let (config, pool) = setting("example", 3);
    let config = Config::new(&config.operator, "example", "apiserver-webhook");
    let ownership = |node: &Node| {
        let file = fs::metadata(node.path("kube-apiserver")).unwrap();
        (file.mode(), file.uid(), file.gid())
    };
    for node in pool.nodes.iter() {
        config.cluster().kubectl(&["label", "node", &node.name, "node-role.kubernetes.io/control-plane="]);
        fs::set_permissions(node.path("kube-apiserver"), Permissions::from_mode(0o640)).unwrap();
        // Only root can give a file away.
        if ownership(node).1 == 0 {
            chown(node.path("kube-apiserver"), Some(12), Some(34)).unwrap();
        }
    }
    let before = ownership(&pool.nodes[0]);
    pool.start_agents();
    let apply = || config.kubectl(&["apply", "-f", project_root().join("examples/static-pods.yaml").to_str().unwrap()]);
    apply();
    config.wait_for("Ready");

    let mut expected = yaml(&INSTALLED[0]);
    for (list, item) in [
        ("containers/0/command", json!("--authentication-token-webhook-cache-ttl=30s")),
        (
            "containers/0/command",
            json!("--authentication-token-webhook-config-file=/etc/kubernetes/webhook/authentication.yaml"),
        ),
        (
            "containers/0/volumeMounts",
            json!({"name": "webhook", "mountPath": "/etc/kubernetes/webhook", "readOnly": true}),
        ),
        ("volumes", json!({"name": "webhook", "hostPath": {"path": "/etc/kubernetes/webhook", "type": "Directory"}})),
    ] {
        expected.pointer_mut(&format!("/spec/{list}")).unwrap().as_array_mut().unwrap().push(item);
    }
    for node in pool.nodes.iter() {
        assert!(node.is_up(), "Ready too early");
        assert_eq!((yaml(&node.read("kube-apiserver")), ownership(node)), (expected.clone(), before));
    }

    let stamps = || pool.nodes.iter().map(Node::stamp).collect::<Vec<_>>();
    let written = stamps();
    apply();
    pool.start_agents();
    config.reconcile();
    consistently("no file is written", || stamps() == written && config.condition_is_true("Ready"));
    assert_eq!(config.operator.cli(&["diff", "-n=example", "apiserver-webhook"], "").code, 0);
    assert_eq!(pool.restarts(), [1; 3]);

    config.delete();
    assert!(pool.is_as_installed());
    pool.assert_was_careful();
}

#[test]
fn one_node_changes_at_a_time_across_configs_restarts_and_an_outage() {
    let operator = own_operator();
    let (cluster, pool) = (operator.cluster(), Pool::start(operator.cluster(), "turns", 2));
    let [one, other] = ["one", "other"].map(|name| Config::new(&operator, "turns", name));
    pool.nodes.iter().for_each(|node| node.start_agent("5m"));

    pool.nodes[1].hold(true);
    one.set(pool.flags(json!({"v": 4})));
    wait_said(&one, "turns-0", "kube-apiserver on node turns-1 is not Ready");
    consistently("none starts while another is down", || pool.is_as_installed());
    pool.nodes[1].hold(false);

    // These agents take ten seconds to believe a new pod, in which all of this happens.
    eventually("the first file is written", || pool.nodes[0].has("--v=4"));
    other.set(json!({"staticPods": [pool.entry("kube-scheduler", json!({"v": 3}))]}));
    wait_said(&one, "turns-0", "waiting for the new pod to be Ready");
    cluster.stop_apiserver();
    operator.kill();
    cluster.start_apiserver();
    operator.restart();
    pool.start_agents();

    eventually("both are Ready", || one.condition_is_true("Ready") && other.condition_is_true("Ready"));
    assert!(pool.nodes.iter().all(|node| node.has("--v=4") && node.read("kube-scheduler").contains("--v=3")));
    assert_eq!(pool.restarts(), [1; 2]);
    pool.assert_was_careful();

    // With everything in place, not even the board is written.
    let mark = cluster.audit_mark();
    operator.restart();
    one.reconcile().wait_for("Ready");
    let writes: Vec<_> = cluster.audit(mark).into_iter().filter(|event| event.is_object_write()).collect();
    assert!(writes.is_empty(), "{writes:?}");
}

#[test]
fn an_upgrade_is_drift_and_keeps_its_other_changes() {
    let (config, pool) = setting("upgraded", 1);
    let (node, [upgraded, ..]) = (&pool.nodes[0], kubeadm("v1.34.1"));
    pool.start_agents();
    config.set(pool.flags(json!({"v": 4, "allow-privileged": null}))).wait_for("Ready");
    assert!(node.has("--v=4") && !node.has("--allow-privileged=true"));

    node.hold(true);
    node.write("kube-apiserver", &upgraded);
    assert_eq!(wait_said(&config, &node.name, "waiting for its pod to be Ready")["sync"], "Drifted");
    consistently("the installer is left to finish", || node.read("kube-apiserver") == upgraded);
    node.hold(false);
    let status = config.wait("it is corrected", |status| items(&status["corrections"]).len() == 1);
    assert!(status["corrections"][0]["drift"].to_string().contains("--v=4"), "{status}");
    assert!(node.has("--v=4") && node.container()["image"].to_string().contains("v1.34.1"));

    config.set(json!({"staticPods": null})).wait("it is undone", |status| items(&status["resources"]).is_empty());
    assert_eq!(node.read("kube-apiserver"), upgraded);
}

#[test]
fn a_node_that_leaves_the_selector_gets_its_file_back() {
    let (config, pool) = setting("leaving", 2);
    pool.start_agents();
    config.set(pool.flags(json!({"v": 4}))).wait_for("Ready");
    config.cluster().merge("/api/v1/nodes/leaving-1", &json!({"metadata": {"labels": null}})).success();
    config.wait("one entry is left", |status| status["readyOfTotal"] == "1/1");
    assert!(pool.nodes[0].has("--v=4") && pool.nodes[1].read("kube-apiserver") == INSTALLED[0]);
}

#[test]
fn two_configs_share_a_file_but_no_flag_and_each_takes_only_its_own_along() {
    let (one, pool) = setting("sharing", 1);
    let (node, other) = (&pool.nodes[0], Config::new(&one.operator, "sharing", "other"));
    pool.start_agents();
    one.set(pool.flags(json!({"v": 4}))).wait_for("Ready");
    other.set(pool.flags(json!({"v": 5})));
    let conflict = other.wait_condition("Stalled", "True", "--v is set by the DesiredConfig sharing/config");
    assert_eq!(conflict["reason"], "Conflict");
    other.set(pool.flags(json!({"profiling": false}))).wait_for("Ready");
    one.delete();
    assert!(node.has("--profiling=false") && !node.has("--v=4"));
    other.set(json!({"deletionPolicy": "Orphan"})).wait_for("Ready");
    other.delete();
    assert!(node.has("--profiling=false"));
    assert_eq!(pool.restarts(), [3]);
}
