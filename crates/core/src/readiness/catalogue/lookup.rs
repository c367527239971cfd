//! Finds the catalogue's rule for an object, and words its verdict.

use std::sync::OnceLock;

use serde_json::Value;

use super::project::{Entry, Project, is_in_group};
use crate::{
    api::Readiness,
    readiness::{conventions, status::Object, verdict::Verdict},
};

pub(super) struct File {
    pub groups: &'static [&'static str],
    text: &'static str,
    pub parsed: OnceLock<Result<Project, String>>,
}

// Defines `FILES`.
include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));

impl File {
    pub const fn new(groups: &'static [&'static str], text: &'static str) -> Self {
        Self { groups, text, parsed: OnceLock::new() }
    }

    pub fn project(&self) -> &Result<Project, String> {
        self.parsed.get_or_init(|| serde_saphyr::from_str(self.text).map_err(|error| error.to_string()))
    }
}

/// `None` leaves the object to the general reading.
pub(in crate::readiness) fn judge(object: Object) -> Option<Verdict> {
    judge_by(&FILES, object)
}

pub(super) fn judge_by(files: &[File], object: Object) -> Option<Verdict> {
    let (group, kind) = object.group_kind();
    // The tests parse and compile all that is shipped, so neither step fails here.
    let (project, entry) = files
        .iter()
        .filter(|file| file.groups.iter().any(|pattern| is_in_group(group, pattern)))
        .filter_map(|file| file.project().as_ref().ok())
        .find_map(|project| Some((project, project.entry(group, kind)?)))?;
    if conventions::is_behind(object) {
        return Some(Verdict::unobserved());
    }
    // A rule that breaks on a status of another shape, as from another release of the project, must not page anyone.
    let verdict = match entry.rule().as_ref().ok()?.state(object).ok()?? {
        Readiness::Ready => return Some(Verdict::ready()),
        Readiness::Failed => Verdict::failed(format!("failed, by the catalogue's rule for {}", project.name)),
        Readiness::Progressing => {
            Verdict::progressing(format!("not ready, by the catalogue's rule for {}", project.name))
        }
    };
    Some(explain(verdict, entry, object).at(conventions::stage(object)))
}

fn explain(verdict: Verdict, entry: &Entry, object: Object) -> Verdict {
    let quotes: Vec<_> = entry.quote.iter().filter_map(|pointer| quote(object, pointer)).collect();
    if !quotes.is_empty() {
        return quotes.iter().fold(verdict, |verdict, quote| verdict.quoting(quote));
    }
    match conventions::evidence(object) {
        Some(finding) => finding.explain(verdict),
        None if object.has_status() => verdict.and("its status does not say yet that it is ready"),
        None => verdict.and("its controller has written no status"),
    }
}

/// A field's name and value, or the value alone if it is a text that speaks for itself.
fn quote(object: Object, pointer: &str) -> Option<String> {
    let name = pointer.rsplit('/').next()?;
    let is_prose = ["message", "reason", "error", "description"].iter().any(|end| name.to_lowercase().ends_with(end));
    match object.get(pointer)? {
        Value::String(text) if text.is_empty() => None,
        Value::String(text) if is_prose => Some(text.clone()),
        Value::String(text) => Some(format!("{name}={text}")),
        other => Some(format!("{name}={other}")),
    }
}
