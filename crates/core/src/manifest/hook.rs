//! What Helm's and Argo CD's annotations say of a manifest, for a config with `spec.hooks`.

use serde_json::Value;

use crate::{api::HookEvent, model::live::annotation};

const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// None for a hook that never runs here.
    pub events: Vec<HookEvent>,
    /// Lower runs first.
    pub weight: i32,
    /// Of equal weights, Helm goes by name and Argo CD by kind.
    pub is_helms: bool,
    pub deletes_on_success: bool,
    pub deletes_on_failure: bool,
}

fn words(manifest: &Value, name: &str) -> Vec<String> {
    let words = annotation(manifest, name).unwrap_or_default().split(',').map(|word| word.trim().to_ascii_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

/// The wave that Argo CD would give it.
pub fn sync_wave(manifest: &Value) -> Result<Option<i32>, String> {
    let wave = annotation(manifest, ARGO_WAVE).map(|wave| wave.trim().parse()).transpose();
    wave.map_err(|_| format!("annotation {ARGO_WAVE}: expected a whole number in quotes"))
}

/// Whether it is an Argo CD hook that no sync runs, such as `PostDelete`, `SyncFail` or `Skip`.
fn is_for_another_occasion(manifest: &Value) -> bool {
    let phases = words(manifest, ARGO_HOOK);
    !phases.is_empty() && !phases.iter().any(|phase| matches!(phase.as_str(), "presync" | "sync" | "postsync"))
}

/// Argo CD's hooks often have only a `generateName`. Here each run takes the place of the last, under its stem.
pub fn name_if_generated(manifest: &mut Value) {
    let is_nameless_hook = manifest["metadata"]["name"].is_null() && annotation(manifest, ARGO_HOOK).is_some();
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut).filter(|_| is_nameless_hook)
        && let Some(Value::String(stem)) = metadata.remove("generateName")
    {
        metadata.insert("name".into(), stem.trim_end_matches(['-', '.']).into());
    }
}

impl Hook {
    /// Argo CD's annotations count where a manifest has both tools', as they do there.
    pub fn of(manifest: &Value) -> Option<Self> {
        let (helm, argo) = (words(manifest, "helm.sh/hook"), words(manifest, ARGO_HOOK));
        let is_helms = argo.is_empty();
        let runs_at = |event: &HookEvent| match is_helms {
            true => helm.contains(&event.to_string()),
            false => argo.iter().any(|phase| phase == if event.is_pre() { "presync" } else { "postsync" }),
        };
        let events: Vec<_> = HookEvent::ALL.into_iter().filter(runs_at).collect();
        // Helm takes a weight that is no number for 0.
        let weight = annotation(manifest, "helm.sh/hook-weight").and_then(|weight| weight.parse().ok());
        let wave = sync_wave(manifest).ok().flatten();
        let policies =
            [words(manifest, "helm.sh/hook-delete-policy"), words(manifest, "argocd.argoproj.io/hook-delete-policy")];
        let deletes = |policy: &str| policies.iter().flatten().any(|word| word.replace('-', "") == policy);
        (!events.is_empty() || is_for_another_occasion(manifest)).then(|| Self {
            events,
            weight: if is_helms { weight.or(wave) } else { wave.or(weight) }.unwrap_or(0),
            is_helms,
            deletes_on_success: deletes("hooksucceeded"),
            deletes_on_failure: deletes("hookfailed"),
        })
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
            let hook = Hook::of(&json!({"metadata": {"annotations": annotations}}))?;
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
