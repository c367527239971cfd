//! The edits that stop a former object, and those that let it be deleted without its workloads.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::{items, text};
use crate::{
    api::names::MOVING,
    compare::path::Path,
    convert::ObjectName,
    model::live::{annotate, annotation},
};

/// A Kustomization removes from its objects what `kubectl` has set, but keeps the fields of this manager.
pub const FIELD_MANAGER: &str = "flux-client-side-apply";

const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";

/// The finalizers under which either tool deletes an object's workloads or runs its delete hooks. Each may have a suffix.
const FINALIZERS: [&str; 4] = [
    "finalizers.fluxcd.io",
    "resources-finalizer.argocd.argoproj.io",
    "pre-delete-finalizer.argocd.argoproj.io",
    "post-delete-finalizer.argocd.argoproj.io",
];

/// What a move records on each object that it stops.
#[derive(Deserialize, Serialize)]
pub(super) struct Mark {
    /// The root's kind, namespace and name. This keeps a child from passing for a root once its parent is gone.
    root: [String; 3],
    /// The fields that were edited, with their earlier values. Null stands for none.
    before: Vec<(Vec<String>, Value)>,
    /// The object's removal has begun, so the move can no longer be undone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removing: bool,
}

impl Mark {
    pub fn of(object: &Value) -> Option<Self> {
        serde_json::from_str(annotation(object, MOVING)?).ok()
    }

    pub fn root(&self) -> ObjectName {
        let [kind, namespace, name] = &self.root;
        ObjectName::new(kind, namespace, name)
    }

    fn put_on(&self, object: &mut Value) {
        annotate(object, MOVING, Some(json!(self).to_string()));
    }
}

/// Returns the fields that stop the object, with their values.
fn edits(object: &Value) -> Vec<(&'static [&'static str], Value)> {
    match text(&object["kind"]) {
        "Application" => vec![(&["metadata", "annotations", SKIP_RECONCILE], json!("true"))],
        // A set cannot be stopped. It is only kept from starting its Applications again, and from giving them finalizers.
        "ApplicationSet" => {
            let mut preserved: Vec<_> = items(&object["spec"]["preservedFields"]["annotations"]).cloned().collect();
            preserved.extend([json!(SKIP_RECONCILE), json!(MOVING)]);
            vec![
                (&["spec", "preservedFields", "annotations"], preserved.into()),
                (&["spec", "syncPolicy", "preserveResourcesOnDeletion"], json!(true)),
            ]
        }
        _ => vec![(&["spec", "suspend"], json!(true))],
    }
}

/// Returns the object as it is once it is stopped. That is the object itself if it is stopped already.
pub(super) fn stopped(object: &Value, root: &ObjectName) -> Value {
    let mut stopped = as_before(object);
    let mut mark = Mark {
        root: [root.kind.clone(), root.namespace.clone(), root.name.clone()],
        before: Vec::new(),
        removing: Mark::of(object).is_some_and(|mark| mark.removing),
    };
    for (path, value) in edits(&stopped) {
        let earlier = Path::from_fields(path).find(&stopped).cloned().unwrap_or_default();
        mark.before.push((path.iter().map(ToString::to_string).collect(), earlier));
        set(&mut stopped, path, value);
    }
    mark.put_on(&mut stopped);
    stopped
}

/// Returns the object as it was before a move stopped it.
pub fn as_before(object: &Value) -> Value {
    let mut before = object.clone();
    if let Some(mark) = Mark::of(object) {
        for (path, value) in mark.before {
            set(&mut before, &path.iter().map(String::as_str).collect::<Vec<_>>(), value);
        }
        annotate(&mut before, MOVING, None);
    }
    before
}

/// Returns a stopped object as it must be before it is deleted.
pub(super) fn disarmed(object: &Value) -> Value {
    let mut disarmed = object.clone();
    let is_harmless = |finalizer: &&Value| !FINALIZERS.iter().any(|prefix| text(finalizer).starts_with(prefix));
    let kept: Vec<_> = items(&object["metadata"]["finalizers"]).filter(is_harmless).cloned().collect();
    set(&mut disarmed, &["metadata", "finalizers"], if kept.is_empty() { Value::Null } else { kept.into() });
    if object["kind"] == "ApplicationSet" {
        // With `deletionOrder: Reverse` the controller puts its finalizer back, and deletes the Applications itself.
        set(&mut disarmed, &["spec", "strategy"], Value::Null);
    }
    if let Some(mark) = Mark::of(object) {
        Mark { removing: true, ..mark }.put_on(&mut disarmed);
    }
    disarmed
}

/// Sets a field. Null removes it, along with the maps that this leaves empty.
fn set(object: &mut Value, path: &[&str], value: Value) {
    let Some((first, rest)) = path.split_first() else {
        *object = value;
        return;
    };
    if object.is_null() {
        *object = json!({});
    }
    let Some(fields) = object.as_object_mut() else { return };
    let field = fields.entry(*first).or_insert(Value::Null);
    set(field, rest, value);
    if field.is_null() || (!rest.is_empty() && *field == json!({})) {
        fields.remove(*first);
    }
}

/// Returns whether its owner had stopped the object before any move did.
pub(super) fn was_suspended(object: &Value) -> bool {
    let before = as_before(object);
    before["spec"]["suspend"] == true || annotation(&before, SKIP_RECONCILE) == Some("true")
}

/// Returns whether the former tool is in the middle of applying the object.
pub(super) fn is_busy(object: &Value) -> bool {
    // Between two attempts, Flux's reason is `ProgressingWithRetry`.
    let is_under_way =
        |it: &Value| it["type"] == "Reconciling" && it["status"] == "True" && it["reason"] == "Progressing";
    !object["operation"].is_null() || items(&object["status"]["conditions"]).any(is_under_way)
}

/// The records that Helm keeps for a HelmRelease.
#[derive(Clone, Debug, PartialEq)]
pub struct HelmRecords {
    pub namespace: String,
    pub release: String,
}

impl HelmRecords {
    /// Returns `None` for another kind, and for a release in another cluster, whose records are there.
    pub(super) fn of(name: &ObjectName, object: &Value) -> Option<Self> {
        let (spec, status) = (&object["spec"], &object["status"]);
        if name.kind != "HelmRelease" || !spec["kubeConfig"].is_null() {
            return None;
        }
        let namespace = status["storageNamespace"].as_str().or(spec["storageNamespace"].as_str());
        let release = status["history"][0]["name"]
            .as_str()
            .map_or_else(|| crate::convert::release_name(object, name), str::to_owned);
        Some(Self { namespace: namespace.unwrap_or(&name.namespace).to_owned(), release })
    }
}
