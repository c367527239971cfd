//! A chart's values files.

use serde_json::{Map, Value};

use super::target_path::{TargetPath, typed_value};
use crate::{
    manifest::{read, secret_fields::mask, yaml},
    model::{Error, Stall},
};

/// What one entry of `valuesFrom` gives. It has no `Debug`, since it may be secret.
#[derive(Clone, PartialEq)]
pub enum Values {
    /// The text of a values file.
    File { text: String, is_secret: bool },
    /// A file that SOPS has decrypted, and the same with a mask on each value that was encrypted.
    Decrypted { text: String, masked: String },
    /// The text of the one value at this path.
    Single { path: TargetPath, text: String, is_secret: bool },
}

/// All the values that a chart is given. A later entry wins.
#[derive(Default)]
pub struct ChartValues(pub Vec<Values>);

impl ChartValues {
    pub fn has_secrets(&self) -> bool {
        self.0.iter().any(|values| match values {
            Values::File { is_secret, .. } | Values::Single { is_secret, .. } => *is_secret,
            Values::Decrypted { .. } => true,
        })
    }

    /// Returns the files to give Helm, one for each entry. With `is_masked`, they have other values for the secret ones.
    pub fn files(&self, is_masked: bool) -> Result<Vec<String>, Error> {
        let refused = |why: String| Error::new(Stall::InvalidSource, why);
        let mut files = Vec::new();
        for values in &self.0 {
            let file = match values {
                Values::File { text, is_secret: true } if is_masked => {
                    mask_values(text).ok_or_else(|| refused("the values cannot be masked".to_owned()))?
                }
                Values::Decrypted { masked, .. } if is_masked => masked.clone(),
                Values::File { text, .. } | Values::Decrypted { text, .. } => text.clone(),
                Values::Single { path, text, is_secret } => {
                    let mut value = typed_value(text, *is_secret);
                    if is_masked && *is_secret {
                        mask(&mut value);
                    }
                    // A later file replaces a list as a whole, so this one has to bring the list's other items along.
                    let earlier = if path.has_index() { merge_values(&files) } else { Some(Value::Null) };
                    let earlier = earlier.ok_or_else(|| {
                        refused(format!(
                            "targetPath {path} names an item of a list, and the values before it are not plain YAML"
                        ))
                    })?;
                    yaml::to_string(&path.values_with(value, &earlier))
                }
            };
            files.push(file);
        }
        Ok(files)
    }
}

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
fn mask_values(file: &str) -> Option<String> {
    let mut values = merge_values(&[file.to_owned()])?;
    mask(&mut values);
    Some(values.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_single_value_keeps_its_lists_other_items_and_only_secrets_are_masked() {
        let single = |path: &str, text: &str| Values::Single {
            path: path.parse().unwrap(),
            text: text.to_owned(),
            is_secret: true,
        };
        let values = ChartValues(vec![
            Values::File { text: "users: [{name: a}, {name: b}]".to_owned(), is_secret: false },
            Values::Decrypted { text: "{key: k, tag: t}".to_owned(), masked: "{key: m, tag: t}".to_owned() },
            single("users[1].password", "a,{b}\\c"),
            single("pin", "0123"),
        ]);
        let expected = |key: &str, password: &str, pin: &str| json!({"users": [{"name": "a"}, {"name": "b", "password": password}], "key": key, "tag": "t", "pin": pin});
        assert_eq!(merge_values(&values.files(false).unwrap()), Some(expected("k", "a,{b}\\c", "0123")));
        assert_eq!(merge_values(&values.files(true).unwrap()), Some(expected("m", "d,{e}\\f", "1212")));
    }
}
