//! A set's rollout in a pass. Before the objects are visited, it gives each config the manifest that the stages have let it
//! have so far. Afterwards it plans the next step from what the pass has found, and the next pass takes that step.

mod given;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::{
    context::Pass,
    load::run_sized,
    memory::Memory,
    ports::{OtherConfigs, Ports},
    revision::EnforcedRevision,
    set_memory::RolloutMemory,
};
use crate::{
    api::{
        CLUSTER_UNREACHABLE, READY, RECONCILING, Readiness, RevisionOutcome, STALLED, SetSpec, StagePhase, Status,
        SyncState,
    },
    manifest::Document,
    model::{Config, ConfigId, Error, Finding, Findings, ObjectKey, RolloutStatus, Severity, Waiting, hash::digest},
    plan::{
        Desired,
        inventory::resolve_objects,
        revision::{Choice, Enforced, History, PinReason, changes, effects::Novelty},
    },
    set::{
        manifest::{Manifest, Manifests},
        stages::{self, Dropped, Has, Health, Member, StageRules},
    },
    source::{Content, pinned_digests},
};

/// Returns the content that the objects are compared with. Only for a set in mid-rollout is that not the enforced revision.
pub(super) async fn due_content<P: Ports>(
    pass: Pass<'_, P>,
    enforced: &EnforcedRevision,
    memory: &mut Memory<P::Watch>,
) -> Result<Arc<Content>, Error> {
    let Pass { ports, options, config, .. } = pass;
    let target = &enforced.content.desired;
    if options.is_preview || options.spec.set.as_ref().is_none_or(|set| set.stages.is_empty()) {
        memory.rollout = None;
        return Ok(enforced.content.clone());
    }
    let content_id = &target.identity.full_digest;
    let all_newest = || run_sized(ports, target.bytes(), || Manifest::all_in(target));
    let rollout = match &mut memory.rollout {
        Some(rollout) => rollout,
        unknown => {
            let newest = all_newest();
            let given = Box::pin(given::recover(pass, &newest)).await?;
            unknown.insert(RolloutMemory { content_id: content_id.clone(), newest, given, mix: None }.into())
        }
    };
    if rollout.content_id != *content_id {
        (rollout.content_id, rollout.newest) = (content_id.clone(), all_newest());
    }
    // A rollback waits for no stage.
    if matches!(enforced.which, Enforced::Pinned(_, PinReason::RolledBack)) && options.writes() {
        (rollout.given, rollout.mix) = (rollout.newest.clone(), None);
    }
    let RolloutMemory { newest, given, mix, .. } = &mut **rollout;
    if given.len() == newest.len() && newest.iter().all(|(name, manifest)| has(given, name, manifest) == Has::Newest) {
        *mix = None;
        return Ok(enforced.content.clone());
    }
    let mix = mix.get_or_insert_with(|| {
        let documents = given.iter().map(|(name, manifest)| Document {
            origin: format!("the config {name}"),
            value: manifest.json.parse().unwrap_or_default(),
            from_secret: false,
            secret_fields: None,
        });
        // A manifest changes only by becoming the newest, so this tells one mix from another without any secret value.
        let updated = newest.iter().filter(|(name, manifest)| has(given, name, manifest) == Has::Newest);
        let pin =
            digest(&updated.map(|(name, _)| &**name).chain([&*target.applied_digests.of_config]).collect::<Vec<_>>());
        let (namespace, digests) = (&config.id().namespace, pinned_digests(&pin, config.generation));
        let desired = run_sized(ports, target.bytes(), || {
            Desired::restored(options.spec, namespace, namespace, documents, digests)
        });
        Arc::new(Content { desired, observed: Vec::new() })
    });
    Ok(mix.clone())
}

fn has(given: &Manifests, name: &str, newest: &Manifest) -> Has {
    match given.get(name) {
        None => Has::Nothing,
        Some(manifest) if manifest.digest == newest.digest => Has::Newest,
        Some(_) => Has::Earlier,
    }
}

