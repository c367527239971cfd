//! Turns a remote into a read-only tree in the cache. `resolve` asks the remote for its revision, and `checkout` fetches
//! that revision unless the cache has it.

mod archive;
mod chart;
mod checkout;
mod checkout_cache;
mod context;
mod cosign;
mod digest;
mod document_cache;
mod file;
mod git;
mod http_client;
mod http_errors;
mod oci;
mod registry;
mod signers;
mod working_tree;

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::OnceCell;

pub use self::{
    checkout::Checkout,
    working_tree::{WORKING_TREE, WorkingTree},
};
use self::{
    checkout_cache::CheckoutCache,
    context::{FetchContext, FetchGuard},
    digest::{CacheKey, cache_key},
    document_cache::DocumentCache,
    signers::{Signers, VerifiedCache},
};
use crate::{
    credential::Credential,
    error::RenderError,
    job::Job,
    limits::Limits,
    protocol::{AccessPolicy, Location, Remote, Revision},
};

/// What is kept from one request to the next.
pub struct Caches {
    checkouts: CheckoutCache,
    documents: DocumentCache,
    verified: VerifiedCache,
    /// Each is copied on first use.
    working_trees: Vec<(WorkingTree, OnceCell<Arc<Checkout>>)>,
}

impl Caches {
    pub fn new(limits: Limits, working_trees: Vec<WorkingTree>) -> Self {
        Self {
            checkouts: CheckoutCache::new(limits.cache_bytes),
            documents: DocumentCache::default(),
            verified: VerifiedCache::default(),
            working_trees: working_trees.into_iter().map(|tree| (tree, OnceCell::new())).collect(),
        }
    }

    pub fn has_working_tree(&self, location: &Location) -> bool {
        self.working_tree(location).is_some()
    }

    fn working_tree(&self, location: &Location) -> Option<&(WorkingTree, OnceCell<Arc<Checkout>>)> {
        self.working_trees.iter().find(|(tree, _)| tree.stands_for(location))
    }

    pub fn evict(&self) {
        self.checkouts.evict();
    }
}

/// Fetches one source's remote, and the remotes that it leads to, with that source's credential and allowed prefixes.
pub struct Fetcher {
    job: Job,
    caches: Arc<Caches>,
    access: AccessPolicy,
    credential: Option<Credential>,
    /// A hash of the credential and the access policy. It is part of every cache key, so that nothing is found in a
    /// cache without the same credential and policy.
    cache_scope: CacheKey,
}

impl Fetcher {
    pub fn new(job: Job, caches: Arc<Caches>, remote: &Remote) -> Result<Self, RenderError> {
        let address = remote.location.address()?;
        let url_auth = address.auth.as_ref().map(|auth| [&auth.user, &auth.password]);
        let cache_scope = cache_key(&(&remote.credential, &remote.access, address.url.as_str(), url_auth));
        let credential = Some(Credential::new(remote)?);
        Ok(Self { job, caches, access: remote.access.clone(), credential, cache_scope })
    }

    /// Returns a fetcher without a Secret, for the dependencies of a local chart.
    pub fn anonymous(job: Job, caches: Arc<Caches>, access: AccessPolicy) -> Self {
        Self { job, caches, cache_scope: cache_key(&access), access, credential: None }
    }

    /// Returns a further remote that the source's files name, and a fetcher for it.
    pub fn for_remote(&self, location: &Location) -> Result<(Remote, Self), RenderError> {
        let credential = match &self.credential {
            Some(credential) => credential.entries_for(&self.access.endpoint(&location.address()?)?),
            None => Default::default(),
        };
        let remote = Remote { location: location.clone(), credential, access: self.access.clone() };
        let fetcher = Self::new(self.job.clone(), self.caches.clone(), &remote)?;
        Ok((remote, fetcher))
    }

    /// Hides the source's credential in a message.
    pub fn redact(&self, message: &str) -> String {
        match &self.credential {
            Some(credential) => credential.redact(message),
            None => message.to_owned(),
        }
    }

