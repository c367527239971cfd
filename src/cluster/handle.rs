//! One cluster, as the operator or the command line reaches it.

#[cfg(test)]
mod mock;

use std::sync::Arc;

use super::{catalog::Catalog, client::Client, reviews::Reviews};

pub struct Cluster {
    pub client: Client,
    pub catalog: Catalog,
    /// Never impersonate and never write: identities are checked by access reviews alone.
    pub read_only: bool,
    pub(super) reviews: Reviews,
}

impl Cluster {
    pub fn new(client: Client, read_only: bool) -> Arc<Self> {
        let (catalog, reviews) = (Catalog::new(client.clone()), Reviews::new(client.clone(), read_only));
        Self { client, catalog, read_only, reviews }.into()
    }
}
