//! The reasons for which a file that should change is not ordered, or not yet.

use std::time::{Duration, Instant};

use super::{
    assess::Assessment,
    board::{Board, FailedOrder, StaticPodKey},
    cache::RolloutCache,
    input::{RolloutInput, inventory_entry},
    mirror::is_ready,
    target::StaticPodTarget,
};
use crate::{
    api::SyncState,
    model::{Cause, Hold, Stall, earlier},
};

/// How long an agent has to register on the board before the config is Stalled.
const AGENT_REGISTRATION_TIMEOUT: Duration = Duration::from_secs(8);

/// Cancels each change that has failed before, or that conflicts with another config on any node. Returns when the
/// first refused change may be ordered again.
pub(super) fn block_known_failures(
    input: &RolloutInput,
    board: &Board,
    assessments: &mut [Assessment],
) -> Option<Instant> {
    let conflicting = assessments.iter().filter(|assessment| assessment.finding.stalls(Stall::Conflict));
    let conflicts: Vec<_> = conflicting.map(|assessment| &assessment.target.key).collect();
    let mut retry = None;
    for assessment in assessments {
        let target = assessment.target;
        let own_failure = board.failure_for(&target.key);
        let broke_here = input.options.writes() && own_failure.is_some_and(FailedOrder::broke_the_pod);
        if !assessment.wants_change() && !broke_here {
            continue;
        }
        if let Some((broken, failure)) = find_breakage(board, target) {
            report_breakage(input, assessment, broken, failure);
        } else if let Some(conflict) = conflicts.iter().find(|conflict| conflict.is_same_pod(&target.key)) {
            assessment.hold_back(format!("not tried, because of the conflict on node {}", conflict.node));
        } else if let Some(refusal) = own_failure {
            retry = earlier(retry, report_refusal(input, assessment, refusal));
        }
    }
    retry
}

/// Finds a node on which one of the target's entries, or the same undo, has broken this pod.
fn find_breakage<'a>(board: &'a Board, target: &StaticPodTarget) -> Option<(&'a StaticPodKey, &'a FailedOrder)> {
    board.records.iter().find_map(|record| {
        let failure = record.failure.as_ref()?;
        let is_same_patch = record.key.config == target.key.config && record.key.is_same_pod(&target.key);
        let shares_entries = failure.entry_digests == target.entry_digests
            || failure.entry_digests.iter().any(|digest| target.entry_digests.contains(digest));
        (is_same_patch && shares_entries && failure.broke_the_pod()).then_some((&record.key, failure))
    })
}

/// Cancels a change that broke the pod at `broken`. That node reports the failure. The other nodes do so only if it is
/// no longer a target with those entries.
fn report_breakage(input: &RolloutInput, assessment: &mut Assessment, broken: &StaticPodKey, failure: &FailedOrder) {
    let advice = "It is not tried again, on any node, until it changes or `desiredconfig reconcile` is run";
    let FailedOrder { message, entry_digests, .. } = failure;
    let reports_it = |target: &StaticPodTarget| target.key == *broken && target.entry_digests == *entry_digests;
    if assessment.target.key == *broken {
        assessment.fail(Stall::ObjectFailed, format!("{message}. {advice}"));
    } else if input.targets.iter().any(reports_it) {
        assessment.hold_back(format!("not tried, because it failed on node {}", broken.node));
    } else {
        assessment.fail(Stall::ObjectFailed, format!("it failed on node {}: {message}. {advice}", broken.node));
    }
}

/// Reports that the agent refused the last order. Cancels the change during the backoff, and returns when that ends.
fn report_refusal(input: &RolloutInput, assessment: &mut Assessment, refusal: &FailedOrder) -> Option<Instant> {
    let wanted_change = assessment.wanted_change;
    assessment.fail(Stall::ObjectFailed, format!("its agent left the file alone: {}", refusal.message));
    match refusal.retry_at.map(|retry_at| retry_at.duration_since(input.options.now)) {
        Some(time_left) if time_left.is_positive() => Some(input.now + time_left.unsigned_abs()),
        _ => {
            assessment.wanted_change = wanted_change;
            None
        }
    }
}

