//! Names the workload that a pod belongs to.

use serde_json::Value;

use super::status::Object;

/// An object whose pods bear on its verdict.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub kind: WorkloadKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkloadKind {
    DaemonSet,
    StatefulSet,
    Deployment,
}

impl WorkloadKind {
    pub(super) fn of(object: Object) -> Option<Self> {
        match object.group_kind() {
            ("apps", "DaemonSet") => Some(Self::DaemonSet),
            ("apps", "StatefulSet") => Some(Self::StatefulSet),
            ("apps", "Deployment") => Some(Self::Deployment),
            _ => None,
        }
    }
}

impl Workload {
    pub fn of(object: &Value) -> Option<Self> {
        let object = Object(object);
        let kind = WorkloadKind::of(object)?;
        let (namespace, name) = (object.text("/metadata/namespace"), object.text("/metadata/name"));
        Some(Self { namespace: namespace.into(), name: name.into(), kind })
    }
}
