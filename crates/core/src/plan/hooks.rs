//! Which hooks a revision runs, and in which order. [`object`](super::object) decides for each one.
//!
//! The events that are due are stored with the revision before any hook is written, and an event is removed only once
//! all its hooks have finished. Until then no finished hook is deleted, and each is annotated with its run. So after a
//! crash the hooks themselves show how far the event has come.

pub mod deletion;
pub mod early;
#[cfg(test)]
mod tests;

use super::{desired::Desired, inventory::ResolvedObject, pods::may_have_pods, revision::History, run::Run};
use crate::{
    api::{HookEvent, Revision, RevisionOutcome},
    compare::former_marks::is_argo_cd_mark,
    model::{Outcome, Severity, Stall},
};

/// Returns the hooks of the event, each with its manifest for that event, in the order in which they run: by weight, by
/// kind and by name. Within a stage, Jobs and Pods come last, with the custom resources whose CRDs they may install.
pub fn order<'a>(event: HookEvent, objects: &[ResolvedObject<'a>]) -> Vec<ResolvedObject<'a>> {
    let mut hooks = Vec::new();
    for object in objects.iter().filter(|object| object.manifests().any(|manifest| manifest.runs_at(event))) {
        let mut hook = object.clone();
        hook.choose_manifest(|manifest| manifest.runs_at(event));
        hooks.push(hook);
    }
    hooks.sort_by_key(|ResolvedObject { desired, key, .. }| {
        let comes_last = key.of.runs_to_completion() || !key.of.is_built_in();
        (desired.hook.as_ref().map(|hook| hook.weight), desired.stage, comes_last, key.name.clone())
    });
    hooks
}

/// Whether the ordinary objects must wait for another pass after these pre hooks have `finished`, since only that selects
/// the `Sync` hooks, and the ordinary objects that hooks have displaced.
pub fn needs_new_selection(objects: &[ResolvedObject], desired: &Desired, finished: Option<Run>) -> bool {
    let is_release = finished.is_some_and(|run| run.event.is_of_a_release());
    (is_release && desired.has_hooks_for(HookEvent::Sync))
        || objects.iter().any(|object| object.desired.hook.is_some() && object.desired.is_hook_and_ordinary)
}

/// Returns the new Namespaces that these hooks are in. They are the only objects that are applied before the pre hooks.
pub fn new_namespaces_of<'a>(
    hooks: &[ResolvedObject],
    objects: &'a [ResolvedObject<'a>],
) -> Vec<&'a ResolvedObject<'a>> {
    let is_new_manifest = |object: &&ResolvedObject| {
        object.desired.hook.is_none()
            && object.desired.role().is_none()
            && object.previous.is_none_or(|entry| entry.applied.is_none())
    };
    let holds_a_hook = |object: &&ResolvedObject| {
        object.key.of.is("", "Namespace") && hooks.iter().any(|hook| hook.key.namespace == object.key.name)
    };
    objects.iter().filter(holds_a_hook).filter(is_new_manifest).collect()
}

/// What a revision does to the cluster. This decides which hooks it runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Install,
    Upgrade,
    /// The revision takes over objects that already exist, and changes nothing.
    Adoption,
}

/// Whether a release that knew no revisions has applied these hooks as ordinary objects. If the config is unchanged since,
/// its first revision only records what is there.
pub fn were_applied_as_ordinary(desired: &Desired, objects: &[ResolvedObject]) -> bool {
    objects.iter().filter(|object| object.desired.hook.is_some()).any(|hook| {
        let applied = hook.previous.filter(|entry| entry.hook_run.is_none()).and_then(|entry| entry.applied.as_ref());
        applied.is_some_and(|digest| desired.matches_applied_digest(hook.desired, digest))
    })
}

