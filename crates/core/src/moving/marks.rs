//! The labels and annotations by which the former tools know their objects.

use crate::{
    api::{Drift, names::RECREATE},
    compare::path::Path,
};

const LABELS: [&str; 5] = [
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    "helm.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/namespace",
    "argocd.argoproj.io/instance",
];

const ANNOTATIONS: [&str; 6] = [
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/installation-id",
    "kustomize.toolkit.fluxcd.io/checksum",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// Returns whether the difference only concerns a former tool's mark on the object itself. One in a pod template counts
/// as a change, since it would restart pods.
pub fn is_former_mark(drift: &Drift) -> bool {
    let is_at = |map, name| drift.path == Path::from_fields(&["metadata", map, name]).to_string();
    let manager = drift.manager.as_deref().unwrap_or_default();
    // These two tools overwrite a label that a manifest may declare as well.
    if is_at("labels", "app.kubernetes.io/instance") {
        return manager.starts_with("argocd-");
    }
    if is_at("labels", "app.kubernetes.io/managed-by") {
        return manager.starts_with("helm");
    }
    // This stands for a Kustomization's `force`.
    if is_at("annotations", RECREATE) {
        return true;
    }
    let is_mark =
        LABELS.iter().any(|name| is_at("labels", name)) || ANNOTATIONS.iter().any(|name| is_at("annotations", name));
    is_mark && drift.desired.is_none()
}
