//! Runs the real Helm on a chart, for one [step](crate::protocol::ChartStep) of its render.

mod command;
mod edits;
mod files;
mod inspect;
mod recorder;
mod rewrite;
mod schemas;
mod stage;
mod stand_in;
mod templates;
mod tokens;
mod wrappers;

use std::sync::Arc;

use desiredconfig_core::model::chart::TemplateRun;
use parking_lot::Mutex;

use self::{
    command::{CHART_FOLDER, offline_template, run_helm},
    files::{Change, ChartFile, Role},
    recorder::Recorder,
    schemas::RemoteSchemas,
    stage::stage,
};
use super::{context::BuildContext, parse::decode_text};
use crate::{
    error::RenderError,
    job::run_blocking,
    protocol::{InspectedChart, OutputFile, Rendered},
    tree::Node,
};

pub struct OfflineRender {
    pub file: OutputFile,
    /// A second render gave another text.
    pub varies: bool,
}

/// Returns what `helm template --include-crds` prints.
pub async fn render_offline(context: &BuildContext<'_>, folder: Node) -> Result<OfflineRender, RenderError> {
    let name = folder.display_name();
    let staging = stage(context, folder).await?;
    let (staging, mut schemas) = run_blocking(move || {
        let mut schemas = RemoteSchemas::new(staging.root());
        let mut redirect = |ChartFile { role, content, .. }: ChartFile| match role {
            Role::Schema => schemas.redirect(content),
            _ => Change::Keep,
        };
        files::visit(&staging.root().join(CHART_FOLDER), &staging.limits, &mut redirect)?;
        Ok((staging, schemas))
    })
    .await?;
    schemas.fetch(context).await?;
    let render_once = || async {
        let invocation = offline_template(context.release, staging.root());
        let output = run_helm(context, invocation, &staging, &name).await;
        decode_text(&output.map_err(|error| schemas.explain(error))?, &name)
    };
    let text = render_once().await?;
    let varies = render_once().await? != text;
    Ok(OfflineRender { file: OutputFile { name, text, is_secret: staging.has_secrets, is_discovered: false }, varies })
}

pub async fn inspect(context: &BuildContext<'_>, folder: Node) -> Result<InspectedChart, RenderError> {
    let name = folder.display_name();
    inspect::inspect(context, stage(context, folder).await?, &name).await
}

/// Renders the templates of these charts as one run.
pub async fn run_templates(
    context: &BuildContext<'_>,
    folders: Vec<Node>,
    run: &TemplateRun,
) -> Result<Rendered, RenderError> {
    let recorder = Arc::new(Mutex::new(Recorder::new(run)));
    let mut rendered = Rendered::default();
    for folder in folders {
        let name = folder.display_name();
        let staging = stage(context, folder).await?;
        let Some(file) = templates::render(context, staging, &name, run, &recorder).await? else { break };
        rendered.files.push(file);
        let limits = context.job.limits();
        if rendered.files.iter().map(|file| file.text.len() as u64).sum::<u64>() > limits.output_bytes {
            return Err(limits.output_exceeded("the sum of its manifests"));
        }
    }
    let recorder = std::mem::take(&mut *recorder.lock());
    Ok(Rendered { lookups: recorder.lookups, draws: recorder.draws, ..rendered })
}
