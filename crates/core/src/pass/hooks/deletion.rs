//! The hooks in the deletion of a config.
//!
//! `status.deleteHooks` has the events that are left, so the content is read only for a config that has such hooks. Each
//! step ends its pass, and the next begins only once the status has stored that.

use std::{collections::HashSet, sync::Arc};

use super::{Progress, Turn, clean_up, has_unstored_run, run_in_order};
use crate::{
    api::{HookEvent, Pending, PruneOverride, Status},
    model::{Error, Fetch, Finding, Findings, Outcome, Record, Severity, Stall},
    pass::{
        approved,
        context::Pass,
        load,
        memory::Memory,
        ports::{ConfigStore, Ports},
        removal::{RemovalJob, remove},
        resolve::{ResolvedConfig, resolve},
        restore::restore_revision,
    },
    plan::{
        Run, deletion,
        hooks::{
            deletion::{Trial, are_turned_off, has_released_a_workload, is_refused, is_workload, verdict},
            order,
        },
        inventory::{ResolvedObject, has_unsaved_entries, select_manifests},
        prune::Removal,
        revision::deletion_awaiting_approval,
    },
    source::Content,
};

/// What one pass has come to.
pub(in crate::pass) struct Step {
    pub findings: Findings,
    /// The events that are left after it.
    pub events: Vec<HookEvent>,
    /// It is set while the hooks wait for an approval.
    pub pending: Option<Box<Pending>>,
}

/// Takes the next step of a deletion whose status has delete hooks. `records` is the inventory. Before the post-delete
/// hooks, that step is to remove all objects but the hooks, which those may need.
pub(in crate::pass) async fn advance<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    mut records: Vec<Record>,
    memory: &mut Memory<P::Watch>,
) -> Result<Step, Error> {
    let Pass { options, config, previous, .. } = pass;
    let mut findings = Findings::default();
    let Some((&event, later_events)) = previous.delete_hooks.split_first() else {
        return Ok(go_on(pass, findings, records, &[]));
    };
    let has_written_nothing = event == HookEvent::PreDelete && records.iter().all(|record| record.origin.is_none());
    if are_turned_off(options.spec) || has_written_nothing {
        return Ok(go_on(pass, findings, records, &[]));
    }
    if event == HookEvent::PreDelete {
        let workloads = records.iter().filter(|record| is_workload(record)).cloned().collect();
        findings = remove_records(pass, Removal { is_trial: true, ..removal }, workloads, memory).await;
        match verdict(&findings.outcomes) {
            Trial::AllWorkloadsGo => findings = Findings::default(),
            Trial::Undecided if !removal.skips_refused || !findings.outcomes.iter().any(is_refused) => {
                return Ok(wait(pass, findings, records));
            }
            _ => return Ok(skip(pass, "not all of its workloads are deleted", Findings::default(), records)),
        }
    }

    let content = match final_content(pass, memory).await {
        Ok(content) => content,
        Err(error) if removal.skips_refused && error.stall().is_some() => {
            return Ok(skip(pass, "their manifests have gone with its namespace", findings, records));
        }
        Err(error) => {
            findings.retry_by(Some(memory.backoff.fail(pass.ports.now(), error.severity.longest_delay())));
            let message = format!("cannot read its delete hooks: {}; {}", error.message, advice(pass));
            findings.problems.push(Error::new(error.severity, message));
            return Ok(wait(pass, findings, records));
        }
    };
    let run = Run::of_deletion(&config.owner, event);
    let mut resolved = resolve(pass, &content.desired).await;
    select_manifests(&mut resolved.objects, Some(run));
    let hooks = order(event, &resolved.objects.listed);
    if removal.skips_refused && hooks.iter().any(|hook| hook.key.namespace == config.id().namespace) {
        return Ok(skip(pass, "nothing can be created in a namespace that is being deleted", findings, records));
    }

    if let Some(pending) = deletion_awaiting_approval(config, options.spec)
        && event == HookEvent::PreDelete
    {
        return Ok(match removal.skips_refused {
            true => skip(pass, "nobody has approved them, and its namespace is being deleted", findings, records),
            false => Step { pending: Some(pending), ..wait(pass, findings, records) },
        });
    }

    if event == HookEvent::PostDelete {
        let others: Vec<_> = records.extract_if(.., |record| !is_hook(record, &resolved, run)).collect();
        findings = remove_records(pass, removal, others.clone(), memory).await;
        if has_released_a_workload(&others, &findings.applied_changes) {
            return Ok(skip(pass, "not all of its workloads are deleted", findings, records));
        }
        if !findings.problems.is_empty() || !deletion::is_over(removal, &findings.outcomes) {
            return Ok(wait(pass, findings, records));
        }
    }

    store_before_running(pass, &hooks, memory).await?;
    memory.pass_number += 1;
    let progress = run_in_order(pass, &resolved, &hooks, Turn::new(run, None), memory, &mut findings).await;
    let is_stored = !hooks.iter().any(|hook| has_unstored_run(pass, hook, memory));
    let is_over = progress == Progress::Finished && is_stored;
    if is_over {
        clean_up(pass, &resolved, hooks.iter(), memory, &mut findings).await;
    } else if !is_stored {
        findings.retry_by(Some(pass.ports.now()));
    }
    let outcomes: Vec<_> = hooks.iter().filter_map(|hook| as_left_behind(pass, hook, memory)).collect();
    let is_given_up = removal.skips_refused && outcomes.iter().any(is_refused);
    let is_clean = outcomes.iter().all(|outcome| outcome.finding.is_done());
    findings.outcomes.extend(outcomes);
    Ok(if is_given_up {
        skip(pass, "its identity has gone with its namespace", findings, records)
    } else if is_over && is_clean {
        go_on(pass, findings, records, later_events)
    } else {
        wait(pass, findings, records)
    })
}

