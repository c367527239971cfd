//! Tests of the decisions on a small pod. The integration tests use kubeadm's own files.

mod files;
mod model;
mod node;
mod repairs;
mod rollouts;
mod simulation;
mod stored;

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::PodFile;
use crate::{
    api::StaticPod,
    compare::{KindSchema, openapi},
    model::hash::hash,
};

const INSTALLED: &str = "\
# Written by the installer.
apiVersion: v1
kind: Pod
metadata: {name: api, namespace: kube-system}
spec:
  containers:
  - name: api
    image: api:1
    command: [api, --v=2, --port, '6443']
";

static POD_SCHEMA: LazyLock<KindSchema> = LazyLock::new(|| {
    let keyed = |key: &str| {
        json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key],
               "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
    };
    let string = json!({"type": "string"});
    let boolean = json!({"type": "boolean"});
    let words = json!({"type": "array", "x-kubernetes-list-type": "atomic", "items": string});
    let mut containers = keyed("name");
    containers["items"] = json!({"type": "object", "properties": {
        "name": string, "image": string, "command": words, "args": words, "volumeMounts": keyed("mountPath"),
    }});
    let spec = json!({"containers": containers, "volumes": keyed("name"), "dnsPolicy": string, "hostPID": boolean,
                      "nodeName": string, "serviceAccountName": string});
    let pod = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}},
                     "x-kubernetes-group-version-kind": [{"group": "", "kind": "Pod"}]});
    let document = json!({"components": {"schemas": {"io.k8s.api.core.v1.Pod": pod}}});
    openapi::read_document(document.to_string().as_bytes(), "").unwrap().remove("Pod").unwrap()
});

fn file(text: &str) -> PodFile {
    PodFile::parse("api.yaml", text.to_owned()).unwrap()
}

/// Returns an entry that sets these flags.
fn flags(set: Value) -> Value {
    json!({"name": "api", "options": {"container": "api", "set": set}})
}

fn entry(entry: &Value) -> StaticPod {
    serde_json::from_str(&entry.to_string()).unwrap()
}

/// Returns the file's mirror pod, as a kubelet and the server make it.
fn mirror(file: &PodFile, node: &str, is_ready: bool) -> Value {
    let mut pod = file.pod.clone();
    let hash = hash(&file.text).to_string();
    pod["metadata"] = json!({"name": format!("api-{node}"), "namespace": "kube-system", "uid": hash,
                             "annotations": {"kubernetes.io/config.hash": hash, "kubernetes.io/config.mirror": hash}});
    pod["spec"]["nodeName"] = node.into();
    pod["spec"].as_object_mut().unwrap().entry("dnsPolicy").or_insert("ClusterFirst".into());
    pod["status"] = json!({"conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]});
    pod
}

/// Returns the pod's image and flags, such as `api:1 --v=2`.
fn image_and_flags(pod: &Value) -> String {
    let container = &pod["spec"]["containers"][0];
    let words = [&container["image"]].into_iter().chain(&container["command"].as_array().unwrap()[1..]);
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}
