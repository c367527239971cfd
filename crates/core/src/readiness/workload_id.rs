//! Identifies the workload that a pod belongs to.

use serde_json::Value;

use super::object::LiveObject;

/// Names a DaemonSet, StatefulSet or Deployment. These are the objects whose verdict depends on their pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WorkloadId {
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub kind: WorkloadKind,
}

/// The kinds whose pods are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkloadKind {
    DaemonSet,
    StatefulSet,
    Deployment,
}

impl WorkloadKind {
    pub(super) fn from_object(object: LiveObject) -> Option<Self> {
        match (object.group(), object.kind()) {
            ("apps", "DaemonSet") => Some(Self::DaemonSet),
            ("apps", "StatefulSet") => Some(Self::StatefulSet),
            ("apps", "Deployment") => Some(Self::Deployment),
            _ => None,
        }
    }
}

impl WorkloadId {
    /// Returns `None` if the object is of any other kind.
    pub fn from_object(object: &Value) -> Option<Self> {
        let object = LiveObject::new(object);
        Some(Self {
            kind: WorkloadKind::from_object(object)?,
            namespace: object.text("/metadata/namespace").into(),
            name: object.text("/metadata/name").into(),
        })
    }
}
