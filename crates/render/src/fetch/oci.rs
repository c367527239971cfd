//! Artifacts in a registry, as `flux push artifact`, `oras push` and `helm push` write them.

use std::path::{Path, PathBuf};

use super::{archive::Filling, checkout::Checkout, registry::Registry, trip::Trip, web::digest};
use crate::{
    address::Address,
    order::{Failure, OciRef, Revision},
    range::Range,
};

const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const TITLE: &str = "org.opencontainers.image.title";

pub fn look(trip: &Trip, address: &Address, at: &OciRef) -> Result<Revision, Failure> {
    let mut registry = Registry::new(trip, address)?;
    let pin = match at {
        OciRef::Digest(text) => {
            digest(text).ok_or_else(|| Failure::lasting("a digest is sha256: and 64 hexadecimal digits"))?
        }
        OciRef::Tag(tag) => registry.resolve(tag)?,
        OciRef::Semver(range) => {
            let tag = best_tag(&mut registry, address, range)?;
            registry.resolve(&tag)?
        }
    };
    Ok(Revision { name: pin.clone(), pin })
}

/// A tag can't hold a `+`, so a version has `_` there.
pub fn best_tag(registry: &mut Registry, address: &Address, range: &str) -> Result<String, Failure> {
    let best = Range::parse(range)?.best(registry.tags()?, |tag| tag.replace('_', "+"));
    best.ok_or_else(|| Failure::lasting(format!("{address} has no version in the range {range}")))
}

pub fn checkout(trip: &Trip, address: &Address, digest: &str) -> Result<Checkout, Failure> {
    let (mut registry, mut filling) = (Registry::new(trip, address)?, Filling::new(trip)?);
    let layers = registry.layers(digest)?;
    if let Some(chart) = layers.iter().find(|layer| layer.media_type == CHART) {
        registry.download(chart, &filling.download())?;
        filling.unpack()?;
        return filling.finish_chart();
    }
    for (index, layer) in layers.iter().enumerate() {
        registry.download(layer, &filling.download())?;
        // oras gives a plain file the media type of a tar, so its name says more.
        let title = layer.annotations.as_ref().and_then(|annotations| annotations.get(TITLE));
        let is_packed = layer.media_type.ends_with("gzip")
            || title.is_none_or(|title| [".tgz", ".tar.gz", ".tar"].iter().any(|end| title.ends_with(end)));
        if !(is_packed && filling.unpack()?) {
            filling.place(Path::new(title.unwrap_or(&format!("layer-{index}.yaml"))))?;
        }
    }
    filling.finish(PathBuf::new())
}
