//! An object has one value, versions, and server-side apply.

use std::{rc::Rc, time::Duration};

use serde_json::{Value, json};

use super::{
    super::{checks, tally::Seen, world::World},
    CRD, NAMES, NAMESPACE, STORE, child, controllers,
};
use crate::{
    api::names,
    model::live::{annotate, annotation, is_terminating},
};

#[derive(Default)]
pub struct Object {
    /// Every state that it has had.
    pub history: Vec<Version>,
    /// Its controller has yet to act on the last of them.
    pub needs_controller: bool,
}

pub struct Version {
    pub at: Duration,
    /// It is `None` while the object does not exist.
    pub json: Option<Rc<Value>>,
}

pub struct ObjectChange {
    pub object: usize,
    /// It is `None` for a create.
    pub expected_version: Option<Value>,
    /// It is `None` for a delete.
    pub result: Option<Value>,
}

impl Object {
    pub fn live(&self) -> Option<&Value> {
        self.history.last()?.json.as_deref()
    }

    /// Returns the states in which it existed, each with its time.
    pub fn versions(&self) -> impl Iterator<Item = (Duration, &Value)> {
        self.history.iter().filter_map(|version| Some((version.at, version.json.as_deref()?)))
    }
}

pub fn value_of(object: &Value) -> u8 {
    if is_of_set(object) { 0 } else { object["data"]["key"].as_str().unwrap().parse().unwrap() }
}

/// A config that a set has written has a whole spec, in place of one value.
pub(super) fn is_of_set(object: &Value) -> bool {
    object["metadata"]["labels"][names::SET_LABEL].is_string()
}

impl World {
    pub(super) fn land_on_object(&mut self, change: ObjectChange) -> bool {
        let ObjectChange { object, expected_version, result } = change;
        let version = self.server.live(object).map(|live| &live["metadata"]["resourceVersion"]);
        if version != expected_version.as_ref() || !self.server.serves(object) {
            self.say(|_| format!("  a write to {} is out of date", NAMES[object]));
            return false;
        }
        match result {
            Some(result) => {
                checks::on_write(self, object, &result);
                self.store_object(object, Some(result));
                if let Some(slot) = object.checked_sub(child(0)) {
                    self.apply_child(slot);
                }
            }
            None => self.delete_object(object),
        }
        true
    }

    pub fn delete_object(&mut self, object: usize) {
        let Some(mut live) = self.server.live(object).filter(|live| !is_terminating(live)).cloned() else { return };
        let slot = object.checked_sub(child(0));
        if slot.is_some() || self.faults.deletes_slowly {
            live["metadata"]["deletionTimestamp"] = "1970-01-01T00:00:00Z".into();
            self.tally.note(Seen::Terminating);
            self.store_object(object, Some(live));
        } else {
            self.store_object(object, None);
        }
        if let Some(slot) = slot {
            self.tally.note(Seen::ChildDeleted);
            self.delete_config(slot);
        }
        if object == CRD && self.server.live(STORE).is_some() {
            self.store_object(STORE, None);
        }
    }

    pub fn store_object(&mut self, object: usize, mut json: Option<Value>) {
        let stored = &mut self.server.objects[object];
        if let Some(json) = &mut json {
            let version = Value::from(stored.history.len().to_string());
            let generation = stored.live().map_or(1, |live| {
                live["metadata"]["generation"].as_u64().unwrap()
                    + u64::from(live["data"] != json["data"] || live["spec"] != json["spec"])
            });
            let metadata = &mut json["metadata"];
            metadata["uid"] = stored.live().map_or(&version, |live| &live["metadata"]["uid"]).clone();
            metadata["resourceVersion"] = version;
            metadata["generation"] = generation.into();
        }
        stored.needs_controller = json.as_ref().is_some_and(|json| controllers::has_work(object, json));
        stored.history.push(Version { at: self.elapsed, json: json.map(Rc::new) });
        self.say(|world| match world.server.live(object) {
            Some(live) => format!("  {} is now {}", NAMES[object], describe(live)),
            None => format!("  {} is gone", NAMES[object]),
        });
    }
}

fn describe(live: &Value) -> String {
    let annotations = live["metadata"]["annotations"].to_string().replace("desiredconfig.dev/", "").replace('"', "");
    let state = if is_terminating(live) { "terminating".to_owned() } else { live["status"].to_string() };
    format!("{} {annotations} {state}", value_of(live))
}

/// Returns the object after `manager` has set its one value, and so taken that from every other manager.
pub fn written(live: Option<&Value>, body: &Value, manager: &str, operation: &str) -> Value {
    let mut object = live.unwrap_or(body).clone();
    if is_of_set(body) {
        return written_by_set(object, body, manager);
    }
    let takes_value = object["data"] != body["data"];
    object["data"] = body["data"].clone();
    for (name, value) in body["metadata"]["annotations"].as_object().into_iter().flatten() {
        annotate(&mut object, name, value.as_str().map(str::to_owned));
    }
    if operation == "Apply" && annotation(body, names::PRUNE).is_none() {
        annotate(&mut object, names::PRUNE, None);
    }
    let mut entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    entries.retain(|entry| entry["manager"] != manager);
    if takes_value {
        entries.iter_mut().for_each(|entry| entry["fieldsV1"] = json!({"f:metadata": {"f:name": {}}}));
    }
    let fields = json!({"f:data": {"f:key": {}}, "f:metadata": {"f:name": {}}});
    entries.push(
        json!({"manager": manager, "operation": operation, "apiVersion": body["apiVersion"], "fieldsV1": fields}),
    );
    object["metadata"]["managedFields"] = entries.into();
    object
}

/// Returns a config after an apply by its set, which is its only manager.
fn written_by_set(mut config: Value, body: &Value, manager: &str) -> Value {
    let keys =
        |map: &Value| Value::from_iter(map.as_object().unwrap().keys().map(|key| (format!("f:{key}"), json!({}))));
    config["spec"] = body["spec"].clone();
    config["metadata"]["namespace"] = NAMESPACE.into();
    let mut fields = json!({"f:spec": keys(&body["spec"])});
    for field in ["labels", "annotations"] {
        config["metadata"][field] = body["metadata"][field].clone();
        fields["f:metadata"][format!("f:{field}")] = keys(&body["metadata"][field]);
    }
    config["metadata"]["managedFields"] =
        json!([{"manager": manager, "operation": "Apply", "apiVersion": names::API_VERSION, "fieldsV1": fields}]);
    config
}
