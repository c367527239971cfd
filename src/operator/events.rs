//! Logs Events, and sends them in the background, so that no pass waits for them. While configs wait for a worker, so do the
//! Events: each costs the API server about as much as an apply.
//!
//! kube's `Recorder` folds Events of one reason into a series that keeps the first note, which would hide what changed.
//! It also can't name an Event about a config with a long name, nor put one into another namespace.

use std::{sync::Arc, time::Duration};

use desiredconfig_core::{
    api::names,
    model::Owner,
    status::{FairQueue, budget::truncate_message, events::Event},
};
use jiff::Timestamp;
use kube::api::PostParams;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::cluster::{Client, Request, Resource};

/// With more unsent Events than this, the namespace with the most loses some. The log still has them.
const MAX_QUEUED: usize = 10_000;
/// How long Events give way to a backlog that does not end.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(60);
/// How many Events are sent at once, each to another namespace.
const SEND_CONCURRENCY: usize = 4;
/// How much of a config's name goes into the name of its Event, which leaves room for a unique suffix.
const MAX_NAME_PREFIX: usize = 200;

struct QueuedEvent {
    namespace: Arc<str>,
    config: Owner,
    time: Timestamp,
    event: Event,
}

struct Outbox {
    queue: FairQueue<QueuedEvent>,
    is_sending: bool,
    /// The operator is stopping, so Events no longer give way to a backlog.
    is_flushing: bool,
}

impl Outbox {
    /// Takes the Events to send next, at most one from each namespace, so that a namespace's Events keep their order.
    fn take_batch(&mut self) -> Vec<QueuedEvent> {
        let mut batch: Vec<QueuedEvent> = Vec::new();
        while batch.len() < SEND_CONCURRENCY
            && let Some(next) = self.queue.pop(|namespace| batch.iter().all(|taken| *taken.namespace != *namespace))
        {
            batch.push(next);
        }
        batch
    }
}

/// Logs and queues Events about configs.
pub struct EventRecorder {
    outbox: watch::Sender<Outbox>,
}

impl EventRecorder {
    /// Starts the task that sends the Events. `has_backlog` says whether configs are waiting for a worker.
    pub fn start(client: Client, has_backlog: watch::Receiver<bool>) -> Self {
        let outbox = watch::Sender::new(Outbox { queue: FairQueue::new(1), is_sending: false, is_flushing: false });
        tokio::spawn(send_queued(client, outbox.clone(), has_backlog));
        Self { outbox }
    }

    /// Logs an Event about a config, and queues it to be created in this namespace.
    pub fn emit(&self, namespace: &str, config: &Owner, event: &Event) {
        let reason = &event.reason;
        let note = truncate_message(&event.note);
        // An Event that has a notification of the same change is logged through that notification.
        if !event.is_recorded {
            if event.warning {
                tracing::warn!(reason, "{note}");
            } else {
                tracing::info!(reason, "{note}");
            }
        }
        let namespace = Arc::<str>::from(namespace);
        let queued = QueuedEvent {
            namespace: namespace.clone(),
            config: config.clone(),
            time: Timestamp::now(),
            event: Event { note, reason: reason.clone(), ..*event },
        };
        self.outbox.send_modify(|outbox| {
            outbox.queue.push(&namespace, queued);
            if outbox.queue.len() > MAX_QUEUED {
                outbox.queue.halve_longest_queue();
            }
        });
    }

    /// Returns once every queued Event has been sent.
    pub async fn flush(&self) {
        self.outbox.send_modify(|outbox| outbox.is_flushing = true);
        // This fails only if the sender is dropped, and `self` holds that.
        let _ = self.outbox.subscribe().wait_for(|outbox| outbox.queue.is_empty() && !outbox.is_sending).await;
    }
}

async fn send_queued(client: Client, outbox: watch::Sender<Outbox>, mut has_backlog: watch::Receiver<bool>) {
    let mut changes = outbox.subscribe();
    while changes.wait_for(|outbox| !outbox.queue.is_empty()).await.is_ok() {
        let deadline = Instant::now() + BACKLOG_TIMEOUT;
        while !outbox.borrow().queue.is_empty() {
            tokio::select! {
                _ = has_backlog.wait_for(|has_backlog| !has_backlog) => {}
                _ = changes.wait_for(|outbox| outbox.is_flushing || outbox.queue.len() > MAX_QUEUED / 2) => {}
                () = sleep_until(deadline) => {}
            }
            let mut batch = Vec::new();
            outbox.send_modify(|outbox| {
                outbox.is_sending = true;
                batch = outbox.take_batch();
            });
            futures::future::join_all(batch.iter().map(|queued| send(&client, queued))).await;
            outbox.send_modify(|outbox| outbox.is_sending = false);
        }
    }
}

async fn send(client: &Client, queued: &QueuedEvent) {
    let events = Resource::known("events.k8s.io/v1", "Event", "events", true).within(&queued.namespace);
    let request = events.create(&PostParams::default(), manifest(queued).to_string().into());
    if let Err(error) = client.send(Request::new("create", request)).await {
        tracing::debug!(%error, "cannot record an Event");
    }
}

fn manifest(queued: &QueuedEvent) -> Value {
    let QueuedEvent { config, event, time, .. } = queued;
    let id = &config.id;
    let prefix = id.object_name().get(..MAX_NAME_PREFIX).unwrap_or(id.object_name()).trim_end_matches(['.', '-']);
    json!({
        "metadata": {"name": format!("{prefix}.{:x}{:04x}", time.as_microsecond(), fastrand::u16(..))},
        "eventTime": format!("{time:.6}"),
        "reportingController": "desiredconfig",
        "reportingInstance": "desiredconfig",
        "action": "Reconcile",
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "note": event.note,
        "regarding": {
            "apiVersion": names::API_VERSION, "kind": id.kind(),
            "namespace": id.namespace, "name": id.object_name(), "uid": config.uid,
        },
    })
}
