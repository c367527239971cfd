//! Turns a path in a tree into manifests.
//!
//! Plain files are read here. Helm and kustomize never see the tree. Each run of them gets a staging folder, with
//! decrypted copies of just the files that it needs.

mod argo_overrides;
mod context;
mod dependencies;
mod directory;
mod discover;
mod files;
mod find;
mod helm;
mod kustomize;
mod parse;
mod redact;
mod sops;
mod source_ignore;
mod staging;

use std::path::PathBuf;

pub use self::context::BuildContext;
use self::{
    discover::{Input, SourceFile},
    kustomize::{Output, Resources},
};
use crate::{
    error::RenderError,
    job::run_blocking,
    protocol::{BuildOptions, ChartStep, OutputFile, Release, Rendered, Task},
    tree::Node,
};

/// Does the request's task with what `path` leads to from `folder`.
pub async fn render(context: &BuildContext<'_>, folder: Node, path: PathBuf) -> Result<Rendered, RenderError> {
    let tree = context.tree.clone();
    let start = context.job.read_files(move || tree.require(&folder, path)).await?;
    let (release, options) = settings_at(context, folder_of(start.clone())).await?;
    let context = &BuildContext { release: &release, options: &options, ..context.clone() };
    let mut results = Results { context, rendered: Rendered::default(), total_bytes: 0 };
    match &context.options.task {
        Task::Build => return Box::pin(build(results, start)).await,
        Task::ReadFiles(names) => {
            for file in files::read(context, folder_of(start), names).await? {
                results.add(decrypt(context, file).await?)?;
            }
        }
        Task::Find(query) => {
            let (tree, limits, query) = (context.tree.clone(), context.job.limits(), query.clone());
            results.rendered.files = context.job.read_files(move || find::find(&tree, &start, &query, &limits)).await?;
        }
        Task::PostRender { manifests, is_secret } => {
            let (name, text) = (start.display_name(), manifests.clone());
            let file = OutputFile { name, text, is_secret: *is_secret, is_discovered: false };
            let resources = Resources { files: vec![Output { file, masked_file: None }], ..Resources::default() };
            let options = context.options.kustomize.clone().unwrap_or_default();
            let remotes = &mut results.rendered.remotes;
            let output = Box::pin(kustomize::apply(context, folder_of(start), resources, &options, remotes)).await?;
            results.add(output)?;
        }
    }
    Ok(results.rendered)
}

/// Returns the request's settings as the files in the folder change them.
async fn settings_at(context: &BuildContext<'_>, folder: Node) -> Result<(Release, BuildOptions), RenderError> {
    let (mut release, mut options) = (context.release.clone(), context.options.clone());
    let has_optional_components = options.kustomize.as_ref().is_some_and(|it| it.ignore_missing_components);
    if matches!(options.task, Task::ReadFiles(_)) || (options.read_as.is_none() && !has_optional_components) {
        return Ok((release, options));
    }
    let (tree, limits) = (context.tree.clone(), context.job.limits());
    let adjust = move || {
        argo_overrides::apply(&tree, &folder, &limits, &mut release, &mut options)?;
        if let Some(kustomize) = options.kustomize.as_mut().filter(|_| has_optional_components) {
            // A component that cannot be looked up stays, so that the build names the cause.
            kustomize.components.retain(|path| !matches!(tree.find(&folder, path), Ok(None)));
        }
        Ok((release, options))
    };
    context.job.read_files(adjust).await
}

async fn build(mut results: Results<'_>, start: Node) -> Result<Rendered, RenderError> {
    let context = results.context;
    let (tree, node, limits) = (context.tree.clone(), start.clone(), context.job.limits());
    let options = context.options.clone();
    let discover = move || discover::inputs(&tree, &node, &options, limits);
    let inputs = context.job.read_files(discover).await?;

    if let ChartStep::Templates(run) = &context.release.step {
        let chart_folder = |input| if let Input::Chart(folder) = input { Some(folder) } else { None };
        return Box::pin(helm::run_templates(context, inputs.into_iter().filter_map(chart_folder).collect(), run))
            .await;
    }

    // With a chart among the inputs, the caller has the settings applied once the templates are rendered.
    let has_chart = inputs.iter().any(|input| matches!(input, Input::Chart(_)));
    let options = context.options.kustomize.as_ref().filter(|_| !has_chart);
    if inputs.is_empty() && options.is_none_or(|options| options.components.is_empty()) {
        return Ok(results.rendered);
    }
    let mut resources = Resources::default();
    for input in inputs {
        match input {
            Input::File(file) if options.is_some() => resources.files.push(decrypt(context, file).await?),
            Input::File(file) => results.add(decrypt(context, file).await?)?,
            Input::Kustomization(folder) if options.is_some() && folder.path != start.path => {
                resources.kustomizations.push(folder);
            }
            Input::Kustomization(folder) => {
                let output =
                    Box::pin(kustomize::build(context, folder, options, &mut results.rendered.remotes)).await?;
                results.add(output)?;
            }
            Input::Chart(folder) if context.release.step == ChartStep::Inspect => {
                let chart = Box::pin(helm::inspect(context, folder)).await?;
                results.count(&chart.crds)?;
                results.rendered.charts.push(chart);
            }
            Input::Chart(folder) => {
                let chart = Box::pin(helm::render_offline(context, folder)).await?;
                results.rendered.varies |= chart.varies;
                results.add(Output { file: chart.file, masked_file: None })?;
            }
        }
    }
    if let Some(options) = options
        && results.rendered.files.is_empty()
    {
        let remotes = &mut results.rendered.remotes;
        let output = Box::pin(kustomize::apply(context, folder_of(start), resources, options, remotes)).await?;
        results.add(output)?;
    }
    Ok(results.rendered)
}

async fn decrypt(context: &BuildContext<'_>, source: SourceFile) -> Result<Output, RenderError> {
    let SourceFile { file, encrypted } = source;
    let Some(content) = encrypted else { return Ok(Output { file, masked_file: None }) };
    let decrypted = sops::decrypt(&context.job, &context.options.age_keys, content).await?;
    let text = parse::decode_text(&decrypted.bytes, &file.name)?;
    let masked = run_blocking(move || Ok(String::from_utf8_lossy(&decrypted.masked()).into_owned())).await?;
    let masked_file = Some(OutputFile { text: masked, is_secret: true, ..file.clone() });
    Ok(Output { file: OutputFile { text, is_secret: true, ..file }, masked_file })
}

/// Returns the folder itself, or the one that a file is in.
fn folder_of(mut node: Node) -> Node {
    if !node.is_folder {
        node.name.pop();
        node.path.pop();
        node.is_folder = true;
    }
    node
}

/// Collects the result, within the limit on its size.
struct Results<'a> {
    context: &'a BuildContext<'a>,
    rendered: Rendered,
    total_bytes: u64,
}

impl Results<'_> {
    fn add(&mut self, Output { file, masked_file }: Output) -> Result<(), RenderError> {
        self.count(&file.text)?;
        self.rendered.files.push(file);
        if let Some(masked_file) = masked_file {
            self.rendered.masked_files.get_or_insert_default().push(masked_file);
        }
        Ok(())
    }

    fn count(&mut self, text: &str) -> Result<(), RenderError> {
        self.total_bytes += text.len() as u64;
        let limits = self.context.job.limits();
        if self.total_bytes > limits.output_bytes {
            return Err(limits.output_exceeded("the sum of its manifests"));
        }
        Ok(())
    }
}
