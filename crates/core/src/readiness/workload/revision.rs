//! Finds the current revision of a workload, and says when the caller needs to look it up.

use serde_json::Value;

use super::pod_set::unfinished_pods;
use crate::{
    model::hash::hash,
    readiness::{json_view::JsonView, object::LiveObject, pods::PodFacts, workload_id::WorkloadKind},
};

const DEPLOYMENT_REVISION: &str = "/metadata/annotations/deployment.kubernetes.io~1revision";

/// Returns whether the verdict can depend on pods. It can for a workload whose controller has observed its current
/// generation.
pub fn needs_pods(object: &Value) -> bool {
    let object = LiveObject::new(object);
    WorkloadKind::from_object(object).is_some() && !object.is_generation_unobserved()
}

/// Returns whether the verdict can depend on the hash of the current revision, which takes a request to find.
pub fn needs_revision_hash(object: &Value, pods: &[PodFacts]) -> bool {
    if !needs_pods(object) {
        return false;
    }
    let workload = LiveObject::new(object);
    let has_never_changed = match WorkloadKind::from_object(workload) {
        Some(WorkloadKind::DaemonSet) => {
            workload.count("/metadata/generation") == 1 && workload.count("/status/numberMisscheduled") == 0
        }
        Some(WorkloadKind::Deployment) => workload.text(DEPLOYMENT_REVISION) == "1",
        // A StatefulSet names its revision in its own status.
        Some(WorkloadKind::StatefulSet) | None => return false,
    };
    let mut revisions = unfinished_pods(workload, pods).map(|pod| pod.revision_id);
    let Some(first_revision) = revisions.next() else { return false };
    !has_never_changed || revisions.any(|revision| revision != first_revision)
}

/// Returns a cache key. The hash of the current revision may be cached for as long as this key stays the same.
///
/// The generation is not enough. Under `Recreate`, a Deployment's controller reports the generation while the old pods
/// stop, and makes the new ReplicaSet only after that. It then puts the new number on the Deployment, through the
/// status subresource, which leaves the generation as it is.
pub fn revision_cache_key(object: &Value) -> u64 {
    let workload = LiveObject::new(object);
    hash((workload.text("/metadata/uid"), workload.count("/metadata/generation"), workload.text(DEPLOYMENT_REVISION)))
}

/// Returns the hash that current pods carry. `children` are a DaemonSet's ControllerRevisions or a Deployment's
/// ReplicaSets.
///
/// The child with the highest number is current, since a rollback renumbers the revision that it returns to. The
/// controller does that before the cache key settles, so `children` must have been listed after `object` was read.
pub fn current_revision_hash(object: &Value, children: &[Value]) -> Option<String> {
    let workload = LiveObject::new(object);
    let uid = workload.text("/metadata/uid");
    let owned_children = children.iter().map(JsonView::new).filter(|child| is_controlled_by(*child, uid));
    let revision_hash = match WorkloadKind::from_object(workload)? {
        WorkloadKind::DaemonSet => {
            let newest = owned_children.max_by_key(|child| child.count("/revision"))?;
            newest.text("/metadata/labels/controller-revision-hash")
        }
        WorkloadKind::Deployment => {
            // A ReplicaSet without a number ranks below all that have one.
            let newest = owned_children.max_by_key(|child| child.text(DEPLOYMENT_REVISION).parse::<u64>().ok())?;
            newest.text("/metadata/labels/pod-template-hash")
        }
        WorkloadKind::StatefulSet => workload.text("/status/updateRevision"),
    };
    if revision_hash.is_empty() { None } else { Some(revision_hash.to_owned()) }
}

fn is_controlled_by(child: JsonView, uid: &str) -> bool {
    child.items("/metadata/ownerReferences").any(|owner| owner.flag("/controller") && owner.text("/uid") == uid)
}
