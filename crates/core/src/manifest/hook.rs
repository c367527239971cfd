//! What Helm's and Argo CD's annotations say of a manifest, for a config with `spec.hooks`.

use serde_json::Value;

use crate::{api::HookEvent, model::live::annotation};

const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// When a manifest runs as a hook, and what happens to its object afterwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// The list is empty for a hook that never runs here.
    pub events: Vec<HookEvent>,
    /// A lower weight runs first.
    pub weight: i32,
    /// Whether it is a Helm hook and not one of Argo CD. Helm orders hooks of equal weight by name, and Argo CD by
    /// kind.
    pub is_helm_hook: bool,
    pub deletes_on_success: bool,
    pub deletes_on_failure: bool,
}

impl Hook {
    /// Returns `None` for an ordinary object. Where a manifest has the annotations of both tools, Argo CD's count, as
    /// they do in Argo CD.
    pub fn from_manifest(manifest: &Value) -> Option<Self> {
        let helm_events = annotation_words(manifest, "helm.sh/hook");
        let argo_phases = annotation_words(manifest, ARGO_HOOK);
        let is_helm_hook = argo_phases.is_empty();
        let runs_at = |event: &HookEvent| {
            if is_helm_hook {
                return helm_events.contains(&event.to_string());
            }
            let wanted_phase = if event.is_pre() { "presync" } else { "postsync" };
            argo_phases.iter().any(|phase| phase == wanted_phase)
        };
        let events: Vec<_> = HookEvent::ALL.into_iter().filter(runs_at).collect();
        if events.is_empty() && !is_outside_of_syncs(&argo_phases) {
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
            deletes_on_success: has_policy("hooksucceeded"),
            deletes_on_failure: has_policy("hookfailed"),
        })
    }
}

/// Returns the comma-separated words of an annotation, in lower case.
fn annotation_words(manifest: &Value, name: &str) -> Vec<String> {
    let words = annotation(manifest, name).unwrap_or_default().split(',').map(|word| word.trim().to_ascii_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether these are the phases of an Argo CD hook that no sync runs, such as `PostDelete`, `SyncFail` or `Skip`.
fn is_outside_of_syncs(argo_phases: &[String]) -> bool {
    !argo_phases.is_empty()
        && !argo_phases.iter().any(|phase| matches!(phase.as_str(), "presync" | "sync" | "postsync"))
}

/// Returns the wave that Argo CD's annotation gives the manifest.
pub(super) fn argo_sync_wave(manifest: &Value) -> Result<Option<i32>, String> {
    let wave = annotation(manifest, ARGO_WAVE).map(|wave| wave.trim().parse()).transpose();
    wave.map_err(|_| format!("annotation {ARGO_WAVE}: expected a whole number in quotes"))
}

/// Turns the `generateName` of an Argo CD hook that has no name into its name. Each run then replaces the last.
pub fn name_unnamed_hook(manifest: &mut Value) {
    let is_unnamed_hook = manifest["metadata"]["name"].is_null() && annotation(manifest, ARGO_HOOK).is_some();
    if is_unnamed_hook
        && let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut)
        && let Some(Value::String(prefix)) = metadata.remove("generateName")
    {
        metadata.insert("name".into(), prefix.trim_end_matches(['-', '.']).into());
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
        assert_eq!(read(json!({ARGO_HOOK: "PostDelete"})), Some((vec![], 0, false, false)));
        assert_eq!([read(json!({ARGO_HOOK: "Sync"})), read(json!({"helm.sh/hook": "crd-install"}))], [None, None]);
    }
}
