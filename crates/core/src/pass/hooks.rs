//! The hooks in a pass: which a new revision runs, and running those that are due.

pub(super) mod deletion;
mod early;
mod failure;

use std::{collections::HashMap, time::Instant};

pub(super) use self::failure::gate as gate_of_failure;
use super::{
    batch::{Scope, sync_objects},
    context::Pass,
    memory::Memory,
    ports::Ports,
    resolve::ResolvedConfig,
};
use crate::{
    api::{HookEvent, ObservedSource, RevisionOutcome},
    model::{AppliedChange, Error, Finding, Findings, Severity, Waiting, hash::digest},
    plan::{
        Run,
        hooks::{
            Purpose, drop_void_events, due, first_purpose, later_purpose, new_namespaces_of, order,
            were_applied_as_ordinary,
        },
        inventory::ResolvedObject,
        object::Sequencing,
        revision::{Choice, changes, effects::Novelty},
        waves::Gate,
    },
};

/// What came of beginning a revision.
#[derive(Default)]
pub(super) struct Beginning {
    /// It is set if the revision could not begin, because it is not known yet which hooks it must run.
    pub gate: Option<Gate>,
    /// The corrections that were made while the objects were compared.
    corrections: Vec<AppliedChange>,
}

/// How far the hooks of the due event have come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    NotDue,
    Running,
    Finished,
}

impl Progress {
    /// Returns the gate for all that follows the hooks.
    pub fn gate(self) -> Option<Gate> {
        (self == Self::Running).then_some(Gate::Hooks)
    }
}

/// The run that is due, and what holds its hooks back.
#[derive(Clone, Copy)]
struct Turn {
    run: Run,
    gate: Option<Gate>,
    /// This differs from `gate` if Helm's post hooks start early.
    gate_of_helm_hooks: Option<Gate>,
}

impl Turn {
    fn new(run: Run, gate: Option<Gate>) -> Self {
        Self { run, gate, gate_of_helm_hooks: gate }
    }

    fn gate_of(self, hook: &ResolvedObject) -> Option<Gate> {
        if is_helm_hook(hook) { self.gate_of_helm_hooks } else { self.gate }
    }

    /// Returns the turn of the hooks that follow one which has not finished.
    fn behind_a_hook(self) -> Self {
        let behind = |gate: Option<Gate>| gate.or(Some(Gate::Hooks));
        Self { gate: behind(self.gate), gate_of_helm_hooks: behind(self.gate_of_helm_hooks), ..self }
    }
}

fn is_helm_hook(object: &ResolvedObject) -> bool {
    object.desired.hook.as_ref().is_some_and(|hook| hook.is_helm_hook)
}

impl Beginning {
    pub fn add_to(self, findings: &mut Findings, now: Instant) {
        findings.applied_changes.splice(..0, self.corrections);
        // Otherwise the error that was in the way is what the status shows, and what brings the next pass.
        if self.gate.is_some() && !findings.had_error() {
            findings.waiting.push(progressing("the first revision has yet to begin".to_owned()));
            findings.retry_by(Some(now));
        }
    }
}

fn progressing(message: String) -> Waiting {
    Waiting { error: Error::new(Severity::Transient, message), reason: "Progressing", progress: 0 }
}

