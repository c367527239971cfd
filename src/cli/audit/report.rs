//! An audit in the words of `diff`, with each object's release and the time of each edit.

use std::collections::HashMap;

use desiredconfig_core::{api::Drift, model::ObjectKey};
use serde_json::{Value, json};

use crate::{
    audit::{Gaps, Judged, Origin, Times},
    cli::diff::report::{self, Object, State},
};

pub struct Report {
    pub sections: Vec<Section>,
    pub gaps: Gaps,
}

pub struct Section {
    pub origin: Origin,
    pub objects: Vec<Object>,
    times: HashMap<ObjectKey, Times>,
}

impl Section {
    pub fn differing(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(|object| object.sync != State::InSync)
    }

    fn time(&self, object: &Object, drift: &Drift) -> Option<&String> {
        let key = ObjectKey::new(&object.api_version, &object.kind, &object.namespace, &object.name);
        self.times.get(&key)?.get(drift.manager.as_ref()?)
    }

    /// The object's differences, each with the time beside its manager.
    pub fn dated(&self, object: &Object) -> Vec<Drift> {
        let date = |drift: &Drift| {
            let at = self.time(object, drift).map(|time| format!(" at {time}")).unwrap_or_default();
            Drift { manager: drift.manager.as_ref().map(|manager| format!("{manager}{at}")), ..drift.clone() }
        };
        object.drift.iter().map(date).collect()
    }

    fn json(&self, object: &Object) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(object)?;
        if let Some(release) = self.origin.release() {
            json["release"] = release.into();
        }
        for (index, drift) in object.drift.iter().enumerate() {
            if let Some(time) = self.time(object, drift) {
                json["drift"][index]["time"] = time.as_str().into();
            }
        }
        Ok(json)
    }
}

impl Report {
    pub fn new(judged: Vec<Judged>, mut gaps: Gaps) -> Self {
        let mut sections = Vec::new();
        for Judged { origin, foretold, times, skipped } in judged {
            let report::Report { objects, errors, .. } = foretold.into();
            let of = origin.release().map(|release| format!("Helm release {release}: ")).unwrap_or_default();
            gaps.errors.extend(errors.into_iter().map(|error| format!("{of}{error}")));
            gaps.skipped.extend(skipped);
            sections.push(Section { origin, objects, times });
        }
        Self { sections, gaps }
    }

    pub fn differing(&self) -> usize {
        self.sections.iter().flat_map(Section::differing).count()
    }

    /// What the reader should know of differences that no dry run has confirmed.
    pub fn caveat(&self) -> Option<String> {
        let count = self.sections.iter().flat_map(Section::differing).filter(|object| object.unconfirmed).count();
        let why = "the server could not be asked for a dry run, so the local verdict stands";
        (count > 0).then(|| format!("{count} unconfirmed: {why}"))
    }

    pub fn summary(&self) -> String {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let objects = self.sections.iter().map(|section| section.objects.len()).sum();
        let releases = self.sections.iter().filter(|section| section.origin.release().is_some()).count();
        let (differing, Gaps { errors, unread, skipped }) = (self.differing(), &self.gaps);
        format!(
            "Checked {} and {}: {differing} {}, {} skipped, {} could not be read",
            counted(releases, "release"),
            counted(objects, "object"),
            if differing == 1 { "differs" } else { "differ" },
            skipped.len(),
            errors.len() + unread.len(),
        )
    }

    pub fn json(&self) -> serde_json::Result<Value> {
        let objects = self.sections.iter().flat_map(|section| section.objects.iter().map(|it| section.json(it)));
        let Gaps { errors, unread, skipped } = &self.gaps;
        Ok(json!({
            "different": self.differing() > 0,
            "objects": objects.collect::<Result<Vec<_>, _>>()?,
            "errors": errors,
            "unread": unread,
            "skipped": skipped,
        }))
    }
}
