//! Logs Events, and sends them on the side, so that no pass waits for them.
//!
//! kube's `Recorder` folds Events of one reason into a series that keeps the first note, which would hide what changed.

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::config::Config;
use crate::{
    api::names,
    cluster::{Client, Request, Resource},
    plan::{budget::cut_message, events::Event},
};

/// Past this backlog, Events are dropped. The log has them all.
const BACKLOG: usize = 10_000;

enum Message {
    Send { url: String, body: String },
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
                    Message::Send { url, body } => {
                        if let Err(error) =
                            client.send(Request::new("create", url).body("application/json", body)).await
                        {
                            tracing::debug!(%error, "cannot record an Event");
                        }
                    }
                }
            }
        });
        Self(sender)
    }

    pub fn publish(&self, config: &Config, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.publish_in(&config.id().namespace, config, &event));
    }

    pub fn publish_in(&self, namespace: &str, config: &Config, event: &Event) {
        let (reason, note) = (&event.reason, cut_message(&event.note));
        match event.warning {
            true => tracing::warn!(reason, "{note}"),
            false => tracing::info!(reason, "{note}"),
        }
        let url = Resource::known("events.k8s.io/v1", "Event", "events", true).collection_url(namespace);
        let _ = self.0.try_send(Message::Send { url, body: body(config, event, &note).to_string() });
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if self.0.send(Message::Flush(done)).await.is_ok() {
            let _ = flushed.await;
        }
    }
}

fn body(config: &Config, event: &Event, note: &str) -> Value {
    let (id, now) = (config.id(), jiff::Timestamp::now());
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
            "namespace": id.namespace, "name": id.name, "uid": config.claimant.uid,
        },
    })
}
