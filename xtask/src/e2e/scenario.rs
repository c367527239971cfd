//! What a platform engineer and a tenant do on their first day, with every claim checked.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{Cluster, WAIT_TIMEOUT, eventually, eventually_eq, eventually_within, items, project_root, text, tool};

use super::{image::BUSYBOX_IMAGE, node};

const CONFIG: &str = "/apis/desiredconfig.dev/v1/namespaces/shop/desiredconfigs/agent";
const SETTINGS: &str = "/api/v1/namespaces/shop/configmaps/settings";
const DAEMONSET: &str = "/apis/apps/v1/namespaces/shop/daemonsets/agent";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/desiredconfig/leases/desiredconfig";
const PRE_STOP: Duration = Duration::from_secs(15);

pub fn run(cluster: &Cluster) {
    install(cluster);
    apply(cluster, "1");
    eventually_within(3 * WAIT_TIMEOUT, "the config is Ready", || ready(cluster)["status"] == "True");
    println!("A tenant's config is Ready: {}", text(&ready(cluster)["message"]));
    correct_drift(cluster);
    roll(cluster);
    change_leader(cluster);
    correct_drift(cluster);
}

pub fn helm(cluster: &Cluster, args: &[&str]) {
    let mut helm = cluster.command(tool("helm"));
    testbed::run(helm.current_dir(project_root()).args(args).args(["--namespace=desiredconfig", "--wait"]), "")
        .success();
}

fn install(cluster: &Cluster) {
    cluster.namespace("desiredconfig");
    cluster.kubectl(&["label", "namespace", "desiredconfig", "pod-security.kubernetes.io/enforce=restricted"]);
    helm(cluster, &["install", "desiredconfig", "charts/desiredconfig"]);
    let deployment = "/apis/apps/v1/namespaces/desiredconfig/deployments/desiredconfig";
    eventually_eq("ready replicas", || cluster.get(deployment).body["status"]["readyReplicas"].clone(), 2);
    println!("helm install: two replicas are ready under the restricted Pod Security Standard");
    cluster.namespace("shop");
    cluster.kubectl(&["-n=shop", "create", "serviceaccount", "deployer"]);
    cluster.kubectl(&[
        "-n=shop",
        "create",
        "rolebinding",
        "deployer",
        "--clusterrole=edit",
        "--serviceaccount=shop:deployer",
    ]);
}

fn apply(cluster: &Cluster, version: &str) {
    let pod = json!({
        "metadata": {"labels": {"app": "agent", "version": version}},
        "spec": {"terminationGracePeriodSeconds": PRE_STOP.as_secs() + 2, "containers": [{
            "name": "agent", "image": BUSYBOX_IMAGE,
            "lifecycle": {"preStop": {"exec": {"command": ["/busybox", "sleep", PRE_STOP.as_secs().to_string()]}}},
        }]},
    });
    cluster.apply(json!({
        "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "agent", "namespace": "shop"},
        "spec": {"serviceAccountName": "deployer", "resources": [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"mode": "live"}},
            {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {
                "selector": {"matchLabels": {"app": "agent"}}, "template": pod,
                // With a surge, the new pod is ready while the old one still runs its hook.
                "updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            }},
        ]},
    }));
}

/// Returns the Ready condition, or null unless it is of the current generation.
fn ready(cluster: &Cluster) -> Value {
    let config = cluster.get(CONFIG).success();
    let current = |condition: &&Value| {
        condition["type"] == "Ready" && condition["observedGeneration"] == config["metadata"]["generation"]
    };
    items(&config["status"]["conditions"]).iter().find(current).cloned().unwrap_or_default()
}

