//! The operator's bookkeeping on the board: it closes finished orders, and drops records that are out of date.

use std::time::Duration;

use super::{
    agent_action::ORDER_START_TIMEOUT,
    board::{AgentReport, Board, FailedOrder, FileRecord, Order, OrderStep},
    entries::entry_digests,
    input::{RolloutInput, orphans_changes},
    target::StaticPodTarget,
};
use crate::{
    api::{Mode, StaticPod},
    model::{AppliedChange, Cause, Verb},
    plan::patch::Undo,
};

/// How long an agent has to answer an order.
const AGENT_ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a config has to close its own finished order, and so to report the change, before another config does.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns for how long the order may stay at its present step before this config takes it off the board. An order that
/// an agent is carrying out is never taken off.
pub(super) fn order_timeout(board: &Board, config: &str) -> Option<Duration> {
    let is_own_order = board.order.as_ref()?.key.config == config;
    match board.step() {
        None => Some(AGENT_ANSWER_TIMEOUT),
        Some(OrderStep::Waiting) => Some(ORDER_START_TIMEOUT),
        Some(OrderStep::Trying | OrderStep::Recovering) => None,
        Some(_) if is_own_order => Some(Duration::ZERO),
        Some(_) => Some(CLOSE_TIMEOUT),
    }
}

/// Takes the order off the board if it has finished or timed out, or if its node is gone. Returns the change that it
/// made, if it is this config's order.
pub(super) fn close_order(
    input: &RolloutInput,
    board: &mut Board,
    config: &str,
    time_at_step: Duration,
) -> Option<AppliedChange> {
    let is_over = order_timeout(board, config).is_some_and(|timeout| time_at_step >= timeout);
    let order = board.order.take_if(|order| is_over || input.gone_nodes.contains(&order.key.node))?;
    let Some(report) = board.report.take() else {
        // The agent never answered. If it is alive, it registers again.
        board.agents.remove(&order.key.node);
        return None;
    };
    let changed_own_file = report.step == OrderStep::Changed && order.key.config == config;
    let mut record = match board.record_for(&order.key) {
        Some(record) => record.clone(),
        None => FileRecord { key: order.key.clone(), ..FileRecord::default() },
    };
    record_result(input, &mut record, &order, report);
    board.records.retain(|other| other.key != order.key);
    board.records.push(record);
    changed_own_file.then(|| applied_change(order))
}

fn applied_change(order: Order) -> AppliedChange {
    let (verb, cause) = if order.entries.is_empty() {
        (Verb::Unpatched, Cause::Removal)
    } else if order.is_correction {
        (Verb::Patched, Cause::Drift)
    } else {
        (Verb::Patched, Cause::Edit)
    };
    AppliedChange { api_version: "v1".into(), key: order.key.mirror_key(), verb, cause, drift: order.drift.into() }
}

/// Updates the file's record with the agent's last report on the order.
fn record_result(input: &RolloutInput, record: &mut FileRecord, order: &Order, report: AgentReport) {
    let failure = |message| FailedOrder {
        entry_digests: entry_digests(&order.entries),
        message,
        requested_at: order.requested_at.clone(),
        ..FailedOrder::default()
    };
    match report.step {
        OrderStep::Changed | OrderStep::Unchanged => {
            *record = FileRecord {
                key: order.key.clone(),
                entry_digests: entry_digests(&order.entries),
                selectors: order.entries.iter().map(|entry| entry.node_selector.clone()).collect(),
                undo: report.undo,
                config_hash: report.config_hash,
                failure: None,
                keeps_drift: false,
            };
        }
        OrderStep::Restored => record.failure = Some(failure(report.message)),
        OrderStep::Refused => {
            let earlier_refusals = record.failure.as_ref().map_or(0, |earlier| earlier.refusals);
            let backoff = Duration::from_secs(5 << earlier_refusals.min(6));
            record.failure = Some(FailedOrder {
                retry_at: input.options.now.checked_add(backoff).ok(),
                refusals: earlier_refusals.saturating_add(1),
                ..failure(report.message)
            });
        }
        OrderStep::Waiting | OrderStep::Trying | OrderStep::Recovering | OrderStep::Superseded => {}
    }
}

/// Removes the agents of deleted nodes, the config's failures that no longer apply, and its records that are then
/// empty.
pub(super) fn drop_outdated_records(input: &RolloutInput, board: &mut Board, config: &str, entries: &[StaticPod]) {
    board.agents.retain(|node| !input.gone_nodes.contains(node));
    board.records.retain_mut(|record| {
        if record.key.config != config {
            return true;
        }
        if input.gone_nodes.contains(&record.key.node) {
            *record = FileRecord { key: record.key.clone(), failure: record.failure.take(), ..FileRecord::default() };
        }
        let listed_target = input.targets.iter().find(|target| target.key == record.key && target.is_listed());
        if listed_target.is_none() && orphans_changes(input.options, input.config) {
            record.undo = Undo::default();
        }
        if !failure_still_applies(input, record, listed_target, entries) {
            record.failure = None;
        }
        record.has_changes() || record.failure.is_some() || listed_target.is_some()
    });
}

/// Tells the agents whether the config corrects drift. Returns whether that has changed the board.
pub(super) fn note_mode(input: &RolloutInput, board: &mut Board, config: &str) -> bool {
    let mut has_changed = false;
    for record in board.records.iter_mut().filter(|record| record.key.config == config) {
        let keeps_drift = record.has_changes() && input.options.mode != Mode::Enforce;
        has_changed |= std::mem::replace(&mut record.keeps_drift, keeps_drift) != keeps_drift;
    }
    has_changed
}

fn failure_still_applies(
    input: &RolloutInput,
    record: &FileRecord,
    listed_target: Option<&StaticPodTarget>,
    entries: &[StaticPod],
) -> bool {
    let Some(failure) = &record.failure else { return false };
    let requested_at = &input.config.reconcile_requested_at;
    if requested_at.is_some() && *requested_at != failure.requested_at {
        return false;
    }
    match listed_target {
        Some(target) => target.entry_digests == failure.entry_digests,
        // The failed order was an undo.
        None if failure.entry_digests.is_empty() => record.has_changes(),
        // Entries that broke a node stay blocked after that node has left the selector.
        None => {
            let listed = entry_digests(entries);
            failure.broke_the_pod() && failure.entry_digests.iter().all(|digest| listed.contains(digest))
        }
    }
}
