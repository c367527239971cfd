//! Keeps a child's secret values and variables out of its spec. In a Secret of their own, they stay secret in all that the
//! child makes of them.

use serde_json::{Map, Value, json};

use crate::{api::names, compare::SecretFields, manifest::Document};

const VALUES_KEY: &str = "values.yaml";

/// What has been taken out of an object. It has no `Debug`.
pub(super) enum SecretValues {
    OfChart(Map<String, Value>),
    Variables(Map<String, Value>),
}

impl SecretValues {
    /// Takes the secret parts out of a HelmRelease's values or a Kustomization's variables.
    pub fn take(document: &mut Document) -> Option<Self> {
        let is_release = document.value["kind"] == "HelmRelease";
        if !document.from_secret || !(is_release || document.value["kind"] == "Kustomization") {
            return None;
        }
        let path: &[&str] = if is_release { &["spec", "values"] } else { &["spec", "postBuild", "substitute"] };
        let of_object = document.secret_fields.as_ref().unwrap_or(&SecretFields::Values);
        let values = document.value.pointer_mut(&format!("/{}", path.join("/")))?.as_object_mut()?;
        // The conversion refuses a variable that is no string.
        if !is_release && !values.values().all(Value::is_string) {
            return None;
        }
        let taken = take_secret(values, path.iter().fold(of_object, |fields, name| fields.field(name)));
        if is_only_below(of_object, path) {
            document.from_secret = false;
        }
        (!taken.is_empty()).then_some(if is_release { Self::OfChart(taken) } else { Self::Variables(taken) })
    }

    /// Has the config read the values, and returns the Secret. That has the config's name, its wave and its fate.
    pub fn into_secret(self, config: &mut Value) -> Value {
        let mut metadata = config["metadata"].clone();
        metadata["labels"] = json!({names::CONVERTED_SOURCE: "Values"});
        let (name, entry) = (&metadata["name"], &mut config["spec"]["resourcesFrom"][0]);
        let (list, reference, data) = match self {
            Self::OfChart(values) => {
                let data = json!({VALUES_KEY: Value::Object(values).to_string()});
                (&mut entry["helm"]["valuesFrom"], json!({"name": name, "key": VALUES_KEY}), data)
            }
            Self::Variables(values) => (&mut entry["substitute"]["from"], json!({"name": name}), values.into()),
        };
        let earlier = list.as_array().cloned().unwrap_or_default();
        *list = earlier.into_iter().chain([json!({"secret": reference})]).collect();
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
    }
}

/// Helm merges maps and replaces lists, so a list with a secret in it is taken whole.
fn take_secret(values: &mut Map<String, Value>, fields: &SecretFields) -> Map<String, Value> {
    let mut taken = Map::new();
    values.retain(|name, value| {
        let (secret, stays) = match (fields.field(name), value) {
            (SecretFields::Nothing, _) => return true,
            (below @ SecretFields::Map(_), Value::Object(map)) => (take_secret(map, below).into(), true),
            (_, value) => (value.take(), false),
        };
        taken.insert(name.clone(), secret);
        stays
    });
    taken
}

fn is_only_below(fields: &SecretFields, path: &[&str]) -> bool {
    match (fields, path) {
        (SecretFields::Nothing, _) | (_, []) => true,
        (SecretFields::Map(map), [first, rest @ ..]) if !map.has_secret_keys => {
            map.fields.iter().all(|(name, below)| below.is_nothing() || (name == first && is_only_below(below, rest)))
        }
        _ => false,
    }
}
