//! The hooks in a pass: which a new revision runs, and running those that are due.

use std::{collections::HashMap, time::Instant};

use super::{
    batch::{Scope, sync_objects},
    context::Pass,
    memory::Memory,
    ports::Ports,
    resolve::ResolvedConfig,
};
use crate::{
    model::{AppliedChange, Error, Finding, Findings, Severity, Waiting, hash::digest},
    plan::{
        Run,
        hooks::{due, first_purpose, later_purpose, new_namespaces_of, order, runs_at},
        inventory::ResolvedObject,
        object::Sequencing,
        revision::{Choice, changes},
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
    choice: &mut Choice,
    memory: &mut Memory<P::Watch>,
) -> Beginning {
    let mut beginning = Beginning::default();
    let [newest, earlier @ ..] = choice.history.revisions.as_mut_slice() else { return beginning };
    if !choice.is_new {
        return beginning;
    }
    newest.changes = changes(resolved.desired, &resolved.objects);
    if resolved.hooks().next().is_none() {
        return beginning;
    }
    let purpose = match earlier.first() {
        Some(last) => Some(later_purpose(last)),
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
    let namespaces = new_namespaces_of(&order(run.event, objects), objects);
    let batch =
        namespaces.into_iter().map(|namespace| (namespace, Sequencing { gate, ..Sequencing::default() })).collect();
    findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::Changed, memory).await);
    run_in_order(pass, resolved, run, gate, memory, findings).await
}

/// Runs the due hooks if they come after the revision, and cleans up after the hooks that are not due. Adds the outcomes
/// of all hooks to the findings, which must have those of every other object.
pub(super) async fn run_post_hooks<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    due: Option<Run>,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Progress {
    let progress = match due.filter(|run| !run.event.is_pre()) {
        Some(run) => run_in_order(pass, resolved, run, Gate::of_post_hooks(gate, findings), memory, findings).await,
        None => Progress::NotDue,
    };
    if resolved.hooks().next().is_none() {
        return progress;
    }
    let is_saved = is_status_stored(pass);
    let idle = resolved.hooks().filter(|hook| due.is_none_or(|run| !runs_at(hook, run.event)));
    let batch = idle.map(|hook| (hook, Sequencing { is_record_saved: is_saved, ..Sequencing::default() })).collect();
    findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::of(pass), memory).await);

    // A delete policy waits only until this pass's status has stored how the hook ended.
    let has_unstored_run = |hook: &ResolvedObject| {
        let record = memory.outcome(&hook.key).map(|outcome| &outcome.record);
        record.filter(|record| record.hook_run.is_some()).is_some_and(|record| {
            let is_in_entry = hook
                .previous
                .is_some_and(|entry| entry.hook_run == record.hook_run && entry.finished == record.finished);
            !is_saved || !is_in_entry
        })
    };
    if resolved.hooks().any(has_unstored_run) {
        findings.retry_by(Some(pass.ports.now()));
    }

    // The status shows the listed objects in the order of their manifests.
    findings.outcomes.extend(resolved.hooks().filter_map(|hook| memory.outcome(&hook.key).cloned()));
    let listed = resolved.objects.listed.iter().enumerate();
    let positions: HashMap<_, _> = listed.map(|(position, object)| (&object.key, position)).collect();
    findings.outcomes.sort_by_cached_key(|outcome| positions.get(&outcome.record.key).copied().unwrap_or(usize::MAX));
    progress
}

/// For a pass that has finished the hooks of one event. The next pass, which is due at once, runs those of the next.
pub(super) fn wait_for_next_event<P: Ports>(pass: Pass<'_, P>, choice: &Choice, findings: &mut Findings) {
    if let Some(next) = choice.due_hooks(pass.options) {
        findings.waiting.push(progressing(format!("the {} hooks have yet to run", next.event)));
    }
    findings.retry_by(Some(pass.ports.now()));
}

/// Whether the status that the pass began with is the stored one. A preview stores nothing.
fn is_status_stored<P>(pass: Pass<'_, P>) -> bool {
    !pass.options.is_preview && pass.config.status.as_ref() == Some(pass.previous)
}

async fn run_in_order<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    run: Run,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Progress {
    let is_saved = is_status_stored(pass);
    let mut progress = Progress::Finished;
    for hook in order(run.event, &resolved.objects.listed) {
        let turn = Sequencing {
            gate: gate.or(progress.gate()),
            hook_run: Some(run),
            is_record_saved: is_saved,
            data_change: None,
        };
        findings
            .applied_changes
            .extend(sync_objects(pass, resolved, vec![(hook, turn)], Scope::of(pass), memory).await);
        if !memory.finding(&hook.key).is_some_and(Finding::is_done) {
            progress = Progress::Running;
        }
    }
    progress
}