/// Records what a revision that begins with this pass changes, and which hooks it runs. For a first revision that takes a
/// comparison with the live objects; while that is inconclusive, the revision is taken out of the choice again.
pub(super) async fn begin_revision<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    sources: &[ObservedSource],
    choice: &mut Choice,
    memory: &mut Memory<P::Watch>,
) -> Beginning {
    if choice.is_current {
        drop_void_events(&mut choice.history, resolved.desired);
    }
    let mut beginning = Beginning::default();
    let [newest, earlier @ ..] = choice.history.revisions.as_mut_slice() else { return beginning };
    if choice.novelty == Novelty::None {
        return beginning;
    }
    newest.changes = changes(resolved.desired, &resolved.objects);
    if let (Novelty::Extras, Some(last)) = (choice.novelty, earlier.first()) {
        // The hooks belong to the manifests, so this revision runs only those that the last one has left.
        newest.hooks = last.hooks.iter().copied().filter(|event| event.is_of_a_release()).collect();
        newest.failure_hooks =
            last.outcome != RevisionOutcome::Ready && resolved.desired.has_hooks_for(HookEvent::SyncFail);
        newest.id.clone_from(&last.id);
        return beginning;
    }
    if !resolved.desired.objects.iter().any(|object| object.hook.is_some() && !object.is_dormant_hook()) {
        return beginning;
    }
    let is_unedited =
        pass.previous.observed_generation == pass.config.generation && pass.previous.observed_sources == sources;
    let purpose = match earlier.first() {
        Some(last) => Some(later_purpose(last)),
        None if is_unedited && were_applied_as_ordinary(resolved.desired, &resolved.objects.listed) => {
            Some(Purpose::Adoption)
        }
        None => {
            let turn = Sequencing { gate: Some(Gate::FirstComparison), ..Sequencing::default() };
            let batch = resolved.ordinary_objects().map(|object| (object, turn)).collect();
            beginning.corrections = sync_objects(pass, resolved, batch, Scope::Changed, memory).await;
            first_purpose(&Vec::from_iter(resolved.ordinary_objects().filter_map(|object| memory.outcome(&object.key))))
        }
    };
    match purpose {
        Some(purpose) => {
            newest.hooks = due(resolved.desired, purpose, earlier.first());
            newest.failure_hooks = purpose != Purpose::Adoption && resolved.desired.has_hooks_for(HookEvent::SyncFail);
            newest.id = Some(digest(&[&pass.config.owner.uid, &pass.options.now.to_string(), &newest.content]));
        }
        None => {
            choice.history.revisions.clear();
            choice.is_current = false;
            beginning.gate = Some(Gate::FirstComparison);
        }
    }
    beginning
}

/// Runs the due hooks if they come before the revision.
pub(super) async fn run_pre_hooks<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    due: Option<Run>,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Progress {
    let Some(run) = due.filter(|run| run.event.is_pre()) else { return Progress::NotDue };
    let objects = &resolved.objects.listed;
    let hooks = order(run.event, objects);
    let namespaces = new_namespaces_of(&hooks, objects);
    let batch =
        namespaces.into_iter().map(|namespace| (namespace, Sequencing { gate, ..Sequencing::default() })).collect();
    findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::Changed, memory).await);
    run_in_order(pass, resolved, &hooks, Turn::new(run, gate), memory, findings).await
}

/// Runs the due hooks if they come after the revision, and those of its failure. Cleans up after the hooks that are not
/// due. Adds the outcomes of all hooks to the findings, which must have those of every other object.
pub(super) async fn run_post_hooks<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    choice: &mut Choice,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Progress {
    let due = choice.due_hooks(pass.options);
    let on_failure = failure::due(pass, choice);
    let progress = match due {
        Some(run) if run.event.is_post() => {
            let hooks = order(run.event, &resolved.objects.listed);
            let turn = early::turn(pass, &hooks, run, gate, findings).await;
            run_after_the_rest(pass, resolved, hooks, turn, memory, findings).await
        }
        // These have had their turn with their waves.
        Some(run) if run.event == HookEvent::Sync => {
            let mut hooks = resolved.hooks().filter(|hook| hook.run_in_wave.is_some());
            let is_done = hooks.all(|hook| memory.finding(&hook.key).is_some_and(Finding::is_done));
            if is_done { Progress::Finished } else { Progress::Running }
        }
        _ => Progress::NotDue,
    };
    if resolved.hooks().next().is_none() && on_failure.is_none() {
        return progress;
    }
    let is_idle =
        |hook: &&ResolvedObject| [due, on_failure].iter().flatten().all(|run| !hook.desired.runs_at(run.event));
    clean_up(pass, resolved, resolved.hooks().filter(is_idle), memory, findings).await;
    let not_on_failure =
        resolved.hooks().filter(|hook| is_idle(hook) || due.is_some_and(|run| hook.desired.runs_at(run.event)));
    findings.outcomes.extend(not_on_failure.filter_map(|hook| memory.outcome(&hook.key).cloned()));
    if let Some(run) = on_failure {
        failure::run_hooks(pass, resolved, run, &mut choice.history, memory, findings).await;
    }

    // A delete policy waits only until this pass's status has stored how the hook ended.
    if resolved.hooks().any(|hook| has_unstored_run(pass, hook, memory)) {
        findings.retry_by(Some(pass.ports.now()));
    }

    // The status shows the listed objects in the order of their manifests.
    let listed = resolved.objects.listed.iter().enumerate();
    let positions: HashMap<_, _> = listed.map(|(position, object)| (&object.key, position)).collect();
    findings.outcomes.sort_by_cached_key(|outcome| positions.get(&outcome.record.key).copied().unwrap_or(usize::MAX));
    progress
}

