//! Every version of every object in a namespace, from a watch on etcd.
//!
//! Polling would miss a state that lasts for a moment, and a watch on the API server has a gap when that restarts. This
//! watch has none, and it has the changes of all kinds in the order in which they were stored.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::snapshot::{decode, encode, number};
use crate::{Cluster, items, text};

/// One write that etcd has stored.
#[derive(Debug)]
pub struct Change {
    /// When the watch brought it.
    pub at: Instant,
    /// The resource version that the write gave the object.
    pub version: u64,
    /// The plural, such as `configmaps`.
    pub resource: String,
    /// After a deletion, this is the object as it was last.
    pub object: Value,
    pub is_deletion: bool,
}

impl Change {
    pub fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    /// Returns `None` for a change outside the namespace.
    fn parse(event: &Value, namespace: &str) -> Option<Self> {
        let key = String::from_utf8(decode(&event["kv"]["key"])).expect("the API server's keys are UTF-8");
        let [.., resource, its_namespace, _] = key.split('/').collect::<Vec<_>>()[..] else { return None };
        let is_deletion = event["type"] == "DELETE";
        let stored = &event[if is_deletion { "prev_kv" } else { "kv" }]["value"];
        (its_namespace == namespace).then(|| Self {
            at: Instant::now(),
            version: number(&event["kv"]["mod_revision"]),
            resource: resource.to_owned(),
            object: serde_json::from_slice(&decode(stored)).expect("the cluster stores JSON"),
            is_deletion,
        })
    }
}

/// Records until it is dropped.
pub struct History {
    changes: Arc<Mutex<Vec<Arc<Change>>>>,
    watch: JoinHandle<()>,
}

impl History {
    /// Records from now on. The API server must have the flag [`STORE_JSON`](crate::EtcdSnapshot::STORE_JSON).
    pub fn record(cluster: &Cluster, namespace: &str) -> Self {
        let range = json!({"key": encode("/registry/"), "range_end": encode("/registry0"), "prev_kv": true});
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let reply =
            agent.post(format!("{}/v3/watch", cluster.etcd_url())).send(json!({"create_request": range}).to_string());
        let mut lines = BufReader::new(reply.expect("etcd answers").into_body().into_reader()).lines();
        let first = lines.next().and_then(Result::ok).unwrap_or_default();
        assert!(first.contains("created"), "etcd has not opened the watch: {first}");

        let changes = Arc::<Mutex<Vec<_>>>::default();
        let (recorded, namespace) = (Arc::downgrade(&changes), namespace.to_owned());
        let watch = thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let Some(recorded) = recorded.upgrade() else { return };
                let message: Value = serde_json::from_str(&line).expect("etcd sends JSON");
                let events = items(&message["result"]["events"]).iter();
                recorded.lock().extend(events.filter_map(|event| Change::parse(event, &namespace)).map(Arc::new));
            }
        });
        Self { changes, watch }
    }

    /// Returns the changes that follow the first `seen` of them, oldest first. Panics if any may be missing.
    #[track_caller]
    pub fn after(&self, seen: usize) -> Vec<Arc<Change>> {
        assert!(!self.watch.is_finished(), "the watch on etcd has ended");
        self.changes.lock()[seen..].to_vec()
    }
}
