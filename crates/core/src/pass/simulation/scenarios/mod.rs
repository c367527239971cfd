//! The scenarios. Each file is one story with its own test, and with any check that holds only in that story.

mod approvals;
mod children;
mod crds;
mod edits;
mod failures;
mod fleet;
mod moves;
mod refused_content;
mod releases;
mod sets;

use std::{sync::Arc, time::Duration};

use super::{
    checks,
    run::Run,
    server::{CONFIG_MAP, OBJECTS, SLOTS, STORE, WORKLOAD},
    users,
    wish::{BROKEN, DEADLINE_SECONDS, USES_CONFIG_MAP},
    world::{REPOSITORIES, World},
};
use crate::{
    api::{Mode, Status},
    model::Config,
};

/// The objects that any config may list.
const ORDINARY_OBJECTS: [usize; 3] = [CONFIG_MAP, WORKLOAD, STORE];
/// In this time a config polls, renders, and misses its progress deadline if it is going to.
const PAST_THE_DEADLINE: Duration = Duration::from_secs(DEADLINE_SECONDS + 20);

fn status(run: &Run, slot: usize) -> Arc<Status> {
    run.world().server.configs[slot].as_ref().unwrap().status.clone().unwrap()
}

fn pick<T: Copy>(world: &mut World, among: &[T]) -> T {
    among[world.random.usize(..among.len())]
}

/// Takes away every reason for a config not to be Ready, and checks that all comes to rest.
fn finish(run: &mut Run) {
    remove_obstacles(&mut run.world());
    run.stumble(15);
    run.wait(PAST_THE_DEADLINE);
    for slot in 0..SLOTS {
        let config = run.world().server.configs[slot].clone();
        if config.is_some_and(|config| is_rolled_back(&config)) {
            users::request_rollback(&mut run.world(), slot, None);
        }
    }
    run.settle();
    checks::assert_converged(&run.world());
    checks::assert_quiet(run);
}

/// A rollback outlasts the status.
fn is_rolled_back(config: &Config) -> bool {
    config.status.as_ref().unwrap().rollback.is_some()
        || config.rollback_state.as_ref().is_some_and(|state| state.from_content.is_some())
}

/// Afterwards no object is listed twice, nothing is broken or held back, and no pod needs what may have been dropped.
fn remove_obstacles(world: &mut World) {
    (0..REPOSITORIES).for_each(|repository| users::set_repository_down(world, repository, false));
    users::refuse_writes_to(world, None);
    let mut is_taken = [false; OBJECTS];
    for slot in 0..SLOTS {
        let mut wish = world.wishes()[slot];
        let is_living = world.server.configs[slot].as_ref().is_some_and(|config| !config.is_deleted);
        if !is_living && wish.settings.parent.is_none() {
            continue;
        }
        for (manifest, is_taken) in wish.manifests.iter_mut().zip(&mut is_taken) {
            manifest.take_if(|_| std::mem::replace(is_taken, true));
        }
        if let Some(workload) = &mut wish.manifests[WORKLOAD]
            && [USES_CONFIG_MAP, BROKEN].contains(&workload.value)
        {
            workload.value = 1;
        }
        wish.flaw = None;
        wish.settings.mode = Mode::Enforce;
        wish.settings.is_suspended = false;
        wish.settings.waits_for_dependency = false;
        if wish != world.wishes()[slot] {
            users::edit(world, slot, |old| *old = wish);
        }
    }
}
