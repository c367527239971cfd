//! Renders one revision of one source. A chart takes several requests to the renderer, which the
//! [core](desiredconfig_core::source::chart) directs.

use std::sync::Arc;

use desiredconfig_core::{
    api::Json,
    manifest::CompactDocument,
    model::{
        Error, Stall,
        chart::{Lookup, TemplateRun},
    },
    source::{
        RenderedFile, RenderedSource,
        chart::{self, Assumptions, Chart, ChartCrds, ChartPorts, Earlier, HelmRelease, TemplateOutput},
        parse_files,
    },
};
use desiredconfig_render::{ChartStep, OutputFile, Release, RenderError, RenderRequest, Rendered, Renderer, Revision};
use jiff::Timestamp;

use super::{
    lookups::LookupReader,
    render_spec::{RenderSpec, source_error},
};
use crate::cluster::Capabilities;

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
}

/// What the render of a chart depends on, beside its source, its values and the cluster's APIs.
pub struct ChartBasis {
    pub assumptions: Assumptions,
    pub lookups: Vec<(Lookup, Result<Vec<Json>, Error>)>,
}

impl RenderJob<'_> {
    pub async fn run(self) -> RenderOutput {
        let mut basis = None;
        let result = self.render(&mut basis).await;
        RenderOutput { result: result.map(Arc::new).map_err(|error| self.spec.locate(error)), chart: basis }
    }

    async fn render(self, basis: &mut Option<ChartBasis>) -> Result<RenderedSource, Error> {
        let Self { spec, revision, earlier, .. } = self;
        let observed = spec.observed(revision);
        let Rendered { files, masked_files, charts, .. } =
            self.request(self.release(ChartStep::Inspect)).await.map_err(source_error)?;
        let mut documents = parse(files, masked_files).await?;
        if charts.is_empty() {
            return RenderedSource::new(observed, documents, None);
        }

        let crd_files = charts.iter().filter(|_| !spec.skips_crds).map(|chart| OutputFile {
            name: chart.label.clone(),
            text: chart.crds.clone(),
            is_secret: false,
            is_discovered: false,
        });
        let crds = ChartCrds::new(parse(crd_files.collect(), None).await?);
        let names: Vec<_> = charts.iter().map(|chart| chart.name.as_str()).collect();
        let digests: Vec<_> = charts.iter().map(|chart| chart.input_digest.as_str()).collect();
        let chart = Chart {
            release: format!("{}/{}/{}", spec.release.namespace, spec.release.name, names.join(",")),
            name: spec.release.name.clone(),
            namespace: spec.release.namespace.clone(),
            input_digest: digests.join(","),
            values: chart::merge_values(&spec.release.values),
            follows_helm: spec.follows_helm,
        };
        let ports = JobPorts { job: self, chart_apis: &crds.api_names };
        let outcome = Box::pin(chart::render_chart(&ports, &chart, &observed, earlier)).await;
        *basis = Some(ChartBasis { assumptions: outcome.assumptions, lookups: outcome.lookups });
        let rendered = outcome.result?;
        documents.extend(crds.manifests);
        let mut reads = Vec::new();
        for own in &rendered.state.lookups {
            reads.extend(self.reader.required_read(&own.lookup).await?);
        }
        Ok(RenderedSource { reads, ..RenderedSource::new(observed, documents, Some(rendered))? })
    }

    fn release(self, step: ChartStep) -> Release {
        let Capabilities { version, api_versions } = self.cluster;
        Release { kube_version: version.clone(), api_versions: api_versions.clone(), step, ..self.spec.release.clone() }
    }

    async fn request(self, release: Release) -> Result<Rendered, RenderError> {
        let Self { spec, renderer, .. } = self;
        if let Some(folder) = &spec.local_folder {
            renderer.render_folder(folder, &release, &spec.options, &spec.remote.access.prefixes).await
        } else {
            let request = RenderRequest {
                tenant: spec.tenant.clone(),
                remote: spec.remote.clone(),
                revision: self.revision.clone(),
                path: spec.path.clone(),
                release,
                options: spec.options.clone(),
                signers: spec.signers.clone(),
            };
            renderer.render(&request).await
        }
    }
}

async fn parse(files: Vec<OutputFile>, masked_files: Option<Vec<OutputFile>>) -> Result<Vec<CompactDocument>, Error> {
    let convert = |files: Vec<OutputFile>| {
        let convert = |OutputFile { name, text, is_secret, is_discovered }| RenderedFile {
            name,
            text,
            is_secret,
            is_optional: is_discovered,
        };
        files.into_iter().map(convert).collect()
    };
    match tokio::task::spawn_blocking(move || parse_files(convert(files), masked_files.map(convert))).await {
        Ok(parsed) => parsed.map_err(|cause| Error::new(Stall::InvalidSource, cause.to_string())),
        Err(_) => Err(Error::new(Stall::InvalidSource, "the manifests could not be parsed")),
    }
}

struct JobPorts<'a> {
    job: RenderJob<'a>,
    /// Helm installs a chart's `crds/` before it renders the templates, so those see these APIs.
    chart_apis: &'a [String],
}

impl JobPorts<'_> {
    fn release(&self, run: &TemplateRun) -> Result<Release, Error> {
        let mut release = self.job.release(ChartStep::Templates(run.clone()));
        release.api_versions.extend_from_slice(self.chart_apis);
        release.api_versions.sort();
        release.api_versions.dedup();
        if run.is_masked {
            release.values = self.job.spec.masked_values()?;
        }
        Ok(release)
    }

    /// Returns the error with Helm's own words, if Helm says just the same with the secret inputs masked.
    async fn reveal(&self, error: RenderError, run: &TemplateRun) -> Error {
        let Some(Ok(release)) = chart::masked_run(run, Vec::new()).map(|masked| self.release(&masked)) else {
            return source_error(error);
        };
        match self.job.request(Release { real_cause: error.hidden_cause.clone(), ..release }).await {
            Err(masked) if masked.hidden_cause.is_none() && !masked.is_transient => source_error(masked),
            _ => source_error(error),
        }
    }
}

impl ChartPorts for JobPorts<'_> {
    async fn run_templates(&self, run: &TemplateRun) -> Result<TemplateOutput, Error> {
        let Rendered { files, lookups, draws, .. } = match self.job.request(self.release(run)?).await {
            Ok(rendered) => rendered,
            Err(error) if error.hidden_cause.is_some() && !run.is_masked => return Err(self.reveal(error, run).await),
            Err(error) => return Err(source_error(error)),
        };
        let is_answered = |lookup: &Lookup| run.answers.iter().any(|answer| answer.lookup == *lookup);
        let manifests = match parse(files, None).await {
            Err(error) if lookups.iter().all(is_answered) => return Err(error),
            Ok(manifests) if !manifests.is_empty() || lookups.iter().all(is_answered) => Some(manifests),
            _ => None,
        };
        Ok(TemplateOutput { manifests, lookups, draws })
    }

    async fn read(&self, lookup: &Lookup) -> Result<Vec<Json>, Error> {
        self.job.reader.read(lookup).await
    }

    async fn helm_release(&self) -> Result<Option<HelmRelease>, Error> {
        let release = &self.job.spec.release;
        self.job.reader.helm_release(&release.namespace, &release.name).await
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::now()
    }
}
