//! Turns a path in a tree into manifests.
//!
//! Plain files are read here. Helm and kustomize never see the tree. Each run of them gets a staging folder, with
//! decrypted copies of just the files that it needs.

mod context;
mod dependencies;
mod discover;
mod helm;
mod kustomize;
mod parse;
mod redact;
mod references;
mod sops;
mod staging;

use std::path::PathBuf;

pub use self::context::BuildContext;
use self::discover::Input;
use crate::{
    error::RenderError,
    job::run_blocking,
    protocol::{ChartStep, OutputFile, Rendered},
    tree::Node,
};

/// Renders what `path` leads to from `folder`.
pub async fn render(context: &BuildContext<'_>, folder: Node, path: PathBuf) -> Result<Rendered, RenderError> {
    let tree = context.tree.clone();
    let limits = context.job.limits();
    let inputs = context.job.read_files(move || discover::inputs(&tree, &tree.require(&folder, path)?, limits)).await?;

    if let ChartStep::Templates(run) = &context.release.step {
        let chart_folder = |input| if let Input::Chart(folder) = input { Some(folder) } else { None };
        return Box::pin(helm::run_templates(context, inputs.into_iter().filter_map(chart_folder).collect(), run))
            .await;
    }

    let mut rendered = Rendered::default();
    let mut masked_files = Vec::new();
    let mut total_bytes = 0;
    for input in inputs {
        let file = match input {
            Input::Plain(file) => file,
            Input::Encrypted { file, content } => {
                let decrypted = sops::decrypt(&context.job, &context.options.age_keys, content).await?;
                let text = parse::decode_text(&decrypted.bytes, &file.name)?;
                let masked =
                    run_blocking(move || Ok(String::from_utf8_lossy(&decrypted.masked()).into_owned())).await?;
                masked_files.push(OutputFile { text: masked, is_secret: true, ..file.clone() });
                OutputFile { text, is_secret: true, ..file }
            }
            Input::Kustomization(folder) => {
                let build = Box::pin(kustomize::build(context, folder)).await?;
                masked_files.extend(build.masked_file);
                build.file
            }
            Input::Chart(folder) if context.release.step == ChartStep::Inspect => {
                let chart = Box::pin(helm::inspect(context, folder)).await?;
                total_bytes += chart.crds.len() as u64;
                rendered.charts.push(chart);
                if total_bytes > limits.output_bytes {
                    return Err(limits.output_exceeded("the sum of its manifests"));
                }
                continue;
            }
            Input::Chart(folder) => {
                let chart = Box::pin(helm::render_offline(context, folder)).await?;
                rendered.varies |= chart.varies;
                chart.file
            }
        };
        total_bytes += file.text.len() as u64;
        if total_bytes > limits.output_bytes {
            return Err(limits.output_exceeded("the sum of its manifests"));
        }
        rendered.files.push(file);
    }
    if !masked_files.is_empty() {
        rendered.masked_files = Some(masked_files);
    }
    Ok(rendered)
}
