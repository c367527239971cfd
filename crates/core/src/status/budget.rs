//! Keeps a status small enough to be stored. Detail is cut, and says so; the inventory never is.

use crate::{
    api::{Drift, Status},
    model::size::{RESERVE, inventory_bytes, json_bytes, room},
};

/// More detail than this is not read by anyone, and is paid for on every write.
const DETAIL_BYTES: usize = 200_000;
const CUT: &str = "(cut)";

pub const MESSAGE_BYTES: usize = 1000;
const VALUE_BYTES: usize = 256;
const DRIFT_ITEMS: usize = 20;

/// Also replaces control characters, so that a message stays text in every terminal and log.
pub fn cut_message(message: &str) -> String {
    cut(&message.replace(char::is_control, " "), MESSAGE_BYTES)
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let kept = text.floor_char_boundary(bytes.saturating_sub(30));
    format!("{}… (cut {} bytes)", text.get(..kept).unwrap_or_default(), text.len() - kept)
}

/// The differences that a status keeps, and how many it leaves out.
pub fn cut_drift(drift: &[Drift]) -> (Vec<Drift>, u32) {
    let value = |value: &Option<String>| value.as_deref().map(|value| cut(value, VALUE_BYTES));
    let shorten = |drift: &Drift| Drift {
        path: cut(&drift.path, MESSAGE_BYTES),
        desired: value(&drift.desired),
        live: value(&drift.live),
        manager: drift.manager.clone(),
    };
    (drift.iter().take(DRIFT_ITEMS).map(shorten).collect(), count(drift.len().saturating_sub(DRIFT_ITEMS)))
}

pub fn count(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

pub fn fit(status: &mut Status, other_bytes: usize) {
    let mut left = RESERVE / 2;
    for correction in &mut status.corrections {
        spend(&mut left, &mut correction.drift, &mut correction.drift_omitted);
    }
    let mut left = room(other_bytes + json_bytes(&status.history), inventory_bytes(&status.resources))
        .unwrap_or(0)
        .min(DETAIL_BYTES);
    for entry in status.resources.iter_mut().filter(|entry| !entry.message.is_empty()) {
        match left.checked_sub(json_bytes(&(&entry.message, &entry.warning))) {
            Some(rest) => left = rest,
            None => (entry.message, entry.warning) = (CUT.to_owned(), String::new()),
        }
    }
    for entry in &mut status.resources {
        spend(&mut left, &mut entry.drift, &mut entry.drift_omitted);
    }
}

fn spend(left: &mut usize, drift: &mut Vec<Drift>, omitted: &mut u32) {
    let affordable =
        drift.iter().take_while(|item| left.checked_sub(json_bytes(item)).map(|rest| *left = rest).is_some()).count();
    *omitted += count(drift.len() - affordable);
    drift.truncate(affordable);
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
        let (drift, drift_omitted) = cut_drift(&vec![drift; 30]);
        assert!(drift_omitted == 10 && drift[0].live.as_ref().unwrap().ends_with("(cut 1574 bytes)"));
        let entry = Entry {
            api_version: "rbac.authorization.k8s.io/v1".into(),
            kind: "RoleBinding".into(),
            namespace: "n".repeat(30),
            name: "n".repeat(63),
            uid: Some("u".repeat(36)),
            sync: SyncState::Conflict,
            readiness: Readiness::Progressing,
            message: cut_message(&"m".repeat(5000)),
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
        fit(&mut status, 50_000);
        assert!(json_bytes(&status) + 50_000 < OBJECT_BYTES, "{}", json_bytes(&status));
        let last = status.resources.last().unwrap();
        assert_eq!((status.resources.len(), &*last.message, last.drift_omitted), (3000, CUT, 30));
    }
}
