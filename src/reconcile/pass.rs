//! One pass over one config, from what is stored to what is reported.

use std::{sync::Arc, time::Instant};

use super::{
    backoff::BLIND_POLL,
    converge::converge,
    helm,
    memory::Memory,
    removal::remove,
    survey::{Pass, survey, unchecked},
    world::{Home, Objects, Peers},
};
use crate::{
    api::{Mode, Role, Spec, Status},
    model::{Config, Findings, Record, Severity, Stall, Trouble, earlier},
    plan::{
        Terms, acting_mode,
        deletion::{self, Deletion},
        inventory::{Preparation, latest, prepare},
        pacing::{DEFAULT_DEADLINE, patience_for_source, progress_deadline},
        pause_left,
    },
    report::{Change, Report, budget, correction, events},
};

pub struct Passed {
    /// When the next pass is due, if one is without any change.
    pub again: Option<Instant>,
    pub had_error: bool,
}

pub async fn reconcile<W>(world: &mut W, config: &Config, memory: &mut Memory<W::Watch>) -> Passed
where
    W: Objects + Peers + Home,
{
    pass(world, config, memory).await.unwrap_or_else(|trouble| {
        if trouble.severity != Severity::Stale && !trouble.is(Stall::NotFound) {
            tracing::warn!(error = trouble.message, "cannot update the config");
        }
        Passed { again: Some(memory.backoff.fail(world.now(), BLIND_POLL)), had_error: true }
    })
}

/// Fails if the config itself can't be written.
async fn pass<W>(world: &mut W, config: &Config, memory: &mut Memory<W::Watch>) -> Result<Passed, Trouble>
where
    W: Objects + Peers + Home,
{
    let Some(stored) = &config.status else {
        tracing::error!("its status does not decode, so it is left alone; was it written by a later release?");
        world.show(None, false, 0);
        if config.is_deleted {
            world.release().await?;
        }
        return Ok(Passed { again: None, had_error: true });
    };
    let previous = &memory.status.insert(latest(stored, memory.status.as_ref())).clone();
    let fallback = Arc::default();
    let spec = config.spec.as_ref().unwrap_or(&fallback);
    let time = world.time();
    let mode = if config.spec.is_ok() && !world.is_read_only() { acting_mode(spec, time) } else { Mode::Observe };
    let requested = config.reconcile_requested_at.as_ref();
    let forced = requested.is_some_and(|at| previous.last_handled_reconcile_at.as_ref() != Some(at));
    let terms = &Terms { forced, ..Terms::new(&config.claimant, spec, mode) };
    let resume = pause_left(spec, time).map(|left| world.now() + left);

    let findings = match &config.spec {
        _ if config.is_deleted => match delete(world, terms, config, previous, memory).await? {
            Some(findings) => findings,
            None => return Ok(Passed { again: None, had_error: false }),
        },
        Err(error) => unchecked(previous, Some(Trouble::new(Stall::InvalidSpec, error))),
        Ok(spec) if spec.suspend => {
            memory.suspend();
            world.stop_waiting();
            unchecked(previous, None)
        }
        Ok(spec) => apply(world, terms, config, (spec, previous), memory).await?,
    };
    let had_error = findings.had_error();
    let again = report(world, terms, config, findings, memory).await?;
    Ok(Passed { again: earlier(again, resume), had_error })
}

async fn apply<W>(
    world: &mut W,
    terms: &Terms<'_>,
    config: &Config,
    (spec, previous): (&Arc<Spec>, &Arc<Status>),
    memory: &mut Memory<W::Watch>,
) -> Result<Findings, Trouble>
where
    W: Objects + Peers + Home,
{
    let (content, reload) = match world.load(spec, terms.forced).await {
        Ok(loaded) => loaded,
        Err(trouble) => {
            let retry = Some(memory.backoff.fail(world.now(), trouble.severity.longest_delay()));
            return Ok(Findings { retry, ..unchecked(previous, Some(trouble)) });
        }
    };
    let now = world.now();
    memory.source_missing_since = content.lacks_source.then(|| memory.source_missing_since.unwrap_or(now));
    let mut findings = match &content.desired {
        Ok(desired) => {
            let terms = &helm::terms(terms, previous, &content);
            let mut findings = write(world, Pass { terms, config, desired, previous }, memory).await?;
            helm::discard_if_outdated(world, (spec, previous), &content, &mut findings).await;
            if (previous.observed_generation, &previous.observed_sources) != (config.generation, &content.observed) {
                findings.warnings.clone_from(&desired.warnings);
            }
            findings
        }
        Err(trouble) => {
            let retry = memory.source_missing_since.and_then(|since| patience_for_source(config, previous, since, now));
            let severity = retry.map_or(trouble.severity, |_| Severity::Transient);
            Findings { retry, ..unchecked(previous, Some(Trouble::new(severity, &trouble.message))) }
        }
    };
    if world.is_read_only() && terms.claims() {
        let message = "the operator runs with --read-only, so it only observes; set mode: Observe";
        findings.problems.insert(0, Trouble::new(Stall::ReadOnly, message));
    }
    findings.sources.clone_from(&content.observed);
    findings.retry_by(reload);
    Ok(findings)
}

