//! How much of a status fits into a DesiredConfig.

use crate::api::Entry;

/// etcd takes 1.5 MiB in one request. The rest is left for what the server adds.
pub const OBJECT_BYTES: usize = 1_500_000;
/// This much is set aside for the conditions and for some corrections.
pub const RESERVE: usize = 40_000;

/// Returns the most that an entry can take once its message and drift are cut.
pub fn entry_bytes(api_version: &str, kind: &str, namespace: &str, name: &str) -> usize {
    const KEYS_AND_STATE: usize = 300;
    KEYS_AND_STATE + api_version.len() + kind.len() + namespace.len() + json_bytes(&name)
}

/// Returns the most that these entries can take once their messages and drift are cut.
pub fn inventory_bytes<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> usize {
    let bytes = |entry: &Entry| {
        entry_bytes(&entry.api_version, &entry.kind, &entry.namespace, &entry.name) + optional_field_bytes(entry)
    };
    entries.into_iter().map(bytes).sum()
}

/// Returns the size of the fields that only some entries store, and that are never cut.
fn optional_field_bytes(entry: &Entry) -> usize {
    const KEY_BYTES: usize = 14;
    const DATA_CHANGE_BYTES: usize = 62;
    let data_change = if entry.data_changed_at.is_some() { DATA_CHANGE_BYTES } else { 0 };
    let token_lists = [&entry.restored, &entry.lent].into_iter().filter(|list| !list.is_empty());
    let texts = entry.spared.iter().chain(&entry.hook_run).chain(&entry.rerun_for).chain(token_lists);
    data_change + texts.map(|text| KEY_BYTES + text.len()).sum::<usize>()
}

/// Returns the bytes that are left for messages and drift, or `None` if the inventory itself does not fit.
/// `other_bytes` is the size of the config without its status.
pub fn room(other_bytes: usize, inventory_bytes: usize) -> Option<usize> {
    OBJECT_BYTES.checked_sub(other_bytes + inventory_bytes + RESERVE)
}

pub fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
