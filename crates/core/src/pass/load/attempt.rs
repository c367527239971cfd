//! What one try to load the newest content from outside the cluster comes to.

use std::time::{Duration, Instant};

use crate::model::{Fetch, LastConfirmed};

/// How long a Secret or ConfigMap may be missing before that is an error. It may be applied together with its config.
pub(super) const MISSING_INPUT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Attempt {
    pub fetch: Fetch,
    /// The basis of the spec and its inputs, if those could be read.
    pub basis: Option<String>,
    /// For content that is loaded, this has a time for each remote that a push can change.
    pub confirmed: Vec<LastConfirmed>,
    pub retry_at: Option<Instant>,
}
