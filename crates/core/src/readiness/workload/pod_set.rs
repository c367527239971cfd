//! Sorts a workload's pods into old and current, and names in a message the pods that block Ready.

use std::{num::NonZeroU32, ops::Range};

use crate::{
    model::hash::hash,
    readiness::{
        inputs::VerdictInputs, object::LiveObject, pods::PodFacts, verdict::Verdict, workload_id::WorkloadKind,
    },
};

pub(super) const SURPLUS_MESSAGE: &str = "waiting for surplus pods to go";
pub(super) const ON_DELETE_HINT: &str = "the update strategy is OnDelete: delete the old pods to replace them";
/// A message names at most this many pods or nodes.
const MAX_NAMED_BLOCKERS: usize = 3;
/// The API server counts the edits of a DaemonSet's template here. Despite the name, its controller relies on it.
const TEMPLATE_GENERATION: &str = "/metadata/annotations/deprecated.daemonset.template.generation";

/// Returns the pods that may still run something. Pods of a deleted workload of the same name are left out.
pub(super) fn unfinished_pods<'a>(
    workload: LiveObject,
    pods: &'a [PodFacts],
) -> impl Iterator<Item = &'a PodFacts> + use<'a> {
    let uid_hash = hash(workload.text("/metadata/uid"));
    pods.iter().filter(move |pod| !pod.is_finished && pod.workload_uid_hash.is_none_or(|own| own.get() == uid_hash))
}

/// The unfinished pods of one workload.
pub(super) struct PodSet<'a> {
    /// These pods are known to be of another revision, and are due to be replaced.
    pub old: Vec<&'a PodFacts>,
    /// These are all the other pods, including those that a partition keeps on an old revision.
    pub current: Vec<&'a PodFacts>,
    pub knows_current_revision: bool,
    /// Only a DaemonSet has one.
    template_generation: Option<NonZeroU32>,
    is_daemon_set: bool,
    hide_pods: bool,
}

impl<'a> PodSet<'a> {
    /// Sorts the pods of a DaemonSet or Deployment.
    pub fn new(workload: LiveObject, inputs: &VerdictInputs<'a>) -> Self {
        Self::with_partition(workload, inputs, inputs.revision_hash, 0..0)
    }

    /// Sorts the pods of a workload whose partition keeps the pods with `exempt_ordinals` on their old revision.
    pub fn with_partition(
        workload: LiveObject,
        inputs: &VerdictInputs<'a>,
        current_revision: Option<&str>,
        exempt_ordinals: Range<u64>,
    ) -> Self {
        let current_revision_id = current_revision.filter(|revision| !revision.is_empty()).map(hash);
        let is_daemon_set = WorkloadKind::from_object(workload) == Some(WorkloadKind::DaemonSet);
        let template_generation = if is_daemon_set { workload.text(TEMPLATE_GENERATION).parse().ok() } else { None };
        let is_old = |pod: &&PodFacts| {
            // A pod is current if either its hash or its template generation matches. After a rollback only the hash
            // does. After a control plane upgrade that changes the hash, only the generation does.
            current_revision_id.is_some_and(|current| pod.revision_id != current)
                && !has_template_generation(pod, template_generation)
                && !pod.ordinal().is_some_and(|ordinal| exempt_ordinals.contains(&ordinal))
        };
        let (old, current) = unfinished_pods(workload, inputs.pods.unwrap_or_default()).partition(is_old);
        Self {
            old,
            current,
            knows_current_revision: current_revision_id.is_some(),
            template_generation,
            is_daemon_set,
            hide_pods: inputs.hide_pods,
        }
    }

    /// Returns whether the current revision is unknown and the pods are of more than one. Some of them must then be
    /// old, although it is not known which.
    pub fn has_mixed_revisions(&self) -> bool {
        let Some(first) = self.current.first() else { return false };
        !self.knows_current_revision
            && self.current.iter().any(|pod| pod.revision_id != first.revision_id)
            && !self.current.iter().all(|pod| has_template_generation(pod, self.template_generation))
    }

