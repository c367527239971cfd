//! Limits how many renders of one remote are under way.

use std::{pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A render keeps its slot while it waits this long for its cluster.
const CLUSTER_PATIENCE: Duration = Duration::from_millis(250);

/// The default is for a render that needs no slot.
#[derive(Default)]
pub(super) struct RenderSlot(Mutex<Option<OwnedSemaphorePermit>>);

impl RenderSlot {
    pub async fn acquire(slots: &Arc<Semaphore>) -> Self {
        Self(Mutex::new(slots.clone().acquire_owned().await.ok()))
    }

    /// Waits for a read of the cluster. If that is slow, others may use the slot meanwhile, since the configs of all
    /// clusters share the slots.
    pub async fn lend_during<T>(&self, read: impl Future<Output = T>) -> T {
        let mut read = pin!(read);
        if let Ok(answer) = tokio::time::timeout(CLUSTER_PATIENCE, &mut read).await {
            return answer;
        }
        let lent_to = self.0.lock().take().map(|permit| permit.semaphore().clone());
        let answer = read.await;
        if let Some(slots) = lent_to {
            let permit = slots.acquire_owned().await.ok();
            *self.0.lock() = permit;
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn another_render_runs_while_a_cluster_does_not_answer() {
        let slots = Arc::new(Semaphore::new(1));
        let slot = RenderSlot::acquire(&slots).await;
        // This cluster answers only once another render has had the slot.
        let read = async { drop(RenderSlot::acquire(&slots).await) };
        tokio::time::timeout(Duration::from_secs(20), slot.lend_during(read)).await.unwrap();
        assert_eq!(slots.available_permits(), 0);
    }
}
