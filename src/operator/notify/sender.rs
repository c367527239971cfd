//! The queue of records, and the task that posts them one at a time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use desiredconfig_core::status::{Outbox, Record, Throttle};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::Notify, task::JoinHandle, time};

use super::receiver::Receiver;
use crate::telemetry::metrics::{Loss, METRICS};

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .with_max_times(7);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// How long a stop waits for what is still queued.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Notifier {
    state: Mutex<State>,
    changed: Notify,
    task: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct State {
    throttle: Throttle,
    outbox: Outbox,
    is_stopping: bool,
}

impl State {
    fn queue(&mut self, record: Record) {
        if let Some(dropped) = self.outbox.push(record) {
            METRICS.count_dropped_notification(Loss::QueueFull);
            tracing::debug!(config = %dropped.config(), "a notification is dropped, since the queue is full");
        }
    }
}

impl Notifier {
    pub fn start(receiver: Receiver) -> Arc<Self> {
        let notifier = Arc::new(Self::default());
        *notifier.task.lock() = Some(tokio::spawn(notifier.clone().work(receiver)));
        notifier
    }

    /// Never waits.
    pub fn send(&self, record: Record) {
        let mut state = self.state.lock();
        if let Some(record) = state.throttle.admit(record, Instant::now()) {
            state.queue(record);
        }
        self.changed.notify_one();
    }

    pub async fn stop(&self) {
        self.state.lock().is_stopping = true;
        self.changed.notify_one();
        let Some(task) = self.task.lock().take() else { return };
        if time::timeout(GRACE, task).await.is_err() {
            tracing::warn!(unsent = self.state.lock().outbox.len() + 1, "stopping with notifications unsent");
        }
    }

    async fn work(self: Arc<Self>, receiver: Receiver) {
        loop {
            let (next, due, is_stopping) = {
                let state = &mut *self.state.lock();
                let summaries = state.throttle.summaries(Instant::now(), state.is_stopping);
                summaries.into_iter().for_each(|summary| state.queue(summary));
                (state.outbox.pop(), state.throttle.next_summary(), state.is_stopping)
            };
            match (next, due) {
                (Some(record), _) => deliver(&receiver, record).await,
                _ if is_stopping => return,
                (None, Some(due)) => drop(time::timeout_at(due.into(), self.changed.notified()).await),
                (None, None) => self.changed.notified().await,
            }
        }
    }
}

async fn deliver(receiver: &Receiver, record: Record) {
    let (config, body) = (record.config(), Bytes::from(json!(record.for_chat()).to_string()));
    let (mut delays, mut is_first) = (RETRIES.build(), true);
    while let Err(failure) = receiver.post(body.clone()).await {
        let asked = failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        let Some(delay) = delays.next().filter(|_| !failure.is_final) else {
            METRICS.count_dropped_notification(if failure.is_final { Loss::Refused } else { Loss::Undelivered });
            tracing::warn!(%config, error = failure.message, "a notification is dropped");
            // What the receiver asked for holds for the next record too.
            return time::sleep(asked).await;
        };
        if std::mem::take(&mut is_first) {
            tracing::warn!(%config, error = failure.message, "cannot post a notification yet");
        }
        time::sleep(delay.max(asked)).await;
    }
    METRICS.notifications_sent.inc();
}
