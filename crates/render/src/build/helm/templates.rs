//! Renders a chart's templates against the [stand-in](super::stand_in), as an install or an upgrade would.

use std::{fs, path::Path, sync::Arc};

use desiredconfig_core::model::chart::TemplateRun;
use parking_lot::Mutex;

use super::{
    command::{CHART_FOLDER, is_helm_3, run_helm, template},
    files::{self, Change, ChartFile, Role},
    recorder::Recorder,
    rewrite::rewrite,
    schemas::is_simple,
    stand_in::StandIn,
    wrappers,
};
use crate::{
    build::{context::BuildContext, parse::decode_text, staging::Staging},
    error::RenderError,
    job::run_blocking,
    limits::Limits,
    protocol::OutputFile,
};

/// No real chart has a longer path, and a much longer one could not be created.
const MAX_TEMPLATE_DEPTH: usize = 200;
/// With templates of up to this size, Helm's heap is so small that collecting garbage less often costs next to no memory.
const SMALL_CHART_BYTES: usize = 256 << 10;

/// Returns `None` if the templates failed after a lookup that had no answer, since that may be the cause.
pub async fn render(
    context: &BuildContext<'_>,
    staging: Staging,
    name: &str,
    run: &TemplateRun,
    recorder: &Arc<Mutex<Recorder>>,
) -> Result<Option<OutputFile>, RenderError> {
    let (job, revision, reverses_maps) = (context.job.clone(), run.version.revision, run.reverses_maps);
    // A masked value may break a schema, which matters only when the run is to repeat an error.
    let checks_values = !run.is_masked || context.release.real_cause.is_some();
    let (mut staging, output, template_bytes) = run_blocking(move || {
        let template_bytes = prepare(&staging, revision, reverses_maps, checks_values)?;
        Ok((staging, job.new_folder()?, template_bytes))
    })
    .await?;
    staging.has_secrets |= run.answers.iter().any(|answer| answer.lookup.is_of_secrets() && !answer.objects.is_empty());

    // With `--output-dir`, Helm does not ask the server about the kinds that it has rendered.
    let mut flags = ["--dry-run=server", "--disable-openapi-validation"].map(str::to_owned).to_vec();
    flags.push(format!("--output-dir={}", output.path().display()));
    if run.version.is_upgrade {
        flags.push("--is-upgrade".to_owned());
    }
    if is_helm_3(&context.job).await? {
        // Without this, Helm 3 adds every API that it knows of to the capabilities.
        flags.push("--validate".to_owned());
    }
    let stand_in = StandIn::start(context.release, recorder.clone()).await?;
    let limits = context.job.limits();
    let mut invocation = template(context.release, staging.root(), flags);
    invocation.home_files.push(("kubeconfig", stand_in.kubeconfig()));
    invocation.set_env("KUBECONFIG", "kubeconfig");
    // Helm would otherwise pace its requests, and write what it discovers to disk.
    invocation.set_env("HELM_BURST_LIMIT", "10000");
    invocation.set_env("KUBECACHEDIR", "/dev/null");
    if template_bytes <= SMALL_CHART_BYTES {
        invocation.set_env("GOGC", "400");
    }
    invocation.tcp_port = Some(stand_in.port);
    invocation.writable_paths.push(output.path().to_owned());
    invocation.max_file_bytes = limits.output_bytes;
    let result = run_helm(context, invocation, &staging, name).await;
    drop(stand_in);

    if let Some(refusal) = recorder.lock().refusal {
        return Err(RenderError::permanent(format!("Helm cannot render {name}: {refusal}")));
    }
    match result {
        Err(error) if !error.is_transient && recorder.lock().lacks_an_answer() => return Ok(None),
        result => result?,
    };
    let bytes = run_blocking(move || read_output(output.path(), &limits)).await?;
    let text = decode_text(&bytes, name)?;
    Ok(Some(OutputFile { name: name.to_owned(), text, is_secret: staging.has_secrets, is_discovered: false }))
}

/// Rewrites the templates, and removes the schemas that [`inspect`](super::inspect) has checked. Returns the size of
/// the templates. It blocks.
fn prepare(staging: &Staging, revision: u32, reverses_maps: bool, checks_values: bool) -> Result<usize, RenderError> {
    let chart = staging.root().join(CHART_FOLDER);
    let (mut deepest, mut template_bytes) = (0, 0);
    files::visit(&chart, &staging.limits, &mut |ChartFile { role, path, depth, content }| match role {
        Role::Template => {
            deepest = deepest.max(depth);
            template_bytes += content.len();
            Change::Replace(rewrite(path, content))
        }
        Role::Schema if !(checks_values && is_simple(content)) => Change::Remove,
        _ => Change::Keep,
    })?;
    if deepest > MAX_TEMPLATE_DEPTH {
        return Err(RenderError::permanent(format!("its templates are more than {MAX_TEMPLATE_DEPTH} folders deep")));
    }
    // Helm renders the template with the longest path first.
    let folder = chart.join("templates").join("desiredconfig/".repeat(deepest.max(1)));
    let write = || {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("_wrappers"), wrappers::definitions(reverses_maps))?;
        fs::write(folder.join("revision"), wrappers::set_revision(revision))
    };
    write().map_err(|error| RenderError::permanent(format!("cannot add to its folder of templates: {error}")))?;
    Ok(template_bytes)
}

/// Joins the files that Helm has written. It blocks.
fn read_output(folder: &Path, limits: &Limits) -> Result<Vec<u8>, RenderError> {
    let mut bytes = Vec::new();
    for file in files::files_under(folder)? {
        bytes.extend(fs::read(file)?);
        if bytes.len() as u64 > limits.output_bytes {
            return Err(limits.output_exceeded("the output of helm"));
        }
    }
    Ok(bytes)
}
