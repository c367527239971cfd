//! Decides what to report of a config's static pods, and which node changes next.

use std::time::Duration;

use serde_json::Value;

use super::{
    assess::{Assessment, assess},
    blockers,
    board::Board,
    bookkeeping,
    cache::RolloutCache,
    input::{ActingAs, RolloutInput, inventory_entry},
    mirror::{DiffMirror, diff_mirror, dry_run_body},
    orders, read_only,
};
use crate::{
    api::StaticPod,
    model::{Findings, Outcome, Stall},
};

/// How soon the next pass comes when an order waits for its inventory entry to be stored.
const INVENTORY_RETRY_DELAY: Duration = Duration::from_millis(200);

/// The result of [`decide`].
pub enum RolloutDecision {
    /// A question for the server: is the pod `after` valid, provided that `before` is? The caller puts the answer into
    /// [`RolloutCache::dry_run_rejections`] under `entry_digests`, and decides again.
    DryRun { entry_digests: Vec<String>, before: Value, after: Value },
    /// The findings are true once the board has `board_data`, if there is any.
    Done { board_data: Option<Value>, findings: Findings },
}

/// Decides on all of a config's static pods. `entries` is empty for a config that is being deleted.
pub fn decide(input: &RolloutInput, entries: &[StaticPod], cache: &mut RolloutCache) -> RolloutDecision {
    decide_with(input, entries, cache, diff_mirror)
}

/// Does the work of [`decide`]. The comparison is a parameter so that the simulation can memoize it.
pub(super) fn decide_with(
    input: &RolloutInput,
    entries: &[StaticPod],
    cache: &mut RolloutCache,
    diff: DiffMirror,
) -> RolloutDecision {
    let config = &input.config.id().to_string();
    let mut findings = Findings::default();
    let empty_board = Board::default();
    let stored_board = input.board.unwrap_or(&empty_board);
    let mut board = stored_board.clone();
    let time_at_step = cache.time_at_step(&board, input.now);
    let applied_change = bookkeeping::close_order(input, &mut board, config, time_at_step);
    bookkeeping::drop_outdated_records(input, &mut board, config, entries);
    bookkeeping::note_mode(input, &mut board, config);

    let targets = input.targets.iter().filter(|target| !input.gone_nodes.contains(&target.key.node));
    let mut assessments: Vec<_> = targets.filter_map(|target| assess(input, &board, target, diff)).collect();
    if input.acting_as == ActingAs::Observer {
        return RolloutDecision::Done {
            board_data: None,
            findings: read_only::service_account_findings(input, entries, assessments),
        };
    }
    findings.retry_by(blockers::block_known_failures(input, &board, &mut assessments));
    if let Some(question) = check_dry_runs(cache, &mut assessments) {
        return question;
    }
    if input.acting_as == ActingAs::Preview {
        return RolloutDecision::Done { board_data: None, findings: read_only::preview_findings(assessments) };
    }

    // Agents can register only once the board exists.
    let must_create_board = input.board.is_none() && assessments.iter().any(Assessment::wants_change);
    for assessment in assessments.iter_mut().filter(|assessment| assessment.wants_change()) {
        findings.retry_by(blockers::block_until_possible(input, &board, cache, assessment));
    }
    let has_withdrawn = orders::withdraw_if_unwanted(&mut board, config, &assessments);
    let has_removed_order = stored_board.order.is_some() && board.order.is_none();
    let mut has_new_order = false;
    if board.order.is_none()
        && let Some(next) = assessments.iter().find(|assessment| assessment.wants_change())
    {
        // The inventory entry must be stored first. It is what makes a later pass undo the change, when the spec no
        // longer lists the pod.
        let stored_entry = input.config.status.as_ref().and_then(|stored| inventory_entry(stored, &next.record.key));
        if stored_entry.is_some() {
            board.order = Some(orders::new_order(input, &board, next));
            has_new_order = true;
        } else {
            findings.retry_by(Some(input.now + INVENTORY_RETRY_DELAY));
        }
    }
    for assessment in &mut assessments {
        orders::describe_progress(&board, assessment);
    }
    if waits_for_the_order(&board, &assessments) {
        let time_at_step = cache.time_at_step(&board, input.now);
        let timeout = bookkeeping::order_timeout(&board, config);
        findings.retry_by(timeout.map(|timeout| input.now + timeout.saturating_sub(time_at_step)));
    }

    findings.outcomes =
        assessments.into_iter().map(|assessment| Outcome::new(assessment.record, assessment.finding)).collect();
    let has_changed = has_removed_order
        || has_new_order
        || board.records != stored_board.records
        || board.agents != stored_board.agents;
    let needs_write = has_changed || must_create_board;
    let may_write_board = input.options.writes() || has_withdrawn;
    if !may_write_board {
        // A config that has stopped writing still says so, and changes nothing else.
        let mut noted = stored_board.clone();
        let board_data = bookkeeping::note_mode(input, &mut noted, config).then(|| noted.data());
        return RolloutDecision::Done { board_data, findings };
    }
    if !needs_write {
        return RolloutDecision::Done { board_data: None, findings };
    }
    findings.applied_changes.extend(applied_change);
    RolloutDecision::Done { board_data: Some(board.data()), findings }
}

/// Fails each change that the server has rejected in a dry run. Returns the question for the first change that has not
/// had its dry run.
fn check_dry_runs(cache: &RolloutCache, assessments: &mut [Assessment]) -> Option<RolloutDecision> {
    for assessment in assessments {
        let target = assessment.target;
        if !assessment.wants_change() || !target.is_listed() {
            continue;
        }
        match cache.dry_run_rejections.get(&target.entry_digests) {
            Some(Some(reason)) => {
                assessment.fail(Stall::InvalidManifest, format!("the result would be no valid Pod: {reason}"));
            }
            Some(None) => {}
            None => {
                if let (Some(before), Some(after)) = (&target.mirror, &assessment.patched_mirror) {
                    return Some(RolloutDecision::DryRun {
                        entry_digests: target.entry_digests.clone(),
                        before: dry_run_body(before),
                        after: dry_run_body(after),
                    });
                }
            }
        }
    }
    None
}

/// Returns whether the board's order is for one of these pods, or one of them waits for the board to be free.
fn waits_for_the_order(board: &Board, assessments: &[Assessment]) -> bool {
    assessments.iter().any(|assessment| assessment.wants_change() || board.order_for(&assessment.target.key).is_some())
}
