//! A status says Ready only when that is true, and a rollback begins only for a cause.

use serde_json::Value;

use super::{
    super::{
        server::{NAMES, is_ready, value_of},
        tally::Seen,
        wish::BROKEN,
        world::World,
    },
    Acting,
    intentions::note_rollback,
    observed_edit,
};
use crate::{
    api::{Entry, Mode, READY, STALLED, StagePhase, Status, SyncState},
    model::{Owner, SetHold, Stall},
};

/// Checks a status that a pass is about to write.
pub fn on_status(world: &mut World, acting: &Acting, status: &Status, has_flawed_render: bool) {
    if acting.outage.is_some() && acting.outage == world.server.outage {
        assert!(!status.holds(READY), "wrongly Ready: the cluster of config {} is down", acting.slot);
        world.tally.note(Seen::Outage);
    }
    if status.holds(READY) {
        assert!(!has_flawed_render, "wrongly Ready: config {} has content that it can't use", acting.slot);
        assert_truly_ready(world, acting, status);
        if acting.config.set_hold() != SetHold::Nothing
            && status.resources.iter().any(|it| it.sync == SyncState::Pending)
        {
            world.tally.note(Seen::HeldForRollout);
        }
    }
    if status.stages.iter().any(|stage| stage.phase == StagePhase::Halted) {
        world.tally.note(Seen::Halt);
    }
    if status.condition(STALLED).is_some_and(|stalled| stalled.reason == Stall::ProgressDeadlineExceeded.reason()) {
        world.tally.note(Seen::DeadlineExceeded);
    }
    if let Some(rollback) = &status.rollback {
        note_rollback(world, acting.slot);
        if acting.config.rollback_request.is_none() {
            assert!(acting.wish.settings.rolls_back, "wrongly rolled back: config {} has no onFailure", acting.slot);
            assert!(may_have_failed(world, acting), "wrongly rolled back: config {}: {}", acting.slot, rollback.cause);
            world.tally.note(Seen::AutomaticRollback);
        }
    }
}

/// Each object must have been as wished and ready at some time that the operator's cache could not tell from now.
fn assert_truly_ready(world: &World, acting: &Acting, status: &Status) {
    let slot = acting.slot;
    let Some(edit) = observed_edit(status) else { panic!("wrongly Ready: config {slot} has observed nothing") };
    let settings = acting.wish.settings;
    assert!(status.rollback.is_none(), "wrongly Ready: config {slot} is rolled back");
    assert!(!settings.waits_for_dependency, "wrongly Ready: config {slot} lacks its dependency");
    if settings.mode != Mode::Enforce {
        return;
    }
    let has_due_hooks = status.history.first().is_some_and(|newest| !newest.hooks.is_empty());
    assert!(!has_due_hooks, "wrongly Ready: config {slot} has hooks to run");
    for (object, manifest) in world.edits[edit].wishes[slot].listed().filter(|(_, manifest)| manifest.hook.is_none()) {
        let is_left_to_other = |entry: &Entry| entry.name == NAMES[object] && entry.sync == SyncState::Pending;
        if acting.config.set_hold() != SetHold::Nothing && status.resources.iter().any(is_left_to_other) {
            continue;
        }
        let is_as_wished = |live: &Value| {
            value_of(live) == manifest.value
                && is_ready(object, live)
                && Owner::of(live).as_ref() == Some(&acting.config.owner)
        };
        let recent = world.server.objects[object].history.iter().skip(acting.cached[object].saturating_sub(1));
        let was_ready = recent.filter_map(|version| version.json.as_deref()).any(is_as_wished);
        assert!(was_ready, "wrongly Ready: config {slot}, for {} of edit {edit}", NAMES[object]);
    }
}

/// Neither a wait for another config, nor a conflict, nor a failing source is a failure of a revision.
fn may_have_failed(world: &World, acting: &Acting) -> bool {
    let mut manifests = world.edits.iter().flat_map(|edit| edit.wishes[acting.slot].listed());
    world.tally.has(Seen::Refusal) || manifests.any(|(_, manifest)| manifest.value == BROKEN)
}
