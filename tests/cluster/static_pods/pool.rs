//! Nodes whose folders hold what `kubeadm init phase control-plane` writes, and a stand-in for their kubelets.
//!
//! It mirrors each file as a kubelet does, and runs nothing. A pod is Ready a moment after its file has changed, unless
//! it has the flag `--broken`, lacks one that its node needs, or its node is held.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde_json::{Value, json};
use testbed::{Client, Cluster, JSON, MERGE_PATCH, Process, TempFolder, eventually, items, run, text, tool, yaml};

use crate::BINARY;

const PODS: &str = "/api/v1/namespaces/kube-system/pods";
const STARTING: Duration = Duration::from_millis(300);
const COMPONENTS: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// The files of [`COMPONENTS`], for this version of Kubernetes.
pub fn kubeadm(version: &str) -> [String; 3] {
    let folder = TempFolder::new("kubeadm");
    let mut kubeadm = Command::new(tool("kubeadm"));
    kubeadm.env_clear().env("KUBEADM_INIT_DRYRUN_DIR", folder.path());
    // Given these two, it looks nothing up. The address only goes into the files.
    kubeadm.args(["init", "phase", "control-plane", "all", "--dry-run", "--apiserver-advertise-address=192.0.2.10"]);
    run(kubeadm.args(["--kubernetes-version", version]), "").success();
    COMPONENTS.map(|name| fs::read_to_string(folder.path().join(format!("{name}.yaml"))).unwrap())
}

pub static INSTALLED: LazyLock<[String; 3]> = LazyLock::new(|| kubeadm("v1.34.0"));

pub struct Pool {
    name: String,
    pub nodes: Arc<[Node]>,
    faults: Arc<Mutex<BTreeSet<String>>>,
}

pub struct Node {
    pub name: String,
    cluster: Cluster,
    folder: TempFolder,
    agent: Mutex<Option<Process>>,
    is_held: Mutex<bool>,
    /// The API server is not Ready without this flag.
    pub needed_flag: Mutex<&'static str>,
    pods: Mutex<HashMap<&'static str, Running>>,
}

struct Running {
    pod: Value,
    since: Instant,
    starts: usize,
    is_up: bool,
    /// `is_up` as the mirror pod has it, once there is one.
    shown: Option<bool>,
}

impl Pool {
    /// The nodes `NAME-0`, `NAME-1`, … with the label `pool=NAME`. Returns once all their pods are Ready.
    pub fn start(cluster: &Cluster, name: &str, nodes: usize) -> Self {
        let nodes = (0..nodes).map(|number| Node::new(cluster, name, number)).collect();
        let pool = Self { name: name.into(), nodes, faults: Arc::default() };
        eventually("the pods are Ready", || {
            pool.nodes.iter().for_each(Node::tend);
            pool.nodes.iter().all(Node::is_up)
        });
        let (nodes, faults) = (Arc::downgrade(&pool.nodes), pool.faults.clone());
        thread::spawn(move || {
            while let Some(nodes) = nodes.upgrade() {
                nodes.iter().for_each(Node::tend);
                let down: Vec<_> = nodes.iter().filter(|node| !node.is_up()).map(|node| &node.name).collect();
                faults.lock().extend((down.len() > 1).then(|| format!("{down:?} were down at once")));
                let strays = nodes.iter().flat_map(Node::strays).filter(|name| !name.starts_with('.'));
                faults.lock().extend(strays.map(|name| format!("a kubelet would have read {name}")));
                thread::sleep(Duration::from_millis(50));
            }
        });
        pool
    }

    pub fn start_agents(&self) {
        self.nodes.iter().for_each(|node| node.start_agent("20s"));
    }

    /// An entry that sets these flags.
    pub fn entry(&self, pod: &str, flags: Value) -> Value {
        json!({"name": pod, "nodeSelector": {"pool": self.name}, "options": {"container": pod, "set": flags}})
    }

    /// A spec that sets these flags on the API server.
    pub fn flags(&self, flags: Value) -> Value {
        json!({"staticPods": [self.entry("kube-apiserver", flags)]})
    }

    /// How often each node's API server has restarted.
    pub fn restarts(&self) -> Vec<usize> {
        self.nodes.iter().map(|node| node.pods.lock()["kube-apiserver"].starts - 1).collect()
    }

    pub fn is_as_installed(&self) -> bool {
        self.nodes.iter().all(|node| COMPONENTS.map(|pod| node.read(pod)) == *INSTALLED)
    }

    /// No two nodes were ever down at once, and the folders hold nothing but kubeadm's three files.
    #[track_caller]
    pub fn assert_was_careful(&self) {
        assert_eq!(*self.faults.lock(), BTreeSet::new());
        assert_eq!(self.nodes.iter().flat_map(Node::strays).collect::<Vec<_>>(), [""; 0]);
    }
}

impl Node {
    fn new(cluster: &Cluster, pool: &str, number: usize) -> Self {
        let (name, folder) = (format!("{pool}-{number}"), TempFolder::new("node"));
        for (pod, text) in COMPONENTS.iter().zip(&*INSTALLED) {
            folder.write(&format!("manifests/{pod}.yaml"), text);
        }
        cluster.post("/api/v1/nodes", &json!({"metadata": {"name": name, "labels": {"pool": pool}}})).success();
        let (agent, is_held, needed_flag, pods) = Default::default();
        Self { name, cluster: cluster.clone(), folder, agent, is_held, needed_flag, pods }
    }

    pub fn manifests(&self) -> PathBuf {
        self.folder.path().join("manifests")
    }

    pub fn path(&self, pod: &str) -> PathBuf {
        self.manifests().join(format!("{pod}.yaml"))
    }

