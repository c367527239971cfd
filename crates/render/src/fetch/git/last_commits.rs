//! The commit that was last fetched from each repository, which the next fetch builds on.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{commit::Commit, repository::Repository};
use crate::{
    address::Address,
    error::RenderError,
    fetch::{
        context::FetchGuard,
        digest::{CacheKey, cache_key},
    },
};

/// No file is needed to check a signature. A server that cannot filter sends them all the same.
pub const WITHOUT_FILES: &str = "--filter=blob:none";

/// A commit is known for as long as a checkout holds it.
#[derive(Default)]
pub struct LastCommits(Mutex<HashMap<CacheKey, Weak<Commit>>>);

/// The last commits that were fetched with one credential and one set of allowed prefixes.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    commits: &'a LastCommits,
    key: CacheKey,
}

impl LastCommits {
    pub fn scope(&self, key: CacheKey) -> Scope<'_> {
        Scope { commits: self, key }
    }
}

impl Scope<'_> {
    /// Fetches only what the last commit from this address lacks.
    pub(super) async fn fetch(
        self,
        fetch: &FetchGuard,
        address: &Address,
        id: &str,
    ) -> Result<Arc<Commit>, RenderError> {
        let earlier = match self.last(address) {
            Some(last) if last.repository.commit == id => return Ok(last),
            last => last.map(|last| last.repository.clone()),
        };
        let fetched =
            Repository::fetch(fetch, address, id, earlier, &[]).await.inspect_err(|_| self.forget(address))?;
        let commit = Arc::new(Commit::new(&fetch.job, fetched));
        let mut commits = self.commits.0.lock();
        commits.retain(|_, commit| commit.strong_count() > 0);
        commits.insert(self.key_of(address), Arc::downgrade(&commit));
        Ok(commit)
    }

    /// Fetches a commit into a repository that nothing else uses, and that may lack its files.
    pub(super) async fn fetch_to_verify(
        self,
        fetch: &FetchGuard,
        address: &Address,
        id: &str,
    ) -> Result<Repository, RenderError> {
        let earlier = self.last(address).map(|last| last.repository.clone());
        let flags: &[&str] = if earlier.is_some() { &[] } else { &[WITHOUT_FILES] };
        Repository::fetch(fetch, address, id, earlier, flags).await.inspect_err(|_| self.forget(address))
    }

    fn last(self, address: &Address) -> Option<Arc<Commit>> {
        self.commits.0.lock().get(&self.key_of(address))?.upgrade()
    }

    /// After a failure the next fetch starts with nothing, in case the earlier objects were the cause.
    fn forget(self, address: &Address) {
        self.commits.0.lock().remove(&self.key_of(address));
    }

    fn key_of(self, address: &Address) -> CacheKey {
        cache_key(&(self.key, address.git_url()))
    }
}
