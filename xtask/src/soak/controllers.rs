//! A stand-in for the controllers of Jobs and Deployments. The real ones would list every kind again after each restart of
//! an API server, which would take most of the run's processor time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{Change, Client, History, MERGE_PATCH};

use super::apps::{BROKEN_IMAGE, NAMESPACE};

/// Like a real controller, the stand-in is slow to come back after an outage.
const RETRY_DELAY: Duration = Duration::from_secs(8);

/// Ends each Job and each rollout after a moment, until the history is dropped.
pub fn start(client: Client, history: Weak<History>, mut random: Rng) {
    thread::spawn(move || {
        let mut due = HashMap::<String, (Instant, Arc<Change>)>::new();
        let mut seen = 0;
        while let Some(changes) = history.upgrade().map(|history| history.after(seen)) {
            seen += changes.len();
            for change in changes.into_iter().filter(|change| matches!(&*change.resource, "jobs" | "deployments")) {
                let name = change.name().to_owned();
                if change.is_deletion {
                    due.remove(&name);
                } else {
                    due.insert(name, (Instant::now() + Duration::from_millis(random.u64(100..2000)), change));
                }
            }
            due.retain(|_, (at, change)| {
                if Instant::now() < *at {
                    return true;
                }
                *at = Instant::now() + RETRY_DELAY;
                !finish(&client, change)
            });
            thread::sleep(Duration::from_millis(100));
        }
    });
}

/// Returns false if it must be tried again.
fn finish(client: &Client, change: &Change) -> bool {
    let Some(status) = next_status(change) else { return true };
    let group = if change.resource == "jobs" { "batch" } else { "apps" };
    let path = format!("/apis/{group}/v1/namespaces/{NAMESPACE}/{}/{}/status", change.resource, change.name());
    let patch = json!({"metadata": {"resourceVersion": change.version.to_string()}, "status": status});
    let Ok(reply) = client.try_call("PATCH", &path, MERGE_PATCH, &patch) else { return false };
    assert!(reply.code != 422, "{path}: {}", reply.body);
    reply.ok()
}

fn next_status(change: &Change) -> Option<Value> {
    let object = &change.object;
    let is_broken = object["spec"]["template"]["spec"]["containers"][0]["image"] == BROKEN_IMAGE;
    if change.resource == "deployments" {
        let generation = &object["metadata"]["generation"];
        let ready = u8::from(!is_broken);
        let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1,
                            "readyReplicas": ready, "availableReplicas": ready});
        return (object["status"]["observedGeneration"] != *generation).then_some(status);
    }
    let time = &object["metadata"]["creationTimestamp"];
    let conditions = |types: [&str; 2]| types.map(|type_| json!({"type": type_, "status": "True"}));
    let status = if is_broken {
        json!({"startTime": time, "failed": 1, "conditions": conditions(["FailureTarget", "Failed"])})
    } else {
        json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions(["SuccessCriteriaMet", "Complete"])})
    };
    object["status"]["startTime"].is_null().then_some(status)
}
