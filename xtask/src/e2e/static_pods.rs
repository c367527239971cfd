//! A second, real API server as kubeadm's static pod, whose file the agent changes and restores.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{
    Cluster, TempFolder, WAIT_TIMEOUT, eventually, eventually_eq, eventually_within, items, project_root, text, tool,
};

use super::{image, node, sandbox::NODE_ADDRESS, scenario::helm};

const CONFIG: &str = "/apis/desiredconfig.dev/v1/namespaces/desiredconfig/desiredconfigs/apiserver-webhook";
const FILE: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const FLAG: &str = "--authentication-token-webhook-cache-ttl=30s";
const RECOVER_AFTER: Duration = Duration::from_secs(90);
const LONG_TIMEOUT: Duration = Duration::from_secs(6 * WAIT_TIMEOUT.as_secs());

pub fn run(node: &mut node::Node) {
    let cluster = &node.cluster.clone();
    start_pod(cluster);
    install_agent(cluster);
    let original = file();
    add_flags(cluster);
    run_again(cluster);
    restore_bad_flag(cluster);
    restore_after_reboot(node);
    cluster.delete(CONFIG).success();
    eventually_within(LONG_TIMEOUT, "the config is gone", || cluster.get(CONFIG).code == 404);
    assert_eq!(file(), original);
    assert!(is_ready(&mirror(cluster)) && !has_flag(&mirror(cluster), FLAG));
    assert_eq!(fs::read_dir(node::MANIFESTS).expect("the folder is there").count(), 1);
    println!("The config was deleted: the file is kubeadm's again, byte for byte, and its pod is Ready");
}

fn file() -> String {
    fs::read_to_string(FILE).expect("the file is there")
}

fn mirror(cluster: &Cluster) -> Value {
    cluster.get(&format!("/api/v1/namespaces/kube-system/pods/kube-apiserver-{}", node::NAME)).body
}

fn has_flag(pod: &Value, flag: &str) -> bool {
    items(&pod["spec"]["containers"][0]["command"]).iter().any(|word| word == flag)
}

/// Returns the condition's message, if the condition is True.
fn message_if_true<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    let is_true = |condition: &&Value| condition["type"] == kind && condition["status"] == "True";
    items(&object["status"]["conditions"]).iter().find(is_true).map(|condition| text(&condition["message"]))
}

fn is_ready(object: &Value) -> bool {
    message_if_true(object, "Ready").is_some()
}

/// Waits until the condition is True, and gives its message. Prints the node's steps on the way.
fn wait_for(cluster: &Cluster, kind: &str) -> String {
    let started = Instant::now();
    let mut step = String::new();
    let mut message = None;
    eventually_within(LONG_TIMEOUT, &format!("the config is {kind}"), || {
        let config = cluster.get(CONFIG).success();
        let now = text(&config["status"]["resources"][0]["message"]);
        if !now.is_empty() && now != step {
            println!("  {:5.1} s  {now}", started.elapsed().as_secs_f64());
            now.clone_into(&mut step);
        }
        let is_current = config["status"]["observedGeneration"] == config["metadata"]["generation"];
        if is_current {
            message = message_if_true(&config, kind).map(str::to_owned);
        }
        message.is_some()
    });
    message.unwrap_or_default()
}

/// Has kubeadm start the second API server. It shares the cluster's etcd, under a prefix of its own.
fn start_pod(cluster: &Cluster) {
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": NODE_ADDRESS}, "nodeRegistration": {"name": node::NAME},
    });
    let settings = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration",
        "kubernetesVersion": image::kubeadm_version(), "imageRepository": image::REPOSITORY,
        "etcd": {"external": {"endpoints": [cluster.etcd_url()]}},
        "apiServer": {"extraArgs": [{"name": "etcd-prefix", "value": "/static"}]},
    });
    let scratch = TempFolder::new("kubeadm");
    let config = scratch.write("kubeadm.yaml", format!("{init}\n---\n{settings}\n"));
    for phase in [["certs", "all"], ["control-plane", "apiserver"]] {
        testbed::run(
            Command::new(tool("kubeadm")).args(["init", "phase"]).args(phase).arg("--config").arg(&config),
            "",
        )
        .success();
    }
    eventually_within(LONG_TIMEOUT, "kubeadm's API server is Ready", || is_ready(&mirror(cluster)));
    println!("kubeadm wrote kube-apiserver.yaml, and its pod is Ready");
}

fn agent(cluster: &Cluster) -> Value {
    let path = "/api/v1/namespaces/desiredconfig/pods?labelSelector=app.kubernetes.io/name%3Ddesiredconfig-agent";
    cluster.get(path).success()["items"][0].clone()
}

