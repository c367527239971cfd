//! Notices that a custom resource was edited, and that its status is still the one from before.
//!
//! A kind with no `observedGeneration` does not say which spec its status describes. Two things do. While the operator
//! runs, it sees the spec change and the status stay. After a restart, `managedFields` has the time of each write.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{conventions, json_view::JsonView, object::LiveObject, timing::Timing};
use crate::model::{hash::hash, live};

/// What was last seen of one object.
#[derive(Default)]
pub struct EditTracker(Option<Box<Seen>>);

struct Seen {
    uid_hash: u64,
    spec_hash: u64,
    status_hash: u64,
    unanswered_edit: Option<Timestamp>,
}

impl EditTracker {
    /// Returns when the object was edited, if its status may not have been written since.
    pub fn observe(&mut self, object: &Value, now: Timestamp) -> Option<Timestamp> {
        let view = LiveObject::new(object);
        if !view.is_custom() || conventions::names_current_generation(view) {
            self.0 = None;
            return None;
        }
        let uid_hash = hash(live::uid(object));
        // The generation will not do, since without a status subresource it also counts the writes of the status.
        let spec_hash = hash(live::content(object).collect::<Vec<_>>());
        let status_hash = hash(&object["status"]);
        let unanswered_edit = match self.0.as_deref().filter(|seen| seen.uid_hash == uid_hash) {
            // The spec is noted all the same, so that the first status counts as the answer to it.
            _ if !view.has_status() => None,
            Some(seen) if seen.spec_hash == spec_hash && seen.status_hash == status_hash => seen.unanswered_edit,
            Some(seen) if seen.spec_hash == spec_hash => None,
            Some(seen) if seen.status_hash == status_hash => Some(now),
            // The API server's clock may be ahead of ours, which must not prolong the wait.
            _ => unanswered_edit_in_managed_fields(view).map(|edited_at| edited_at.min(now)),
        };
        self.0 = Some(Box::new(Seen { uid_hash, spec_hash, status_hash, unanswered_edit }));
        unanswered_edit
    }
}

impl Timing {
    pub fn observe(
        object: &Value,
        edits: &mut EditTracker,
        now: Timestamp,
        progress_deadline: Option<Duration>,
    ) -> Self {
        let since = |time: Timestamp| Duration::try_from(now.duration_since(time)).unwrap_or_default();
        let created_at = LiveObject::new(object).text("/metadata/creationTimestamp").parse().ok();
        Self {
            since_creation: created_at.map(since),
            since_unanswered_edit: edits.observe(object, now).map(since),
            // A deadline of zero is turned off.
            progress_deadline: progress_deadline.filter(|deadline| !deadline.is_zero()),
        }
    }
}

/// The times are whole seconds, so a status of the same second as the edit may be the earlier one.
fn unanswered_edit_in_managed_fields(object: LiveObject) -> Option<Timestamp> {
    if object.count("/metadata/generation") <= 1 {
        return None;
    }
    let last_write = |is_included: fn(JsonView) -> bool| {
        let entries = object.items("/metadata/managedFields").filter(|entry| is_included(*entry));
        entries.filter_map(|entry| entry.text("/time").parse::<Timestamp>().ok()).max()
    };
    let edited_at = last_write(owns_spec_only)?;
    if last_write(owns_status)? <= edited_at { Some(edited_at) } else { None }
}

fn owns_status(entry: JsonView) -> bool {
    entry.has("/fieldsV1/f:status")
}

/// An entry that owns both is a controller's, for a kind with no status subresource.
fn owns_spec_only(entry: JsonView) -> bool {
    let Some(fields) = entry.child("/fieldsV1") else { return false };
    !owns_status(entry) && fields.fields().any(|(name, _)| name != "f:metadata")
}