/// Returns the purpose of a first revision, from the outcomes of its ordinary objects in a pass that held back every
/// edit. Returns `None` while it depends on an object that could not be compared.
pub fn first_purpose(outcomes: &[&Outcome]) -> Option<Purpose> {
    if outcomes.is_empty() {
        return Some(Purpose::Install);
    }
    if !outcomes.iter().copied().any(would_change) {
        return if outcomes.iter().copied().any(is_unknown) { None } else { Some(Purpose::Adoption) };
    }
    let is_workload = |outcome: &&Outcome| outcome.record.key.of.is_built_in() && may_have_pods(&outcome.record.key.of);
    let workloads: Vec<_> = outcomes.iter().copied().filter(is_workload).collect();
    let was_installed = if workloads.is_empty() {
        // An object with the config's stamp shows that the config has lost its status or was renamed.
        outcomes.iter().any(|outcome| outcome.record.origin.is_some())
    } else {
        workloads.iter().copied().any(exists)
    };
    if was_installed {
        return Some(Purpose::Upgrade);
    }
    let evidence = if workloads.is_empty() { outcomes } else { &workloads };
    if evidence.iter().copied().any(is_unknown) { None } else { Some(Purpose::Install) }
}

fn exists(outcome: &Outcome) -> bool {
    outcome.record.uid.is_some() || outcome.finding.is_done()
}

/// Returns whether an error kept the object from being compared.
fn is_unknown(outcome: &Outcome) -> bool {
    match outcome.finding.severity {
        Some(Severity::Stalling(stall)) => matches!(stall, Stall::Conflict | Stall::Forbidden),
        Some(Severity::Stale | Severity::Transient) => true,
        None => false,
    }
}

/// Argo CD keeps no record of a release. If only its own marks differ, it has applied these manifests and run their hooks.
fn would_change(outcome: &Outcome) -> bool {
    !is_unknown(outcome) && (!exists(outcome) || !outcome.finding.drift.iter().all(is_argo_cd_mark))
}

/// Returns the purpose of the revision after `last`. If an install never got past its pre hooks, this is still an
/// install.
pub fn later_purpose(last: &Revision) -> Purpose {
    if last.hooks.contains(&HookEvent::PreInstall) { Purpose::Install } else { Purpose::Upgrade }
}

/// Returns the events that have hooks to run. If a revision was superseded before its post-install hooks ran, the next
/// one runs them.
pub fn due(desired: &Desired, purpose: Purpose, last: Option<&Revision>) -> Vec<HookEvent> {
    let is_installing = last.is_some_and(|last| last.hooks.contains(&HookEvent::PostInstall));
    let events: &[_] = match purpose {
        Purpose::Adoption => &[],
        Purpose::Install => &[HookEvent::PreInstall, HookEvent::Sync, HookEvent::PostInstall],
        Purpose::Upgrade if is_installing => &[HookEvent::PreUpgrade, HookEvent::Sync, HookEvent::PostInstall],
        Purpose::Upgrade => &[HookEvent::PreUpgrade, HookEvent::Sync, HookEvent::PostUpgrade],
    };
    events.iter().copied().filter(|event| desired.has_hooks_for(*event)).collect()
}

/// Drops the events that will not come: those of a rollback that has ended or for which the enforced revision has no
/// hook, and the failure of a revision that is past failing.
pub fn drop_void_events(history: &mut History, enforced: &Desired) {
    let target = history.rollback.as_ref().map(|rollback| rollback.to);
    for (position, revision) in history.revisions.iter_mut().enumerate() {
        let is_target = target == Some(revision.revision);
        revision.hooks.retain(|event| !event.is_of_a_rollback() || (is_target && enforced.has_hooks_for(*event)));
        if position > 0 || revision.outcome == RevisionOutcome::Ready {
            revision.failure_hooks = false;
        }
    }
}

/// Returns the run of the newest revision's `SyncFail` hooks, if it has failed and they have yet to end.
pub fn due_on_failure(history: &History) -> Option<Run> {
    let newest = history.newest()?;
    let is_due = newest.failure_hooks && newest.outcome == RevisionOutcome::Failed && history.rollback.is_none();
    is_due.then(|| Run::of(newest, HookEvent::SyncFail))
}
