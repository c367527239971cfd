//! The manifests that a preview shows as text, because there is no live object to compare them with.

use std::{borrow::Cow, collections::HashMap};

use desiredconfig_core::{
    api::SyncState,
    compare::{Redaction, Secrecy, SecretFields},
    manifest::yaml,
    model::{Cause, ObjectKey, Verb},
    plan::{Desired, DesiredObject, Intent},
};
use serde_json::Value;

use super::result::{ManifestText, PreviewedObject};

/// What is secret in either version is hidden in both.
pub(super) fn text_of(new: Option<&DesiredObject>, previous: Option<&DesiredObject>) -> ManifestText {
    let [manifest, live] = [new, previous].map(|object| match object.map(|object| &object.intent) {
        Some(Intent::Apply(json)) => json.parse().unwrap_or_default(),
        _ => Value::Null,
    });
    let redaction = Redaction {
        manifest: &manifest,
        manifest_fields: secret_fields(new),
        live: &live,
        live_fields: Cow::Borrowed(secret_fields(previous)),
    };
    let [manifest, live] = redaction.outlines();
    ManifestText {
        manifest: new.map(|object| to_yaml(manifest, object)),
        previous_manifest: previous.map(|object| to_yaml(live, object)),
    }
}

/// Where nothing says which parts came from a secret input, a key may have too.
fn secret_fields(object: Option<&DesiredObject>) -> &SecretFields {
    match object {
        Some(object) if object.from_secret && object.secret_fields == SecretFields::Values => &SecretFields::Everything,
        Some(object) => &object.secret_fields,
        None => &SecretFields::Nothing,
    }
}

/// The namespace is left to the heading, so that the same manifest in several namespaces is the same text.
fn to_yaml(mut masked: Value, object: &DesiredObject) -> String {
    let Value::Object(fields) = &mut masked else { return format!("{}\n", Secrecy::MASK) };
    fields.insert("apiVersion".into(), (*object.api_version).into());
    fields.insert("kind".into(), (*object.key.of.kind).into());
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.remove("namespace");
        metadata.insert("name".into(), (*object.key.name).into());
    }
    yaml::to_string(&masked)
}

/// Gives each object that would be created, and each hook that would run, its manifest.
pub(super) fn attach(lines: &mut [PreviewedObject], desired: &Desired) {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for object in desired.objects.iter().filter(|object| object.role().is_none()) {
        by_name.entry((object.key.of.clone(), object.key.name.clone())).or_default().push(object);
    }
    for line in lines.iter_mut().filter(|line| line.is_listed) {
        let ObjectKey { of, namespace, name } = &line.key;
        let mut manifests = by_name.get(&(of.clone(), name.clone())).cloned().unwrap_or_default();
        manifests.retain(|object| namespace.is_empty() || object.key.namespace == *namespace);
        let is_hook = manifests.iter().any(|object| object.hook.is_some());
        let is_shown = match &line.applied_change {
            Some(change) => change.verb == Verb::Created || matches!(change.cause, Cause::Hook(_)),
            None => line.finding.sync != SyncState::InSync && (is_hook || !line.exists),
        };
        if is_shown && !manifests.is_empty() {
            // Hooks for different events may share a name, and the line stands for them all.
            let texts = manifests.into_iter().filter_map(|object| text_of(Some(object), None).manifest);
            line.text.manifest = Some(texts.collect::<Vec<_>>().join("---\n"));
        }
    }
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::{api::Spec, manifest::Document};
    use serde_json::json;

    use super::*;

    /// Each manifest comes with its secret fields, if it is from a secret input.
    fn text(versions: Vec<(Value, Option<SecretFields>)>) -> ManifestText {
        let documents = versions.into_iter().map(|(value, secret_fields)| Document {
            origin: String::new(),
            value,
            from_secret: secret_fields.is_some(),
            secret_fields,
        });
        let desired = Desired::unbounded(&Spec::default(), "shop", documents);
        text_of(desired.objects.first(), desired.objects.get(1))
    }

    fn object(kind: &str, data: Value) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": "shop"}, "data": data})
    }

    #[test]
    fn a_manifest_is_shown_whole_but_for_its_secret_values() {
        let token_only =
            SecretFields::of_fields([("data", SecretFields::of_fields([("token", SecretFields::Values)]))]);
        let data = json!({"level": "info", "token": "Y2FuYXJ5"});
        let secret = object("Secret", data.clone());
        for (manifest, secret_fields, shown) in [
            (object("ConfigMap", data.clone()), Some(token_only), "data:\n  level: info\n  token: (hidden)\n"),
            (secret.clone(), None, "name: a\ndata:\n  level: (hidden)\n  token: (hidden)\n"),
            (object("ConfigMap", json!({"Y2FuYXJ5": "1"})), Some(SecretFields::Values), "(hidden)\n"),
            (object("Wrapper", json!([secret])), None, "token: (hidden)\n"),
            (object("ConfigMap", json!({"file": secret.to_string()})), None, "file: (hidden)\n"),
        ] {
            let text = text(vec![(manifest, secret_fields)]).manifest.unwrap();
            assert!(text.contains(shown) && !text.contains("Y2FuYXJ5"), "{text}");
        }
    }

    #[test]
    fn what_is_secret_in_one_version_is_hidden_in_the_other() {
        let public = (object("ConfigMap", json!({"token": "canary-1"})), None);
        let fields = SecretFields::of_fields([("data", SecretFields::Values)]);
        let secret = (object("ConfigMap", json!({"token": "canary-2"})), Some(fields));
        for versions in [vec![public.clone(), secret.clone()], vec![secret, public]] {
            let ManifestText { manifest, previous_manifest } = text(versions);
            assert!(manifest == previous_manifest && !manifest.unwrap().contains("canary"));
        }
    }
}
