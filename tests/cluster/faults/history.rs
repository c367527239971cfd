//! Every version of the objects and configs in a namespace, read past the proxy.
//!
//! Polling would miss a Ready that is false for a moment. All resource versions here count the writes to
//! one etcd, so they order events across kinds.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use testbed::{Client, items, text};

use super::stack::{KINDS, Object};

pub struct History(Arc<Mutex<Vec<Value>>>);

/// A stored status that says Ready.
#[derive(Debug)]
pub struct Claim {
    pub config: String,
    pub generation: u64,
    version: u64,
}

impl History {
    pub fn record(client: &Client, namespace: &str) -> Self {
        let versions = Arc::<Mutex<Vec<Value>>>::default();
        let collections = KINDS.map(|(_, plural)| ("api/v1", plural));
        for (group, plural) in collections.into_iter().chain([("apis/desiredconfig.dev/v1", "desiredconfigs")]) {
            let path = format!("/{group}/namespaces/{namespace}/{plural}?watch=true&resourceVersion=0");
            let (client, versions) = (client.clone(), Arc::downgrade(&versions));
            thread::spawn(move || {
                while versions.strong_count() > 0 {
                    for mut event in client.watch(&path).into_iter().flatten() {
                        let Some(versions) = versions.upgrade() else { return };
                        if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
                            versions.lock().push(event["object"].take());
                        }
                    }
                    thread::sleep(Duration::from_millis(50));
                }
            });
        }
        Self(versions)
    }

    pub fn claims(&self) -> Vec<Claim> {
        let claim = |config: &Value| {
            let conditions = items(&config["status"]["conditions"]);
            let ready = conditions.iter().find(|it| it["type"] == "Ready" && it["status"] == "True")?;
            let generation = ready["observedGeneration"].as_u64().expect("a condition names its generation");
            Some(Claim { config: text(&config["metadata"]["name"]).into(), generation, version: version(config) })
        };
        self.0.lock().iter().filter_map(claim).collect()
    }

    /// Whether the object had been stored as declared before the claim was.
    pub fn supports(&self, claim: &Claim, object: &Object) -> bool {
        let data = object.data();
        let as_declared = |live: &&Value| live["metadata"]["name"] == object.name && live["data"] == data;
        self.0.lock().iter().filter(as_declared).any(|live| version(live) < claim.version)
    }
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().expect("etcd's versions are numbers")
}
