//! The `index.yaml` of a chart repository. All charts of a repository share its download, and it is parsed only when it
//! has changed.
//!
//! What is kept of an index is a file with one line of JSON for each chart. That file is the download of a [`Checkout`],
//! so it counts against the size of the cache.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    checkout::Checkout,
    checkout_cache::{CheckoutCache, MAX_IDLE_OF_NEWEST},
    context::{FetchContext, FetchGuard},
    digest::CacheKey,
    http_client::HttpClient,
};
use crate::{address::Address, error::RenderError};

/// A download serves only those who asked before it began, so it waits this long for the other charts of a config.
const GATHERING_DELAY: Duration = Duration::from_millis(50);

/// An entry of an index that has a version and a URL.
#[derive(Deserialize, Serialize)]
pub struct Package {
    pub version: String,
    pub url: String,
    pub digest: Option<String>,
}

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

impl IndexEntry {
    fn into_package(self) -> Option<Package> {
        Some(Package { version: self.version?, url: self.urls?.into_iter().next()?, digest: self.digest })
    }
}

/// What is known of each index. An entry is locked during its download.
#[derive(Default)]
pub struct IndexCache(Mutex<HashMap<CacheKey, Arc<tokio::sync::Mutex<Downloads>>>>);

#[derive(Default)]
struct Downloads {
    /// The version that the cache has, and when the last request began that gave or confirmed it.
    last_good: Option<(Version, Instant)>,
    last_failure: Option<Failure>,
}

#[derive(Clone)]
struct Version {
    etag: Option<HeaderValue>,
    digest: String,
}

struct Failure {
    error: RenderError,
    began_at: Instant,
    ended_at: Instant,
}

impl IndexCache {
    /// Returns the index as the server had it at `since`, or later.
    pub async fn get(
        &self,
        fetch: &FetchGuard,
        checkouts: &CheckoutCache,
        key: CacheKey,
        repository: &Address,
        since: Instant,
    ) -> Result<Arc<Checkout>, RenderError> {
        let (asked_at, entry) = (Instant::now(), self.entry(key));
        let mut downloads = entry.lock().await;
        let known = downloads.last_good.clone().zip(checkouts.get(&key));
        if let Some(((_, began_at), index)) = &known
            && *began_at >= since
        {
            return Ok(index.clone());
        }
        // Only those who have waited for a download share its failure.
        if let Some(failure) = &downloads.last_failure
            && failure.began_at >= since
            && failure.ended_at >= asked_at
        {
            return Err(failure.error.clone());
        }

        tokio::time::sleep(GATHERING_DELAY).await;
        let (began_at, address) = (Instant::now(), repository.join("index.yaml")?);
        let known = known.map(|((version, _), index)| (version, index));
        match fetch.run_blocking(move |context| download(context, &address, known)).await {
            Ok((version, index)) => {
                checkouts.set_newest(key, index.clone());
                checkouts.evict();
                *downloads = Downloads { last_good: Some((version, began_at)), last_failure: None };
                Ok(index)
            }
            Err(error) => {
                downloads.last_failure = Some(Failure { error: error.clone(), began_at, ended_at: Instant::now() });
                Err(error)
            }
        }
    }

    fn entry(&self, key: CacheKey) -> Arc<tokio::sync::Mutex<Downloads>> {
        let mut entries = self.0.lock();
        if !entries.contains_key(&key) {
            let is_recent = |downloads: &Downloads| {
                downloads.last_good.as_ref().is_some_and(|(_, began_at)| began_at.elapsed() < MAX_IDLE_OF_NEWEST)
            };
            entries.retain(|_, entry| Arc::strong_count(entry) > 1 || entry.try_lock().is_ok_and(|it| is_recent(&it)));
        }
        entries.entry(key).or_default().clone()
    }
}

/// Returns `known` if the index is still the same. It blocks.
fn download(
    context: &FetchContext,
    address: &Address,
    known: Option<(Version, Arc<Checkout>)>,
) -> Result<(Version, Arc<Checkout>), RenderError> {
    let etag = known.as_ref().and_then(|(version, _)| version.etag.as_ref());
    let response = HttpClient::new(context)?.get(address, etag)?;
    if response.status() == StatusCode::NOT_MODIFIED
        && let Some(known) = known
    {
        return Ok(known);
    }
    let folder = context.job.new_folder()?;
    let path = folder.path().join("index");
    let version = Version { etag: response.etag(), digest: response.save(&path)? };
    if let Some((_, index)) = known.filter(|(known, _)| known.digest == version.digest) {
        return Ok((version, index));
    }
    if path.metadata()?.len() > context.limits.output_bytes {
        return Err(context.limits.output_exceeded(&address.to_string()));
    }
    let mut index = Checkout::new(&context.job)?;
    write_charts(parse(&path, address)?, &index.download_path())?;
    index.written_bytes = index.download_path().metadata()?.len();
    Ok((version, Arc::new(index)))
}

/// Reads the index as a stream and keeps only three fields of each entry, since a public index has tens of megabytes.
fn parse(path: &Path, address: &Address) -> Result<Index, RenderError> {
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

fn write_charts(index: Index, path: &Path) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for (name, entries) in index.entries {
        let Some(entries) = entries else { continue };
        let packages: Vec<_> = entries.into_iter().flatten().filter_map(IndexEntry::into_package).collect();
        write!(file, "{}", json!(name))?;
        serde_json::to_writer(&mut file, &packages)?;
        writeln!(file)?;
    }
    file.flush()
}

/// Returns the chart's packages in the order of the index, if the index has the chart. It blocks.
pub fn packages_of(index: &Checkout, name: &str) -> io::Result<Option<Vec<Package>>> {
    let quoted_name = json!(name).to_string();
    for line in BufReader::new(File::open(index.download_path())?).lines() {
        if let Some(packages) = line?.strip_prefix(&quoted_name) {
            return Ok(Some(serde_json::from_str(packages)?));
        }
    }
    Ok(None)
}
