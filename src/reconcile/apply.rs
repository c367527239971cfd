//! A pass over a config that is neither suspended nor deleted: load its manifests, choose the revision, store what must
//! come first, and converge.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{Fetched, Spec, Status},
    model::{Config, Error, Fetch, Findings, LastGood, Severity, SourceState, SourceVerdict, Stall, Waiting},
    plan::{
        ReconcileOptions,
        fetch::{self, Obstacle},
        inventory::{Preparation, prepare},
        pacing::patience_for_source,
        revision::History,
    },
    status::budget,
};

use super::{
    converge::converge,
    helm,
    hooks::describe,
    memory::Memory,
    report::{Found, reporter},
    revision::{Chosen, choose},
    survey::{Pass, survey, unchecked},
    world::{Home, Objects, Peers},
};

pub(super) enum Applied {
    Found(Box<Found>),
    /// There is nothing to enforce or to say yet.
    SilentUntil(Instant),
}

pub(super) async fn apply<W>(
    world: &mut W,
    options: &ReconcileOptions<'_>,
    config: &Config,
    (spec, previous): (&Arc<Spec>, &Arc<Status>),
    memory: &mut Memory<W::Watch>,
) -> Result<Applied, Error>
where
    W: Objects + Peers + Home,
{
    let now = world.now();
    let failed = |error, retry| Found {
        findings: Findings { retry, ..unchecked(previous, Some(error)) },
        history: History::of(previous),
        tried: None,
    };
    let retrying = |error: Error, memory: &mut Memory<_>| {
        let retry = memory.backoff.fail(now, error.severity.longest_delay());
        failed(error, Some(retry))
    };
    let (content, reload) = match world.load(spec, options.forced).await {
        Ok(loaded) => loaded,
        Err(error) => {
            let mut found = retrying(error.clone(), memory);
            let (fetch, fetched) = (Fetch::Failed(error), previous.fetched.clone());
            let standing =
                spec.has_remote().then_some(SourceState { fetch, fetched, content: LastGood::None, since: now });
            found.findings.remote = standing.map(|it| fetch::judge(&it, previous, config.generation).0.into());
            return Ok(Applied::Found(found.into()));
        }
    };
    let standing = world.standing();
    if let Some(end) = standing.as_ref().and_then(|it| fetch::silence(it, previous, config.generation, now)) {
        return Ok(Applied::SilentUntil(reload.map_or(end, |reload| reload.min(end))));
    }
    let fetched = standing.as_ref().and_then(|standing| standing.fetched.as_deref());
    memory.source_missing_since = content.lacks_source.then(|| memory.source_missing_since.unwrap_or(now));
    let mut found = match &content.desired {
        Ok(desired) => match choose(&*world, options, (config, previous), (desired, &content.observed), memory).await {
            Ok(mut chosen) => {
                let earlier = chosen.earlier.take();
                let options = &helm::options(options, previous, &content);
                let pass =
                    Pass { options, config, desired: earlier.as_deref().unwrap_or(desired), previous, due: None };
                let mut findings = write(world, pass, (&mut chosen, fetched), memory).await?;
                helm::discard_if_outdated(world, (spec, previous), &content, &mut findings).await;
                if !previous.speaks_of(config.generation, &content.observed, fetched) {
                    findings.warnings.clone_from(&desired.warnings);
                }
                findings
                    .warnings
                    .extend(chosen.refusal.map(|why| ("RollbackRefused", format!("cannot roll back: {why}"))));
                let is_tried = options.writes() && earlier.is_none() && !findings.lacks_dependency;
                Found { findings, history: chosen.history, tried: is_tried.then(|| content.clone()) }
            }
            Err(error) => retrying(error, memory),
        },
        // The standing says why.
        Err(_) if standing.is_some() => {
            Found { findings: unchecked(previous, None), history: History::of(previous), tried: None }
        }
        Err(error) => {
            let retry = memory.source_missing_since.and_then(|since| patience_for_source(config, previous, since, now));
            failed(Error::new(retry.map_or(error.severity, |_| Severity::Transient), &error.message), retry)
        }
    };
    if let Some(standing) = &standing {
        add_standing(&mut found, fetch::judge(standing, previous, config.generation));
    }
    if world.is_read_only() && options.claims() {
        let message = "the operator runs with --read-only, so it only observes; set mode: Observe";
        found.findings.problems.insert(0, Error::new(Stall::ReadOnly, message));
    }
    found.findings.sources.clone_from(&content.observed);
    found.findings.retry_by(reload);
    Ok(Applied::Found(found.into()))
}

/// What is wrong with a source is not the fault of the revision that is enforced meanwhile.
fn add_standing(Found { findings, tried, .. }: &mut Found, (verdict, obstacle): (SourceVerdict, Option<Obstacle>)) {
    tried.take_if(|_| obstacle.is_some());
    match obstacle {
        Some(Obstacle::Problem(error)) => findings.problems.insert(0, error),
        Some(Obstacle::Fetching) => {
            let error = Error::new(Severity::Transient, &verdict.message);
            findings.waiting.insert(0, Waiting { error, reason: "Fetching", progress: 0 });
        }
        None => {}
    }
    findings.remote = Some(verdict.into());
}

async fn write<W>(
    world: &mut W,
    pass: Pass<'_>,
    (chosen, fetched): (&mut Chosen, Option<&Fetched>),
    memory: &mut Memory<W::Watch>,
) -> Result<Findings, Error>
where
    W: Objects + Peers + Home,
{
    let Pass { options, config, desired, previous, .. } = pass;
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
    let pass = Pass { due: chosen.due(options), ..pass };
    // After a crash, a status that still named the former copy would have that enforced again.
    let former = previous.fetched.as_ref().and_then(|former| former.copy.as_ref());
    let has_other_copy = options.writes() && former.is_some() && former != fetched.and_then(|it| it.copy.as_ref());
    let preparation = match prepare(options, desired, config, previous, (&survey.roster.members, pass.due)) {
        Preparation::Nothing | Preparation::Finalizer(_) if has_other_copy => {
            Preparation::FinalizerAndStatus(Vec::new())
        }
        preparation => preparation,
    };
    match preparation {
        Preparation::Nothing => {}
        Preparation::Finalizer(first_inventory) => world.hold(&first_inventory).await?,
        Preparation::FinalizerAndStatus(added) => {
            world.hold(&[]).await?;
            let mut status = reporter(world, options, config, previous, chosen.history.enforced()).write_ahead(added);
            chosen.history.write_to(&mut status);
            status.fetched = fetched.cloned().map(Box::new);
            budget::fit(&mut status, config.bytes);
            world.store(memory.status.insert(status.into())).await?;
        }
    }
    let mut findings = converge(world, pass, &survey, memory).await;
    findings.applied_changes.splice(..0, corrections);
    if findings.hooks_are_done {
        chosen.history.finish_hooks();
        findings.waiting.extend(chosen.due(options).map(|next| Waiting {
            error: Error::new(Severity::Transient, format!("the {} hooks have yet to run", next.event)),
            reason: "Progressing",
            progress: 0,
        }));
    }
    Ok(findings)
}
