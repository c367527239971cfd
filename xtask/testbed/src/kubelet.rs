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
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    paces: HashMap<String, Pace>,
    /// By UID, the pods that are starting or stopping, and since when.
    busy: HashMap<String, (Value, Instant)>,
}

impl Kubelet {
    pub fn start(cluster: &Cluster, nodes: usize) -> Self {
        let kubelet = Self { client: Client::clone(cluster), state: Arc::default() };
        for number in 0..nodes {
            kubelet.add_node(&format!("node-{number}"));
        }
        for job in [watch, tend] {
            let (client, state) = (kubelet.client.clone(), Arc::downgrade(&kubelet.state));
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
        let room = json!({"cpu": "640", "memory": "2560Gi", "pods": "1000"});
        let node = json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.client.post("/api/v1/nodes", &node).success();
    }
}

fn stopping(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

fn watch(client: &Client, state: &Weak<Mutex<State>>) {
    while state.strong_count() > 0 {
        // A new watch begins with every pod that exists, which makes good a restart of the API server.
        // Without a version, the server would first wait for its cache to catch up with etcd, which takes a change to a pod.
        let path = "/api/v1/pods?watch=true&resourceVersion=0&fieldSelector=spec.nodeName!%3D";
        for mut event in client.watch(path).into_iter().flatten() {
            let Some(state) = state.upgrade() else { return };
            let (pod, busy) = (event["object"].take(), &mut state.lock().busy);
            let uid = text(&pod["metadata"]["uid"]).to_owned();
            let earlier = busy.remove(&uid).filter(|(earlier, _)| stopping(earlier) == stopping(&pod));
            if event["type"] != "DELETED" && (stopping(&pod) || pod["status"]["phase"] == "Pending") {
                busy.insert(uid, (pod, earlier.map_or_else(Instant::now, |(_, since)| since)));
            }
        }
        thread::sleep(4 * TICK);
    }
}

fn tend(client: &Client, state: &Weak<Mutex<State>>) {
    while let Some(state) = state.upgrade() {
        let steps: Vec<_> = {
            let State { paces, busy } = &*state.lock();
            let pace = |pod: &Value| paces.get(text(&pod["metadata"]["namespace"])).copied().unwrap_or_default();
            busy.values().filter_map(|(pod, since)| next_step(pod, since.elapsed(), pace(pod))).collect()
        };
        for (method, path, body) in steps {
            // A lost race with another writer is made good on the next round.
            let _ = client.try_call(method, &path, JSON, &body);
        }
        thread::sleep(TICK);
    }
}

/// The request that is due for a pod, if any.
fn next_step(pod: &Value, age: Duration, pace: Pace) -> Option<(&'static str, String, Value)> {
    let meta = &pod["metadata"];
    let path = format!("/api/v1/namespaces/{}/pods/{}", text(&meta["namespace"]), text(&meta["name"]));
    if stopping(pod) {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}});
        return (age >= pace.stop).then_some(("DELETE", path, options));
    }
    let containers = items(&pod["spec"]["containers"]);
    let image_says = |word| containers.iter().any(|container| text(&container["image"]).contains(word));
    let now = format!("{:.0}", jiff::Timestamp::now());
    let (phase, state) = if image_says("broken") {
        ("Pending", json!({"waiting": {"reason": "ImagePullBackOff"}}))
    } else if age < pace.start {
        ("Pending", json!({"waiting": {"reason": "ContainerCreating"}}))
    } else if image_says("succeeds") {
        ("Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}))
    } else if image_says("fails") {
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
    Some(("PUT", format!("{path}/status"), pod))
}
