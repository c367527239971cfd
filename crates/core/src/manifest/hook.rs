//! What Helm's and Argo CD's annotations say of a manifest.

use serde_json::Value;

use crate::{api::HookEvent, model::live::annotation};

const HELM_HOOK: &str = "helm.sh/hook";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";
/// `crd-install` is how charts for Helm 2 mark their CRDs.
const HELM_RELEASE_EVENTS: [&str; 5] = ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"];
/// The API server cuts a `generateName` so that the name fits into a label, as that of a Job must.
const MAX_NAME_CHARS: usize = 63;

/// When a manifest runs as a hook, and what happens to its object afterwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// The list is empty for a hook that never runs here.
    pub events: Vec<HookEvent>,
    /// A lower weight runs first.
    pub weight: i32,
    /// Whether it is a Helm hook and not one of Argo CD.
    pub is_helm_hook: bool,
    /// Helm's delete and rollback hooks do not count for a revision's digest. They change nothing until their event, so
    /// an edit of one must not run the upgrade hooks, and stored digests were taken without them.
    pub counts_for_revision: bool,
    pub deletes_on_success: bool,
    pub deletes_on_failure: bool,
}

impl Hook {
    /// Returns `None` for an ordinary object. Where a manifest has the annotations of both tools, Argo CD's count, as
    /// they do in Argo CD.
    pub fn from_manifest(manifest: &Value) -> Option<Self> {
        let helm_events = annotation_words(manifest, HELM_HOOK);
        let argo_phases = annotation_words(manifest, ARGO_HOOK);
        let is_helm_hook = argo_phases.is_empty();
        let (names, name_of): (_, fn(HookEvent) -> Option<String>) =
            if is_helm_hook { (&helm_events, helm_name) } else { (&argo_phases, argo_name) };
        let runs_at = |event: &HookEvent| name_of(*event).is_some_and(|name| names.contains(&name));
        let events: Vec<_> = HookEvent::ALL.into_iter().filter(runs_at).collect();
        let is_in_helm_release =
            helm_events.is_empty() || helm_events.iter().any(|event| HELM_RELEASE_EVENTS.contains(&event.as_str()));
        if is_helm_hook && is_in_helm_release && !events.iter().any(|event| event.is_of_a_release()) {
            return None;
        }

        // Helm takes a weight that is not a number for 0.
        let helm_weight = annotation(manifest, "helm.sh/hook-weight").and_then(|weight| weight.parse().ok());
        // A sync wave that is not a number is refused with the manifest's directives, unless our own wave overrides it.
        let argo_wave = argo_sync_wave(manifest).unwrap_or(None);
        let weight = if is_helm_hook { helm_weight.or(argo_wave) } else { argo_wave.or(helm_weight) };

        let mut policies = annotation_words(manifest, "helm.sh/hook-delete-policy");
        policies.extend(annotation_words(manifest, "argocd.argoproj.io/hook-delete-policy"));
        // Helm spells a policy `hook-failed`, and Argo CD `HookFailed`.
        let has_policy = |wanted: &str| policies.iter().any(|policy| policy.replace('-', "") == wanted);
        Some(Self {
            events,
            weight: weight.unwrap_or(0),
            is_helm_hook,
            counts_for_revision: is_in_helm_release,
            deletes_on_success: has_policy("hooksucceeded"),
            deletes_on_failure: has_policy("hookfailed"),
        })
    }

    /// Whether it runs in an install or an upgrade that goes well.
    pub fn is_of_a_release(&self) -> bool {
        self.events.iter().any(|event| event.is_of_a_release())
    }

    /// Returns what is left of it with `spec.hooks: false`. A hook of a release is then an ordinary object. Any other
    /// must still not be applied: it may be the Job that drops the database.
    pub fn turned_off(self) -> Option<Self> {
        if self.is_of_a_release() { None } else { Some(Self { events: Vec::new(), ..self }) }
    }
}

/// Whether two different manifests may name one object. They may if they never want it at the same time.
pub fn may_share_a_name(one: Option<&Hook>, other: Option<&Hook>) -> bool {
    match (one, other) {
        (None, None) => false,
        (Some(one), Some(other)) => !one.events.iter().any(|event| other.events.contains(event)),
        // The ordinary objects of a failed revision are still enforced while its failure hooks run.
        (Some(hook), None) | (None, Some(hook)) => !hook.events.contains(&HookEvent::SyncFail),
    }
}

/// Whether a manifest or a live object has either tool's hook annotation.
pub fn is_marked_as_hook(object: &Value) -> bool {
    [HELM_HOOK, ARGO_HOOK].into_iter().any(|name| !annotation_words(object, name).is_empty())
}

fn helm_name(event: HookEvent) -> Option<String> {
    (!matches!(event, HookEvent::Sync | HookEvent::SyncFail)).then(|| event.to_string())
}

