//! One pass over one config, from what is stored to what is reported.

use std::{sync::Arc, time::Instant};

use super::{
    backoff::BLIND_POLL,
    converge::converge,
    deletion::delete,
    hooks::describe,
    memory::Memory,
    revision::{Chosen, choose, discard, settle},
    survey::{Pass, survey, unchecked},
    world::{Home, Objects, Peers},
};
use crate::{
    api::{Mode, Spec, Status},
    model::{Config, Findings, Severity, Stall, Trouble, Waiting, earlier},
    plan::{
        Terms, acting_mode,
        inventory::{Preparation, latest, prepare},
        pacing::{DEFAULT_DEADLINE, patience_for_source, progress_deadline},
        pause_left,
        revision::History,
    },
    report::{Change, Report, budget, correction, events},
    source::Content,
};

pub struct Passed {
    /// When the next pass is due, if one is without any change.
    pub again: Option<Instant>,
    pub had_error: bool,
}

/// What a pass has found, and made of the revisions.
struct Found {
    findings: Findings,
    history: History,
    /// The newest revision's content, if the pass applied that, so that its verdict is that revision's.
    tried: Option<Arc<Content>>,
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
    let terms = &Terms { forced, now: time, ..Terms::new(&config.claimant, spec, mode) };
    let resume = pause_left(spec, time).map(|left| world.now() + left);

    let aside = |findings| Found { findings, history: History::of(previous), tried: None };
    let found = match &config.spec {
        _ if config.is_deleted => match delete(world, terms, config, previous, memory).await? {
            Some(findings) => aside(findings),
            None => return Ok(Passed { again: None, had_error: false }),
        },
        Err(error) => aside(unchecked(previous, Some(Trouble::new(Stall::InvalidSpec, error)))),
        Ok(spec) if spec.suspend => {
            memory.suspend();
            world.stop_waiting();
            aside(unchecked(previous, None))
        }
        Ok(spec) => apply(world, terms, config, (spec, previous), memory).await?,
    };
    let had_error = found.findings.had_error();
    let again = report(world, terms, config, found, memory).await?;
    Ok(Passed { again: earlier(again, resume), had_error })
}

async fn apply<W>(
    world: &mut W,
    terms: &Terms<'_>,
    config: &Config,
    (spec, previous): (&Arc<Spec>, &Arc<Status>),
    memory: &mut Memory<W::Watch>,
) -> Result<Found, Trouble>
where
    W: Objects + Peers + Home,
{
    let now = world.now();
    let failed = |trouble, retry| Found {
        findings: Findings { retry, ..unchecked(previous, Some(trouble)) },
        history: History::of(previous),
        tried: None,
    };
    let retrying = |trouble: Trouble, memory: &mut Memory<_>| {
        let retry = memory.backoff.fail(now, trouble.severity.longest_delay());
        failed(trouble, Some(retry))
    };
    let (content, reload) = match world.load(spec, terms.forced).await {
        Ok(loaded) => loaded,
        Err(trouble) => return Ok(retrying(trouble, memory)),
    };
    memory.source_missing_since = content.lacks_source.then(|| memory.source_missing_since.unwrap_or(now));
    let mut found = match &content.desired {
        Ok(desired) => match choose(&*world, terms, (config, previous), (desired, &content.observed), memory).await {
            Ok(mut chosen) => {
                let earlier = chosen.earlier.take();
                let pass = Pass { terms, config, desired: earlier.as_deref().unwrap_or(desired), previous, due: None };
                let mut findings = write(world, pass, &mut chosen, memory).await?;
                if (previous.observed_generation, &previous.observed_sources) != (config.generation, &content.observed)
                {
                    findings.warnings.clone_from(&desired.warnings);
                }
                findings
                    .warnings
                    .extend(chosen.refusal.map(|why| ("RollbackRefused", format!("cannot roll back: {why}"))));
                let is_tried = terms.writes() && earlier.is_none() && !findings.lacks_dependency;
                Found { findings, history: chosen.history, tried: is_tried.then(|| content.clone()) }
            }
            Err(trouble) => retrying(trouble, memory),
        },
        Err(trouble) => {
            let retry = memory.source_missing_since.and_then(|since| patience_for_source(config, previous, since, now));
            failed(Trouble::new(retry.map_or(trouble.severity, |_| Severity::Transient), &trouble.message), retry)
        }
    };
    if world.is_read_only() && terms.claims() {
        let message = "the operator runs with --read-only, so it only observes; set mode: Observe";
        found.findings.problems.insert(0, Trouble::new(Stall::ReadOnly, message));
    }
    found.findings.sources.clone_from(&content.observed);
    found.findings.retry_by(reload);
    Ok(found)
}

