//! Small inputs for the table tests. Everything is a ConfigMap in the namespace `n`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    desired::{AppliedDigests, Desired},
    ownership::OtherConfig,
};
use crate::{
    api::{Mode, Origin, Spec, Status, names},
    model::{Config, ConfigId, ObjectKey, Owner, Record},
};

pub fn owner(name: &str) -> Owner {
    Owner::new(ConfigId::new("n", name), format!("uid-{name}"))
}

pub fn spec(fields: Value) -> Spec {
    serde_json::from_str(&fields.to_string()).unwrap()
}

pub fn desired(fields: Value) -> Desired {
    let applied_digests = AppliedDigests { of_config: "v-config".into(), of_secrets: "v-secrets".into() };
    Desired::new(&spec(fields), "n", Vec::new(), applied_digests).unwrap()
}

/// Returns a config that has written objects, and has this inventory.
pub fn config(name: &str, inventory: &[Record]) -> Config {
    let status = Status {
        observed_generation: 1,
        resources: inventory.iter().map(Record::to_entry).collect(),
        ..Status::default()
    };
    Config {
        finalizers: vec![names::FINALIZER.into()],
        has_orphan_record: Some(true),
        status: Some(status.into()),
        ..Config::new(owner(name), Arc::default())
    }
}

pub fn other_config(name: &str, inventory: &[Record], mode: Mode, lists: bool) -> OtherConfig {
    let spec = Ok(Spec { mode, ..Spec::default() }.into());
    OtherConfig { config: Config { spec, ..config(name, inventory) }.into(), mode, lists, holds_back: false }
}

pub fn record(name: &str) -> Record {
    Record::new("v1".into(), ObjectKey::new("v1", "ConfigMap", "n", name), None)
}

/// Returns the record of the object that [`live`] gives.
pub fn owned(name: &str, origin: Origin) -> Record {
    Record { uid: Some("1".into()), origin: Some(origin), ..record(name) }
}

pub fn manifest(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

/// Returns the object `a` with the UID 1, whose value this manager has applied.
pub fn live(value: &str, manager: &str) -> Value {
    let mut live = manifest("a", value);
    let entry =
        json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:key": {}}}});
    live["metadata"] =
        json!({"name": "a", "namespace": "n", "uid": "1", "resourceVersion": "1", "managedFields": [entry]});
    live
}

/// Returns the object of [`live`] as this config has created it.
pub fn created_by(config: &str, value: &str) -> Value {
    let mut live = live(value, &owner(config).id.manager());
    owner(config).stamp(&mut live, Origin::Created);
    live
}
