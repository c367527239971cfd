//! What is kept from one request to the next.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{
    checkout::Checkout, checkout_cache::CheckoutCache, document_cache::DocumentCache, git::LastCommits,
    index::IndexCache, signers::VerifiedCache, working_tree::WorkingTree,
};
use crate::{limits::Limits, protocol::Location};

pub struct Caches {
    pub(super) checkouts: CheckoutCache,
    pub(super) last_commits: LastCommits,
    pub(super) documents: DocumentCache,
    pub(super) indexes: IndexCache,
    pub(super) verified: VerifiedCache,
    /// Each is copied on first use.
    working_trees: Vec<(WorkingTree, OnceCell<Arc<Checkout>>)>,
}

impl Caches {
    pub fn new(limits: Limits, working_trees: Vec<WorkingTree>) -> Self {
        Self {
            checkouts: CheckoutCache::new(limits.cache_bytes),
            last_commits: LastCommits::default(),
            indexes: IndexCache::default(),
            documents: DocumentCache::default(),
            verified: VerifiedCache::default(),
            working_trees: working_trees.into_iter().map(|tree| (tree, OnceCell::new())).collect(),
        }
    }

    pub fn has_working_tree(&self, location: &Location) -> bool {
        self.working_tree(location).is_some()
    }

    pub(super) fn working_tree(&self, location: &Location) -> Option<&(WorkingTree, OnceCell<Arc<Checkout>>)> {
        self.working_trees.iter().find(|(tree, _)| tree.stands_for(location))
    }

    pub fn evict(&self) {
        self.checkouts.evict();
    }
}
