//! Lets go of the objects that a config no longer lists, or of all that it has when it is deleted: group by group, in the
//! order that the plan gives.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    batch::OBJECT_CONCURRENCY,
    children::keep_what_children_need,
    context::Pass,
    disposal::{DisposalJob, Disposed, PodUsage, dispose},
    memory::{DueObjects, Memory, PruneRequest, RemovalMemory},
    ports::{Cluster, OtherConfigs, Ports, VersionMatch},
};
use crate::{
    api::{Occasion, Propagation, PruneOverride, SyncState},
    model::{Config, Error, Finding, Findings, Hold, ObjectKey, Outcome, Record, Stall, Verb},
    plan::{
        disposal,
        inventory::ResolvedObject,
        moves::{AwaitedConfig, Lag, catch_up_time},
        ownership::Peer,
        pods::may_have_pods,
        prune::{GRACE, Removal, Staying, deletes_its_contents, grace, keep_holders, not_yet_pruned, removal_groups},
    },
};

#[derive(Clone, Copy)]
pub(super) struct RemovalJob<'a> {
    pub removal: Removal<'a>,
    /// A hash of the version of the config that calls for the removal.
    pub cause: u64,
    /// What the config still lists.
    pub listed: &'a [ResolvedObject<'a>],
    /// How many of those are ready. The end of a rollout is the time to look at the pods again.
    pub ready_objects: usize,
}

/// Notes a new `reconcile --prune`. It ends the wait only for objects that the status showed as pending when it was asked
/// for, and not for any that a later commit drops.
pub(super) fn note_prune_request<P>(pass: Pass<'_, P>, memory: &mut RemovalMemory) {
    let Some(requested_at) = &pass.config.prune_requested_at else { return };
    let is_asked = pass.options.forced && pass.config.reconcile_requested_at.as_ref() == Some(requested_at);
    if is_asked && memory.prune_request.as_ref().is_none_or(|known| known.requested_at != *requested_at) {
        let pending = pass.previous.resources.iter().filter(|entry| entry.sync == SyncState::Pending);
        let keys = pending.map(ObjectKey::of_entry).collect();
        memory.prune_request = Some(Box::new(PruneRequest { requested_at: requested_at.clone(), keys }));
    }
}

/// Returns the outcomes of the objects that remain, and what was written.
pub(super) async fn remove<P: Ports>(
    pass: Pass<'_, P>,
    job: RemovalJob<'_>,
    mut records: Vec<Record>,
    memory: &mut Memory<P::Watch>,
) -> Findings {
    let Pass { ports, options, .. } = pass;
    let now = ports.now();
    let mut findings = Findings::default();
    let dropped_at = memory.removal.due_since(job.removal, &records, now);
    let mut awaited = awaited_configs(pass, job.removal, dropped_at).await;

    let requested_at = memory.removal.requested_since(job.cause, now);
    let is_any_unread = ports.other_configs().is_any_unread(requested_at + GRACE);
    if let Some(end) = grace(requested_at, now, is_any_unread)
        && !options.is_preview
    {
        findings.retry_by(Some(end));
        for record in records {
            let is_due = job.removal.policy_for(&record).is_some();
            let finding = if is_due { Finding::pending("about to be removed") } else { not_yet_pruned() };
            findings.outcomes.push(Outcome::new(record, finding));
        }
        return findings;
    }

    if job.removal.occasion == Occasion::Deletion && awaited.is_ok() {
        awaited = keep_what_children_need(ports.cluster(), &mut records).await.and(awaited);
    }
    let awaited = match awaited {
        Ok(awaited) => awaited,
        Err(error) => {
            let failed = Finding::default().failed(error.context("cannot remove it"));
            findings.outcomes.extend(records.into_iter().map(|record| Outcome::new(record, failed.clone())));
            findings.retry_by(Some(memory.backoff.fail(now, LONGEST_RECHECK)));
            return findings;
        }
    };
    let usage = PodUsage::new(workloads(job, &records, &memory.removal), job.ready_objects);
    let wait_ended_for = memory.removal.prune_request.as_ref().map(|request| request.keys.clone()).unwrap_or_default();
    let disposal_job = DisposalJob {
        removal: job.removal,
        cause: job.cause,
        usage: &usage,
        awaited: &awaited,
        wait_ended_for: &wait_ended_for,
    };

    // Whatever can take others along is marked before the first of those leaves the inventory.
    let mut holders_known = staying_by_manifest(pass, job, &records).await;
    let mut staying = holders_known.as_mut().map(std::mem::take).unwrap_or_default();
    keep_holders(&mut records, &staying);
    for mut group in removal_groups(records) {
        keep_holders(&mut group, &staying);
        let blocker = match &holders_known {
            Ok(_) => blocker(job.removal, &findings.outcomes, &group).map(|Outcome { record, finding, .. }| {
                // What is queued behind a wait for a rollout must not keep the config from being Ready either.
                let hold = finding.hold.filter(|hold| *hold == Hold::Rollout).unwrap_or(Hold::RemovalOrder);
                Finding::held(hold, format!("to be removed after {}", record.key))
            }),
            Err(error) => {
                let message = format!("cannot tell yet which objects its removal would take along: {}", error.message);
                Some(Finding::held(Hold::RemovalOrder, message))
            }
        };
        let removal = if blocker.is_some() { Removal::HAND_OVER_ONLY } else { job.removal };
        for disposed in dispose_group(pass, DisposalJob { removal, ..disposal_job }, group, memory).await {
            let Disposed { record, cache, outcome, change, staying: outlasting } = disposed;
            if change.as_ref().is_some_and(|change| change.verb == Verb::Deleted) && leaves_stopping_pods(pass, &record)
            {
                memory.removal.deleted_workloads.push(record.key.clone());
            }
            findings.applied_changes.extend(change);
            staying.extend(outlasting);
            let Some(mut outcome) = outcome else { continue };
            // A cached outcome may be from before its object was marked to be kept.
            outcome.record.prune = record.prune;
            outcome.record.kept_on = record.kept_on;
            if let Some(queued) = &blocker
                && outcome.finding.hold == Some(Hold::NotYetPruned)
            {
                outcome.finding = queued.clone();
            }
            findings.outcomes.push(outcome);
            memory.objects.insert(record.key, cache);
        }
    }

    if let Err(error) = holders_known {
        findings.retry_by(Some(memory.backoff.fail(now, error.severity.longest_delay())));
        findings.problems.push(error.context("cannot prune"));
    }
    // A poll that finds nothing new wakes nobody. Asking again costs no request, since the outcomes are cached.
    if let Some(dropped_at) = dropped_at
        && !awaited.is_empty()
        && findings.outcomes.iter().any(|outcome| outcome.finding.hold == Some(Hold::Move))
    {
        findings.retry_by(Some(now + (now.duration_since(dropped_at) / 10).clamp(GRACE / 4, LONGEST_RECHECK)));
    }
    findings
}

