//! The checkouts on disk. Each is fetched once, however many requests ask for it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{checkout::Checkout, digest::CacheKey};
use crate::error::RenderError;

/// A revision is rendered soon after it appears, and after that only when values or the cluster's APIs change.
const MAX_IDLE: Duration = Duration::from_secs(600);
/// A remote's newest checkout saves most of its next download, so it stays for as long as that remote is polled.
pub const MAX_IDLE_OF_NEWEST: Duration = Duration::from_secs(2 * 3600);

pub struct CheckoutCache {
    capacity_bytes: u64,
    entries: Mutex<HashMap<CacheKey, CacheEntry>>,
}

struct CacheEntry {
    checkout: Option<Arc<Checkout>>,
    last_used: Instant,
    max_idle: Duration,
    /// This is locked during the fetch. Every request that fetches or waits holds a clone of it.
    fetch_lock: Arc<tokio::sync::Mutex<Option<FailedFetch>>>,
}

struct FailedFetch {
    error: RenderError,
    /// A request that came before this time gets the same error, without a fetch of its own.
    shared_until: Instant,
}

impl CacheEntry {
    fn new(checkout: Option<Arc<Checkout>>) -> Self {
        Self { checkout, last_used: Instant::now(), max_idle: MAX_IDLE, fetch_lock: Arc::default() }
    }

    fn disk_bytes(&self) -> u64 {
        self.checkout.as_ref().map_or(0, |checkout| checkout.disk_bytes())
    }

    fn is_being_fetched(&self) -> bool {
        Arc::strong_count(&self.fetch_lock) > 1
    }
}

impl CheckoutCache {
    pub fn new(capacity_bytes: u64) -> Self {
        Self { capacity_bytes, entries: Mutex::default() }
    }

    /// A checkout that lacked what a build needed counts as absent, so that the next request fetches it again.
    pub fn get(&self, key: &CacheKey) -> Option<Arc<Checkout>> {
        let mut entries = self.entries.lock();
        let entry = entries.get_mut(key)?;
        entry.last_used = Instant::now();
        entry.checkout.clone().filter(|checkout| !checkout.tree.was_gap_reached())
    }

    /// Keeps a checkout under a key that stands for its remote, in place of the last one.
    pub fn set_newest(&self, key: CacheKey, checkout: Arc<Checkout>) {
        self.entries.lock().insert(key, CacheEntry { max_idle: MAX_IDLE_OF_NEWEST, ..CacheEntry::new(Some(checkout)) });
    }

    /// Runs `fetch` and caches its checkout, unless another request's fetch of the same key gives the result first.
    pub async fn get_or_fetch(
        &self,
        key: CacheKey,
        fetch: impl Future<Output = Result<Checkout, RenderError>>,
    ) -> Result<Arc<Checkout>, RenderError> {
        let requested_at = Instant::now();
        let fetch_lock = self.entries.lock().entry(key).or_insert_with(|| CacheEntry::new(None)).fetch_lock.clone();
        let mut last_failure = fetch_lock.lock().await;
        if let Some(checkout) = self.get(&key) {
            return Ok(checkout);
        }
        if let Some(failed) = &*last_failure
            && requested_at < failed.shared_until
        {
            return Err(failed.error.clone());
        }

        let started_at = Instant::now();
        let result = fetch.await.map(Arc::new);
        match &result {
            Ok(checkout) => {
                let entry = CacheEntry { fetch_lock: fetch_lock.clone(), ..CacheEntry::new(Some(checkout.clone())) };
                self.entries.lock().insert(key, entry);
            }
            Err(error) => {
                // A permanent error is shared for as long again as the fetch took. So content that was costly to
                // refuse is not downloaded once more for each config that reads it.
                let shared_for = if error.is_transient { Duration::ZERO } else { started_at.elapsed() };
                *last_failure = Some(FailedFetch { error: error.clone(), shared_until: Instant::now() + shared_for });
            }
        }
        self.evict();
        result
    }

    /// Drops the idle entries, and the least recently used ones until the rest fit. A running render keeps its checkout
    /// on disk until it ends.
    pub fn evict(&self) {
        let mut entries = self.entries.lock();
        let mut oldest_first: Vec<_> = entries.iter().map(|(key, entry)| (entry.last_used, *key)).collect();
        oldest_first.sort_unstable();
        let mut total_bytes: u64 = entries.values().map(CacheEntry::disk_bytes).sum();
        for (last_used, key) in oldest_first {
            let entry = &entries[&key];
            let should_go = total_bytes > self.capacity_bytes || last_used.elapsed() > entry.max_idle;
            if should_go && !entry.is_being_fetched() {
                total_bytes = total_bytes.saturating_sub(entry.disk_bytes());
                entries.remove(&key);
            }
        }
    }
}
