//! A control plane with one real node: containerd, the kubelet and kube-proxy.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Cluster, Process, TempFolder, WAIT_TIMEOUT, items, tool, wait_until};

use super::image::BUSYBOX_IMAGE;
use super::sandbox::{BRIDGE, NODE_ADDRESS, POD_RANGE, SERVICE_RANGE};
use crate::cargo;

pub const NAME: &str = "node-1";
pub const MANIFESTS: &str = "/etc/kubernetes/manifests";
pub const BRIDGE_PLUGIN: &str = "/usr/lib/cni/bridge";

const SOCKET: &str = "/run/containerd/containerd.sock";
/// The first address of the Service range, at which pods find the API server.
const API_SERVICE: &str = "10.96.0.1";

pub fn ctr() -> Command {
    let mut ctr = Command::new("ctr");
    ctr.args(["--address", SOCKET, "--namespace=k8s.io"]);
    ctr
}

pub struct Node {
    daemons: Vec<Process>,
    kubelet_pid: Option<u32>,
    folder: TempFolder,
    pub cluster: Cluster,
}

impl Node {
    /// Returns once the node is Ready, with these image archives loaded.
    pub fn start(images: &[PathBuf]) -> Result<Self> {
        println!("Starting a control plane and a node");
        let cluster = Cluster::builder()
            .controllers()
            .real_nodes()
            .server_name(API_SERVICE)
            .apiserver_flag("--bind-address=0.0.0.0")
            .apiserver_flag(format!("--advertise-address={NODE_ADDRESS}"))
            .apiserver_flag(format!("--service-cluster-ip-range={SERVICE_RANGE}"))
            .apiserver_flag("--endpoint-reconciler-type=lease")
            .apiserver_flag("--kubelet-preferred-address-types=InternalIP")
            .start();
        let mut node = Self { daemons: Vec::new(), kubelet_pid: None, folder: TempFolder::new("node"), cluster };
        node.start_containerd();
        node.wait("containerd", |_| Path::new(SOCKET).exists())?;
        for image in images {
            cargo::output(ctr().args(["images", "import"]).arg(image))?;
        }
        std::fs::create_dir_all(MANIFESTS)?;
        node.start_kubelet();
        node.start_proxy();
        node.wait("the node", |cluster| {
            let node = cluster.get(&format!("/api/v1/nodes/{NAME}")).body;
            let ready = |condition: &serde_json::Value| condition["type"] == "Ready" && condition["status"] == "True";
            items(&node["status"]["conditions"]).iter().any(ready) && items(&node["spec"]["taints"]).is_empty()
        })?;
        Ok(node)
    }

    fn wait(&mut self, what: &str, ready: impl Fn(&Cluster) -> bool) -> Result<()> {
        let mut ended = || self.daemons.iter_mut().any(|daemon| daemon.exited().is_some());
        let started = wait_until(3 * WAIT_TIMEOUT, || ended() || ready(&self.cluster)) && !ended();
        ensure!(started, "{what} did not start\n{}", self.logs());
        Ok(())
    }

    fn logs(&self) -> String {
        self.daemons.iter().map(|daemon| daemon.tail(15)).collect::<Vec<_>>().join("\n\n")
    }

    fn spawn(&mut self, command: &mut Command) {
        let program = Path::new(command.get_program()).file_name().unwrap_or_default();
        let log = self.folder.path().join(program).with_extension("log");
        self.daemons.push(Process::spawn(command, log));
    }

    fn start_containerd(&mut self) {
        let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [{
            "type": "bridge", "bridge": BRIDGE, "isGateway": true,
            "ipam": {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]},
        }]});
        self.folder.write("cni/pods.conflist", network.to_string());
        let config = format!(
            r#"version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{BUSYBOX_IMAGE}"
            restrict_oom_score_adj = true
            cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{}/cni" }}"#,
            self.folder.path().display(),
        );
        let config = self.folder.write("containerd.toml", config);
        self.spawn(self.cluster.command("containerd").arg("--config").arg(config));
    }

    fn start_kubelet(&mut self) {
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{SOCKET}"), "staticPodPath": MANIFESTS,
            "cgroupDriver": "cgroupfs", "failCgroupV1": false, "failSwapOn": false, "protectKernelDefaults": true,
            // These two would otherwise need CAP_SYS_RESOURCE, which root in a container lacks.
            "oomScoreAdj": 0, "maxOpenFiles": 20000,
            "resolvConf": "", "imageGCHighThresholdPercent": 100, "volumePluginDir": "/var/lib/kubelet/plugins-exec",
            // Only the sandbox can reach it.
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
        });
        let config = self.folder.write("kubelet.json", config.to_string());
        let mut kubelet = self.component("kubelet");
        self.spawn(kubelet.args(["--node-ip", NODE_ADDRESS, "--config"]).arg(config));
        self.kubelet_pid = self.daemons.last().map(Process::pid);
    }

    /// Ends the kubelet and every container, and starts a kubelet that remembers no pod, as a reboot does.
    pub fn reboot(&mut self) {
        let kubelet = self.daemons.iter().position(|daemon| Some(daemon.pid()) == self.kubelet_pid);
        drop(self.daemons.remove(kubelet.expect("the kubelet was started")));
        for task in testbed::run(ctr().args(["tasks", "list", "--quiet"]), "").success().lines() {
            // A task may have ended by itself since the list.
            testbed::run(ctr().args(["tasks", "kill", "--all", "--signal=SIGKILL", task]), "");
        }
        testbed::eventually("no container runs", || {
            !testbed::run(ctr().args(["tasks", "list"]), "").success().contains("RUNNING")
        });
        self.start_kubelet();
    }

    fn start_proxy(&mut self) {
        let mut proxy = self.component("kube-proxy");
        proxy.args(["--proxy-mode=iptables", "--oom-score-adj=0"]);
        // Zero leaves the machine's connection tracking as it is.
        proxy.args(
            ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"]
                .map(|setting| format!("--conntrack-{setting}=0")),
        );
        self.spawn(&mut proxy);
    }

    fn component(&self, program: &str) -> Command {
        let mut command = self.cluster.command(tool(program));
        command.args(["--hostname-override", NAME, "--kubeconfig"]).arg(self.cluster.kubeconfig());
        command
    }
}

impl Drop for Node {
    /// The logs go with the sandbox, so a failure must show them now.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.logs());
            let operator_logs = ["logs", "--namespace=desiredconfig", "--selector=app.kubernetes.io/name", "--tail=20"];
            for args in [&["get", "events,pods", "--all-namespaces"][..], &["get", "dcfg", "-A"], &operator_logs] {
                eprintln!("{}", self.cluster.try_kubectl(args, "").stdout);
            }
        }
    }
}
