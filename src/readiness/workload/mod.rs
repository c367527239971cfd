//! Verdicts for workloads. Ready needs a current generation and complete counters; then the pods may veto it.
//!
//! Counters alone are not enough: they leave out pods that are shutting down, and after a surge rollout is rolled
//! back they are complete while the withdrawn version runs on every node.

mod daemon_set;
mod fleet;
mod replicated;

use serde_json::Value;

pub(super) use daemon_set::{Tolerance, daemon_set};
pub(super) use replicated::{deployment, replica_set, stateful_set};

use super::{PodFacts, status::Object};

const DEPLOYMENT_REVISION: &str = "/metadata/annotations/deployment.kubernetes.io~1revision";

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
    fn of(object: Object) -> Option<Self> {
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

/// Whether this is a workload whose controller has observed its current generation.
pub fn needs_pods(object: &Value) -> bool {
    let object = Object(object);
    WorkloadKind::of(object).is_some() && !object.is_unobserved()
}

/// Whether the verdict can depend on [`current_revision`]. A StatefulSet names its revision itself.
pub fn needs_revision(object: &Value, pods: &[PodFacts]) -> bool {
    if !needs_pods(object) {
        return false;
    }
    let object = Object(object);
    let never_changed = match WorkloadKind::of(object) {
        Some(WorkloadKind::DaemonSet) => {
            object.count("/metadata/generation") == 1 && object.count("/status/numberMisscheduled") == 0
        }
        Some(WorkloadKind::Deployment) => object.text(DEPLOYMENT_REVISION) == "1",
        Some(WorkloadKind::StatefulSet) | None => return false,
    };
    let mut revisions = fleet::running(object, pods).map(|pod| pod.revision);
    revisions.next().is_some_and(|first| !never_changed || revisions.any(|other| other != first))
}

/// The hash that current pods carry, from a DaemonSet's ControllerRevisions or a Deployment's ReplicaSets.
///
/// The highest number is current, since a rollback renumbers the revision that it returns to. The controller does
/// that before it reports the generation, so `children` must have been listed after `object` was read.
pub fn current_revision(object: &Value, children: &[Value]) -> Option<String> {
    let object = Object(object);
    let uid = object.text("/metadata/uid");
    let owned = children.iter().map(Object).filter(|child| {
        child.items("/metadata/ownerReferences").any(|owner| owner.flag("/controller") && owner.text("/uid") == uid)
    });
    let hash = match WorkloadKind::of(object)? {
        WorkloadKind::DaemonSet => {
            owned.max_by_key(|child| child.count("/revision"))?.text("/metadata/labels/controller-revision-hash")
        }
        WorkloadKind::Deployment => owned
            .max_by_key(|child| child.text(DEPLOYMENT_REVISION).parse::<u64>().ok())?
            .text("/metadata/labels/pod-template-hash"),
        WorkloadKind::StatefulSet => object.text("/status/updateRevision"),
    };
    (!hash.is_empty()).then(|| hash.to_owned())
}
