//! Builds the parts of a status that are about one object: its inventory entry and its corrections.

use jiff::Timestamp;

use super::budget::{truncate_drift, truncate_message};
use crate::{
    api::{Correction, Entry, SyncState},
    model::{AppliedChange, Cause, Outcome, Verb, describe},
};

/// Returns the object's kind, namespace and name, as messages show them.
pub(super) fn describe_entry(entry: &Entry) -> String {
    describe(&entry.kind, &entry.namespace, &entry.name)
}

/// Formats a time as Kubernetes does, in RFC 3339 with whole seconds.
pub fn format_timestamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Builds an object's item of `status.resources`.
pub(super) fn entry_from_outcome(outcome: &Outcome) -> Entry {
    let Outcome { record, finding, .. } = outcome;
    // The differences of an edit that has yet to be applied are not drift.
    let drift = truncate_drift(if finding.sync == SyncState::Pending { &[] } else { &finding.drift });
    let warning = truncate_message(&record.warning);
    let mut finding = finding.clone();
    if !warning.is_empty() {
        finding.note(&format!("the API server warned: {warning}"));
    }
    Entry {
        sync: finding.sync,
        readiness: finding.readiness,
        message: truncate_message(&finding.message),
        unconfirmed: finding.is_unconfirmed(),
        drift: drift.kept,
        drift_omitted: drift.omitted,
        warning,
        ..record.to_entry()
    }
}

/// Returns the item of `status.corrections` for a write, or `None` if the write was not a correction.
///
/// A write is a correction if it restored a manifest that had been applied before, and changed something in doing so.
pub fn correction_from_change(change: &AppliedChange, now: Timestamp) -> Option<Correction> {
    if change.cause != Cause::Drift {
        return None;
    }
    let message = match change.verb {
        Verb::Created => "it was deleted, and has been created again",
        Verb::Recreated => "it has been recreated",
        Verb::Deleted => "it must not exist, and has been deleted",
        _ if change.drift.is_empty() => return None,
        // The fields that differed say what happened.
        _ => "",
    };
    let drift = truncate_drift(&change.drift);
    Some(Correction {
        time: format_timestamp(now),
        kind: change.key.of.kind.to_string(),
        namespace: change.key.namespace.to_string(),
        name: change.key.name.to_string(),
        message: message.to_owned(),
        drift: drift.kept,
        drift_omitted: drift.omitted,
    })
}