/// Returns the phase of Argo CD that stands for the event, in lower case.
fn argo_name(event: HookEvent) -> Option<String> {
    let phase = match event {
        HookEvent::PreInstall | HookEvent::PreUpgrade => "presync",
        HookEvent::PostInstall | HookEvent::PostUpgrade => "postsync",
        HookEvent::Sync => "sync",
        HookEvent::SyncFail => "syncfail",
        HookEvent::PreDelete => "predelete",
        HookEvent::PostDelete => "postdelete",
        HookEvent::PreRollback | HookEvent::PostRollback => return None,
    };
    Some(phase.to_owned())
}

/// Returns the comma-separated words of an annotation, in lower case.
fn annotation_words(manifest: &Value, name: &str) -> Vec<String> {
    let words = annotation(manifest, name).unwrap_or_default().split(',').map(|word| word.trim().to_ascii_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

/// Returns the wave that Argo CD's annotation gives the manifest.
pub(super) fn argo_sync_wave(manifest: &Value) -> Result<Option<i32>, String> {
    let wave = annotation(manifest, ARGO_WAVE).map(|wave| wave.trim().parse()).transpose();
    wave.map_err(|_| format!("annotation {ARGO_WAVE}: expected a whole number in quotes"))
}

/// Turns the `generateName` of a hook that has no name into its name. Each run then replaces the last. `is_taken` says
/// whether an earlier manifest of the same kind has a name, and this hook then gets a number after it.
pub fn name_unnamed_hook(manifest: &mut Value, is_taken: impl Fn(&str) -> bool) {
    if manifest["metadata"]["name"].is_null()
        && is_marked_as_hook(manifest)
        && let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut)
        && let Some(Value::String(prefix)) = metadata.remove("generateName")
    {
        let with_suffix = |suffix: &str| {
            let stem: String = prefix.chars().take(MAX_NAME_CHARS.saturating_sub(suffix.len())).collect();
            format!("{}{suffix}", stem.trim_end_matches(['-', '.']))
        };
        let mut name = with_suffix("");
        let mut number = 1;
        while is_taken(&name) {
            number += 1;
            name = with_suffix(&format!("-{number}"));
        }
        metadata.insert("name".into(), name.into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_tools_annotations_give_events_a_weight_and_delete_policies() {
        use HookEvent::*;
        let read = |annotations| {
            let hook = Hook::from_manifest(&json!({"metadata": {"annotations": annotations}}))?;
            Some((hook.events, hook.weight, hook.deletes_on_success, hook.deletes_on_failure))
        };
        let helm = json!({"helm.sh/hook": "post-upgrade, Pre-Install,test", "helm.sh/hook-weight": "-5",
                          "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"});
        assert_eq!(read(helm), Some((vec![PreInstall, PostUpgrade], -5, true, false)));
        let argo = json!({ARGO_HOOK: "PreSync", ARGO_WAVE: "2", "argocd.argoproj.io/hook-delete-policy": "HookFailed"});
        assert_eq!(read(argo), Some((vec![PreInstall, PreUpgrade], 2, false, true)));
        for (annotations, events) in [
            (json!({ARGO_HOOK: "PostDelete"}), Some(vec![PostDelete])),
            (json!({ARGO_HOOK: "SyncFail, Sync"}), Some(vec![Sync, SyncFail])),
            (json!({ARGO_HOOK: "Skip", HELM_HOOK: "pre-install"}), Some(vec![])),
            (json!({HELM_HOOK: "test,pre-delete,post-rollback"}), Some(vec![PostRollback, PreDelete])),
            (json!({HELM_HOOK: "sync"}), Some(vec![])),
            (json!({HELM_HOOK: "crd-install"}), None),
            (json!({}), None),
        ] {
            assert_eq!(read(annotations.clone()).map(|hook| hook.0), events, "{annotations}");
        }
    }

    #[test]
    fn with_hooks_off_only_those_of_a_release_become_ordinary_objects() {
        for (name, value, is_ordinary) in [
            (HELM_HOOK, "pre-install,pre-delete", true),
            (ARGO_HOOK, "Sync", true),
            (HELM_HOOK, "pre-delete", false),
            (HELM_HOOK, "post-rollback", false),
            (ARGO_HOOK, "PostDelete", false),
            (ARGO_HOOK, "SyncFail", false),
            (ARGO_HOOK, "Skip", false),
        ] {
            let hook = Hook::from_manifest(&json!({"metadata": {"annotations": {name: value}}})).unwrap();
            assert_eq!(hook.turned_off().map(|hook| hook.events), (!is_ordinary).then(Vec::new), "{value}");
        }
    }

    #[test]
    fn a_generate_name_becomes_a_name_that_is_free_and_fits_into_a_label() {
        let long = "x".repeat(70);
        for (prefix, expected) in [("a-", "a"), ("taken-", "taken-3"), (&long, &long[..63])] {
            let mut hook = json!({"metadata": {"generateName": prefix, "annotations": {HELM_HOOK: "pre-install"}}});
            name_unnamed_hook(&mut hook, |name| ["taken", "taken-2"].contains(&name));
            assert_eq!(hook["metadata"]["name"], expected);
        }
    }
}
