//! Ties a diff to the change that waits, so that an id is never shown beside other content than its own.

use desiredconfig_core::{api::Pending, model::ConfigId, plan::revision::is_pending};

use crate::preview::Input;

/// How the content of a preview relates to the config's pending change.
pub enum PendingMatch {
    NothingWaits,
    Shown(Pending),
    /// A change waits, and the preview is of other content, as when a remote has moved on since the operator polled it.
    Other,
}

impl PendingMatch {
    /// It goes by the very version of the config that the input was loaded from.
    pub fn of(input: &Input, id: &ConfigId) -> Self {
        let Some(given) = input.configs.iter().find(|given| given.config.id() == id) else { return Self::NothingWaits };
        match given.config.status.as_ref().and_then(|status| status.pending.as_deref()) {
            None => Self::NothingWaits,
            Some(pending) if is_pending(pending, &given.content.desired, &given.spec) => Self::Shown(pending.clone()),
            Some(_) => Self::Other,
        }
    }
}
