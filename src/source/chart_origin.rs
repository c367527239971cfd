//! Does what Flux does when it packages a chart: it keeps one commit for each version, and numbers the package.

use desiredconfig_core::{
    manifest::read,
    model::{Error, Stall, chart::ChartOrigin, hash::digest},
    source::chart::Earlier,
};
use desiredconfig_render::{Release, RenderError, Renderer, Revision, Task};

use super::{entry::source_error, lookups::LookupReader, render_spec::RenderSpec, requests::Requests};

pub(super) const GENERATION: &str = "{generation}";

#[derive(Clone, Copy)]
pub(super) struct OriginJob<'a> {
    pub spec: &'a RenderSpec,
    /// The newest revision of the source.
    pub revision: &'a Revision,
    pub renderer: &'a Renderer,
    pub reader: &'a LookupReader,
    pub earlier: &'a Earlier,
}

/// Returns `None` for a source that has nothing to remember.
pub(super) async fn chart_origin(job: OriginJob<'_>) -> Result<Option<ChartOrigin>, Error> {
    let Release { edits, namespace, name, .. } = &job.spec.release;
    let is_numbered = edits.version_metadata.as_ref().is_some_and(|text| text.contains(GENERATION));
    let is_held = edits.hold_until_new_version && job.spec.local_folder.is_none();
    if !is_numbered && !is_held {
        return Ok(None);
    }
    let last = job.earlier.state_of_release(namespace, name).map(|state| state.origin.clone().unwrap_or_default());
    let generation = match &last {
        _ if !is_numbered => 0,
        Some(last) => last.generation.max(1),
        None => generation_in_records(job).await?.unwrap_or(1),
    };
    if !is_held {
        return Ok(Some(ChartOrigin { generation, ..ChartOrigin::default() }));
    }
    let version_digest = version_digest(job, job.revision).await.map_err(source_error)?;
    let held = last.filter(|last| last.version_digest == version_digest && last.commit != job.revision.name);
    let commit = match held {
        Some(ChartOrigin { commit, .. }) if is_readable(job, &commit).await? => commit,
        _ => job.revision.name.clone(),
    };
    Ok(Some(ChartOrigin { generation, commit, version_digest }))
}

pub(super) fn revision_of(commit: &str) -> Revision {
    Revision { name: commit.to_owned(), pin: String::new() }
}

/// A check of a pull request may have only the working tree. That then stands in, and at worst shows too many changes.
async fn is_readable(job: OriginJob<'_>, commit: &str) -> Result<bool, Error> {
    match version_digest(job, &revision_of(commit)).await {
        Ok(_) => Ok(true),
        Err(_) if job.renderer.reads_working_tree(&job.spec.remote.location) => Ok(false),
        Err(error) => {
            Err(source_error(error).context(format!("the chart stays at commit {commit} until its version changes")))
        }
    }
}

/// Flux also packages a chart anew when its HelmChart is edited.
async fn version_digest(job: OriginJob<'_>, revision: &Revision) -> Result<String, RenderError> {
    let spec = job.spec;
    let requests = Requests::new(spec, revision, job.renderer, &[]);
    let rendered = requests.run(Task::ReadFiles(vec!["Chart.yaml".to_owned()]), Release::default()).await?;
    let file = rendered.files.first().ok_or_else(|| RenderError::permanent("its path has no Chart.yaml"))?;
    // Helm reports a file that does not parse.
    let documents = read::documents(file.text.as_bytes(), &file.name).unwrap_or_default();
    let field = |name: &str| documents.first().map(|it| it.value[name].to_string()).unwrap_or_default();
    let (url, files) = (spec.remote.location.redacted_url(), spec.release.edits.values_files.join("\n"));
    Ok(digest(&[&field("name"), &field("version"), &url, &spec.path, &files]))
}

async fn generation_in_records(job: OriginJob<'_>) -> Result<Option<u32>, Error> {
    let Release { namespace, name, .. } = &job.spec.release;
    let release = match job.reader.helm_release(job.spec.storage_namespace.as_ref().unwrap_or(namespace), name).await {
        // The render reports this, if Helm has made the objects.
        Err(error) if error.is(Stall::Forbidden) => None,
        release => release?,
    };
    Ok(release.and_then(|release| release.chart_version.split_once('+')?.1.rsplit('.').next()?.parse().ok()))
}
