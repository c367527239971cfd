//! A cluster as an earlier release left it, restored from what `cargo xtask record` wrote.

use std::fs;

use serde_json::{Value, json};
use testbed::{
    Cluster, Config, EtcdSnapshot, JSON_PATCH, Kubelet, Operator, Remotes, StaticPodNode, TempFolder, Webhook,
    project_root, text,
};

use crate::BINARY;

/// What one release stored.
pub struct Recording {
    pub version: String,
    pub lines: String,
}

impl Recording {
    pub fn all() -> Vec<Self> {
        let mut recordings = Vec::new();
        for entry in fs::read_dir(project_root().join("tests/cluster/upgrade/releases")).unwrap() {
            let path = entry.unwrap().path();
            let version = path.file_stem().unwrap().display().to_string();
            recordings.push(Self { version, lines: fs::read_to_string(path).unwrap() });
        }
        assert!(!recordings.is_empty());
        recordings
    }

    /// Returns every recording but that of the first release.
    pub fn with_revisions() -> Vec<Self> {
        let recordings: Vec<_> = Self::all().into_iter().filter(Self::has_revisions).collect();
        assert!(!recordings.is_empty());
        recordings
    }

    /// The first release had no revisions, hooks, remote sources or static pods, and so lacks those scenes.
    pub fn has_revisions(&self) -> bool {
        self.version != "0.1.0"
    }
}

pub struct Release {
    pub cluster: Cluster,
    /// The configs as they were stored.
    pub configs: Vec<Value>,
    /// Serves the recorded repositories.
    pub remotes: Remotes,
    /// Has the recorded static pods and the agent's state.
    pub node: StaticPodNode,
    /// The first two releases had no other clusters.
    pub other: Option<Cluster>,
    _kubelet: Kubelet,
    _webhook: Webhook,
    _folders: [TempFolder; 2],
}

impl Release {
    /// Starts everything but the operator and the agent.
    pub fn restore(recording: &Recording) -> Self {
        println!("restoring the release {}", recording.version);
        let remotes = Remotes::start();
        let snapshot = EtcdSnapshot::from_lines(&recording.lines.replace(EtcdSnapshot::REMOTES_URL, &remotes.url));
        snapshot.restore_files("remotes", remotes.root());
        let node_folder = TempFolder::new("node");
        snapshot.restore_files("node", node_folder.path());

        let folders = ["release", "other"].map(TempFolder::new);
        let cluster = snapshot.restore(Cluster::builder().controllers(), &folders[0]);
        let other = snapshot.other_cluster().map(|other| other.restore(Cluster::builder(), &folders[1]));
        if let Some(other) = &other {
            other.join(&cluster, EtcdSnapshot::OTHER_CLUSTER, EtcdSnapshot::OTHER_CLUSTER);
        }
        let rewrite = |_: &Value| json!([{"op": "add", "path": "/data/key", "value": "admitted"}]);
        // The node is part of the recording.
        let kubelet = Kubelet::start(&cluster, 0);
        Self {
            configs: snapshot.objects().filter(|object| object["kind"] == "DesiredConfig").cloned().collect(),
            remotes,
            node: StaticPodNode::start(&cluster, "node-0", node_folder),
            _kubelet: kubelet,
            _webhook: Webhook::start(&cluster, "mutated", rewrite),
            _folders: folders,
            other,
            cluster,
        }
    }

    /// Applies this build's CRD and starts its operator.
    pub fn upgrade(&self) -> Operator {
        Operator::builder(&self.cluster, BINARY)
            .env("PATH", Remotes::search_path().to_str().unwrap())
            .flags(&["--allow-source", &format!("{}/", self.remotes.url)])
            .trust_all()
            .start()
    }

    /// Returns the one config of a namespace.
    pub fn config(&self, operator: &Operator, namespace: &str) -> Config {
        Config::new(operator, namespace, text(&self.stored_config(namespace)["metadata"]["name"]))
    }

    /// Returns the one config of a namespace, as it was stored.
    pub fn stored_config(&self, namespace: &str) -> &Value {
        self.configs.iter().find(|config| config["metadata"]["namespace"] == namespace).unwrap()
    }
}

/// Edits one field of a recorded config. `Config::set` would drop the rest of its spec.
#[track_caller]
pub fn replace_in_spec(config: &Config, pointer: &str, value: &str) {
    let patch = json!([{"op": "replace", "path": format!("/spec{pointer}"), "value": value}]);
    config.cluster().call("PATCH", &config.path(), JSON_PATCH, &patch).success();
}

/// Returns the value of the Secret `login`, in base64, or null if that Secret is gone.
pub fn login(config: &Config) -> Value {
    config.live("v1", "secrets/login")["data"]["key"].clone()
}
