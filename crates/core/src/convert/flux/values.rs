//! A HelmRelease's values, in the order in which they count in Flux.
//!
//! Flux merges the inline values before each entry with a `targetPath`, and again at the end. The first merge shares maps
//! and lists with the inline values, so a `targetPath` wins just where it writes into one that is shared.

use serde_json::{Value, json};

use super::common::Object;
use crate::convert::{
    failure::Failure,
    field::{Field, compact, set_values},
};

const SET_TWICE: &str =
    "spec.values sets that value too, and it is not certain which Flux would take; remove one of the two";

/// Where the inline values have what a `targetPath` names.
enum Overlap {
    TopLevel,
    InMap,
    InList,
}

pub(super) fn set_all(
    helm: &mut Value,
    spec: &Field,
    object: &Object,
    warnings: &mut Vec<String>,
) -> Result<(), Failure> {
    let (inline, entries) = (spec.at("values"), spec.at("valuesFrom").items()?);
    let has_path = |entry: &Field| entry.at("targetPath").is_set();
    let mut outcomes = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let path = entry.at("targetPath");
        let wins = match path.text()?.and_then(|path| overlap(inline.value, path)) {
            None => continue,
            Some(Overlap::InList) => true,
            Some(Overlap::TopLevel) => false,
            Some(Overlap::InMap) if index == 0 => true,
            Some(Overlap::InMap) if entries[..index].iter().any(has_path) => false,
            Some(Overlap::InMap) => return Err(path.refuse(SET_TWICE)),
        };
        outcomes.push((path, wins));
    }
    let mut from = entries.iter().map(|entry| values_from(entry, object)).collect::<Result<Vec<_>, _>>()?;
    if let Some((path, _)) = outcomes.iter().find(|(_, wins)| *wins) {
        let first = entries.iter().position(has_path).unwrap_or_default();
        if outcomes.iter().any(|(_, wins)| !wins) || !entries[first..].iter().all(has_path) {
            return Err(path.refuse(SET_TWICE));
        }
        from.insert(first, json!({"text": inline.value.to_string()}));
        helm["valuesFrom"] = from.into();
        return Ok(());
    }
    warnings.extend(outcomes.iter().map(|(path, _)| format!("{}: spec.values overrides it, as in Flux", path.path)));
    if !from.is_empty() {
        helm["valuesFrom"] = from.into();
    }
    set_values(helm, &inline)
}

/// Fails if a `targetPath` of the HelmRelease names one of these values, which have been taken out of its inline ones.
pub fn refuse_target_paths_in(values: &Value, helm_release: &Value) -> Result<(), Failure> {
    for entry in Field::spec_of(helm_release).at("valuesFrom").items()? {
        let path = entry.at("targetPath");
        if path.text()?.is_some_and(|path| overlap(values, path).is_some()) {
            return Err(path.refuse(SET_TWICE));
        }
    }
    Ok(())
}

fn overlap(mut values: &Value, path: &str) -> Option<Overlap> {
    // A backslash keeps a dot in a key.
    let path = path.replace("\\.", "\0");
    for key in path.split('.').map(|key| key.replace('\0', ".")) {
        if let Some((name, index)) = key.split_once('[') {
            let index: usize = index.split(']').next()?.parse().ok()?;
            // A list that has to grow is a new one.
            if values.get(name)?.get(index).is_some() {
                return Some(Overlap::InList);
            }
            break;
        }
        values = values.get(&key)?;
    }
    let is_top_level = path.split('[').next().is_some_and(|start| !start.contains('.'));
    Some(if is_top_level { Overlap::TopLevel } else { Overlap::InMap })
}

fn values_from(reference: &Field, object: &Object) -> Result<Value, Failure> {
    let kind = if reference.at("kind").one_of(&["ConfigMap", "Secret"])? == "Secret" { "secret" } else { "configMap" };
    let mut input = object.input(&object.name.namespace, &reference.at("name"))?;
    input["key"] = reference.at("valuesKey").text()?.unwrap_or("values.yaml").into();
    let path = reference.at("targetPath").text()?;
    Ok(compact(json!({
        kind: input,
        "targetPath": path,
        "literal": reference.at("literal").flag()? && path.is_some(),
        "optional": reference.at("optional").flag()?,
    })))
}
