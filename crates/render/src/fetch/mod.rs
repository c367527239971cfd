//! From a remote to a read-only tree in the cache. A look asks for the revision, and a checkout fetches it if it is new.

mod archive;
mod cache;
mod chart;
mod checkout;
mod file;
mod git;
mod oci;
mod registry;
mod trip;
mod web;

use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use self::checkout::Checkout;
use self::{
    cache::{Cache, Key, Notes},
    trip::{Trip, Underway},
};
use super::{
    credential::Credential,
    limits::Limits,
    order::{Access, Failure, Location, Remote, Revision},
    workshop::Job,
};

/// What outlasts a request.
pub struct Stores {
    checkouts: Cache,
    notes: Notes,
}

impl Stores {
    pub fn new(limits: Limits) -> Self {
        Self { checkouts: Cache::new(limits.cache), notes: Notes::default() }
    }

    pub fn sweep(&self) {
        self.checkouts.sweep();
    }
}

/// One source's way to its remote, and to the remotes that this one leads to.
pub struct Fetch {
    job: Job,
    stores: Arc<Stores>,
    access: Access,
    credential: Option<Credential>,
    /// Stands for the credential and the access in every key, so that nothing is found without them.
    scope: Key,
}

impl Fetch {
    pub fn new(job: Job, stores: Arc<Stores>, remote: &Remote) -> Result<Self, Failure> {
        let home = remote.location.address()?;
        let scope = key(&(&remote.credential, &remote.access, home.url.as_str(), &home.login));
        Ok(Self { job, stores, access: remote.access.clone(), credential: Some(Credential::new(remote)?), scope })
    }

    pub fn anonymous(job: Job, stores: Arc<Stores>, access: Access) -> Self {
        Self { job, stores, scope: key(&access), access, credential: None }
    }

    pub fn hide_in(&self, message: &str) -> String {
        self.credential.as_ref().map_or_else(|| message.to_owned(), |credential| credential.hide_in(message))
    }

    pub async fn look(&self, location: &Location) -> Result<Revision, Failure> {
        let address = location.address()?;
        self.access.check(&address)?;
        let (trip, noted) = (self.set_out(location).await?, key(&(self.scope, location)));
        let last = self.stores.notes.get(&noted);
        let note = match location.clone() {
            Location::Git { at, .. } => return git::look(&trip, &address, &at).await,
            Location::Oci { at, .. } => return trip.run(move |trip| oci::look(trip, &address, &at)).await,
            Location::Url { sha256: Some(digest), .. } => return file::pinned(&digest),
            Location::Chart { version, .. } if address.scheme() == "oci" => {
                return trip.run(move |trip| chart::look_in_registry(trip, &address, version.as_deref())).await;
            }
            Location::Chart { name, version, .. } => {
                trip.run(move |trip| chart::look_in_index(trip, &address, &name, version.as_deref(), last)).await?
            }
            Location::Url { sha256: None, .. } => {
                // Only the content tells its revision, so the look is the fetch.
                let (note, checkout) = trip.run(move |trip| file::look(trip, &address, last)).await?;
                if let Some(checkout) = checkout {
                    self.stores.checkouts.fill(self.key_of(location, &note.revision), async { Ok(checkout) }).await?;
                }
                note
            }
        };
        self.stores.notes.put(noted, note.clone());
        Ok(note.revision)
    }

    pub async fn checkout(&self, location: &Location, revision: &Revision) -> Result<Arc<Checkout>, Failure> {
        let (address, key) = (location.address()?, self.key_of(location, revision));
        self.access.check(&address)?;
        if let Some(checkout) = self.stores.checkouts.get(&key) {
            return Ok(checkout);
        }
        // The slot comes first. Otherwise other tenants would wait for this one's turn.
        let (trip, Revision { name, pin }) = (self.set_out(location).await?, revision.clone());
        let fetch = async {
            match location {
                Location::Git { .. } => git::checkout(&trip, &address, &name).await,
                Location::Oci { .. } => trip.run(move |trip| oci::checkout(trip, &address, &pin)).await,
                Location::Url { sha256, .. } => {
                    let is_pinned = sha256.is_some();
                    trip.run(move |trip| file::checkout(trip, &address, &name, is_pinned)).await
                }
                Location::Chart { .. } => trip.run(move |trip| chart::checkout(trip, &address, &pin)).await,
            }
        };
        self.stores.checkouts.fill(key, fetch).await
    }

    /// A branch and a tag at one commit share a checkout.
    fn key_of(&self, location: &Location, revision: &Revision) -> Key {
        match location {
            Location::Git { url, .. } => key(&(self.scope, "git", url, &revision.name)),
            _ => key(&(self.scope, location, revision)),
        }
    }

    async fn set_out(&self, location: &Location) -> Result<Underway, Failure> {
        let access = self.access.clone();
        let credential = match &self.credential {
            Some(credential) => credential.clone(),
            None => Credential::new(&Remote { location: location.clone(), credential: <_>::default(), access })?,
        };
        Ok(Trip::begin(self.job.clone(), self.access.clone(), credential).await)
    }
}

#[allow(clippy::expect_used, reason = "any default would give two credentials one key")]
fn key(parts: &impl Serialize) -> Key {
    Sha256::digest(serde_json::to_vec(parts).expect("texts and maps of texts can be written as JSON")).into()
}
