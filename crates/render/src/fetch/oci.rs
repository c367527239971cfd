//! Artifacts in a registry, as `flux push artifact`, `oras push` and `helm push` write them.

use std::path::{Path, PathBuf};

use super::{
    archive::{Extractor, Unpacked},
    checkout::Checkout,
    context::FetchContext,
    digest::parse_digest,
    registry::{Layer, Registry},
};
use crate::{
    address::Address,
    error::RenderError,
    protocol::{OciRef, Revision},
    range::Range,
};

const CHART_MEDIA_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const TITLE_ANNOTATION: &str = "org.opencontainers.image.title";

pub fn resolve(context: &FetchContext, address: &Address, reference: &OciRef) -> Result<Revision, RenderError> {
    let mut registry = Registry::new(context, address)?;
    let digest = match reference {
        OciRef::Digest(text) => {
            parse_digest(text).ok_or_else(|| RenderError::permanent("a digest is sha256: and 64 hexadecimal digits"))?
        }
        OciRef::Tag(tag) => registry.resolve_tag(tag)?,
        OciRef::Semver(range) => {
            let tag = highest_tag(&mut registry, address, range)?;
            registry.resolve_tag(&tag)?
        }
    };
    Ok(Revision { name: digest.clone(), pin: digest })
}

/// Returns the tag with the highest version in the range.
pub fn highest_tag(registry: &mut Registry, address: &Address, range: &str) -> Result<String, RenderError> {
    let tag = Range::parse(range)?.highest(registry.tags()?, |tag| tag_to_version(tag));
    tag.ok_or_else(|| RenderError::permanent(format!("{address} has no version in the range {range}")))
}

/// A tag cannot hold a `+`, so Helm writes `_` in its place.
pub fn version_to_tag(version: &str) -> String {
    version.replace('+', "_")
}

pub fn tag_to_version(tag: &str) -> String {
    tag.replace('_', "+")
}

pub fn checkout(context: &FetchContext, address: &Address, digest: &str) -> Result<Checkout, RenderError> {
    let mut registry = Registry::new(context, address)?;
    let mut extractor = Extractor::new(context)?;
    let layers = registry.layers(digest)?;
    if let Some(chart) = layers.iter().find(|layer| layer.media_type == CHART_MEDIA_TYPE) {
        registry.download(chart, &extractor.download_path())?;
        extractor.unpack()?;
        return extractor.finish_chart();
    }
    for (index, layer) in layers.iter().enumerate() {
        registry.download(layer, &extractor.download_path())?;
        if may_be_archive(layer) && extractor.unpack()? == Unpacked::Archive {
            continue;
        }
        let numbered_name = format!("layer-{index}.yaml");
        extractor.add_as_file(Path::new(title(layer).unwrap_or(&numbered_name)))?;
    }
    extractor.finish(PathBuf::new())
}

fn title(layer: &Layer) -> Option<&String> {
    layer.annotations.as_ref()?.get(TITLE_ANNOTATION)
}

/// oras gives a plain file the media type of a tar, so the layer's title says more than that type.
fn may_be_archive(layer: &Layer) -> bool {
    let is_archive_name = |name: &String| [".tgz", ".tar.gz", ".tar"].iter().any(|suffix| name.ends_with(suffix));
    layer.media_type.ends_with("gzip") || title(layer).is_none_or(is_archive_name)
}
