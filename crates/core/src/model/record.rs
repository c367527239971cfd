//! What the inventory stores of one object. Unlike a finding, it cannot be worked out again from the cluster.

use std::sync::Arc;

use super::key::ObjectKey;
use crate::api::{Entry, Occasion, Origin, PruneOverride, Readiness, Role};

/// The stored part of an inventory entry. Each field is documented in [`Entry`].
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub api_version: Arc<str>,
    pub key: ObjectKey,
    pub role: Option<Role>,
    pub uid: Option<String>,
    pub origin: Option<Origin>,
    pub wave: i32,
    pub prune: Option<PruneOverride>,
    pub kept_on: Option<Occasion>,
    pub applied: Option<String>,
    pub mutated: bool,
    pub spared: Option<String>,
    pub restored: String,
    pub lent: String,
    pub data_changed_at: Option<String>,
    pub not_rolled: bool,
    pub hook_run: Option<String>,
    pub finished: Option<Readiness>,
    pub rerun_for: Option<String>,
    pub warning: String,
}

impl Record {
    /// Returns the record of an object that the config has not checked yet.
    pub fn new(api_version: Arc<str>, key: ObjectKey, role: Option<Role>) -> Self {
        Self {
            api_version,
            key,
            role,
            uid: None,
            origin: None,
            wave: 0,
            prune: None,
            kept_on: None,
            applied: None,
            mutated: false,
            spared: None,
            restored: String::new(),
            lent: String::new(),
            data_changed_at: None,
            not_rolled: false,
            hook_run: None,
            finished: None,
            rerun_for: None,
            warning: String::new(),
        }
    }

    /// Returns the entry that stores this record. Its sync state and readiness are those of an unchecked object.
    pub fn to_entry(&self) -> Entry {
        Entry {
            api_version: self.api_version.to_string(),
            kind: self.key.of.kind.to_string(),
            namespace: self.key.namespace.to_string(),
            name: self.key.name.to_string(),
            role: self.role,
            uid: self.uid.clone(),
            origin: self.origin,
            wave: self.wave,
            prune: self.prune,
            kept_on: self.kept_on,
            applied: self.applied.clone(),
            mutated: self.mutated,
            spared: self.spared.clone(),
            restored: self.restored.clone(),
            lent: self.lent.clone(),
            data_changed_at: self.data_changed_at.clone(),
            not_rolled: self.not_rolled,
            hook_run: self.hook_run.clone(),
            finished: self.finished,
            rerun_for: self.rerun_for.clone(),
            warning: self.warning.clone(),
            ..Entry::default()
        }
    }

    /// Reads the record from an entry, and gives it this API version and key.
    pub fn read(api_version: Arc<str>, key: ObjectKey, entry: &Entry) -> Self {
        Self {
            api_version,
            key,
            role: entry.role,
            uid: entry.uid.clone(),
            origin: entry.origin,
            wave: entry.wave,
            prune: entry.prune,
            kept_on: entry.kept_on,
            applied: entry.applied.clone(),
            mutated: entry.mutated,
            spared: entry.spared.clone(),
            restored: entry.restored.clone(),
            lent: entry.lent.clone(),
            data_changed_at: entry.data_changed_at.clone(),
            not_rolled: entry.not_rolled,
            hook_run: entry.hook_run.clone(),
            finished: entry.finished,
            rerun_for: entry.rerun_for.clone(),
            warning: entry.warning.clone(),
        }
    }
}

impl From<&Entry> for Record {
    fn from(entry: &Entry) -> Self {
        Self::read(entry.api_version.as_str().into(), ObjectKey::of_entry(entry), entry)
    }
}
