//! Finds Secrets inside other objects, such as those in the `resources` of a DesiredConfig.

use std::sync::LazyLock;

use serde_json::Value;

use super::secret_fields::SecretFields::{self, Values};

static DATA: LazyLock<SecretFields> =
    LazyLock::new(|| SecretFields::of_fields([("data", Values), ("stringData", Values)]));
static SECRET: LazyLock<SecretFields> = LazyLock::new(|| {
    let metadata = SecretFields::of_fields([("annotations", Values), ("labels", Values)]);
    SecretFields::of_fields([("data", Values), ("stringData", Values), ("metadata", metadata)])
});
static SECRET_LIST: LazyLock<SecretFields> = LazyLock::new(|| SecretFields::of_fields([("items", Values)]));
/// A config's patch has `fields`, and kustomize's has `patch`.
static PATCH: LazyLock<SecretFields> =
    LazyLock::new(|| SecretFields::of_fields([("fields", Values), ("patch", Values)]));

/// Whether the value is a Secret with data or a patch of one, or has either inside. A reference to a Secret has no
/// data, and does not count.
pub fn holds_secret(value: &Value) -> bool {
    any_part(value, &|part| secret_fields_of(part).is_some())
}

/// Does the same as [`holds_secret`], and also finds a Secret in a string, as in a last-applied annotation.
pub fn shows_secret(value: &Value) -> bool {
    any_part(value, &|part| secret_fields_of(part).is_some() || is_text_of_secret(part))
}

fn any_part(value: &Value, is_wanted: &impl Fn(&Value) -> bool) -> bool {
    is_wanted(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| any_part(item, is_wanted)),
            Value::Object(fields) => fields.values().any(|field| any_part(field, is_wanted)),
            _ => false,
        }
}

/// Returns what a whole object hides by being what it is. The manifest's origin decides about a Secret's other fields.
pub(super) fn secret_fields_of_root(object: &Value) -> Option<&'static SecretFields> {
    if is_core_kind(object, "Secret") { Some(&DATA) } else { secret_fields_of(object) }
}

/// Returns what a value inside an object hides by being what it is.
pub(super) fn secret_fields_of(value: &Value) -> Option<&'static SecretFields> {
    let fields = value.as_object()?;
    let has_any = |names: [&str; 2]| names.iter().any(|name| fields.contains_key(*name));
    if is_core_kind(value, "Secret") && has_any(["data", "stringData"]) {
        Some(&SECRET)
    } else if is_core_kind(value, "SecretList") {
        Some(&SECRET_LIST)
    } else if is_patch_of_secret(value) {
        Some(&PATCH)
    } else {
        None
    }
}

/// Whether the value is a config's or a kustomization's patch of a Secret.
pub fn is_patch_of_secret(value: &Value) -> bool {
    let has_content = value.get("fields").or(value.get("patch")).is_some();
    has_content && (is_core_kind(&value["target"], "Secret") || is_text_of_secret(&value["patch"]))
}

/// The target of a kustomize patch has no `apiVersion`.
fn is_core_kind(value: &Value, kind: &str) -> bool {
    value["kind"] == kind && value.get("apiVersion").is_none_or(|api_version| api_version == "v1")
}

/// Whether the value is YAML or JSON text with a Secret in it. The text may be a template or a script, so it is not parsed.
pub(super) fn is_text_of_secret(value: &Value) -> bool {
    let Some(text) = value.as_str().filter(|text| text.contains("Secret")) else { return false };
    let is_secret_kind = |rest: &str| {
        let word = rest.split(|character: char| !character.is_alphanumeric()).next();
        matches!(word, Some("Secret" | "SecretList"))
    };
    texts_after_key(text, "kind").any(is_secret_kind)
        && ["data", "stringData"].iter().any(|key| texts_after_key(text, key).next().is_some())
}

/// Returns what follows each `key:` in the text, however that is quoted.
fn texts_after_key<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let is_padding = |character: char| character.is_whitespace() || "\"'\\".contains(character);
    text.match_indices(key).filter_map(move |(start, _)| {
        let before = &text[..start];
        if before.ends_with(char::is_alphanumeric) && !before.ends_with("\\n") {
            return None;
        }
        let after_colon = text[start + key.len()..].trim_start_matches(is_padding).strip_prefix(':')?;
        Some(after_colon.trim_start_matches(is_padding))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_found_in_every_form_and_a_reference_is_not() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "b"}});
        let reference = json!({"apiVersion": "v1", "kind": "Secret", "name": "a"});
        let yaml = "kind: Secret\ndata:\n  a: Yg==";
        for (value, holds, shows) in [
            (json!({"resources": [{"kind": "List", "items": [secret]}]}), true, true),
            (json!({"apiVersion": "v1", "kind": "SecretList", "items": [{"data": {}}]}), true, true),
            (json!({"patches": [{"target": reference, "fields": {}}]}), true, true),
            (json!({"patches": [{"target": {"kind": "Secret"}, "patch": "- op: add"}]}), true, true),
            (json!({"patches": [{"patch": yaml}]}), true, true),
            (json!({"file": yaml}), false, true),
            (json!({"file": secret.to_string()}), false, true),
            (json!({"file": json!({"file": yaml}).to_string()}), false, true),
            (json!({"absent": [{"target": reference}]}), false, false),
            (json!({"file": "kind: Secret\nmetadata: {name: a}"}), false, false),
            (json!({"file": "kind: SecretStore\ndata: []"}), false, false),
            (json!({"apiVersion": "example.com/v1", "kind": "Secret", "data": {}}), false, false),
        ] {
            assert_eq!((holds_secret(&value), shows_secret(&value)), (holds, shows), "{value}");
        }
    }
}
