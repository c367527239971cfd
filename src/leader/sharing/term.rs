//! One replica's part in the sharing under one name, from creating its Lease until it misses a deadline or leaves.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::plan::sharing::{
    ClusterKey, LEASE_DURATION, LeaseKey, LeaseWrite, Note, RENEW_DEADLINE, ReplicaName, Step, Tenure,
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{sync::watch, task::AbortHandle, time::sleep};
use tracing::{info, warn};

use super::{
    Work,
    leases::{Leases, new_replica_name},
    view::View,
};
use crate::{
    leader::{RENEW_INTERVAL, RETRY_INTERVAL, lease_lock::LeaseError},
    telemetry::metrics::METRICS,
};

/// How often the replica looks at the time, its passes and its note.
const TICK: Duration = Duration::from_millis(250);
const WRITE_CONCURRENCY: usize = 8;
/// With no cluster left, a replica stays long enough to remove the Leases of those that have died.
const IDLE_TIMEOUT: Duration = Duration::from_secs(LEASE_DURATION.as_secs() + 2);

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// The replica has missed its deadline, or its Lease was taken from it.
    Lost,
    /// No config names another cluster any more.
    Idle,
}

/// A cluster that this replica works on, or has yet to release.
struct Hold {
    deadline: watch::Sender<Instant>,
    /// The deadline of a cluster that is moving away is not extended, which limits the wait for its passes.
    is_draining: bool,
}

impl Hold {
    /// A pass that was cut off at the deadline may have a write in flight.
    fn is_busy(&self, now: Instant) -> bool {
        let deadline = *self.deadline.borrow();
        self.deadline.receiver_count() > 0 || (deadline..deadline + (LEASE_DURATION - RENEW_DEADLINE)).contains(&now)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.deadline.send_modify(|deadline| *deadline = Instant::now().min(*deadline));
    }
}

enum Reply {
    Renewal { sent_at: Instant, result: Result<u64, LeaseError> },
    Write(LeaseKey, Result<(), LeaseError>),
}

pub struct Term<'a> {
    leases: &'a Leases,
    work: &'a dyn Work,
    name: ReplicaName,
    view: Arc<View>,
    watch: AbortHandle,
    has_own_lease: bool,
    /// When the last renewal was sent, and when the next is due. It is `None` while one is under way.
    renewal: Option<(Instant, Instant)>,
    sent_note: Note,
    holds: HashMap<ClusterKey, Hold>,
    requests: FuturesUnordered<BoxFuture<'a, Reply>>,
    /// The last write to each Lease, and when it was answered. It is not repeated while its result may be on the way.
    written: HashMap<LeaseKey, (LeaseWrite, Option<Instant>)>,
    last_warning: String,
}

impl<'a> Term<'a> {
    pub fn new(leases: &'a Leases, work: &'a dyn Work) -> Self {
        let (name, now) = (new_replica_name(), Instant::now());
        let view = Arc::new(View::new(leases.clone(), name.clone()));
        Self {
            watch: tokio::spawn(leases.watch(view.clone()).run()).abort_handle(),
            leases,
            work,
            name,
            view,
            has_own_lease: false,
            renewal: Some((now, now)),
            sent_note: Note::default(),
            holds: HashMap::new(),
            requests: FuturesUnordered::new(),
            written: HashMap::new(),
            last_warning: String::new(),
        }
    }

