//! Chart repositories: an `index.yaml` over HTTP, or a registry.

use std::{collections::HashMap, fs::File, io::BufReader, path::Path};

use http::StatusCode;
use serde::Deserialize;

use super::{
    archive::Filling,
    cache::Note,
    checkout::Checkout,
    oci,
    registry::Registry,
    trip::Trip,
    web::{Web, digest},
};
use crate::{
    address::Address,
    order::{Failure, Revision},
    range::{self, Range},
};

#[derive(Deserialize)]
struct Index {
    entries: HashMap<String, Option<Vec<Option<Entry>>>>,
}

#[derive(Deserialize)]
struct Entry {
    version: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

fn or_any(version: Option<&str>) -> &str {
    version.map(str::trim).filter(|version| !version.is_empty()).unwrap_or("*")
}

/// The pin is the manifest's digest.
pub fn look_in_registry(trip: &Trip, address: &Address, version: Option<&str>) -> Result<Revision, Failure> {
    let (mut registry, version) = (Registry::new(trip, address)?, or_any(version));
    let tag = match range::is_exact(version) {
        true => version.replace('+', "_"),
        false => oci::best_tag(&mut registry, address, version)?,
    };
    Ok(Revision { pin: registry.resolve(&tag)?, name: tag.replace('_', "+") })
}

/// The pin is the package's digest, if the index has one, a space, and its link.
pub fn look_in_index(
    trip: &Trip,
    repository: &Address,
    name: &str,
    version: Option<&str>,
    last: Option<Note>,
) -> Result<Note, Failure> {
    let (version, address) = (or_any(version), repository.below("index.yaml")?);
    let range = Range::parse(version)?;
    let reply = Web::new(trip)?.get(&address, last.as_ref())?;
    if let Some(last) = last.clone().filter(|_| reply.status() == StatusCode::NOT_MODIFIED) {
        return Ok(last);
    }
    let (folder, etag) = (trip.job.shop.new_folder()?, reply.etag());
    let path = folder.path().join("index");
    let found = reply.save(&path)?;
    if let Some(last) = last.filter(|last| last.digest == found) {
        return Ok(Note { etag, ..last });
    }
    if path.metadata()?.len() > trip.limits.output {
        return Err(trip.limits.past_output(&address.to_string()));
    }
    let entries = read_index(&path, &address)?.entries.remove(name).flatten();
    let entries = entries.ok_or_else(|| Failure::lasting(format!("{repository} has no chart {name}")))?;
    let offer = |entry: Entry| Some((entry.version?, entry.urls?.into_iter().next()?, entry.digest));
    let offers: Vec<_> = entries.into_iter().flatten().filter_map(offer).collect();
    // As in Helm, the very text comes before a version that is equal to it.
    let best = offers.iter().find(|it| it.0 == version).or_else(|| range.best(offers.iter().rev(), |it| it.0.clone()));
    let (version, link, package) =
        best.ok_or_else(|| Failure::lasting(format!("{repository} has no version {version} of the chart {name}")))?;
    if version.len() > 256 || link.len() > 8192 {
        return Err(Failure::lasting(format!("{address} gives {name} a version or URL that is too long")));
    }
    let pin = format!("{} {link}", package.as_deref().and_then(digest).unwrap_or_default());
    Ok(Note { etag, digest: found, revision: Revision { name: version.clone(), pin } })
}

/// As a stream, and only three fields of each entry, since a public index has tens of megabytes.
fn read_index(path: &Path, address: &Address) -> Result<Index, Failure> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: 20_000_000,
            max_nodes: 10_000_000,
            max_total_scalar_bytes: 256 << 20,
        },
        // To let the last win, it would hold the whole index.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::FirstWins,
    };
    serde_saphyr::from_reader_with_options(BufReader::new(File::open(path)?), options).map_err(|error| {
        let place = error.location().map(|it| format!(", at line {}", it.line())).unwrap_or_default();
        Failure::lasting(format!("{address} is not a chart repository's index{place}"))
    })
}

pub fn checkout(trip: &Trip, repository: &Address, pin: &str) -> Result<Checkout, Failure> {
    let Some((wanted, link)) = pin.split_once(' ') else { return oci::checkout(trip, repository, pin) };
    let address = repository.below(link)?;
    if address.scheme() == "oci" {
        return from_registry(trip, address);
    }
    trip.access.check(&address).map_err(|failure| failure.about("the index names a package elsewhere"))?;
    let mut filling = Filling::new(trip)?;
    let found = Web::new(trip)?.get(&address, None)?.save(&filling.download())?;
    if !wanted.is_empty() && found != wanted {
        return Err(Failure::transient(format!("{address} has the digest {found}, but the index says {wanted}")));
    }
    filling.unpack()?;
    filling.finish_chart()
}

/// An index may point at `oci://host/name:tag`.
fn from_registry(trip: &Trip, mut address: Address) -> Result<Checkout, Failure> {
    let path = address.url.path().to_owned();
    let (path, tag) = path.rsplit_once(':').ok_or_else(|| Failure::lasting(format!("{address} names no version")))?;
    address.url.set_path(path);
    trip.access.check(&address).map_err(|failure| failure.about("the index names a package elsewhere"))?;
    oci::checkout(trip, &address, &Registry::new(trip, &address)?.resolve(&tag.replace('+', "_"))?)
}
