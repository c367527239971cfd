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
    // UNPACK: `read_only: bool` should become an enum, or two constructors `new` and `read_only`
    pub fn new(client: Client, read_only: bool) -> Arc<Self> {
        let catalog = Catalog::new(client.clone());
        let reviews = AccessReviews::new(client.clone(), read_only);
        Self { client, catalog, read_only, reviews }.into()
    }
}
