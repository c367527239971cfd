//! Turns a remote into a read-only tree in the cache. `resolve` asks the remote for its revision, and `checkout` fetches
//! that revision unless the cache has it.

mod archive;
mod caches;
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
mod index;
mod journal;
mod oci;
mod registry;
mod signers;
mod working_tree;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

pub use self::{
    caches::Caches,
    checkout::Checkout,
    working_tree::{WORKING_TREE, WorkingTree},
};
use self::{
    context::{FetchContext, FetchGuard},
    digest::{CacheKey, cache_key},
    journal::Journal,
    signers::Signers,
};
use crate::{
    address::Address,
    credential::Credential,
    error::RenderError,
    job::Job,
    protocol::{AccessPolicy, Location, Remote, RemoteRead, Revision},
};

/// Fetches one source's remote, and the remotes that it leads to, with that source's credential and allowed prefixes.
pub struct Fetcher {
    job: Job,
    caches: Arc<Caches>,
    access: AccessPolicy,
    credential: Option<Credential>,
    /// A hash of the credential and the access policy. It is part of every cache key, so that nothing is found in a
    /// cache without the same credential and policy.
    cache_scope: CacheKey,
    /// A chart index that was asked for at this time, or later, is current.
    since: Instant,
    journal: Journal,
}

impl Fetcher {
    pub fn new(job: Job, caches: Arc<Caches>, remote: &Remote, since: Instant) -> Result<Self, RenderError> {
        let address = remote.location.address()?;
        let url_auth = address.auth.as_ref().map(|auth| [&auth.user, &auth.password]);
        let cache_scope = cache_key(&(&remote.credential, &remote.access, address.url.as_str(), url_auth));
        let credential = Some(Credential::new(remote)?);
        Ok(Self {
            job,
            caches,
            access: remote.access.clone(),
            credential,
            cache_scope,
            since,
            journal: Journal::default(),
        })
    }

    /// Returns a fetcher without a Secret, for the dependencies of a local chart.
    pub fn anonymous(job: Job, caches: Arc<Caches>, access: AccessPolicy) -> Self {
        let (since, journal) = (Instant::now(), Journal::default());
        Self { job, caches, cache_scope: cache_key(&access), access, credential: None, since, journal }
    }

    /// Returns a further remote that the source's files name, and a fetcher for it.
    pub fn for_remote(&self, location: &Location) -> Result<(Remote, Self), RenderError> {
        let credential = match &self.credential {
            Some(credential) => credential.entries_for(&self.access.endpoint(&location.address()?)?),
            None => Default::default(),
        };
        let remote = Remote { location: location.clone(), credential, access: self.access.clone() };
        let fetcher = Self::new(self.job.clone(), self.caches.clone(), &remote, self.since)?;
        Ok((remote, Self { journal: self.journal.clone(), ..fetcher }))
    }

    /// Hides the source's credential in a message.
    pub fn redact(&self, message: &str) -> String {
        match &self.credential {
            Some(credential) => credential.redact(message),
            None => message.to_owned(),
        }
    }

    /// Returns what has been read of each checkout of this fetcher and of those for further remotes, in their order.
    pub async fn take_reads(&self) -> Result<Vec<RemoteRead>, RenderError> {
        let journal = self.journal.clone();
        self.job.read_files(move || Ok(journal.take_reads())).await
    }

    /// Returns the revision that the location stands for now.
    pub async fn resolve(&self, location: &Location) -> Result<Revision, RenderError> {
        if self.caches.has_working_tree(location) {
            return Ok(Revision { name: WORKING_TREE.to_owned(), pin: String::new() });
        }
        let address = location.address()?;
        self.access.check(&address)?;
        self.fetch(Step::Resolve, location, |fetch| self.ask_for_revision(fetch, location, address.clone())).await
    }

    async fn ask_for_revision(
        &self,
        fetch: FetchGuard,
        location: &Location,
        address: Address,
    ) -> Result<Revision, RenderError> {
        let Caches { checkouts, documents, indexes, .. } = &*self.caches;
        match location.clone() {
            Location::Git { at, .. } => {
                // This use keeps the repository's newest checkout in the cache.
                checkouts.get(&self.repository_key("git", &address));
                git::resolve(&fetch, &address, &at).await
            }
            Location::Oci { at, .. } => fetch.run_blocking(move |context| oci::resolve(context, &address, &at)).await,
            Location::Url { sha256: Some(digest), .. } => file::revision_of(&digest),
            Location::Chart { version, digest: Some(digest), .. } if address.scheme() == "oci" => {
                chart::pinned(version.as_deref(), &digest)
            }
            Location::Chart { version, .. } if address.scheme() == "oci" => {
                let work = move |context: &_| chart::resolve_in_registry(context, &address, version.as_deref());
                fetch.run_blocking(work).await
            }
            Location::Chart { name, version, digest, .. } => {
                let pinned = digest.map(|digest| chart::pinned(version.as_deref(), &digest)).transpose()?;
                let key = self.repository_key("index", &address);
                let index = indexes.get(&fetch, checkouts, key, &address, self.since).await?;
                let work = move |_: &_| chart::resolve_in_index(&index, &address, &name, version.as_deref());
                let revision = fetch.run_blocking(work).await?;
                pinned.map_or(Ok(()), |pinned| chart::require_pinned(&revision, &pinned))?;
                Ok(revision)
            }
            Location::Url { sha256: None, .. } => {
                // Only the content gives the revision, so resolving downloads it, and the download is kept.
                let document_key = cache_key(&(self.cache_scope, location));
                let cached = documents.get(&document_key);
                let resolved = fetch.run_blocking(move |context| file::resolve(context, &address, cached)).await?;
                let revision = resolved.document.revision.clone();
                if let Some(checkout) = resolved.new_content {
                    checkouts.get_or_fetch(self.checkout_key(location, &revision), async { Ok(checkout) }).await?;
                }
                documents.insert(document_key, resolved.document);
                Ok(revision)
            }
        }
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
        let last_commits = self.caches.last_commits.scope(self.cache_scope);
        let (address, signers) = (&address, &Signers::new(entries));
        let verifying = self.fetch(Step::Verify, location, |fetch| async move {
            match location {
                Location::Git { at, .. } => {
                    git::verify(&fetch, address, at, &revision.name, signers, last_commits).await
                }
                _ if address.scheme() == "oci" => cosign::verify(&fetch, address, &revision.pin, signers).await,
                _ => Err(RenderError::permanent(format!(
                    "{} from {address} cannot be verified: verify is for git, oci, and a chart in an oci:// repository",
                    revision.name
                ))),
            }
        });
        // The tenant is in the key so that none waits for another's slot.
        let key = cache_key(&(self.cache_scope, &self.job.tenant, location, revision, entries));
        self.caches.verified.ensure(key, Box::pin(verifying)).await
    }

