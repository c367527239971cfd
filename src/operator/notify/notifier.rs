//! The queue of notifications, and the task that posts them one at a time.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use desiredconfig_core::status::{Notification, NotificationQueue, NotificationThrottle};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::Notify, task::JoinHandle, time};
use url::Url;

use super::webhook::Webhook;
use crate::telemetry::metrics::{DropReason, METRICS};

const RETRY_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .with_max_times(7);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
/// A stop waits this long for the notifications that are still queued.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Takes notifications from the passes, and posts them to the webhook in the background.
#[derive(Default)]
pub struct Notifier {
    /// Whether posts have the values of fields, and the messages that may quote one.
    sends_values: bool,
    /// The address of the web view, if posts link to it.
    web_view: OnceLock<Url>,
    queue: Mutex<Backlog>,
    queue_changed: Notify,
    task: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Backlog {
    throttle: NotificationThrottle,
    outbox: NotificationQueue,
    is_stopping: bool,
}

/// What the task does next.
enum Step {
    Post(Box<Notification>),
    /// Waits for a new notification, or until the next summary is due.
    Wait {
        next_summary: Option<Instant>,
    },
    Stop,
}

impl Backlog {
    fn push(&mut self, notification: Notification) {
        if let Some(dropped) = self.outbox.push(notification) {
            METRICS.count_dropped_notification(DropReason::QueueFull);
            tracing::debug!(config = %dropped.config_id(), "a notification is dropped, since the queue is full");
        }
    }

    fn next_step(&mut self) -> Step {
        let now = Instant::now();
        let summaries = if self.is_stopping {
            self.throttle.take_all_summaries(now)
        } else {
            self.throttle.take_due_summaries(now)
        };
        for summary in summaries {
            self.push(summary);
        }
        match self.outbox.pop() {
            Some(notification) => Step::Post(Box::new(notification)),
            None if self.is_stopping => Step::Stop,
            None => Step::Wait { next_summary: self.throttle.next_summary_at() },
        }
    }
}

impl Notifier {
    /// Starts the task that posts.
    pub fn start(webhook: Webhook, sends_values: bool) -> Arc<Self> {
        let notifier = Arc::new(Self { sends_values, ..Self::default() });
        *notifier.task.lock() = Some(tokio::spawn(notifier.clone().run(webhook)));
        notifier
    }

    /// Has each post link to its config's page in the web view at this address. Only the first call counts.
    pub fn link_to(&self, web_view: Url) {
        self.web_view.get_or_init(|| web_view);
    }

    /// Queues a notification, or counts it into a summary. It never waits.
    pub fn send(&self, notification: Notification) {
        // This comes before the throttle, whose summaries quote a notification.
        let notification = if self.sends_values { notification } else { notification.without_values() };
        let mut queue = self.queue.lock();
        if let Some(notification) = queue.throttle.admit(notification, Instant::now()) {
            queue.push(notification);
        }
        self.queue_changed.notify_one();
    }

    /// Posts what is queued, pending summaries included, for at most [`SHUTDOWN_TIMEOUT`].
    pub async fn stop(&self) {
        self.queue.lock().is_stopping = true;
        self.queue_changed.notify_one();
        let Some(task) = self.task.lock().take() else { return };
        if time::timeout(SHUTDOWN_TIMEOUT, task).await.is_err() {
            // The notification that is being posted has already left the outbox.
            let unsent = self.queue.lock().outbox.len() + 1;
            tracing::warn!(unsent, "stopping with notifications unsent");
        }
    }

    async fn run(self: Arc<Self>, webhook: Webhook) {
        loop {
            let step = self.queue.lock().next_step();
            match step {
                Step::Post(notification) => post_with_retries(&webhook, *notification, self.web_view.get()).await,
                Step::Wait { next_summary: None } => self.queue_changed.notified().await,
                Step::Wait { next_summary: Some(due) } => {
                    tokio::select! {
                        () = self.queue_changed.notified() => {}
                        () = time::sleep_until(due.into()) => {}
                    }
                }
                Step::Stop => return,
            }
        }
    }
}

/// The link is added after the text has been escaped, so it is the only one in it.
fn body_of(notification: Notification, web_view: Option<&Url>) -> Value {
    let config = notification.config_id();
    let mut notification = notification.escaped_for_chat();
    let Some(web_view) = web_view else { return json!(notification) };
    let folder = if config.is_set() { "sets" } else { "configs" };
    let url = format!("{web_view}{folder}/{}/{}", config.namespace, config.object_name());
    notification.text += &format!(" {url}");
    let mut body = json!(notification);
    body["url"] = url.into();
    body
}

async fn post_with_retries(webhook: &Webhook, notification: Notification, web_view: Option<&Url>) {
    let config = notification.config_id();
    let body = Bytes::from(body_of(notification, web_view).to_string());
    let mut delays = RETRY_BACKOFF.build();
    let mut has_warned = false;
    while let Err(error) = webhook.post(body.clone()).await {
        let retry_after = error.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        let next_delay = if error.is_permanent { None } else { delays.next() };
        let Some(delay) = next_delay else {
            METRICS.count_dropped_notification(if error.is_permanent {
                DropReason::Refused
            } else {
                DropReason::Undelivered
            });
            tracing::warn!(%config, error = error.message, "a notification is dropped");
            // The pause that the receiver asked for holds for the next notification too.
            time::sleep(retry_after).await;
            return;
        };
        if !has_warned {
            has_warned = true;
            tracing::warn!(%config, error = error.message, "cannot post a notification yet");
        }
        time::sleep(delay.max(retry_after)).await;
    }
    METRICS.notifications_sent.inc();
}
