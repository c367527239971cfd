//! Goes through a config's objects: the pre hooks, then wave by wave and stage by stage, the pruning, and the post hooks.

use std::collections::HashSet;

use desiredconfig_core::{
    api::READY,
    model::{Error, Findings, Stall},
    plan::{
        inventory::ResolvedObject,
        object::Turn,
        restart::{self, Changes},
        waves::{Gate, schedule},
    },
};

use super::{
    group::sync_all,
    hooks,
    memory::{Memory, Notes},
    prune::prune,
    static_pods,
    survey::{Pass, Survey},
    world::{Doubt, Objects, Peers},
};

pub async fn converge<W: Objects + Peers>(
    world: &mut W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    memory: &mut Memory<W::Watch>,
) -> Findings {
    memory.pass += 1;
    let (mut findings, has_made_room) = round(world, pass, survey, memory).await;
    if has_made_room {
        let earlier = findings.applied_changes;
        findings = round(world, pass, survey, memory).await.0;
        findings.applied_changes.splice(..0, earlier);
    }
    if memory.objects.len() > survey.roster.members.len() {
        let kept: HashSet<_> = findings.outcomes.iter().map(|outcome| &outcome.record.key).collect();
        memory.objects.retain(|key, _| kept.contains(key));
    }
    findings
}

/// The outcomes of the listed objects come first. Also says whether it removed an object that was in another's way.
async fn round<W: Objects + Peers>(
    world: &mut W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    memory: &mut Memory<W::Watch>,
) -> (Findings, bool) {
    let members = &survey.roster.members;
    let problems = pass.desired.problems.iter().map(|problem| Error::new(Stall::InvalidSpec, problem)).collect();
    let mut findings = Findings { problems, ..Findings::default() };

    world.check_dependencies(&mut findings).await;
    findings.lacks_dependency = !findings.waiting.is_empty();
    let gate = Gate::first(!findings.lacks_dependency);
    let gate = hooks::before(&*world, pass, survey, gate, memory, &mut findings).await;

    let mut changes = restart::recorded(members);
    let (before, waiting) = (changes.clone(), findings.waiting.len());
    let mut last_gate = waves(world, pass, survey, (gate, &mut changes), memory, &mut findings).await;
    if changes != before {
        // A workload may be in an earlier wave than its settings.
        findings.waiting.truncate(waiting);
        last_gate = waves(world, pass, survey, (gate, &mut changes), memory, &mut findings).await;
    }
    let ordinary = || members.iter().filter(|member| member.item.hook.is_none());
    if last_gate.is_none() && findings.problems.is_empty() && doubt(pass) == Doubt::Unwatched {
        // The config is about to turn Ready, which must not rest on an earlier read that no watch keeps current.
        let is_outdated =
            |notes: &Notes<_>| notes.pass != memory.pass && notes.outcome().is_some_and(|o| o.retry.is_some());
        let outdated = ordinary().filter(|member| memory.objects.get(&member.key).is_some_and(|n| is_outdated(n)));
        let outdated: Vec<_> = outdated.map(|member| (member, turn(member, None, &changes))).collect();
        findings.applied_changes.extend(sync_all(&*world, pass, survey, outdated, true, memory).await);
    }
    findings.outcomes = ordinary().filter_map(|member| memory.outcome(&member.key).cloned()).collect();

    let listed = findings.outcomes.len();
    let has_made_room = prune(&*world, pass, survey, gate.is_none(), memory, &mut findings).await;
    static_pods::converge(world, pass, last_gate, memory, &mut findings).await;
    if listed < members.len() && !has_made_room {
        let gate = Gate::of_post_hooks(gate, &findings);
        hooks::after(&*world, pass, survey, gate, memory, &mut findings).await;
        let mut ordinary = findings.outcomes.drain(..listed).collect::<Vec<_>>().into_iter();
        let outcome = |member: &ResolvedObject| match member.item.hook {
            Some(_) => memory.outcome(&member.key).cloned(),
            None => ordinary.next(),
        };
        findings.outcomes.splice(..0, members.iter().filter_map(outcome));
    }
    (findings, has_made_room)
}

fn doubt(Pass { options, config, previous, .. }: Pass) -> Doubt {
    // A Ready that could not be stored does not count.
    let was_ready = previous.holds(READY) && config.status.as_ref().is_some_and(|stored| stored.holds(READY));
    match (options.forced, was_ready) {
        (true, _) => Doubt::All,
        (false, true) => Doubt::None,
        (false, false) => Doubt::Unwatched,
    }
}

fn turn<'a>(member: &ResolvedObject<'a>, gate: Option<Gate>, changes: &'a Changes) -> Turn<'a> {
    Turn { gate, change: restart::latest(member.item, changes), ..Turn::default() }
}

/// Gives the gate that a further wave would have.
async fn waves<W: Objects + Peers>(
    world: &mut W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    (mut gate, changes): (Option<Gate>, &mut Changes),
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) -> Option<Gate> {
    let Pass { options, desired, .. } = pass;
    for (wave, stages) in schedule(&survey.roster.members, desired) {
        let mut so_far: Vec<&ResolvedObject> = Vec::new();
        for (stage, group) in stages {
            let gate = Gate::of_stage(gate, stage, so_far.iter().filter_map(|member| memory.finding(&member.key)));
            let turns: Vec<_> = group.iter().map(|member| (*member, turn(member, gate, changes))).collect();
            findings.applied_changes.extend(sync_all(&*world, pass, survey, turns, options.forced, memory).await);
            changes.extend(group.iter().filter_map(|it| restart::noted(it.item, &memory.outcome(&it.key)?.record)));
            so_far.extend(group);
        }
        let waiting = findings.waiting.len();
        world.check_waits(desired, wave, doubt(pass), findings).await;
        let waits_hold = findings.waiting.len() == waiting && !desired.broken_waves.contains(&wave);
        gate = Gate::after(gate, wave, waits_hold, so_far.iter().filter_map(|member| memory.finding(&member.key)));
    }
    gate
}
