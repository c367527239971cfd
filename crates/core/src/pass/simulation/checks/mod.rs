//! What must hold. The checks go by what people asked for and by what happened, never by the plan's own reasoning.
//!
//! Each `on_…` function is called when that thing happens, in any scenario. A scenario calls the others itself.

mod approval;
mod hooks;
mod intentions;
mod leftovers;
mod removal;
mod rest;
mod stages;
mod status;

use std::sync::Arc;

pub use approval::on_approval;
pub use hooks::{HookRun, assert_hooks_in_order, count_hook_runs, hook_runs};
pub use intentions::{Intentions, note_intentions, on_requested_rollback, on_stored_status};
pub use leftovers::{
    on_config_gone, on_created_by_person, on_lost_status, on_refused_handover, on_refused_snapshot_delete, on_write,
};
pub use removal::{is_config_map_in_use, on_delete, on_release};
pub use rest::{assert_converged, assert_quiet};
pub use stages::assert_stages_in_order;
pub use status::on_status;

use super::{
    server::{OBJECTS, edit_of},
    wish::Wish,
    world::World,
};
use crate::{api::Status, model::Config};

/// A config as its pass found it.
pub struct Acting {
    pub slot: usize,
    pub config: Arc<Config>,
    /// What the spec was written for. Manifests that are in a repository may have changed since.
    pub wish: Wish,
    /// How much of each object's history the cache had seen.
    cached: [usize; OBJECTS],
    outage: Option<u64>,
}

impl Acting {
    pub fn new(world: &World, slot: usize, config: Arc<Config>) -> Self {
        Self {
            slot,
            wish: world.edits[edit_of(&config)].wishes[slot],
            config,
            cached: world.operator.cached,
            outage: world.server.outage.filter(|_| !world.wishes()[slot].settings.is_set),
        }
    }
}

/// Returns the number of the edit whose manifests the status speaks of, if it speaks of any.
fn observed_edit(status: &Status) -> Option<usize> {
    match status.observed_sources.first() {
        Some(source) => source.revision.parse().ok(),
        None if status.fetched.is_some() => None,
        None => status.observed_generation.try_into().ok(),
    }
}
