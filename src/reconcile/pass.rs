//! One pass over one config, from what is stored to what is reported.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::Mode,
    model::{Config, Error, Severity, Stall, earlier},
    plan::{ReconcileOptions, acting_mode, inventory::latest, pause_left, revision::History},
};

use super::{
    apply::{Applied, apply},
    backoff::BLIND_POLL,
    deletion::delete,
    memory::Memory,
    report::{Found, report},
    survey::unchecked,
    world::{Home, Objects, Peers},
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
    pass(world, config, memory).await.unwrap_or_else(|error| {
        if error.severity != Severity::Stale && !error.is(Stall::NotFound) {
            tracing::warn!(error = error.message, "cannot update the config");
        }
        Passed { again: Some(memory.backoff.fail(world.now(), BLIND_POLL)), had_error: true }
    })
}

/// Fails if the config itself can't be written.
async fn pass<W>(world: &mut W, config: &Config, memory: &mut Memory<W::Watch>) -> Result<Passed, Error>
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
    let options = &ReconcileOptions { forced, now: time, ..ReconcileOptions::new(&config.owner, spec, mode) };
    let resume = pause_left(spec, time).map(|left| world.now() + left);

    let aside = |findings| Found { findings, history: History::of(previous), tried: None };
    let found = match &config.spec {
        _ if config.is_deleted => match delete(world, options, config, previous, memory).await? {
            Some(findings) => aside(findings),
            None => return Ok(Passed { again: None, had_error: false }),
        },
        Err(error) => aside(unchecked(previous, Some(Error::new(Stall::InvalidSpec, error)))),
        Ok(spec) if spec.suspend => {
            memory.suspend();
            world.stop_waiting();
            aside(unchecked(previous, None))
        }
        Ok(spec) => match apply(world, options, config, (spec, previous), memory).await? {
            Applied::Found(found) => *found,
            Applied::SilentUntil(again) => {
                world.show(Some(previous), resume.is_some(), 0);
                return Ok(Passed { again: Some(again), had_error: false });
            }
        },
    };
    let had_error = found.findings.had_error();
    let again = report(world, options, config, found, memory).await?;
    Ok(Passed { again: earlier(again, resume), had_error })
}
