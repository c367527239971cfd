//! A running watch, which all the handles of its kind share.

use std::{sync::Arc, time::Duration};

use tokio::task::AbortHandle;

use crate::cluster::store::{Store, WatchState};

/// How long after the start of a list its readers stop waiting for it, and ask the server themselves.
const LIST_WAIT_TIMEOUT: Duration = Duration::from_secs(5);

/// A store and the task that feeds it. The task ends when the last handle is dropped.
pub(super) struct SharedWatch {
    pub store: Arc<Store>,
    /// There is no task for a kind or a namespace that can't be watched.
    pub task: Option<AbortHandle>,
}

impl SharedWatch {
    /// Returns whether the store is up to date.
    pub fn is_synced(&self) -> bool {
        *self.store.state.borrow() == WatchState::Synced
    }

    /// Gives a list that is under way a short time to finish.
    pub async fn wait_for_list(&self) {
        let state = *self.store.state.borrow();
        if let WatchState::Listing { since } = state {
            // After a timeout the store is not synced, which is what the caller asks next.
            let _ = tokio::time::timeout_at(since + LIST_WAIT_TIMEOUT, self.list_ended()).await;
        }
    }

    /// Returns once the store is no longer listing, whether the list has finished or the watch has gone down.
    pub async fn list_ended(&self) {
        // This fails only if the sender is dropped, and the store holds that.
        let _ = self.store.state.subscribe().wait_for(|state| !state.is_listing()).await;
    }
}

impl Drop for SharedWatch {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}
