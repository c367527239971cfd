//! Works out which fields of a manifest are secret after its variables are replaced.

use serde_json::Value;

use crate::{
    compare::{SecretFields, quirks},
    manifest::{Document, secret_fields::differences},
};

/// Returns the fields that differ from `public`, which is the manifest with a placeholder for each secret expression. If
/// that is not a manifest, they cannot be told.
pub fn of_variables(manifest: &Value, public: Option<Value>) -> SecretFields {
    let Some(mut public) = public else { return SecretFields::Everything };
    let mut manifest = manifest.clone();
    // The plan reports what is wrong with a manifest that can't be normalized.
    let _ = (quirks::normalize(&mut manifest), quirks::normalize(&mut public));
    differences(&manifest, &public)
}

/// Returns what was secret before the substitution.
pub fn of_document(document: &Document) -> SecretFields {
    match document.from_secret {
        true => document.secret_fields.clone().unwrap_or(SecretFields::Values),
        false => SecretFields::Nothing,
    }
}

/// Returns what is secret in `after`, given what the variables have made secret.
pub fn combine(before: &Document, after: &Value, mut of_variables: SecretFields) -> SecretFields {
    let earlier = of_document(before);
    // A description goes by the names of fields and list items, so it would miss a secret that a variable has moved.
    if earlier == SecretFields::Values || (!earlier.is_nothing() && !has_same_names(&before.value, after)) {
        let hides_any_name = hides_names(&earlier) || hides_names(&of_variables);
        return if hides_any_name { SecretFields::Everything } else { SecretFields::Values };
    }
    of_variables.add(earlier);
    of_variables
}

fn has_same_names(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            before.keys().eq(after.keys()) && before.values().zip(after.values()).all(|(a, b)| has_same_names(a, b))
        }
        (Value::Array(before), Value::Array(after)) => {
            before.len() == after.len()
                && before.iter().zip(after).all(|(a, b)| a["name"] == b["name"] && has_same_names(a, b))
        }
        (Value::Object(_) | Value::Array(_), _) => false,
        _ => true,
    }
}

fn hides_names(fields: &SecretFields) -> bool {
    match fields {
        SecretFields::Nothing | SecretFields::Values => false,
        SecretFields::Everything => true,
        SecretFields::Map(map) => map.has_secret_keys || map.fields.values().any(hides_names),
        SecretFields::List(list) => {
            !list.every.field("name").is_nothing() || hides_names(&list.every) || list.named.values().any(hides_names)
        }
    }
}
