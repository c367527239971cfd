//! Renders one revision of one source. A chart takes several requests to the renderer, which the
//! [core](desiredconfig_core::source::chart) directs.

use std::{sync::Arc, time::Duration};

use desiredconfig_core::{
    api::{Json, ObservedSource},
    manifest::CompactDocument,
    model::{
        Error, Stall,
        chart::{ChartOrigin, Lookup},
        hash::digest,
    },
    source::{
        RenderedSource,
        chart::{self, Assumptions, Chart, ChartCrds, ChartValues, Earlier, RenderedChart},
    },
};
use desiredconfig_render::{
    ChartStep, InspectedChart, Location, OutputFile, Release, Rendered, Renderer, ResolvedRemote, Revision, Task,
};

use super::{
    chart_origin::{GENERATION, OriginJob, chart_origin, revision_of},
    entry::{observed, source_error},
    lookups::LookupReader,
    post_render::PostRender,
    render_slot::RenderSlot,
    render_spec::RenderSpec,
    requests::{Reads, Requests, parse, parse_after},
    templates::Templates,
};
use crate::cluster::Capabilities;

/// How many further remotes the message of a failure lists.
const MAX_NAMED_REMOTES: usize = 3;

/// All that one render needs.
#[derive(Clone, Copy)]
pub struct RenderJob<'a> {
    pub spec: &'a RenderSpec,
    pub revision: &'a Revision,
    pub renderer: &'a Renderer,
    pub cluster: &'a Capabilities,
    pub reader: &'a LookupReader,
    pub earlier: &'a Earlier,
}

pub struct RenderOutput {
    pub result: Result<Arc<RenderedSource>, Error>,
    /// It is set if the source has turned out to hold a chart.
    pub chart: Option<ChartBasis>,
    /// The further remotes that the result depends on. A failure may depend on any that was given.
    pub remotes: Vec<ResolvedRemote>,
    /// A remote has asked to be left alone for this long.
    pub retry_after: Option<Duration>,
    reads: Vec<Reads>,
    /// The manifests are those of the last render, since nothing that it has read has changed.
    pub(super) is_carried_over: bool,
}

/// What a worker adds to a render.
#[derive(Clone, Copy)]
pub(super) struct Background<'a> {
    /// These revisions of further remotes are taken, and the current one of any other.
    pub resolved: &'a [ResolvedRemote],
    /// The last render, if only the content of the remotes can have changed since.
    pub previous: Option<&'a RenderOutput>,
    pub slot: &'a RenderSlot,
}

/// What the render of a chart depends on, beside its source, its values and the cluster's APIs.
#[derive(Clone)]
pub struct ChartBasis {
    pub assumptions: Assumptions,
    pub lookups: Vec<(Lookup, Result<Vec<Json>, Error>)>,
}

impl RenderOutput {
    fn new(result: Result<Arc<RenderedSource>, Error>, remotes: Vec<ResolvedRemote>) -> Self {
        Self { result, chart: None, remotes, retry_after: None, reads: Vec::new(), is_carried_over: false }
    }
}

