//! Finds the catalogue's rule for an object, and writes the message of its verdict.

use std::sync::OnceLock;

use serde_json::Value;

use super::project::{CatalogueRule, Project, group_matches};
use crate::{
    api::Readiness,
    readiness::{cel::EvaluationError, conventions, object::LiveObject, verdict::Verdict},
};

/// A file from `projects/` that is embedded in the binary.
pub(super) struct ProjectFile {
    pub group_patterns: &'static [&'static str],
    yaml: &'static str,
    pub parsed: OnceLock<Result<Project, String>>,
}

// This defines `PROJECT_FILES`.
include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));

impl ProjectFile {
    pub const fn new(group_patterns: &'static [&'static str], yaml: &'static str) -> Self {
        Self { group_patterns, yaml, parsed: OnceLock::new() }
    }

    /// Parses the file on the first call.
    pub fn project(&self) -> &Result<Project, String> {
        self.parsed.get_or_init(|| serde_saphyr::from_str(self.yaml).map_err(|error| error.to_string()))
    }
}

/// Returns `None` if the catalogue has no answer, which leaves the object to the general reading.
pub(in crate::readiness) fn verdict(object: LiveObject) -> Option<Verdict> {
    verdict_from_files(&PROJECT_FILES, object)
}

/// The tests parse every file and compile every rule that is shipped, so neither step fails at run time.
pub(super) fn verdict_from_files(files: &[ProjectFile], object: LiveObject) -> Option<Verdict> {
    let group = object.group();
    for file in files {
        if file.group_patterns.iter().any(|pattern| group_matches(group, pattern))
            && let Ok(project) = file.project()
            && let Some(rule) = project.find_rule(group, object.kind())
        {
            return verdict_from_rule(rule, &project.name, object);
        }
    }
    None
}

fn verdict_from_rule(rule: &CatalogueRule, project_name: &str, object: LiveObject) -> Option<Verdict> {
    if conventions::describes_earlier_generation(object) {
        return Some(Verdict::generation_not_observed());
    }
    let Ok(compiled) = rule.compile() else { return None };
    let verdict = match compiled.readiness(object) {
        Ok(Some(Readiness::Ready)) => return Some(Verdict::ready()),
        Ok(Some(Readiness::Failed)) => Verdict::failed(format!("failed, by the catalogue's rule for {project_name}")),
        Ok(Some(Readiness::Progressing)) => {
            Verdict::progressing(format!("not ready, by the catalogue's rule for {project_name}"))
        }
        Ok(None) => return None,
        Err(EvaluationError::NoThread(detail)) => {
            let message = format!("waiting to evaluate the catalogue's rule for {project_name}");
            return Some(Verdict::progressing(message).with_quote(&detail));
        }
        // The status may have another shape in another release of the project. That must not page anyone.
        Err(_) => return None,
    };
    Some(with_explanation(verdict, rule, object).with_progress(conventions::progress_markers(object)))
}

/// Quotes the fields that the rule names, or else what the general reading finds.
fn with_explanation(verdict: Verdict, rule: &CatalogueRule, object: LiveObject) -> Verdict {
    let quotes: Vec<_> = rule.quoted_fields.iter().filter_map(|pointer| quote_field(object, pointer)).collect();
    if !quotes.is_empty() {
        return quotes.iter().fold(verdict, |verdict, quote| verdict.with_quote(quote));
    }
    match conventions::worst_finding(object) {
        Some(finding) => finding.quote_in(verdict),
        None if object.has_status() => verdict.with_clause("its status does not say yet that it is ready"),
        None => verdict.with_clause("its controller has written no status"),
    }
}

/// Returns `name=value`, or only the value for a field such as a message, which needs no name.
fn quote_field(object: LiveObject, pointer: &str) -> Option<String> {
    let name = pointer.rsplit('/').next()?;
    let lower_case_name = name.to_lowercase();
    let is_prose = ["message", "reason", "error", "description"].iter().any(|suffix| lower_case_name.ends_with(suffix));
    match object.get(pointer)? {
        Value::String(text) if text.is_empty() => None,
        Value::String(text) if is_prose => Some(text.clone()),
        Value::String(text) => Some(format!("{name}={text}")),
        other => Some(format!("{name}={other}")),
    }
}
