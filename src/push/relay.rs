//! Passes a push on to the other replicas, through an annotation on a Lease that all of them watch.
//!
//! Each write replaces the last, so the annotation stays small, and writers need no lock. A watch delivers every write. A
//! replica whose watch had to list again, and finds a write that it has not seen, can't tell what it has missed, and polls
//! all its Git remotes. Nothing here depends on which replica leads, or on how many of them poll.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use kube::api::{ObjectMeta, Patch, PatchParams};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use super::repository::{self, RepositoryId};
use crate::{
    cluster::{
        ApiError, Client, Metadata, Request, Resource,
        watch::{Sink, Watch},
    },
    source::Remotes,
};

const ANNOTATION: &str = "desiredconfig.dev/pushed";
/// This many pushes may wait for a write, and one write carries at most as many.
const QUEUE_LENGTH: usize = 128;
/// Pushes that come within this time of a write share the next one.
const WRITE_SPACING: Duration = Duration::from_millis(200);
/// Gitea waits five seconds for an answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);
const WRITE_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(15))
    .without_max_times();

/// The value of the annotation.
#[derive(Deserialize, Serialize)]
struct Announcement {
    /// A random number for the process that wrote it.
    sender: u64,
    /// It makes each write differ from the sender's last.
    sequence: u64,
    repositories: Vec<RepositoryId>,
}

struct QueuedPush {
    repositories: Vec<RepositoryId>,
    written: oneshot::Sender<()>,
}

pub struct Relay(mpsc::Sender<QueuedPush>);

impl Relay {
    /// Follows the Lease `{election_lease}-pushes`, which the first push creates.
    pub fn start(
        client: &Client,
        namespace: &str,
        election_lease: &str,
        watch_timeout: Duration,
        remotes: Arc<Remotes>,
    ) -> Self {
        let (name, sender) = (format!("{election_lease}-pushes"), fastrand::u64(..));
        let sink = Arc::new(LeaseSink { name: name.clone(), own_sender: sender, remotes, seen: Mutex::default() });
        let (client, namespace) = (client.clone(), namespace.to_owned());
        let writer = Writer { client: client.clone(), namespace: namespace.clone(), name, sender };
        tokio::spawn(Watch { client, resource: leases(), namespace, timeout: watch_timeout, sink }.run());
        let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(writer.run(queued));
        Self(queue)
    }

    /// Returns whether the API server has the push. If it only took too long, the write is still tried afterwards.
    pub(super) async fn announce(&self, repositories: Vec<RepositoryId>) -> bool {
        let (written, is_written) = oneshot::channel();
        self.0.try_send(QueuedPush { repositories, written }).is_ok()
            && matches!(timeout(ANSWER_TIMEOUT, is_written).await, Ok(Ok(())))
    }
}

fn leases() -> Arc<Resource> {
    Resource::known("coordination.k8s.io/v1", "Lease", "leases", true)
}

struct Writer {
    client: Client,
    namespace: String,
    name: String,
    sender: u64,
}

impl Writer {
    async fn run(self, mut queued: mpsc::Receiver<QueuedPush>) {
        let mut batch = Vec::new();
        for sequence in 0.. {
            if queued.recv_many(&mut batch, QUEUE_LENGTH).await == 0 {
                return;
            }
            let repositories: BTreeSet<_> = batch.iter().flat_map(|push| push.repositories.iter().copied()).collect();
            let announcement =
                Announcement { sender: self.sender, sequence, repositories: Vec::from_iter(repositories) };
            let mut pauses = WRITE_BACKOFF.build();
            while let Err(error) = self.write(&announcement).await {
                tracing::warn!(%error, "cannot pass a push on through Lease {}/{}; still trying", self.namespace, self.name);
                sleep(pauses.next().unwrap_or_default()).await;
            }
            for push in batch.drain(..) {
                // The sender may have stopped waiting.
                let _ = push.written.send(());
            }
            sleep(WRITE_SPACING).await;
        }
    }

    async fn write(&self, announcement: &Announcement) -> Result<(), ApiError> {
        let resource = leases();
        let metadata = json!({"name": self.name, "annotations": {ANNOTATION: json!(announcement).to_string()}});
        let lease = json!({"apiVersion": resource.api_version, "kind": "Lease", "metadata": metadata});
        let params = PatchParams::apply("desiredconfig").force();
        let request = resource.within(&self.namespace).patch(&self.name, &params, &Patch::Apply(lease));
        self.client.send(Request::new("patch", request)).await.map(drop)
    }
}

struct LeaseSink {
    name: String,
    own_sender: u64,
    remotes: Arc<Remotes>,
    seen: Mutex<Seen>,
}

/// What a replica knows of the annotation.
#[derive(Default)]
struct Seen {
    is_listing: bool,
    last_value: Option<String>,
}

#[derive(Debug, PartialEq)]
enum Pushed {
    Nothing,
    Repositories(Vec<RepositoryId>),
    Unknown,
}

impl Seen {
    /// Notes the annotation's value, and returns what has been pushed since the last one.
    fn observe(&mut self, value: &str, own_sender: u64) -> Pushed {
        if self.last_value.replace(value.to_owned()).as_deref() == Some(value) {
            return Pushed::Nothing;
        }
        match serde_json::from_str::<Announcement>(value) {
            Ok(_) if self.is_listing => Pushed::Unknown,
            // The receiver has had its own remotes polled.
            Ok(announcement) if announcement.sender == own_sender => Pushed::Nothing,
            Ok(announcement) => Pushed::Repositories(announcement.repositories),
            Err(_) => Pushed::Unknown,
        }
    }
}

impl Sink for LeaseSink {
    const METADATA_ONLY: bool = true;

    fn list_started(&self) {
        self.seen.lock().is_listing = true;
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        #[derive(Deserialize)]
        struct Lease {
            metadata: ObjectMeta,
        }
        if metadata.name != self.name {
            return;
        }
        let annotations = serde_json::from_str(object.get()).ok().and_then(|lease: Lease| lease.metadata.annotations);
        let Some(value) = annotations.as_ref().and_then(|annotations| annotations.get(ANNOTATION)) else { return };
        let pushed = self.seen.lock().observe(value, self.own_sender);
        match pushed {
            Pushed::Nothing => {}
            Pushed::Repositories(repositories) => repository::poll(&self.remotes, &repositories),
            Pushed::Unknown => repository::poll_all(&self.remotes),
        }
    }

    fn list_finished(&self) {
        self.seen.lock().is_listing = false;
    }

    fn delete(&self, _: &Metadata, _: &RawValue) {}

    fn down(&self, _: &ApiError) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_polls_for_each_write_of_another_and_everything_after_a_gap() {
        let id = RepositoryId::of_url("https://example.com/shop").unwrap();
        let value = |sender, sequence| json!(Announcement { sender, sequence, repositories: vec![id] }).to_string();
        let (own, other, mut seen) = (1, u64::MAX, Seen::default());
        for (what, is_listing, value, expected) in [
            ("a push", false, value(other, 0), Pushed::Repositories(vec![id])),
            ("another to the same repository", false, value(other, 1), Pushed::Repositories(vec![id])),
            ("a list with nothing new", true, value(other, 1), Pushed::Nothing),
            ("its own write", false, value(own, 0), Pushed::Nothing),
            ("a list in which its own write may hide another", true, value(own, 1), Pushed::Unknown),
            ("a form that it can't read", false, "2".to_owned(), Pushed::Unknown),
        ] {
            seen.is_listing = is_listing;
            assert_eq!(seen.observe(&value, own), expected, "{what}");
        }
    }
}
