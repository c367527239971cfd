//! Runs a chart's templates for the [core](desiredconfig_core::source::chart), and reads the cluster for them.

use desiredconfig_core::{
    api::Json,
    manifest::CompactDocument,
    model::{
        Error,
        chart::{Draw, DrawKind, Lookup, TemplateRun},
    },
    source::chart::{self, ChartPorts, ChartValues, HelmRelease, TemplateOutput},
};
use desiredconfig_render::{ChartStep, Release, RenderError, Rendered, Task};
use jiff::Timestamp;

use super::{
    entry::source_error,
    lookups::LookupReader,
    post_render::PostRender,
    render_slot::RenderSlot,
    requests::{Requests, parse},
};

pub(super) struct Templates<'a> {
    pub requests: &'a Requests<'a>,
    pub reader: &'a LookupReader,
    pub slot: &'a RenderSlot,
    pub release: Release,
    pub values: &'a ChartValues,
    pub post_render: Option<PostRender<'a>>,
}

impl Templates<'_> {
    fn release_for(&self, run: &TemplateRun) -> Result<Release, Error> {
        let mut release = Release { step: ChartStep::Templates(run.clone()), ..self.release.clone() };
        if run.is_masked {
            release.values = self.values.files(true)?;
        }
        Ok(release)
    }

    fn masked_release(&self, run: &TemplateRun) -> Option<Release> {
        self.release_for(&chart::masked_run(run, Vec::new())?).ok()
    }

    /// Returns the error with Helm's own words, if Helm says just the same with the secret inputs masked.
    async fn reveal(&self, error: RenderError, run: &TemplateRun) -> Error {
        let Some(release) = self.masked_release(run) else { return source_error(error) };
        match self.requests.run(Task::Build, Release { real_cause: error.hidden_cause.clone(), ..release }).await {
            Err(masked) if masked.hidden_cause.is_none() && !masked.is_transient => source_error(masked),
            _ => source_error(error),
        }
    }

    /// An error has kustomize's own words only if there is no secret to quote, or if it is the same with all masked.
    async fn post_rendered(
        &self,
        post_render: &PostRender<'_>,
        run: &TemplateRun,
        templated: Vec<CompactDocument>,
        draws: &[Draw],
    ) -> Result<Vec<CompactDocument>, Error> {
        let input = post_render.input(templated, run.is_masked).await?;
        let error = match post_render.request(&input, false).await {
            Ok(answer) => return post_render.output(&input, answer, run.is_masked).await,
            Err(error) => error,
        };
        let has_secrets = input.iter().any(|manifest| manifest.from_secret)
            || draws.iter().any(|draw| draw.kind() != DrawKind::Clock);
        // A transient error is about a remote or the renderer itself.
        if !has_secrets
            || error.is_transient
            || self.masked_post_render_error(post_render, run).await.as_ref() == Some(&error)
        {
            return Err(source_error(error));
        }
        Err(post_render.hidden_error(&input).await)
    }

    async fn masked_post_render_error(&self, post_render: &PostRender<'_>, run: &TemplateRun) -> Option<RenderError> {
        if run.is_masked {
            return None;
        }
        let Rendered { files, .. } = self.requests.run(Task::Build, self.masked_release(run)?).await.ok()?;
        let input = post_render.input(parse(files, None).await.ok()?, true).await.ok()?;
        post_render.request(&input, false).await.err()
    }
}

impl ChartPorts for Templates<'_> {
    async fn run_templates(&self, run: &TemplateRun) -> Result<TemplateOutput, Error> {
        let Rendered { files, lookups, draws, .. } = match self.requests.run(Task::Build, self.release_for(run)?).await
        {
            Ok(rendered) => rendered,
            Err(error) if error.hidden_cause.is_some() && !run.is_masked => return Err(self.reveal(error, run).await),
            Err(error) => return Err(source_error(error)),
        };
        let is_answered = |lookup: &Lookup| run.answers.iter().any(|answer| answer.lookup == *lookup);
        let has_all_answers = lookups.iter().all(is_answered);
        let manifests = match (parse(files, None).await, &self.post_render) {
            (Ok(manifests), _) if manifests.is_empty() && !has_all_answers => None,
            (Ok(manifests), Some(post_render)) => {
                Some(Box::pin(self.post_rendered(post_render, run, manifests, &draws)).await)
            }
            (parsed, _) => Some(parsed),
        };
        // A lookup that has had no answer may be the cause of a failure.
        let manifests = manifests.filter(|manifests| manifests.is_ok() || has_all_answers).transpose()?;
        Ok(TemplateOutput { manifests, lookups, draws })
    }

    async fn read(&self, lookup: &Lookup) -> Result<Vec<Json>, Error> {
        self.slot.lend_during(self.reader.read(lookup)).await
    }

    async fn helm_release(&self) -> Result<Option<HelmRelease>, Error> {
        let namespace = self.requests.spec.storage_namespace.as_ref().unwrap_or(&self.release.namespace);
        self.slot.lend_during(self.reader.helm_release(namespace, &self.release.name)).await
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::now()
    }
}
