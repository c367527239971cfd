//! A stand-in for kubelets. It runs no containers.
//!
//! A bound pod becomes Running and Ready, unless an image's name says otherwise: with `broken` it
//! stays in ImagePullBackOff, with `succeeds` or `fails` it runs to that end. A deleted pod keeps
//! its status for a while, like a process that drains after SIGTERM, and is then removed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Client, Cluster, JSON, items, text};

const TICK: Duration = Duration::from_millis(50);

/// How long pods take to start and to stop. `Duration::MAX` holds them until the pace is changed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pace {
    pub start: Duration,
    pub stop: Duration,
}

/// Serves the nodes `node-0`, `node-1`, … of a cluster with controllers, until it is dropped.
pub struct Kubelet {
    client: Client,
    state: Arc<Mutex<KubeletState>>,
}

#[derive(Default)]
struct KubeletState {
    /// The pace of each namespace that has one.
    paces: HashMap<String, Pace>,
    /// The pods that are starting or stopping, by UID.
    busy: HashMap<String, BusyPod>,
}

struct BusyPod {
    pod: Value,
    /// When it began to start or to stop.
    since: Instant,
}

struct PodRequest {
    method: &'static str,
    path: String,
    body: Value,
}

impl Kubelet {
    /// Adds this many nodes, and serves every pod that is bound to any node.
    pub fn start(cluster: &Cluster, nodes: usize) -> Self {
        let kubelet = Self { client: Client::clone(cluster), state: Arc::default() };
        for number in 0..nodes {
            kubelet.add_node(&format!("node-{number}"));
        }
        for job in [watch_pods, advance_pods] {
            let client = kubelet.client.clone();
            let state = Arc::downgrade(&kubelet.state);
            thread::spawn(move || job(&client, &state));
        }
        kubelet
    }

    /// Sets the pace of one namespace's pods, also of those that are under way. By default they take no time.
    pub fn set_pace(&self, namespace: &str, pace: Pace) {
        self.state.lock().paces.insert(namespace.to_owned(), pace);
    }

    /// Adds a ready node, labelled with `kubernetes.io/hostname`.
    pub fn add_node(&self, name: &str) {
        let capacity = json!({"cpu": "640", "memory": "2560Gi", "pods": "1000"});
        let node = json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
            "status": {"capacity": capacity, "allocatable": capacity, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.client.post("/api/v1/nodes", &node).success();
    }
}

fn is_stopping(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

/// Keeps the set of busy pods up to date.
fn watch_pods(client: &Client, state: &Weak<Mutex<KubeletState>>) {
    while state.strong_count() > 0 {
        // A new watch begins with every pod that exists, so nothing is missed over a restart of the API server.
        // Without a version, the server would first wait for its cache to catch up with etcd, which takes a change to a pod.
        let path = "/api/v1/pods?watch=true&resourceVersion=0&fieldSelector=spec.nodeName!%3D";
        if let Ok(events) = client.watch(path) {
            for event in events {
                let Some(state) = state.upgrade() else { return };
                state.lock().record(event);
            }
        }
        thread::sleep(4 * TICK);
    }
}

impl KubeletState {
    fn record(&mut self, mut event: Value) {
        let pod = event["object"].take();
        let uid = text(&pod["metadata"]["uid"]).to_owned();
        let since = match self.busy.remove(&uid) {
            Some(earlier) if is_stopping(&earlier.pod) == is_stopping(&pod) => earlier.since,
            _ => Instant::now(),
        };
        let is_busy = is_stopping(&pod) || pod["status"]["phase"] == "Pending";
        if is_busy && event["type"] != "DELETED" {
            self.busy.insert(uid, BusyPod { pod, since });
        }
    }

    fn due_requests(&self) -> Vec<PodRequest> {
        let pace = |pod: &Value| self.paces.get(text(&pod["metadata"]["namespace"])).copied().unwrap_or_default();
        self.busy.values().filter_map(|busy| next_request(&busy.pod, busy.since.elapsed(), pace(&busy.pod))).collect()
    }
}

/// Starts and removes the busy pods when their time has come.
fn advance_pods(client: &Client, state: &Weak<Mutex<KubeletState>>) {
    while let Some(state) = state.upgrade() {
        let requests = state.lock().due_requests();
        for request in requests {
            // A request that loses a race with another writer is sent again in the next round.
            let _ = client.try_call(request.method, &request.path, JSON, &request.body);
        }
        thread::sleep(TICK);
    }
}

/// Returns the request that is due for a pod, if any.
fn next_request(pod: &Value, age: Duration, pace: Pace) -> Option<PodRequest> {
    let meta = &pod["metadata"];
    let path = format!("/api/v1/namespaces/{}/pods/{}", text(&meta["namespace"]), text(&meta["name"]));
    if is_stopping(pod) {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}});
        return (age >= pace.stop).then_some(PodRequest { method: "DELETE", path, body: options });
    }
    let containers = items(&pod["spec"]["containers"]);
    let image_has = |word| containers.iter().any(|container| text(&container["image"]).contains(word));
    let now = format!("{:.0}", jiff::Timestamp::now());
    let (phase, state) = if image_has("broken") {
        ("Pending", json!({"waiting": {"reason": "ImagePullBackOff"}}))
    } else if age < pace.start {
        ("Pending", json!({"waiting": {"reason": "ContainerCreating"}}))
    } else if image_has("succeeds") {
        ("Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}))
    } else if image_has("fails") {
        ("Failed", json!({"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": now}}))
    } else {
        ("Running", json!({"running": {"startedAt": now}}))
    };
    if pod["status"]["containerStatuses"][0]["state"] == state {
        return None;
    }
    let ready = phase == "Running";
    let container_status = |container: &Value| {
        json!({"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
               "ready": ready, "state": state})
    };
    let mut pod = pod.clone();
    pod["status"]["phase"] = phase.into();
    pod["status"]["containerStatuses"] = containers.iter().map(container_status).collect();
    pod["status"]["conditions"] = json!([
        {"type": "PodScheduled", "status": "True"},
        {"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": now},
    ]);
    Some(PodRequest { method: "PUT", path: format!("{path}/status"), body: pod })
}
