//! A preview in the words of `diff -o json`.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Drift, HookEvent, SyncState},
    model::{Cause, Hold, Stall, Verb},
};
use serde::Serialize;

use crate::preview::{Preview, PreviewedObject};

#[derive(Default, Serialize)]
pub struct Report {
    /// Some object is not `InSync`.
    pub different: bool,
    pub objects: Vec<Object>,
    pub errors: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Object {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// `namespace/name`; absent for a plain manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    pub sync: State,
    /// The write that the operator would make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<&'static str>,
    /// The event for which it would run as a hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<HookEvent>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    pub drift: Arc<[Drift]>,
    #[serde(skip)]
    pub verb: Option<Verb>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub enum State {
    #[default]
    InSync,
    Drifted,
    Missing,
    Conflict,
    /// It would be deleted: pruned, or listed in `absent`.
    Prune,
    /// The config would let go of it, or take its patch off.
    Release,
}

impl From<Preview> for Report {
    fn from(Preview { objects: lines, errors }: Preview) -> Self {
        let mut report = Self { errors, ..Self::default() };
        for line in lines {
            let config = line.config.as_ref().map(|id| format!("DesiredConfig {id}: ")).unwrap_or_default();
            let told = format!("{config}{}: {}", line.key, line.finding.message);
            match line.finding.severity {
                Some(_) if !line.finding.stalls(Stall::Conflict) => report.errors.push(told),
                None if !line.is_listed && line.applied_change.is_none() && line.finding.hold != Some(Hold::Move) => {
                    report.warnings.push(told)
                }
                _ => report.objects.push(line.into()),
            }
        }
        report.different = report.objects.iter().any(|object| object.sync != State::InSync);
        report
    }
}

impl From<PreviewedObject> for Object {
    fn from(
        PreviewedObject { config, api_version, key, exists, mut finding, applied_change, .. }: PreviewedObject,
    ) -> Self {
        let hook = applied_change
            .as_ref()
            .and_then(|applied_change| if let Cause::Hook(event) = applied_change.cause { Some(event) } else { None });
        hook.into_iter().for_each(|event| finding.note(&format!("it would run as a {event} hook")));
        let (verb, drift) = applied_change
            .map_or((None, finding.drift.clone()), |applied_change| (Some(applied_change.verb), applied_change.drift));
        let changed = if drift.is_empty() && hook.is_none() { State::InSync } else { State::Drifted };
        let (sync, action) = match (&verb, finding.sync) {
            (Some(Verb::Created), _) => (State::Missing, Some("create")),
            (Some(Verb::Updated), _) => (changed, Some("update")),
            (Some(Verb::Adopted), _) => (changed, Some("adopt")),
            (Some(Verb::Patched), _) => (changed, Some("patch")),
            (Some(Verb::Recreated), _) => (State::Drifted, Some("recreate")),
            (Some(Verb::Deleted), _) => (State::Prune, Some("delete")),
            (Some(Verb::Released), _) => (State::Release, Some("release")),
            (Some(Verb::Unpatched), _) => (State::Release, Some("unpatch")),
            (Some(Verb::HandedOver(_)), _) => (State::Release, Some("handOver")),
            (None, _) if finding.hold == Some(Hold::Move) => (State::Prune, None),
            (None, SyncState::InSync) => (State::InSync, None),
            (None, SyncState::Conflict) => (State::Conflict, None),
            (None, SyncState::Missing) => (State::Missing, None),
            (None, _) => (if exists { State::Drifted } else { State::Missing }, None),
        };
        let unconfirmed = finding.is_unconfirmed();
        if let Some(Verb::HandedOver(heir)) = &verb {
            finding.note(&format!("the DesiredConfig {heir} lists it"));
        }
        if finding.hold == Some(Hold::Mode) {
            finding.note("in its mode the config reports this, and leaves it");
        }
        finding.confirmation_error.clone().into_iter().for_each(|doubt| finding.note(&doubt.message));
        Self {
            api_version: api_version.to_string(),
            kind: key.of.kind.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            config: config.map(|id| id.to_string()),
            sync,
            action,
            hook,
            message: finding.message,
            unconfirmed,
            drift,
            verb,
        }
    }
}
