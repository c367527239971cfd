//! The verdict for a DaemonSet, with or without a tolerance for nodes that are down.

use std::collections::HashSet;

use super::fleet::Fleet;
use crate::readiness::{context::Context, status::Object, verdict::Verdict};

/// How many of a DaemonSet's nodes may be down.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    Nodes(u64),
    Percent(u64),
}

impl Tolerance {
    /// A percentage rounds up, as in a DaemonSet's own `maxUnavailable`.
    fn of(self, nodes: u64) -> u64 {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => nodes.saturating_mul(percent).div_ceil(100),
        }
    }
}

#[derive(Clone, Copy, Hash)]
struct Nodes {
    desired: u64,
    updated: u64,
    available: u64,
    /// Hold a pod but would not get a new one, so the other counters leave them out.
    /// A node that stops answering is tainted, and so ends up here.
    misscheduled: u64,
}

pub(in crate::readiness) fn daemon_set(object: Object, tolerance: Option<Tolerance>, context: &Context) -> Verdict {
    let nodes = Nodes {
        desired: object.count("/status/desiredNumberScheduled"),
        updated: object.count("/status/updatedNumberScheduled"),
        available: object.count("/status/numberAvailable"),
        misscheduled: object.count("/status/numberMisscheduled"),
    };
    let fleet = Fleet::new(object, context, context.revision, 0..0);
    let verdict = strict(object, nodes, &fleet);
    if verdict.is_ready() {
        return verdict;
    }
    if tolerance.is_some_and(|tolerance| tolerates(tolerance, nodes, &fleet)) {
        return fleet.explain(Verdict::ready_but("the nodes that are down are within maxUnavailable"));
    }
    verdict.at(nodes)
}

fn strict(object: Object, nodes: Nodes, fleet: &Fleet) -> Verdict {
    let Nodes { desired, updated, available, misscheduled } = nodes;
    if updated < desired {
        let verdict = fleet.explain(Verdict::progressing(format!("{updated} of {desired} nodes updated")));
        let on_delete = object.text("/spec/updateStrategy/type") == "OnDelete";
        let has_old_pods = updated < object.count("/status/currentNumberScheduled");
        return if on_delete && has_old_pods { verdict.and(super::replicated::ON_DELETE) } else { verdict };
    }
    if available < desired {
        return fleet.explain(Verdict::progressing(format!("{available} of {desired} nodes available")));
    }
    if misscheduled > 0 && !(accounts_for_misscheduled(nodes, fleet) && fleet.old.is_empty()) {
        let message = format!("pods remain on {misscheduled} of the nodes that it no longer schedules to");
        return fleet.explain_all(Verdict::progressing(message));
    }
    fleet.veto()
}

/// Whether the pod list shows the misscheduled pods, and so tells what they run.
fn accounts_for_misscheduled(nodes: Nodes, fleet: &Fleet) -> bool {
    let held: HashSet<_> = fleet.old.iter().chain(&fleet.kept).map(|pod| &pod.node).collect();
    fleet.knows_revision && held.len() as u64 >= nodes.available.saturating_add(nodes.misscheduled)
}

/// A node that is down may hold any pod. One that is up must run the current revision, and one at least must be up.
fn tolerates(tolerance: Tolerance, nodes: Nodes, fleet: &Fleet) -> bool {
    let unavailable = nodes.desired.saturating_sub(nodes.available);
    let outdated = nodes.desired.saturating_sub(nodes.updated);
    let with_old_pod = fleet.old.iter().map(|pod| &pod.node).collect::<HashSet<_>>().len() as u64;
    // The counters miss an old pod on a misscheduled node, and one beside its replacement.
    let down = unavailable.saturating_add(with_old_pod.saturating_sub(outdated));
    down <= tolerance.of(nodes.desired.saturating_add(nodes.misscheduled))
        && outdated <= unavailable
        && nodes.available > 0
        && !fleet.is_mixed()
        && !fleet.old.iter().any(|pod| pod.ready)
        && (nodes.misscheduled == 0 || accounts_for_misscheduled(nodes, fleet))
}
