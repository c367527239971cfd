//! Goes through a config's objects wave by wave and stage by stage, and then prunes.

use std::collections::HashSet;

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    memory::{Memory, Notes},
    object::{Job, sync},
    removal::remove,
    survey::{Pass, Survey, WIDTH},
    world::{Doubt, Objects, Peers, Watch},
};
use crate::{
    api::READY,
    model::{Deed, Finding, Findings, ObjectKey, Outcome, Record, Stall, Trouble, hash::hash},
    plan::{
        inventory::Member,
        prune::{self, Progress, Pruning, Removal},
        waves::{Gate, schedule},
    },
};

pub async fn converge<W: Objects + Peers>(
    world: &mut W,
    pass: Pass<'_>,
    survey: &Survey<'_>,
    memory: &mut Memory<W::Watch>,
) -> Findings {
    let Pass { terms, desired, config, previous } = pass;
    let members = &survey.roster.members;
    // A Ready that could not be stored does not count.
    let was_ready = previous.holds(READY) && config.status.as_ref().is_some_and(|stored| stored.holds(READY));
    let doubt = if terms.forced {
        Doubt::All
    } else if was_ready {
        Doubt::None
    } else {
        Doubt::Unwatched
    };
    let problems = desired.problems.iter().map(|problem| Trouble::new(Stall::InvalidSpec, problem)).collect();
    let mut findings = Findings { problems, ..Findings::default() };
    memory.pass += 1;

    world.check_dependencies(&mut findings).await;
    let dependencies_hold = findings.waiting.is_empty();
    let mut gate = Gate::first(dependencies_hold);
    for (wave, stages) in schedule(members, desired) {
        let mut so_far: Vec<&Member> = Vec::new();
        for (stage, group) in stages {
            let gate = Gate::of_stage(gate, stage, so_far.iter().filter_map(|member| memory.finding(&member.key)));
            findings.deeds.extend(sync_all(&*world, pass, survey, (&group, gate), terms.forced, memory).await);
            so_far.extend(group);
        }
        let waiting = findings.waiting.len();
        world.check_waits(desired, wave, doubt, &mut findings).await;
        let waits_hold = findings.waiting.len() == waiting && !desired.broken_waves.contains(&wave);
        gate = Gate::after(gate, wave, waits_hold, so_far.iter().filter_map(|member| memory.finding(&member.key)));
    }
    if gate.is_none() && findings.problems.is_empty() && doubt == Doubt::Unwatched {
        // The config is about to turn Ready, which must not rest on an earlier read that no watch keeps current.
        let is_outdated =
            |notes: &Notes<_>| notes.pass != memory.pass && notes.outcome().is_some_and(|o| o.retry.is_some());
        let outdated: Vec<_> =
            members.iter().filter(|member| memory.objects.get(&member.key).is_some_and(|n| is_outdated(n))).collect();
        findings.deeds.extend(sync_all(&*world, pass, survey, (&outdated, None), true, memory).await);
    }
    findings.outcomes = members.iter().filter_map(|member| memory.outcome(&member.key).cloned()).collect();

    prune(&*world, pass, survey, dependencies_hold, memory, &mut findings).await;
    if memory.objects.len() > members.len() {
        let kept: HashSet<_> = findings.outcomes.iter().map(|outcome| &outcome.record.key).collect();
        memory.objects.retain(|key, _| kept.contains(key));
    }
    findings
}

/// Unless `all` is set, an object whose last outcome still stands costs nothing.
async fn sync_all<'a, W: Objects + Peers>(
    world: &W,
    Pass { terms, desired, .. }: Pass<'a>,
    survey: &'a Survey<'a>,
    (group, gate): (&[&'a Member<'a>], Option<Gate>),
    all: bool,
    memory: &mut Memory<W::Watch>,
) -> Vec<Deed> {
    let (mut running, mut finished) = (FuturesUnordered::new(), Vec::new());
    for member in group {
        let Some(kind) = survey.kind(member.item) else { continue };
        let job = Job { terms, desired, member, kind, gate };
        let stands =
            |notes: &Notes<W::Watch>| !notes.watch.take_change() && notes.standing(job.inputs(), world.now()).is_some();
        if memory.objects.get(&member.key).is_some_and(|notes| stands(notes)) && !all {
            continue;
        }
        if running.len() >= WIDTH {
            finished.extend(running.next().await);
        }
        let gate = gate.or_else(|| world.is_superseded().then_some(Gate::Superseded));
        running.push(sync_one(world, Job { gate, ..job }, memory.take(world, &member.key)));
    }
    while let Some(result) = running.next().await {
        finished.push(result);
    }
    let keep = |(key, mut notes, deed): (ObjectKey, Box<Notes<_>>, _)| {
        notes.pass = memory.pass;
        memory.objects.insert(key, notes);
        deed
    };
    finished.into_iter().filter_map(keep).collect()
}

async fn sync_one<W: Objects + Peers>(
    world: &W,
    job: Job<'_>,
    mut notes: Box<Notes<W::Watch>>,
) -> (ObjectKey, Box<Notes<W::Watch>>, Option<Deed>) {
    notes.watch.take_change();
    let deed = sync(world, job, &mut notes).await;
    (job.member.key.clone(), notes, deed)
}

async fn prune<W: Objects + Peers>(
    world: &W,
    Pass { terms, desired, config, .. }: Pass<'_>,
    survey: &Survey<'_>,
    dependencies_hold: bool,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    let owed = survey.roster.dropped.iter().filter(|entry| prune::is_owed(terms, config.has_finalizer(), entry));
    let dropped: Vec<Record> = owed.map(|entry| Record::from(*entry)).collect();
    if dropped.is_empty() {
        memory.removing_since = None;
        return;
    }
    let progress = Progress { findings, dependencies_hold, is_superseded: world.is_superseded() };
    let removal = match prune::decide(terms, desired, &dropped, &progress) {
        Pruning::Remove(policy) => Removal { policy: Some(policy), persevere: false },
        Pruning::HandOverOnly => Removal::HAND_OVER_ONLY,
        Pruning::Keep(finding, problem) => return keep(dropped, &finding, problem, memory, findings),
    };
    remove(world, terms, dropped, (removal, hash(&desired.marks.of_config)), memory, findings).await;
}

fn keep<W>(
    dropped: Vec<Record>,
    finding: &Finding,
    problem: Option<Trouble>,
    memory: &mut Memory<W>,
    findings: &mut Findings,
) {
    memory.removing_since = None;
    findings.problems.extend(problem);
    for record in dropped {
        memory.objects.remove(&record.key);
        findings.outcomes.push(Outcome::new(record, finding.clone()));
    }
}
