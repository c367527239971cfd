//! Runs Argo CD's `SyncFail` hooks, once, when a revision has failed.
//!
//! They run beside the event that has failed, which stays due. How they fare is only noted in their entries: it must neither
//! hide the revision's own failure nor pass for progress.

use super::{Turn, run_one};
use crate::{
    api::Readiness,
    model::{Finding, Findings, Outcome},
    pass::{context::Pass, memory::Memory, ports::Ports, resolve::ResolvedConfig},
    plan::{
        Run,
        hooks::{due_on_failure, order},
        revision::{Choice, History},
        waves::Gate,
    },
};

pub(super) fn due<P>(pass: Pass<'_, P>, choice: &Choice) -> Option<Run> {
    let may_run = choice.is_current && pass.options.writes() && !pass.options.is_preview;
    if may_run { due_on_failure(&choice.history) } else { None }
}

/// Returns the gate of the revision while its failure hooks run. Otherwise a manifest that is a hook of both events would
/// keep replacing itself.
pub(in crate::pass) fn gate<P>(pass: Pass<'_, P>, resolved: &ResolvedConfig, choice: &Choice) -> Option<Gate> {
    let (failure, regular) = (due(pass, choice)?, choice.due_hooks(pass.options)?);
    let runs_at_both = resolved.objects.listed.iter().any(|object| {
        [failure, regular].iter().all(|run| object.manifests().any(|manifest| manifest.runs_at(run.event)))
    });
    runs_at_both.then_some(Gate::Hooks)
}

/// Adds the hooks' outcomes to the findings, and takes the event from the revision once they have ended.
pub(super) async fn run_hooks<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    run: Run,
    history: &mut History,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) {
    let mut turn = Turn::new(run, None);
    let mut is_running = false;
    for hook in &order(run.event, &resolved.objects.listed) {
        let has_succeeded = run_one(pass, resolved, hook, turn, memory, findings).await;
        let Some(Outcome { record, finding, retry }) = memory.outcome(&hook.key).cloned() else { continue };
        if !has_succeeded && turn.gate.is_none() {
            is_running = finding.readiness != Readiness::Failed;
            turn = turn.behind_a_hook();
        }
        if finding.readiness == Readiness::Failed {
            tracing::warn!(hook = %hook.key, error = finding.message, "a SyncFail hook has failed");
        }
        match findings.outcomes.iter_mut().find(|outcome| outcome.record.key == hook.key) {
            Some(outcome) => outcome.record = record,
            None => findings.outcomes.push(Outcome { record, finding: Finding::done(finding.message), retry }),
        }
    }
    if !is_running && let Some(revision) = history.get_mut(run.revision) {
        revision.failure_hooks = false;
        findings.retry_by(Some(pass.ports.now()));
    }
}
