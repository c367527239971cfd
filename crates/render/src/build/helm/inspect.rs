//! Does all that Helm does with a chart except render its templates: checks the values against the schemas, and collects
//! the CRDs of the subcharts that are enabled. This run has no sockets, so what a schema names is fetched first.
//!
//! Helm is not started for a chart that has no CRD and only simple schemas, which the runs of its templates check.

use std::fs;

use desiredconfig_core::manifest::read;
use sha2::{Digest, Sha256};

use super::{
    command::{CHART_FOLDER, offline_template, option_flags, run_helm, values_file_name},
    files::{self, Change, ChartFile, Role},
    schemas::{RemoteSchemas, is_simple},
};
use crate::{
    build::{context::BuildContext, parse::decode_text, staging::Staging},
    error::RenderError,
    job::run_blocking,
    protocol::InspectedChart,
};

pub async fn inspect(context: &BuildContext<'_>, staging: Staging, name: &str) -> Result<InspectedChart, RenderError> {
    let (values_count, flags) = (context.release.values.len(), option_flags(context.release));
    let (staging, mut summary) = run_blocking(move || {
        let summary = remove_templates(&staging, values_count, &flags)?;
        Ok((staging, summary))
    })
    .await?;
    let mut crds = String::new();
    if summary.needs_helm {
        let invocation = offline_template(context.release, staging.root());
        summary.schemas.fetch(context).await?;
        let output = run_helm(context, invocation, &staging, name).await;
        crds = decode_text(&output.map_err(|error| summary.schemas.explain(error))?, name)?;
    }
    Ok(InspectedChart { label: name.to_owned(), name: summary.chart_name, input_digest: summary.input_digest, crds })
}

struct Summary {
    chart_name: String,
    input_digest: String,
    needs_helm: bool,
    schemas: RemoteSchemas,
}

/// It blocks.
fn remove_templates(staging: &Staging, values_count: usize, flags: &[String]) -> Result<Summary, RenderError> {
    let chart = staging.root().join(CHART_FOLDER);
    let mut hash = Sha256::new();
    let mut add = |name: &str, content: &[u8]| {
        hash.update(format!("{name} {}\n", content.len()));
        hash.update(content);
    };
    for name in (0..values_count).map(values_file_name) {
        add(&name, &fs::read(staging.root().join(&name))?);
    }
    flags.iter().for_each(|flag| add("flag", flag.as_bytes()));
    let mut needs_helm = false;
    let mut schemas = RemoteSchemas::new(staging.root());
    files::visit(&chart, &staging.limits, &mut |ChartFile { role, path, content, .. }| {
        needs_helm |= role == Role::Crd || (role == Role::Schema && !is_simple(content));
        if matches!(role, Role::Template | Role::Settings) {
            add(path, content);
        }
        match role {
            Role::Template => Change::Remove,
            Role::Schema => schemas.redirect(content),
            _ => Change::Keep,
        }
    })?;
    // Helm reports a `Chart.yaml` that is missing or does not parse, once it runs.
    let metadata = read::documents(&fs::read(chart.join("Chart.yaml")).unwrap_or_default(), "Chart.yaml");
    let chart_name = metadata.iter().flatten().find_map(|document| document.value["name"].as_str());
    let input_digest = hex::encode(&hash.finalize()[..16]);
    Ok(Summary { chart_name: chart_name.unwrap_or_default().to_owned(), input_digest, needs_helm, schemas })
}