    /// Returns the verdict for a workload that has more pods than its manifest declares. `surplus` is empty if only
    /// the counters show them.
    pub fn surplus_verdict(&self, surplus: &[&PodFacts]) -> Verdict {
        let verdict = Verdict::progressing(SURPLUS_MESSAGE);
        if self.hide_pods {
            return verdict;
        }
        let blockers = surplus.iter().map(|pod| {
            let reason = if pod.is_terminating { "still terminating" } else { "still running" };
            self.blocker(pod, BlockerKind::CurrentPod, reason)
        });
        verdict.with_clause(&list_blockers(blockers.collect())).with_progress(surplus.len())
    }

    /// Returns the verdict for a workload whose counters are complete: it is Ready unless old pods remain.
    pub fn require_no_old_pods(&self) -> Verdict {
        if self.old.is_empty() && !self.has_mixed_revisions() {
            return Verdict::ready();
        }
        let message = if self.old.is_empty() || self.hide_pods {
            "waiting for old pods to go".to_owned()
        } else if self.old.len() == 1 {
            "1 old pod remains".to_owned()
        } else {
            format!("{} old pods remain", self.old.len())
        };
        self.name_blockers_and_old_pods(Verdict::progressing(message))
    }

    /// Names the pods that hold the rollout up. Healthy old pods are left out, since they only await their turn.
    pub fn name_blockers(&self, verdict: Verdict) -> Verdict {
        self.name_blockers_where(verdict, |kind| kind != BlockerKind::OldPodRunning)
    }

    /// Names healthy old pods too. This is for a rollout that is not going to replace them.
    pub fn name_blockers_and_old_pods(&self, verdict: Verdict) -> Verdict {
        self.name_blockers_where(verdict, |_| true)
    }

    fn name_blockers_where(&self, verdict: Verdict, is_included: fn(BlockerKind) -> bool) -> Verdict {
        if self.hide_pods {
            return verdict;
        }
        let mut blockers = Vec::new();
        for pod in self.current.iter().filter(|pod| !pod.is_ready && !pod.is_terminating) {
            let reason = pod.not_ready_reason.as_deref().unwrap_or("not ready");
            blockers.push(self.blocker(pod, BlockerKind::CurrentPod, reason));
        }
        for pod in &self.old {
            let (kind, reason) = if pod.is_terminating {
                (BlockerKind::OldPodTerminating, "old pod still terminating")
            } else if pod.is_ready {
                (BlockerKind::OldPodRunning, "old pod still running")
            } else {
                (BlockerKind::OldPodNotReady, "old pod not ready")
            };
            if is_included(kind) {
                blockers.push(self.blocker(pod, kind, reason));
            }
        }
        verdict.with_clause(&list_blockers(blockers)).with_progress(self.old.len())
    }

    fn blocker<'r>(&self, pod: &PodFacts, kind: BlockerKind, reason: &'r str) -> Blocker<'r> {
        let name = if pod.node.is_empty() {
            pod.name.to_string()
        } else if self.is_daemon_set {
            pod.node.to_string()
        } else {
            format!("{} on {}", pod.name, pod.node)
        };
        Blocker { kind, name, reason }
    }
}

/// A pod that keeps its workload from being Ready. A message lists them in the order that is derived here.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Blocker<'a> {
    kind: BlockerKind,
    /// The pod, its node or both.
    name: String,
    reason: &'a str,
}

/// The kinds that tell the user the most come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BlockerKind {
    CurrentPod,
    OldPodTerminating,
    OldPodNotReady,
    OldPodRunning,
}

/// Names the first few blockers, and counts the rest.
fn list_blockers(mut blockers: Vec<Blocker>) -> String {
    blockers.sort_unstable();
    let named = blockers.iter().take(MAX_NAMED_BLOCKERS);
    let mut items: Vec<_> = named.map(|blocker| format!("{}: {}", blocker.name, blocker.reason)).collect();
    if blockers.len() > MAX_NAMED_BLOCKERS {
        items.push(format!("and {} more", blockers.len() - MAX_NAMED_BLOCKERS));
    }
    items.join(", ")
}

fn has_template_generation(pod: &PodFacts, template_generation: Option<NonZeroU32>) -> bool {
    template_generation.is_some() && pod.template_generation == template_generation
}
