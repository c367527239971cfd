//! Makes one pass over each config of the input, and over the plain manifests, and collects what it would do.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Mode, Role, Spec},
    model::{AppliedChange, Config, ConfigId, Error, Finding, Findings, Hold, ObjectKey, Owner, Stall, Verb},
    plan::{
        Desired, ReconcileOptions, acting_mode,
        inventory::{ResolvedObject, roster},
        object::Turn,
        waves::schedule,
    },
};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{
    bundle::{Bundle, Input},
    session::Session,
    world::{Unwatched, World},
};
use crate::{
    cluster::Kind,
    reconcile::{
        Job, Memory, Notes, Pass, WIDTH, choose, converge, describe, survey, sync,
        world::{Objects, Target},
    },
};

#[derive(Default)]
pub struct Foretold {
    pub lines: Vec<Line>,
    /// The faults that belong to no one object.
    pub errors: Vec<String>,
}

/// What would become of one object.
pub struct Line {
    /// `None` for a plain manifest.
    pub config: Option<ConfigId>,
    pub api_version: Arc<str>,
    pub key: ObjectKey,
    pub is_listed: bool,
    pub exists: bool,
    pub finding: Finding,
    pub applied_change: Option<AppliedChange>,
}

pub async fn foretell(session: &Session, input: &Input) -> Foretold {
    let world = World { session, input, assumed: &Mutex::default(), own: None };
    // First, since a config's namespace or CRDs may be among them.
    let plain = plain(world, &input.plain).await;
    let mut foretold = configs(world).await;
    let has_conflict = foretold.lines.iter().any(|line| line.finding.stalls(Stall::Conflict));
    if has_conflict && !world.assumed.lock().handed_over.is_empty() {
        // A config may have met an object before its owner handed that over, as the operator's would.
        let is_handover = |line: &Line| {
            line.applied_change
                .as_ref()
                .is_some_and(|applied_change| matches!(applied_change.verb, Verb::HandedOver(_)))
        };
        let handovers = foretold.lines.into_iter().filter(is_handover);
        foretold = configs(world).await;
        foretold.lines.extend(handovers);
    }
    foretold.lines.extend(plain);
    foretold.errors.extend(input.errors.iter().chain(&input.plain.problems).cloned());
    foretold
}

async fn configs(world: World<'_>) -> Foretold {
    let mut foretold = Foretold::default();
    for bundle in &world.input.bundles {
        let id = bundle.config.id();
        let (listed, findings) = match pass(World { own: Some(id), ..world }, bundle).await {
            Ok(passed) => passed,
            Err(error) => (0, Findings { problems: vec![error], ..Findings::default() }),
        };
        foretold.errors.extend(findings.problems.iter().map(|it| format!("DesiredConfig {id}: {}", it.message)));
        let line = |api_version, key, is_listed, exists, finding, applied_change| Line {
            config: Some(id.clone()),
            api_version,
            key,
            is_listed,
            exists,
            finding,
            applied_change,
        };
        let mut applied_changes: HashMap<_, _> = findings
            .applied_changes
            .into_iter()
            .map(|applied_change| (applied_change.key.clone(), applied_change))
            .collect();
        for (position, outcome) in findings.outcomes.into_iter().enumerate() {
            let (record, applied_change) = (outcome.record.clone(), applied_changes.remove(&outcome.record.key));
            foretold.lines.push(line(
                record.api_version,
                record.key,
                position < listed
                    || (record.role == Some(Role::StaticPod) && outcome.finding.hold != Some(Hold::Unlisted)),
                record.uid.is_some(),
                outcome.finding,
                applied_change,
            ));
        }
        let mut removed: Vec<_> = applied_changes.into_values().collect();
        removed.sort_by(|one, other| one.key.cmp(&other.key));
        let removed = removed.into_iter().map(|applied_change| {
            line(
                applied_change.api_version.clone(),
                applied_change.key.clone(),
                false,
                true,
                Finding::done(""),
                Some(applied_change),
            )
        });
        foretold.lines.extend(removed);
    }
    foretold
}

/// Gives how many objects the config lists. Their outcomes come first.
async fn pass(mut world: World<'_>, bundle: &Bundle) -> Result<(usize, Findings), Error> {
    let Bundle { config, spec, desired, .. } = bundle;
    let owner = if bundle.is_hidden { claimant_from_stamps(world, bundle).await } else { config.owner.clone() };
    let (now, memory) = (Timestamp::now(), &mut Memory::default());
    let options = &ReconcileOptions {
        waits_for_peers: false,
        now,
        ..ReconcileOptions::new(&owner, spec, acting_mode(spec, now))
    };
    let previous = &config.status.clone().unwrap_or_default();
    let mut chosen = choose(&world, options, (config, previous), (desired, &[]), memory).await?;
    if let Some(why) = &chosen.refusal {
        return Err(Error::invalid(format!("cannot roll back: {why}")));
    }
    let earlier = chosen.earlier.take();
    let pass = Pass { options, config, desired: earlier.as_deref().unwrap_or(desired), previous, due: None };
    let survey = survey(&mut world, pass).await?;
    let mut applied_changes =
        if chosen.is_new { describe(&world, pass, &survey, &mut chosen.history, memory).await } else { Vec::new() };
    // The operator takes a pass for each event that has hooks.
    loop {
        let mut findings = converge(&mut world, Pass { due: chosen.due(options), ..pass }, &survey, memory).await;
        applied_changes.append(&mut findings.applied_changes);
        chosen.history.finish_hooks();
        if !findings.hooks_are_done || chosen.due(options).is_none() {
            return Ok((survey.roster.members.len(), Findings { applied_changes, ..findings }));
        }
    }
}

