//! All that the operator knows when it decides on a config's static pods.

use std::time::Instant;

use super::{board::Board, target::StaticPodTarget};
use crate::{
    api::{Entry, Policy, Role, Status},
    compare::KindSchema,
    model::{Config, Finding, ObjectKey, Outcome},
    plan::options::ReconcileOptions,
};

/// The identity with which a pass deals with static pods.
#[derive(Clone, Copy, PartialEq)]
pub enum ActingAs {
    /// The operator itself, which may give orders.
    Operator,
    /// A preview, which says what the operator would order, for all nodes at once.
    Preview,
    /// The config's ServiceAccount, or the user of another cluster's kubeconfig. Neither reads the board or gives orders.
    Observer,
}

/// The input of [`decide`](super::decide).
#[derive(Clone, Copy)]
pub struct RolloutInput<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub config: &'a Config,
    /// The status that the last pass left.
    pub previous: &'a Status,
    pub acting_as: ActingAs,
    /// Why an edit or a removal has to wait, if it has to.
    pub gate: Option<&'a str>,
    /// The board does not exist until the first config has something to order.
    pub board: Option<&'a Board>,
    pub targets: &'a [StaticPodTarget],
    /// The nodes that the board names and that no longer exist.
    pub gone_nodes: &'a [String],
    /// The configs that the board names and that no longer exist.
    pub gone_configs: &'a [String],
    pub pod_schema: &'a KindSchema,
    pub now: Instant,
}

/// Returns whether the changes of a removed entry stay in their files. The same policies decide that for a patch.
pub fn orphans_changes(options: &ReconcileOptions, config: &Config) -> bool {
    let policy = if config.is_deleted { options.spec.deletion_policy } else { options.spec.prune_policy };
    options.writes() && policy == Policy::Orphan
}

/// Returns the inventory's entries for static pods.
pub(super) fn inventory_entries(status: &Status) -> impl Iterator<Item = &Entry> {
    status.resources.iter().filter(|entry| entry.role == Some(Role::StaticPod))
}

pub(super) fn inventory_entry<'a>(status: &'a Status, mirror_key: &ObjectKey) -> Option<&'a Entry> {
    inventory_entries(status).find(|entry| mirror_key.is_of(entry))
}

/// Returns the outcomes that keep the static pods in the inventory when a pass cannot check them.
pub fn unchecked_outcomes(previous: &Status) -> impl Iterator<Item = Outcome> {
    inventory_entries(previous).map(|entry| Outcome::new(entry.into(), Finding::pending("not checked")))
}
