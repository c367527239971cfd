//! The few facts kept of each pod of a workload, read without building a tree of the whole pod.

use std::{
    borrow::Cow,
    num::{NonZeroU32, NonZeroU64},
};

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    owner::{Workload, WorkloadKind},
    verdict::digest,
};

/// Longer than any reason that a kubelet or the scheduler gives.
const REASON_CHARS: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub struct PodFacts {
    pub name: Box<str>,
    /// Where it runs or, for a DaemonSet's, is meant to. Empty if not yet known.
    pub(super) node: Box<str>,
    /// Why it is not ready, where the pod says.
    pub(super) cause: Option<Box<str>>,
    /// Digest of its revision label.
    pub(super) revision: u64,
    /// The generation of the DaemonSet's template that it was made from.
    pub(super) template_generation: Option<NonZeroU32>,
    /// Digest of the workload's UID. A Deployment's pods name only their ReplicaSet.
    pub(super) owner: Option<NonZeroU64>,
    /// In seconds since 1970.
    pub(super) created: u32,
    pub(super) ready: bool,
    pub(super) terminating: bool,
    /// All its containers have ended for good.
    pub(super) finished: bool,
}

impl PodFacts {
    /// Whether it runs, and was created no later than in the second of this time.
    pub(super) fn predates(&self, time: Timestamp) -> bool {
        !self.finished && !self.terminating && i64::from(self.created) <= time.as_second()
    }

    /// `None` for a pod that belongs to no workload, and for text that is no pod.
    pub fn read(pod_json: &str) -> Option<(Workload, PodFacts)> {
        let Pod { metadata, spec, status } = serde_json::from_str(pod_json).ok()?;
        let owner = metadata.owner_references.iter().find(|owner| owner.controller)?;
        let (kind, name, revision) = match (owner.api_version.strip_prefix("apps/").and(Some(&*owner.kind)))? {
            "DaemonSet" => (WorkloadKind::DaemonSet, &*owner.name, &metadata.labels.controller_revision_hash),
            "StatefulSet" => (WorkloadKind::StatefulSet, &*owner.name, &metadata.labels.controller_revision_hash),
            "ReplicaSet" => {
                let hash = &metadata.labels.pod_template_hash;
                (WorkloadKind::Deployment, owner.name.strip_suffix(&**hash)?.strip_suffix('-')?, hash)
            }
            _ => return None,
        };
        let ready = status.conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True");
        let cause = status.cause().filter(|_| !ready);
        let facts = PodFacts {
            name: (*metadata.name).into(),
            node: spec.node().into(),
            cause: cause.map(|cause| cause.chars().filter(char::is_ascii_graphic).take(REASON_CHARS).collect()),
            revision: digest(&**revision),
            template_generation: metadata.labels.pod_template_generation.parse().ok(),
            owner: NonZeroU64::new(digest(&*owner.uid)).filter(|_| kind != WorkloadKind::Deployment),
            created: metadata.creation_timestamp.and_then(|time| time.as_second().try_into().ok()).unwrap_or(u32::MAX),
            ready,
            terminating: metadata.deletion_timestamp.is_some(),
            finished: matches!(&*status.phase, "Succeeded" | "Failed"),
        };
        Some((Workload { namespace: (*metadata.namespace).into(), name: name.into(), kind }, facts))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Pod<'a> {
    metadata: Metadata<'a>,
    spec: Spec<'a>,
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    labels: Labels<'a>,
    owner_references: Vec<Owner<'a>>,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Labels<'a> {
    #[serde(borrow)]
    controller_revision_hash: Cow<'a, str>,
    #[serde(borrow)]
    pod_template_hash: Cow<'a, str>,
    #[serde(borrow)]
    pod_template_generation: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owner<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    #[serde(borrow)]
    node_name: Cow<'a, str>,
    #[serde(borrow)]
    affinity: Option<&'a serde_json::value::RawValue>,
}

impl Spec<'_> {
    /// Until it is scheduled, a DaemonSet's pod names its node only in its affinity.
    fn node(&self) -> Cow<'_, str> {
        const PINNED: &str =
            "/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0";
        let pinned = || {
            let affinity: serde_json::Value = serde_json::from_str(self.affinity?.get()).ok()?;
            let term = affinity.pointer(PINNED).filter(|term| term.get("operator").is_some_and(|op| op == "In"))?;
            Some(super::verdict::one_line(term.pointer("/values/0")?.as_str()?))
        };
        if self.node_name.is_empty() { pinned().unwrap_or_default().into() } else { Cow::Borrowed(&self.node_name) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    #[serde(borrow)]
    phase: Cow<'a, str>,
    conditions: Vec<Condition<'a>>,
    init_container_statuses: Vec<Container<'a>>,
    container_statuses: Vec<Container<'a>>,
}

impl Status<'_> {
    fn cause(&self) -> Option<&str> {
        let unscheduled = self.conditions.iter().filter(|c| c.type_ == "PodScheduled" && c.status == "False");
        let containers = self.init_container_statuses.iter().chain(&self.container_statuses);
        let stopped = containers.filter_map(|c| c.state.waiting.as_ref().or(c.state.terminated.as_ref()));
        let reasons = unscheduled.map(|condition| &*condition.reason).chain(stopped.map(|state| &*state.reason));
        // A container that is merely starting must not hide one that cannot.
        reasons
            .filter(|reason| !matches!(*reason, "" | "Completed"))
            .min_by_key(|reason| matches!(*reason, "PodInitializing" | "ContainerCreating"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition<'a> {
    #[serde(borrow, rename = "type")]
    type_: Cow<'a, str>,
    #[serde(borrow)]
    status: Cow<'a, str>,
    #[serde(borrow)]
    reason: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container<'a> {
    #[serde(borrow)]
    state: State<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State<'a> {
    #[serde(borrow)]
    waiting: Option<Reason<'a>>,
    terminated: Option<Reason<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reason<'a> {
    #[serde(borrow)]
    reason: Cow<'a, str>,
}
