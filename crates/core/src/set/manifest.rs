//! One config's manifest as a rollout knows it, and how to tell from the cluster which one a config was last given.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value, json};

use crate::{
    api::{Json, names},
    model::{
        ConfigId, SetHold, SetMarks,
        hash::{digest, hash},
        live::{annotate, annotation},
    },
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
    /// The name of the Secret with its kubeconfig.
    pub cluster_secret: Option<String>,
    pub recipe: Recipe,
    /// This is added to `json` when the config is written.
    pub hold: SetHold,
    /// The value of [`names::SET_CONTENT`].
    pub content: Option<String>,
}

/// Hashes of what a config makes its objects of.
#[derive(Clone, Copy)]
pub struct Recipe {
    /// This covers all of the spec but the cluster and the namespace.
    pub sources: u64,
    pub target_namespace: u64,
}

impl Recipe {
    /// Whether the two put the same manifests into different namespaces. Neither then lists an object in the other's.
    pub fn is_twin_of(self, other: Self) -> bool {
        self.sources == other.sources && self.target_namespace != other.target_namespace
    }
}

impl Manifest {
    fn new(json: Json, digest: String) -> Self {
        // The text was printed from a value, so it parses.
        let mut value = json.parse().unwrap_or_default();
        let stage = annotation(&value, names::STAGE).and_then(|stage| stage.parse::<usize>().ok()?.checked_sub(1));
        let content = annotation(&value, names::SET_CONTENT).map(str::to_owned);
        let mut take = |field| value.get_mut("spec").and_then(Value::as_object_mut).and_then(|spec| spec.remove(field));
        let cluster_secret = take("cluster").and_then(|it| it["secretRef"]["name"].as_str().map(str::to_owned));
        let target_namespace = hash(take("targetNamespace").map(|name| name.to_string()));
        let recipe = Recipe { sources: hash(value["spec"].to_string()), target_namespace };
        Self {
            json,
            digest,
            stage: stage.unwrap_or(usize::MAX),
            cluster_secret,
            recipe,
            hold: SetHold::Nothing,
            content,
        }
    }

    /// Returns the manifest as it is written.
    pub fn to_value(&self) -> Value {
        let mut value = self.json.parse().unwrap_or_default();
        if let Some(hold) = self.hold.annotation() {
            annotate(&mut value, names::SET_HOLD, Some(hold.to_owned()));
        }
        value
    }

    /// Whether the config with these marks has this manifest, with whatever hold.
    pub fn is_in(&self, marks: &SetMarks) -> bool {
        self.content.as_ref() == Some(&marks.content)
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
                owned.is_some_and(|owned| owned[format!("f:{key}")].is_object())
                    && !names::STAMPS.contains(&key)
                    && key != names::SET_HOLD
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
