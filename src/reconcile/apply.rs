//! A pass over a config that is neither suspended nor deleted: load its manifests, choose the revision, store what must
//! come first, and converge.

use std::sync::Arc;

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
use crate::{
    api::{Spec, Status},
    model::{Config, Findings, Severity, Stall, Trouble, Waiting},
    plan::{
        Terms,
        inventory::{Preparation, prepare},
        pacing::patience_for_source,
        revision::History,
    },
    report::budget,
};

pub(super) async fn apply<W>(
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
                let terms = &helm::terms(terms, previous, &content);
                let pass = Pass { terms, config, desired: earlier.as_deref().unwrap_or(desired), previous, due: None };
                let mut findings = write(world, pass, &mut chosen, memory).await?;
                helm::discard_if_outdated(world, (spec, previous), &content, &mut findings).await;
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