/// Whether the record is of a hook. One that has the name of an ordinary object is that object until it has started.
fn is_hook(record: &Record, resolved: &ResolvedConfig, run: Run) -> bool {
    let hook = resolved.hooks().find(|hook| hook.key == record.key);
    hook.is_some_and(|hook| !hook.desired.is_hook_and_ordinary || record.hook_run == Some(run.to_string()))
}

/// Returns the hook's outcome. As under Helm, what a delete hook's own policy does not remove outlasts the config.
fn as_left_behind<P: Ports>(pass: Pass<'_, P>, hook: &ResolvedObject, memory: &Memory<P::Watch>) -> Option<Outcome> {
    let mut outcome = memory.outcome(&hook.key)?.clone();
    if !hook.desired.is_hook_and_ordinary {
        outcome.record.prune.get_or_insert(PruneOverride::Keep);
    }
    if !outcome.finding.is_done() {
        outcome.finding.note(&advice(pass));
    }
    Some(outcome)
}

fn advice<P>(pass: Pass<'_, P>) -> String {
    let id = pass.config.id();
    let patch = r#"'{"spec":{"hooks":false}}'"#;
    format!(
        "`kubectl patch dcfg {} -n {} --type=merge -p {patch}` deletes the config without its hooks",
        id.name, id.namespace
    )
}

async fn remove_records<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    records: Vec<Record>,
    memory: &mut Memory<P::Watch>,
) -> Findings {
    if records.is_empty() {
        return Findings::default();
    }
    Box::pin(remove(pass, RemovalJob { removal, cause: 0, listed: &[], ready_objects: 0 }, records, memory)).await
}

/// Ends the pass with the same events left. The records that have no outcome yet stay in the inventory.
fn wait<P>(pass: Pass<'_, P>, mut findings: Findings, mut records: Vec<Record>) -> Step {
    let known: HashSet<_> = findings.outcomes.iter().map(|outcome| &outcome.record.key).collect();
    records.retain(|record| !known.contains(&record.key));
    let waiting = |record| Outcome::new(record, Finding::pending("to be removed after the delete hooks"));
    findings.outcomes.extend(records.into_iter().map(waiting));
    Step { findings, events: pass.previous.delete_hooks.clone(), pending: None }
}