impl RenderJob<'_> {
    /// Takes the current revision of each further remote.
    pub async fn run(self) -> RenderOutput {
        self.run_in(Background { resolved: &[], previous: None, slot: &RenderSlot::default() }).await
    }

    pub(super) async fn run_in(self, background: Background<'_>) -> RenderOutput {
        let Self { spec, revision, renderer, reader, earlier, .. } = self;
        let finding_origin = Box::pin(chart_origin(OriginJob { spec, revision, renderer, reader, earlier }));
        let origin = match background.slot.lend_during(finding_origin).await {
            Ok(origin) => origin,
            Err(error) => return RenderOutput::new(Err(spec.locate(error)), background.resolved.to_vec()),
        };
        let held = origin.as_ref().filter(|origin| !origin.commit.is_empty()).map(|origin| revision_of(&origin.commit));
        RenderJob { revision: held.as_ref().unwrap_or(self.revision), ..self }.run_with(origin, background).await
    }

    async fn run_with(self, origin: Option<ChartOrigin>, background: Background<'_>) -> RenderOutput {
        let requests = Requests::new(self.spec, self.revision, self.renderer, background.resolved);
        let mut basis = None;
        let result = match Box::pin(self.carry_over(&requests, origin.as_ref(), background)).await {
            Ok(Some(output)) => return output,
            Ok(None) => Box::pin(self.render(&requests, origin, background, &mut basis)).await,
            Err(error) => Err(error),
        };
        let output = match result {
            Ok(source) => {
                let used = requests.used();
                let source = Arc::new(RenderedSource { further: further(&used), ..source });
                RenderOutput { reads: requests.take_reads(), ..RenderOutput::new(Ok(source), used) }
            }
            Err(error) => {
                RenderOutput::new(Err(self.spec.locate(self.with_revisions(error, &requests))), requests.known())
            }
        };
        RenderOutput { chart: basis, retry_after: requests.retry_after(), ..output }
    }

    /// Returns the last render as one of the new revisions, if they have not changed anything that it has read.
    async fn carry_over(
        self,
        requests: &Requests<'_>,
        origin: Option<&ChartOrigin>,
        background: Background<'_>,
    ) -> Result<Option<RenderOutput>, Error> {
        let Some(RenderOutput { result: Ok(source), chart, remotes, reads, .. }) = background.previous else {
            return Ok(None);
        };
        // A further remote has no revision here if its poll has failed.
        let now = |read: &ResolvedRemote| background.resolved.iter().find(|now| now.remote == read.remote).cloned();
        let Some(remotes) = remotes.iter().map(now).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let has_same_origin = source.chart.as_ref().and_then(|state| state.origin.as_ref()) == origin;
        if !has_same_origin || !requests.is_unchanged(reads).await? {
            return Ok(None);
        }
        let source = source.at_revisions(observed(&self.spec.remote.location, self.revision), further(&remotes));
        let output = RenderOutput::new(Ok(Arc::new(source)), remotes);
        Ok(Some(RenderOutput { chart: chart.clone(), reads: reads.clone(), is_carried_over: true, ..output }))
    }

    async fn render(
        self,
        requests: &Requests<'_>,
        origin: Option<ChartOrigin>,
        Background { previous, slot, .. }: Background<'_>,
        basis: &mut Option<ChartBasis>,
    ) -> Result<RenderedSource, Error> {
        let Self { spec, revision, earlier, reader, .. } = self;
        let own = observed(&spec.remote.location, revision);
        let values = requests.read_values().await?;
        let mut release = self.release(&values)?;
        if let Some((text, origin)) = release.edits.version_metadata.as_mut().zip(origin.as_ref()) {
            *text = text.replace(GENERATION, &origin.generation.to_string());
        }
        let Rendered { files, masked_files, charts, .. } =
            requests.run(Task::Build, release.clone()).await.map_err(source_error)?;
        if charts.is_empty() {
            if spec.values_from.iter().any(|entry| entry.file().is_some()) {
                return Err(Error::new(
                    Stall::InvalidSource,
                    "helm.valuesFrom names a file, but the path has no chart",
                ));
            }
            let previous = previous.and_then(|previous| previous.result.clone().ok());
            return self.source(own, parse_after(previous, files, masked_files).await?, None);
        }

        let crd_files = charts.iter().filter(|_| !spec.skips_crds).map(|chart| OutputFile {
            name: chart.label.clone(),
            text: chart.crds.clone(),
            is_secret: false,
            is_discovered: false,
        });
        let crds = &ChartCrds::new(parse(crd_files.collect(), None).await?);
        // Helm installs a chart's `crds/` before it renders the templates, so those see these APIs.
        release.api_versions.extend_from_slice(&crds.api_names);
        release.api_versions.sort();
        release.api_versions.dedup();
        let chart = self.chart(&charts, &release, origin);
        let (mut documents, mut post_render) = (Vec::new(), None);
        if chart.post_render_digest.is_empty() {
            documents = parse(files, masked_files).await?;
            documents.extend_from_slice(&crds.manifests);
        } else {
            let masked_files = masked_files.unwrap_or_default();
            post_render = Some(PostRender { requests, crds, plain_files: files, masked_files });
        }

        let templates = Templates { requests, reader, slot, release, values: &values, post_render };
        let mut sources = further(&requests.used());
        sources.push(own.clone());
        let outcome = Box::pin(chart::render_chart(&templates, &chart, &sources, earlier)).await;
        *basis = Some(ChartBasis { assumptions: outcome.assumptions, lookups: outcome.lookups });
        let rendered = outcome.result?;
        let mut reads = Vec::new();
        for own in &rendered.state.lookups {
            reads.extend(slot.lend_during(reader.required_read(&own.lookup)).await?);
        }
        Ok(RenderedSource { reads, ..self.source(own, documents, Some(rendered))? })
    }

    /// Flux and Argo CD take a folder with no manifest. A config that had objects still needs `allowEmpty` to lose them all.
    fn source(
        self,
        own: ObservedSource,
        documents: Vec<CompactDocument>,
        chart: Option<RenderedChart>,
    ) -> Result<RenderedSource, Error> {
        match self.spec.options.read_as {
            Some(_) => Ok(RenderedSource::possibly_empty(own, documents, chart)),
            None => RenderedSource::new(own, documents, chart),
        }
    }

    fn release(self, values: &ChartValues) -> Result<Release, Error> {
        Ok(Release {
            values: values.files(false)?,
            has_secret_values: values.has_secrets(),
            kube_version: self.cluster.version.clone(),
            api_versions: self.cluster.api_versions.clone(),
            step: ChartStep::Inspect,
            ..self.spec.release.clone()
        })
    }

    fn chart(self, charts: &[InspectedChart], release: &Release, origin: Option<ChartOrigin>) -> Chart {
        let names: Vec<_> = charts.iter().map(|chart| chart.name.as_str()).collect();
        let digests: Vec<_> = charts.iter().map(|chart| chart.input_digest.as_str()).collect();
        let kustomize = self.spec.options.kustomize.as_ref().filter(|options| **options != Default::default());
        Chart {
            release: format!("{}/{}/{}", release.namespace, release.name, names.join(",")),
            name: release.name.clone(),
            namespace: release.namespace.clone(),
            input_digest: digests.join(","),
            post_render_digest: kustomize
                .map(|options| digest(&[&serde_json::json!(options).to_string()]))
                .unwrap_or_default(),
            values: chart::merge_values(&release.values),
            follows_helm: self.spec.follows_helm,
            origin,
        }
    }

    /// Says which revisions have failed, since the status goes on naming the last good ones.
    fn with_revisions(self, mut error: Error, requests: &Requests<'_>) -> Error {
        let location = &self.spec.remote.location;
        if self.spec.local_folder.is_some() || self.renderer.reads_working_tree(location) {
            return error;
        }
        let noun = match location {
            Location::Git { .. } => "commit",
            Location::Chart { .. } => "chart version",
            Location::Oci { .. } | Location::Url { .. } => "revision",
        };
        let further = further(&requests.used()).into_iter().take(MAX_NAMED_REMOTES);
        let further: String = further.map(|source| format!(", with {} at {}", source.name, source.revision)).collect();
        error.message += &format!(" (at {noun} {}{further})", self.revision.name);
        error
    }
}

fn further(used: &[ResolvedRemote]) -> Vec<ObservedSource> {
    let mut further: Vec<_> = used.iter().map(|used| observed(&used.remote.location, &used.revision)).collect();
    further.sort_by(|a, b| (&a.name, &a.revision).cmp(&(&b.name, &b.revision)));
    further.dedup();
    further
}
