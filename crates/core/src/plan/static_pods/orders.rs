//! The operator's side of an open order: it gives one, withdraws one, and reports on its progress.

use super::{
    assess::Assessment,
    blockers,
    board::{Board, FileRecord, Order, OrderStep},
    entries::entry_digests,
    input::RolloutInput,
};
use crate::{
    api::{Drift, SyncState},
    model::{
        Cause, Finding, Stall,
        hash::{digest, hash},
    },
};

/// The limit on the drift that an order carries.
const MAX_DRIFT_BYTES: usize = 32 << 10;

/// Returns the order for the change that the assessment wants.
pub(super) fn new_order(input: &RolloutInput, board: &Board, assessment: &Assessment) -> Order {
    let target = assessment.target;
    let peers = blockers::peers(input.targets, target).map(|peer| peer.key.mirror_key());
    let is_correction = assessment.wanted_change == Some(Cause::Drift);
    Order {
        id: digest(&[&input.options.owner.uid, &target.key.mirror_key().name, &input.options.now.to_string()]),
        key: target.key.clone(),
        entries: target.entries.clone(),
        ignore: target.ignore.paths.iter().map(ToString::to_string).collect(),
        peers: peers.map(|key| (key.namespace.to_string(), key.name.to_string())).collect(),
        even_if_down: blockers::may_change_while_down(board, target),
        forget_earlier_edit: !board.record_for(&target.key).is_some_and(FileRecord::has_changes),
        is_correction,
        drift: if is_correction { truncate_drift(&assessment.finding.drift) } else { Vec::new() },
        requested_at: input.config.reconcile_requested_at.clone(),
    }
}

fn truncate_drift(drift: &[Drift]) -> Vec<Drift> {
    let mut kept = Vec::new();
    let mut bytes = 0;
    for difference in drift {
        bytes += difference.path.len();
        bytes += difference.live.iter().chain(&difference.desired).map(String::len).sum::<usize>();
        if bytes >= MAX_DRIFT_BYTES {
            break;
        }
        kept.push(difference.clone());
    }
    kept
}

/// Takes back this config's order if it is no longer wanted and its agent has not started. Returns whether it did.
pub(super) fn withdraw_if_unwanted(board: &mut Board, config: &str, assessments: &[Assessment]) -> bool {
    let Some(order) = &board.order else { return false };
    let has_started = !matches!(board.step(), None | Some(OrderStep::Waiting));
    if has_started || order.key.config != config {
        return false;
    }
    let is_wanted = assessments.iter().any(|assessment| {
        assessment.wants_change()
            && assessment.target.key == order.key
            && assessment.target.entry_digests == entry_digests(&order.entries)
    });
    if is_wanted {
        return false;
    }
    board.order = None;
    board.report = None;
    true
}

/// Puts what the board's order means for this pod into its finding.
pub(super) fn describe_progress(board: &Board, assessment: &mut Assessment) {
    let own_order = board.order_for(&assessment.target.key);
    if let (Some(order), Some(report)) = (own_order, &board.report)
        && report.step != OrderStep::Waiting
    {
        // While the agent is at work the mirror pod proves nothing, so the report replaces the finding.
        let sync = if order.is_correction { SyncState::Drifted } else { SyncState::Pending };
        assessment.finding =
            Finding { drift: order.drift.clone().into(), progress: hash(&order.id), ..Finding::new(sync, "") };
        match report.step {
            OrderStep::Recovering => assessment.fail(Stall::ObjectFailed, &report.message),
            _ => assessment.set_message(&report.message),
        }
        return;
    }
    if !assessment.wants_change() || assessment.finding.severity.is_some() {
        return;
    }
    match (&board.order, &board.report) {
        (None, _) => assessment.set_message("waiting for its turn"),
        (Some(other), _) if own_order.is_none() => {
            assessment.set_message(format!("waiting for its turn, after node {}", other.key.node));
        }
        (Some(_), None) => assessment.set_message("waiting for its agent to answer"),
        (Some(_), Some(report)) => assessment.set_message(&report.message),
    }
}
