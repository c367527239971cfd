//! One object that a config lets go of: read it from the server, answer the plan's questions, and make its write.

use std::{
    collections::{HashMap, HashSet, hash_map},
    sync::Arc,
};

use futures::lock::Mutex;

use super::{
    backoff::UNWATCHED_POLL,
    context::{Pass, READ_ATTEMPTS},
    memory::{CachedOutcome, ObjectCache},
    ports::{Cluster, OtherConfigs, Ports, ReadFrom, Target, VersionMatch, Watch},
    resolve::observe_claim,
    undo_secret::UndoSecretClient,
};
use crate::{
    api::Role,
    discovery::Kind,
    model::{
        AppliedChange, Cause, Error, Finding, Hold, ObjectKey, Outcome, Record, Severity, Stall, Verb, hash::hash,
        live::uid,
    },
    plan::{
        WriteResult,
        disposal::{self, Answers, Disposal, Dropped, Usage},
        hooks,
        moves::AwaitedConfig,
        ownership::{Claim, OtherConfig, Peer},
        pods::{self, ActivePod},
        prune::{Removal, Staying, not_yet_pruned},
    },
};

#[derive(Clone, Copy)]
pub(super) struct DisposalJob<'a> {
    pub removal: Removal<'a>,
    /// A hash of the version of the config that calls for the removal.
    pub cause: u64,
    pub usage: &'a PodUsage,
    pub awaited: &'a [AwaitedConfig],
    /// The objects for which `reconcile --prune` has ended the wait for other configs.
    pub wait_ended_for: &'a HashSet<ObjectKey>,
}

/// What became of one object.
pub(super) struct Disposed<W> {
    pub record: Record,
    pub cache: Box<ObjectCache<W>>,
    /// It is `None` for an object that has left the inventory.
    pub outcome: Option<Outcome>,
    pub change: Option<AppliedChange>,
    /// It is set if someone still wants the object, so that its Namespace and its CRD must stay.
    pub staying: Option<Staying>,
}

/// The config's workloads, and their pods as far as those have been asked for.
pub(super) struct PodUsage {
    workloads: Vec<ObjectKey>,
    ready_objects: usize,
    pods_by_namespace: Mutex<HashMap<Arc<str>, Vec<ActivePod>>>,
}

impl PodUsage {
    pub fn new(workloads: Vec<ObjectKey>, ready_objects: usize) -> Self {
        Self { workloads, ready_objects, pods_by_namespace: Mutex::default() }
    }

    async fn of(&self, cluster: &impl Cluster, key: &ObjectKey) -> Result<Usage, Error> {
        if !self.workloads.iter().any(|workload| workload.namespace == key.namespace) {
            return Ok(Usage::Unused);
        }
        let mut known = self.pods_by_namespace.lock().await;
        let pods = match known.entry(key.namespace.clone()) {
            hash_map::Entry::Occupied(entry) => entry.into_mut(),
            hash_map::Entry::Vacant(entry) => entry.insert(cluster.pods(&key.namespace).await?),
        };
        Ok(pods::workload_using(key, &self.workloads, pods).cloned().map_or(Usage::Unused, Usage::UsedBy))
    }
}

/// What the attempts at one object have done and found, beside the plan's last word.
#[derive(Default)]
struct Effects {
    change: Option<AppliedChange>,
    staying: Option<Staying>,
    /// The object is stamped for its heir. What follows depends on that config's status, so no outcome can be reused.
    is_offered: bool,
}

