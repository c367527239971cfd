//! Reads and changes the fields of a kustomization. As in kustomize, the case of a field's name does not matter.

use serde_json::Value;

/// Returns the strings at a dotted path of fields, through any lists on the way.
pub fn strings_at<'a>(value: &'a mut Value, path: &str) -> Vec<&'a mut String> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::String(text) if path.is_empty() => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(|item| strings_at(item, path)).collect(),
        Value::Object(fields) if !path.is_empty() => fields
            .iter_mut()
            .filter(|(name, _)| name.eq_ignore_ascii_case(first))
            .flat_map(|(_, field)| strings_at(field, rest))
            .collect(),
        _ => Vec::new(),
    }
}

/// Returns a field's value, which is null if it is absent.
pub fn get<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

/// Removes a field, and returns its value.
pub fn take(object: &mut Value, name: &str) -> Value {
    let value = get(object, name).clone();
    set(object, name, Value::Null);
    value
}

/// Sets a field, or with null removes it. What is no mapping is left for kustomize to refuse.
pub fn set(object: &mut Value, name: &str, value: Value) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.retain(|key, _| !key.eq_ignore_ascii_case(name));
    if !value.is_null() {
        fields.insert(name.to_owned(), value);
    }
}