async fn write<W>(
    world: &mut W,
    pass: Pass<'_>,
    chosen: &mut Chosen,
    memory: &mut Memory<W::Watch>,
) -> Result<Findings, Trouble>
where
    W: Objects + Peers + Home,
{
    let Pass { terms, config, desired, previous, .. } = pass;
    let survey = match survey(world, pass).await {
        Ok(survey) => survey,
        Err(refusal) => {
            // What can't be applied at all is no revision, and must not pass for one that needs no hooks.
            chosen.history = History::of(previous);
            return Ok(unchecked(previous, Some(refusal)));
        }
    };
    let corrections =
        if chosen.is_new { describe(&*world, pass, &survey, &mut chosen.history, memory).await } else { Vec::new() };
    let pass = Pass { due: chosen.due(terms), ..pass };
    match prepare(terms, desired, config, previous, (&survey.roster.members, pass.due)) {
        Preparation::Nothing => {}
        Preparation::Finalizer(first_inventory) => world.hold(&first_inventory).await?,
        Preparation::FinalizerAndStatus(added) => {
            world.hold(&[]).await?;
            let mut status = reporter(world, terms, config, previous).write_ahead(added);
            chosen.history.write_to(&mut status);
            budget::fit(&mut status, config.bytes);
            world.store(memory.status.insert(status.into())).await?;
        }
    }
    let mut findings = converge(world, pass, &survey, memory).await;
    findings.deeds.splice(..0, corrections);
    if findings.hooks_are_done {
        chosen.history.finish_hooks();
        findings.waiting.extend(chosen.due(terms).map(|next| Waiting {
            trouble: Trouble::new(Severity::Transient, format!("the {} hooks have yet to run", next.event)),
            reason: "Progressing",
            progress: 0,
        }));
    }
    Ok(findings)
}

fn reporter<'a>(world: &impl Home, terms: &'a Terms, config: &Config, previous: &'a Status) -> Report<'a> {
    let now = world.time();
    Report {
        previous,
        generation: config.generation,
        deadline: progress_deadline(terms.spec).unwrap_or(DEFAULT_DEADLINE),
        suspended: terms.spec.suspend,
        paused_until: terms.spec.pause_until.as_deref().filter(|_| pause_left(terms.spec, now).is_some()),
        rollback: None,
        now,
    }
}

/// Reports the pass in status, metrics and Events, and gives the time of the next one.
async fn report<W: Objects + Home>(
    world: &mut W,
    terms: &Terms<'_>,
    config: &Config,
    Found { mut findings, mut history, tried }: Found,
    memory: &mut Memory<W::Watch>,
) -> Result<Option<Instant>, Trouble> {
    let previous = memory.status.clone().unwrap_or_default();
    let (enforced, rollback) = (history.enforced(), history.rollback.clone().filter(|_| !config.is_deleted));
    let report = Report { rollback: rollback.as_ref(), ..reporter(world, terms, config, &previous) };
    let (mut status, time_left) = report.status(&findings, &mut memory.progress);
    if terms.forced && !report.suspended {
        status.last_handled_reconcile_at.clone_from(&config.reconcile_requested_at);
    }
    if let Some(desired) =
        tried.as_ref().and_then(|content| content.desired.as_ref().ok()).filter(|_| !findings.unchecked)
    {
        findings.retry_by(settle(&*world, terms, (config, desired), (&mut history, &mut status), memory).await);
    }
    if terms.writes() {
        discard(&*world, &history.trim(terms.spec.history_limit())).await;
    }
    history.write_to(&mut status);
    // A rollback that has just been decided is the next pass's to make.
    status.revision = enforced;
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
