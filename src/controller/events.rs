//! Logs Events, and sends them on the side, so that no pass waits for them.
//!
//! kube's `Recorder` folds Events of one reason into a series that keeps the first note, which would hide what changed.
//! It also can't name an Event about a config with a long name, nor put one into another namespace.

use kube::api::PostParams;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{
    api::names,
    cluster::{Client, Request, Resource},
    model::Claimant,
    report::{budget::cut_message, events::Event},
};

/// Past this backlog, Events are dropped. The log still tells what happened.
const BACKLOG: usize = 10_000;

enum Message {
    Send(Box<Request<'static>>),
    Flush(oneshot::Sender<()>),
}

pub struct Recorder(mpsc::Sender<Message>);

impl Recorder {
    pub fn start(client: Client) -> Self {
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        tokio::spawn(async move {
            while let Some(message) = receiver.recv().await {
                match message {
                    Message::Flush(done) => drop(done.send(())),
                    Message::Send(request) => {
                        if let Err(error) = client.send(*request).await {
                            tracing::debug!(%error, "cannot record an Event");
                        }
                    }
                }
            }
        });
        Self(sender)
    }

    pub fn publish(&self, namespace: &str, config: &Claimant, event: &Event) {
        let (reason, note) = (&event.reason, cut_message(&event.note));
        match event.warning {
            _ if event.is_recorded => {}
            true => tracing::warn!(reason, "{note}"),
            false => tracing::info!(reason, "{note}"),
        }
        let events = Resource::known("events.k8s.io/v1", "Event", "events", true).within(namespace);
        let request = events.create(&PostParams::default(), body(config, event, &note).to_string().into());
        let _ = self.0.try_send(Message::Send(Request::new("create", request).into()));
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.0.send(Message::Flush(done)).await.is_ok() {
            let _ = flushed.await;
        }
    }
}

fn body(config: &Claimant, event: &Event, note: &str) -> Value {
    let (id, now) = (&config.id, jiff::Timestamp::now());
    let stem = id.name.get(..200).unwrap_or(&id.name).trim_end_matches(['.', '-']);
    json!({
        "metadata": {"name": format!("{stem}.{:x}{:04x}", now.as_microsecond(), fastrand::u16(..))},
        "eventTime": format!("{now:.6}"),
        "reportingController": "desiredconfig",
        "reportingInstance": "desiredconfig",
        "action": "Reconcile",
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "note": note,
        "regarding": {
            "apiVersion": names::API_VERSION, "kind": names::KIND,
            "namespace": id.namespace, "name": id.name, "uid": config.uid,
        },
    })
}
