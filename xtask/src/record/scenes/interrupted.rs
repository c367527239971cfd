//! Scenes in which the operator stops between two writes, because the proxy never forwards the second.

use serde_json::{Value, json};
use testbed::{Client, Config, Fault, Operator, Proxy, eventually};

use super::manifests::config_map;

pub fn play(operator: &Operator, proxy: &Proxy) -> Vec<Config> {
    let giver = operator.config("handover-from");
    let taker = operator.config("handover-to");
    let without_status = operator.config("interrupted");

    let client = Client::clone(operator.cluster());
    let moved_path = giver.object_path("v1", "configmaps/moved");
    let status_path = format!("{}/status", without_status.path());
    proxy.inject(move |call| {
        let ends_handover = call.is_write() && call.path == moved_path && is_offered(&client.get(&moved_path).body);
        (ends_handover || call.path == status_path).then_some(Fault::Hang)
    });

    start_handover(&giver, &taker);
    create_objects(&without_status);
    vec![giver, taker, without_status]
}

/// The giver stamps the ConfigMap `moved` for the taker, which never gets to apply it.
fn start_handover(giver: &Config, taker: &Config) {
    giver.set(json!({"resources": [config_map("moved", "1"), config_map("created", "1")]})).wait_for("Ready");
    let mut moved = config_map("moved", "2");
    moved["metadata"]["namespace"] = giver.namespace.as_str().into();
    taker.set(json!({"resources": [moved]})).wait_for("Stalled");
    giver.set(json!({"resources": [config_map("created", "1")]}));
    eventually("the object is stamped for the taker", || is_offered(&giver.live("v1", "configmaps/moved")));
    giver.wait("the giver has stored its status", |_| true);
}

fn is_offered(object: &Value) -> bool {
    object["metadata"]["annotations"]["desiredconfig.dev/former-owner"].is_string()
}

/// The config creates its objects, and never stores a status.
fn create_objects(config: &Config) {
    config.set(json!({"resources": [config_map("created", "1"), config_map("second", "1")]}));
    for name in ["created", "second"] {
        eventually("the object is created", || !config.live("v1", &format!("configmaps/{name}")).is_null());
    }
}
