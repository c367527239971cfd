//! One config's manifest as a rollout knows it, and how to tell from the cluster which one a config was last given.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value, json};

use crate::{
    api::{Json, names},
    model::{ConfigId, hash::digest, live::annotation},
    plan::{Desired, Intent},
};

/// The manifests of a set's configs, by name.
pub type Manifests = BTreeMap<Arc<str>, Manifest>;

#[derive(Clone)]
pub struct Manifest {
    pub json: Json,
    /// The inventory stores this for a manifest that holds no Secret.
    pub digest: String,
    /// It counts from 0. A manifest that was made without stages is in the last.
    pub stage: usize,
    /// The value of [`names::SET_CONTENT`].
    content: Option<String>,
}

impl Manifest {
    fn new(json: Json, digest: String) -> Self {
        // The text was printed from a value, so it parses.
        let value = json.parse().unwrap_or_default();
        let stage = annotation(&value, names::STAGE).and_then(|stage| stage.parse::<usize>().ok()?.checked_sub(1));
        let content = annotation(&value, names::SET_CONTENT).map(str::to_owned);
        Self { json, digest, stage: stage.unwrap_or(usize::MAX), content }
    }

    pub fn all_in(desired: &Desired) -> Manifests {
        let manifests = desired.objects.iter().filter_map(|object| match &object.intent {
            Intent::Apply(json) => Some((object.key.name.clone(), Self::new(json.clone(), object.digest.clone()))),
            _ => None,
        });
        manifests.collect()
    }

    /// Whether this is what the config was last given. Its annotation is asked first, since a crash can leave `applied`, which
    /// is from the inventory, out of date.
    pub fn was_given(&self, live: Option<&Value>, applied: Option<&str>) -> bool {
        match live.and_then(|live| annotation(live, names::SET_CONTENT)) {
            Some(content) => self.content.as_deref() == Some(content),
            None => applied == Some(&self.digest),
        }
    }

    /// Returns a manifest that leaves the config as it is, for one whose own manifest is kept nowhere.
    pub fn of_live(live: &Value, set: &ConfigId) -> Self {
        let manager = set.manager();
        let mut entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let own_entry = entries.find(|entry| entry["manager"] == manager.as_str() && entry["operation"] == "Apply");
        let own = |field: &str| -> Map<_, _> {
            let owned = own_entry.map(|entry| &entry["fieldsV1"]["f:metadata"][format!("f:{field}")]);
            let is_own = |key: &str| {
                owned.is_some_and(|owned| owned[format!("f:{key}")].is_object()) && !names::STAMPS.contains(&key)
            };
            let all = live["metadata"][field].as_object().into_iter().flatten();
            all.filter(|(key, _)| is_own(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
        };
        let metadata =
            json!({"name": live["metadata"]["name"], "labels": own("labels"), "annotations": own("annotations")});
        let manifest =
            json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "metadata": metadata, "spec": live["spec"]});
        let json = Json::from(&manifest);
        let digest = digest(&[json.text()]);
        Self::new(json, digest)
    }
}