fn correct_drift(cluster: &Cluster) {
    let corrections = || items(&cluster.get(CONFIG).body["status"]["corrections"]).to_vec();
    let before = corrections().len();
    let edited = Instant::now();
    cluster.merge(&format!("{SETTINGS}?fieldManager=kubectl-edit"), &json!({"data": {"mode": "debug"}})).success();
    eventually_eq("the edited field", || cluster.get(SETTINGS).body["data"]["mode"].clone(), "live");
    let took = edited.elapsed();
    eventually_eq("corrections in the status", || corrections().len(), before + 1);
    assert_eq!(corrections()[0]["drift"][0]["manager"], "kubectl-edit");
    let path = format!("/api/v1/namespaces/desiredconfig/pods/{}:8080/proxy/metrics", leader(cluster));
    let counted = |line: &str| line.starts_with("desiredconfig_drift_corrections_total{") && line.ends_with(" 1");
    eventually("the leader's metrics count it", || text(&cluster.get(&path).body).lines().any(counted));
    println!("A hand edit was put back within {took:.0?}, and shows in the status and in the leader's metrics");
}

fn roll(cluster: &Cluster) {
    let pods = |version| {
        let path = format!("/api/v1/namespaces/shop/pods?labelSelector=version%3D{version}");
        items(&cluster.get(&path).success()["items"]).to_vec()
    };
    let started = Instant::now();
    apply(cluster, "2");
    let mut message = String::new();
    let mut node_named = false;
    eventually_within(3 * WAIT_TIMEOUT, "the rollout ends", || {
        // In this order, an old pod that is seen was there when the condition was read.
        let condition = ready(cluster);
        let old = pods(1);
        let done = condition["status"] == "True";
        // The kubelet reports the last phase once every container has exited, and removes the record a moment later.
        let has_ended = |pod: &Value| matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
        assert!(!done || old.iter().all(has_ended), "the config is Ready while an old pod still runs: {old:?}");
        if !condition.is_null() && condition["message"] != message {
            message = text(&condition["message"]).to_owned();
            println!("  {:5.1} s  Ready={}  {message}", started.elapsed().as_secs_f64(), text(&condition["status"]));
        }
        node_named |= message.contains(node::NAME) && message.contains("terminating");
        done
    });
    assert!(started.elapsed() > PRE_STOP, "the preStop hook did not run");
    assert!(node_named, "no message named the node with the terminating pod");
    assert_eq!(pods(2)[0]["status"]["phase"], "Running");
    println!(
        "The DaemonSet rolled, and the config was not Ready until the old pod's {PRE_STOP:?} preStop hook had ended"
    );
}

/// Returns the name of the pod that holds the Lease, which is empty if none does.
fn leader(cluster: &Cluster) -> String {
    let lease = cluster.get(LEASE).success();
    text(&lease["spec"]["holderIdentity"]).split('_').next().unwrap_or_default().to_owned()
}

fn change_leader(cluster: &Cluster) {
    let old = leader(cluster);
    let deleted = Instant::now();
    cluster.delete(&format!("/api/v1/namespaces/desiredconfig/pods/{old}")).success();
    eventually("another pod leads", || ![old.as_str(), ""].contains(&leader(cluster).as_str()));
    let took = deleted.elapsed();
    assert!(took < Duration::from_secs(10), "the Lease was left to expire: the takeover took {took:?}");
    println!("The leader's pod was deleted, and the standby led after {took:.1?}");
    // An edit made before the new leader's first pass would be put back too, but this way it is its watch that is tested.
    cluster.kubectl(&["-n=shop", "annotate", "dcfg/agent", "desiredconfig.dev/reconcile-requested-at=takeover"]);
    eventually_eq(
        "the handled request",
        || cluster.get(CONFIG).body["status"]["lastHandledReconcileAt"].clone(),
        "takeover",
    );
}

pub fn uninstall(cluster: &Cluster) {
    helm(cluster, &["uninstall", "desiredconfig"]);
    eventually("the operator's pods are gone", || {
        items(&cluster.get("/api/v1/namespaces/desiredconfig/pods").success()["items"]).is_empty()
    });
    for path in [CONFIG, SETTINGS, DAEMONSET] {
        assert!(cluster.get(path).success()["metadata"]["deletionTimestamp"].is_null(), "{path} is being deleted");
    }
    println!("helm uninstall: the operator is gone; the config and its objects are still there");
}