fn go_on<P: Ports>(pass: Pass<'_, P>, mut findings: Findings, records: Vec<Record>, events: &[HookEvent]) -> Step {
    findings.retry_by(Some(pass.ports.now()));
    Step { events: events.to_vec(), ..wait(pass, findings, records) }
}

fn skip<P: Ports>(pass: Pass<'_, P>, why: &str, mut findings: Findings, records: Vec<Record>) -> Step {
    findings.warnings.push(("HooksSkipped", format!("its delete hooks do not run, because {why}")));
    go_on(pass, findings, records, &[])
}

/// Stores the due event and an entry for each of its hooks, so that no crash can orphan a hook or run an earlier one again.
async fn store_before_running<P: Ports>(
    pass: Pass<'_, P>,
    hooks: &[ResolvedObject<'_>],
    memory: &mut Memory<P::Watch>,
) -> Result<(), Error> {
    let Pass { config, previous, .. } = pass;
    let added: Vec<_> =
        hooks.iter().filter(|hook| hook.previous.is_none()).map(|hook| hook.record().to_entry()).collect();
    let has_event = config.status.as_ref().is_some_and(|stored| stored.delete_hooks == previous.delete_hooks);
    if has_event && added.is_empty() && !has_unsaved_entries(config, previous, hooks) {
        return Ok(());
    }
    let mut status = Status::clone(previous);
    status.resources.extend(added);
    pass.ports.config_store().write_status(memory.status.insert(Arc::new(status))).await
}

/// Returns the content that was enforced last, and reads it only once. Its sources are often deleted together with the
/// config, and a remote may be down, so a snapshot serves wherever there is one.
async fn final_content<P: Ports>(pass: Pass<'_, P>, memory: &mut Memory<P::Watch>) -> Result<Arc<Content>, Error> {
    let Pass { options, config, previous, .. } = pass;
    if let Some((version, content)) = &memory.final_content
        && *version == config.spec_version()
        && !options.forced
    {
        return Ok(content.clone());
    }
    let mut kept = previous.history.iter().filter(|revision| Some(revision.revision) <= previous.revision);
    let kept = kept.find_map(|revision| Some((revision.revision, revision.kept.as_ref()?)));
    let restore = async |number, snapshot| {
        let restored = restore_revision(pass, number, snapshot, &[]).await?;
        restored.access.map(|()| restored.content)
    };
    let content = match (kept, &previous.rollback) {
        (Some((number, snapshot)), Some(_)) => restore(number, snapshot).await?,
        _ => match (newest_content(pass, memory).await, kept) {
            (Err(error), Some((number, snapshot))) => restore(number, snapshot).await.map_err(|_| error)?,
            (newest, _) => newest?,
        },
    };
    load::stop(pass.ports, memory);
    memory.final_content = Some((config.spec_version(), content.clone()));
    Ok(content)
}

/// Returns the approved or the last good content, and asks a remote only if there is neither.
async fn newest_content<P: Ports>(pass: Pass<'_, P>, memory: &mut Memory<P::Watch>) -> Result<Arc<Content>, Error> {
    let Pass { ports, options, config, previous } = pass;
    config.spec.as_ref().map_err(|why| Error::new(Stall::InvalidSpec, why))?;
    if options.spec.holds_changes() {
        return approved::to_enforce(pass, previous.approved.as_deref(), &mut memory.revisions.approval).await;
    }
    if options.spec.has_remote()
        && let Ok(Some(content)) = load::load_last_good(ports, config, options.spec, previous).await
    {
        return Ok(content);
    }
    let loaded = Box::pin(load::load(ports, config, options, previous, memory)).await;
    match (loaded.content, loaded.fetch) {
        (Some(content), _) => Ok(content),
        (None, Fetch::Failed(error)) => Err(error),
        (None, _) => Err(Error::new(Severity::Transient, "its sources are being fetched")),
    }
}
