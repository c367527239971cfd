//! Logs Events, and sends them on the side, so that no pass waits for them. While configs wait for a worker, so do the
//! Events: each costs the API server about as much as an apply.
//!
//! kube's `Recorder` folds Events of one reason into a series that keeps the first note, which would hide what changed.
//! It also can't name an Event about a config with a long name, nor put one into another namespace.

use std::{sync::Arc, time::Duration};

use desiredconfig_core::{
    api::names,
    model::Owner,
    status::{FairQueue, budget::cut_message, events::Event},
};
use jiff::Timestamp;
use kube::api::PostParams;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::cluster::{Client, Request, Resource};

/// Past this, the namespace with the most loses Events. The log still tells what happened.
const CAPACITY: usize = 10_000;
/// How long Events give way to a backlog that does not end.
const PATIENCE: Duration = Duration::from_secs(60);
/// How many are sent at once, each to another namespace.
const WIDTH: usize = 4;

struct Unsent {
    namespace: Arc<str>,
    config: Owner,
    time: Timestamp,
    event: Event,
}

struct Outbox {
    unsent: FairQueue<Unsent>,
    is_sending: bool,
    is_flushing: bool,
}

pub struct Recorder(watch::Sender<Outbox>);

impl Recorder {
    /// `backlog` says whether configs wait for a worker.
    pub fn start(client: Client, backlog: watch::Receiver<bool>) -> Self {
        let outbox = watch::Sender::new(Outbox { unsent: FairQueue::new(1), is_sending: false, is_flushing: false });
        tokio::spawn(deliver(client, outbox.clone(), backlog));
        Self(outbox)
    }

    pub fn publish(&self, namespace: &str, config: &Owner, event: &Event) {
        let (reason, note) = (&event.reason, cut_message(&event.note));
        match event.warning {
            _ if event.is_recorded => {}
            true => tracing::warn!(reason, "{note}"),
            false => tracing::info!(reason, "{note}"),
        }
        let (namespace, event) = (Arc::<str>::from(namespace), Event { note, reason: reason.clone(), ..*event });
        let unsent = Unsent { namespace: namespace.clone(), config: config.clone(), time: Timestamp::now(), event };
        self.0.send_modify(|outbox| {
            outbox.unsent.push(&namespace, unsent);
            if outbox.unsent.len() > CAPACITY {
                outbox.unsent.shed();
            }
        });
    }

    pub async fn flush(&self) {
        self.0.send_modify(|outbox| outbox.is_flushing = true);
        let _ = self.0.subscribe().wait_for(|outbox| outbox.unsent.len() == 0 && !outbox.is_sending).await;
    }
}

async fn deliver(client: Client, outbox: watch::Sender<Outbox>, mut backlog: watch::Receiver<bool>) {
    let mut changes = outbox.subscribe();
    while changes.wait_for(|outbox| outbox.unsent.len() > 0).await.is_ok() {
        let at_the_latest = Instant::now() + PATIENCE;
        while outbox.borrow().unsent.len() > 0 {
            tokio::select! {
                _ = backlog.wait_for(|is_any| !is_any) => {}
                _ = changes.wait_for(|outbox| outbox.is_flushing || outbox.unsent.len() > CAPACITY / 2) => {}
                () = sleep_until(at_the_latest) => {}
            }
            let mut batch: Vec<Unsent> = Vec::new();
            outbox.send_modify(|outbox| {
                outbox.is_sending = true;
                for _ in 0..WIDTH {
                    batch.extend(outbox.unsent.pop(|namespace| batch.iter().all(|it| *it.namespace != *namespace)));
                }
            });
            futures::future::join_all(batch.iter().map(|unsent| send(&client, unsent))).await;
            outbox.send_modify(|outbox| outbox.is_sending = false);
        }
    }
}

async fn send(client: &Client, unsent: &Unsent) {
    let events = Resource::known("events.k8s.io/v1", "Event", "events", true).within(&unsent.namespace);
    let request = events.create(&PostParams::default(), body(unsent).to_string().into());
    if let Err(error) = client.send(Request::new("create", request)).await {
        tracing::debug!(%error, "cannot record an Event");
    }
}

fn body(Unsent { config, event, time, .. }: &Unsent) -> Value {
    let id = &config.id;
    let stem = id.name.get(..200).unwrap_or(&id.name).trim_end_matches(['.', '-']);
    json!({
        "metadata": {"name": format!("{stem}.{:x}{:04x}", time.as_microsecond(), fastrand::u16(..))},
        "eventTime": format!("{time:.6}"),
        "reportingController": "desiredconfig",
        "reportingInstance": "desiredconfig",
        "action": "Reconcile",
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "note": event.note,
        "regarding": {
            "apiVersion": names::API_VERSION, "kind": names::KIND,
            "namespace": id.namespace, "name": id.name, "uid": config.uid,
        },
    })
}