/// A config that may not be read still has its UID on its objects.
async fn claimant_from_stamps(world: World<'_>, bundle: &Bundle) -> Owner {
    let id = bundle.config.id();
    (world.session.warn)(&format!("the DesiredConfig {id} may not be read, so what it would prune is not shown"));
    for item in &bundle.desired.items {
        let Ok(kind) = world.kind(&item.api_version, &item.key.of, false).await else { continue };
        let key = kind.resource.key(&item.key.namespace, &item.key.name);
        if let Some(stamp) = stamp(world, &kind, &key).await.filter(|stamp| stamp.id == *id) {
            return stamp;
        }
    }
    bundle.config.owner.clone()
}

async fn stamp(world: World<'_>, kind: &Kind, key: &ObjectKey) -> Option<Owner> {
    let target = Target { kind, key, secrecy: desiredconfig_core::compare::Secrecy::Secret };
    let live = world.read(&mut Unwatched, target, true).await.ok()?;
    let stamp = live.as_ref().and_then(Owner::of);
    world.assumed.lock().read_ahead.insert(key.clone(), live);
    stamp
}

pub(super) async fn plain(world: World<'_>, desired: &Desired) -> Vec<Line> {
    let mut kinds = HashMap::new();
    for item in &desired.items {
        if let hash_map::Entry::Vacant(new) = kinds.entry((&item.api_version, &item.key.of)) {
            new.insert(world.kind(&item.api_version, &item.key.of, false).await);
        }
    }
    let is_namespaced = |item: &desiredconfig_core::plan::DesiredObject| {
        Some(kinds.get(&(&item.api_version, &item.key.of))?.as_ref().ok()?.resource.namespaced)
    };
    let members = roster(desired, &[], is_namespaced).members;
    let mut lines = HashMap::new();
    for group in schedule(&members, desired).into_values().flat_map(|stages| stages.into_values()) {
        let with_kind = group.into_iter().filter_map(|it| Some((it, kinds.get(&(&it.item.api_version, &it.key.of))?)));
        let looks = stream::iter(with_kind).map(|(member, kind)| plain_one(world, member, kind)).buffered(WIDTH);
        lines.extend(looks.collect::<Vec<_>>().await.into_iter().flatten().map(|line| (line.key.clone(), line)));
    }
    members.iter().filter_map(|member| lines.remove(&member.key)).collect()
}

/// A plain manifest is applied as the config that owns the object would apply it.
async fn plain_one(world: World<'_>, member: &ResolvedObject<'_>, kind: &Result<Kind, Error>) -> Option<Line> {
    let stamp = match kind {
        Ok(kind) => stamp(world, kind, &member.key).await,
        Err(_) => None,
    };
    let owner = match &stamp {
        Some(stamp) => world.session.stored(&stamp.id).await.ok().flatten().filter(|owner| owner.owner == *stamp),
        None => None,
    };
    let owner: Option<&Config> = owner.as_deref().filter(|owner| owner.records(&member.key));
    let rules = owner.and_then(|owner| owner.spec.as_ref().ok());
    let spec = rules.map_or_else(Spec::default, |rules| Spec {
        ignore: rules.ignore.clone(),
        hand_edits: rules.hand_edits,
        hand_edit_managers: rules.hand_edit_managers.clone(),
        ..Spec::default()
    });
    let identity = stamp.unwrap_or_else(|| Owner { id: ConfigId::new("-", "-"), uid: "-".into() });
    let mode = if world.assumed.lock().only_observes { Mode::Observe } else { Mode::Enforce };
    let spec = Spec { mode, ..spec };
    let options = &ReconcileOptions { is_plain: true, ..ReconcileOptions::new(&identity, &spec, mode) };
    let mut entries = owner.and_then(|owner| owner.status.as_ref()).into_iter().flat_map(|status| &status.resources);
    let member =
        &ResolvedObject { previous: entries.find(|entry| member.key.is_of(entry)), key: member.key.clone(), ..*member };
    let desired = &Desired::unbounded(&spec, "", Vec::new());
    let mut notes = Notes::new(Unwatched);
    let applied_change =
        sync(&world, Job { options, desired, member, kind, turn: Turn::default(), newer: None }, &mut notes).await;
    let outcome = notes.outcome()?.clone();
    let (api_version, exists) = (outcome.record.api_version, outcome.record.uid.is_some());
    Some(Line {
        config: None,
        api_version,
        key: outcome.record.key,
        is_listed: true,
        exists,
        finding: outcome.finding,
        applied_change,
    })
}
