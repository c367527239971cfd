//! What must exist before what, among the objects of one wave.

use serde_json::Value;

use crate::model::GroupKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// What other objects live in.
    Foundation,
    /// What pods and bindings refer to when they are created.
    Support,
    /// What is void without its ServiceAccount or its role.
    Bindings,
    Rest,
    /// A webhook that fails closed would block its own bundle while its pod is not up.
    Interceptors,
}

pub fn stage(of: &GroupKind, manifest: &Value) -> Stage {
    match (&*of.group, &*of.kind) {
        _ if of.is_crd() || of.is("", "Namespace") => Stage::Foundation,
        ("", "Secret") if manifest["type"] == "kubernetes.io/service-account-token" => Stage::Bindings,
        ("", "Pod" | "ReplicationController") => Stage::Rest,
        (_, "RoleBinding" | "ClusterRoleBinding") if of.is_rbac() => Stage::Bindings,
        _ if of.is_rbac() => Stage::Support,
        ("" | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) | ("networking.k8s.io", "NetworkPolicy") => {
            Stage::Support
        }
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Interceptors,
        _ => Stage::Rest,
    }
}
