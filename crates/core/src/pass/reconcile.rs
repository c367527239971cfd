//! One pass over one config, from top to bottom.

use std::{sync::Arc, time::Instant};

use super::{
    backoff::UNWATCHED_POLL,
    cluster::{self, Connected},
    context::Pass,
    deletion,
    enforce::{Found, enforce},
    last_packed, listing, load,
    memory::Memory,
    ports::{Cluster, ConfigStore, Ports, Runner},
    removal,
    report::{self, Report, StatusMetrics},
    revision, rollout, snapshots,
};
use crate::{
    api::{Mode, Spec},
    model::{Config, Error, Findings, SetHold, Severity, Stall, earlier},
    plan::{
        ReconcileOptions, RerunRequest, acting_mode,
        hooks::due_on_failure,
        inventory::latest,
        pause_left,
        revision::{History, access::with_accounts},
    },
    source::Content,
};

#[derive(Default)]
pub struct PassResult {
    /// When the next pass is due, if one is due without any change.
    pub requeue_at: Option<Instant>,
    pub had_error: bool,
    /// The pass has only waited for its cluster or identified it, and has not read the spec yet.
    pub is_deferred: bool,
    pub findings: Findings,
    /// The content that the objects were compared with, if they were. In a rollback it is not the loaded one.
    pub enforced: Option<Arc<Content>>,
    /// The Events, metrics and notifications, for the caller to send.
    pub report: Report,
}

/// Makes one pass. It never waits for the cluster to change: whatever it waits for brings another pass.
pub async fn reconcile<P: Ports>(ports: &P, config: &Config, memory: &mut Memory<P::Watch>) -> PassResult {
    let mut result = PassResult::default();
    if let Err(error) = try_reconcile(ports, config, memory, &mut result).await {
        if error.severity != Severity::Stale && !error.is(Stall::NotFound) {
            tracing::warn!(error = error.message, "cannot update the config");
        }
        result.requeue_at = Some(memory.backoff.fail(ports.now(), UNWATCHED_POLL));
        result.had_error = true;
    }
    result
}

