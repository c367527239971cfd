//! A set's rollout in a pass. Before the objects are visited, it gives each config the manifest that the stages have let it
//! have so far. Afterwards it plans the next step from what the pass has found, and the next pass takes that step.

mod given;
mod stored;

use std::{sync::Arc, time::Duration};

use self::stored::Stored;
use super::{
    context::Pass, load::run_sized, memory::Memory, ports::Ports, revision::EnforcedRevision, set_memory::RolloutMemory,
};
use crate::{
    api::{Readiness, RevisionOutcome, SetSpec, StagePhase, Status, SyncState},
    manifest::Document,
    model::{Error, Findings, RolloutStatus, SetHold, Severity, Waiting, hash::digest},
    plan::{
        Desired,
        inventory::resolve_objects,
        revision::{Choice, Enforced, History, PinReason, changes, effects::Novelty},
    },
    set::{
        manifest::{Manifest, Manifests},
        members::{Has, has},
        stages::{self, StageRules},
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
    if is_complete(given, newest) {
        *mix = None;
        return Ok(enforced.content.clone());
    }
    let mix = mix.get_or_insert_with(|| {
        let documents = given.iter().map(|(name, manifest)| Document {
            origin: format!("the config {name}"),
            value: manifest.to_value(),
            from_secret: false,
            secret_fields: None,
        });
        // A manifest changes only by becoming the newest or in its hold, so this tells one mix from another without any secret value.
        let updated = newest.iter().filter(|(name, manifest)| has(given, name, manifest) == Has::Newest);
        let mut parts: Vec<&str> = updated.map(|(name, _)| &**name).collect();
        parts.extend(given.values().map(|manifest| manifest.hold.annotation().unwrap_or_default()));
        parts.push(&target.applied_digests.of_config);
        let pin = digest(&parts);
        let (namespace, digests) = (&config.id().namespace, pinned_digests(&pin, config.generation));
        let desired = run_sized(ports, target.bytes(), || {
            Desired::restored(options.spec, namespace, namespace, documents, digests)
        });
        Arc::new(Content { desired, observed: Vec::new() })
    });
    Ok(mix.clone())
}

/// Whether the configs are just what the newest content says.
fn is_complete(given: &Manifests, newest: &Manifests) -> bool {
    given.len() == newest.len()
        && newest.iter().all(|(name, manifest)| has(given, name, manifest) == Has::Newest)
        && given.values().all(|manifest| manifest.hold == SetHold::Nothing)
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

    let is_rolled_back = matches!(enforced.which, Enforced::Pinned(_, PinReason::RolledBack));
    let rules = if is_rolled_back { rules.into_iter().map(StageRules::without_soak).collect() } else { rules };

    let stored = Stored::read(pass, newest, given, findings);
    let (members, dropped) = stored.describe(&enforced.content.desired, findings);
    let is_holding_back = !is_complete(given, newest);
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
            None => ("RollingOut", "moving or removing what is no longer listed".to_owned()),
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

    // Each config that is updated has a hold in the step.
    if options.writes() && !is_rolled_back && !(step.holds.is_empty() && step.remove.is_empty()) {
        let with_hold =
            |(name, hold): (Arc<str>, _)| Some((name.clone(), Manifest { hold, ..newest.get(&name)?.clone() }));
        given.extend(step.holds.into_iter().filter_map(with_hold));
        for name in &step.remove {
            given.remove(name);
        }
        *mix = None;
        findings.retry_by(Some(ports.now()));
    }
    RolloutStatus { stages: step.stages, updated, uncreated }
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
