//! Chart repositories: an `index.yaml` over HTTP, or a registry.
//!
//! The pin of a chart in a registry is its manifest's digest. The pin of a chart in an index is the package's digest,
//! which is empty if the index has none, then a space, and then the package's URL as the index writes it.

use super::{
    archive::Extractor, checkout::Checkout, context::FetchContext, digest::parse_digest, http_client::HttpClient,
    index::packages_of, oci, registry::Registry,
};
use crate::{
    address::Address,
    error::RenderError,
    protocol::Revision,
    range::{self, Range},
};

const MAX_VERSION_BYTES: usize = 256;
const MAX_URL_BYTES: usize = 8192;

fn version_or_any(version: Option<&str>) -> &str {
    version.map(str::trim).filter(|version| !version.is_empty()).unwrap_or("*")
}

/// Returns the one revision that a chart with a digest may have, in the form of a registry's.
pub fn pinned(version: Option<&str>, digest: &str) -> Result<Revision, RenderError> {
    let name = version.map(str::trim).filter(|version| range::is_exact(version));
    let name = name.ok_or_else(|| RenderError::permanent("chart.digest needs one exact chart.version"))?;
    let pin = parse_digest(digest).ok_or_else(|| RenderError::permanent("chart.digest is not a SHA-256 digest"))?;
    Ok(Revision { name: name.to_owned(), pin })
}

/// Fails unless the index still has the package that is pinned. It keeps no earlier one.
pub fn require_pinned(found: &Revision, pinned: &Revision) -> Result<(), RenderError> {
    match found.chart_digest() {
        Some(digest) if digest == pinned.pin => Ok(()),
        other => Err(RenderError::permanent(format!(
            "chart.digest is {}, but the index now gives version {} {}",
            pinned.pin,
            found.name,
            other.map_or("no digest".to_owned(), |digest| format!("the digest {digest}"))
        ))),
    }
}

pub fn resolve_in_registry(
    context: &FetchContext,
    address: &Address,
    version: Option<&str>,
) -> Result<Revision, RenderError> {
    let version = version_or_any(version);
    let mut registry = Registry::new(context, address)?;
    let tag = if range::is_exact(version) {
        oci::version_to_tag(version)
    } else {
        oci::highest_tag(&mut registry, address, version)?
    };
    Ok(Revision { pin: registry.resolve_tag(&tag)?, name: oci::tag_to_version(&tag) })
}

/// It blocks.
pub fn resolve_in_index(
    index: &Checkout,
    repository: &Address,
    name: &str,
    version: Option<&str>,
) -> Result<Revision, RenderError> {
    let version = version_or_any(version);
    let range = Range::parse(version)?;
    let packages =
        packages_of(index, name)?.ok_or_else(|| RenderError::permanent(format!("{repository} has no chart {name}")))?;
    // As in Helm, a version with exactly this text wins over an equal one, and of equal ones the first wins.
    let package = packages
        .iter()
        .find(|package| package.version == version)
        .or_else(|| range.highest(packages.iter().rev(), |package| package.version.clone()))
        .ok_or_else(|| RenderError::permanent(format!("{repository} has no version {version} of the chart {name}")))?;
    if package.version.len() > MAX_VERSION_BYTES || package.url.len() > MAX_URL_BYTES {
        return Err(RenderError::permanent(format!("{repository} gives {name} a version or URL that is too long")));
    }
    // Helm does not check this field, so some indexes hold other text in it. Such a package is not verified.
    let package_digest = package.digest.as_deref().and_then(parse_digest).unwrap_or_default();
    Ok(Revision { name: package.version.clone(), pin: format!("{package_digest} {}", package.url) })
}

pub fn checkout(
    context: &FetchContext,
    repository: &Address,
    pin: &str,
    ignores_index_digest: bool,
) -> Result<Checkout, RenderError> {
    let Some((expected, url)) = pin.split_once(' ') else { return oci::checkout(context, repository, pin) };
    let address = repository.join(url)?;
    if address.scheme() == "oci" {
        return checkout_oci_url(context, address);
    }
    check_package_url(context, &address)?;
    let mut extractor = Extractor::new(context)?;
    let actual = HttpClient::new(context)?.get(&address, None)?.save(&extractor.download_path())?;
    if !expected.is_empty() && actual != expected && !ignores_index_digest {
        return Err(RenderError::permanent(format!(
            "{address} has the digest {actual}, but the index says {expected}; have the index renewed, or set \
             chart.ignoreIndexDigest on a chart source to take the package unchecked, as Helm does"
        )));
    }
    extractor.unpack()?;
    extractor.finish_chart()
}

/// An index may give a package's URL as `oci://host/name:version`.
fn checkout_oci_url(context: &FetchContext, mut address: Address) -> Result<Checkout, RenderError> {
    let path = address.url.path().to_owned();
    let (path, version) =
        path.rsplit_once(':').ok_or_else(|| RenderError::permanent(format!("{address} names no version")))?;
    address.url.set_path(path);
    check_package_url(context, &address)?;
    let digest = Registry::new(context, &address)?.resolve_tag(&oci::version_to_tag(version))?;
    oci::checkout(context, &address, &digest)
}

fn check_package_url(context: &FetchContext, address: &Address) -> Result<(), RenderError> {
    context.access.check(address).map_err(|error| error.context("the index names a package elsewhere"))
}
