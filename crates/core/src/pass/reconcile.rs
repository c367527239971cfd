//! One pass over one config, from top to bottom.

use std::{sync::Arc, time::Instant};

use super::{
    approval,
    backoff::UNWATCHED_POLL,
    cluster::{self, Connected},
    context::Pass,
    deletion, dependencies, helm, hooks, last_packed, listing,
    load::{self, Loaded},
    memory::Memory,
    namespace,
    ports::{Cluster, ConfigStore, Ports, Runner},
    prune, removal,
    report::{self, Report, StatusMetrics},
    resolve::{ResolvedConfig, resolve},
    revision::{self, ChosenRevision},
    rollout, snapshots, static_pods, waves, write_ahead,
};
use crate::{
    api::{HookEvent, Mode, Spec},
    model::{Config, Error, Findings, Severity, Stall, earlier},
    plan::{
        ReconcileOptions, RerunRequest, acting_mode,
        hooks::{self as hook_plan, due_on_failure, needs_new_selection},
        inventory::{latest, select_manifests},
        pause_left,
        revision::{Choice, History, access::with_accounts},
        waves::Gate,
        windows,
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
    /// The Events, metrics and notifications, for the caller to send.
    pub report: Report,
}

/// What a pass has found, before it is reported.
struct Found {
    findings: Findings,
    history: History,
    /// The revision that the objects were compared with, if they were.
    enforced: Option<revision::EnforcedRevision>,
    /// What `status.deleteHooks` is to say.
    delete_hooks: Vec<HookEvent>,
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
    let Found { mut findings, mut history, enforced, delete_hooks } = if config.is_deleted {
        match deletion::finalize(pass, obstacle, memory, &mut result.report).await? {
            deletion::Finalized::Done => return Ok(()),
            deletion::Finalized::NotYet(step) => {
                let history = History { pending: step.pending, ..History::of(previous) };
                let findings = Findings { is_change_waiting: history.pending.is_some(), ..step.findings };
                Found { findings, history, enforced: None, delete_hooks: step.events }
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
        // No approval mends a source, so that is reported as it is for any config.
        found.findings.is_change_waiting &= !loaded.is_last_good(previous, config.generation);
        if ports.runner() == Runner::ReadOnlyOperator && options.claims() {
            let message = "the operator runs with --read-only, so it only observes; set mode: Observe";
            found.findings.problems.insert(0, Error::new(Stall::ReadOnly, message));
        }
        found
    };

    // Work out the status, and what it makes of the revision: keep a snapshot of it, or roll it back.
    findings.outage = findings.outage.or_else(|| ports.cluster().outage());
    let revision_enforced = history.enforced();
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

/// Chooses the revision, stores what a crash must not lose, and brings the objects in line with that revision.
async fn enforce<P: Ports>(pass: Pass<'_, P>, loaded: &Loaded, memory: &mut Memory<P::Watch>) -> Result<Found, Error> {
    let Some(content) = &loaded.content else {
        listing::publish_progress(pass, loaded, listing::ChildState::Unknown, memory);
        return Ok(Found::without_revision(pass, pass.unchecked(None)));
    };
    let options = &helm::options_for(pass, content);
    let pass = Pass { options, ..pass };

    let ChosenRevision { mut choice, enforced } = match revision::choose(pass, loaded, content, memory).await {
        Ok(chosen) => chosen,
        Err(error) => {
            listing::publish_refused(pass, loaded, &content.desired);
            return Ok(Found::retrying(pass, error, memory));
        }
    };
    let enforced = match enforced {
        Ok(enforced) => enforced,
        Err(why) => return Ok(only_wait(pass, loaded, content, choice, why, memory).await),
    };
    // Content from a snapshot is enforced with the extras and under the rules that belong to it.
    let options = &ReconcileOptions {
        spec: enforced.content.desired.own_spec.as_deref().unwrap_or(options.spec),
        ..options.clone()
    };
    let pass = Pass { options, ..pass };
    let due = match rollout::due_content(pass, &enforced, memory).await {
        Ok(due) => due,
        Err(error) => return Ok(Found::retrying(pass, error, memory)),
    };
    let mut resolved = resolve(pass, &due.desired).await;
    if let Some(refusal) = resolved.objects.refusal(pass.config) {
        // What can't be applied at all is no revision, and must not pass for one that needs no hooks.
        listing::publish_refused(pass, loaded, &content.desired);
        return Ok(Found::without_revision(pass, pass.unchecked(Some(refusal))));
    }
    listing::publish(pass, &resolved, &content.desired, &choice);
    listing::publish_progress(pass, loaded, listing::ChildState::before_pass(&resolved), memory);

    let beginning = hooks::begin_revision(pass, &resolved, &content.observed, &mut choice, memory).await;
    select_manifests(&mut resolved.objects, choice.due_hooks(options));
    let preparation = write_ahead::add_finalizer(pass, &resolved, &choice).await?;
    let retry_at = match keep_content(pass, content, &mut choice, memory).await {
        Ok(retry_at) => retry_at,
        Err(error) => return Ok(Found::retrying(pass, error, memory)),
    };
    write_ahead::write_status(pass, &resolved, preparation, &choice, memory).await?;
    let mut findings = converge(pass, &mut resolved, &mut choice, beginning.gate, memory).await;
    findings.retry_by(retry_at);
    findings.is_change_waiting = approval::is_change_waiting(pass, &choice);
    rollout::advance(pass, &enforced, &mut choice, &mut findings, memory);
    beginning.add_to(&mut findings, pass.ports.now());
    listing::publish_progress(pass, loaded, listing::ChildState::after_pass(&resolved, &findings), memory);

    helm::discard_if_outdated(pass, content, &mut findings, memory).await;
    warn_if_new(pass, content, &mut findings, memory);
    revision::report_refusal(pass, &choice, &mut findings);
    let delete_hooks = match choice.is_current {
        true => hook_plan::deletion::events(resolved.desired),
        false => pass.previous.delete_hooks.clone(),
    };
    Ok(Found { findings, enforced: choice.is_current.then_some(enforced), history: choice.history, delete_hooks })
}

fn warn_if_new<P: Ports>(pass: Pass<'_, P>, content: &Content, findings: &mut Findings, memory: &Memory<P::Watch>) {
    if !pass.previous.is_up_to_date_with(pass.config.generation, &content.observed, memory.sources.fetched()) {
        findings.warnings.clone_from(&content.desired.warnings);
    }
}

/// Stores the last good and the approved content. Returns when the next pass is due on their account.
async fn keep_content<P: Ports>(
    pass: Pass<'_, P>,
    content: &Arc<Content>,
    choice: &mut Choice,
    memory: &mut Memory<P::Watch>,
) -> Result<Option<Instant>, Error> {
    let retry_at = snapshots::keep_last_good(pass, &mut choice.history, memory).await?;
    Ok(earlier(retry_at, approval::keep(pass, content, choice, memory).await?))
}

/// Ends a pass in which a change waits and there is no content to guard meanwhile, for the reason `why` if there was any.
async fn only_wait<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Loaded,
    content: &Arc<Content>,
    mut choice: Choice,
    why: Option<Error>,
    memory: &mut Memory<P::Watch>,
) -> Found {
    listing::publish_waiting(pass, &content.desired);
    listing::publish_progress(pass, loaded, listing::ChildState::Unknown, memory);
    let retry_at = match Box::pin(keep_content(pass, content, &mut choice, memory)).await {
        Ok(retry_at) => retry_at,
        Err(error) => return Found::retrying(pass, error, memory),
    };
    let mut found = match why {
        Some(error) => Found::retrying(pass, error, memory),
        None => Found::without_revision(pass, pass.unchecked(None)),
    };
    let invalid_windows = windows::validation_error(&pass.options.spec.windows);
    found.findings.problems.extend(invalid_windows.map(|why| Error::new(Stall::InvalidSpec, why)));
    found.findings.retry_by(retry_at);
    found.findings.is_change_waiting = approval::is_change_waiting(pass, &choice);
    warn_if_new(pass, content, &mut found.findings, memory);
    revision::report_refusal(pass, &choice, &mut found.findings);
    Found { history: choice.history, ..found }
}

/// Goes through the objects, and again if that has opened the way for more.
async fn converge<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &mut ResolvedConfig<'_>,
    choice: &mut Choice,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
) -> Findings {
    let mut applied_changes = Vec::new();
    let mut may_make_room = true;
    memory.pass_number += 1;
    loop {
        let mut findings = Findings { applied_changes, ..resolved.spec_problems() };
        let due_hooks = choice.due_hooks(pass.options);

        // Nothing new is written until `dependsOn` holds, the namespace exists and the pre hooks have run. Corrections
        // never wait.
        dependencies::check(pass, memory, &mut findings).await;
        let namespace = namespace::ensure(pass, resolved, memory, &mut findings).await;
        let gate = Gate::first(!findings.lacks_dependency).or(namespace.gate).or(gate);
        let gate = gate.or(hooks::gate_of_failure(pass, resolved, choice));
        let pre_hooks = hooks::run_pre_hooks(pass, resolved, due_hooks, gate, memory, &mut findings).await;
        let awaits_selection = pre_hooks == hooks::Progress::Finished
            && needs_new_selection(&resolved.objects.listed, resolved.desired, due_hooks);
        let gate = gate.or(pre_hooks.gate()).or(awaits_selection.then_some(Gate::Hooks));

        let gate_after_waves = waves::apply(pass, resolved, gate, memory, &mut findings).await;
        let pruned = prune::prune(pass, resolved, choice, gate, memory, &mut findings).await;
        if pruned == prune::Pruned::MadeRoom && may_make_room {
            may_make_room = false;
            applied_changes = findings.applied_changes;
            continue;
        }
        static_pods::converge(pass, resolved.desired, gate_after_waves, memory, &mut findings).await;
        let post_hooks = hooks::run_post_hooks(pass, resolved, choice, gate, memory, &mut findings).await;

        if pre_hooks == hooks::Progress::Finished || post_hooks == hooks::Progress::Finished {
            choice.history.finish_hooks();
            // The operator stores that before it runs the next event's hooks. A preview has nothing to store.
            let next = choice.due_hooks(pass.options);
            if pass.options.is_preview && (next.is_some() || awaits_selection) {
                select_manifests(&mut resolved.objects, next);
                applied_changes = findings.applied_changes;
                continue;
            }
            hooks::wait_for_next_event(pass, resolved, choice, &mut findings);
        }
        namespace.add_to(&mut findings);
        resolved.forget_other_objects(&findings, memory);
        return findings;
    }
}

impl Found {
    fn without_revision<P>(pass: Pass<'_, P>, findings: Findings) -> Self {
        Self {
            findings,
            history: History::of(pass.previous),
            enforced: None,
            delete_hooks: pass.previous.delete_hooks.clone(),
        }
    }

    fn retrying<P: Ports>(pass: Pass<'_, P>, error: Error, memory: &mut Memory<P::Watch>) -> Self {
        let retry = Some(memory.backoff.fail(pass.ports.now(), error.severity.longest_delay()));
        Self::without_revision(pass, Findings { retry, ..pass.unchecked(Some(error)) })
    }
}
