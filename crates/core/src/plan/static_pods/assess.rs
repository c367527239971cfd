//! Assesses one pod on one node: what to report, and whether its file should change.

use serde_json::Value;

use super::{
    board::{Board, FailedOrder, FileRecord, StaticPodKey},
    input::{ActingAs, RolloutInput, inventory_entry, orphans_changes},
    mirror::{DiffMirror, config_hash, is_ready},
    target::StaticPodTarget,
};
use crate::{
    api::{Mode, Readiness, Role, SyncState},
    model::{Cause, Error, Finding, Hold, Record, Stall, hash::digest, live::uid},
    plan::patch::Undo,
    readiness,
};

pub(super) struct Assessment<'a> {
    pub target: &'a StaticPodTarget,
    pub record: Record,
    pub finding: Finding,
    /// Why the file should change. It is `None` if the file is right, or if something holds the change back.
    pub wanted_change: Option<Cause>,
    /// The mirror pod as it would become.
    pub patched_mirror: Option<Value>,
}

impl Assessment<'_> {
    pub fn wants_change(&self) -> bool {
        self.wanted_change.is_some()
    }

    pub fn set_message(&mut self, message: impl AsRef<str>) {
        self.finding.message = format!("node {}: {}", self.target.key.node, message.as_ref());
    }

    /// Cancels the change for this pass, and says why.
    pub fn hold_back(&mut self, message: impl AsRef<str>) {
        self.wanted_change = None;
        self.set_message(message);
    }

    /// Cancels the change for this pass, and stalls the config.
    pub fn fail(&mut self, stall: Stall, message: impl AsRef<str>) {
        self.finding = self.finding.clone().failed(Error::new(stall, ""));
        self.hold_back(message);
    }
}

/// Assesses one target. Returns `None` if the config has nothing to do there, and only needs the pod to be Ready.
pub(super) fn assess<'a>(
    input: &RolloutInput,
    board: &Board,
    target: &'a StaticPodTarget,
    diff_mirror: DiffMirror,
) -> Option<Assessment<'a>> {
    let options = input.options;
    let file_record = board.record_for(&target.key);
    let record_with_changes = file_record.filter(|record| record.has_changes());
    let is_ordered = board.order_for(&target.key).is_some();
    // An orphaning delete does not wait for its order: the agent finishes by itself, and an agent that never does must
    // not hold up the deletion.
    let is_orphaning_delete = input.config.is_deleted && orphans_changes(options, input.config);
    let waits_for_order = is_ordered && !is_orphaning_delete;
    if !target.is_listed() && record_with_changes.is_none() && !waits_for_order {
        return None;
    }

    let mirror_key = target.key.mirror_key();
    let desired_digest = digest(&target.entry_digests.iter().map(String::as_str).collect::<Vec<_>>());
    let stored_digest = inventory_entry(input.previous, &mirror_key).and_then(|entry| entry.applied.clone());
    let has_these_entries = |record: &FileRecord| record.entry_digests == target.entry_digests;
    let outdated_changes = record_with_changes.filter(|record| !has_these_entries(record)).map(|record| &record.undo);
    let is_applied = target.is_listed()
        && outdated_changes.is_none()
        && (file_record.is_some_and(has_these_entries) || stored_digest.as_ref() == Some(&desired_digest));
    let diff = target.mirror.as_ref().map(|mirror| diff_mirror(target, mirror, outdated_changes, input.pod_schema));
    let is_in_sync = outdated_changes.is_none() && matches!(&diff, Some(Ok(diff)) if diff.drift.is_empty());
    // The mirror pod also shows a change that is on trial, or that has just been taken back.
    let is_unproven = is_ordered || board.failure_for(&target.key).is_some_and(FailedOrder::broke_the_pod);
    let may_give_orders = options.writes() && input.acting_as != ActingAs::Observer;
    let counts_as_applied = is_applied || (is_in_sync && !is_unproven && may_give_orders);

    let record = Record {
        uid: target.mirror.as_ref().map(|mirror| uid(mirror).to_owned()),
        applied: if counts_as_applied { Some(desired_digest) } else { stored_digest },
        ..Record::new("v1".into(), mirror_key, Some(Role::StaticPod))
    };
    let finding = finding_if_in_sync(input, target);
    let mut assessment = Assessment { target, record, finding, wanted_change: None, patched_mirror: None };
    let cause = if !target.is_listed() {
        Cause::Removal
    } else if is_applied {
        Cause::Drift
    } else {
        Cause::Edit
    };
    match diff {
        None if target.is_listed() => {
            report_missing(input, &mut assessment);
            // The config's own earlier change may be why the kubelet shows no mirror pod.
            if outdated_changes.is_some() && options.writes() && input.gate.is_none() {
                assessment.wanted_change = Some(cause);
            }
        }
        Some(Err(error)) if target.is_listed() => assessment.fail(Stall::InvalidManifest, error),
        Some(Ok(_)) if is_in_sync && target.is_listed() => {}
        Some(Ok(diff)) => {
            assessment.finding.drift = diff.drift.into();
            assessment.patched_mirror = Some(diff.patched_pod);
            report_difference(input, &mut assessment, cause);
            if options.claims()
                && let Some(message) = find_conflict(input, board, &target.key, &diff.changes)
            {
                assessment.fail(Stall::Conflict, message);
            } else if assessment.wants_change() && is_applied && is_file_known_to_be_right(target, file_record) {
                let message = "its file is right, and its mirror pod differs all the same; if admission changes that \
                               field, list it in ignore";
                assessment.fail(Stall::ObjectFailed, message);
            }
        }
        // An undo needs no usable mirror pod, since the agent works from the file.
        None | Some(Err(_)) => report_difference(input, &mut assessment, cause),
    }
    Some(assessment)
}

