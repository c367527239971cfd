//! Checks a manifest's identity and annotations, and strips what an export brings along.

use serde_json::Value;

use super::hook::argo_sync_wave;
use crate::{
    api::{Occasion, PruneOverride, names},
    compare::quirks,
    model::keep::is_kept,
};

/// The parts of a reference to an object. Each is safe to put into a URL.
#[derive(Clone, Debug)]
pub struct ManifestIdentity {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl ManifestIdentity {
    /// Reads and validates the identity of a manifest.
    pub fn from_manifest(manifest: &Value) -> Result<Self, String> {
        if !manifest.is_object() {
            return Err("expected a manifest, with apiVersion, kind and metadata".to_owned());
        }
        let text = |value: &Value, field: &str| match value {
            Value::String(text) => Ok(text.clone()),
            Value::Null => Ok(String::new()),
            _ => Err(format!("{field}: expected a string")),
        };
        let metadata = &manifest["metadata"];
        if metadata["name"].is_null() && metadata["generateName"].is_string() {
            return Err("metadata.name is missing; an object with only a generateName could not be found again".into());
        }
        Self::new(
            &text(&manifest["apiVersion"], "apiVersion")?,
            &text(&manifest["kind"], "kind")?,
            Some(&text(&metadata["namespace"], "metadata.namespace")?),
            &text(&metadata["name"], "metadata.name")?,
        )
    }

    /// Validates the parts. An empty namespace counts as none.
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Result<Self, String> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        require("apiVersion", api_version, |text| text.splitn(2, '/').all(|part| is_plain_word(part, 253)))?;
        require("kind", kind, |text| is_plain_word(text, 63))?;
        require("metadata.name", name, is_path_segment)?;
        if let Some(namespace) = namespace {
            require("metadata.namespace", namespace, |text| is_plain_word(text, 63))?;
        }
        let namespace = namespace.map(str::to_owned);
        Ok(Self { api_version: api_version.to_owned(), kind: kind.to_owned(), namespace, name: name.to_owned() })
    }
}

fn require(field: &str, text: &str, is_valid: impl Fn(&str) -> bool) -> Result<(), String> {
    if text.is_empty() {
        return Err(format!("{field} is missing"));
    }
    if !is_valid(text) {
        return Err(format!("{field} is not valid"));
    }
    Ok(())
}

fn is_plain_word(text: &str, max_length: usize) -> bool {
    text.len() <= max_length
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
}

/// This is the loosest rule that any kind has for its names: an RBAC name need only be one segment of a path.
fn is_path_segment(name: &str) -> bool {
    name.len() <= 1024
        && !matches!(name, "." | "..")
        && !name.contains(['/', '%'])
        && !name.chars().any(char::is_control)
}

/// Whether the value has any of the fields of a manifest. One is enough, so that a manifest with a misspelt field is
/// refused and not skipped.
pub fn resembles_a_manifest(value: &Value) -> bool {
    ["apiVersion", "kind", "metadata"].iter().any(|field| value.get(field).is_some())
}

/// What a manifest's annotations ask of the operator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Directives {
    /// Lower waves are applied first.
    pub wave: i32,
    /// This overrides the config's own setting for pruning.
    pub prune: Option<PruneOverride>,
    /// The occasion on which the object is kept, if its annotations keep it on one occasion only.
    pub kept_on: Option<Occasion>,
    pub recreate: bool,
    pub restart_on_change: Option<bool>,
    /// The object is never written. Only a source that is read as Flux reads it sets this and the next.
    pub is_left_alone: bool,
    pub keeps_hand_edits: bool,
}

