//! What a mirror pod tells of its file.

use serde_json::{Value, json};

use super::{edit::lay, meaning::meaning};
use crate::{
    api::{Drift, StaticPod},
    compare::{
        Ignore, KindSchema, Options, Secrecy, Stance, compare,
        path::{Path, Segment, text},
    },
    model::live::{annotate, annotation, is_terminating},
    plan::patch::Undo,
};

const MIRROR: &str = "kubernetes.io/config.mirror";

/// Another pod may merely have the name.
pub fn is_mirror(pod: &Value, node: &str) -> bool {
    annotation(pod, MIRROR).is_some() && pod["spec"]["nodeName"] == node
}

pub fn is_up(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    !is_terminating(pod) && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// Changes with the meaning of the file.
pub(super) fn config_hash(pod: &Value) -> Option<&str> {
    annotation(pod, "kubernetes.io/config.hash")
}

pub(super) struct Difference {
    pub drift: Vec<Drift>,
    /// The fields and flags that the entries would change.
    pub changes: Undo,
    /// The pod as it would become.
    pub target: Value,
}

/// `outdated` undoes what earlier entries changed, which these may no longer ask for.
pub(super) fn difference(
    (entries, ignore): (&[StaticPod], &Ignore),
    mirror: &Value,
    outdated: Option<&Undo>,
    kind: &KindSchema,
) -> Result<Difference, String> {
    let live = as_filed(mirror, entries);
    let mut patched = lay(entries, &live, kind, ignore)?;
    let comparison = compare(&patched.manifest, &live, kind, &Options::new(Stance::Partial, "", ignore));
    let mut drift = comparison.estimate(Secrecy::Public);
    // An estimate doubts every missing zero, and `runAsUser: 0` is not the same as none.
    let mut further = comparison.confirm(&meaning(&patched.target), &meaning(&live), kind, Secrecy::Public);
    further.retain(|found| found.live.is_none());
    if let Some(outdated) = outdated {
        let mut base = live.clone();
        outdated.revert(&mut base);
        patched.target = lay(entries, &base, kind, ignore)?.target;
        further.extend(outdated.differences(&live, &patched.target, Secrecy::Public));
    }
    for found in further {
        drift.retain(|known| known.path != found.path);
        drift.push(found);
    }
    let mut drift: Vec<_> = drift.into_iter().map(|it| by_words(&it, &live, &patched.target).unwrap_or(it)).collect();
    drift.dedup_by(|one, other| one.path == other.path);
    // The kubelet only copies what somebody else wrote.
    drift.iter_mut().for_each(|found| found.manager = None);
    Ok(Difference { drift, changes: patched.changes, target: patched.target })
}

/// A difference in a command line, as only the words that the other side lacks. The status cuts long values, and an API
/// server's two lines would read the same.
fn by_words(found: &Drift, live: &Value, target: &Value) -> Option<Drift> {
    let mut path: Path = found.path.parse().ok()?;
    path.0.pop_if(|last| matches!(last, Segment::Index(_)));
    path.0.last().filter(|last| ["command", "args"].map(Segment::field).contains(last))?;
    let (live, target) = (path.find(live)?.as_array()?, path.find(target)?.as_array()?);
    let only = |of: &[Value], not: &[Value]| {
        let words: Vec<_> = of.iter().filter(|word| !not.contains(word)).map(text).collect();
        (!words.is_empty()).then(|| words.join(" "))
    };
    let (desired, live) = (only(target, live), only(live, target));
    (desired.is_some() || live.is_some()).then(|| Drift { path: path.to_string(), desired, live, manager: None })
}

/// The mirror pod without what marks it as one, and without the tolerations that it is given on its way.
fn as_filed(mirror: &Value, entries: &[StaticPod]) -> Value {
    let mut pod = mirror.clone();
    annotate(&mut pod, MIRROR, None);
    let fields: Vec<_> = entries.iter().filter_map(|entry| entry.fields.as_ref()?.parse().ok()).collect();
    let declared: Vec<_> = fields.iter().filter_map(|it| it["spec"]["tolerations"].as_array()).flatten().collect();
    let is_given = |toleration: &Value| {
        let key = toleration["key"].as_str().unwrap_or_default();
        matches!(key, "" | "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable")
            && toleration["operator"] == "Exists"
            && toleration["effect"] == "NoExecute"
    };
    if let Some(tolerations) = pod.pointer_mut("/spec/tolerations").and_then(Value::as_array_mut) {
        tolerations.retain(|toleration| !is_given(toleration) || declared.contains(&toleration));
    }
    pod
}

/// For a dry run: the pod as a kubelet would send it.
pub(super) fn as_new(pod: &Value) -> Value {
    let metadata = &pod["metadata"];
    let mut new = json!({"apiVersion": "v1", "kind": "Pod", "spec": pod["spec"], "metadata": {
        "name": metadata["name"], "namespace": metadata["namespace"],
        "labels": metadata["labels"], "annotations": metadata["annotations"],
    }});
    annotate(&mut new, MIRROR, Some(config_hash(pod).unwrap_or_default().to_owned()));
    new
}
