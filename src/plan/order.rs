//! The order within one wave.

use crate::manifest::key::GroupKind;

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// What other objects live in.
    Foundation,
    /// What pods and bindings refer to when they are created.
    Support,
    Bindings,
    Rest,
    /// A webhook that fails closed would block its own bundle while its pod is not up.
    Interceptors,
}

pub fn stage(of: &GroupKind) -> Stage {
    match (&*of.group, &*of.kind) {
        _ if of.is_crd() || of.is("", "Namespace") => Stage::Foundation,
        ("", "Pod" | "ReplicationController") => Stage::Rest,
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => Stage::Bindings,
        ("" | RBAC | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _)
        | ("networking.k8s.io", "NetworkPolicy") => Stage::Support,
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Interceptors,
        _ => Stage::Rest,
    }
}

/// Lower goes first, and must be gone before the next begins. Rights outlast what may need them to shut down.
pub fn removal_rank(of: &GroupKind) -> u8 {
    match stage(of) {
        Stage::Foundation => 2,
        _ => u8::from(&*of.group == RBAC || of.is("", "ServiceAccount")),
    }
}
