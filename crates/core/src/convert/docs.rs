//! The tables of fields, as `docs/reference/flux-and-argo.md` has them.

use super::{
    application::tables::{APPLICATION, SOURCE, SYNC_OPTIONS},
    application_set::fields::{GENERATOR, SET},
    fields::{Table, Treatment},
    flux::tables::{
        ARTIFACT_GENERATOR, GIT_REPOSITORY, HELM_CHART, HELM_RELEASE, HELM_REPOSITORY, KUSTOMIZATION, OCI_REPOSITORY,
    },
};

const TABLES: &[&Table] = &[
    &KUSTOMIZATION,
    &HELM_RELEASE,
    &HELM_CHART,
    &GIT_REPOSITORY,
    &OCI_REPOSITORY,
    &HELM_REPOSITORY,
    &ARTIFACT_GENERATOR,
    &APPLICATION,
    &SOURCE,
    &SYNC_OPTIONS,
    &SET,
    &GENERATOR,
];

/// Returns a Markdown section for each kind.
pub fn field_tables() -> String {
    let mut text = String::new();
    for Table { title, rows } in TABLES {
        text += &format!("\n### {title}\n\n| Fields | Treatment | Details |\n|---|---|---|\n");
        for (paths, treatment) in *rows {
            let (word, details) = match treatment {
                Treatment::Honoured(details) => ("Honoured", details),
                Treatment::NoEffect(details) => ("No effect", details),
                Treatment::Refused(details) => ("Refused", details),
            };
            let paths: Vec<_> = paths.split_whitespace().map(|path| format!("`{}`", path.replace(',', ", "))).collect();
            text += &format!("| {} | {word} | {details} |\n", paths.join(", "));
        }
    }
    text
}
