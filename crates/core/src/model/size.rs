//! How much of a status fits into a DesiredConfig.

use crate::api::Entry;

/// etcd takes 1.5 MiB in one request. The rest is left for what the server adds.
pub const OBJECT_BYTES: usize = 1_500_000;
/// Conditions, and the least room for corrections.
pub const RESERVE: usize = 40_000;

/// The most that an entry can take once its detail is cut.
pub fn entry_bytes(api_version: &str, kind: &str, namespace: &str, name: &str) -> usize {
    const KEYS_AND_STATE: usize = 300;
    KEYS_AND_STATE + api_version.len() + kind.len() + namespace.len() + json_bytes(&name)
}

pub fn inventory_bytes<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> usize {
    let bytes =
        |entry: &Entry| entry_bytes(&entry.api_version, &entry.kind, &entry.namespace, &entry.name) + list_bytes(entry);
    entries.into_iter().map(bytes).sum()
}

/// What only some entries store. It is never cut.
fn list_bytes(entry: &Entry) -> usize {
    const KEY: usize = 14;
    const ROLLING: usize = 62;
    let rolling = entry.data_changed_at.as_ref().map_or(0, |_| ROLLING);
    rolling
        + entry
            .spared
            .iter()
            .chain(&entry.hook_run)
            .chain([&entry.restored, &entry.lent].into_iter().filter(|list| !list.is_empty()))
            .map(|list| KEY + list.len())
            .sum::<usize>()
}

/// What is left for detail beside a config of `other_bytes` and an inventory of `inventory_bytes`.
pub fn room(other_bytes: usize, inventory_bytes: usize) -> Option<usize> {
    OBJECT_BYTES.checked_sub(other_bytes + inventory_bytes + RESERVE)
}

pub fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
