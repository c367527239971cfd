//! What a preview has found.

use std::sync::Arc;

use desiredconfig_core::model::{AppliedChange, ConfigId, Finding, ObjectKey, Outcome, Verb};

#[derive(Default)]
pub struct Preview {
    pub objects: Vec<PreviewedObject>,
    /// The faults that belong to no one object.
    pub errors: Vec<String>,
    /// What was not checked, because the caller may not read or decrypt it.
    pub gaps: Vec<String>,
    pub warnings: Vec<String>,
}

impl Preview {
    pub(super) fn absorb(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.errors.extend(other.errors);
        self.gaps.extend(other.gaps);
        self.warnings.extend(other.warnings);
    }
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
    pub(super) fn verb(&self) -> Option<&Verb> {
        self.applied_change.as_ref().map(|change| &change.verb)
    }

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

    /// For an object that would leave the inventory, or a namespace that would be created without entering it.
    pub(super) fn unrecorded(config: ConfigId, change: AppliedChange) -> Self {
        let is_created = change.verb == Verb::Created;
        Self {
            config: Some(config),
            api_version: change.api_version.clone(),
            key: change.key.clone(),
            is_listed: is_created,
            exists: !is_created,
            finding: Finding::done(""),
            applied_change: Some(change),
        }
    }
}
