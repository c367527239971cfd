//! One cluster, as the operator or the command line reaches it.

#[cfg(test)]
mod mock;

use std::sync::Arc;

use super::{catalog::Catalog, client::Client, reviews::AccessReviews};

/// A client, and what is cached of the cluster behind it: kinds, schemas and access reviews.
pub struct Cluster {
    pub client: Client,
    pub catalog: Catalog,
    /// If this is set, nothing is written and nobody is impersonated. Identities are checked by access reviews alone.
    pub read_only: bool,
    pub(super) reviews: AccessReviews,
}

impl Cluster {
    /// Makes no request: everything is read when it is first needed.
    pub fn new(client: Client) -> Arc<Self> {
        let catalog = Catalog::new(client.clone());
        let reviews = AccessReviews::new(client.clone(), false);
        Self { client, catalog, read_only: false, reviews }.into()
    }

    /// Does the same as [`Self::new`], for a cluster in which nothing is written and nobody is impersonated.
    pub fn read_only(client: Client) -> Arc<Self> {
        let catalog = Catalog::new(client.clone());
        let reviews = AccessReviews::new(client.clone(), true);
        Self { client, catalog, read_only: true, reviews }.into()
    }
}
