//! What a preview has found.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Drift, HookEvent},
    model::{AppliedChange, ConfigId, Finding, ObjectKey, Outcome, Verb},
};
use serde::Serialize;

#[derive(Default)]
pub struct Preview {
    pub objects: Vec<PreviewedObject>,
    pub latent: Vec<LatentChange>,
    /// The faults that belong to no one object.
    pub errors: Vec<String>,
    /// What was not checked, because the caller may not read or decrypt it.
    pub gaps: Vec<String>,
    pub warnings: Vec<String>,
}

impl Preview {
    pub(super) fn absorb(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.latent.extend(other.latent);
        self.errors.extend(other.errors);
        self.gaps.extend(other.gaps);
        self.warnings.extend(other.warnings);
    }
}

/// A manifest as YAML, with its secret values masked.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ManifestText {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// The version that it replaces, if that is a manifest too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_manifest: Option<String>,
}

/// A change that writes nothing now, and decides what is written later.
pub struct LatentChange {
    pub config: ConfigId,
    pub api_version: Arc<str>,
    pub key: ObjectKey,
    pub what: Latent,
    /// The events for which the hook runs.
    pub events: Vec<HookEvent>,
    pub text: ManifestText,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Latent {
    NewHook,
    EditedHook,
    DroppedHook,
    /// The version that is in force can't be read.
    UncomparedHook,
    /// The config is being deleted, and the hook runs once that is approved.
    DueHook,
    Rules,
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
    pub text: ManifestText,
}

impl PreviewedObject {
    pub(super) fn verb(&self) -> Option<&Verb> {
        self.applied_change.as_ref().map(|change| &change.verb)
    }

    pub(super) fn drift(&self) -> &[Drift] {
        self.applied_change.as_ref().map_or(&self.finding.drift, |change| &change.drift)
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
            text: ManifestText::default(),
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
            text: ManifestText::default(),
        }
    }
}