impl Directives {
    /// Reads the annotations. With `use_argo_waves`, Argo CD's sync wave counts where ours is absent.
    pub fn from_manifest(manifest: &Value, use_argo_waves: bool) -> Result<Self, String> {
        let mut wave = parse_annotation(manifest, names::WAVE, "a whole number in quotes", |text| text.parse().ok())?;
        if wave.is_none() && use_argo_waves {
            wave = argo_sync_wave(manifest)?;
        }

        let mut prune = parse_annotation(manifest, names::PRUNE, "keep or delete", |text| match text {
            "keep" => Some(PruneOverride::Keep),
            "delete" => Some(PruneOverride::Delete),
            _ => None,
        })?;
        // The annotations of other tools count only where our own annotation is absent.
        let mut kept_on = None;
        if prune.is_none() {
            match (is_kept(manifest, Occasion::Prune), is_kept(manifest, Occasion::Deletion)) {
                (true, true) => prune = Some(PruneOverride::Keep),
                (true, false) => kept_on = Some(Occasion::Prune),
                (false, true) => kept_on = Some(Occasion::Deletion),
                (false, false) => {}
            }
        }

        let flag = |name| parse_annotation(manifest, name, r#""true" or "false""#, |text| text.parse().ok());
        Ok(Self {
            wave: wave.unwrap_or(0),
            prune,
            kept_on,
            recreate: flag(names::RECREATE)? == Some(true),
            restart_on_change: flag(names::RESTART_ON_CHANGE)?,
            ..Self::default()
        })
    }
}

/// Returns `None` if the annotation is absent, and an error that says what was `expected` if it does not parse.
fn parse_annotation<T>(
    manifest: &Value,
    name: &str,
    expected: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<Option<T>, String> {
    let value = &manifest["metadata"]["annotations"][name];
    if value.is_null() {
        return Ok(None);
    }
    match value.as_str().and_then(parse) {
        Some(parsed) => Ok(Some(parsed)),
        None => Err(format!("annotation {name}: expected {expected}")),
    }
}

/// Removes status, the server's metadata and other tools' bookkeeping.
pub fn strip_server_fields(object: &mut Value) {
    let Some(object) = object.as_object_mut() else { return };
    object.remove("status");
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|name, _| !quirks::SERVER_METADATA.contains(&name.as_str()));
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|name, _| {
            let is_bookkeeping = quirks::bookkeeping_annotations().any(|annotation| annotation == name);
            !is_bookkeeping && !name.starts_with(names::UNDO_PREFIX)
        });
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}

/// Whether two manifests of one object ask for the same. Either may leave its namespace to the default.
///
/// A manifest that cannot be normalized equals only an identical one, so the caller refuses the pair.
pub fn have_equal_content(first: &Value, second: &Value) -> bool {
    if first == second {
        return true;
    }
    match (comparable_content(first), comparable_content(second)) {
        (Ok(first), Ok(second)) => first == second,
        _ => false,
    }
}

fn comparable_content(manifest: &Value) -> Result<Value, String> {
    let mut manifest = manifest.clone();
    strip_server_fields(&mut manifest);
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
    }
    quirks::normalize(&mut manifest)?;
    Ok(manifest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_identity_that_could_leave_its_place_in_a_url_is_refused() {
        for (api_version, kind, namespace, name, error) in [
            ("v1", "Secret", "a", "../b", "metadata.name is not valid"),
            ("v1", "Secret", "a", "..", "metadata.name is not valid"),
            ("v1", "Secret", "a/secrets", "b", "metadata.namespace is not valid"),
            ("../v1", "Secret", "a", "b", "apiVersion is not valid"),
            ("apps/v1/x", "Secret", "a", "b", "apiVersion is not valid"),
            ("v1", "", "a", "b", "kind is missing"),
        ] {
            assert_eq!(ManifestIdentity::new(api_version, kind, Some(namespace), name).unwrap_err(), error);
        }
        assert!(ManifestIdentity::new("rbac.authorization.k8s.io/v1", "Role", None, "system:node ü?").is_ok());
    }

    #[test]
    fn a_mistyped_directive_is_an_error_and_not_a_default() {
        let with = |name: &str, value: Value| {
            Directives::from_manifest(&json!({"metadata": {"annotations": {name: value}}}), true)
        };
        assert_eq!(with(names::WAVE, json!("-2")).unwrap().wave, -2);
        assert_eq!(with("argocd.argoproj.io/sync-wave", json!("3")).unwrap().wave, 3);
        assert!(with(names::WAVE, json!(2)).unwrap_err().contains("in quotes"));
        assert!(with(names::PRUNE, json!("Keep")).unwrap_err().contains("keep or delete"));
    }
}
