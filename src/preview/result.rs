//! What a preview has found.

use std::sync::Arc;

use desiredconfig_core::model::{AppliedChange, ConfigId, Finding, ObjectKey, Outcome};

#[derive(Default)]
pub struct Preview {
    pub objects: Vec<PreviewedObject>,
    /// The faults that belong to no one object.
    pub errors: Vec<String>,
}

/// What would become of one object.
pub struct PreviewedObject {
    /// It is `None` for a plain manifest.
    pub config: Option<ConfigId>,
    pub api_version: Arc<str>,
    pub key: ObjectKey,
    pub is_listed: bool,
    pub exists: bool,
    pub finding: Finding,
    pub applied_change: Option<AppliedChange>,
}

impl PreviewedObject {
    /// For an object that is listed.
    pub(super) fn new(config: Option<ConfigId>, outcome: Outcome, applied_change: Option<AppliedChange>) -> Self {
        let Outcome { record, finding, .. } = outcome;
        let exists = record.uid.is_some();
        Self {
            config,
            api_version: record.api_version,
            key: record.key,
            is_listed: true,
            exists,
            finding,
            applied_change,
        }
    }

    /// For an object that would leave the inventory.
    pub(super) fn removed(config: ConfigId, change: AppliedChange) -> Self {
        Self {
            config: Some(config),
            api_version: change.api_version.clone(),
            key: change.key.clone(),
            is_listed: false,
            exists: true,
            finding: Finding::done(""),
            applied_change: Some(change),
        }
    }
}