const LONGEST_RECHECK: Duration = Duration::from_secs(5);

impl RemovalMemory {
    /// Returns when this version of the config first called for a removal.
    fn requested_since(&mut self, cause: u64, now: Instant) -> Instant {
        match self.requested {
            Some((known, since)) if known == cause => since,
            _ => self.requested.insert((cause, now)).1,
        }
    }

    /// Returns since when all these objects have been free to go, if they are. A commit that drops nothing more does not
    /// put that off, so a stream of commits does not keep a removal waiting.
    fn due_since(&mut self, removal: Removal, records: &[Record], now: Instant) -> Option<Instant> {
        let last = self.due.take();
        removal.policy?;
        let last = last.filter(|last| records.iter().all(|record| last.keys.contains(&record.key)));
        let since = last.map_or(now, |last| last.since);
        self.due =
            Some(Box::new(DueObjects { keys: records.iter().map(|record| record.key.clone()).collect(), since }));
        Some(since)
    }
}

/// Returns the related configs that have not said since the drop what they list, and has their remotes polled at once.
async fn awaited_configs<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    dropped_at: Option<Instant>,
) -> Result<Vec<AwaitedConfig>, Error> {
    let Some(dropped_at) = dropped_at else { return Ok(Vec::new()) };
    let configs = pass.ports.other_configs();
    let (own, mut related) = (pass.config.id(), configs.related().await?);
    // What the config's own sources say has no bearing on a rollback.
    related.retain(|other| !removal.is_rollback || other.config.id() != own);
    let own_since = catch_up_time(own, &related, dropped_at);
    let since = |config: &Config| if config.id() == own { own_since } else { dropped_at };
    let now = pass.ports.now();
    let mut awaited = Vec::new();
    for other in related {
        let due = since(&other.config);
        let Some(other) = other.awaited(due, now) else { continue };
        // One commit often drops a config and deletes its folder. That config's failure must not hold up its own removal.
        if other.lag != Lag::SourceFailing || !is_dropped_by_parent(configs, &other.config).await? {
            awaited.push(other);
        }
    }
    // The entry names the first. That should be one which needs a person, and the same one in every pass.
    awaited.sort_by_cached_key(|other| {
        (other.lag != Lag::SourceFailing, other.config.id() == own, other.config.id().clone())
    });
    for other in &awaited {
        configs.request_poll(other.config.id(), since(&other.config));
    }
    Ok(awaited)
}