/// Returns the targets on other nodes whose pods must be Ready while this one changes. A target that the config no
/// longer lists holds back no edit, so that a dead node can be taken out of the selector.
pub(super) fn peers<'a>(
    all: &'a [StaticPodTarget],
    target: &'a StaticPodTarget,
) -> impl Iterator<Item = &'a StaticPodTarget> {
    all.iter().filter(move |other| {
        let is_on_another_node = other.key.node != target.key.node;
        let may_hold_back = other.is_listed() || !target.is_listed();
        let should_run = other.mirror.is_some() || (other.is_selected && other.key.is_same_pod(&target.key));
        is_on_another_node && may_hold_back && should_run
    })
}

/// Returns whether the file may change although its pod is down. Usually it may not, since an installer may be at work
/// on it. The exception is a file with changes that the config no longer wants, which may be why the pod is down.
pub(super) fn may_change_while_down(board: &Board, target: &StaticPodTarget) -> bool {
    let record = board.record_for(&target.key);
    record.is_some_and(|record| record.has_changes() && record.entry_digests != target.entry_digests)
}

/// Cancels the change while its node has no agent, corrections back off, or a pod is down. Returns when to decide
/// again, if time alone can change the result.
pub(super) fn block_until_possible(
    input: &RolloutInput,
    board: &Board,
    cache: &mut RolloutCache,
    assessment: &mut Assessment,
) -> Option<Instant> {
    let target = assessment.target;
    if !board.agents.contains(&target.key.node) {
        return report_missing_agent(input, cache, assessment);
    }
    cache.no_agent_since.remove(&target.key);

    let may_back_off = assessment.wanted_change == Some(Cause::Drift) && !input.options.forced;
    if may_back_off
        && let Some(backoff) = cache.backoffs.get(&target.key)
        && let Some(until) = backoff.paused_until(input.now)
    {
        assessment.finding.hold = Some(Hold::Contested);
        assessment.hold_back("corrections back off, because its file keeps being rewritten");
        return Some(until);
    }

    if let Some(message) = find_pod_to_wait_for(input, board, target) {
        assessment.wanted_change = None;
        // The message of a refusal stays until the refusal is over.
        if assessment.finding.severity.is_none() {
            assessment.set_message(message);
        }
    }
    None
}

/// Waits for the agent to register, and stalls the config if it does not. Returns when the wait ends.
fn report_missing_agent(
    input: &RolloutInput,
    cache: &mut RolloutCache,
    assessment: &mut Assessment,
) -> Option<Instant> {
    let message = "no agent runs there to change the file; the chart installs one with agent.enabled=true";
    let missing_since = *cache.no_agent_since.entry(assessment.target.key.clone()).or_insert(input.now);
    let deadline = missing_since + AGENT_REGISTRATION_TIMEOUT;
    // A restart loses the cache. A pod that had already failed with this very spec does not wait again, or the config
    // would stop being Stalled for a moment. While there is no board, no agent has had a chance to register.
    let has_failed_before = input.board.is_some()
        && input.previous.observed_generation == input.config.generation
        && inventory_entry(input.previous, &assessment.record.key).is_some_and(|entry| entry.sync == SyncState::Failed);
    if has_failed_before || deadline <= input.now {
        assessment.fail(Stall::ObjectFailed, message);
        return None;
    }
    assessment.hold_back(message);
    Some(deadline)
}

/// Returns a message if the change has to wait for the target's own pod, or for a peer, to become Ready.
fn find_pod_to_wait_for(input: &RolloutInput, board: &Board, target: &StaticPodTarget) -> Option<String> {
    let is_down = |target: &StaticPodTarget| !target.mirror.as_ref().is_some_and(is_ready);
    if is_down(target) && !may_change_while_down(board, target) {
        return Some("waiting for its pod to be Ready before the file is changed".to_owned());
    }
    let peer = peers(input.targets, target).find(|peer| is_down(peer))?;
    let state = if peer.mirror.is_some() { "not Ready" } else { "missing" };
    Some(format!("waiting, because {} on node {} is {state}", peer.key.name, peer.key.node))
}
