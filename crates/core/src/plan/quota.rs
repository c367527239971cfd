//! Whether a ResourceQuota has room for a snapshot. The application comes first, so snapshots never take the last of it,
//! and they give way once others have.

use std::collections::HashSet;

use serde_json::Value;

use super::{Desired, revision::History};
use crate::{api::Entry, compare::quantity::Quantity, model::ObjectKey};

const OF_SECRETS: [&str; 2] = ["secrets", "count/secrets"];
const OF_CONTROLLER_REVISIONS: [&str; 1] = ["count/controllerrevisions.apps"];

/// What is left of one limit of a quota.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Room {
    free: u64,
    /// Snapshots leave this much free: a tenth of the limit, and at least one object.
    reserve: u64,
}

impl Room {
    fn of(quota: &Value, name: &str) -> Option<Self> {
        let count = |amount: &Value| Quantity::from_value(amount)?.to_count();
        let limit = count(&quota["spec"]["hard"][name])?;
        // Until the quota controller has counted, the server refuses every create by itself.
        let used = count(&quota["status"]["used"][name]).unwrap_or(0);
        Some(Self { free: limit.saturating_sub(used), reserve: (limit / 10).max(1) })
    }

    /// Returns the room under each of the quota's limits on Secrets.
    pub fn for_secrets(quota: &Value) -> Vec<Self> {
        OF_SECRETS.iter().filter_map(|name| Self::of(quota, name)).collect()
    }

    pub fn is_below_reserve(&self) -> bool {
        self.free < self.reserve
    }
}

/// Gives up snapshots of earlier revisions that are Secrets, oldest first. If that lets the `wanted` Secrets of the
/// application fit, as many go as it takes. Otherwise one goes to restore the reserve, but never the newest, which a
/// rollback needs. Returns whether any has gone.
pub fn give_way(history: &mut History, rooms: &[Room], wanted: u64) -> bool {
    let before = history.spare_secrets();
    let lacking = rooms.iter().map(|room| wanted.saturating_sub(room.free)).max().unwrap_or(0);
    if (1..=before).contains(&lacking) {
        while before - history.spare_secrets() < lacking {
            history.give_up_oldest_snapshot(true, 0);
        }
    } else if rooms.iter().any(Room::is_below_reserve) {
        history.give_up_oldest_snapshot(true, 1);
    }
    history.spare_secrets() < before
}

/// Whether the quota limits a kind that snapshots are stored as.
pub fn limits_snapshots(quota: &Value) -> bool {
    OF_SECRETS.iter().chain(&OF_CONTROLLER_REVISIONS).any(|name| !quota["spec"]["hard"][name].is_null())
}

/// Counts the Secrets that applying the content is yet to create in the namespace. Fetched content is stored before it is
/// applied, so its snapshot must leave room for those as well.
pub fn secrets_to_create(desired: &Desired, inventory: &[Entry], namespace: &str) -> u64 {
    let existing: HashSet<_> = inventory.iter().filter(|entry| entry.uid.is_some()).map(ObjectKey::of_entry).collect();
    let listed = desired.objects.iter().filter(|object| object.role().is_none()).map(|object| &object.key);
    let secrets = listed.filter(|key| key.of.is("", "Secret") && *key.namespace == *namespace);
    secrets.filter(|key| !existing.contains(key)).count() as u64
}

/// Returns why a snapshot of this many objects may not be stored.
pub fn lack_of_room(quota: &Value, is_secret: bool, objects: u64) -> Option<String> {
    let names: &[&str] = if is_secret { &OF_SECRETS } else { &OF_CONTROLLER_REVISIONS };
    let is_full =
        |name: &&&str| Room::of(quota, name).is_some_and(|room| room.free < objects.saturating_add(room.reserve));
    let name = names.iter().find(is_full)?;
    let quota_name = quota["metadata"]["name"].as_str().unwrap_or_default();
    Some(format!("what is left of {name} in the ResourceQuota {quota_name} is for the application"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_snapshot_leaves_a_tenth_of_the_quota_and_at_least_one_object() {
        for (name, limit, used, is_secret, objects, has_room) in [
            ("secrets", "5", "3", true, 1, true),
            ("secrets", "5", "4", true, 1, false),
            ("count/secrets", "5", "3", true, 2, false),
            ("secrets", "1k", "899", true, 1, true),
            ("secrets", "1k", "900", true, 1, false),
            ("secrets", "0", "0", true, 1, false),
            ("secrets", "5", "5", false, 1, true),
            ("count/controllerrevisions.apps", "2", "1", false, 1, false),
            ("pods", "1", "1", true, 1, true),
        ] {
            let quota = json!({"spec": {"hard": {name: limit}}, "status": {"used": {name: used}}});
            assert_eq!(lack_of_room(&quota, is_secret, objects).is_none(), has_room, "{name}: {used} of {limit}");
            assert_eq!(limits_snapshots(&quota), name != "pods");
        }
    }
}