/// Whether the config, or one that it descends from, is still in its parent's inventory while no config lists it.
async fn is_dropped_by_parent(configs: &impl OtherConfigs, config: &Arc<Config>) -> Result<bool, Error> {
    let mut visited = HashSet::new();
    let mut child = config.clone();
    while let Some(parent) = child.parent.clone().filter(|parent| visited.insert(parent.clone())) {
        let key = &child.id().key();
        let Peer::Living(parent) = configs.peer(&parent, key).await else { return Ok(false) };
        if !parent.config.records(key) {
            return Ok(false);
        }
        if !parent.lists && !parent.holds_back && configs.listers(key).await?.is_empty() {
            return Ok(true);
        }
        child = parent.config;
    }
    Ok(false)
}

/// Returns what the config lists and what its manifests say to keep, if the removal could take any object along. Fails if
/// discovery does.
async fn staying_by_manifest<P: Ports>(
    pass: Pass<'_, P>,
    job: RemovalJob<'_>,
    records: &[Record],
) -> Result<Vec<Staying>, Error> {
    if !records.iter().any(deletes_its_contents) {
        return Ok(Vec::new());
    }
    let mut objects: Vec<(&str, &ObjectKey)> = Vec::new();
    for object in job.listed.iter().filter(|object| object.desired.role().is_none()) {
        objects.push((&object.desired.api_version, &object.key));
    }
    for record in records {
        if disposal::prune_override(record, &serde_json::Value::Null, job.removal.occasion) == Some(PruneOverride::Keep)
        {
            objects.push((&record.api_version, &record.key));
        }
    }

    let is_any_crd = records.iter().any(|record| deletes_its_contents(record) && record.key.of.is_crd());
    let mut plurals = HashMap::new();
    let mut staying = Vec::new();
    for (api_version, key) in objects {
        if is_any_crd && !key.of.is_built_in() && !plurals.contains_key(&key.of) {
            let plural = match pass.ports.cluster().kind(api_version, &key.of, VersionMatch::Any).await {
                Ok(kind) => Some(kind.resource.plural.clone()),
                Err(error) if error.is(Stall::UnknownKind) => None,
                Err(error) => return Err(error),
            };
            plurals.insert(&key.of, plural);
        }
        staying.push(Staying { key: key.clone(), plural: plurals.get(&key.of).cloned().flatten() });
    }
    Ok(staying)
}

/// Returns the config's workloads, listed or not, whose pods may need a dropped object.
fn workloads(job: RemovalJob, records: &[Record], memory: &RemovalMemory) -> Vec<ObjectKey> {
    let listed = job.listed.iter().filter(|object| object.desired.role().is_none()).map(|object| &object.key);
    let dropped = records.iter().filter(|record| record.role.is_none()).map(|record| &record.key);
    listed.chain(dropped).chain(&memory.deleted_workloads).filter(|key| may_have_pods(&key.of)).cloned().collect()
}

fn leaves_stopping_pods<P>(pass: Pass<'_, P>, deleted: &Record) -> bool {
    let delete_options = pass.options.spec.delete_options.as_ref();
    let orphans_pods = delete_options.is_some_and(|options| matches!(options.propagation_policy, Propagation::Orphan));
    may_have_pods(&deleted.key.of) && !orphans_pods
}

/// Returns an object of an earlier group that remains, and so holds this group back.
fn blocker<'a>(removal: Removal, remaining: &'a [Outcome], group: &[Record]) -> Option<&'a Outcome> {
    let kind = &group.first()?.key.of;
    let mut candidates = remaining.iter().filter(|outcome| outcome.finding.hold != Some(Hold::RemovalOrder));
    candidates.find(|outcome| removal.is_blocked_by(&outcome.finding, kind))
}

/// Returns what became of each object, in the order of their keys.
async fn dispose_group<P: Ports>(
    pass: Pass<'_, P>,
    job: DisposalJob<'_>,
    group: Vec<Record>,
    memory: &mut Memory<P::Watch>,
) -> Vec<Disposed<P::Watch>> {
    let mut running = FuturesUnordered::new();
    let mut finished = Vec::new();
    for record in group {
        if running.len() >= OBJECT_CONCURRENCY {
            finished.extend(running.next().await);
        }
        let cache = memory.take(pass.ports.cluster(), &record.key);
        running.push(dispose(pass, job, record, cache));
    }
    while let Some(disposed) = running.next().await {
        finished.push(disposed);
    }
    finished.sort_by(|one, other| one.record.key.cmp(&other.record.key));
    finished
}
