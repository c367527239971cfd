//! One object's part of the status.

use jiff::Timestamp;

use super::budget::{cut_drift, cut_message};
use crate::{
    api::{Correction, Entry, SyncState},
    model::{AppliedChange, Cause, Outcome, Verb, describe},
};

pub(super) fn name(entry: &Entry) -> String {
    describe(&entry.kind, &entry.namespace, &entry.name)
}

pub fn seconds(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub(super) fn entry(Outcome { record, finding, .. }: &Outcome) -> Entry {
    // An edit that waits is no drift.
    let (drift, drift_omitted) = cut_drift(if finding.sync == SyncState::Pending { &[] } else { &finding.drift });
    let warning = cut_message(&record.warning);
    let mut finding = finding.clone();
    if !warning.is_empty() {
        finding.note(&format!("the API server warned: {warning}"));
    }
    Entry {
        sync: finding.sync,
        readiness: finding.readiness,
        message: cut_message(&finding.message),
        unconfirmed: finding.is_unconfirmed(),
        drift,
        drift_omitted,
        warning,
        ..record.to_entry()
    }
}

/// A write is a correction if it put an applied manifest back, and so changed something.
pub fn correction(applied_change: &AppliedChange, now: Timestamp) -> Option<Correction> {
    let message = match applied_change.verb {
        Verb::Created => "it was deleted, and has been created again",
        Verb::Recreated => "it has been recreated",
        Verb::Deleted => "it must not exist, and has been deleted",
        _ => "",
    };
    (applied_change.cause == Cause::Drift && (!applied_change.drift.is_empty() || !message.is_empty())).then(|| {
        let (drift, drift_omitted) = cut_drift(&applied_change.drift);
        Correction {
            time: seconds(now),
            kind: applied_change.key.of.kind.to_string(),
            namespace: applied_change.key.namespace.to_string(),
            name: applied_change.key.name.to_string(),
            message: message.to_owned(),
            drift,
            drift_omitted,
        }
    })
}
