//! Builds kustomizations, and applies a config's `kustomize` settings.
//!
//! kustomize has no network, and may read only below each kustomization's own folder. Whatever else a kustomization
//! names is fetched or copied into the staging folder first, and the entry is rewritten to lead there.

mod build;
mod charts;
mod edit;
mod fields;
mod git_url;
mod manifests;
mod references;
mod remotes;
mod stager;

use desiredconfig_core::api::KustomizeOptions;

use self::{build::Build, manifests::Manifests, stager::Stager};
use super::{context::BuildContext, staging::Masking};
use crate::{
    error::RenderError,
    job::run_blocking,
    protocol::{OutputFile, ResolvedRemote},
    tree::Node,
};

/// A file of the result.
pub struct Output {
    pub file: OutputFile,
    /// The same with the decrypted values masked, if there are any.
    pub masked_file: Option<OutputFile>,
}

/// What the settings are applied to where the path has no kustomization of its own.
#[derive(Default)]
pub struct Resources {
    pub files: Vec<Output>,
    pub kustomizations: Vec<Node>,
}

/// Builds the kustomization in `folder`, edited by `options`. The remotes that it reads are added to `remotes`.
pub async fn build(
    context: &BuildContext<'_>,
    folder: Node,
    options: Option<&KustomizeOptions>,
    remotes: &mut Vec<ResolvedRemote>,
) -> Result<Output, RenderError> {
    let name = folder.display_name();
    let edits = options.cloned();
    let add_root = move |stager: &mut Stager| stager.add_kustomization(folder, edits);
    let mut build = Build::stage(context, name, add_root, remotes).await?;
    let text = build.run_reproducibly().await?;
    let file = build.output_file(text, false, options).await?;
    if !build.has_secrets() {
        return Ok(Output { file, masked_file: None });
    }
    build.decrypt(Masking::Masked).await?;
    // kustomize may refuse a masked value. All that it has built then stays secret.
    let masked_file = async { build.output_file(build.run().await?, true, options).await }.await.ok();
    Ok(Output { file, masked_file })
}

/// Builds a kustomization that has just these resources and `options`. Its components are relative to `folder`.
pub async fn apply(
    context: &BuildContext<'_>,
    folder: Node,
    resources: Resources,
    options: &KustomizeOptions,
    remotes: &mut Vec<ResolvedRemote>,
) -> Result<Output, RenderError> {
    let Resources { files, kustomizations } = resources;
    let is_secret = files.iter().any(|output| output.file.is_secret);
    let has_masked_form = files.iter().all(|output| !output.file.is_secret || output.masked_file.is_some());
    let has_one_namespace = options.namespace.is_some();
    let (manifests, masked_manifests) = run_blocking(move || {
        let plain = Manifests::parse(files.iter().map(|output| &output.file), has_one_namespace)?;
        let masked = files.iter().map(|output| output.masked_file.as_ref().unwrap_or(&output.file));
        Ok((plain, if is_secret { Manifests::parse(masked, has_one_namespace).ok() } else { None }))
    })
    .await?;

    let name = folder.display_name();
    let edits = options.clone();
    let add_root = move |stager: &mut Stager| stager.add_generated(&folder, kustomizations, &edits);
    let mut build = Build::stage(context, name, add_root, remotes).await?;
    let text = build.run_on(&manifests, is_secret, Masking::Plain).await?;
    let file = build.output_file(text, is_secret, Some(options)).await?;

    // Secret manifests that come without a masked form are for the caller to mask, in a request of its own.
    let masked_manifests = match &masked_manifests {
        Some(masked) if has_masked_form || build.has_secrets() => masked,
        None if !is_secret && build.has_secrets() => &manifests,
        _ => return Ok(Output { file, masked_file: None }),
    };
    build.decrypt(Masking::Masked).await?;
    let masked_file = async {
        let text = build.run_on(masked_manifests, true, Masking::Masked).await?;
        build.output_file(text, true, Some(options)).await
    };
    Ok(Output { file, masked_file: masked_file.await.ok() })
}
