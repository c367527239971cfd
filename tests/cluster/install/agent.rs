//! The node agent's part of the chart: its DaemonSet, its rights, and who may write the board.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Client, Cluster, Config, eventually, items, run, text, tool};

use super::{Account, Release, release::chart};
use crate::static_pods::{pool::Pool, wait_said};

const BOARD: &str = "/api/v1/namespaces/kube-system/configmaps/desiredconfig-static-pods";
const DAEMONSET: &str = "/apis/apps/v1/namespaces/desiredconfig/daemonsets/desiredconfig-agent";

/// The token that the DaemonSet's pod on this node would have.
fn token(cluster: &Cluster, node: &str) -> String {
    let mut spec = cluster.get(DAEMONSET).success()["spec"]["template"]["spec"].clone();
    spec["nodeName"] = node.into();
    let path = format!("/api/v1/namespaces/desiredconfig/serviceaccounts/{}/token", text(&spec["serviceAccountName"]));
    cluster.post("/api/v1/namespaces/desiredconfig/pods", &json!({"metadata": {"name": node}, "spec": spec})).success();
    let request = json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": node}}});
    text(&cluster.post(&path, &request).success()["status"]["token"]).to_owned()
}

fn may_write(client: &Client, data: Value) -> bool {
    let reply = client.merge(&format!("{BOARD}?dryRun=All"), &json!({"data": data}));
    assert!(reply.ok() || text(&reply.body["message"]).contains("only the operator gives orders"), "{reply:?}");
    reply.ok()
}

fn check_daemon_set(cluster: &Cluster) {
    let pod = cluster.get(DAEMONSET).success()["spec"]["template"]["spec"].clone();
    let paths: Vec<_> = items(&pod["volumes"]).iter().map(|volume| text(&volume["hostPath"]["path"])).collect();
    assert_eq!(paths, ["/etc/kubernetes/manifests", "/var/lib/desiredconfig"]);
    assert_eq!(pod["nodeSelector"], json!({"node-role.kubernetes.io/control-plane": ""}));
    assert!(["hostNetwork", "hostPID", "hostIPC"].iter().all(|field| pod[field].is_null()));
    let security = &pod["containers"][0]["securityContext"];
    assert_eq!(security["capabilities"], json!({"drop": ["ALL"], "add": ["CHOWN", "DAC_OVERRIDE"]}));
    assert!(security["privileged"].is_null() && security["readOnlyRootFilesystem"] == true);

    let mut args = items(&pod["containers"][0]["args"]).iter().map(text);
    let standby = testbed::yaml(args.find_map(|word| word.strip_prefix("--standby-pod=")).unwrap());
    assert!(standby["spec"]["serviceAccountName"].is_null() && standby["spec"]["volumes"] == pod["volumes"]);
    cluster.post("/api/v1/namespaces/kube-system/pods?dryRun=All", &standby).success();

    let agent =
        Account { cluster: cluster.clone(), namespace: "desiredconfig".into(), name: "desiredconfig-agent".into() };
    eventually("its role holds", || agent.may("get", "pods", "kube-system"));
    for (verb, resource, namespace) in [
        ("list", "pods", "kube-system"),
        ("create", "pods", "kube-system"),
        ("get", "pods", "default"),
        ("get", "configmaps", "kube-system"),
        ("get", "secrets", "kube-system"),
        ("get", "nodes", ""),
        ("get", "desiredconfigs.desiredconfig.dev", "desiredconfig"),
    ] {
        assert!(!agent.may(verb, resource, namespace), "{verb} {resource}");
    }
}

#[test]
fn the_agent_can_do_without_its_daemon_set_but_not_in_a_restricted_installation() {
    let template = |values: &str| {
        let mut helm = Command::new(tool("helm"));
        run(helm.env("KUBECONFIG", "/dev/null").arg("template").arg(chart()).args(["--set", values]), "")
    };
    let manifests = template("agent.enabled=true,agent.daemonSet=false,admissionPolicy.enabled=false").success();
    assert!(!manifests.contains("kind: DaemonSet") && manifests.contains("only the operator gives orders"));
    assert!(!template("agent=null").success().contains("desiredconfig-static-pods"));
    for values in ["agent.enabled=true,readOnly=true", "agent.enabled=true,watchNamespaces={shop}"] {
        assert!(template(values).stderr.contains("root on nodes"), "{values}");
    }
}

#[test]
fn the_agent_is_opt_in_works_with_its_least_rights_and_answers_only_for_its_own_node() {
    let cluster = &Cluster::start();
    let release = Release::install(cluster, "desiredconfig", &[]);
    let (operator, pool) = (release.operator().start(), Pool::start(cluster, "chart", 2));
    let config = Config::new(&operator, "desiredconfig", "flags");
    assert_eq!(cluster.get(DAEMONSET).code, 404);
    config.set(json!({"mode": "Observe"})).set(pool.flags(json!({"v": 4}))).wait_for("Drifted");
    config.set(json!({"mode": null})).wait_condition("Stalled", "True", "agent.enabled=true");

    release.deploy("upgrade", &chart(), &["agent.enabled=true"]);
    check_daemon_set(cluster);
    config.reconcile();
    wait_said(&config, "chart-0", "no agent runs there");
    eventually("not even an administrator gives orders", || !may_write(cluster, json!({"order": "{}"})));

    let tokens = [0, 1].map(|number| token(cluster, &pool.nodes[number].name));
    let [first, second] = tokens.each_ref().map(|token| Client::new(&cluster.url(), &cluster.certificate().pem, token));
    let start = |number: usize, recover_after| {
        let node = &pool.nodes[number];
        node.start_agent_as(
            &cluster.write_kubeconfig(&node.name, &cluster.url(), &tokens[number], "default"),
            recover_after,
        );
    };
    start(0, "5m");
    eventually("the first file is written", || pool.nodes[0].has("--v=4"));
    // This keeps the order on the board.
    pool.nodes[0].kill_agent();
    for (client, data, is_allowed) in [
        (&first, json!({"report": "{}"}), true),
        (&first, json!({"order": "{}"}), false),
        (&first, json!({"node": "chart-1"}), false),
        (&first, json!({"notes": null}), false),
        (&first, json!({"agent.chart-1": ""}), false),
        (&second, json!({"agent.chart-1": ""}), true),
        (&second, json!({"agent.chart-0": null}), false),
        (&second, json!({"report": "{}"}), false),
    ] {
        assert_eq!(may_write(client, data.clone()), is_allowed, "{data}");
    }
    // An agent that is no pod has its node in its name.
    for (node, is_allowed) in [("chart-0", true), ("chart-1", false)] {
        let user = format!("--as=desiredconfig:agent:{node}");
        let patch = ["patch", "-n=kube-system", "configmap/desiredconfig-static-pods", "--dry-run=server"];
        let more = [&user, "--as-group=desiredconfig:agents", "--type=merge", r#"--patch={"data": {"report": "{}"}}"#];
        let output = cluster.try_kubectl(&[patch, more].concat(), "");
        assert!(if is_allowed { output.ok() } else { output.stderr.contains("only the operator") }, "{output:?}");
    }
    (0..2).for_each(|number| start(number, "20s"));
    config.wait_for("Ready");
    assert!(pool.nodes.iter().all(|node| node.has("--v=4")));
    pool.assert_was_careful();
}
