//! What a mirror pod shows of its file.

use serde_json::{Value, json};

use super::{edit::apply_entries, normalize::normalize, target::StaticPodTarget};
use crate::{
    api::{Drift, StaticPod},
    compare::{
        CompareOptions, KindSchema, ObjectRelation, Secrecy, compare,
        path::{Path, Segment, value_text},
    },
    model::live::{annotate, annotation, is_terminating},
    plan::patch::Undo,
};

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Returns whether the pod is a mirror pod of this node. An ordinary pod could have the same name.
pub fn is_mirror(pod: &Value, node: &str) -> bool {
    annotation(pod, MIRROR_ANNOTATION).is_some() && pod["spec"]["nodeName"] == node
}

/// Returns whether the pod is Ready and is not being deleted.
pub fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    !is_terminating(pod) && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// Returns the kubelet's hash of the file, which changes whenever the file's meaning does.
pub(super) fn config_hash(pod: &Value) -> Option<&str> {
    annotation(pod, "kubernetes.io/config.hash")
}

/// How a mirror pod differs from a config's entries.
#[derive(Clone)]
pub(super) struct MirrorDiff {
    pub drift: Vec<Drift>,
    /// The fields and flags that the entries would change.
    pub changes: Undo,
    /// The pod as it would become.
    pub patched_pod: Value,
}

/// The signature of [`diff_mirror`].
pub(super) type DiffMirror = fn(&StaticPodTarget, &Value, Option<&Undo>, &KindSchema) -> Result<MirrorDiff, String>;

/// Compares a mirror pod with the target's entries. `outdated_changes` are the changes of the config's earlier entries,
/// which the present ones may no longer ask for.
pub(super) fn diff_mirror(
    target: &StaticPodTarget,
    mirror: &Value,
    outdated_changes: Option<&Undo>,
    schema: &KindSchema,
) -> Result<MirrorDiff, String> {
    let StaticPodTarget { entries, ignore, .. } = target;
    let live = strip_mirror_additions(mirror, entries);
    let mut patched = apply_entries(entries, &live, schema, ignore)?;
    let comparison =
        compare(&patched.manifest, &live, schema, &CompareOptions::new(ObjectRelation::Patching, "", ignore));
    let mut drift = comparison.estimated_drift(Secrecy::Public);
    // The estimate leaves out every missing zero, but `runAsUser: 0` is not the same as no `runAsUser`.
    let mut more_drift =
        comparison.confirmed_drift(&normalize(&patched.target), &normalize(&live), schema, Secrecy::Public);
    more_drift.retain(|difference| difference.live.is_none());
    if let Some(outdated_changes) = outdated_changes {
        let mut base = live.clone();
        outdated_changes.revert(&mut base);
        patched.target = apply_entries(entries, &base, schema, ignore)?.target;
        more_drift.extend(outdated_changes.differences(&live, &patched.target, Secrecy::Public));
    }
    for difference in more_drift {
        drift.retain(|known| known.path != difference.path);
        drift.push(difference);
    }
    for difference in &mut drift {
        if let Some(shorter) = command_line_drift(difference, &live, &patched.target) {
            *difference = shorter;
        }
        // The manager would be the kubelet, which only copies what somebody else wrote.
        difference.manager = None;
    }
    drift.dedup_by(|next, previous| next.path == previous.path);
    Ok(MirrorDiff { drift, changes: patched.changes, patched_pod: patched.target })
}

/// Shortens a difference in `command` or `args` to the words that the other side lacks. The status cuts long values, so
/// an API server's two command lines would otherwise read the same.
fn command_line_drift(difference: &Drift, live_pod: &Value, patched_pod: &Value) -> Option<Drift> {
    let mut path: Path = difference.path.parse().ok()?;
    path.0.pop_if(|last| matches!(last, Segment::Index(_)));
    if !["command", "args"].map(Segment::field).contains(path.0.last()?) {
        return None;
    }
    let live_words = path.find(live_pod)?.as_array()?;
    let desired_words = path.find(patched_pod)?.as_array()?;
    let desired = words_missing_from(live_words, desired_words);
    let live = words_missing_from(desired_words, live_words);
    if desired.is_none() && live.is_none() {
        return None;
    }
    Some(Drift { path: path.to_string(), desired, live, manager: None })
}

fn words_missing_from(other: &[Value], words: &[Value]) -> Option<String> {
    let missing: Vec<_> = words.iter().filter(|word| !other.contains(word)).map(value_text).collect();
    if missing.is_empty() { None } else { Some(missing.join(" ")) }
}

/// Returns the pod without the annotation that marks a mirror pod, and without the tolerations that the kubelet and
/// admission add.
fn strip_mirror_additions(mirror: &Value, entries: &[StaticPod]) -> Value {
    let mut pod = mirror.clone();
    annotate(&mut pod, MIRROR_ANNOTATION, None);
    // Fields that do not parse are refused when the entries are applied.
    let patches: Vec<_> = entries.iter().filter_map(|entry| entry.fields.as_ref()?.parse().ok()).collect();
    let declared: Vec<_> =
        patches.iter().filter_map(|patch| patch["spec"]["tolerations"].as_array()).flatten().collect();
    let is_automatic = |toleration: &Value| {
        let key = toleration["key"].as_str().unwrap_or_default();
        matches!(key, "" | "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable")
            && toleration["operator"] == "Exists"
            && toleration["effect"] == "NoExecute"
    };
    if let Some(tolerations) = pod.pointer_mut("/spec/tolerations").and_then(Value::as_array_mut) {
        tolerations.retain(|toleration| !is_automatic(toleration) || declared.contains(&toleration));
    }
    pod
}

/// Returns the pod as a kubelet would send it to create its mirror pod.
pub(super) fn dry_run_body(pod: &Value) -> Value {
    let metadata = &pod["metadata"];
    let mut body = json!({"apiVersion": "v1", "kind": "Pod", "spec": pod["spec"], "metadata": {
        "name": metadata["name"], "namespace": metadata["namespace"],
        "labels": metadata["labels"], "annotations": metadata["annotations"],
    }});
    annotate(&mut body, MIRROR_ANNOTATION, Some(config_hash(pod).unwrap_or_default().to_owned()));
    body
}
