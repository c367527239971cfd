//! A chart's values files.

use serde_json::{Map, Value};

use crate::manifest::{read, secret_fields::mask};

/// Merges the files as Helm does before it stores them in a release. Returns `None` if one is encrypted, or is not
/// understood here. Helm itself reports a file that is wrong.
pub fn merge_values(files: &[String]) -> Option<Value> {
    let mut merged = Value::Object(Map::new());
    for file in files {
        for document in read::documents(file.as_bytes(), "values").ok()? {
            if document.value["sops"].get("mac").is_some() {
                return None;
            }
            merge(&mut merged, document.value);
        }
    }
    Some(merged)
}

fn merge(base: &mut Value, later: Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, later) => *base = later,
    }
}

/// Returns the file with another value in place of each, or `None` if it can't be read.
pub fn mask_values(file: &str) -> Option<String> {
    let mut values = merge_values(&[file.to_owned()])?;
    mask(&mut values);
    Some(values.to_string())
}