/// Returns the finding that the pod has if it is in sync. A preview assumes that every pod becomes Ready.
fn finding_if_in_sync(input: &RolloutInput, target: &StaticPodTarget) -> Finding {
    let Some(mirror) = &target.mirror else { return Finding::done("") };
    if is_ready(mirror) || input.acting_as == ActingAs::Preview {
        return Finding::done("");
    }
    let verdict = readiness::evaluate(mirror, None, &readiness::VerdictInputs::default());
    let mut finding = Finding::new(SyncState::InSync, format!("node {}: its pod is not Ready", target.key.node));
    finding.note(&verdict.message);
    finding.readiness = if verdict.readiness == Readiness::Failed { Readiness::Failed } else { Readiness::Progressing };
    finding
}

fn report_missing(input: &RolloutInput, assessment: &mut Assessment) {
    assessment.finding = Finding::new(SyncState::Missing, "");
    if !input.options.writes() {
        assessment.finding.hold = Some(Hold::Mode);
    }
    let name = &assessment.target.key.name;
    assessment.set_message(format!("it has no static pod {name}, or its kubelet has not mirrored that"));
}

/// Reports that the pod differs, and asks for a change if the mode and the gate allow one.
fn report_difference(input: &RolloutInput, assessment: &mut Assessment, cause: Cause) {
    let options = input.options;
    if cause == Cause::Removal && orphans_changes(options, input.config) {
        assessment.finding = Finding::pending("");
        return;
    }
    let may_write = options.mode == Mode::Enforce || (options.mode == Mode::Apply && cause != Cause::Drift);
    // An edit that is about to be written is not drift.
    let is_drift = cause == Cause::Drift || (cause == Cause::Edit && !may_write);
    assessment.finding.sync = if is_drift { SyncState::Drifted } else { SyncState::Pending };
    if may_write {
        assessment.finding.readiness = Readiness::Progressing;
        match input.gate {
            Some(gate) if cause != Cause::Drift => assessment.hold_back(gate),
            _ => assessment.wanted_change = Some(cause),
        }
        return;
    }
    let (hold, message) = match cause {
        Cause::Removal if options.claims() => (Hold::Pause, "no longer listed; a pause holds back undoing its changes"),
        Cause::Removal => (Hold::Unlisted, "no longer listed; Observe mode does not undo its changes"),
        Cause::Edit if options.claims() => (Hold::Pause, "a pause holds back its change"),
        _ => {
            assessment.finding.hold = Some(Hold::Mode);
            return;
        }
    };
    assessment.finding.hold = Some(hold);
    assessment.set_message(message);
}

/// Returns a message if another config has set one of these fields or flags in the same file.
fn find_conflict(input: &RolloutInput, board: &Board, key: &StaticPodKey, changes: &Undo) -> Option<String> {
    board.records.iter().find_map(|record| {
        let other = &record.key;
        let is_same_file = other.node == key.node && other.is_same_pod(key);
        if !is_same_file || other.config == key.config || input.gone_configs.contains(&other.config) {
            return None;
        }
        let shared = changes.overlap(&record.undo)?;
        Some(format!("{shared} is set by the DesiredConfig {}", other.config))
    })
}

/// Returns whether the mirror pod comes from the very file that the agent last reported to be as ordered.
fn is_file_known_to_be_right(target: &StaticPodTarget, file_record: Option<&FileRecord>) -> bool {
    let Some(live_hash) = target.mirror.as_ref().and_then(config_hash) else { return false };
    file_record.is_some_and(|record| record.config_hash.as_deref() == Some(live_hash))
}
