//! All that is known when the operator decides on a config's static pods.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{
    board::{Board, Place},
    site::Site,
};
use crate::{
    api::{Entry, Policy, Role, Status},
    compare::KindSchema,
    model::{Config, Error, Finding, ObjectKey, Outcome, Stall, hash::hash},
    plan::{options::ReconcileOptions, pacing::Contest},
};

/// As whom a pass deals with static pods.
#[derive(Clone, Copy, PartialEq)]
pub enum Authority {
    Operator,
    /// Says what the operator would order, on all nodes at once.
    Preview,
    /// The config acts as a ServiceAccount, which may only look.
    Account,
}

/// For a config that would write as a ServiceAccount.
pub fn refusal() -> Error {
    let message = "staticPods: writing them is root on their nodes, so the config must act as the operator itself: in \
                   a trusted namespace, with no serviceAccountName. Or set mode: Observe";
    Error::new(Stall::Forbidden, message)
}

/// Whether the changes of an entry that goes stay in their files, as those of a patch do.
pub fn orphans(options: &ReconcileOptions, config: &Config) -> bool {
    let policy = if config.is_deleted { options.spec.deletion_policy } else { options.spec.prune_policy };
    options.writes() && policy == Policy::Orphan
}

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub config: &'a Config,
    pub previous: &'a Status,
    pub authority: Authority,
    /// Why an edit or a removal has to wait.
    pub gate: Option<&'a str>,
    /// `None` until the first config has something to order.
    pub board: Option<&'a Board>,
    pub sites: &'a [Site],
    /// Of the nodes that the board names, those that no longer exist.
    pub gone_nodes: &'a [String],
    /// The same of its configs.
    pub gone_configs: &'a [String],
    /// That of a Pod.
    pub kind: &'a KindSchema,
    pub now: Instant,
}

/// What earlier passes saw. A restart loses it, which costs some waiting and nothing else.
#[derive(Default)]
pub struct Recall {
    /// What the server said of each content in a dry run.
    pub objections: HashMap<Vec<String>, Option<String>>,
    pub(super) contests: HashMap<Place, Contest>,
    pub(super) agentless_since: HashMap<Place, Instant>,
    /// The order and its report, and since when they have been so.
    seen: Option<(u64, Instant)>,
}

impl Recall {
    /// For how long nothing has come of the order. No other machine's clock has a say in it.
    pub(super) fn silence(&mut self, board: &Board, now: Instant) -> Duration {
        let state = hash((board.order.as_ref().map(|order| &order.id), board.step().map(|step| step as u8)));
        let since = self.seen.filter(|(known, _)| *known == state).map_or(now, |(_, since)| since);
        self.seen = Some((state, since));
        now.duration_since(since)
    }
}

pub(super) fn entries(status: &Status) -> impl Iterator<Item = &Entry> {
    status.resources.iter().filter(|entry| entry.role == Some(Role::StaticPod))
}

pub(super) fn entry<'a>(status: &'a Status, key: &ObjectKey) -> Option<&'a Entry> {
    entries(status).find(|entry| key.is_of(entry))
}

/// For a pass that can't look at them. They stay in the inventory.
pub fn unchecked(previous: &Status) -> impl Iterator<Item = Outcome> {
    entries(previous).map(|entry| Outcome::new(entry.into(), Finding::pending("not checked")))
}