/// Plans the next step, and adds to the findings what the rollout waits for.
pub(super) fn advance<P: Ports>(
    pass: Pass<'_, P>,
    enforced: &EnforcedRevision,
    choice: &mut Choice,
    findings: &mut Findings,
    memory: &mut Memory<P::Watch>,
) {
    let Some(set) = &pass.options.spec.set else { return };
    if let Some(revision) = choice.history.revisions.first_mut().filter(|_| choice.novelty != Novelty::None) {
        // The pass has compared only what is due so far.
        let target = &enforced.content.desired;
        revision.changes = changes(target, &resolve_objects(target, &pass.previous.resources, |_| None));
    }
    findings.rollout = Some(advance_set(pass, set, enforced, &mut choice.history, findings, memory).into());
}

fn advance_set<P: Ports>(
    pass: Pass<'_, P>,
    set: &SetSpec,
    enforced: &EnforcedRevision,
    history: &mut History,
    findings: &mut Findings,
    memory: &mut Memory<P::Watch>,
) -> RolloutStatus {
    let Pass { ports, options, previous, .. } = pass;
    let is_updated = |name: &str| {
        memory
            .rollout
            .as_ref()
            .is_none_or(|it| it.newest.get(name).is_some_and(|newest| has(&it.given, name, newest) == Has::Newest))
    };
    let listed = findings.outcomes.iter().filter(|outcome| !findings.dropped.contains(&outcome.record.key));
    let updated = listed.filter(|it| it.finding.sync == SyncState::InSync && is_updated(&it.record.key.name)).count();
    let Some(RolloutMemory { newest, given, mix, .. }) = memory.rollout.as_deref_mut() else {
        return RolloutStatus { stages: Vec::new(), updated, uncreated: 0 };
    };
    let uncreated = newest.keys().filter(|name| !given.contains_key(*name)).count();
    // The loader reports rules that are invalid. Nothing moves on meanwhile.
    let Ok(rules) = StageRules::all(set) else {
        return RolloutStatus { stages: previous.stages.clone(), updated, uncreated };
    };

    let target = &enforced.content.desired;
    let contents: HashMap<_, _> = target.objects.iter().map(|it| (&it.key.name, target.applied_digest(it))).collect();
    let found: HashMap<_, _> = findings.outcomes.iter().map(|it| (&it.record.key.name, &it.finding)).collect();
    let mut members: Vec<_> = (newest.iter())
        .map(|(name, manifest)| Member {
            name,
            stage: manifest.stage,
            content: contents.get(name).copied().unwrap_or_default(),
            has: has(given, name, manifest),
            health: found.get(name).map_or(Health::Progressing, |finding| health(pass, name, finding)),
            has_heir: false,
        })
        .collect();
    let with_heirs = with_heirs(pass, &members, given);
    for member in &mut members {
        member.has_heir = with_heirs.contains(member.name);
    }
    let dropped: Vec<_> = (given.iter().filter(|(name, _)| !newest.contains_key(*name)))
        .map(|(name, manifest)| Dropped { name, stage: manifest.stage, has_heir: with_heirs.contains(name) })
        .collect();
    let is_holding_back = !dropped.is_empty() || members.iter().any(|member| member.has != Has::Newest);
    let step = stages::plan(&rules, &members, &dropped, &previous.stages, ports.timestamp());

    for outcome in &mut findings.outcomes {
        // A stall of earlier content is no fault of this revision, which may be its cure.
        let name = &outcome.record.key.name;
        let is_earlier = newest.get(name).is_none_or(|newest| has(given, name, newest) == Has::Earlier);
        if is_earlier && outcome.finding.readiness == Readiness::Failed && outcome.finding.severity.is_none() {
            outcome.finding.readiness = Readiness::Progressing;
        }
    }
    let front = step.stages.iter().enumerate().find(|(_, stage)| stage.phase != StagePhase::Done);
    if is_holding_back {
        let (reason, message) = match front {
            Some((index, stage)) => {
                let reason = if stage.phase == StagePhase::Soaking { "Soaking" } else { "RollingOut" };
                (reason, format!("stage {} of {}: {}", index + 1, step.stages.len(), stage.message))
            }
            None => ("RollingOut", "removing the configs that are no longer listed".to_owned()),
        };
        findings.waiting.push(Waiting {
            error: Error::new(Severity::Transient, message),
            reason,
            progress: updated as u64,
        });
    } else if front.is_none()
        && enforced.is_judged
        && let Some(revision) = history.revisions.first_mut().filter(|it| it.outcome != RevisionOutcome::Ready)
    {
        // The stages may have tolerated configs that keep the set from being Ready. A rollback can still come back here.
        revision.outcome = RevisionOutcome::Ready;
        revision.message.clear();
    }
    let time_left =
        step.recheck_at.map(|at| Duration::try_from(at.duration_since(ports.timestamp())).unwrap_or_default());
    findings.retry_by(time_left.and_then(|left| ports.now().checked_add(left)));

    if options.writes() && !(step.update.is_empty() && step.remove.is_empty()) {
        given.extend(step.update.into_iter().filter_map(|name| Some((name.clone(), newest.get(&name)?.clone()))));
        for name in &step.remove {
            given.remove(name);
        }
        *mix = None;
        findings.retry_by(Some(ports.now()));
    }
    RolloutStatus { stages: step.stages, updated, uncreated }
}

