//! Which revision of a workload is current, and when that needs to be looked up.

use serde_json::Value;

use super::fleet;
use crate::readiness::{owner::WorkloadKind, pods::PodFacts, status::Object, verdict::digest};

const DEPLOYMENT_REVISION: &str = "/metadata/annotations/deployment.kubernetes.io~1revision";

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

/// A result of [`current_revision`] may be remembered for as long as this stays the same.
///
/// The generation is not enough. Under `Recreate`, a Deployment's controller reports the generation while the old pods
/// stop, and makes the new ReplicaSet only after that. It then puts the new number on the Deployment, through the
/// status subresource, which leaves the generation as it is.
pub fn revision_key(object: &Value) -> u64 {
    let object = Object(object);
    digest((object.text("/metadata/uid"), object.count("/metadata/generation"), object.text(DEPLOYMENT_REVISION)))
}

/// The hash that current pods carry, from a DaemonSet's ControllerRevisions or a Deployment's ReplicaSets.
///
/// The highest number is current, since a rollback renumbers the revision that it returns to. The controller does
/// that before [`revision_key`] settles, so `children` must have been listed after `object` was read.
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
