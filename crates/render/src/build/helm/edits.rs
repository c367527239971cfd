//! Changes a staged chart, as Flux does when it packages one.

use std::{fs, path::Path};

use desiredconfig_core::{manifest::yaml, source::chart::merge_values};

use super::command::CHART_FOLDER;
use crate::{
    build::{context::BuildContext, files, parse::decode_text, staging::Staging},
    error::RenderError,
    job::run_blocking,
    tree::Node,
};

const REVISION_DIGITS: usize = 12;

pub async fn apply(context: &BuildContext<'_>, folder: Node, mut staging: Staging) -> Result<Staging, RenderError> {
    let edits = &context.release.edits;
    if edits.values_files.is_empty() && edits.version_metadata.is_none() {
        return Ok(staging);
    }
    let found = files::read(context, folder, &edits.values_files).await?;
    let missing = edits.values_files.iter().find(|name| found.iter().all(|found| found.file.name != **name));
    if let Some(name) = missing.filter(|_| !edits.ignore_missing_values_files) {
        return Err(RenderError::permanent(format!("helm.chart.valuesFiles: {name} does not exist")));
    }
    if let Some(found) = found.iter().find(|found| found.encrypted.is_some()) {
        let name = &found.file.name;
        return Err(RenderError::permanent(format!(
            "helm.chart.valuesFiles: {name} is encrypted; use helm.valuesFrom"
        )));
    }
    let texts: Vec<_> = found.into_iter().map(|found| found.file.text).collect();
    let digits = context.revision.rsplit(':').next().unwrap_or_default().chars().filter(char::is_ascii_hexdigit);
    let revision = format!("{:0<REVISION_DIGITS$}", String::from_iter(digits.take(REVISION_DIGITS)));
    let metadata = edits.version_metadata.as_ref().map(|text| text.replace("{revision}", &revision));
    run_blocking(move || {
        let chart = Path::new(CHART_FOLDER);
        if !texts.is_empty() {
            let values = merge_values(&texts);
            let values =
                values.ok_or_else(|| RenderError::permanent("helm.chart.valuesFiles: one is not valid YAML"))?;
            replace(&mut staging, &chart.join("values.yaml"), &yaml::to_string(&values))?;
        }
        if let Some(metadata) = metadata {
            let file = chart.join("Chart.yaml");
            let text = decode_text(&fs::read(staging.root().join(&file))?, "Chart.yaml")?;
            replace(&mut staging, &file, &with_version_metadata(&text, &metadata)?)?;
        }
        Ok(staging)
    })
    .await
}

fn replace(staging: &mut Staging, file: &Path, text: &str) -> Result<(), RenderError> {
    staging.write(text.as_bytes(), &file.display().to_string(), file)
}

/// Only that line changes, since YAML that is parsed and printed again would turn an `appVersion` of 1.10 into 1.1.
fn with_version_metadata(chart: &str, metadata: &str) -> Result<String, RenderError> {
    if !crate::address::has_only(metadata, ".-") {
        return Err(RenderError::permanent("helm.chart.versionMetadata may have only letters, digits, . and -"));
    }
    let mut lines: Vec<_> = chart.lines().map(str::to_owned).collect();
    let line = lines.iter_mut().find(|line| line.starts_with("version:"));
    let line = line.ok_or_else(|| RenderError::permanent("Chart.yaml has no line that begins with version:"))?;
    let version = line["version:".len()..].trim().trim_start_matches(['"', '\'', 'v']);
    let version = version.split(['"', '\'', '+', ' ']).next().unwrap_or_default();
    // Flux prints the version with all three of its numbers.
    let (numbers, prerelease) = version.split_at(version.find('-').unwrap_or(version.len()));
    let zeros = ".0".repeat(3_usize.saturating_sub(numbers.split('.').count()));
    *line = format!("version: {numbers}{zeros}{prerelease}+{metadata}");
    Ok(lines.join("\n") + "\n")
}
