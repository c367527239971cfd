//! What a pod's JSON means once Go has decoded it. A dry run cannot show that, because a mirror pod's spec cannot be
//! updated.

use serde_json::Value;

use crate::compare::{path::value_text, quantity::Quantity};

/// The booleans and integers of a pod that are not pointers in Go, so that zero is the same as unset.
const ZERO_IS_UNSET: [&str; 9] =
    ["hostIPC", "hostNetwork", "hostPID", "hostPort", "initialDelaySeconds", "readOnly", "stdin", "stdinOnce", "tty"];
/// The maps in which a key with an empty value differs from no key.
const STRING_MAPS: [&str; 3] = ["annotations", "labels", "nodeSelector"];

/// Returns the value without the empty fields that mean the same as unset.
pub(super) fn normalize(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let normalized = fields.iter().filter_map(|(name, value)| {
                let value = if STRING_MAPS.contains(&name.as_str()) { value.clone() } else { normalize(value) };
                if means_unset(name, &value) { None } else { Some((name.clone(), value)) }
            });
            Value::Object(normalized.collect())
        }
        Value::Array(items) => items.iter().map(normalize).collect(),
        scalar => scalar.clone(),
    }
}

fn means_unset(field: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty() && (field == "resources" || STRING_MAPS.contains(&field)),
        scalar => is_zero(scalar) && ZERO_IS_UNSET.contains(&field),
    }
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0
}

/// Returns the paths at which the mirror pod does not show what the file says. Either the mirror pod lags behind, or
/// admission has changed it.
pub(super) fn unmirrored_paths(file_pod: &Value, mirror: &Value) -> Vec<String> {
    let file_pod = normalize(file_pod);
    let mut paths = Vec::new();
    for field in ["labels", "annotations"] {
        collect_unmirrored(&file_pod["metadata"][field], &mirror["metadata"][field], field, &mut paths);
    }
    collect_unmirrored(&file_pod["spec"], &mirror["spec"], "spec", &mut paths);
    paths
}

fn collect_unmirrored(in_file: &Value, in_mirror: &Value, path: &str, paths: &mut Vec<String>) {
    match in_file {
        Value::Object(fields) => {
            for (name, value) in fields {
                collect_unmirrored(value, &in_mirror[name], &format!("{path}.{name}"), paths);
            }
        }
        // Admission adds items, and may put them first. So each item is compared with its closest match.
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                let item_path = format!("{path}[{}]", item.get("name").map_or(index.to_string().into(), value_text));
                let differences_from = |candidate| {
                    let mut differences = Vec::new();
                    collect_unmirrored(item, candidate, &item_path, &mut differences);
                    differences
                };
                match in_mirror.as_array().into_iter().flatten().map(differences_from).min_by_key(Vec::len) {
                    Some(differences) => paths.extend(differences),
                    None => paths.push(item_path),
                }
            }
        }
        _ if in_file.is_null() || in_file == in_mirror || is_zero(in_file) => {}
        _ if Quantity::from_value(in_file).is_some_and(|amount| Quantity::from_value(in_mirror) == Some(amount)) => {}
        _ => paths.push(path.to_owned()),
    }
}
