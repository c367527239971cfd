//! The result of a preview, in the form that `diff -o json` prints. The text output is made from it too.

use std::{collections::BTreeSet, sync::Arc};

use desiredconfig_core::{
    api::{Drift, HookEvent, Pending, SyncState},
    model::{Cause, ConfigId, Finding, Hold, Stall, Verb},
};
use serde::Serialize;

use crate::preview::{Preview, PreviewedObject};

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
    #[serde(skip)]
    pub verb: Option<Verb>,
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
        let Preview { objects, errors, gaps, warnings } = preview;
        let mut report = Self { errors, not_checked: gaps, warnings, ..Self::default() };
        for object in objects {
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
        let PreviewedObject { config, api_version, key, exists, finding, applied_change, .. } = object;
        let mut report = Self {
            api_version: api_version.to_string(),
            kind: key.of.kind.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            config: config.as_ref().map(ConfigId::to_string),
            unconfirmed: finding.is_unconfirmed(),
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