pub(super) async fn dispose<P: Ports>(
    pass: Pass<'_, P>,
    job: DisposalJob<'_>,
    record: Record,
    mut cache: Box<ObjectCache<P::Watch>>,
) -> Disposed<P::Watch> {
    let ports = pass.ports;
    let listers = match record.role {
        None => listers(pass, job.removal, &record.key).await,
        Some(_) => Ok(Vec::new()),
    };
    let inputs = job.inputs(&record, listers.as_deref().unwrap_or_default());
    let is_unchanged = !cache.watch.take_change() && !pass.options.forced && listers.is_ok();
    if let Some(last) = cache.reusable_outcome(inputs, ports.now()).cloned()
        && is_unchanged
    {
        return Disposed { record, cache, outcome: Some(last), change: None, staying: None };
    }
    let was_held = cache.last.take().is_some_and(|last| last.outcome.finding.hold.is_some());

    let mut effects = Effects::default();
    let disposal = match listers {
        Err(error) => Disposal::Fail(error),
        Ok(listers) if listers.is_empty() && job.removal.policy_for(&record).is_none() => {
            let outcome = Some(Outcome::new(record.clone(), not_yet_pruned()));
            return Disposed { record, cache, outcome, change: None, staying: None };
        }
        Ok(_) => match ports.cluster().kind(&record.api_version, &record.key.of, VersionMatch::Any).await {
            Ok(kind) if kind.resource.namespaced != record.key.namespace.is_empty() => {
                let mut result = read_and_execute(pass, job, &record, &kind, &mut cache, &mut effects).await;
                if matches!(result, Ok(Disposal::Forget)) && record.role == Some(Role::Patch) {
                    let patched = Target { kind: &kind, key: &record.key, secrecy: disposal::secrecy(&record) };
                    let undo_secret = UndoSecretClient { cluster: ports.cluster(), options: pass.options, patched };
                    result = undo_secret.delete().await.and(result);
                }
                result.unwrap_or_else(Disposal::Fail)
            }
            // No object can exist under this key.
            Ok(_) => Disposal::Forget,
            Err(error) if error.is(Stall::UnknownKind) => Disposal::Forget,
            Err(error) => Disposal::Fail(error),
        },
    };

    let Effects { change, staying, is_offered } = effects;
    let finding = match disposal {
        Disposal::Wait(finding) => finding,
        Disposal::Fail(error) => Finding::default().failed(error.context("cannot remove it")),
        _ => return Disposed { record, cache, outcome: None, change, staying },
    };
    // The delays have grown during the wait, and a first error must be retried well within the progress deadline.
    if was_held && finding.severity.is_some() {
        cache.backoff.reset();
    }
    let longest_delay = match finding.hold {
        _ if finding.severity.is_some() => Some(UNWATCHED_POLL * 2),
        // No watch tells of the end of a pod, or of a change to another config's rights.
        Some(Hold::InUse) => Some(UNWATCHED_POLL),
        Some(Hold::Rollout) => None,
        Some(_) => Some(UNWATCHED_POLL * 10),
        None => cache.watch.is_down().then_some(UNWATCHED_POLL),
    };
    let retry = longest_delay.map(|longest| cache.backoff.fail(ports.now(), longest));
    let outcome = Outcome { record: record.clone(), finding, retry };
    if !is_offered {
        cache.last = Some(CachedOutcome { inputs, outcome: outcome.clone() });
    }
    Disposed { record, cache, outcome: Some(outcome), change, staying }
}

/// Returns the other configs that list the object, and the config itself if its change that waits lists the object again.
async fn listers<P: Ports>(
    pass: Pass<'_, P>,
    removal: Removal<'_>,
    key: &ObjectKey,
) -> Result<Vec<OtherConfig>, Error> {
    let configs = pass.ports.other_configs();
    let mut listers = configs.listers(key).await?;
    if pass.options.spec.holds_changes()
        && !removal.is_rollback
        && !pass.options.is_preview
        && let Peer::Living(own) = configs.peer(pass.config.id(), key).await
        && own.holds_back
        && !own.lists
    {
        listers.push(own);
    }
    Ok(listers)
}

