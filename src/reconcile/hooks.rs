//! The hooks in a pass: which a new revision runs, and running those that are due.

use std::sync::Arc;

use desiredconfig_core::{
    model::{AppliedChange, Finding, Findings},
    plan::{
        Run,
        hooks::{due, first_purpose, later_purpose, new_homes, order, runs_at},
        inventory::ResolvedObject,
        object::Turn,
        revision::{History, changes},
        waves::Gate,
    },
};

use super::{
    group::sync_all,
    memory::Memory,
    survey::{Pass, Survey},
    world::{Objects, Peers},
};

/// Notes of the revision that has just begun what it changes, and which hooks it runs. Gives the corrections that
/// were made on the way.
pub async fn describe<W: Objects + Peers>(
    world: &W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    history: &mut History,
    memory: &mut Memory<W::Watch>,
) -> Vec<AppliedChange> {
    let ([newest, earlier @ ..], mut applied_changes) = (history.revisions.as_mut_slice(), Vec::new()) else {
        return Vec::new();
    };
    newest.changes = changes(pass.desired, &survey.roster);
    let ordinary = survey.roster.members.iter().filter(|member| member.item.hook.is_none());
    let purpose = match earlier.first() {
        _ if ordinary.clone().count() == survey.roster.members.len() => return applied_changes,
        Some(last) => later_purpose(last),
        None => {
            let turn = Turn { gate: Some(Gate::FirstLook), ..Turn::default() };
            let turns: Vec<_> = ordinary.clone().map(|member| (member, turn)).collect();
            applied_changes = sync_all(world, pass, survey, turns, false, memory).await;
            first_purpose(ordinary.filter_map(|member| memory.outcome(&member.key)))
        }
    };
    newest.hooks = due(pass.desired, purpose, earlier.first());
    applied_changes
}

/// Runs the pre hooks if they are due, and gives the gate for all else.
pub(super) async fn before<W: Objects + Peers>(
    world: &W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    gate: Option<Gate>,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) -> Option<Gate> {
    let Some(run) = pass.due.filter(|run| run.event.is_pre()) else { return gate };
    let members = &survey.roster.members;
    let homes = new_homes(&order(run.event, members), members);
    let homes: Vec<_> = homes.into_iter().map(|home| (home, Turn { gate, ..Turn::default() })).collect();
    findings.applied_changes.extend(sync_all(world, pass, survey, homes, false, memory).await);
    one_by_one(world, pass, survey, (run, gate), memory, findings).await;
    gate.or((!findings.hooks_are_done).then_some(Gate::Hooks))
}

/// Runs the post hooks if they are due, and looks after the hooks that are not.
pub(super) async fn after<W: Objects + Peers>(
    world: &W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    gate: Option<Gate>,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    if let Some(run) = pass.due.filter(|run| !run.event.is_pre()) {
        one_by_one(world, pass, survey, (run, gate), memory, findings).await;
    }
    let hooks = survey.roster.members.iter().filter(|member| member.item.hook.is_some());
    let idle = hooks.clone().filter(|member| pass.due.is_none_or(|run| !runs_at(member, run.event)));
    let idle: Vec<_> = idle.map(|member| (member, Turn { is_saved: is_saved(pass), ..Turn::default() })).collect();
    findings.applied_changes.extend(sync_all(world, pass, survey, idle, pass.options.forced, memory).await);

    // The next event, and a delete policy, wait only until this pass's status is stored.
    let has_ended = |member: &ResolvedObject| {
        let record =
            memory.outcome(&member.key).map(|outcome| &outcome.record).filter(|record| record.hook_run.is_some());
        record.is_some_and(|now| {
            !is_saved(pass)
                || member.previous.is_none_or(|it| (&it.hook_run, it.finished) != (&now.hook_run, now.finished))
        })
    };
    findings.retry_by((findings.hooks_are_done || hooks.into_iter().any(has_ended)).then(|| world.now()));
}

fn is_saved(Pass { options, config, previous, .. }: Pass) -> bool {
    // A preview stores nothing.
    options.waits_for_peers && config.status.as_ref().is_some_and(|stored| Arc::ptr_eq(stored, previous))
}

async fn one_by_one<W: Objects + Peers>(
    world: &W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    (run, mut gate): (Run, Option<Gate>),
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    findings.hooks_are_done = true;
    for hook in order(run.event, &survey.roster.members) {
        let turn = Turn { gate, run: Some(run), is_saved: is_saved(pass), change: None };
        findings
            .applied_changes
            .extend(sync_all(world, pass, survey, [(hook, turn)], pass.options.forced, memory).await);
        if !memory.finding(&hook.key).is_some_and(Finding::is_done) {
            (gate, findings.hooks_are_done) = (gate.or(Some(Gate::Hooks)), false);
        }
    }
}