async fn write<W>(world: &mut W, pass: Pass<'_>, memory: &mut Memory<W::Watch>) -> Result<Findings, Trouble>
where
    W: Objects + Peers + Home,
{
    let Pass { terms, config, desired, previous } = pass;
    let survey = match survey(world, pass).await {
        Ok(survey) => survey,
        Err(refusal) => return Ok(unchecked(previous, Some(refusal))),
    };
    match prepare(terms, desired, config, previous, &survey.roster.members) {
        Preparation::Nothing => {}
        Preparation::Finalizer(first_inventory) => world.hold(&first_inventory).await?,
        Preparation::FinalizerAndStatus(added) => {
            world.hold(&[]).await?;
            let mut status = reporter(world, terms, config, previous).write_ahead(added);
            budget::fit(&mut status, config.bytes);
            world.store(memory.status.insert(status.into())).await?;
        }
    }
    Ok(converge(world, pass, &survey, memory).await)
}

/// Gives what is left to report, or nothing once the config has been let go.
async fn delete<W>(
    world: &mut W,
    terms: &Terms<'_>,
    config: &Config,
    previous: &Status,
    memory: &mut Memory<W::Watch>,
) -> Result<Option<Findings>, Trouble>
where
    W: Objects + Peers + Home,
{
    world.publish(std::iter::empty());
    world.stop_waiting();
    let mut decision = deletion::decide(terms, config, None);
    if decision == Deletion::AskTeardown {
        decision = deletion::decide(terms, config, Some(world.teardown().await?));
    }
    if let Deletion::Remove(removal) = decision {
        let records = previous.resources.iter().filter(|entry| entry.role != Some(Role::Absent)).map(Record::from);
        let mut findings = Findings::default();
        remove(&*world, terms, records.collect(), (removal, 0), memory, &mut findings).await;
        if !deletion::is_over(removal, &findings.outcomes) {
            return Ok(Some(findings));
        }
        events::of_deeds(&findings.deeds, &[]).into_iter().for_each(|event| world.tell(event));
        if let Some(event) = events::of_leftovers(config.id(), &findings.outcomes) {
            // The Event names only the first few.
            let left: Vec<_> = findings.outcomes.iter().map(|outcome| outcome.record.key.to_string()).collect();
            tracing::warn!(objects = left.join(", "), "left behind");
            world.tell_operator(event);
        }
    } else if config.has_finalizer() {
        tracing::info!(objects = previous.resources.len(), "the config is deleted; its objects stay");
    }
    world.release().await.map(|()| None)
}

fn reporter<'a>(world: &impl Home, terms: &'a Terms, config: &Config, previous: &'a Status) -> Report<'a> {
    let now = world.time();
    Report {
        previous,
        generation: config.generation,
        deadline: progress_deadline(terms.spec).unwrap_or(DEFAULT_DEADLINE),
        suspended: terms.spec.suspend,
        paused_until: terms.spec.pause_until.as_deref().filter(|_| pause_left(terms.spec, now).is_some()),
        now,
    }
}

/// Reports the pass in status, metrics and Events, and gives the time of the next one.
async fn report<W: Objects + Home>(
    world: &mut W,
    terms: &Terms<'_>,
    config: &Config,
    mut findings: Findings,
    memory: &mut Memory<W::Watch>,
) -> Result<Option<Instant>, Trouble> {
    let previous = memory.status.clone().unwrap_or_default();
    let report = reporter(world, terms, config, &previous);
    let (mut status, time_left) = report.status(&findings, &mut memory.progress);
    if terms.forced && !report.suspended {
        status.last_handled_reconcile_at.clone_from(&config.reconcile_requested_at);
    }
    budget::fit(&mut status, config.bytes);
    let status = if status == *previous { previous.clone() } else { Arc::new(status) };

    let corrections: Vec<_> = findings.deeds.iter().filter_map(|deed| correction(deed, report.now)).collect();
    world.show(Some(&status), report.suspended || report.paused_until.is_some(), corrections.len());
    events::of_pass(&findings, &corrections, &previous, &status).into_iter().for_each(|event| world.tell(event));
    world.record(Change { findings: &findings, status: &status, now: report.now });
    world.store(memory.status.insert(status)).await?;

    if findings.problems.is_empty() {
        memory.backoff.reset();
    }
    findings.retry_by(time_left.and_then(|left| world.now().checked_add(left)));
    Ok(findings.outcomes.iter().filter_map(|outcome| outcome.retry).chain(findings.retry).min())
}
