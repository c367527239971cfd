//! The labels and annotations that forbid deleting an object: this operator's, Helm's, Flux's and Argo CD's.

use serde_json::Value;

use crate::api::{Occasion, names};

/// Returns the occasions on which this label or annotation keeps its object. `map` is `labels` or `annotations`.
pub fn occasions(map: &str, name: &str, value: &str) -> &'static [Occasion] {
    const ALWAYS: &[Occasion] = &[Occasion::Prune, Occasion::Deletion];
    let is = |word: &str| value.trim().eq_ignore_ascii_case(word);
    let has = |option: &str| value.split(',').any(|one| one.trim().eq_ignore_ascii_case(option));
    match (map, name) {
        ("annotations", names::PRUNE | "helm.sh/resource-policy") if is("keep") => ALWAYS,
        (_, "kustomize.toolkit.fluxcd.io/prune" | "kustomize.toolkit.fluxcd.io/reconcile") if is("disabled") => ALWAYS,
        (_, "kustomize.toolkit.fluxcd.io/ssa") if is("ignore") => ALWAYS,
        // Argo CD's `confirm` waits for a person's approval. This operator has no such step, so it keeps the object.
        ("annotations", "argocd.argoproj.io/sync-options") => {
            match (has("Prune=false") || has("Prune=confirm"), has("Delete=false") || has("Delete=confirm")) {
                (true, true) => ALWAYS,
                (true, false) => &[Occasion::Prune],
                (false, true) => &[Occasion::Deletion],
                (false, false) => &[],
            }
        }
        _ => &[],
    }
}

/// Returns whether a label or an annotation of the manifest or live object keeps it on this occasion.
pub fn is_kept(object: &Value, occasion: Occasion) -> bool {
    ["labels", "annotations"].iter().any(|map| {
        let mut entries = object["metadata"][map].as_object().into_iter().flatten();
        entries.any(|(name, value)| occasions(map, name, value.as_str().unwrap_or_default()).contains(&occasion))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_tools_annotation_keeps_an_object_on_the_same_occasions_as_in_that_tool() {
        let argo = "argocd.argoproj.io/sync-options";
        for (map, name, value, expected) in [
            ("annotations", names::PRUNE, "keep", [true, true]),
            ("annotations", names::PRUNE, "delete", [false, false]),
            ("annotations", "helm.sh/resource-policy", " Keep", [true, true]),
            ("labels", "helm.sh/resource-policy", "keep", [false, false]),
            ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled", [true, true]),
            ("annotations", "kustomize.toolkit.fluxcd.io/prune", "enabled", [false, false]),
            ("annotations", "kustomize.toolkit.fluxcd.io/reconcile", "disabled", [true, true]),
            ("labels", "kustomize.toolkit.fluxcd.io/ssa", "Ignore", [true, true]),
            ("annotations", "kustomize.toolkit.fluxcd.io/ssa", "Merge", [false, false]),
            ("annotations", argo, "Replace=true, Prune=false", [true, false]),
            ("annotations", argo, "Delete=false", [false, true]),
            ("annotations", argo, "PruneLast=false", [false, false]),
        ] {
            let object = json!({"metadata": {map: {name: value}}});
            assert_eq!(
                [Occasion::Prune, Occasion::Deletion].map(|on| is_kept(&object, on)),
                expected,
                "{name}: {value}"
            );
        }
    }
}
