//! Helm's command line, and its errors.

use std::path::Path;

use desiredconfig_core::{api::HelmParameter, model::hash::digest};
use tokio::sync::OnceCell;

use crate::{
    build::{context::BuildContext, redact, staging::Staging},
    error::RenderError,
    job::Job,
    program::Invocation,
    protocol::Release,
};

/// The chart's folder within its staging folder.
pub const CHART_FOLDER: &str = "chart";

pub fn values_file_name(index: usize) -> String {
    format!("values-{}.yaml", index + 1)
}

/// Returns `helm template` with no cluster, for the chart in this staging folder.
pub fn offline_template(release: &Release, staging_root: &Path) -> Invocation {
    let mut flags = vec!["--include-crds".to_owned()];
    if !release.kube_version.is_empty() {
        flags.push(format!("--kube-version={}", release.kube_version));
    }
    flags.extend(release.api_versions.iter().map(|api_version| format!("--api-versions={api_version}")));
    template(release, staging_root, flags)
}

/// Each text from the release is joined to its flag or follows `--`, so none of them can be taken for a flag.
pub fn template(release: &Release, staging_root: &Path, flags: Vec<String>) -> Invocation {
    let mut invocation = Invocation::new("helm", &["template"]);
    for flag in flags {
        invocation.add_argument(flag);
    }
    if !release.namespace.is_empty() {
        invocation.add_argument(format!("--namespace={}", release.namespace));
    }
    for index in 0..release.values.len() {
        invocation.add_argument("--values");
        invocation.add_argument(staging_root.join(values_file_name(index)));
    }
    for flag in option_flags(release) {
        invocation.add_argument(flag);
    }
    invocation.add_argument("--");
    if !release.name.is_empty() {
        invocation.add_argument(&release.name);
    }
    invocation.add_argument(staging_root.join(CHART_FOLDER));
    invocation
}

/// Returns the flags for the release's parameters, and for what is skipped of its chart.
pub fn option_flags(release: &Release) -> Vec<String> {
    let mut flags: Vec<_> = release.parameters.iter().map(set_flag).collect();
    flags.extend(release.edits.skip_hooks.then(|| "--no-hooks".to_owned()));
    flags.extend(release.edits.skip_schema_validation.then(|| "--skip-schema-validation".to_owned()));
    flags
}

fn set_flag(HelmParameter { name, value, force_string }: &HelmParameter) -> String {
    let is_list = value.starts_with('{') && value.ends_with('}');
    let value = if is_list { value.clone() } else { value.replace("\\,", ",").replace(',', "\\,") };
    format!("--set{}={name}={value}", if *force_string { "-string" } else { "" })
}

/// Whether the `helm` on the PATH is of major version 3. It is asked once.
pub async fn is_helm_3(job: &Job) -> Result<bool, RenderError> {
    static IS_HELM_3: OnceCell<bool> = OnceCell::const_new();
    let ask = || async {
        let output = Invocation::new("helm", &["version", "--short"]).run(job).await?;
        if !output.is_success() {
            return Err(RenderError::transient(format!("helm does not tell its version: {}", output.stderr)));
        }
        Ok(output.stdout.starts_with(b"v3."))
    };
    IS_HELM_3.get_or_try_init(ask).await.copied()
}

/// Runs Helm on a staged chart, and returns its output.
pub async fn run_helm(
    context: &BuildContext<'_>,
    mut invocation: Invocation,
    staging: &Staging,
    chart_name: &str,
) -> Result<Vec<u8>, RenderError> {
    invocation.readable_paths.push(staging.root().to_owned());
    let output = invocation.run_in_render_slot(&context.job).await?;
    if output.is_success() {
        return Ok(output.stdout);
    }
    // The message should have the paths that the user knows, and not those of the staging folder.
    let root = format!("{}/", staging.root().display());
    let stderr = output.stderr.replace(&format!("{root}{CHART_FOLDER}"), chart_name).replace(&root, "");
    // Helm's log lines before the error have the time in them.
    let cause_digest = Some(digest(&[redact::without_warnings_and_advice(&stderr)]));
    let is_hidden = staging.has_secrets && context.release.real_cause != cause_digest;
    let message = format!("Helm cannot render {chart_name}: {}", redact::error_cause(&stderr, is_hidden));
    Err(RenderError { hidden_cause: if is_hidden { cause_digest } else { None }, ..RenderError::permanent(message) })
}
