//! Verdicts for the workloads that count replicas.
//!
//! Surplus pods of the current revision prevent Ready only if the manifest declares `replicas`. Otherwise the workload
//! would stop being Ready each time that an autoscaler scaled it down.

use super::pod_set::{ON_DELETE_HINT, PodSet, SURPLUS_MESSAGE};
use crate::readiness::{inputs::VerdictInputs, object::LiveObject, pods::PodFacts, verdict::Verdict};

#[derive(Clone, Copy, Hash)]
struct ReplicaCounts {
    desired: u64,
    existing: u64,
    updated: u64,
    available: u64,
}

impl ReplicaCounts {
    fn read(workload: LiveObject) -> Self {
        Self {
            desired: workload.number("/spec/replicas").unwrap_or(1),
            existing: workload.count("/status/replicas"),
            updated: workload.count("/status/updatedReplicas"),
            available: workload.count("/status/availableReplicas"),
        }
    }

    /// Returns a message if fewer replicas are available than desired.
    fn availability_shortfall(self) -> Option<String> {
        let Self { desired, available, .. } = self;
        if available < desired { Some(format!("{available} of {desired} replicas available")) } else { None }
    }
}

pub(in crate::readiness) fn deployment_verdict(deployment: LiveObject, inputs: &VerdictInputs) -> Verdict {
    let replicas = ReplicaCounts::read(deployment);
    let ReplicaCounts { desired, existing, updated, .. } = replicas;
    let pods = PodSet::new(deployment, inputs);
    let shortfall = if updated < desired {
        Some(format!("{updated} of {desired} replicas updated"))
    } else if existing > updated {
        Some(format!("{} of {existing} replicas are old", existing - updated))
    } else {
        replicas.availability_shortfall()
    };
    if let Some(shortfall) = shortfall {
        let verdict = pods.name_blockers(incomplete_deployment_verdict(deployment, shortfall));
        return with_replica_failure(deployment, verdict).with_progress(replicas);
    }

    let verdict = pods.require_no_old_pods();
    // The counters leave out terminating pods, so the pods are counted too.
    let has_surplus = existing > desired || pods.current.len() as u64 > desired;
    if verdict.is_ready() && inputs.declares_replicas && has_surplus {
        let terminating: Vec<_> = pods.current.iter().copied().filter(|pod| pod.is_terminating).collect();
        return pods.surplus_verdict(&terminating).with_progress(replicas);
    }
    verdict.with_progress(replicas)
}

fn incomplete_deployment_verdict(deployment: LiveObject, shortfall: String) -> Verdict {
    let progressing = deployment.condition("Progressing");
    if progressing.is_some_and(|condition| condition.reason() == "ProgressDeadlineExceeded") {
        Verdict::failed("its progressDeadlineSeconds has passed").with_clause(&shortfall)
    } else if deployment.flag("/spec/paused") {
        Verdict::progressing(shortfall).with_clause("the rollout is paused")
    } else {
        Verdict::progressing(shortfall)
    }
}

pub(in crate::readiness) fn stateful_set_verdict(stateful_set: LiveObject, inputs: &VerdictInputs) -> Verdict {
    let replicas = ReplicaCounts::read(stateful_set);
    let ReplicaCounts { desired, existing, updated, .. } = replicas;
    let is_on_delete = stateful_set.text("/spec/updateStrategy/type") == "OnDelete";
    let partition = if is_on_delete { 0 } else { stateful_set.count("/spec/updateStrategy/rollingUpdate/partition") };
    let update_revision = stateful_set.text("/status/updateRevision");

    // The partition counts from the first ordinal, not from zero.
    let first_ordinal = stateful_set.count("/spec/ordinals/start");
    let exempt_ordinals = first_ordinal..first_ordinal.saturating_add(partition);
    let desired_ordinals = first_ordinal..first_ordinal.saturating_add(desired);
    let pods = PodSet::with_partition(stateful_set, inputs, Some(update_revision), exempt_ordinals);
    let is_desired = |pod: &PodFacts| pod.ordinal().is_some_and(|ordinal| desired_ordinals.contains(&ordinal));
    let is_surplus = |pod: &PodFacts| pod.ordinal().is_some_and(|ordinal| !desired_ordinals.contains(&ordinal));

    let to_update = desired.saturating_sub(partition);
    // During a scale-down the counters include surplus pods, which can make up for a desired pod that is not ready.
    let surplus_hides_unready_pod =
        existing > desired && pods.current.iter().any(|pod| !pod.is_ready && is_desired(pod));
    // Under OnDelete or a partition, currentRevision never catches up with updateRevision.
    let current_revision_lags =
        !is_on_delete && partition == 0 && stateful_set.text("/status/currentRevision") != update_revision;

    let verdict = if updated < to_update {
        let verdict = pods.name_blockers(Verdict::progressing(format!("{updated} of {to_update} replicas updated")));
        if is_on_delete && existing > updated { verdict.with_clause(ON_DELETE_HINT) } else { verdict }
    } else if let Some(shortfall) = replicas.availability_shortfall() {
        pods.name_blockers(Verdict::progressing(shortfall))
    } else if surplus_hides_unready_pod || current_revision_lags {
        pods.name_blockers(Verdict::progressing("waiting for the rollout to finish"))
    } else {
        pods.require_no_old_pods()
    };

    let surplus: Vec<_> = pods.current.iter().copied().filter(|pod| is_surplus(pod)).collect();
    let has_surplus = existing > desired || !surplus.is_empty();
    if verdict.is_ready() && inputs.declares_replicas && has_surplus {
        return pods.surplus_verdict(&surplus).with_progress(replicas);
    }
    verdict.with_progress(replicas)
}

/// Returns the verdict for a ReplicaSet or a ReplicationController. Neither rolls out, so neither has old pods.
pub(in crate::readiness) fn replica_set_verdict(replica_set: LiveObject, inputs: &VerdictInputs) -> Verdict {
    let replicas = ReplicaCounts::read(replica_set);
    if let Some(shortfall) = replicas.availability_shortfall() {
        return with_replica_failure(replica_set, Verdict::progressing(shortfall)).with_progress(replicas);
    }
    // The pods of these kinds are not watched, and only a newer API server counts the terminating ones.
    let pod_count = replicas.existing.saturating_add(replica_set.count("/status/terminatingReplicas"));
    if inputs.declares_replicas && pod_count > replicas.desired {
        return Verdict::progressing(SURPLUS_MESSAGE).with_progress(pod_count);
    }
    Verdict::ready()
}

/// Quotes a ReplicaFailure condition. It does not make the verdict Failed, because a quota or a ServiceAccount that is
/// missing now is often there a moment later.
fn with_replica_failure(workload: LiveObject, verdict: Verdict) -> Verdict {
    match workload.true_condition("ReplicaFailure") {
        Some(failure) => failure.quote_in(verdict.with_clause("pods cannot be created")),
        None => verdict,
    }
}