/// Another replica may run the config, so only what it has stored counts.
fn stored<P: Ports>(pass: Pass<'_, P>, name: &str) -> Option<Arc<Config>> {
    pass.ports.other_configs().get(&ConfigId::new(&pass.config.id().namespace, name))
}

/// Ready and Stalled come from the finding, which is about the very version of the config that has the manifest. The
/// stored config may be a moment behind that.
fn health<P: Ports>(pass: Pass<'_, P>, name: &str, finding: &Finding) -> Health {
    let is_ready = finding.is_done() && finding.sync == SyncState::InSync;
    if !is_ready {
        pass.ports.other_configs().follow(&ConfigId::new(&pass.config.id().namespace, name));
    }
    let config = stored(pass, name);
    let status = config.as_ref().and_then(|config| config.status.as_deref());
    let ready = status.and_then(|status| status.condition(READY));
    if is_ready {
        return Health::Ready(
            ready.filter(|it| it.status == "True").and_then(|it| it.last_transition_time.parse().ok()),
        );
    }
    let is_idle = config.as_ref().zip(status).is_some_and(|(config, status)| {
        status.observed_generation == config.generation
            && ![READY, RECONCILING, STALLED].iter().any(|it| status.holds(it))
    });
    match ready {
        _ if finding.readiness == Readiness::Failed => Health::Stalled,
        Some(ready) if is_idle || ready.reason == CLUSTER_UNREACHABLE => Health::Unavailable(ready.reason.clone()),
        _ => Health::Progressing,
    }
}

/// Returns the configs that have an object which a stalled member with the newest content wants.
fn with_heirs<'a, P: Ports>(pass: Pass<'_, P>, members: &[Member], given: &'a Manifests) -> HashSet<&'a Arc<str>> {
    let objects = |name: &str, is_wanted: fn(SyncState) -> bool| -> Vec<_> {
        let Some(status) = stored(pass, name).and_then(|config| config.status.clone()) else { return Vec::new() };
        let entries = status.resources.iter().filter(|entry| is_wanted(entry.sync));
        entries.map(|entry| (status.cluster.clone(), ObjectKey::of_entry(entry))).collect()
    };
    let stalled = members.iter().filter(|it| it.has == Has::Newest && it.health == Health::Stalled);
    let contested: HashSet<_> =
        stalled.flat_map(|member| objects(member.name, |sync| sync == SyncState::Conflict)).collect();
    let has_heir = |name: &str| {
        !contested.is_empty()
            && objects(name, |sync| sync != SyncState::Conflict).iter().any(|it| contested.contains(it))
    };
    given.keys().filter(|name| has_heir(name)).collect()
}

/// Without a `rollout`, the pass has compared nothing, and a set's stages stay as they were.
pub(super) fn write_to(status: &mut Status, rollout: Option<Box<RolloutStatus>>, previous: &Status) {
    let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let Some(summary) = &mut status.summary else { return };
    let Some(RolloutStatus { stages, updated, uncreated }) = rollout.map(|rollout| *rollout) else {
        summary.updated = previous.summary.and_then(|summary| summary.updated);
        status.stages.clone_from(&previous.stages);
        return;
    };
    summary.updated = Some(count(updated));
    summary.total += count(uncreated);
    status.ready_of_total = format!("{}/{}", summary.ready, summary.total);
    status.stages = stages;
}
