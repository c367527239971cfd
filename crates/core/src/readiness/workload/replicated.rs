//! Verdicts for the workloads that count replicas.
//!
//! Surplus pods of the current revision hold Ready back only if the manifest declares `replicas`. Otherwise each move
//! of an autoscaler would unset it.

use super::fleet::{Fleet, SURPLUS, ordinal};
use crate::readiness::{context::Context, pods::PodFacts, status::Object, verdict::Verdict};

pub(super) const ON_DELETE: &str = "the update strategy is OnDelete: delete the old pods to replace them";

#[derive(Clone, Copy, Hash)]
struct Replicas {
    wanted: u64,
    existing: u64,
    updated: u64,
    available: u64,
}

impl Replicas {
    fn of(object: Object) -> Self {
        Self {
            wanted: object.number("/spec/replicas").unwrap_or(1),
            existing: object.count("/status/replicas"),
            updated: object.count("/status/updatedReplicas"),
            available: object.count("/status/availableReplicas"),
        }
    }

    fn unavailable(self) -> Option<String> {
        (self.available < self.wanted).then(|| format!("{} of {} replicas available", self.available, self.wanted))
    }
}

pub(in crate::readiness) fn deployment(object: Object, context: &Context) -> Verdict {
    let replicas @ Replicas { wanted, existing, updated, .. } = Replicas::of(object);
    let fleet = Fleet::new(object, context, context.revision, 0..0);
    let shortfall = if updated < wanted {
        Some(format!("{updated} of {wanted} replicas updated"))
    } else if existing > updated {
        Some(format!("{} of {existing} replicas are old", existing - updated))
    } else {
        replicas.unavailable()
    };
    let Some(shortfall) = shortfall else {
        let verdict = fleet.veto();
        // The counters leave out the pods that are terminating.
        if verdict.is_ready() && context.declares_replicas && existing.max(fleet.kept.len() as u64) > wanted {
            let leaving: Vec<_> = fleet.kept.iter().copied().filter(|pod| pod.terminating).collect();
            return fleet.surplus(&leaving).at(replicas);
        }
        return verdict.at(replicas);
    };
    let verdict = match object.condition("Progressing") {
        Some(condition) if condition.reason() == "ProgressDeadlineExceeded" => {
            Verdict::failed("its progressDeadlineSeconds has passed").and(&shortfall)
        }
        _ if object.flag("/spec/paused") => Verdict::progressing(shortfall).and("the rollout is paused"),
        _ => Verdict::progressing(shortfall),
    };
    with_replica_failure(object, fleet.explain(verdict)).at(replicas)
}

pub(in crate::readiness) fn stateful_set(object: Object, context: &Context) -> Verdict {
    let replicas @ Replicas { wanted, existing, updated, .. } = Replicas::of(object);
    let on_delete = object.text("/spec/updateStrategy/type") == "OnDelete";
    let partition = if on_delete { 0 } else { object.count("/spec/updateStrategy/rollingUpdate/partition") };
    // The partition counts from the first ordinal, not from zero.
    let first = object.count("/spec/ordinals/start");
    let revision = object.text("/status/updateRevision");
    let fleet = Fleet::new(object, context, Some(revision), first..first.saturating_add(partition));

    let due = wanted.saturating_sub(partition);
    // While it scales down, the counters include the surplus pods, which could stand in for one that is needed.
    let needed = first..first.saturating_add(wanted);
    let masked = existing > wanted
        && fleet.kept.iter().any(|pod| !pod.ready && ordinal(pod).is_some_and(|ordinal| needed.contains(&ordinal)));
    // Under OnDelete or a partition, currentRevision never catches up.
    let unfinished = !on_delete && partition == 0 && object.text("/status/currentRevision") != revision;

    let verdict = if updated < due {
        let verdict = fleet.explain(Verdict::progressing(format!("{updated} of {due} replicas updated")));
        if on_delete && existing > updated { verdict.and(ON_DELETE) } else { verdict }
    } else if let Some(shortfall) = replicas.unavailable() {
        fleet.explain(Verdict::progressing(shortfall))
    } else if masked || unfinished {
        fleet.explain(Verdict::progressing("waiting for the rollout to finish"))
    } else {
        fleet.veto()
    };
    let is_surplus = |pod: &&PodFacts| ordinal(pod).is_some_and(|ordinal| !needed.contains(&ordinal));
    let surplus: Vec<_> = fleet.kept.iter().copied().filter(is_surplus).collect();
    if verdict.is_ready() && context.declares_replicas && (existing > wanted || !surplus.is_empty()) {
        return fleet.surplus(&surplus).at(replicas);
    }
    verdict.at(replicas)
}

/// Also a ReplicationController. Neither rolls, so neither has old pods.
pub(in crate::readiness) fn replica_set(object: Object, context: &Context) -> Verdict {
    let replicas = Replicas::of(object);
    // Their pods are not watched. Only a newer server counts those that are terminating.
    let pods = replicas.existing.saturating_add(object.count("/status/terminatingReplicas"));
    match replicas.unavailable() {
        Some(shortfall) => with_replica_failure(object, Verdict::progressing(shortfall)).at(replicas),
        None if context.declares_replicas && pods > replicas.wanted => Verdict::progressing(SURPLUS).at(pods),
        None => Verdict::ready(),
    }
}

/// Not a failure of its own: a quota or a ServiceAccount that is missing now is often there a moment later.
fn with_replica_failure(object: Object, verdict: Verdict) -> Verdict {
    match object.holds("ReplicaFailure") {
        Some(failure) => failure.explain(verdict.and("pods cannot be created")),
        None => verdict,
    }
}