    /// Returns the revision that the location stands for now.
    pub async fn resolve(&self, location: &Location) -> Result<Revision, RenderError> {
        if self.caches.has_working_tree(location) {
            return Ok(Revision { name: WORKING_TREE.to_owned(), pin: String::new() });
        }
        let address = location.address()?;
        self.access.check(&address)?;
        let fetch = self.begin_fetch(location).await?;
        let document_key = cache_key(&(self.cache_scope, location));
        let cached = self.caches.documents.get(&document_key);
        let document = match location.clone() {
            Location::Git { at, .. } => return git::resolve(&fetch, &address, &at).await,
            Location::Oci { at, .. } => {
                return fetch.run_blocking(move |context| oci::resolve(context, &address, &at)).await;
            }
            Location::Url { sha256: Some(digest), .. } => return file::revision_of(&digest),
            Location::Chart { version, digest: Some(digest), .. } if address.scheme() == "oci" => {
                return chart::pinned(version.as_deref(), &digest);
            }
            Location::Chart { version, .. } if address.scheme() == "oci" => {
                let work = move |context: &_| chart::resolve_in_registry(context, &address, version.as_deref());
                return fetch.run_blocking(work).await;
            }
            Location::Chart { name, version, .. } => {
                let work =
                    move |context: &_| chart::resolve_in_index(context, &address, &name, version.as_deref(), cached);
                fetch.run_blocking(work).await?
            }
            Location::Url { sha256: None, .. } => {
                // Only the content gives the revision, so resolving downloads it, and the download is kept.
                let resolved = fetch.run_blocking(move |context| file::resolve(context, &address, cached)).await?;
                if let Some(checkout) = resolved.new_content {
                    let key = self.checkout_key(location, &resolved.document.revision);
                    self.caches.checkouts.get_or_fetch(key, async { Ok(checkout) }).await?;
                }
                resolved.document
            }
        };
        self.caches.documents.insert(document_key, document.clone());
        if let Location::Chart { version, digest: Some(digest), .. } = location {
            chart::require_pinned(&document.revision, &chart::pinned(version.as_deref(), digest)?)?;
        }
        Ok(document.revision)
    }

    /// Fails unless one of the keys in these entries of a Secret has signed the revision. A working tree needs no signature.
    pub async fn verify(
        &self,
        location: &Location,
        revision: &Revision,
        entries: &BTreeMap<String, String>,
    ) -> Result<(), RenderError> {
        if self.caches.has_working_tree(location) && revision.name == WORKING_TREE {
            return Ok(());
        }
        let address = location.address()?;
        self.access.check(&address)?;
        let verifying = async {
            let (fetch, signers) = (self.begin_fetch(location).await?, Signers::new(entries));
            match location {
                Location::Git { at, .. } => git::verify(&fetch, &address, at, &revision.name, &signers).await,
                _ if address.scheme() == "oci" => cosign::verify(&fetch, &address, &revision.pin, &signers).await,
                _ => Err(RenderError::permanent(format!(
                    "{} from {address} cannot be verified: verify is for git, oci, and a chart in an oci:// repository",
                    revision.name
                ))),
            }
        };
        // The tenant is in the key so that none waits for another's slot.
        let key = cache_key(&(self.cache_scope, &self.job.tenant, location, revision, entries));
        self.caches.verified.ensure(key, Box::pin(verifying)).await
    }

    /// Returns the files of a revision, from the cache if it has them.
    pub async fn checkout(&self, location: &Location, revision: &Revision) -> Result<Arc<Checkout>, RenderError> {
        if let Some((tree, copy)) = self.caches.working_tree(location)
            && revision.name == WORKING_TREE
        {
            let folder = tree.folder.clone();
            let copy_files = || async {
                let fetch = self.begin_fetch(location).await?;
                fetch.run_blocking(move |context| working_tree::checkout(context, &folder).map(Arc::new)).await
            };
            return copy.get_or_try_init(copy_files).await.cloned();
        }
        let address = location.address()?;
        self.access.check(&address)?;
        let key = self.checkout_key(location, revision);
        if let Some(checkout) = self.caches.checkouts.get(&key) {
            return Ok(checkout);
        }
        // The slot is taken before the cache entry is locked. Otherwise another tenant that wants the same revision
        // would wait until this tenant gets a slot.
        let fetch = self.begin_fetch(location).await?;
        let Revision { name, pin } = revision.clone();
        let download = async {
            match location {
                Location::Git { .. } => git::checkout(&fetch, &address, &name).await,
                Location::Oci { .. } => fetch.run_blocking(move |context| oci::checkout(context, &address, &pin)).await,
                Location::Url { sha256, .. } => {
                    let expected = match sha256 {
                        Some(_) => file::ExpectedDigest::Pinned(name),
                        None => file::ExpectedDigest::Resolved(name),
                    };
                    fetch.run_blocking(move |context| file::checkout(context, &address, &expected)).await
                }
                &Location::Chart { ignores_index_digest, .. } => {
                    fetch
                        .run_blocking(move |context| chart::checkout(context, &address, &pin, ignores_index_digest))
                        .await
                }
            }
        };
        self.caches.checkouts.get_or_fetch(key, download).await
    }

    fn checkout_key(&self, location: &Location, revision: &Revision) -> CacheKey {
        match location {
            // The ref is left out, so that a branch and a tag at one commit share a checkout.
            Location::Git { url, .. } => cache_key(&(self.cache_scope, "git", url, &revision.name)),
            _ => cache_key(&(self.cache_scope, location, revision)),
        }
    }

    async fn begin_fetch(&self, location: &Location) -> Result<FetchGuard, RenderError> {
        let credential = match &self.credential {
            Some(credential) => credential.clone(),
            // The URL itself may still hold a password.
            None => Credential::new(&Remote {
                location: location.clone(),
                credential: Default::default(),
                access: self.access.clone(),
            })?,
        };
        Ok(FetchContext::begin(self.job.clone(), self.access.clone(), credential).await)
    }
}
