//! Keeps a status small enough to be stored. Messages and drift are truncated, with a note that says so. The inventory
//! is never truncated.

use crate::{
    api::{Drift, Status},
    model::size::{RESERVE, inventory_bytes, json_bytes, room},
};

/// The limit for the messages and drift of all objects together. Nobody reads more, and every write pays for it.
const MAX_DETAIL_BYTES: usize = 200_000;
/// This replaces a message for which there is no room at all.
const OMITTED_MESSAGE: &str = "(cut)";

const MAX_MESSAGE_BYTES: usize = 1000;
const MAX_VALUE_BYTES: usize = 256;
const MAX_DRIFT_ITEMS: usize = 20;
/// A truncated text leaves this much room for the note that says how much was cut.
const TRUNCATION_NOTE_BYTES: usize = 30;

/// Limits the length of a message, and replaces its control characters so that it is safe in a terminal or a log.
pub fn truncate_message(message: &str) -> String {
    truncate(&message.replace(char::is_control, " "), MAX_MESSAGE_BYTES)
}

fn truncate(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let (kept, dropped) = text.split_at(text.floor_char_boundary(max_bytes.saturating_sub(TRUNCATION_NOTE_BYTES)));
    format!("{kept}… (cut {} bytes)", dropped.len())
}

/// The differences of one object, as a status or a notification shows them.
pub(super) struct TruncatedDrift {
    pub kept: Vec<Drift>,
    /// How many differences were left out.
    pub omitted: u32,
}

pub(super) fn truncate_drift(drift: &[Drift]) -> TruncatedDrift {
    let truncate_item = |item: &Drift| Drift {
        path: truncate(&item.path, MAX_MESSAGE_BYTES),
        desired: item.desired.as_deref().map(|value| truncate(value, MAX_VALUE_BYTES)),
        live: item.live.as_deref().map(|value| truncate(value, MAX_VALUE_BYTES)),
        manager: item.manager.clone(),
    };
    TruncatedDrift {
        kept: drift.iter().take(MAX_DRIFT_ITEMS).map(truncate_item).collect(),
        omitted: saturating_u32(drift.len().saturating_sub(MAX_DRIFT_ITEMS)),
    }
}

/// Converts a count to the type that a status stores.
pub fn saturating_u32(number: usize) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}

/// Drops detail from a status until it can be stored beside the rest of its config, which takes `config_bytes`.
///
/// Corrections have a budget of their own. In the other budget, the messages of all objects come before any drift.
pub fn truncate_to_fit(status: &mut Status, config_bytes: usize) {
    let mut corrections_budget = ByteBudget { remaining: RESERVE / 2 };
    for correction in &mut status.corrections {
        correction.drift_omitted += corrections_budget.drop_excess_drift(&mut correction.drift);
    }

    // If the inventory alone fills the config, there is no room for detail.
    let free_bytes = room(config_bytes + json_bytes(&status.history), inventory_bytes(&status.resources)).unwrap_or(0);
    let mut detail_budget = ByteBudget { remaining: free_bytes.min(MAX_DETAIL_BYTES) };
    for entry in status.resources.iter_mut().filter(|entry| !entry.message.is_empty()) {
        if !detail_budget.try_spend(json_bytes(&(&entry.message, &entry.warning))) {
            entry.message = OMITTED_MESSAGE.to_owned();
            entry.warning = String::new();
        }
    }
    for entry in &mut status.resources {
        entry.drift_omitted += detail_budget.drop_excess_drift(&mut entry.drift);
    }
}

struct ByteBudget {
    remaining: usize,
}

impl ByteBudget {
    /// Spends nothing and returns false if fewer bytes remain.
    fn try_spend(&mut self, bytes: usize) -> bool {
        if bytes > self.remaining {
            return false;
        }
        self.remaining -= bytes;
        true
    }

    /// Keeps the differences up to the first that does not fit. Returns how many it dropped.
    fn drop_excess_drift(&mut self, drift: &mut Vec<Drift>) -> u32 {
        let mut kept = 0;
        for item in drift.iter() {
            if !self.try_spend(json_bytes(item)) {
                break;
            }
            kept += 1;
        }
        let dropped = drift.len() - kept;
        drift.truncate(kept);
        saturating_u32(dropped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{Entry, Origin, PruneOverride, Readiness, SyncState},
        model::size::OBJECT_BYTES,
    };

    #[test]
    fn three_thousand_drifted_objects_fit_with_their_whole_inventory() {
        let drift = Drift {
            path: ".data.a".into(),
            desired: Some("\u{1}".repeat(900)),
            live: Some("é".repeat(900)),
            manager: None,
        };
        let TruncatedDrift { kept: drift, omitted: drift_omitted } = truncate_drift(&vec![drift; 30]);
        assert_eq!(drift_omitted, 10);
        assert!(drift[0].live.as_ref().unwrap().ends_with("(cut 1574 bytes)"));
        let entry = Entry {
            api_version: "rbac.authorization.k8s.io/v1".into(),
            kind: "RoleBinding".into(),
            namespace: "n".repeat(30),
            name: "n".repeat(63),
            uid: Some("u".repeat(36)),
            sync: SyncState::Conflict,
            readiness: Readiness::Progressing,
            message: truncate_message(&"m".repeat(5000)),
            unconfirmed: true,
            origin: Some(Origin::Adopted),
            wave: -100,
            prune: Some(PruneOverride::Delete),
            applied: Some("d".repeat(17)),
            mutated: true,
            drift,
            drift_omitted,
            ..Entry::default()
        };
        let mut status = Status { resources: vec![entry; 3000], ..Status::default() };
        assert!(room(50_000, inventory_bytes(&status.resources)).is_some());
        truncate_to_fit(&mut status, 50_000);
        assert!(json_bytes(&status) + 50_000 < OBJECT_BYTES, "{}", json_bytes(&status));
        let last = status.resources.last().unwrap();
        assert_eq!((status.resources.len(), &*last.message, last.drift_omitted), (3000, OMITTED_MESSAGE, 30));
    }
}
