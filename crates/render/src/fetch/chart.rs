//! Chart repositories: an `index.yaml` over HTTP, or a registry.
//!
//! The pin of a chart in a registry is its manifest's digest. The pin of a chart in an index is the package's digest,
//! which is empty if the index has none, then a space, and then the package's URL as the index writes it.

use std::{collections::HashMap, fs::File, io::BufReader, path::Path};

use http::StatusCode;
use serde::Deserialize;

use super::{
    archive::Extractor, checkout::Checkout, context::FetchContext, digest::parse_digest,
    document_cache::ResolvedDocument, http_client::HttpClient, oci, registry::Registry,
};
use crate::{
    address::Address,
    error::RenderError,
    protocol::Revision,
    range::{self, Range},
};

const MAX_VERSION_BYTES: usize = 256;
const MAX_URL_BYTES: usize = 8192;

/// Real indexes have nulls at every level.
#[derive(Deserialize)]
struct Index {
    entries: HashMap<String, Option<Vec<Option<IndexEntry>>>>,
}

#[derive(Deserialize)]
struct IndexEntry {
    version: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

/// An entry of an index that has a version and a URL.
struct Package {
    version: String,
    url: String,
    digest: Option<String>,
}

impl IndexEntry {
    fn into_package(self) -> Option<Package> {
        Some(Package { version: self.version?, url: self.urls?.into_iter().next()?, digest: self.digest })
    }
}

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

/// An index that is the same as `cached` is not parsed again.
pub fn resolve_in_index(
    context: &FetchContext,
    repository: &Address,
    name: &str,
    version: Option<&str>,
    cached: Option<ResolvedDocument>,
) -> Result<ResolvedDocument, RenderError> {
    let version = version_or_any(version);
    let address = repository.join("index.yaml")?;
    let range = Range::parse(version)?;
    let response = HttpClient::new(context)?.get(&address, cached.as_ref().and_then(|cached| cached.etag.as_ref()))?;
    if response.status() == StatusCode::NOT_MODIFIED
        && let Some(cached) = cached
    {
        return Ok(cached);
    }
    let etag = response.etag();
    let folder = context.job.new_folder()?;
    let path = folder.path().join("index");
    let digest = response.save(&path)?;
    if let Some(cached) = cached
        && cached.digest == digest
    {
        return Ok(ResolvedDocument { etag, ..cached });
    }
    if path.metadata()?.len() > context.limits.output_bytes {
        return Err(context.limits.output_exceeded(&address.to_string()));
    }

    let entries = read_index(&path, &address)?.entries.remove(name).flatten();
    let entries = entries.ok_or_else(|| RenderError::permanent(format!("{repository} has no chart {name}")))?;
    let packages: Vec<_> = entries.into_iter().flatten().filter_map(IndexEntry::into_package).collect();
    // As in Helm, a version with exactly this text wins over an equal one, and of equal ones the first wins.
    let package = packages
        .iter()
        .find(|package| package.version == version)
        .or_else(|| range.highest(packages.iter().rev(), |package| package.version.clone()))
        .ok_or_else(|| RenderError::permanent(format!("{repository} has no version {version} of the chart {name}")))?;
    if package.version.len() > MAX_VERSION_BYTES || package.url.len() > MAX_URL_BYTES {
        return Err(RenderError::permanent(format!("{address} gives {name} a version or URL that is too long")));
    }
    // Helm does not check this field, so some indexes hold other text in it. Such a package is not verified.
    let package_digest = package.digest.as_deref().and_then(parse_digest).unwrap_or_default();
    let revision = Revision { name: package.version.clone(), pin: format!("{package_digest} {}", package.url) };
    Ok(ResolvedDocument { etag, digest, revision })
}

/// Reads the index as a stream and keeps only three fields of each entry, since a public index has tens of megabytes.
fn read_index(path: &Path, address: &Address) -> Result<Index, RenderError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: 20_000_000,
            max_nodes: 10_000_000,
            max_total_scalar_bytes: 256 << 20,
            // Python's and Ruby's writers make an alias of every list that entries share. The limits on events bound
            // what aliases may expand to.
            enforce_alias_anchor_ratio: false,
            max_aliases: 5_000_000,
            max_anchors: 1_000_000,
            max_merge_keys: 1_000_000,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000_000 },
        // To let the last key win, the parser would have to hold the whole index.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::FirstWins,
    };
    serde_saphyr::from_reader_with_options(BufReader::new(File::open(path)?), options).map_err(|error| {
        let place = error.location().map(|location| format!(", at line {}", location.line())).unwrap_or_default();
        RenderError::permanent(format!("{address} is not a chart repository's index{place}"))
    })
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
