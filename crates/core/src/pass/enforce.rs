//! The middle of a pass: chooses the revision, and brings the objects in line with it.

use std::{sync::Arc, time::Instant};

use super::{
    approval,
    context::Pass,
    dependencies, helm, hooks, listing,
    load::Loaded,
    memory::Memory,
    namespace,
    ports::Ports,
    prune,
    resolve::{ResolvedConfig, resolve},
    revision::{self, ChosenRevision, EnforcedRevision},
    rollout, snapshots, static_pods, waves, write_ahead,
};
use crate::{
    api::HookEvent,
    model::{Error, Findings, Stall, earlier},
    plan::{
        ReconcileOptions,
        hooks::{self as hook_plan, needs_new_selection},
        inventory::select_manifests,
        revision::{Choice, History},
        waves::Gate,
        windows,
    },
    source::Content,
};

/// What a pass has found, before it is reported.
pub(super) struct Found {
    pub findings: Findings,
    pub history: History,
    /// The revision that the objects were compared with, if they were.
    pub enforced: Option<EnforcedRevision>,
    /// What `status.deleteHooks` is to say.
    pub delete_hooks: Vec<HookEvent>,
    /// Whether nothing but an approval or a window stands in the way of the change in the history, if it has one.
    pub only_needs_approval: bool,
}

/// How a pass has gone on from its choice of revision.
enum Step {
    /// It has acted on the choice, which is to be stored.
    Taken(Found),
    /// It has stopped before that, and the history stays as it was.
    Abandoned(Found),
}

/// Chooses the revision, and acts on that choice.
pub(super) async fn enforce<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Loaded,
    memory: &mut Memory<P::Watch>,
) -> Result<Found, Error> {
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
    let step = match enforced {
        Ok(enforced) => apply(pass, loaded, content, &mut choice, enforced, memory).await?,
        Err(why) => only_wait(pass, loaded, content, &mut choice, why, memory).await,
    };
    let mut found = match step {
        Step::Taken(found) => found,
        Step::Abandoned(found) => return Ok(found),
    };

    let Pass { config, previous, .. } = pass;
    if !previous.is_up_to_date_with(config.generation, &content.observed, memory.sources.fetched()) {
        found.findings.warnings.clone_from(&content.desired.warnings);
    }
    revision::report_refusal(pass, &choice, &mut found.findings);
    // No approval mends a source or invalid windows, so those are reported as they are for any config.
    let only_needs_approval = choice.is_waiting
        && !loaded.is_last_good(previous, config.generation)
        && windows::validation_error(&options.spec.windows).is_none();
    Ok(Found { history: choice.history, only_needs_approval, ..found })
}

/// Stores what a crash must not lose, and brings the objects in line with the `enforced` revision.
async fn apply<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Loaded,
    content: &Arc<Content>,
    choice: &mut Choice,
    enforced: EnforcedRevision,
    memory: &mut Memory<P::Watch>,
) -> Result<Step, Error> {
    // Content from a snapshot is enforced with the extras and under the rules that belong to it.
    let options = &ReconcileOptions {
        spec: enforced.content.desired.own_spec.as_deref().unwrap_or(pass.options.spec),
        ..pass.options.clone()
    };
    let pass = Pass { options, ..pass };
    let due = match rollout::due_content(pass, &enforced, memory).await {
        Ok(due) => due,
        Err(error) => return Ok(Step::Abandoned(Found::retrying(pass, error, memory))),
    };
    let mut resolved = resolve(pass, &due.desired).await;
    if let Some(refusal) = resolved.objects.refusal(pass.config) {
        // What can't be applied at all is no revision, and must not pass for one that needs no hooks.
        listing::publish_refused(pass, loaded, &content.desired);
        return Ok(Step::Abandoned(Found::without_revision(pass, pass.unchecked(Some(refusal)))));
    }
    listing::publish(pass, &resolved, &content.desired, choice);
    listing::publish_progress(pass, loaded, listing::ChildState::before_pass(&resolved), memory);

    let beginning = hooks::begin_revision(pass, &resolved, &content.observed, choice, memory).await;
    select_manifests(&mut resolved.objects, choice.due_hooks(options));
    let preparation = write_ahead::add_finalizer(pass, &resolved, choice).await?;
    let retry_at = match keep_content(pass, content, choice, memory).await {
        Ok(retry_at) => retry_at,
        Err(error) => return Ok(Step::Abandoned(Found::retrying(pass, error, memory))),
    };
    write_ahead::write_status(pass, &resolved, preparation, choice, memory).await?;
    let mut findings = converge(pass, &mut resolved, choice, beginning.gate, memory).await;
    findings.retry_by(retry_at);
    rollout::advance(pass, &enforced, choice, &mut findings, memory);
    beginning.add_to(&mut findings, pass.ports.now());
    listing::publish_progress(pass, loaded, listing::ChildState::after_pass(&resolved, &findings), memory);
    helm::discard_if_outdated(pass, content, &mut findings, memory).await;

    let mut found = Found::without_revision(pass, findings);
    if choice.is_current {
        found.delete_hooks = hook_plan::deletion::events(resolved.desired);
        found.enforced = Some(enforced);
    }
    Ok(Step::Taken(found))
}

/// Acts on a change that waits while there is no content to guard, for the reason `why` if there was any.
async fn only_wait<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Loaded,
    content: &Arc<Content>,
    choice: &mut Choice,
    why: Option<Error>,
    memory: &mut Memory<P::Watch>,
) -> Step {
    listing::publish_waiting(pass, &content.desired);
    listing::publish_progress(pass, loaded, listing::ChildState::Unknown, memory);
    let retry_at = match Box::pin(keep_content(pass, content, choice, memory)).await {
        Ok(retry_at) => retry_at,
        Err(error) => return Step::Abandoned(Found::retrying(pass, error, memory)),
    };
    let mut found = match why {
        Some(error) => Found::retrying(pass, error, memory),
        None => Found::without_revision(pass, pass.unchecked(None)),
    };
    let invalid_windows = windows::validation_error(&pass.options.spec.windows);
    found.findings.problems.extend(invalid_windows.map(|why| Error::new(Stall::InvalidSpec, why)));
    found.findings.retry_by(retry_at);
    Step::Taken(found)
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
    pub fn without_revision<P>(pass: Pass<'_, P>, findings: Findings) -> Self {
        Self {
            findings,
            history: History::of(pass.previous),
            enforced: None,
            delete_hooks: pass.previous.delete_hooks.clone(),
            only_needs_approval: false,
        }
    }

    fn retrying<P: Ports>(pass: Pass<'_, P>, error: Error, memory: &mut Memory<P::Watch>) -> Self {
        let retry = Some(memory.backoff.fail(pass.ports.now(), error.severity.longest_delay()));
        Self::without_revision(pass, Findings { retry, ..pass.unchecked(Some(error)) })
    }
}
