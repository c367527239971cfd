//! The order in which the objects of one wave are applied.

use serde_json::Value;

use crate::model::GroupKind;

/// A group of kinds within a wave. A stage that compares as less is applied first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs, without which other objects cannot be created.
    NamespacesAndCrds,
    /// The objects that pods and bindings refer to when they are created.
    Prerequisites,
    /// Role bindings and token Secrets, which need their ServiceAccount or their role.
    Bindings,
    /// Workloads, custom resources and all other kinds.
    Main,
    /// Webhooks, admission policies and APIServices. A webhook that fails closed would block the rest of its own config
    /// while its pod is not up.
    ApiExtensions,
}

/// Returns the stage of a manifest.
pub fn stage(group_kind: &GroupKind, manifest: &Value) -> Stage {
    match (&*group_kind.group, &*group_kind.kind) {
        _ if group_kind.is_crd() || group_kind.is("", "Namespace") => Stage::NamespacesAndCrds,
        ("", "Secret") if manifest["type"] == "kubernetes.io/service-account-token" => Stage::Bindings,
        ("", "Pod" | "ReplicationController") => Stage::Main,
        (_, "RoleBinding" | "ClusterRoleBinding") if group_kind.is_rbac() => Stage::Bindings,
        _ if group_kind.is_rbac() => Stage::Prerequisites,
        ("" | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) | ("networking.k8s.io", "NetworkPolicy") => {
            Stage::Prerequisites
        }
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::ApiExtensions,
        _ => Stage::Main,
    }
}
