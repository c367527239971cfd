//! What the operator remembers of a config's static pods between passes.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{
    board::{Board, OrderStep, StaticPodKey},
    input::RolloutInput,
};
use crate::{
    model::{AppliedChange, Cause},
    plan::pacing::CorrectionBackoff,
};

/// What earlier passes saw. A restart loses it, which costs some waiting and nothing else.
#[derive(Default)]
pub struct RolloutCache {
    /// The result of each dry run, by the digests of its entries: the server's reason if it rejected the pod.
    pub dry_run_rejections: HashMap<Vec<String>, Option<String>>,
    pub(super) backoffs: HashMap<StaticPodKey, CorrectionBackoff>,
    pub(super) no_agent_since: HashMap<StaticPodKey, Instant>,
    last_seen_step: Option<SeenStep>,
}

/// An order's step, and when a pass first saw the order at that step.
struct SeenStep {
    order_id: Option<String>,
    step: Option<OrderStep>,
    since: Instant,
}

impl RolloutCache {
    /// Returns for how long the board's order has been at its present step. Only this process's clock is used, so a
    /// node's wrong clock has no effect.
    pub(super) fn time_at_step(&mut self, board: &Board, now: Instant) -> Duration {
        let order_id = board.order.as_ref().map(|order| &order.id);
        if let Some(seen) = &self.last_seen_step
            && seen.order_id.as_ref() == order_id
            && seen.step == board.step()
        {
            return now.duration_since(seen.since);
        }
        self.last_seen_step = Some(SeenStep { order_id: order_id.cloned(), step: board.step(), since: now });
        Duration::ZERO
    }

    /// Counts the corrections among these changes towards the backoff. Call it once the board has been written.
    pub fn record_corrections(&mut self, input: &RolloutInput, applied_changes: &[AppliedChange], now: Instant) {
        for correction in applied_changes.iter().filter(|change| change.cause == Cause::Drift) {
            for target in input.targets.iter().filter(|target| target.key.mirror_key() == correction.key) {
                self.backoffs.entry(target.key.clone()).or_default().record(now);
            }
        }
    }
}