fn install_agent(cluster: &Cluster) {
    let level = "pod-security.kubernetes.io/enforce=privileged";
    cluster.kubectl(&["label", "--overwrite", "namespace", "desiredconfig", level]);
    cluster.kubectl(&["label", "node", node::NAME, "node-role.kubernetes.io/control-plane="]);
    let values = format!("--set=agent.enabled=true,agent.recoverAfter={}s", RECOVER_AFTER.as_secs());
    helm(cluster, &["upgrade", "desiredconfig", "charts/desiredconfig", "--reuse-values", &values]);
    eventually("the agent runs", || is_ready(&agent(cluster)));
}

fn apply_example(cluster: &Cluster) {
    let example = project_root().join("examples/static-pods.yaml");
    cluster.kubectl(&["-n=desiredconfig", "apply", "-f", &example.to_string_lossy()]);
}

fn add_flags(cluster: &Cluster) {
    let webhook = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "webhook",
        "clusters": [{"name": "webhook", "cluster": {"server": "https://127.0.0.1:8443/authenticate"}}],
        "contexts": [{"name": "webhook", "context": {"cluster": "webhook"}}],
    });
    fs::create_dir("/etc/kubernetes/webhook").expect("the sandbox has its own /etc");
    fs::write("/etc/kubernetes/webhook/authentication.yaml", webhook.to_string()).expect("the folder is there");
    apply_example(cluster);
    wait_for(cluster, "Ready");
    let pod = mirror(cluster);
    assert!(is_ready(&pod) && has_flag(&pod, FLAG), "the config is Ready too early: {pod}");
    println!("examples/static-pods.yaml: the API server runs with the two webhook flags and their volume");
}

fn run_again(cluster: &Cluster) {
    let state = || {
        let file = fs::metadata(FILE).expect("the file is there");
        let pod = mirror(cluster);
        (
            file.ino(),
            file.modified().expect("Linux records the time"),
            pod["status"]["containerStatuses"][0]["containerID"].clone(),
        )
    };
    let before = state();
    apply_example(cluster);
    let request = json!({"metadata": {"annotations": {"desiredconfig.dev/reconcile-requested-at": "again"}}});
    cluster.merge(CONFIG, &request).success();
    eventually_eq("the request", || cluster.get(CONFIG).body["status"]["lastHandledReconcileAt"].clone(), "again");
    testbed::consistently("nothing changes", || state() == before && is_ready(&cluster.get(CONFIG).body));
    println!("A second run wrote no file and restarted nothing");
}

/// The kubelet starts no DaemonSet's pod while it reaches no API server, so only the standby can restore the file.
fn restore_after_reboot(node: &mut node::Node) {
    let cluster = &node.cluster.clone();
    let good = file();
    let request = json!({"metadata": {"annotations": {"desiredconfig.dev/reconcile-requested-at": "before a reboot"}}});
    cluster.merge(CONFIG, &request).success();
    eventually("the bad flag is written again", || file().contains("--no-such-flag"));
    let written = Instant::now();
    cluster.stop_apiserver();
    node.reboot();
    eventually_within(LONG_TIMEOUT, "the file is restored", || file() == good);
    println!("A bad flag was taken back after {:.0?}, with no API server and a reboot", written.elapsed());
    eventually("the standby has removed its file", || {
        fs::read_dir(node::MANIFESTS).is_ok_and(|files| files.count() == 1)
    });
    cluster.start_apiserver();
    eventually_within(LONG_TIMEOUT, "the config says what the standby did", || {
        message_if_true(&cluster.get(CONFIG).body, "Stalled")
            .is_some_and(|message| message.contains("agent did not run"))
    });
    eventually_within(LONG_TIMEOUT, "the earlier pod is back", || {
        is_ready(&mirror(cluster)) && has_flag(&mirror(cluster), FLAG)
    });
    println!("The config is Stalled, and the earlier pod is Ready");
}

fn restore_bad_flag(cluster: &Cluster) {
    let good = file();
    let container = text(&agent(cluster)["status"]["containerStatuses"][0]["containerID"]).replace("containerd://", "");
    let typo = json!([{"op": "add", "path": "/spec/staticPods/0/options/set/no-such-flag", "value": true}]);
    cluster.call("PATCH", CONFIG, testbed::JSON_PATCH, &typo).success();
    eventually("the bad flag is written", || file().contains("--no-such-flag"));
    let written = Instant::now();
    cluster.stop_apiserver();
    testbed::run(node::ctr().args(["tasks", "kill", "--signal=SIGKILL", &container]), "").success();
    eventually_within(LONG_TIMEOUT, "the file is restored", || file() == good);
    println!("A bad flag was taken back after {:.0?}, with no API server and a killed agent", written.elapsed());
    cluster.start_apiserver();
    let message = wait_for(cluster, "Stalled");
    assert!(message.contains(node::NAME) && message.contains("restored"), "{message}");
    eventually_within(LONG_TIMEOUT, "the earlier pod is back", || {
        is_ready(&mirror(cluster)) && has_flag(&mirror(cluster), FLAG)
    });
    assert_eq!(file(), good);
    println!("The config is Stalled, and the earlier pod is Ready");
}
