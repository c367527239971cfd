//! A pass over a config that is being deleted.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Role, Status},
    model::{Config, Error, Finding, Findings, Outcome, Record},
    plan::{
        Desired, ReconcileOptions,
        deletion::{self, Deletion},
    },
    status::events,
};

use super::{
    memory::Memory,
    removal::{Task, remove},
    revision::discard,
    static_pods,
    survey::{Pass, survey},
    world::{Home, Objects, Peers},
};

/// Gives what is left to report, or nothing once the config has been let go.
pub(super) async fn delete<W>(
    world: &mut W,
    options: &ReconcileOptions<'_>,
    config: &Config,
    previous: &Arc<Status>,
    memory: &mut Memory<W::Watch>,
) -> Result<Option<Findings>, Error>
where
    W: Objects + Peers + Home,
{
    world.publish(std::iter::empty());
    world.stop_waiting();
    let mut decision = deletion::decide(options, config, None);
    if decision == Deletion::AskTeardown {
        decision = deletion::decide(options, config, Some(world.teardown().await?));
    }
    if let Deletion::Remove(removal) = decision {
        let (records, mut findings) = (inventory(world, options, config, previous).await?, Findings::default());
        // They were changed last, and may depend on the other objects.
        static_pods::undo(world, (options, config, previous), memory, &mut findings).await;
        if !findings.problems.is_empty() || !deletion::is_over(removal, &findings.outcomes) {
            let waiting = |record| Outcome::new(record, Finding::pending("to be removed after the static pods"));
            findings.outcomes.extend(records.into_iter().map(waiting));
            return Ok(Some(findings));
        }
        remove(&*world, Task { options, removal, cause: 0, listed: &[] }, records, memory, &mut findings).await;
        if !deletion::is_over(removal, &findings.outcomes) {
            return Ok(Some(findings));
        }
        events::of_applied_changes(&findings.applied_changes, &[]).into_iter().for_each(|event| world.tell(event));
        if let Some(event) = events::of_leftovers(config.id(), &findings.outcomes) {
            // The Event names only the first few.
            let left: Vec<_> = findings.outcomes.iter().map(|outcome| outcome.record.key.to_string()).collect();
            tracing::warn!(objects = left.join(", "), "left behind");
            world.tell_operator(event);
        }
    } else if config.has_finalizer() {
        tracing::info!(objects = previous.resources.len(), "the config is deleted; its objects stay");
    }
    if options.writes() {
        discard(world, &previous.history).await;
    }
    world.release().await.map(|()| None)
}

/// The inventory. If the status is lost, the objects that the spec lists say themselves whether they are the config's.
async fn inventory<W>(
    world: &mut W,
    options: &ReconcileOptions<'_>,
    config: &Config,
    previous: &Arc<Status>,
) -> Result<Vec<Record>, Error>
where
    W: Objects + Peers + Home,
{
    let mut records: Vec<_> = previous.resources.iter().map(Record::from).collect();
    if let Some(spec) = config.spec.as_ref().ok().filter(|_| previous.observed_generation < 0) {
        let content = match world.load(spec, false).await {
            Err(error) if error.stall().is_none() => return Err(error),
            loaded => loaded.ok().map(|(content, _)| content),
        };
        let inline = Desired::unbounded(spec, &config.id().namespace, Vec::new());
        let desired = content.as_ref().and_then(|content| content.desired.as_ref().ok()).unwrap_or(&inline);
        if let Ok(survey) = survey(world, Pass { options, config, desired, previous, due: None }).await {
            records
                .extend(survey.roster.members.iter().filter(|it| it.previous.is_none()).map(|member| member.record()));
        }
        world.publish(std::iter::empty());
    }
    records.retain(|record| matches!(record.role, None | Some(Role::Patch)));
    Ok(records)
}
