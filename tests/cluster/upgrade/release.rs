//! A cluster as an earlier release left it, by `cargo xtask record`.

use std::fs;

use serde_json::{Value, json};
use testbed::{Cluster, Config, Kubelet, Operator, Scratch, Snapshot, Webhook, project_root, text};

use crate::BINARY;

/// What each release stored.
pub fn recordings() -> Vec<Snapshot> {
    let folder = fs::read_dir(project_root().join("tests/cluster/upgrade/releases")).unwrap();
    let read = |entry: std::io::Result<fs::DirEntry>| fs::read_to_string(entry.unwrap().path()).unwrap();
    let recordings: Vec<_> = folder.map(|entry| Snapshot::from_lines(&read(entry))).collect();
    assert!(!recordings.is_empty());
    recordings
}

pub struct Release {
    pub cluster: Cluster,
    /// As they were stored.
    pub configs: Vec<Value>,
    _kubelet: Kubelet,
    _webhook: Webhook,
    _folder: Scratch,
}

impl Release {
    /// No operator runs yet.
    pub fn restore(recording: &Snapshot) -> Self {
        let folder = Scratch::new("release");
        let cluster = recording.restore(Cluster::builder().controllers(), &folder);
        let rewrite = |_: &Value| json!([{"op": "add", "path": "/data/key", "value": "admitted"}]);
        // The node is part of the recording.
        let kubelet = Kubelet::start(&cluster, 0);
        Self {
            configs: recording.objects().filter(|object| object["kind"] == "DesiredConfig").cloned().collect(),
            _kubelet: kubelet,
            _webhook: Webhook::start(&cluster, "mutated", rewrite),
            _folder: folder,
            cluster,
        }
    }

    /// Applies this build's CRD and starts its operator.
    pub fn upgrade(&self) -> Operator {
        Operator::builder(&self.cluster, BINARY).trust_all().start()
    }

    /// The one config of a namespace.
    pub fn config(&self, operator: &Operator, namespace: &str) -> Config {
        let stored = self.configs.iter().find(|config| config["metadata"]["namespace"] == namespace).unwrap();
        Config::new(operator, namespace, text(&stored["metadata"]["name"]))
    }
}
