//! An audit in the words of `diff`, with each object's release and the time of each edit.

use std::collections::HashMap;

use desiredconfig_core::{api::Drift, model::ObjectKey};
use serde_json::{Value, json};

use super::{
    diff::{ObjectReport, ObjectState, Report},
    field_diff::{DiffLine, field_lines},
    heading::unconfirmed_note,
};
use crate::audit::{ComparedAudit, ComparedGroup, EditTimes, Gaps, GroupOrigin};

/// What an audit found, ready to be printed in any format.
pub struct AuditReport {
    pub sections: Vec<Section>,
    pub gaps: Gaps,
}

/// The objects of one Helm release, or those that kubectl applied in one namespace.
pub struct Section {
    pub origin: GroupOrigin,
    pub objects: Vec<ObjectReport>,
    edit_times: HashMap<ObjectKey, EditTimes>,
}

impl Section {
    /// Returns the objects that are not in sync.
    pub fn differing(&self) -> impl Iterator<Item = &ObjectReport> {
        self.objects.iter().filter(|object| object.sync != ObjectState::InSync)
    }

    /// Returns the lines below an object's heading: its message, and each difference with its manager and time.
    pub fn detail_lines(&self, object: &ObjectReport) -> Vec<DiffLine> {
        let mut lines = Vec::new();
        // The report gives the reason for the unconfirmed objects once, at its end.
        if !object.message.is_empty() && !object.unconfirmed {
            lines.push(DiffLine::message(&object.message));
        }
        for drift in object.drift.iter() {
            let mut with_time = drift.clone();
            if let Some(manager) = &mut with_time.manager
                && let Some(time) = self.edit_time(object, drift)
            {
                *manager += &format!(" at {time}");
            }
            lines.extend(field_lines(&with_time));
        }
        lines
    }

    /// Returns when the manager of this field last changed the object.
    fn edit_time(&self, object: &ObjectReport, drift: &Drift) -> Option<&String> {
        let key = ObjectKey::new(&object.api_version, &object.kind, &object.namespace, &object.name);
        self.edit_times.get(&key)?.get(drift.manager.as_ref()?)
    }

    fn object_json(&self, object: &ObjectReport) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(object)?;
        if let Some(release) = self.origin.release() {
            json["release"] = release.into();
        }
        for (index, drift) in object.drift.iter().enumerate() {
            if let Some(time) = self.edit_time(object, drift) {
                json["drift"][index]["time"] = time.as_str().into();
            }
        }
        Ok(json)
    }
}

impl AuditReport {
    pub fn new(audit: ComparedAudit) -> Self {
        let ComparedAudit { groups, mut gaps } = audit;
        let mut sections = Vec::new();
        for ComparedGroup { origin, preview, edit_times, skipped } in groups {
            let Report { objects, errors, .. } = preview.into();
            let prefix = origin.release().map(|release| format!("Helm release {release}: ")).unwrap_or_default();
            gaps.errors.extend(errors.into_iter().map(|error| format!("{prefix}{error}")));
            gaps.skipped.extend(skipped);
            sections.push(Section { origin, objects, edit_times });
        }
        Self { sections, gaps }
    }

    /// Returns how many objects are not in sync.
    pub fn differing_count(&self) -> usize {
        self.sections.iter().flat_map(Section::differing).count()
    }

    /// Returns what the reader should know of differences that no dry run has confirmed, if there are any.
    pub fn unconfirmed_note(&self) -> Option<String> {
        unconfirmed_note(self.sections.iter().flat_map(Section::differing).filter(|object| object.unconfirmed).count())
    }

    /// Returns the report's last line, which counts everything.
    pub fn summary(&self) -> String {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let objects = self.sections.iter().map(|section| section.objects.len()).sum();
        let releases = self.sections.iter().filter(|section| section.origin.release().is_some()).count();
        let differing = self.differing_count();
        format!(
            "Checked {} and {}: {differing} {}, {} skipped, {} could not be read",
            counted(releases, "release"),
            counted(objects, "object"),
            if differing == 1 { "differs" } else { "differ" },
            self.gaps.skipped.len(),
            self.gaps.errors.len() + self.gaps.unsearched.len(),
        )
    }

    /// Returns the output of `-o json`.
    pub fn to_json(&self) -> serde_json::Result<Value> {
        let mut objects = Vec::new();
        for section in &self.sections {
            for object in &section.objects {
                objects.push(section.object_json(object)?);
            }
        }
        Ok(json!({
            "different": self.differing_count() > 0,
            "objects": objects,
            "errors": self.gaps.errors,
            "unread": self.gaps.unsearched,
            "skipped": self.gaps.skipped,
        }))
    }
}
