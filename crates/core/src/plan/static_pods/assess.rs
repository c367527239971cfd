//! One pod on one node: what to report, and whether its file should change.

use serde_json::Value;

use super::{
    board::{Board, Note},
    mirror::{Difference, config_hash, difference, is_up},
    scene::{Authority, Scene, entry, orphans},
    site::Site,
};
use crate::{
    api::{Mode, Readiness, Role, SyncState},
    model::{Cause, Error, Finding, Hold, Record, Stall, hash::digest, live::uid},
    plan::patch::Undo,
    readiness::{self, Verdict},
};

pub(super) struct Assessment<'a> {
    pub site: &'a Site,
    pub record: Record,
    pub finding: Finding,
    /// Why its file should change, if it should and the mode allows it.
    pub want: Option<Cause>,
    /// The mirror pod as it would become.
    pub target: Option<Value>,
}

impl Assessment<'_> {
    pub fn say(&mut self, message: impl AsRef<str>) {
        self.finding.message = format!("node {}: {}", self.site.place.node, message.as_ref());
    }

    pub fn hold_back(&mut self, message: impl AsRef<str>) {
        self.want = None;
        self.say(message);
    }

    pub fn fail(&mut self, stall: Stall, message: impl AsRef<str>) {
        self.finding = self.finding.clone().failed(Error::new(stall, ""));
        self.hold_back(message);
    }
}

/// Gives nothing for a site that is only there for its pod to be up.
pub(super) fn assess<'a>(scene: &Scene, board: &Board, site: &'a Site) -> Option<Assessment<'a>> {
    let Scene { options, previous, .. } = *scene;
    let (key, note) = (site.place.mirror(), board.note(&site.place));
    let held = note.filter(|note| note.holds());
    let is_ordered = board.order.as_ref().is_some_and(|order| order.place == site.place);
    // The agent finishes by itself, and one that never does must not hold up the deletion.
    let lets_go = scene.config.is_deleted && orphans(options, scene.config);
    if !site.is_listed() && held.is_none() && (!is_ordered || lets_go) {
        return None;
    }
    let mark = digest(&site.content.iter().map(String::as_str).collect::<Vec<_>>());
    let mut applied = entry(previous, &key).and_then(|entry| entry.applied.clone());
    let outdated = held.filter(|note| note.content != site.content).map(|note| &note.undo);
    let is_applied = site.is_listed()
        && outdated.is_none()
        && (note.is_some_and(|note| note.content == site.content) || applied.as_ref() == Some(&mark));
    let found = site.mirror.as_ref().map(|pod| difference((&site.entries, &site.ignore), pod, outdated, scene.kind));
    let is_in_sync = outdated.is_none() && matches!(&found, Some(Ok(found)) if found.drift.is_empty());
    // The mirror pod also shows a change that is on trial, or has just been taken back.
    let is_unproven =
        is_ordered || note.is_some_and(|note| note.setback.as_ref().is_some_and(|it| it.retry_at.is_none()));
    if is_applied || (is_in_sync && !is_unproven && options.writes() && scene.authority != Authority::Account) {
        applied = Some(mark);
    }
    let uid = site.mirror.as_ref().map(|pod| uid(pod).to_owned());
    let record = Record { uid, applied, ..Record::new("v1".into(), key, Some(Role::StaticPod)) };
    let mut it = Assessment { site, record, finding: readiness(scene, site), want: None, target: None };
    let cause = match (site.is_listed(), is_applied) {
        (false, _) => Cause::Removal,
        (true, false) => Cause::Edit,
        (true, true) => Cause::Drift,
    };
    match found {
        None if site.is_listed() => {
            it.finding =
                Finding { hold: (!options.writes()).then_some(Hold::Mode), ..Finding::new(SyncState::Missing, "") };
            it.say(format!("it has no static pod {}, or its kubelet has not mirrored that", site.place.name));
            // The config's own change may be what keeps the kubelet from it.
            it.want = (outdated.is_some() && options.writes() && scene.gate.is_none()).then_some(cause);
        }
        Some(Err(fault)) if site.is_listed() => it.fail(Stall::InvalidManifest, fault),
        Some(Ok(_)) if is_in_sync && site.is_listed() => {}
        Some(Ok(Difference { drift, changes, target })) => {
            (it.finding.drift, it.target) = (drift.into(), Some(target));
            differs(scene, &mut it, cause);
            objections(scene, board, note.filter(|_| is_applied), &changes, &mut it);
        }
        None | Some(Err(_)) => differs(scene, &mut it, cause),
    }
    Some(it)
}

/// The finding, if the pod were in sync. A preview takes every pod to become ready.
fn readiness(scene: &Scene, site: &Site) -> Finding {
    let Some(pod) = site.mirror.as_ref().filter(|pod| !is_up(pod) && scene.authority != Authority::Preview) else {
        return Finding::done("");
    };
    let Verdict { state, message, .. } = readiness::judge(pod, None, &readiness::Context::default());
    let mut finding = Finding::new(SyncState::InSync, format!("node {}: its pod is not Ready", site.place.node));
    finding.note(&message);
    Finding { readiness: if state == Readiness::Failed { state } else { Readiness::Progressing }, ..finding }
}

/// What the mode and the gate make of a difference.
fn differs(scene: &Scene, it: &mut Assessment, cause: Cause) {
    let options = scene.options;
    if cause == Cause::Removal && orphans(options, scene.config) {
        return it.finding = Finding::pending("");
    }
    let may_write = options.mode == Mode::Enforce || (options.mode == Mode::Apply && cause != Cause::Drift);
    // An edit that is about to be written is no drift.
    let is_drift = cause == Cause::Drift || (cause == Cause::Edit && !may_write);
    it.finding.sync = if is_drift { SyncState::Drifted } else { SyncState::Pending };
    let (hold, message) = match cause {
        _ if may_write => {
            it.finding.readiness = Readiness::Progressing;
            it.want = Some(cause);
            if let Some(gate) = scene.gate.filter(|_| cause != Cause::Drift) {
                it.hold_back(gate);
            }
            return;
        }
        Cause::Removal if options.claims() => (Hold::Pause, "no longer listed; a pause holds back undoing its changes"),
        Cause::Removal => (Hold::Unlisted, "no longer listed; Observe mode does not undo its changes"),
        Cause::Edit if options.claims() => (Hold::Pause, "a pause holds back its change"),
        _ => return it.finding.hold = Some(Hold::Mode),
    };
    it.finding.hold = Some(hold);
    it.say(message);
}

/// What speaks against a change that the mode allows. `applied` is the note of these very entries.
fn objections(scene: &Scene, board: &Board, applied: Option<&Note>, changes: &Undo, it: &mut Assessment) {
    let place = &it.site.place;
    let is_rival = |note: &&Note| {
        (note.place.node == place.node && note.place.is_same_pod(place) && note.place.config != place.config)
            && !scene.gone_configs.contains(&note.place.config)
    };
    let clash = board.notes.iter().filter(is_rival).find_map(|note| Some((changes.overlap(&note.undo)?, &note.place)));
    let hash = it.site.mirror.as_ref().and_then(config_hash);
    if let Some((what, other)) = clash.filter(|_| scene.options.claims()) {
        it.fail(Stall::Conflict, format!("{what} is set by the DesiredConfig {}", other.config));
    } else if it.want.is_some() && hash.is_some() && applied.is_some_and(|note| note.hash.as_deref() == hash) {
        let message = "its file is right, and its mirror pod differs all the same; if admission changes that field, \
                       list it in ignore";
        it.fail(Stall::ObjectFailed, message);
    }
}
