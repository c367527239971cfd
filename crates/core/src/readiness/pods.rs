//! The few facts that are kept about each pod of a workload.

use std::num::{NonZeroU32, NonZeroU64};

use jiff::Timestamp;

use super::{
    pod_json::Pod,
    workload_id::{WorkloadId, WorkloadKind},
};
use crate::model::hash::hash;

/// What a workload's verdict needs to know about one pod. It is small, because one is cached for every such pod.
#[derive(Clone, Debug, PartialEq)]
pub struct PodFacts {
    /// The pod's `metadata.name`.
    pub name: Box<str>,
    /// The node that the pod runs on, or that a DaemonSet's pod is meant for. It is empty until that is known.
    pub(super) node: Box<str>,
    /// Why the pod is not ready, if its status says.
    pub(super) not_ready_reason: Option<Box<str>>,
    /// A hash of the pod's revision label.
    pub(super) revision_id: u64,
    /// The generation of the DaemonSet's template that the pod was made from.
    pub(super) template_generation: Option<NonZeroU32>,
    /// A hash of the workload's UID. A Deployment's pods have none, because they name only their ReplicaSet.
    pub(super) workload_uid_hash: Option<NonZeroU64>,
    /// The creation time, in seconds since 1970.
    pub(super) created_at: u32,
    pub(super) is_ready: bool,
    pub(super) is_terminating: bool,
    /// Whether all its containers have ended and will not restart.
    pub(super) is_finished: bool,
}

/// A pod, and the workload that it belongs to.
#[derive(Debug)]
pub struct WorkloadPod {
    pub workload: WorkloadId,
    pub facts: PodFacts,
}

impl WorkloadPod {
    /// Reads a pod's JSON. Returns `None` if the pod belongs to no workload. A pod that does not parse is an error,
    /// since it may be an old pod that keeps its workload from being ready.
    pub fn from_json(pod_json: &str) -> Result<Option<Self>, serde_json::Error> {
        serde_json::from_str(pod_json).map(Self::from_pod)
    }

    fn from_pod(Pod { metadata, spec, status }: Pod) -> Option<Self> {
        let labels = &metadata.labels;
        let owner = metadata.owner_references.iter().find(|owner| owner.controller)?;
        if !owner.api_version.starts_with("apps/") {
            return None;
        }
        let kind = match &*owner.kind {
            "DaemonSet" => WorkloadKind::DaemonSet,
            "StatefulSet" => WorkloadKind::StatefulSet,
            "ReplicaSet" => WorkloadKind::Deployment,
            _ => return None,
        };
        let is_deployment = kind == WorkloadKind::Deployment;
        let revision_label = if is_deployment { &*labels.pod_template_hash } else { &*labels.controller_revision_hash };
        // A Deployment names each ReplicaSet `<deployment>-<pod-template-hash>`.
        let workload_name =
            if is_deployment { owner.name.strip_suffix(revision_label)?.strip_suffix('-')? } else { &*owner.name };
        let workload = WorkloadId { namespace: (*metadata.namespace).into(), name: bounded(workload_name), kind };

        let is_ready = status.is_ready();
        let facts = PodFacts {
            name: (*metadata.name).into(),
            node: bounded(&spec.node()),
            not_ready_reason: if is_ready { None } else { status.not_ready_reason().map(Into::into) },
            revision_id: hash(revision_label),
            template_generation: labels.pod_template_generation.parse().ok(),
            workload_uid_hash: if is_deployment { None } else { NonZeroU64::new(hash(&*owner.uid)) },
            created_at: unix_seconds(metadata.creation_timestamp),
            is_ready,
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_finished: matches!(&*status.phase, "Succeeded" | "Failed"),
        };
        Some(Self { workload, facts })
    }
}

impl PodFacts {
    /// Returns whether the pod is not ready, is not on its way out, and is of another revision than this.
    pub fn is_unready_and_outdated(&self, revision: &str) -> bool {
        !self.is_ready && !self.is_terminating && self.revision_id != hash(revision)
    }

    /// Returns whether the pod is still running, and was created before `time` or within the same second.
    pub(super) fn has_run_since_before(&self, time: Timestamp) -> bool {
        !self.is_finished && !self.is_terminating && i64::from(self.created_at) <= time.as_second()
    }

    /// Returns the number at the end of the name, which for a StatefulSet's pod is its ordinal.
    pub(super) fn ordinal(&self) -> Option<u64> {
        let (_, suffix) = self.name.rsplit_once('-')?;
        suffix.parse().ok()
    }
}

/// No real server sends a longer text here, and the facts of every pod are kept in memory.
fn bounded(text: &str) -> Box<str> {
    text[..text.floor_char_boundary(512)].into()
}

/// A time that is absent or out of range counts as the latest possible, so the pod is never said to predate a change.
fn unix_seconds(time: Option<Timestamp>) -> u32 {
    time.and_then(|time| time.as_second().try_into().ok()).unwrap_or(u32::MAX)
}
