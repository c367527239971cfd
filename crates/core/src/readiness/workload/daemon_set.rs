//! The verdict for a DaemonSet, with or without an allowance for nodes that are down.

use std::collections::HashSet;

use super::pod_set::{ON_DELETE_HINT, PodSet};
use crate::readiness::{inputs::VerdictInputs, object::LiveObject, pods::PodFacts, verdict::Verdict};

/// How many of a DaemonSet's nodes a readiness rule allows to be down.
#[derive(Clone, Copy, Debug)]
pub enum MaxUnavailable {
    Nodes(u64),
    Percent(u64),
}

impl MaxUnavailable {
    /// A percentage is rounded up, as in a DaemonSet's own `maxUnavailable`.
    fn node_count(self, total_nodes: u64) -> u64 {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => total_nodes.saturating_mul(percent).div_ceil(100),
        }
    }
}

#[derive(Clone, Copy, Hash)]
struct NodeCounts {
    desired: u64,
    updated: u64,
    available: u64,
    /// These nodes have a pod but would not get a new one, so the other counters leave them out. A node that stops
    /// answering is tainted, and is then counted here.
    misscheduled: u64,
}

pub(in crate::readiness) fn daemon_set_verdict(
    daemon_set: LiveObject,
    max_unavailable: Option<MaxUnavailable>,
    inputs: &VerdictInputs,
) -> Verdict {
    let nodes = NodeCounts {
        desired: daemon_set.count("/status/desiredNumberScheduled"),
        updated: daemon_set.count("/status/updatedNumberScheduled"),
        available: daemon_set.count("/status/numberAvailable"),
        misscheduled: daemon_set.count("/status/numberMisscheduled"),
    };
    let pods = PodSet::new(daemon_set, inputs);
    let verdict = require_all_nodes(daemon_set, nodes, &pods);
    if verdict.is_ready() {
        return verdict;
    }
    if max_unavailable.is_some_and(|max_unavailable| is_within_max_unavailable(max_unavailable, nodes, &pods)) {
        return pods.name_blockers(Verdict::ready_with_note("the nodes that are down are within maxUnavailable"));
    }
    verdict.with_progress(nodes)
}

fn require_all_nodes(daemon_set: LiveObject, nodes: NodeCounts, pods: &PodSet) -> Verdict {
    let NodeCounts { desired, updated, available, misscheduled } = nodes;
    if updated < desired {
        let verdict = pods.name_blockers(Verdict::progressing(format!("{updated} of {desired} nodes updated")));
        let is_on_delete = daemon_set.text("/spec/updateStrategy/type") == "OnDelete";
        let has_old_pods = updated < daemon_set.count("/status/currentNumberScheduled");
        return if is_on_delete && has_old_pods { verdict.with_clause(ON_DELETE_HINT) } else { verdict };
    }
    if available < desired {
        return pods.name_blockers(Verdict::progressing(format!("{available} of {desired} nodes available")));
    }
    if misscheduled > 0 {
        let all_are_current = includes_misscheduled_pods(nodes, pods) && pods.old.is_empty();
        if !all_are_current {
            let message = format!("pods remain on {misscheduled} of the nodes that it no longer schedules to");
            return pods.name_blockers_and_old_pods(Verdict::progressing(message));
        }
    }
    pods.require_no_old_pods()
}

/// Returns whether the known pods include the misscheduled ones, so that their revision is known too.
fn includes_misscheduled_pods(nodes: NodeCounts, pods: &PodSet) -> bool {
    let nodes_with_pod = count_nodes(pods.old.iter().chain(&pods.current).copied());
    pods.knows_current_revision && nodes_with_pod >= nodes.available.saturating_add(nodes.misscheduled)
}

/// A node that is down may have a pod of any revision. A node that is up must run the current revision, and at least
/// one node must be up.
fn is_within_max_unavailable(max_unavailable: MaxUnavailable, nodes: NodeCounts, pods: &PodSet) -> bool {
    let unavailable = nodes.desired.saturating_sub(nodes.available);
    let outdated = nodes.desired.saturating_sub(nodes.updated);
    // The counters miss an old pod on a misscheduled node, and an old pod that runs beside its replacement.
    let uncounted = count_nodes(pods.old.iter().copied()).saturating_sub(outdated);
    let down = unavailable.saturating_add(uncounted);
    let allowed_down = max_unavailable.node_count(nodes.desired.saturating_add(nodes.misscheduled));

    let old_pod_may_be_up = outdated > unavailable
        || pods.has_mixed_revisions()
        || pods.old.iter().any(|pod| pod.is_ready)
        || (nodes.misscheduled > 0 && !includes_misscheduled_pods(nodes, pods));
    down <= allowed_down && nodes.available > 0 && !old_pod_may_be_up
}

fn count_nodes<'a>(pods: impl Iterator<Item = &'a PodFacts>) -> u64 {
    let nodes: HashSet<_> = pods.map(|pod| &pod.node).collect();
    nodes.len() as u64
}
