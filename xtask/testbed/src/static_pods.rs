//! The files of a simulated node: its static pods, and the state of its agent.
//!
//! Each file gets a mirror pod, as under a kubelet. The node's [`Kubelet`](crate::Kubelet) then starts that pod like
//! any other, so one with `broken` in its image never becomes Ready.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Client, Cluster, JSON, Process, TempFolder, text, yaml};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const HASH: &str = "kubernetes.io/config.hash";

/// A folder with `manifests` and `state` in it. Its static pods are mirrored until it is dropped.
pub struct StaticPodNode {
    cluster: Cluster,
    name: String,
    folder: Arc<TempFolder>,
}

impl StaticPodNode {
    /// Mirrors the files in `{folder}/manifests` as pods of a node that exists. A mirror pod that is up to date stays.
    pub fn start(cluster: &Cluster, name: &str, folder: TempFolder) -> Self {
        let node = Self { cluster: cluster.clone(), name: name.to_owned(), folder: Arc::new(folder) };
        fs::create_dir_all(node.manifests()).expect("the folder can be made");
        let client = Client::clone(cluster);
        let name = name.to_owned();
        let manifests = node.manifests();
        let folder = Arc::downgrade(&node.folder);
        thread::spawn(move || {
            while let Some(_folder) = folder.upgrade() {
                for pod in read_pods(&manifests) {
                    // After a failed request, the next round tries again.
                    let _ = update_mirror(&client, &name, pod);
                }
                thread::sleep(POLL_INTERVAL);
            }
        });
        node
    }

    /// Returns the folder that holds `manifests` and `state`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes `manifests/{pod}.yaml` in one step, as an installer does.
    pub fn write(&self, pod: &str, content: &str) {
        fs::rename(self.folder.write("new", content), self.path(pod)).expect("the file can be moved");
    }

    /// Returns the text of `manifests/{pod}.yaml`.
    #[track_caller]
    pub fn read(&self, pod: &str) -> String {
        fs::read_to_string(self.path(pod)).expect("the pod has a file")
    }

    /// Starts `desiredconfig agent` on this node, as `admin`.
    pub fn start_agent(&self, binary: impl AsRef<Path>, recover_after: &str) -> Process {
        let mut agent = self.cluster.command(binary.as_ref());
        agent.args(["agent", "--node", &self.name, "--recover-after", recover_after]);
        agent.arg("--manifests").arg(self.manifests());
        agent.arg("--state").arg(self.folder().join("state"));
        Process::spawn(&mut agent, self.cluster.dir().join(format!("agent-{}.log", self.name)))
    }

    fn manifests(&self) -> PathBuf {
        self.folder().join("manifests")
    }

    fn path(&self, pod: &str) -> PathBuf {
        self.manifests().join(format!("{pod}.yaml"))
    }
}

/// Reads every file but the hidden ones, which a kubelet skips too.
fn read_pods(manifests: &Path) -> Vec<Value> {
    let mut pods = Vec::new();
    for entry in fs::read_dir(manifests).expect("the folder can be listed") {
        let entry = entry.expect("the folder can be listed");
        if !entry.file_name().to_string_lossy().starts_with('.') {
            pods.push(yaml(&fs::read_to_string(entry.path()).expect("a file is only ever replaced in one step")));
        }
    }
    pods
}

/// Replaces the pod's mirror unless that has the pod's hash.
fn update_mirror(client: &Client, node: &str, mut pod: Value) -> Result<(), ureq::Error> {
    let hash = stable_hash(&pod.to_string());
    let name = format!("{}-{node}", text(&pod["metadata"]["name"]));
    let collection = format!("/api/v1/namespaces/{}/pods", text(&pod["metadata"]["namespace"]));
    let path = format!("{collection}/{name}");

    let mirror = client.try_call("GET", &path, JSON, &Value::Null)?;
    if mirror.ok() {
        if mirror.body["metadata"]["annotations"][HASH] == hash {
            return Ok(());
        }
        client.try_call("DELETE", &path, JSON, &json!({"gracePeriodSeconds": 0}))?;
    }
    pod["metadata"]["name"] = name.into();
    pod["metadata"]["annotations"] =
        json!({HASH: hash, "kubernetes.io/config.mirror": hash, "kubernetes.io/config.source": "file"});
    pod["spec"]["nodeName"] = node.into();
    client.try_call("POST", &format!("{collection}?fieldManager=kubelet"), JSON, &pod)?;
    Ok(())
}

/// FNV-1a. Recorded mirror pods hold this hash, and the standard library's may change between versions of Rust.
fn stable_hash(text: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
