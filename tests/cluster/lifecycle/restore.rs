//! What can be worked out from the objects when the status is lost.

use serde_json::{Value, json};
use testbed::{Cluster, Operator};

use super::fixtures::*;
use crate::{BINARY, bare};

#[test]
fn objects_that_come_back_from_a_backup_keep_their_origin_and_their_undo_record() {
    let config = bare().config("restore");
    for name in ["adopted", "patched"] {
        config.create(&config_map(name));
    }
    let patch = json!({"target": {"apiVersion": "v1", "kind": "ConfigMap", "name": "patched"}, "fields": {"data": {"key": "two"}}});
    let spec = json!({"resources": [config_map("created"), config_map("adopted")], "patches": [patch]});
    config.set(spec.clone()).wait_for("Ready");
    let backup = ["created", "adopted", "patched"].map(|name| config.map(name));
    config.delete();
    config.kubectl(&["delete", "configmap", "adopted", "patched"]);
    for mut object in backup {
        object["metadata"].as_object_mut().unwrap().retain(|field, _| field == "name" || field == "annotations");
        config.create(&object);
    }
    config.set(spec).wait_for("Ready");
    assert_eq!(
        ["created", "adopted"].map(|name| config.entry("ConfigMap", name)["origin"].clone()),
        ["created", "adopted"]
    );
    config.delete();
    assert_eq!((config.has("created"), config.has("adopted")), (false, true));
    assert_eq!(config.map("patched")["data"]["key"], "one");
}

#[test]
fn a_config_that_is_deleted_without_a_status_still_removes_its_objects() {
    let cluster = Cluster::start();
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let config = operator.config("statusless");
    config.set(json!({"resources": [config_map("first")]})).wait_for("Ready");
    config.set(json!({"resources": [config_map("first"), config_map("later")]})).wait_for("Ready");
    operator.kill();
    config.kubectl(&["delete", "dcfg", &config.name, "--wait=false"]);
    cluster.merge(&format!("{}/status", config.path()), &json!({"status": Value::Null})).success();
    operator.respawn();
    ["first", "later"].iter().for_each(|name| config.wait_gone(name));
}
