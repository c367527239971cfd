//! A pass over a config that is being deleted.

use super::{
    cluster::Obstacle,
    context::Pass,
    hooks::deletion::{self as delete_hooks, Step},
    load,
    memory::Memory,
    ports::{ConfigStore, Listing, OtherConfigs, Ports},
    removal::{RemovalJob, remove},
    report::Report,
    resolve::resolve,
    snapshots, static_pods,
};
use crate::{
    api::{HookEvent, Policy, Role},
    model::{Error, Fetch, Finding, Findings, Outcome, Record, Severity},
    plan::{
        Desired,
        deletion::{self, Deletion},
        prune::Removal,
    },
    status::events,
};

pub(super) enum Finalized {
    /// The finalizer is off.
    Done,
    NotYet(Box<Step>),
}

pub(super) async fn finalize<P: Ports>(
    pass: Pass<'_, P>,
    obstacle: Option<Obstacle>,
    memory: &mut Memory<P::Watch>,
    report: &mut Report,
) -> Result<Finalized, Error> {
    let Pass { ports, options, config, previous } = pass;
    ports.other_configs().publish_listing(Listing::default());
    memory.waits.clear();
    let mut decision = deletion::decide(options, config, None);
    if decision == Deletion::AskTeardown {
        decision = deletion::decide(options, config, Some(ports.config_store().teardown().await?));
    }
    if let (Deletion::Remove(removal), Some(obstacle)) = (&decision, obstacle) {
        if deletion::waits_for_cluster(*removal, previous) {
            let step = Step {
                findings: obstacle.findings(pass, memory),
                events: previous.delete_hooks.clone(),
                pending: None,
            };
            return Ok(Finalized::NotYet(step.into()));
        }
        decision = Deletion::LeaveAll;
    }
    if let Deletion::Remove(removal) = decision {
        let records = inventory(pass, removal, memory).await?;
        if !previous.delete_hooks.is_empty() {
            return Ok(Finalized::NotYet(Box::pin(with_hooks(pass, removal, records, memory)).await?.into()));
        }
        if config.status.as_ref().is_some_and(|stored| !stored.delete_hooks.is_empty()) {
            // After a crash, the objects that are left might pass for all that there were, and the hooks would run.
            ports.config_store().write_status(previous).await?;
        }
        let findings = remove_all(pass, removal, records, memory).await;
        if !findings.problems.is_empty() || !deletion::is_over(removal, &findings.outcomes) {
            return Ok(Finalized::NotYet(Step { findings, events: Vec::new(), pending: None }.into()));
        }
        report.events = events::of_applied_changes(&findings.applied_changes, &[]);
        if let Some(event) = events::of_leftovers(config.id(), &findings.outcomes) {
            // The Event names only the first few.
            let left: Vec<_> = findings.outcomes.iter().map(|outcome| outcome.record.key.to_string()).collect();
            tracing::warn!(objects = left.join(", "), "left behind");
            report.operator_events.push(event);
        }
    } else if config.has_finalizer() {
        tracing::info!(objects = previous.resources.len(), "the config is deleted; its objects stay");
    }
    load::stop(ports, memory);
    snapshots::delete_all(pass, memory).await?;
    ports.config_store().remove_finalizer().await?;
    Ok(Finalized::Done)
}

/// Takes the next step of a deletion that has hooks. Static pods are put back after the pre-delete hooks.
async fn with_hooks<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    records: Vec<Record>,
    memory: &mut Memory<P::Watch>,
) -> Result<Step, Error> {
    let events = &pass.previous.delete_hooks;
    if events.contains(&HookEvent::PreDelete) {
        let mut step = delete_hooks::advance(pass, removal, records, memory).await?;
        let unchecked = pass.unchecked(None).outcomes.into_iter();
        step.findings.outcomes.extend(unchecked.filter(|outcome| outcome.record.role == Some(Role::StaticPod)));
        return Ok(step);
    }
    let mut findings = Findings::default();
    if undo_static_pods(pass, removal, &records, memory, &mut findings).await == Undo::UnderWay {
        return Ok(Step { findings, events: events.clone(), pending: None });
    }
    let mut step = delete_hooks::advance(pass, removal, records, memory).await?;
    step.findings.absorb(findings);
    Ok(step)
}

async fn remove_all<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    records: Vec<Record>,
    memory: &mut Memory<P::Watch>,
) -> Findings {
    load::stop(pass.ports, memory);
    let mut findings = Findings::default();
    if undo_static_pods(pass, removal, &records, memory, &mut findings).await == Undo::Done {
        let job = RemovalJob { removal, cause: 0, listed: &[], ready_objects: 0 };
        findings.absorb(Box::pin(remove(pass, job, records, memory)).await);
    }
    findings
}

#[derive(PartialEq)]
enum Undo {
    UnderWay,
    Done,
}

/// Static pods were changed last, and may depend on the other objects. So those `records` wait while this is under way.
async fn undo_static_pods<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    records: &[Record],
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Undo {
    static_pods::undo(pass, memory, findings).await;
    if findings.problems.is_empty() && deletion::is_over(removal, &findings.outcomes) {
        return Undo::Done;
    }
    let waiting = |record| Outcome::new(record, Finding::pending("to be removed after the static pods"));
    findings.outcomes.extend(records.iter().cloned().map(waiting));
    Undo::UnderWay
}

/// Returns the inventory. If the status is lost, the objects that the spec lists say themselves whether they are the
/// config's.
async fn inventory<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    memory: &mut Memory<P::Watch>,
) -> Result<Vec<Record>, Error> {
    let Pass { ports, options, config, previous } = pass;
    let mut records: Vec<_> = previous.resources.iter().map(Record::from).collect();
    if previous.observed_generation < 0 && config.spec.is_ok() {
        let loaded = Box::pin(load::load(ports, config, options, previous, memory)).await;
        match loaded.fetch {
            _ if removal.policy == Some(Policy::Orphan) => {}
            Fetch::UnderWay => {
                return Err(Error::new(Severity::Stale, "its sources have yet to say which objects it had"));
            }
            Fetch::Failed(error) if error.stall().is_none() => return Err(error),
            _ => {}
        }
        let inline = Desired::unbounded(options.spec, &config.id().namespace, Vec::new());
        let resolved = resolve(pass, loaded.content.as_ref().map_or(&inline, |content| &content.desired)).await;
        if resolved.objects.refusal(config).is_none() {
            let unrecorded = resolved.objects.listed.iter().filter(|object| object.previous.is_none());
            records.extend(unrecorded.map(|object| object.record()));
        }
    }
    records.retain(|record| matches!(record.role, None | Some(Role::Patch)));
    Ok(records)
}
