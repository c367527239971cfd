//! The result of a preview, in the form that `diff -o json` prints. The text output is made from it too.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Drift, HookEvent, Pending, SyncState},
    model::{Cause, ConfigId, Finding, Hold, Stall, Verb},
};
use serde::Serialize;

use super::field_diff::{DiffLine, field_lines, manifest_lines};
use crate::preview::{Latent, LatentChange, ManifestText, Preview, PreviewedObject};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// This is true if any object is not `InSync`.
    pub different: bool,
    pub objects: Vec<ObjectReport>,
    pub errors: Vec<String>,
    /// The change that waits, if this is the report of exactly that change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<Pending>,
    /// The sets among the configs, as [`ObjectReport::config`] names them.
    #[serde(skip)]
    pub sets: BTreeSet<String>,
    /// What the caller may not read or decrypt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_checked: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// How one object differs, and what the operator would do about it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReport {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// The config, as `namespace/name`, or the set, as `namespace/set/name`. A plain manifest has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    pub sync: ObjectState,
    /// The write that the operator would make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<&'static str>,
    /// The event for which it would run as a hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<HookEvent>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The server could not confirm the difference by a dry run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    pub drift: Arc<[Drift]>,
    #[serde(flatten)]
    pub text: ManifestText,
    #[serde(skip)]
    pub verb: Option<Verb>,
    #[serde(skip)]
    pub latent: Option<Latent>,
}