    /// This method is cancel-safe.
    pub async fn run(&mut self) -> End {
        let clusters = self.work.clusters();
        let mut last_needed_at = Instant::now();
        loop {
            let (wanted, now) = (clusters.borrow().clone(), Instant::now());
            if !wanted.is_empty() || !self.holds.is_empty() {
                last_needed_at = now;
            } else if now >= last_needed_at + IDLE_TIMEOUT {
                return End::Idle;
            }
            let tenure = self.view.seen.lock().replica.tenure(now);
            match tenure {
                Tenure::Joining => {}
                Tenure::Until(deadline) => self.take_steps(&wanted, deadline, now),
                Tenure::Lost => {
                    warn!(
                        replica = &*self.name,
                        "this replica's Lease was not renewed in time, so it gives up its clusters"
                    );
                    return End::Lost;
                }
            }
            self.renew_if_due(now);
            self.set_metrics(&wanted, now);
            tokio::select! {
                Some(reply) = self.requests.next() => self.note_reply(reply),
                () = self.view.changed.notified() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    /// Stops all work, and returns the name whose Lease may now be released.
    pub fn end(mut self) -> ReplicaName {
        self.watch.abort();
        self.holds.drain().for_each(|(cluster, _)| self.work.stop(&cluster));
        METRICS.clusters_held.set(0);
        METRICS.clusters_unheld.set(0);
        self.name
    }

    fn renew_if_due(&mut self, now: Instant) {
        let Some((last_sent_at, due_at)) = self.renewal else { return };
        let others: Vec<_> = {
            let seen = self.view.seen.lock();
            if !seen.is_listed {
                return;
            }
            seen.notes.iter().filter(|(name, _)| **name != self.name).map(|(_, note)| note.clone()).collect()
        };
        let note = self.work.exchange_notes(&Vec::from_iter(&others));
        if now < due_at && (note == self.sent_note || now < last_sent_at + TICK) {
            return;
        }
        self.renewal = None;
        self.sent_note = note.clone();
        let (leases, name, exists) = (self.leases, self.name.clone(), self.has_own_lease);
        let request = async move {
            let result = if exists { leases.renew(&name, &note).await } else { leases.join(&name, &note).await };
            Reply::Renewal { sent_at: now, result }
        };
        self.requests.push(request.boxed());
    }

    fn set_metrics(&self, wanted: &BTreeSet<ClusterKey>, now: Instant) {
        let seen = self.view.seen.lock();
        let unheld = wanted.iter().filter(|cluster| seen.replica.holder(cluster, now).is_none()).count();
        METRICS.clusters_unheld.set(i64::try_from(unheld).unwrap_or(i64::MAX));
        METRICS.clusters_held.set(i64::try_from(self.holds.len()).unwrap_or(i64::MAX));
    }

    fn take_steps(&mut self, wanted: &BTreeSet<ClusterKey>, deadline: Instant, now: Instant) {
        for hold in self.holds.values().filter(|hold| !hold.is_draining) {
            hold.deadline.send_if_modified(|last| std::mem::replace(last, deadline) != deadline);
        }
        let is_busy = |cluster: &ClusterKey| self.holds.get(cluster).is_some_and(|hold| hold.is_busy(now));
        let steps = self.view.seen.lock().replica.decide(wanted, is_busy, now);
        self.written.retain(|_, (_, answered_at)| answered_at.is_none_or(|at| now < at + RENEW_INTERVAL));
        for step in steps {
            match step {
                Step::Start(cluster) => {
                    info!(cluster = &*cluster, "taking a cluster");
                    let (sender, receiver) = watch::channel(deadline);
                    self.holds.insert(cluster.clone(), Hold { deadline: sender, is_draining: false });
                    self.work.start(&cluster, receiver);
                }
                Step::Drain(cluster) => {
                    let Some(hold) = self.holds.get_mut(&cluster) else { continue };
                    info!(cluster = &*cluster, "giving up a cluster");
                    hold.is_draining = true;
                    self.work.stop(&cluster);
                }
                Step::Abort(cluster) => {
                    if self.holds.remove(&cluster).is_some_and(|hold| !hold.is_draining) {
                        warn!(cluster = &*cluster, "the cluster's Lease was taken from this replica");
                        self.work.stop(&cluster);
                    }
                }
                Step::Write(key, write) => self.send(key, write),
            }
        }
    }

    fn send(&mut self, key: LeaseKey, write: LeaseWrite) {
        let is_pending =
            self.written.get(&key).is_some_and(|(last, answered_at)| *last == write || answered_at.is_none());
        if is_pending || self.requests.len() >= WRITE_CONCURRENCY {
            return;
        }
        self.written.insert(key.clone(), (write, None));
        let (leases, name) = (self.leases, self.name.clone());
        let request = async move {
            let result = leases.write(&name, &key, write).await;
            Reply::Write(key, result)
        };
        self.requests.push(request.boxed());
    }

    fn note_reply(&mut self, reply: Reply) {
        let now = Instant::now();
        let (key, error) = match reply {
            Reply::Renewal { sent_at, result: Ok(version) } => {
                if !std::mem::replace(&mut self.has_own_lease, true) {
                    info!(replica = &*self.name, "sharing the clusters");
                }
                self.renewal = Some((sent_at, sent_at + RENEW_INTERVAL));
                self.view.seen.lock().replica.note_renewal(version, sent_at);
                return;
            }
            Reply::Renewal { sent_at, result: Err(error) } => {
                let pause = if self.has_own_lease { RETRY_INTERVAL } else { RENEW_INTERVAL };
                self.renewal = Some((sent_at, now + pause));
                (LeaseKey::Replica(self.name.clone()), error)
            }
            Reply::Write(key, result) => {
                self.written.entry(key.clone()).and_modify(|(_, answered_at)| *answered_at = Some(now));
                let Err(error) = result else { return };
                (key, error)
            }
        };
        if error.to_string() != self.last_warning {
            warn!(%error, "cannot write Lease {}; still trying", self.leases.name_of(&key));
            self.last_warning = error.to_string();
        }
    }
}
