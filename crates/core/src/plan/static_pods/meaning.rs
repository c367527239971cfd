//! What a pod's JSON means once Go has read it. No dry run can tell: a mirror pod's spec can't be updated.

use serde_json::Value;

use crate::compare::{path::text, quantity::Quantity};

/// The booleans and integers of a pod that are no pointers, so that zero is the same as unset.
const ZERO_IS_UNSET: [&str; 9] =
    ["hostIPC", "hostNetwork", "hostPID", "hostPort", "initialDelaySeconds", "readOnly", "stdin", "stdinOnce", "tty"];
/// In these, an empty value is a value.
const MAPS: [&str; 3] = ["annotations", "labels", "nodeSelector"];

/// The value without the empty fields that say nothing.
pub(super) fn meaning(value: &Value) -> Value {
    let says_something = |(name, value): &(String, Value)| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty() || !(name == "resources" || MAPS.contains(&name.as_str())),
        scalar => !(is_zero(scalar) && ZERO_IS_UNSET.contains(&name.as_str())),
    };
    let field = |(name, value): (&String, &Value)| {
        (name.clone(), if MAPS.contains(&name.as_str()) { value.clone() } else { meaning(value) })
    };
    match value {
        Value::Object(fields) => Value::Object(fields.iter().map(field).filter(says_something).collect()),
        Value::Array(items) => items.iter().map(meaning).collect(),
        scalar => scalar.clone(),
    }
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0
}

/// The places where the mirror pod does not show what the file says. Either it lags, or admission has changed it.
pub(super) fn unmirrored(file: &Value, mirror: &Value) -> Vec<String> {
    let (file, mut places) = (meaning(file), Vec::new());
    for field in ["labels", "annotations"] {
        walk(&file["metadata"][field], &mirror["metadata"][field], field, &mut places);
    }
    walk(&file["spec"], &mirror["spec"], "spec", &mut places);
    places
}

fn walk(file: &Value, mirror: &Value, path: &str, places: &mut Vec<String>) {
    match file {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| walk(value, &mirror[name], &format!("{path}.{name}"), places));
        }
        // Admission adds items, and may put them first.
        Value::Array(items) if items.iter().all(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                let path = format!("{path}[{}]", item.get("name").map_or(index.to_string().into(), text));
                let against = |other| {
                    let mut places = Vec::new();
                    walk(item, other, &path, &mut places);
                    places
                };
                let closest = mirror.as_array().into_iter().flatten().map(against).min_by_key(Vec::len);
                places.extend(closest.unwrap_or_else(|| vec![path.clone()]));
            }
        }
        _ if file.is_null() || file == mirror || is_zero(file) => {}
        _ if Quantity::of(file).is_some_and(|amount| Quantity::of(mirror) == Some(amount)) => {}
        _ => places.push(path.to_owned()),
    }
}
