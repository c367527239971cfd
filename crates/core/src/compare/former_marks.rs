//! The labels and annotations by which Flux, Helm and Argo CD know their objects.

use super::path::Path;
use crate::api::{
    Drift,
    names::{LAST_APPLIED, RECREATE},
};

const OF_ARGO_CD: [(&str, &str); 4] = [
    ("labels", "argocd.argoproj.io/instance"),
    ("annotations", "argocd.argoproj.io/tracking-id"),
    ("annotations", "argocd.argoproj.io/installation-id"),
    ("annotations", LAST_APPLIED),
];

const OF_FLUX_AND_HELM: [(&str, &str); 7] = [
    ("labels", "kustomize.toolkit.fluxcd.io/name"),
    ("labels", "kustomize.toolkit.fluxcd.io/namespace"),
    ("labels", "helm.toolkit.fluxcd.io/name"),
    ("labels", "helm.toolkit.fluxcd.io/namespace"),
    ("annotations", "meta.helm.sh/release-name"),
    ("annotations", "meta.helm.sh/release-namespace"),
    ("annotations", "kustomize.toolkit.fluxcd.io/checksum"),
];

fn is_at(drift: &Drift, map: &str, name: &str) -> bool {
    drift.path == Path::from_fields(&["metadata", map, name]).to_string()
}

fn removes_one_of(drift: &Drift, marks: &[(&str, &str)]) -> bool {
    drift.desired.is_none() && marks.iter().any(|(map, name)| is_at(drift, map, name))
}

/// Argo CD and Helm each overwrite a label that a manifest may declare as well.
fn is_overwritten(drift: &Drift, label: &str, by: &str) -> bool {
    is_at(drift, "labels", label) && drift.manager.as_ref().is_some_and(|manager| manager.starts_with(by))
}

/// Returns whether the difference only concerns Argo CD's mark on the object itself.
pub fn is_argo_cd_mark(drift: &Drift) -> bool {
    removes_one_of(drift, &OF_ARGO_CD) || is_overwritten(drift, "app.kubernetes.io/instance", "argocd-")
}

/// Returns the same for any of the tools. A mark in a pod template counts as a change, since it would restart pods.
pub fn is_former_mark(drift: &Drift) -> bool {
    is_argo_cd_mark(drift)
        || removes_one_of(drift, &OF_FLUX_AND_HELM)
        || is_overwritten(drift, "app.kubernetes.io/managed-by", "helm")
        // This stands for a Kustomization's `force`.
        || is_at(drift, "annotations", RECREATE)
}
