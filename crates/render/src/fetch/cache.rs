//! The checkouts, each fetched once however many ask, and what the last looks saw.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::checkout::Checkout;
use crate::order::{Failure, Revision};

pub type Key = [u8; 32];

/// A revision is rendered soon after it appears, and then only when values or the cluster's APIs change.
const MAX_IDLE: Duration = Duration::from_secs(600);
const MAX_NOTES: usize = 10_000;

pub struct Cache {
    capacity: u64,
    entries: Mutex<HashMap<Key, Entry>>,
}

struct Entry {
    checkout: Option<Arc<Checkout>>,
    used: Instant,
    /// Held during the fetch. It has the last failure, and until when that is the answer.
    turn: Arc<tokio::sync::Mutex<Option<(Failure, Instant)>>>,
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Checkout>> {
        let mut entries = self.entries.lock();
        let entry = entries.get_mut(key)?;
        entry.used = Instant::now();
        entry.checkout.clone()
    }

    /// Runs `fetch`, unless another caller's gives the answer first.
    pub async fn fill(
        &self,
        key: Key,
        fetch: impl Future<Output = Result<Checkout, Failure>>,
    ) -> Result<Arc<Checkout>, Failure> {
        let asked = Instant::now();
        let vacant = || Entry { checkout: None, used: asked, turn: Arc::default() };
        let turn = self.entries.lock().entry(key).or_insert_with(vacant).turn.clone();
        let mut failed = turn.lock().await;
        if let Some(checkout) = self.get(&key) {
            return Ok(checkout);
        }
        if let Some((failure, _)) = failed.as_ref().filter(|(_, until)| asked < *until) {
            return Err(failure.clone());
        }
        let began = Instant::now();
        let fetched = fetch.await.map(Arc::new);
        match &fetched {
            Ok(checkout) => {
                let entry = Entry { checkout: Some(checkout.clone()), used: Instant::now(), turn: turn.clone() };
                self.entries.lock().insert(key, entry);
            }
            // What was costly to refuse is not downloaded again for each config that reads it.
            Err(failure) => {
                let rest = if failure.is_transient { Duration::ZERO } else { began.elapsed() };
                *failed = Some((failure.clone(), Instant::now() + rest));
            }
        }
        self.sweep();
        fetched
    }

    /// Drops the idle, and then the least recently used until the rest fits. A render keeps its own until it ends.
    pub fn sweep(&self) {
        let mut entries = self.entries.lock();
        let mut by_use: Vec<_> = entries.iter().map(|(key, entry)| (entry.used, *key)).collect();
        by_use.sort_unstable();
        let weight = |entry: &Entry| entry.checkout.as_ref().map_or(0, |checkout| checkout.weight);
        let mut total: u64 = entries.values().map(weight).sum();
        for (used, key) in by_use {
            let entry = &entries[&key];
            if Arc::strong_count(&entry.turn) == 1 && (total > self.capacity || used.elapsed() > MAX_IDLE) {
                total -= weight(entry);
                entries.remove(&key);
            }
        }
    }
}

/// What a look made of a document, so that the next need not download or parse it again.
#[derive(Clone)]
pub struct Note {
    pub etag: Option<String>,
    pub digest: String,
    pub revision: Revision,
}

#[derive(Default)]
pub struct Notes(Mutex<HashMap<Key, Note>>);

impl Notes {
    pub fn get(&self, key: &Key) -> Option<Note> {
        self.0.lock().get(key).cloned()
    }

    pub fn put(&self, key: Key, note: Note) {
        let mut notes = self.0.lock();
        if let Some(any) = notes.keys().next().copied().filter(|_| notes.len() >= MAX_NOTES) {
            notes.remove(&any);
        }
        notes.insert(key, note);
    }
}