impl DisposalJob<'_> {
    /// Returns a hash of all that an outcome depends on, beside what the watch tells of.
    fn inputs(&self, record: &Record, listers: &[OtherConfig]) -> u64 {
        let Removal { only_holders_of, is_rollback, is_trial, .. } = self.removal;
        let removal = (self.cause, self.removal.policy_for(record).is_some(), only_holders_of, is_rollback, is_trial);
        let ready_objects = pods::may_be_needed_by_pods(&record.key.of).then_some(self.usage.ready_objects);
        let listers: Vec<_> = listers
            .iter()
            .map(|other| (other.config.spec_version(), other.would_inherit(), other.would_inherit_later()))
            .collect();
        let awaited: Vec<_> = self.awaited.iter().map(|other| (other.config.spec_version(), other.lag)).collect();
        let is_kept = record.prune.map(|asked| asked as u8);
        hash(("removal", removal, ready_objects, listers, awaited, is_kept, self.wait_ended_for.contains(&record.key)))
    }
}

/// Does what the plan says until that is to forget the object or to wait.
async fn read_and_execute<P: Ports>(
    pass: Pass<'_, P>,
    job: DisposalJob<'_>,
    record: &Record,
    kind: &Kind,
    cache: &mut ObjectCache<P::Watch>,
    effects: &mut Effects,
) -> Result<Disposal, Error> {
    let Pass { ports, options, .. } = pass;
    let (cluster, configs) = (ports.cluster(), ports.other_configs());
    let target = Target { kind, key: &record.key, secrecy: disposal::secrecy(record) };
    let change = |verb, drift| AppliedChange {
        api_version: record.api_version.clone(),
        key: record.key.clone(),
        verb,
        cause: Cause::Removal,
        drift,
    };
    for _ in 0..READ_ATTEMPTS {
        let live = match cluster.read(&mut cache.watch, target, ReadFrom::Server).await {
            Ok(Some(live)) => live,
            Ok(None) => {
                effects.change = cache.deleted_uid.as_ref().map(|_| change(Verb::Deleted, Arc::default()));
                return Ok(Disposal::Forget);
            }
            Err(error) => return Ok(disposal::unreadable(record, error)),
        };
        let claim = observe_claim(configs, options.owner, record, &live).await;
        let dropped = Dropped {
            options,
            record,
            live: &live,
            claim: &claim,
            listers: &listers(pass, job.removal, &record.key).await?,
            awaited: job.awaited,
            is_wait_ended: job.wait_ended_for.contains(&record.key),
            removal: job.removal,
        };
        if disposal::must_outlast_removal(&dropped) {
            effects.staying = Some(Staying { key: record.key.clone(), plural: Some(kind.resource.plural.clone()) });
        }
        effects.is_offered = matches!(claim, Claim::Offered(_));

        let mut answers = Answers::default();
        let (write, verb) = loop {
            match disposal::decide(&dropped, &answers) {
                Disposal::AskRights(other) => {
                    let may_write = configs.may_write(&other, target).await?;
                    answers.may_write.insert(other, may_write);
                }
                Disposal::AskUsage => answers.usage = Some(job.usage.of(cluster, &record.key).await?),
                Disposal::AskUndoSecret => {
                    answers.undo_secret = Some(UndoSecretClient { cluster, options, patched: target }.read().await);
                }
                other if job.removal.is_trial => return Ok(hooks::deletion::in_trial(other, &live)),
                Disposal::Write(write, verb) => break (write, verb),
                other => return Ok(other),
            }
        };
        let reply = cluster.write(options, &cache.watch, target, Some(&live), &write).await;
        let reply = reply.map_err(|refusal| refusal.error);
        let next = disposal::conclude(&dropped, &verb, reply.as_ref());
        match reply {
            // The delete is reported once the object is gone.
            Ok(WriteResult::Terminating) if !matches!(next, Some(Disposal::Forget)) => {
                cache.deleted_uid = Some(uid(&live).to_owned());
            }
            Ok(_) => effects.change = Some(change(verb, disposal::changes(&dropped, &write))),
            Err(_) => {}
        }
        if let Some(next) = next {
            return Ok(next);
        }
    }
    Err(Error::new(Severity::Transient, "it keeps changing"))
}
