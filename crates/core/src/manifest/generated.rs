//! The fields that differ between two renders of the same inputs, such as a random password, and how they keep their
//! first value.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    /// The list item with this `name`, wherever a later revision has it.
    Named(String),
    Index(usize),
}

impl Step {
    fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => parent.get(key),
            Self::Named(name) => parent.as_array()?.iter().find(|item| item["name"] == *name),
            Self::Index(index) => parent.get(index),
        }
    }

    fn find_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => parent.get_mut(key),
            Self::Named(name) => parent.as_array_mut()?.iter_mut().find(|item| item["name"] == *name),
            Self::Index(index) => parent.get_mut(index),
        }
    }
}

/// A field of a manifest that gets another value in each render.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedField {
    path: Vec<Step>,
    /// Whether it is a list that has the same items each time, in another order.
    only_order_varies: bool,
}

/// Returns the fields that differ between two renders of one manifest.
pub fn find_fields(first: &Value, second: &Value) -> Vec<GeneratedField> {
    let mut found = Vec::new();
    collect_differences(first, second, &mut Vec::new(), &mut found);
    found
}

fn collect_differences(first: &Value, second: &Value, path: &mut Vec<Step>, found: &mut Vec<GeneratedField>) {
    if first == second {
        return;
    }
    let only_order_varies = have_same_items(first, second);
    let mut descend = |step, first, second| {
        path.push(step);
        collect_differences(first, second, path, found);
        path.pop();
    };
    match (first, second) {
        (Value::Object(first), Value::Object(second)) if first.keys().eq(second.keys()) => {
            for ((key, first), second) in first.iter().zip(second.values()) {
                descend(Step::Key(key.clone()), first, second);
            }
        }
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() && !only_order_varies => {
            for (index, (first, second)) in first.iter().zip(second).enumerate() {
                let step = match first["name"].as_str() {
                    Some(name) if second["name"] == name => Step::Named(name.to_owned()),
                    _ => Step::Index(index),
                };
                descend(step, first, second);
            }
        }
        _ => found.push(GeneratedField { path: path.clone(), only_order_varies }),
    }
}

/// Whether both values are lists, with the same items in any order.
fn have_same_items(first: &Value, second: &Value) -> bool {
    let (Value::Array(first), Value::Array(second)) = (first, second) else { return false };
    let sorted = |list: &[Value]| {
        let mut items: Vec<_> = list.iter().map(Value::to_string).collect();
        items.sort_unstable();
        items
    };
    sorted(first) == sorted(second)
}

impl GeneratedField {
    /// Whether the field is `metadata.name`.
    pub fn is_name(&self) -> bool {
        matches!(&self.path[..], [Step::Key(metadata), Step::Key(name)] if metadata == "metadata" && name == "name")
    }

    /// Gives this field of `manifest` the value that it has in `earlier`. Returns whether there was a value to copy.
    pub fn copy_value(&self, earlier: &Value, manifest: &mut Value) -> bool {
        let Some(earlier_value) = self.path.iter().try_fold(earlier, |value, step| step.find(value)) else {
            return false;
        };
        let Some(field) = self.path.iter().try_fold(manifest, |value, step| step.find_mut(value)) else { return false };
        // A field that was empty before has had no first value yet.
        if earlier_value.is_null() || earlier_value == "" {
            return false;
        }
        // A list whose items have changed was edited, and the edit must not be lost.
        if self.only_order_varies && !have_same_items(earlier_value, field) {
            return false;
        }
        field.clone_from(earlier_value);
        true
    }
}

/// Prints the path, such as `.data.password`, and never the value.
impl std::fmt::Display for GeneratedField {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.only_order_varies {
            f.write_str("the order of ")?;
        }
        self.path.iter().try_for_each(|step| match step {
            Step::Key(key) if key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) => write!(f, ".{key}"),
            Step::Key(key) => write!(f, "[{key:?}]"),
            Step::Named(name) => write!(f, "[name={name}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Returns what two generated names have in common, up to the last separator. For `migrate-x7f` and `migrate-xq2` that
/// is `migrate-`.
pub fn common_name_prefix<'a>(first: &'a str, second: &str) -> &'a str {
    let mut prefix_length = 0;
    for (index, (byte, other_byte)) in first.bytes().zip(second.bytes()).enumerate() {
        if byte != other_byte {
            break;
        }
        if byte == b'-' || byte == b'.' {
            prefix_length = index + 1;
        }
    }
    first.get(..prefix_length).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Returns the first render, with the earlier values of the fields that differ in the second.
    fn kept(mut first: Value, second: Value, earlier: Value) -> Value {
        for field in find_fields(&first, &second) {
            field.copy_value(&earlier, &mut first);
        }
        first
    }

    #[test]
    fn only_the_field_that_differs_keeps_its_value() {
        let render = |key: &str, user: &str| json!({"data": {"tls.key": key, "user": user}});
        let fields = find_fields(&render("a", "new"), &render("b", "new"));
        assert_eq!(fields.iter().map(ToString::to_string).collect::<Vec<_>>(), [r#".data["tls.key"]"#]);
        assert_eq!(kept(render("a", "new"), render("b", "new"), render("first", "old")), render("first", "new"));
    }

    #[test]
    fn a_list_item_is_found_by_its_name() {
        let token = |value: &str| json!({"name": "TOKEN", "value": value});
        let added = json!({"name": "ADDED", "value": "1"});
        let kept = kept(json!([added, token("a")]), json!([added, token("b")]), json!([token("first")]));
        assert_eq!(kept, json!([added, token("first")]));
    }

    #[test]
    fn a_list_in_random_order_keeps_its_order_and_still_takes_an_edit() {
        assert_eq!(kept(json!([1, 2, 3]), json!([3, 2, 1]), json!([2, 1, 3])), json!([2, 1, 3]));
        assert_eq!(kept(json!([1, 2, 3]), json!([3, 2, 1]), json!([2, 1])), json!([1, 2, 3]));
    }

    #[test]
    fn a_field_that_was_empty_or_absent_takes_the_new_value() {
        for earlier in [json!({}), json!({"key": ""})] {
            assert_eq!(kept(json!({"key": "a"}), json!({"key": "b"}), earlier), json!({"key": "a"}));
        }
    }

    #[test]
    fn a_common_prefix_ends_before_what_two_names_share_by_chance() {
        assert_eq!(
            [common_name_prefix("web-migrate-x7f", "web-migrate-xq2"), common_name_prefix("x7f", "xq2")],
            ["web-migrate-", ""]
        );
    }
}
