//! Checks a manifest's identity and annotations, and strips what an export brings along.

use serde_json::Value;

use super::hook::sync_wave;
use crate::{
    api::{Occasion, PruneOverride, names},
    compare::quirks,
    model::keep::is_kept,
};

/// The parts of a reference to an object, each fit for a URL.
#[derive(Clone, Debug)]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Identity {
    pub fn of(manifest: &Value) -> Result<Self, String> {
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

    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Result<Self, String> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        let word = |text: &str, longest: usize| {
            (1..=longest).contains(&text.len())
                && text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.')
        };
        // The loosest rule of any kind: RBAC names need only be one segment of a path.
        let segment = name.len() <= 1024 && !matches!(name, "." | "..") && !name.contains(['/', '%']);
        let checks = [
            ("apiVersion", api_version, api_version.splitn(2, '/').all(|part| word(part, 253))),
            ("kind", kind, word(kind, 63)),
            ("metadata.name", name, segment && !name.chars().any(char::is_control)),
            ("metadata.namespace", namespace.unwrap_or("default"), namespace.is_none_or(|name| word(name, 63))),
        ];
        for (field, text, valid) in checks {
            if text.is_empty() || !valid {
                return Err(format!("{field} is {}", if text.is_empty() { "missing" } else { "not valid" }));
            }
        }
        let namespace = namespace.map(str::to_owned);
        Ok(Self { api_version: api_version.to_owned(), kind: kind.to_owned(), namespace, name: name.to_owned() })
    }
}

/// One of these is enough, so that a manifest with a misspelt field is refused and not skipped.
pub fn resembles_a_manifest(value: &Value) -> bool {
    ["apiVersion", "kind", "metadata"].iter().any(|field| value.get(field).is_some())
}

/// What a manifest's annotations ask of the operator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Directives {
    pub wave: i32,
    pub prune: Option<PruneOverride>,
    /// Set for a mark that keeps the object on one occasion only.
    pub kept_on: Option<Occasion>,
    pub recreate: bool,
    pub restart_on_change: Option<bool>,
}

impl Directives {
    /// With `sync_waves`, Argo CD's wave counts where ours is absent.
    pub fn of(manifest: &Value, sync_waves: bool) -> Result<Self, String> {
        fn read<T>(
            manifest: &Value,
            name: &str,
            expected: &str,
            parse: fn(&str) -> Option<T>,
        ) -> Result<Option<T>, String> {
            match &manifest["metadata"]["annotations"][name] {
                Value::Null => Ok(None),
                value => {
                    value.as_str().and_then(parse).map(Some).ok_or(format!("annotation {name}: expected {expected}"))
                }
            }
        }
        let prune = |text: &str| match text {
            "keep" => Some(PruneOverride::Keep),
            "delete" => Some(PruneOverride::Delete),
            _ => None,
        };
        let flag = |name| read(manifest, name, r#""true" or "false""#, |text| text.parse().ok());
        let wave = match read(manifest, names::WAVE, "a whole number in quotes", |text| text.parse().ok())? {
            None if sync_waves => sync_wave(manifest)?,
            wave => wave,
        };
        let [on_prune, on_deletion] =
            [Occasion::Prune, Occasion::Deletion].map(|on| is_kept(manifest, on).then_some(on));
        let prune = read(manifest, names::PRUNE, "keep or delete", prune)?;
        let prune = prune.or(on_prune.and(on_deletion).map(|_| PruneOverride::Keep));
        Ok(Self {
            wave: wave.unwrap_or(0),
            prune,
            kept_on: on_prune.or(on_deletion).filter(|_| prune.is_none()),
            recreate: flag(names::RECREATE)? == Some(true),
            restart_on_change: flag(names::RESTART_ON_CHANGE)?,
        })
    }
}

/// Removes status, the server's metadata and other tools' bookkeeping.
pub fn strip_server_fields(object: &mut Value) {
    let Some(object) = object.as_object_mut() else { return };
    object.remove("status");
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|name, _| !quirks::SERVER_METADATA.contains(&name.as_str()));
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations
            .retain(|name, _| quirks::bookkeeping().all(|it| it != name) && !name.starts_with(names::UNDO_PREFIX));
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}

/// Whether two manifests of one object ask for the same. Either may leave its namespace to the default.
pub fn have_equal_content(one: &Value, other: &Value) -> bool {
    let content = |manifest: &Value| {
        let mut manifest = manifest.clone();
        strip_server_fields(&mut manifest);
        manifest.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("namespace"));
        quirks::normalize(&mut manifest).map(|()| manifest)
    };
    one == other || content(one).is_ok_and(|one| content(other) == Ok(one))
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
            assert_eq!(Identity::new(api_version, kind, Some(namespace), name).unwrap_err(), error);
        }
        assert!(Identity::new("rbac.authorization.k8s.io/v1", "Role", None, "system:node ü?").is_ok());
    }

    #[test]
    fn a_mistyped_directive_is_an_error_and_not_a_default() {
        let with =
            |name: &str, value: Value| Directives::of(&json!({"metadata": {"annotations": {name: value}}}), true);
        assert_eq!(with(names::WAVE, json!("-2")).unwrap().wave, -2);
        assert_eq!(with("argocd.argoproj.io/sync-wave", json!("3")).unwrap().wave, 3);
        assert!(with(names::WAVE, json!(2)).unwrap_err().contains("in quotes"));
        assert!(with(names::PRUNE, json!("Keep")).unwrap_err().contains("keep or delete"));
    }
}
