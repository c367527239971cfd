//! Nothing is written or deleted that nobody has approved, or before a window has opened for it.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use super::{
    super::{
        server::{NAMES, value_of},
        tally::Seen,
        wish::{WINDOW_SECONDS, Wish},
        world::World,
    },
    observed_edit,
};
use crate::api::Status;

/// Only the config in the first slot may need approvals.
#[derive(Default)]
pub struct Approvals {
    /// What each id stood for when it was first shown.
    pub shown: BTreeMap<String, Wish>,
    /// What may be written, and from when on.
    allowed: Vec<(Wish, Duration)>,
}

pub(super) fn note_pending(world: &mut World, slot: usize, status: &Status) {
    if let Some((pending, edit)) = status.pending.as_ref().zip(observed_edit(status)) {
        let wish = world.edits[edit].wishes[slot];
        world.intentions.approvals.shown.entry(pending.id.clone()).or_insert(wish);
    }
}

pub fn on_approval(world: &mut World, id: &str) {
    let wish = world.intentions.approvals.shown[id];
    let second = world.elapsed.as_secs();
    let is_closed = wish.settings.has_window && second % 120 >= WINDOW_SECONDS;
    let from = if is_closed { Duration::from_secs(second.next_multiple_of(120)) } else { world.elapsed };
    world.intentions.approvals.allowed.push((wish, from));
    world.tally.note(Seen::Approval);
}

fn is_allowed(world: &World, test: impl Fn(&Wish) -> bool) -> bool {
    let mut allowed = world.intentions.approvals.allowed.iter();
    let ran_before = |wish: &Wish| wish.listed().next().is_some() && !wish.settings.needs_approval && test(wish);
    !world.wishes()[0].settings.needs_approval
        || world.edits.iter().any(|edit| ran_before(&edit.wishes[0]))
        || allowed.any(|(wish, from)| *from <= world.elapsed && test(wish))
}

/// A write that leaves the value as it is has only the config's marks.
pub(super) fn assert_write_approved(world: &World, object: usize, result: &Value) {
    let value = value_of(result);
    let has_value = |wish: &Wish| wish.manifests[object].is_some_and(|manifest| manifest.value == value);
    let is_unchanged = world.server.live(object).is_some_and(|live| value_of(live) == value);
    assert!(is_unchanged || is_allowed(world, has_value), "unapproved: {}={value} is written", NAMES[object]);
}

pub(super) fn assert_delete_approved(world: &World, object: usize) {
    assert!(is_allowed(world, |wish| !wish.lists(object)), "unapproved: {} is deleted", NAMES[object]);
}
