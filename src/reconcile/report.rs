//! The end of a pass: what becomes of its revision, and its status, metrics and Events.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::Status,
    model::{Config, Error, Findings},
    plan::{
        ReconcileOptions,
        pacing::{DEFAULT_DEADLINE, progress_deadline},
        pause_left,
        revision::History,
    },
    status::{Change, Report, budget, correction, events},
};

use super::{
    memory::Memory,
    revision::{discard, settle},
    world::{Home, Objects},
};
use crate::source::Content;

/// What a pass has found, and made of the revisions.
pub(super) struct Found {
    pub findings: Findings,
    pub history: History,
    /// The newest revision's content, if the pass applied that, so that its verdict is that revision's.
    pub tried: Option<Arc<Content>>,
}

pub(super) fn reporter<'a>(
    world: &impl Home,
    options: &'a ReconcileOptions,
    config: &Config,
    previous: &'a Status,
    revision: Option<u32>,
) -> Report<'a> {
    let now = world.time();
    Report {
        previous,
        generation: config.generation,
        deadline: progress_deadline(options.spec).unwrap_or(DEFAULT_DEADLINE),
        suspended: options.spec.suspend,
        paused_until: options.spec.pause_until.as_deref().filter(|_| pause_left(options.spec, now).is_some()),
        revision,
        rollback: None,
        now,
    }
}

/// Reports the pass in status, metrics and Events, and gives the time of the next one.
pub(super) async fn report<W: Objects + Home>(
    world: &mut W,
    options: &ReconcileOptions<'_>,
    config: &Config,
    Found { mut findings, mut history, tried }: Found,
    memory: &mut Memory<W::Watch>,
) -> Result<Option<Instant>, Error> {
    let previous = memory.status.clone().unwrap_or_default();
    let (enforced, rollback) = (history.enforced(), history.rollback.clone().filter(|_| !config.is_deleted));
    let report = Report { rollback: rollback.as_ref(), ..reporter(world, options, config, &previous, enforced) };
    let (mut status, time_left) = report.status(&findings, &mut memory.progress);
    if options.forced && !report.suspended && !findings.remote.as_ref().is_some_and(|it| it.is_under_way) {
        status.last_handled_reconcile_at.clone_from(&config.reconcile_requested_at);
    }
    if let Some(desired) =
        tried.as_ref().and_then(|content| content.desired.as_ref().ok()).filter(|_| !findings.unchecked)
    {
        findings.retry_by(settle(&*world, options, (config, desired), (&mut history, &mut status), memory).await);
    }
    if options.writes() {
        discard(&*world, &history.trim(options.spec.history_limit())).await;
    }
    history.write_to(&mut status);
    // A rollback that has just been decided is the next pass's to make.
    status.revision = enforced;
    budget::fit(&mut status, config.bytes);
    let status = if status == *previous { previous.clone() } else { Arc::new(status) };

    let corrections: Vec<_> =
        findings.applied_changes.iter().filter_map(|applied_change| correction(applied_change, report.now)).collect();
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
