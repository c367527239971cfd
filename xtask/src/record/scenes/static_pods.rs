//! Scenes for the static pod board and the agent's state. Each has a static pod that is named after its namespace.

use serde_json::{Value, json};
use testbed::{Config, Operator, StaticPodNode, eventually, items, text};

pub fn play(operator: &Operator, node: &StaticPodNode) -> Vec<Config> {
    // The agent has changed this file, and keeps its earlier text for the undo.
    let changed = install(operator, node, "static-changed");
    changed.set(spec(&changed, "options", json!({"container": "app", "set": {"v": 4, "profiling": null}})));
    changed.wait_for("Ready");

    // This change is still on trial, and its pod will never be Ready.
    let on_trial = install(operator, node, "static-on-trial");
    let broken = json!({"spec": {"containers": [{"name": "app", "image": "example.com/broken:2"}]}});
    on_trial.set(spec(&on_trial, "fields", broken));
    eventually("the kubelet has tried the changed pod", || {
        mirror_pod(&on_trial)["status"]["containerStatuses"][0]["state"]["waiting"].is_object()
    });
    on_trial.reconcile().wait("the agent has reported the change", |status| {
        items(&status["resources"]).iter().any(|entry| text(&entry["message"]).contains("its file is changed"))
    });

    vec![changed, on_trial]
}

/// Writes the pod's file, with a comment that only an undo from the earlier text can bring back.
fn install(operator: &Operator, node: &StaticPodNode, name: &str) -> Config {
    let config = operator.config(name);
    let file = format!(
        "# As installed.
apiVersion: v1
kind: Pod
metadata: {{name: {name}, namespace: {name}}}
spec:
  containers:
    - {{name: app, image: 'example.com/app:1', command: [app, --v=2, --profiling=true]}}
"
    );
    node.write(name, &file);
    eventually("the pod runs", || mirror_pod(&config)["status"]["phase"] == "Running");
    config
}

fn spec(config: &Config, field: &str, change: Value) -> Value {
    let entry = json!({"name": config.namespace, "namespace": config.namespace, field: change});
    // A deadline would have passed by the time that the recording is opened.
    json!({"progressDeadline": "0s", "staticPods": [entry]})
}

fn mirror_pod(config: &Config) -> Value {
    config.live("v1", &format!("pods/{}-node-0", config.namespace))
}
