//! The agent's decision to put changes back, without an order, into a file that has lost them and whose pod is down.
//!
//! The operator corrects drift only once an installer's pod is Ready. A pod that needs one of the lost flags never is, and
//! if it is the only API server, no order could arrive. The pod is down already, so a repair waits for no other node.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    board::{Board, FileRecord, StaticPodKey},
    edit::AppliedEdit,
    file::PodFile,
    mirror::{config_hash, is_ready},
    trial::{REPAIR_ID, Trial, TrialPhase},
};
use crate::plan::patch::Undo;

/// What the agent knows of the rewritten file's pod.
#[derive(Clone, Copy)]
pub enum PodState<'a> {
    /// The mirror pod, if there is one.
    Seen(Option<&'a Value>),
    /// No API server has answered for this long.
    Unreachable(Duration),
}

pub struct RepairInput<'a> {
    pub file: &'a PodFile,
    /// The time since the file last changed.
    pub file_age: Duration,
    /// The changes to this file of each config that enforces them.
    pub edits: &'a [(StaticPodKey, AppliedEdit)],
    pub pod: PodState<'a>,
    /// The agent's `--recover-after`.
    pub recover_after: Duration,
    /// When a trial that starts now would time out.
    pub deadline: Timestamp,
}

pub struct Repair {
    pub trial: Trial,
    /// These replace the edits that the agent has on record, so that an undo goes back to the installer's new values.
    pub edits: Vec<(StaticPodKey, AppliedEdit)>,
}

/// Returns how long a pod gets to start by itself.
pub fn start_time(recover_after: Duration) -> Duration {
    recover_after / 4
}

/// Returns the files on this node, and their configs, whose changes are to be put back if they are lost.
pub fn enforced_files(board: &Board, node: &str) -> Vec<StaticPodKey> {
    let is_enforced = |record: &&FileRecord| record.key.node == node && record.has_changes() && !record.keeps_drift;
    board.records.iter().filter(is_enforced).map(|record| record.key.clone()).collect()
}

impl AppliedEdit {
    /// Whether something has taken any of these changes out of the file.
    pub fn is_lost_from(&self, file: &PodFile) -> bool {
        self.undo.still_applied(&self.written_pod, &file.pod) != self.undo
    }
}

/// Returns `None` if the file is to stay as it is for now.
pub fn plan_repair(input: &RepairInput) -> Option<Repair> {
    let RepairInput { file, file_age, recover_after, .. } = *input;
    let start_time = start_time(recover_after);
    let (is_down, mirror) = match input.pod {
        PodState::Seen(mirror) => (!mirror.is_some_and(is_ready), mirror),
        // Only a rewrite shortly before the outage can be its cause. A later one is somebody's attempt to end it.
        PodState::Unreachable(outage) => {
            let is_cause = outage <= file_age + start_time && file_age <= outage + recover_after;
            (is_cause && outage >= start_time, None)
        }
    };
    if !is_down || file_age < start_time {
        return None;
    }

    let mut pod = file.pod.clone();
    let mut edits = Vec::new();
    for (key, edit) in input.edits.iter().filter(|(_, edit)| edit.is_lost_from(file)) {
        let mut without_edit = file.pod.clone();
        edit.undo.still_applied(&edit.written_pod, &file.pod).revert(&mut without_edit);
        edit.undo.redo(&edit.written_pod, &mut pod);
        let undo = edit.undo.reverting_to(&without_edit);
        edits.push((key.clone(), AppliedEdit { undo, written_pod: pod.clone(), original_text: file.text.clone() }));
    }
    if pod == file.pod {
        return None;
    }
    let (key, first_edit) = edits.first()?;
    let trial = Trial {
        order_id: REPAIR_ID.to_owned(),
        key: key.clone(),
        before: file.clone(),
        after: file.with_pod(pod),
        applied_edit: Some(first_edit.clone()),
        earlier_undo: Undo::default(),
        earlier_config_hash: mirror.and_then(config_hash).map(str::to_owned),
        mutated_paths: Vec::new(),
        phase: TrialPhase::Trying,
        deadline: input.deadline,
    };
    Some(Repair { trial, edits })
}
