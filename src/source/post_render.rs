//! Applies a source's `kustomize` to one run of its chart's templates.
//!
//! Every run is post-rendered, and not just the last. Generated values, secret fields and Helm's records are therefore
//! all compared in the form that the cluster gets.

use desiredconfig_core::{
    manifest::{CompactDocument, Document, yaml},
    model::{Error, Stall},
    source::chart::ChartCrds,
};
use desiredconfig_render::{OutputFile, Release, RenderError, Rendered, Task};

use super::{
    entry::source_error,
    requests::{Requests, parse},
};

pub(super) struct PostRender<'a> {
    pub requests: &'a Requests<'a>,
    /// A patch must find its target, so each run is joined by the CRDs and by the manifests beside the chart.
    pub crds: &'a ChartCrds,
    pub plain_files: Vec<OutputFile>,
    /// The secret ones among the plain files, masked.
    pub masked_files: Vec<OutputFile>,
}

impl PostRender<'_> {
    /// Returns all that is to be post-rendered along with what the templates gave.
    pub async fn input(&self, templated: Vec<CompactDocument>, is_masked: bool) -> Result<Vec<CompactDocument>, Error> {
        let mut files = self.plain_files.clone();
        if is_masked {
            files.retain(|file| !file.is_secret);
            files.extend_from_slice(&self.masked_files);
        }
        let mut manifests = self.crds.manifests.clone();
        manifests.extend(parse(files, None).await?);
        manifests.extend(templated);
        Ok(manifests)
    }

    /// Unless `hides_cause` is set, the error may quote the input.
    pub async fn request(&self, input: &[CompactDocument], hides_cause: bool) -> Result<Rendered, RenderError> {
        let input = input.to_vec();
        let print = |manifest| format!("---\n{}", yaml::to_string(&Document::from(manifest).value));
        let manifests = tokio::task::spawn_blocking(move || input.into_iter().map(print).collect()).await;
        let manifests = manifests.map_err(|_| RenderError::transient("the post-render was cut short"))?;
        self.requests.run(Task::PostRender { manifests, is_secret: hides_cause }, Release::default()).await
    }

    /// Returns the error of a request, in a form that quotes nothing of the input.
    pub async fn hidden_error(&self, input: &[CompactDocument]) -> Error {
        let error = self.request(input, true).await.err();
        source_error(error.unwrap_or_else(|| RenderError::transient("the post-render has failed once")))
    }

    /// `answer` is that of a request with no hidden cause, so it is secret only if a component has an encrypted file.
    pub async fn output(
        &self,
        input: &[CompactDocument],
        answer: Rendered,
        is_masked: bool,
    ) -> Result<Vec<CompactDocument>, Error> {
        let Rendered { mut files, masked_files, .. } = answer;
        if is_masked && files.iter().any(|file| file.is_secret) {
            files = masked_files.ok_or_else(|| Error::new(Stall::InvalidSource, "a component cannot be masked"))?;
        }
        // A component can copy a field from any object to any other.
        let has_secrets = input.iter().any(|manifest| manifest.from_secret);
        files.iter_mut().for_each(|file| file.is_secret |= has_secrets);
        let mut manifests = parse(files, None).await?;
        self.crds.restore_marks(&mut manifests);
        Ok(manifests)
    }
}
