//! Makes one pass over each config of the input, and over the plain manifests, and collects what it would do.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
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
    api::{Mode, Role, Spec},
    cluster::Kind,
    model::{Claimant, Config, ConfigId, Deed, Finding, Findings, Hold, ObjectKey, Stall, Trouble, Verb},
    plan::{
        Desired, Terms, acting_mode,
        inventory::{Member, roster},
        object::Turn,
        waves::schedule,
    },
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
    pub deed: Option<Deed>,
}

pub async fn foretell(session: &Session, input: &Input) -> Foretold {
    let world = World { session, input, assumed: &Mutex::default(), own: None };
    // First, since a config's namespace or CRDs may be among them.
    let plain = plain(world, &input.plain).await;
    let mut foretold = configs(world).await;
    let has_conflict = foretold.lines.iter().any(|line| line.finding.stalls(Stall::Conflict));
    if has_conflict && !world.assumed.lock().handed_over.is_empty() {
        // A config may have met an object before its owner handed that over, as the operator's would.
        let is_handover = |line: &Line| line.deed.as_ref().is_some_and(|deed| matches!(deed.verb, Verb::HandedOver(_)));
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
            Err(trouble) => (0, Findings { problems: vec![trouble], ..Findings::default() }),
        };
        foretold.errors.extend(findings.problems.iter().map(|it| format!("DesiredConfig {id}: {}", it.message)));
        let line = |api_version, key, is_listed, exists, finding, deed| Line {
            config: Some(id.clone()),
            api_version,
            key,
            is_listed,
            exists,
            finding,
            deed,
        };
        let mut deeds: HashMap<_, _> = findings.deeds.into_iter().map(|deed| (deed.key.clone(), deed)).collect();
        for (position, outcome) in findings.outcomes.into_iter().enumerate() {
            let (record, deed) = (outcome.record.clone(), deeds.remove(&outcome.record.key));
            foretold.lines.push(line(
                record.api_version,
                record.key,
                position < listed
                    || (record.role == Some(Role::StaticPod) && outcome.finding.hold != Some(Hold::Unlisted)),
                record.uid.is_some(),
                outcome.finding,
                deed,
            ));
        }
        let mut removed: Vec<_> = deeds.into_values().collect();
        removed.sort_by(|one, other| one.key.cmp(&other.key));
        let removed = removed
            .into_iter()
            .map(|deed| line(deed.api_version.clone(), deed.key.clone(), false, true, Finding::done(""), Some(deed)));
        foretold.lines.extend(removed);
    }
    foretold
}

/// Gives how many objects the config lists. Their outcomes come first.
async fn pass(mut world: World<'_>, bundle: &Bundle) -> Result<(usize, Findings), Trouble> {
    let Bundle { config, spec, desired, .. } = bundle;
    let claimant = if bundle.is_hidden { claimant_from_stamps(world, bundle).await } else { config.claimant.clone() };
    let (now, memory) = (Timestamp::now(), &mut Memory::default());
    let terms = &Terms { waits_for_peers: false, now, ..Terms::new(&claimant, spec, acting_mode(spec, now)) };
    let previous = &config.status.clone().unwrap_or_default();
    let mut chosen = choose(&world, terms, (config, previous), (desired, &[]), memory).await?;
    if let Some(why) = &chosen.refusal {
        return Err(Trouble::invalid(format!("cannot roll back: {why}")));
    }
    let earlier = chosen.earlier.take();
    let pass = Pass { terms, config, desired: earlier.as_deref().unwrap_or(desired), previous, due: None };
    let survey = survey(&mut world, pass).await?;
    let mut deeds =
        if chosen.is_new { describe(&world, pass, &survey, &mut chosen.history, memory).await } else { Vec::new() };
    // The operator takes a pass for each event that has hooks.
    loop {
        let mut findings = converge(&mut world, Pass { due: chosen.due(terms), ..pass }, &survey, memory).await;
        deeds.append(&mut findings.deeds);
        chosen.history.finish_hooks();
        if !findings.hooks_are_done || chosen.due(terms).is_none() {
            return Ok((survey.roster.members.len(), Findings { deeds, ..findings }));
        }
    }
}

/// A config that may not be read still has its UID on its objects.
async fn claimant_from_stamps(world: World<'_>, bundle: &Bundle) -> Claimant {
    let id = bundle.config.id();
    (world.session.warn)(&format!("the DesiredConfig {id} may not be read, so what it would prune is not shown"));
    for item in &bundle.desired.items {
        let Ok(kind) = world.kind(&item.api_version, &item.key.of, false).await else { continue };
        let key = kind.resource.key(&item.key.namespace, &item.key.name);
        if let Some(stamp) = stamp(world, &kind, &key).await.filter(|stamp| stamp.id == *id) {
            return stamp;
        }
    }
    bundle.config.claimant.clone()
}

async fn stamp(world: World<'_>, kind: &Kind, key: &ObjectKey) -> Option<Claimant> {
    let target = Target { kind, key, secrecy: crate::diff::Secrecy::Secret };
    let live = world.read(&mut Unwatched, target, true).await.ok()?;
    let stamp = live.as_ref().and_then(Claimant::of);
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
    let is_namespaced = |item: &crate::plan::Item| {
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
async fn plain_one(world: World<'_>, member: &Member<'_>, kind: &Result<Kind, Trouble>) -> Option<Line> {
    let stamp = match kind {
        Ok(kind) => stamp(world, kind, &member.key).await,
        Err(_) => None,
    };
    let owner = match &stamp {
        Some(stamp) => world.session.stored(&stamp.id).await.ok().flatten().filter(|owner| owner.claimant == *stamp),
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
    let claimant = stamp.unwrap_or_else(|| Claimant { id: ConfigId::new("-", "-"), uid: "-".into() });
    let mode = if world.assumed.lock().only_observes { Mode::Observe } else { Mode::Enforce };
    let spec = Spec { mode, ..spec };
    let terms = &Terms { is_plain: true, ..Terms::new(&claimant, &spec, mode) };
    let mut entries = owner.and_then(|owner| owner.status.as_ref()).into_iter().flat_map(|status| &status.resources);
    let member =
        &Member { previous: entries.find(|entry| member.key.is_of(entry)), key: member.key.clone(), ..*member };
    let desired = &Desired::unbounded(&spec, "", Vec::new());
    let mut notes = Notes::new(Unwatched);
    let deed = sync(&world, Job { terms, desired, member, kind, turn: Turn::default(), newer: None }, &mut notes).await;
    let outcome = notes.outcome()?.clone();
    let (api_version, exists) = (outcome.record.api_version, outcome.record.uid.is_some());
    Some(Line {
        config: None,
        api_version,
        key: outcome.record.key,
        is_listed: true,
        exists,
        finding: outcome.finding,
        deed,
    })
}
