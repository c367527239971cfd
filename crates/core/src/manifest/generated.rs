//! The fields that differ between two renders of the same inputs, such as a random password, and how they keep their
//! first value.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    /// The member of a list with this `name`, wherever a later revision has it.
    Named(String),
    Index(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    steps: Vec<Step>,
    /// A list whose members are the same each time, and only their order is not.
    is_order: bool,
}

/// Of one manifest, as two renders have it.
pub fn find(one: &Value, other: &Value) -> Vec<Generated> {
    let mut found = Vec::new();
    walk(one, other, &mut Vec::new(), &mut found);
    found
}

fn walk(one: &Value, other: &Value, steps: &mut Vec<Step>, found: &mut Vec<Generated>) {
    let mut descend = |step, one, other| {
        steps.push(step);
        walk(one, other, steps, found);
        steps.pop();
    };
    match (one, other) {
        _ if one == other => {}
        (Value::Object(one), Value::Object(other)) if one.keys().eq(other.keys()) => {
            for ((key, one), other) in one.iter().zip(other.values()) {
                descend(Step::Key(key.clone()), one, other);
            }
        }
        (Value::Array(ones), Value::Array(others)) if ones.len() == others.len() && !is_reordering(one, other) => {
            for (index, (one, other)) in ones.iter().zip(others).enumerate() {
                let name = one["name"].as_str().filter(|_| one["name"] == other["name"]);
                descend(name.map_or(Step::Index(index), |name| Step::Named(name.to_owned())), one, other);
            }
        }
        _ => found.push(Generated { steps: steps.clone(), is_order: is_reordering(one, other) }),
    }
}

fn is_reordering(one: &Value, other: &Value) -> bool {
    let sorted = |list: &Value| {
        let mut members: Vec<_> = list.as_array()?.iter().map(Value::to_string).collect();
        members.sort_unstable();
        Some(members)
    };
    sorted(one).is_some_and(|one| Some(one) == sorted(other))
}

impl Generated {
    pub fn is_name(&self) -> bool {
        matches!(&self.steps[..], [Step::Key(metadata), Step::Key(name)] if metadata == "metadata" && name == "name")
    }

    /// Gives the field of `manifest` the value that `earlier` has, and says whether that has one.
    pub fn carry(&self, earlier: &Value, manifest: &mut Value) -> bool {
        let kept = self.steps.iter().try_fold(earlier, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Named(name) => value.as_array()?.iter().find(|member| member["name"] == *name),
            Step::Index(index) => value.get(index),
        });
        let field = self.steps.iter().try_fold(manifest, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Named(name) => value.as_array_mut()?.iter_mut().find(|member| member["name"] == *name),
            Step::Index(index) => value.get_mut(index),
        });
        // A field that was empty before has had no first value yet.
        let kept = kept.filter(|kept| !kept.is_null() && *kept != "");
        let fits = |(kept, field): &(&Value, &mut Value)| !self.is_order || is_reordering(kept, field);
        kept.zip(field).filter(fits).map(|(kept, field)| field.clone_from(kept)).is_some()
    }
}

/// Such as `.data.password`. It has no value in it.
impl std::fmt::Display for Generated {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.is_order { "the order of " } else { "" })?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Key(key) if key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) => write!(f, ".{key}"),
            Step::Key(key) => write!(f, "[{key:?}]"),
            Step::Named(name) => write!(f, "[name={name}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// What two generated names have in common, up to the last separator: `migrate-` of `migrate-x7f` and `migrate-xq2`.
pub fn stem<'a>(one: &'a str, other: &str) -> &'a str {
    let shared = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other);
    let end = shared.enumerate().filter(|(_, (byte, _))| b"-.".contains(byte)).last().map_or(0, |(at, _)| at + 1);
    one.get(..end).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kept(mut one: Value, other: Value, earlier: Value) -> (Value, Vec<String>) {
        let found = find(&one, &other);
        for field in &found {
            field.carry(&earlier, &mut one);
        }
        (one, found.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn only_the_field_that_differs_keeps_its_value() {
        let render = |key: &str, user: &str| json!({"data": {"tls.key": key, "user": user}});
        let names = vec![r#".data["tls.key"]"#.to_owned()];
        assert_eq!(
            kept(render("a", "new"), render("b", "new"), render("first", "old")),
            (render("first", "new"), names)
        );
    }

    #[test]
    fn a_member_of_a_list_is_found_by_its_name() {
        let token = |value: &str| json!({"name": "TOKEN", "value": value});
        let added = json!({"name": "ADDED", "value": "1"});
        let (kept, _) = kept(json!([added, token("a")]), json!([added, token("b")]), json!([token("first")]));
        assert_eq!(kept, json!([added, token("first")]));
    }

    #[test]
    fn a_list_in_random_order_keeps_its_order_and_still_takes_an_edit() {
        assert_eq!(kept(json!([1, 2, 3]), json!([3, 2, 1]), json!([2, 1, 3])).0, json!([2, 1, 3]));
        assert_eq!(kept(json!([1, 2, 3]), json!([3, 2, 1]), json!([2, 1])).0, json!([1, 2, 3]));
    }

    #[test]
    fn a_field_that_was_empty_or_absent_takes_the_new_value() {
        for earlier in [json!({}), json!({"key": ""})] {
            assert_eq!(kept(json!({"key": "a"}), json!({"key": "b"}), earlier).0, json!({"key": "a"}));
        }
    }

    #[test]
    fn a_stem_ends_before_what_two_names_share_by_chance() {
        assert_eq!([stem("web-migrate-x7f", "web-migrate-xq2"), stem("x7f", "xq2")], ["web-migrate-", ""]);
    }
}