impl ObjectReport {
    /// Returns the lines below the object's heading, with those of its differences that pass the test.
    pub fn lines(&self, is_shown: impl Fn(&Drift) -> bool) -> Vec<DiffLine> {
        let mut lines = Vec::from_iter((!self.message.is_empty()).then(|| DiffLine::message(&self.message)));
        lines.extend(self.drift.iter().filter(|drift| is_shown(drift)).flat_map(field_lines));
        lines.extend(manifest_lines(self.text.previous_manifest.as_deref(), self.text.manifest.as_deref()));
        lines
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub enum ObjectState {
    #[default]
    InSync,
    Drifted,
    Missing,
    Conflict,
    /// The object would be deleted, now or after a wait, because it is no longer listed or is listed in `absent`.
    Prune,
    /// The config would release the object, hand it over, or take its patch off.
    Release,
}

impl From<Preview> for Report {
    fn from(preview: Preview) -> Self {
        let Preview { objects, latent, errors, gaps, warnings } = preview;
        let mut report = Self { errors, not_checked: gaps, warnings, ..Self::default() };
        let mut positions = HashMap::new();
        for object in objects {
            positions.entry(object.config.as_ref().map(ConfigId::to_string)).or_insert(report.objects.len());
            report.sets.extend(object.config.as_ref().filter(|id| id.is_set()).map(ConfigId::to_string));
            let finding = &object.finding;
            // A conflict is shown as a difference, and any other failure as an error.
            let has_failed = finding.severity.is_some() && !finding.stalls(Stall::Conflict);
            let is_dropped_but_kept = finding.severity.is_none()
                && !object.is_listed
                && object.applied_change.is_none()
                && finding.hold != Some(Hold::Move);
            if has_failed {
                report.errors.push(full_message(&object));
            } else if is_dropped_but_kept {
                report.warnings.push(full_message(&object));
            } else {
                report.objects.push(object.into());
            }
        }
        if !latent.is_empty() {
            // Each goes to the end of its config's objects.
            report.objects.extend(latent.into_iter().map(ObjectReport::from));
            report.objects.sort_by_key(|object| positions.get(&object.config).copied().unwrap_or(usize::MAX));
        }
        report.different = report.objects.iter().any(|object| object.sync != ObjectState::InSync);
        report
    }
}

/// Returns the object's message, after the names of its config and of the object itself.
fn full_message(object: &PreviewedObject) -> String {
    let PreviewedObject { config, key, finding, .. } = object;
    match config {
        Some(config) => {
            format!("{} {}/{}: {key}: {}", config.kind(), config.namespace, config.object_name(), finding.message)
        }
        None => format!("{key}: {}", finding.message),
    }
}

impl From<PreviewedObject> for ObjectReport {
    fn from(object: PreviewedObject) -> Self {
        let PreviewedObject { config, api_version, key, exists, finding, applied_change, text, .. } = object;
        let mut report = Self {
            api_version: api_version.to_string(),
            kind: key.of.kind.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            config: config.as_ref().map(ConfigId::to_string),
            unconfirmed: finding.is_unconfirmed(),
            text,
            ..Self::default()
        };
        match applied_change {
            Some(change) => {
                if let Cause::Hook(event) = change.cause {
                    report.hook = Some(event);
                }
                report.sync = match change.verb {
                    Verb::Created => ObjectState::Missing,
                    Verb::Updated | Verb::Adopted | Verb::Patched
                        if change.drift.is_empty() && report.hook.is_none() =>
                    {
                        ObjectState::InSync
                    }
                    Verb::Updated | Verb::Adopted | Verb::Patched | Verb::Recreated => ObjectState::Drifted,
                    Verb::Deleted => ObjectState::Prune,
                    Verb::Released | Verb::Unpatched | Verb::HandedOver(_) => ObjectState::Release,
                };
                report.action = Some(action_name(&change.verb));
                report.drift = change.drift;
                report.verb = Some(change.verb);
            }
            None => {
                report.sync = match finding.sync {
                    _ if finding.hold == Some(Hold::Move) => ObjectState::Prune,
                    SyncState::InSync => ObjectState::InSync,
                    SyncState::Conflict => ObjectState::Conflict,
                    SyncState::Missing => ObjectState::Missing,
                    _ if exists => ObjectState::Drifted,
                    _ => ObjectState::Missing,
                };
                report.drift = finding.drift.clone();
            }
        }
        report.message = message_with_notes(finding, &report);
        report
    }
}

impl From<LatentChange> for ObjectReport {
    fn from(LatentChange { config, api_version, key, what, events, text }: LatentChange) -> Self {
        let names = events.iter().map(HookEvent::to_string).collect::<Vec<_>>().join(" and ");
        let (sync, message) = match what {
            Latent::NewHook => (ObjectState::Missing, format!("it runs later, as a {names} hook")),
            Latent::EditedHook | Latent::UncomparedHook => {
                (ObjectState::Drifted, format!("it runs later, as a {names} hook"))
            }
            Latent::DroppedHook => (ObjectState::Release, format!("it would no longer run as a {names} hook")),
            Latent::DueHook => (ObjectState::Missing, format!("it is a {names} hook")),
            Latent::Rules => (ObjectState::Drifted, "they decide what is written from now on".to_owned()),
        };
        Self {
            api_version: api_version.to_string(),
            kind: key.of.kind.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            config: Some(config.to_string()),
            sync,
            hook: events.into_iter().find(|event| !event.is_of_a_release()),
            message,
            text,
            latent: Some(what),
            ..Self::default()
        }
    }
}

fn action_name(verb: &Verb) -> &'static str {
    match verb {
        Verb::Created => "create",
        Verb::Updated => "update",
        Verb::Adopted => "adopt",
        Verb::Patched => "patch",
        Verb::Recreated => "recreate",
        Verb::Deleted => "delete",
        Verb::Released => "release",
        Verb::Unpatched => "unpatch",
        Verb::HandedOver(_) => "handOver",
    }
}

/// Returns the finding's message, with what else the reader needs to know about the action.
fn message_with_notes(mut finding: Finding, report: &ObjectReport) -> String {
    if let Some(event) = report.hook {
        finding.note(&format!("it would run as a {event} hook"));
    }
    if let Some(Verb::HandedOver(heir)) = &report.verb {
        finding.note(&format!("the DesiredConfig {heir} lists it"));
    }
    if finding.hold == Some(Hold::Mode) {
        finding.note("in its mode the config reports this, and leaves it");
    }
    if let Some(error) = finding.confirmation_error.take() {
        finding.note(&error.message);
    }
    finding.message
}
