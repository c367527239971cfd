//! Keeps secret inputs out of a child's spec. Its values and variables go into a Secret of their own, and so stay secret in
//! all that the child makes of them. A secret anywhere else is refused.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{failure::Failure, flux, object::COPIED_MARKS};
use crate::{api::names, compare::SecretFields, manifest::Document};

const VALUES_KEY: &str = "values.yaml";

/// What has been taken out of an object. It has no `Debug`.
pub(super) enum SecretValues {
    OfChart(Map<String, Value>),
    Variables(Map<String, Value>),
}

impl SecretValues {
    /// Takes the secret parts out of a HelmRelease's values or a Kustomization's variables. It fails if any other is left.
    pub fn take(document: &mut Document, listed_names: &HashSet<String>) -> Result<Option<Self>, Failure> {
        if !document.from_secret {
            return Ok(None);
        }
        let is_release = document.value["kind"] == "HelmRelease";
        let path = if is_release { "spec.values" } else { "spec.postBuild.substitute" };
        let pointer = format!("/{}", path.replace('.', "/"));
        let values = document.value.pointer(&pointer).and_then(Value::as_object);
        let can_be_taken = values.is_some_and(|values| is_release || values.values().all(Value::is_string));
        if let Some(field) = first_secret_field(document, can_be_taken.then_some(path), listed_names) {
            return Err(Failure::secret(field));
        }
        let of_object = document.secret_fields.as_ref().unwrap_or(&SecretFields::Values);
        let values = document.value.pointer_mut(&pointer).and_then(Value::as_object_mut);
        let Some(values) = values.filter(|_| can_be_taken) else { return Ok(None) };
        let taken = take_secret(values, path.split('.').fold(of_object, |fields, name| fields.field(name)));
        if is_release {
            flux::refuse_target_paths_in(&Value::from(taken.clone()), &document.value)?;
        }
        Ok((!taken.is_empty()).then_some(if is_release { Self::OfChart(taken) } else { Self::Variables(taken) }))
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

/// Returns a field that is secret and that the conversion would copy, apart from those at the path `taken`.
///
/// kustomize ends the name of a generated Secret with a digest of its data. The status shows that name, so a reference to
/// one of the `listed_names` is no secret.
pub(super) fn first_secret_field(
    document: &Document,
    taken: Option<&str>,
    listed_names: &HashSet<String>,
) -> Option<String> {
    let fields = document.from_secret.then(|| document.secret_fields.as_ref().unwrap_or(&SecretFields::Values))?;
    let mut paths = vec![vec!["spec"]];
    paths
        .extend(COPIED_MARKS.iter().flat_map(|mark| ["annotations", "labels"].map(|map| vec!["metadata", map, *mark])));
    paths.into_iter().find_map(|path| {
        let (value, fields) =
            path.iter().fold((&document.value, fields), |(value, fields), name| (&value[*name], fields.field(name)));
        Search { taken, listed_names }.first(value, fields, path.join("."))
    })
}

struct Search<'a> {
    taken: Option<&'a str>,
    listed_names: &'a HashSet<String>,
}

impl Search<'_> {
    /// The path that it returns has no secret key.
    fn first(&self, value: &Value, fields: &SecretFields, path: String) -> Option<String> {
        let is_listed = |name: &Value| name.as_str().is_some_and(|name| self.listed_names.contains(name));
        match (value, fields) {
            (Value::Null, _) | (_, SecretFields::Nothing) => None,
            _ if self.taken == Some(path.as_str()) || (path.ends_with(".name") && is_listed(value)) => None,
            (_, SecretFields::Everything) => Some(path),
            (_, SecretFields::Map(map)) if map.has_secret_keys => Some(path),
            (Value::Object(map), _) => {
                map.iter().find_map(|(name, value)| self.first(value, fields.field(name), format!("{path}.{name}")))
            }
            (Value::Array(items), _) => {
                // One secret name in a list marks the names of all its items.
                let has_listed_name = items.iter().any(|item| is_listed(&item["name"]));
                items.iter().enumerate().find_map(|(index, item)| {
                    let (fields, mut item) = (fields.of_item(item), item.clone());
                    if let Some(name) = item.get_mut("name").filter(|_| has_listed_name) {
                        *name = Value::Null;
                    }
                    self.first(&item, &fields, format!("{path}[{index}]"))
                })
            }
            _ => Some(path),
        }
    }
}
