//! The objects of the model: a ConfigMap, a workload and a custom resource, each with one value, versions, a cache
//! that lags, and server-side apply. While the workload's value is 0, its pod uses the ConfigMap.

use std::{rc::Rc, sync::LazyLock};

use desiredconfig_core::{
    compare::openapi,
    model::{ObjectKey, live::annotate},
};
use serde_json::{Value, json};

use crate::cluster::{Kind, KindInfo, Resource};

pub const NAMES: [&str; 3] = ["x", "y", "z"];

pub static KINDS: LazyLock<[Kind; 3]> = LazyLock::new(|| {
    [("v1", "ConfigMap"), ("apps/v1", "DaemonSet"), ("example.com/v1", "Store")].map(|(api_version, kind)| Kind {
        resource: Resource::known(api_version, kind, "all", true),
        info: KindInfo::new(openapi::unknown(), false).into(),
    })
});

pub fn uses_the_config_map(workload: &Object) -> bool {
    workload.live().is_some_and(|live| live["data"]["key"] == "0")
}

pub fn index(key: &ObjectKey) -> usize {
    NAMES.iter().position(|name| **name == *key.name).unwrap()
}

#[derive(Default)]
pub struct Object {
    /// Every state that it has had, with `None` while it did not exist.
    pub history: Vec<Option<Rc<Value>>>,
    /// How many of those the operator's cache has seen.
    pub cached: usize,
    /// A config created it, and no policy has said since to leave it.
    pub must_not_be_left: bool,
    pub is_a_persons: bool,
}

/// A write, as it would change the version that it was decided on.
pub struct Change {
    pub object: usize,
    /// `None` for a create.
    pub expected_version: Option<Value>,
    /// `None` for a delete.
    pub result: Option<Value>,
}

impl Object {
    pub fn live(&self) -> Option<&Value> {
        self.history.last()?.as_deref()
    }

    pub fn in_cache(&self) -> Option<&Value> {
        self.history.get(self.cached.checked_sub(1)?)?.as_deref()
    }

    pub fn lags(&self) -> bool {
        self.cached < self.history.len()
    }

    pub fn catch_up(&mut self) {
        self.cached = self.history.len();
    }

    pub fn store(&mut self, mut object: Option<Value>) {
        let version = self.history.len().to_string();
        if let Some(object) = &mut object {
            let uid = self.live().map_or_else(|| version.as_str().into(), |live| live["metadata"]["uid"].clone());
            (object["metadata"]["uid"], object["metadata"]["resourceVersion"]) = (uid, version.into());
        }
        self.history.push(object.map(Rc::new));
    }

    pub fn accepts(&self, change: &Change) -> bool {
        self.live().map(|live| &live["metadata"]["resourceVersion"]) == change.expected_version.as_ref()
    }
}

/// The object after `manager` has set its one value, and so taken that from every other manager.
pub fn written(live: Option<&Value>, body: &Value, manager: &str, operation: &str) -> Value {
    let mut object = live.unwrap_or(body).clone();
    let takes = object["data"] != body["data"];
    object["data"] = body["data"].clone();
    for (name, value) in body["metadata"]["annotations"].as_object().into_iter().flatten() {
        annotate(&mut object, name, value.as_str().map(str::to_owned));
    }
    let mut entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    entries.retain(|entry| entry["manager"] != manager);
    for entry in entries.iter_mut().filter(|_| takes) {
        entry["fieldsV1"] = json!({"f:metadata": {"f:name": {}}});
    }
    let fields = json!({"f:data": {"f:key": {}}, "f:metadata": {"f:name": {}}});
    entries.push(
        json!({"manager": manager, "operation": operation, "apiVersion": body["apiVersion"], "fieldsV1": fields}),
    );
    object["metadata"]["managedFields"] = entries.into();
    object
}
