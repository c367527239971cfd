//! The objects that a config has dropped, in a pass: whether they go, and what follows for those that it lists.

use super::{
    context::Pass,
    memory::Memory,
    ports::Ports,
    removal::{RemovalJob, remove},
    resolve::ResolvedConfig,
};
use crate::{
    model::{Finding, Findings, Hold, Outcome, Record, Verb, hash::hash},
    plan::{
        prune::{self, Progress, Pruning, Removal},
        revision::Choice,
        waves::Gate,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pruned {
    /// It deleted a Service that held the address of a listed one, which can be applied now.
    MadeRoom,
    Otherwise,
}

/// Adds the dropped objects that remain to the findings, which must have the outcomes of the ordinary objects. `gate` is
/// that of the lowest wave.
pub(super) async fn prune<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    choice: &Choice,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Pruned {
    let Pass { options, config, .. } = pass;
    let owed = resolved
        .objects
        .dropped
        .iter()
        .filter(|entry| prune::must_stay_in_inventory(options, config.has_finalizer(), entry));
    let dropped: Vec<Record> = owed.map(|entry| Record::from(*entry)).collect();
    findings.dropped = dropped.iter().map(|record| record.key.clone()).collect();
    if let Some(request) = &mut memory.removal.prune_request {
        request.keys.retain(|key| findings.dropped.contains(key));
    }
    if dropped.is_empty() {
        memory.removal.end();
        return Pruned::Otherwise;
    }

    let progress = Progress { findings, may_begin: gate.is_none(), is_superseded: pass.is_superseded() };
    let pruning = prune::decide(options, resolved.desired, &dropped, &progress);
    let removal = match &pruning {
        Pruning::Remove(policy) => Removal::pruning(*policy),
        Pruning::MakeRoom(policy, addresses) => Removal { only_holders_of: addresses, ..Removal::pruning(*policy) },
        Pruning::HandOverOnly => Removal::HAND_OVER_ONLY,
        Pruning::Keep(finding, problem) => {
            memory.removal.end();
            findings.problems.extend(problem.clone());
            for record in dropped {
                memory.objects.remove(&record.key);
                findings.outcomes.push(Outcome::new(record, finding.clone()));
            }
            return Pruned::Otherwise;
        }
    };
    let job = RemovalJob {
        removal: Removal { is_rollback: choice.history.rollback.is_some(), ..removal },
        cause: hash(&resolved.desired.applied_digests.of_config),
        listed: &resolved.objects.listed,
        ready_objects: findings.outcomes.iter().filter(|outcome| outcome.finding.is_done()).count(),
    };
    // Boxed, since few passes remove anything.
    let removed = Box::pin(remove(pass, job, dropped, memory)).await;

    let is_for_room = !removal.only_holders_of.is_empty();
    let has_made_room = is_for_room && removed.applied_changes.iter().any(|change| change.verb == Verb::Deleted);
    let is_on_its_way_out = |Outcome { record, finding, .. }: &Outcome| {
        removal.policy_for(record).is_some() && finding.severity.is_none() && finding.hold != Some(Hold::NotYetPruned)
    };
    if has_made_room || (is_for_room && removed.outcomes.iter().any(is_on_its_way_out)) {
        for successor in findings.outcomes.iter_mut().filter(|outcome| !outcome.finding.needed_addresses.is_empty()) {
            successor.finding = Finding::pending("waiting for the Service that holds its address to be removed");
            memory.objects.remove(&successor.record.key);
        }
    }
    findings.absorb(removed);
    if has_made_room {
        findings.retry_by(Some(pass.ports.now()));
        return Pruned::MadeRoom;
    }
    Pruned::Otherwise
}
