//! The checkouts that one request has used. What it has read of them tells whether other revisions give the same result.

use std::sync::Arc;

use parking_lot::Mutex;

use super::checkout::Checkout;
use crate::protocol::{Location, RemoteRead, Revision};

/// Its clones share the entries.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Vec<Used>>>);

struct Used {
    location: Location,
    revision: Revision,
    checkout: Arc<Checkout>,
}

impl Journal {
    /// Returns the checkout that the request is to read in place of this one.
    pub(super) fn open(&self, location: &Location, revision: &Revision, checkout: Arc<Checkout>) -> Arc<Checkout> {
        let checkout = if checkout.is_one_item() { checkout } else { checkout.recording().into() };
        self.0.lock().push(Used { location: location.clone(), revision: revision.clone(), checkout: checkout.clone() });
        checkout
    }

    /// Returns what has been read, in the order in which the checkouts were opened. It blocks.
    pub fn take_reads(&self) -> Vec<RemoteRead> {
        let read = |Used { location, revision, checkout }| RemoteRead {
            location: Some(location),
            revision,
            paths: checkout.tree.paths_read(),
        };
        let used = std::mem::take(&mut *self.0.lock());
        used.into_iter().map(read).collect()
    }
}