    pub fn read(&self, pod: &str) -> String {
        fs::read_to_string(self.path(pod)).unwrap_or_default()
    }

    /// As an installer does, in one step.
    pub fn write(&self, pod: &str, text: &str) {
        fs::rename(self.folder.write("new", text), self.path(pod)).unwrap();
    }

    /// Changes whenever the API server's file is written.
    pub fn stamp(&self) -> (u64, SystemTime) {
        let file = fs::metadata(self.path("kube-apiserver")).unwrap();
        (file.ino(), file.modified().unwrap())
    }

    /// The API server's, as its file has it.
    pub fn container(&self) -> Value {
        yaml(&self.read("kube-apiserver"))["spec"]["containers"][0].clone()
    }

    pub fn has(&self, flag: &str) -> bool {
        items(&self.container()["command"]).iter().any(|word| word == flag)
    }

    pub fn is_up(&self) -> bool {
        self.pods.lock().values().all(|running| running.is_up)
    }

    /// While it is held, its API server is not Ready.
    pub fn hold(&self, is_held: bool) {
        *self.is_held.lock() = is_held;
        self.tend();
    }

    pub fn start_agent(&self, recover_after: &str) {
        self.start_agent_as(&self.cluster.kubeconfig(), recover_after);
    }

    /// Kills the one that runs.
    pub fn start_agent_as(&self, kubeconfig: &Path, recover_after: &str) {
        self.start(self.agent_command().env("KUBECONFIG", kubeconfig).args(["--recover-after", recover_after]));
    }

    /// Kills the agent that runs, and runs this command in its place.
    pub fn start(&self, agent: &mut Command) {
        self.kill_agent();
        *self.agent.lock() = Some(Process::spawn(agent, self.folder.path().join("agent.log")));
    }

    pub fn agent_command(&self) -> Command {
        self.command(&["--node", &self.name])
    }

    /// Returns `desiredconfig agent` for this node's folders.
    pub fn command(&self, flags: &[&str]) -> Command {
        let mut agent = self.cluster.command(BINARY);
        agent.arg("agent").args(flags).arg("--manifests").arg(self.manifests());
        agent.arg("--state").arg(self.folder.path().join("state"));
        agent
    }

    pub fn agent_state(&self) -> Value {
        yaml(&fs::read_to_string(self.folder.path().join("state/state.json")).unwrap())
    }

    pub fn kill_agent(&self) {
        self.agent.lock().take();
    }

    fn strays(&self) -> Vec<String> {
        let names =
            fs::read_dir(self.manifests()).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        names.filter(|name| COMPONENTS.iter().all(|pod| *name != format!("{pod}.yaml"))).collect()
    }

    /// A file that does not parse leaves its pod running.
    fn tend(&self) {
        let mut pods = self.pods.lock();
        for name in COMPONENTS {
            let Ok(pod) = serde_saphyr::from_str::<Value>(&self.read(name)) else { continue };
            if pod["kind"] == "Pod" && pods.get(name).is_none_or(|running| running.pod != pod) {
                let starts = pods.get(name).map_or(0, |running| running.starts) + 1;
                pods.insert(name, Running { pod, since: Instant::now(), starts, is_up: false, shown: None });
            }
            let Some(running) = pods.get_mut(name) else { continue };
            let command = running.pod["spec"]["containers"][0]["command"].to_string();
            let lacks_a_flag = name == "kube-apiserver" && !command.contains(*self.needed_flag.lock());
            let is_broken = command.contains("--broken") || lacks_a_flag;
            let is_held = name == "kube-apiserver" && *self.is_held.lock();
            running.is_up = !is_broken && !is_held && running.since.elapsed() > STARTING;
            if running.shown != Some(running.is_up) {
                self.mirror(&self.cluster, running);
            }
        }
    }

    /// Gives up at the first failure, and the next round tries again.
    fn mirror(&self, client: &Client, running: &mut Running) -> Option<()> {
        let (mut pod, mut hasher) = (running.pod.clone(), DefaultHasher::new());
        let name = format!("{}-{}", text(&pod["metadata"]["name"]), self.name);
        let call = |method, path: &str, kind, body: &Value| client.try_call(method, path, kind, body).ok();
        if running.shown.is_none() {
            pod.to_string().hash(&mut hasher);
            let hash = format!("{:x}", hasher.finish());
            for (key, value) in [("hash", &*hash), ("mirror", &hash), ("source", "file")] {
                pod["metadata"]["annotations"][format!("kubernetes.io/config.{key}")] = value.into();
            }
            (pod["metadata"]["name"], pod["spec"]["nodeName"]) = (name.as_str().into(), self.name.as_str().into());
            pod["spec"]["tolerations"] = json!([{"operator": "Exists", "effect": "NoExecute"}]);
            call("DELETE", &format!("{PODS}/{name}"), JSON, &json!({"gracePeriodSeconds": 0}))?;
            call("POST", &format!("{PODS}?fieldManager=kubelet"), JSON, &pod)?.ok().then_some(())?;
        }
        let ready = json!([{"type": "Ready", "status": if running.is_up { "True" } else { "False" }}]);
        let status = json!({"status": {"phase": "Running", "conditions": ready}});
        call("PATCH", &format!("{PODS}/{name}/status"), MERGE_PATCH, &status)?.ok().then_some(())?;
        running.shown = Some(running.is_up);
        Some(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for node in self.nodes.iter() {
            if let Some(agent) = node.agent.lock().take().filter(|_| thread::panicking()) {
                eprintln!("the agent of {}:\n{}", node.name, agent.tail(15));
            }
            // An order that it left half done would hold up every other test.
            let _ = node.cluster.try_call("DELETE", &format!("/api/v1/nodes/{}", node.name), JSON, &Value::Null);
        }
    }
}