    /// Returns the files of a revision, from the cache if it has them.
    pub async fn checkout(&self, location: &Location, revision: &Revision) -> Result<Arc<Checkout>, RenderError> {
        if let Some((tree, copy)) = self.caches.working_tree(location)
            && revision.name == WORKING_TREE
        {
            let copy_files = |fetch: FetchGuard| {
                let folder = tree.folder.clone();
                async move {
                    fetch.run_blocking(move |context| working_tree::checkout(context, &folder).map(Arc::new)).await
                }
            };
            let copy = copy.get_or_try_init(|| self.fetch(Step::Download, location, copy_files)).await?;
            return Ok(self.journal.open(location, revision, copy.clone()));
        }
        let address = location.address()?;
        self.access.check(&address)?;
        let (checkouts, key) = (&self.caches.checkouts, self.checkout_key(location, revision));
        if let Some(checkout) = checkouts.get(&key) {
            return Ok(self.journal.open(location, revision, checkout));
        }
        // The slot is taken before the cache entry is locked. Otherwise another tenant that wants the same revision
        // would wait until this tenant gets a slot.
        let download = |fetch| checkouts.get_or_fetch(key, self.download(fetch, location, address.clone(), revision));
        let checkout = self.fetch(Step::Download, location, download).await?;
        if matches!(location, Location::Git { .. }) {
            checkouts.set_newest(self.repository_key("git", &address), checkout.clone());
        }
        Ok(self.journal.open(location, revision, checkout))
    }

    async fn download(
        &self,
        fetch: FetchGuard,
        location: &Location,
        address: Address,
        revision: &Revision,
    ) -> Result<Checkout, RenderError> {
        let Revision { name, pin } = revision.clone();
        match location {
            Location::Git { .. } => {
                git::checkout(&fetch, &address, &name, self.caches.last_commits.scope(self.cache_scope)).await
            }
            Location::Oci { .. } => fetch.run_blocking(move |context| oci::checkout(context, &address, &pin)).await,
            Location::Url { sha256, .. } => {
                let expected = match sha256 {
                    Some(_) => file::ExpectedDigest::Pinned(name),
                    None => file::ExpectedDigest::Resolved(name),
                };
                fetch.run_blocking(move |context| file::checkout(context, &address, &expected)).await
            }
            &Location::Chart { ignores_index_digest, .. } => {
                fetch.run_blocking(move |context| chart::checkout(context, &address, &pin, ignores_index_digest)).await
            }
        }
    }

    fn checkout_key(&self, location: &Location, revision: &Revision) -> CacheKey {
        match location {
            // The ref is left out, so that a branch and a tag at one commit share a checkout.
            Location::Git { url, .. } => cache_key(&(self.cache_scope, "git", url, &revision.name)),
            _ => cache_key(&(self.cache_scope, location, revision)),
        }
    }

    /// Returns the key of what all revisions and charts of one repository share.
    fn repository_key(&self, kind: &str, address: &Address) -> CacheKey {
        let url_auth = address.auth.as_ref().map(|auth| [&auth.user, &auth.password]);
        cache_key(&(self.cache_scope, kind, address.url.as_str(), url_auth))
    }

    /// Runs work that contacts the remote, in a slot. If the remote is slow, the work may be cancelled and begun again.
    async fn fetch<T, F: Future<Output = Result<T, RenderError>>>(
        &self,
        step: Step,
        location: &Location,
        work: impl Fn(FetchGuard) -> F,
    ) -> Result<T, RenderError> {
        let credential = match &self.credential {
            Some(credential) => credential.clone(),
            // The URL itself may still hold a password.
            None => Credential::new(&Remote {
                location: location.clone(),
                credential: Default::default(),
                access: self.access.clone(),
            })?,
        };
        let begin = || work(FetchContext::begin(self.job.clone(), self.access.clone(), credential.clone()));
        self.job.resources.fetch_lanes.run(&self.job.tenant, (self.cache_scope, step, location), begin).await
    }
}

/// A remote may answer one of these at once, and hang on another.
#[derive(Hash)]
enum Step {
    Resolve,
    Verify,
    Download,
}
