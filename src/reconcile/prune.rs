//! The objects that a config has dropped, in a pass: whether they go, and what follows for those that it lists.

use desiredconfig_core::{
    model::{Finding, Findings, Outcome, Record, Verb, hash::hash},
    plan::prune::{self, HELD_BACK, Progress, Pruning, Removal},
};

use super::{
    memory::Memory,
    removal::{Task, remove},
    survey::{Pass, Survey},
    world::{Objects, Peers},
};

/// Adds the objects that remain to the findings. Says whether one that was in another's way has gone.
pub(super) async fn prune<W: Objects + Peers>(
    world: &W,
    Pass { options, desired, config, .. }: Pass<'_>,
    survey: &Survey<'_>,
    may_begin: bool,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) -> bool {
    let owed = survey.roster.dropped.iter().filter(|entry| prune::is_owed(options, config.has_finalizer(), entry));
    let dropped: Vec<Record> = owed.map(|entry| Record::from(*entry)).collect();
    if dropped.is_empty() {
        memory.end_removal();
        return false;
    }
    let progress = Progress { findings, may_begin, is_superseded: world.is_superseded() };
    let pruning = prune::decide(options, desired, &dropped, &progress);
    let removal = match &pruning {
        Pruning::Remove(policy) => Removal::pruning(*policy),
        Pruning::MakeRoom(policy, addresses) => Removal { only_holders_of: addresses, ..Removal::pruning(*policy) },
        Pruning::HandOverOnly => Removal::HAND_OVER_ONLY,
        Pruning::Keep(finding, problem) => {
            memory.end_removal();
            findings.problems.extend(problem.clone());
            for record in dropped {
                memory.objects.remove(&record.key);
                findings.outcomes.push(Outcome::new(record, finding.clone()));
            }
            return false;
        }
    };
    let (listed, applied_changes) = (findings.outcomes.len(), findings.applied_changes.len());
    let task = Task { options, removal, cause: hash(&desired.marks.of_config), listed: &survey.roster.members };
    remove(world, task, dropped, memory, findings).await;

    let is_for_room = !removal.only_holders_of.is_empty();
    let has_made_room = is_for_room
        && findings
            .applied_changes
            .iter()
            .skip(applied_changes)
            .any(|applied_change| applied_change.verb == Verb::Deleted);
    let is_going = |it: &Outcome| {
        removal.policy_for(&it.record).is_some() && it.finding.severity.is_none() && it.finding.message != HELD_BACK
    };
    if has_made_room || (is_for_room && findings.outcomes.iter().skip(listed).any(is_going)) {
        for successor in findings.outcomes.iter_mut().filter(|outcome| !outcome.finding.needs.is_empty()) {
            successor.finding = Finding::pending("waiting for the Service that holds its address to be removed");
            memory.objects.remove(&successor.record.key);
        }
    }
    has_made_room
}
