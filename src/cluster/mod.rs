//! Everything that talks to the API server: requests, discovery, schemas, identities, watches and the cache.

mod actor;
pub mod cache;
mod catalog;
mod client;
mod error;
mod resource;
mod reviews;
pub mod signal;
mod store;
pub mod watch;

pub use actor::{Actor, Precondition};
pub use catalog::{Catalog, KindInfo, Unresolved};
pub use client::{Client, Request};
pub use error::ApiError;
pub use resource::{Live, Metadata, Resource, pointer};

/// One cluster, as the operator or the command line reaches it.
pub struct Cluster {
    pub client: Client,
    pub catalog: Catalog,
    /// Never impersonate and never write: identities are checked by access reviews alone.
    pub read_only: bool,
    reviews: reviews::Reviews,
}

impl Cluster {
    pub fn new(client: Client, read_only: bool) -> std::sync::Arc<Self> {
        let catalog = Catalog::new(client.clone());
        Self { client, catalog, read_only, reviews: reviews::Reviews::default() }.into()
    }
}
