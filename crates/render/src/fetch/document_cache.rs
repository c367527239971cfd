//! The revision that each file last resolved to, so that an unchanged one is not downloaded or unpacked again.

use std::collections::HashMap;

use http::HeaderValue;
use parking_lot::Mutex;

use super::digest::CacheKey;
use crate::protocol::Revision;

const MAX_DOCUMENTS: usize = 10_000;

#[derive(Clone)]
pub struct ResolvedDocument {
    pub etag: Option<HeaderValue>,
    pub revision: Revision,
}

#[derive(Default)]
pub struct DocumentCache(Mutex<HashMap<CacheKey, ResolvedDocument>>);

impl DocumentCache {
    pub fn get(&self, key: &CacheKey) -> Option<ResolvedDocument> {
        self.0.lock().get(key).cloned()
    }

    /// When the cache is full, an arbitrary entry makes room.
    pub fn insert(&self, key: CacheKey, document: ResolvedDocument) {
        let mut documents = self.0.lock();
        if documents.len() >= MAX_DOCUMENTS
            && let Some(evicted) = documents.keys().next().copied()
        {
            documents.remove(&evicted);
        }
        documents.insert(key, document);
    }
}