/// Fails if the config itself can't be written. Every other error is a finding.
async fn try_reconcile<P: Ports>(
    ports: &P,
    config: &Config,
    memory: &mut Memory<P::Watch>,
    result: &mut PassResult,
) -> Result<(), Error> {
    let Some(stored) = &config.status else {
        tracing::error!("its status does not decode, so it is left alone; was it written by a later release?");
        result.report.metrics = Some(StatusMetrics::Unreadable);
        result.had_error = true;
        return if config.is_deleted { ports.config_store().remove_finalizer().await } else { Ok(()) };
    };
    memory.forget_if_overtaken(stored);
    let previous = &with_accounts(latest(stored, memory.status.as_ref()), config);
    memory.status = Some(previous.clone());
    memory.snapshots.note_all_in(stored);

    let empty_spec = Spec::default();
    let spec = config.spec.as_deref().unwrap_or(&empty_spec);
    let now = ports.timestamp();
    let may_write = config.spec.is_ok() && ports.runner() != Runner::ReadOnlyOperator;
    let mode = if may_write { acting_mode(spec, now) } else { Mode::Observe };
    let request = &config.reconcile_requested_at;
    let options = &ReconcileOptions {
        forced: request.is_some() && *request != previous.last_handled_reconcile_at,
        rerun: RerunRequest::of(config),
        is_preview: ports.runner() == Runner::Preview,
        // A preview shows what happens in the end.
        set_hold: if ports.runner() == Runner::Preview { SetHold::Nothing } else { config.set_hold() },
        now,
        ..ReconcileOptions::new(&config.owner, spec, mode)
    };
    let pass = Pass { ports, options, config, previous };
    let pause_ends_at = pause_left(spec, now).map(|left| ports.now() + left);
    removal::note_prune_request(pass, &mut memory.removal);

    let obstacle = match cluster::connect(pass, stored, memory).await? {
        Connected::Yes => None,
        Connected::No(obstacle) => Some(obstacle),
        Connected::Later(requeue_at) => {
            (result.is_deferred, result.requeue_at) = (true, requeue_at);
            return Ok(());
        }
    };

    // Observe, plan and execute.
    let Found { mut findings, mut history, enforced, delete_hooks, only_needs_approval } = if config.is_deleted {
        match deletion::finalize(pass, obstacle, memory, &mut result.report).await? {
            deletion::Finalized::Done => return Ok(()),
            deletion::Finalized::NotYet(step) => {
                let history = History { pending: step.pending, ..History::of(previous) };
                let (findings, delete_hooks) = (step.findings, step.events);
                Found { findings, history, enforced: None, delete_hooks, only_needs_approval: true }
            }
        }
    } else if let Some(obstacle) = obstacle {
        Found::without_revision(pass, obstacle.findings(pass, memory))
    } else if let Err(why) = &config.spec {
        load::stop(ports, memory);
        Found::without_revision(pass, pass.unchecked(Some(Error::new(Stall::InvalidSpec, why))))
    } else if spec.suspend && !options.is_preview {
        memory.suspend();
        load::stop(ports, memory);
        Found::without_revision(pass, pass.unchecked(None))
    } else {
        let mut loaded = load::load(ports, config, options, previous, memory).await;
        last_packed::guard(pass, &mut loaded, &mut memory.sources).await;
        if let Some(end) = loaded.silent_until(previous, config.generation, ports.now()) {
            listing::publish_progress(pass, &loaded, listing::ChildState::Unknown, memory);
            let is_paused = pause_ends_at.is_some();
            result.report.metrics = Some(StatusMetrics::Status { status: previous.clone(), is_paused });
            result.requeue_at = earlier(Some(end), loaded.retry_at);
            return Ok(());
        }
        let mut found = enforce(pass, &loaded, memory).await?;
        loaded.add_to(&mut found.findings, pass, memory);
        if ports.runner() == Runner::ReadOnlyOperator && options.claims() {
            let message = "the operator runs with --read-only, so it only observes; set mode: Observe";
            found.findings.problems.insert(0, Error::new(Stall::ReadOnly, message));
        }
        found
    };

    // Work out the status, and what it makes of the revision: keep a snapshot of it, or roll it back.
    findings.is_change_waiting = only_needs_approval && history.pending.is_some();
    findings.outage = findings.outage.or_else(|| ports.cluster().outage());
    let revision_enforced = history.enforced();
    result.enforced = enforced.as_ref().map(|enforced| enforced.content.clone());
    let mut status = report::status(pass, &mut findings, &history, memory);
    if let Some(enforced) = enforced
        && options.writes()
        && !findings.unchecked
        && findings.outage.is_none()
    {
        let conclude_at = revision::conclude(pass, &enforced, &findings, &mut history, &mut status, memory).await;
        findings.retry_by(conclude_at);
        if due_on_failure(&history).is_some() && due_on_failure(&History::of(previous)).is_none() {
            findings.retry_by(Some(ports.now()));
        }
        findings.retry_by(snapshots::keep_revision(pass, &enforced, &mut history, memory).await);
    }
    if options.writes() {
        history.trim(spec.history_limit());
        let desired = result.enforced.as_ref().map(|content| &content.desired);
        snapshots::give_way(pass, desired, &status, &mut history, &mut memory.snapshots);
        findings.retry_by(snapshots::protect_revisions(pass, &mut history, memory).await);
    }
    history.write_to(&mut status);
    // A rollback that has just been decided is the next pass's to make.
    status.revision = revision_enforced;
    status.delete_hooks = delete_hooks;
    report::show_wait(pass, &mut status, &findings, memory);
    rollout::write_to(&mut status, findings.rollout.take(), previous);
    if config.is_deleted && !status.delete_hooks.is_empty() {
        // The last good content has the hooks, so its snapshot must stay.
        status.fetched.clone_from(&previous.fetched);
        status.observed_sources.clone_from(&previous.observed_sources);
    }

    // Report.
    let status = report::finish(pass, status, &findings, memory, &mut result.report);
    let retries = findings.outcomes.iter().filter_map(|outcome| outcome.retry);
    result.requeue_at = retries.chain(findings.retry).chain(pause_ends_at).min();
    result.had_error = findings.had_error();
    result.findings = findings;
    load::note_status(pass, &status, memory);
    ports.config_store().write_status(&status).await?;
    result.requeue_at = earlier(result.requeue_at, snapshots::delete_unnamed(pass, &status, memory).await);
    revision::record_rollback(pass, &history).await?;
    if result.findings.problems.is_empty() {
        memory.backoff.reset();
    }
    Ok(())
}