/// Runs post hooks. One that has the name of an ordinary object leaves that alone until its own turn has come.
async fn run_after_the_rest<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    hooks: Vec<ResolvedObject<'_>>,
    mut turn: Turn,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Progress {
    let mut progress = Progress::Finished;
    for hook in &hooks {
        let ordinary = findings.outcomes.iter().position(|outcome| outcome.record.key == hook.key);
        let is_done = (ordinary.is_none() || turn.gate_of(hook).is_none())
            && run_one(pass, resolved, hook, turn, memory, findings).await;
        if let Some(position) = ordinary
            && turn.gate_of(hook).is_none()
            && let (Some(slot), Some(outcome)) = (findings.outcomes.get_mut(position), memory.outcome(&hook.key))
        {
            slot.clone_from(outcome);
        }
        if !is_done {
            progress = Progress::Running;
            turn = turn.behind_a_hook();
        }
    }
    progress
}

/// Follows the delete policies of hooks whose event is over.
async fn clean_up<'a, P: Ports>(
    pass: Pass<'a, P>,
    resolved: &'a ResolvedConfig<'a>,
    hooks: impl Iterator<Item = &'a ResolvedObject<'a>>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) {
    let turn = Sequencing { is_record_saved: is_status_stored(pass), ..Sequencing::default() };
    let batch = hooks.map(|hook| (hook, turn)).collect();
    findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::of(pass), memory).await);
}

/// Whether the stored status has yet to say that the hook has started, or how it ended.
fn has_unstored_run<P: Ports>(pass: Pass<'_, P>, hook: &ResolvedObject, memory: &Memory<P::Watch>) -> bool {
    let record = memory.outcome(&hook.key).map(|outcome| &outcome.record);
    record.filter(|record| record.hook_run.is_some()).is_some_and(|record| {
        let is_in_entry =
            hook.previous.is_some_and(|entry| entry.hook_run == record.hook_run && entry.finished == record.finished);
        !is_status_stored(pass) || !is_in_entry
    })
}

/// For a pass that has finished the hooks of one event. The next pass, which is due at once, runs those of the next.
pub(super) fn wait_for_next_event<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig,
    choice: &Choice,
    findings: &mut Findings,
) {
    let is_any_displaced = resolved.objects.listed.iter().any(|object| object.desired.is_hook_and_ordinary);
    if let Some(next) = choice.due_hooks(pass.options) {
        findings.waiting.push(progressing(format!("the {} hooks have yet to run", next.event)));
    } else if !pass.options.is_preview && is_any_displaced {
        findings.waiting.push(progressing("an object that has the name of a hook has yet to be applied".to_owned()));
    }
    findings.retry_by(Some(pass.ports.now()));
}

/// Whether the status that the pass began with is the stored one. A preview stores nothing.
pub(super) fn is_status_stored<P>(pass: Pass<'_, P>) -> bool {
    !pass.options.is_preview && pass.config.status.as_ref() == Some(pass.previous)
}

async fn run_in_order<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    hooks: &[ResolvedObject<'_>],
    mut turn: Turn,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Progress {
    let mut progress = Progress::Finished;
    for hook in hooks {
        if !run_one(pass, resolved, hook, turn, memory, findings).await {
            progress = Progress::Running;
            turn = turn.behind_a_hook();
        }
    }
    progress
}

/// Starts the hook if it is its turn, and returns whether it has succeeded.
async fn run_one<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    hook: &ResolvedObject<'_>,
    turn: Turn,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> bool {
    let sequencing = Sequencing {
        gate: turn.gate_of(hook),
        hook_run: Some(turn.run),
        is_record_saved: is_status_stored(pass),
        ..Sequencing::default()
    };
    let batch = vec![(hook, sequencing)];
    findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::of(pass), memory).await);
    memory.finding(&hook.key).is_some_and(Finding::is_done)
}
