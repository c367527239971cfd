//! What one replica knows of the Leases, and what it does next.
//!
//! A replica works on a cluster only while it sees its own name in that cluster's Lease, and only until [`RENEW_DEADLINE`]
//! after it *sent* the last renewal of its own Lease that it has seen come back. A cluster is free once its Lease or its
//! holder's Lease is released. A replica releases its own when it has stopped writing. The others release it for that
//! replica when it has not changed for [`LEASE_DURATION`], after which no renewal succeeds. Every such write names the
//! version that it was decided on, so an outdated view can delay a move, and cannot cause a wrong one.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use super::assign::assign;

pub const LEASE_DURATION: Duration = Duration::from_secs(15);
/// The difference to [`LEASE_DURATION`] allows for writes in flight, and for clocks that run at unequal rates.
pub const RENEW_DEADLINE: Duration = Duration::from_secs(10);

/// A cluster's identity, as `status.cluster` has it.
pub type ClusterKey = Arc<str>;
/// A replica that has missed its deadline never uses its name again.
pub type ReplicaName = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LeaseKey {
    Replica(ReplicaName),
    Cluster(ClusterKey),
}

#[derive(Clone, Debug, PartialEq)]
pub struct LeaseState {
    pub version: u64,
    /// It is `None` for a Lease that is released.
    pub holder: Option<ReplicaName>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Begin to work on the cluster, as after a restart.
    Start(ClusterKey),
    /// Let the passes that are under way end, and begin no other.
    Drain(ClusterKey),
    /// Stop at once, because the Lease is no longer this replica's.
    Abort(ClusterKey),
    Write(LeaseKey, LeaseWrite),
}

/// Each write must fail unless the Lease still has this version. It is asked for again until its result is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseWrite {
    Create,
    Claim(u64),
    Release(u64),
    Delete(u64),
}

/// Whether a replica may write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tenure {
    /// It has yet to see its own Lease.
    Joining,
    Until(Instant),
    /// It has missed its deadline, or its Lease was taken from it. It must stop, and begin again under another name.
    Lost,
}

struct Seen {
    state: LeaseState,
    /// When this replica saw the last change.
    since: Instant,
    /// The holder of a deleted Lease may not know yet, so its claim is remembered for a while.
    is_deleted: bool,
}

enum Work {
    Running,
    /// The replica never takes up again a claim that it has begun to release, since the release may be on its way.
    GivenUp {
        version: u64,
    },
}

pub struct Replica {
    name: ReplicaName,
    leases: BTreeMap<LeaseKey, Seen>,
    work: BTreeMap<ClusterKey, Work>,
    /// It is `None` until the replica has created its Lease.
    deadline: Option<Instant>,
    /// The versions that renewals have made and the watch has yet to bring, with the time at which each was sent.
    unseen_renewals: VecDeque<(u64, Instant)>,
    has_joined: bool,
}

impl Replica {
    pub fn new(name: ReplicaName) -> Self {
        Self {
            name,
            leases: BTreeMap::new(),
            work: BTreeMap::new(),
            deadline: None,
            unseen_renewals: VecDeque::new(),
            has_joined: false,
        }
    }

    /// Notes a change to a Lease. `None` means that it was deleted. Changes must come in the server's order.
    pub fn observe(&mut self, key: LeaseKey, state: Option<LeaseState>, now: Instant) {
        match (state, self.leases.get_mut(&key)) {
            (Some(state), Some(seen)) if seen.state == state && !seen.is_deleted => {}
            (Some(state), _) => drop(self.leases.insert(key, Seen { state, since: now, is_deleted: false })),
            (None, Some(seen)) if !seen.is_deleted => (seen.is_deleted, seen.since) = (true, now),
            (None, _) => {}
        }
    }

    /// Notes all the Leases that exist.
    pub fn observe_all(&mut self, leases: BTreeMap<LeaseKey, LeaseState>, now: Instant) {
        let gone: Vec<_> = self.leases.keys().filter(|key| !leases.contains_key(key)).cloned().collect();
        for key in gone {
            self.observe(key, None, now);
        }
        for (key, state) in leases {
            self.observe(key, Some(state), now);
        }
    }

    /// Notes that the server has created or renewed the replica's own Lease, in this version.
    pub fn note_renewal(&mut self, version: u64, sent_at: Instant) {
        self.deadline.get_or_insert(sent_at + RENEW_DEADLINE);
        self.unseen_renewals.push_back((version, sent_at));
    }

    /// A renewal counts only once the watch has brought it, which shows that no earlier change to a Lease has been missed.
    pub fn tenure(&mut self, now: Instant) -> Tenure {
        let Some(deadline) = &mut self.deadline else { return Tenure::Joining };
        let own = self.leases.get(&LeaseKey::Replica(self.name.clone()));
        let own = own.filter(|seen| !seen.is_deleted && seen.state.holder.as_ref() == Some(&self.name));
        let version = match own {
            _ if now >= *deadline => return Tenure::Lost,
            None if self.has_joined => return Tenure::Lost,
            None => return Tenure::Joining,
            Some(seen) => seen.state.version,
        };
        self.has_joined = true;
        while let Some((renewed, sent_at)) = self.unseen_renewals.front().copied()
            && renewed <= version
        {
            self.unseen_renewals.pop_front();
            *deadline = sent_at + RENEW_DEADLINE;
        }
        Tenure::Until(*deadline)
    }

    /// Returns the replica that may be writing to the cluster.
    pub fn holder(&self, cluster: &ClusterKey, now: Instant) -> Option<&ReplicaName> {
        let is_recent = |seen: &Seen| now < seen.since + LEASE_DURATION;
        let claim = self.leases.get(&LeaseKey::Cluster(cluster.clone()))?;
        let holder = claim.state.holder.as_ref()?;
        if claim.is_deleted && (*holder == self.name || !is_recent(claim)) {
            return None;
        }
        let is_held = match self.leases.get(&LeaseKey::Replica(holder.clone())) {
            Some(own) if own.state.holder.is_none() => false,
            Some(own) => !own.is_deleted || is_recent(own) || is_recent(claim),
            None => is_recent(claim),
        };
        is_held.then_some(holder)
    }

    /// Returns what to do now, within the replica's tenure. `wanted` has the clusters that have configs. `is_busy` says whether a pass is under way.
    pub fn decide(
        &mut self,
        wanted: &BTreeSet<ClusterKey>,
        is_busy: impl Fn(&ClusterKey) -> bool,
        now: Instant,
    ) -> Vec<Step> {
        self.leases.retain(|_, seen| !seen.is_deleted || now < seen.since + LEASE_DURATION);
        let mut steps = Vec::new();
        let mut members = BTreeSet::new();
        let mut clusters: BTreeSet<_> = wanted.iter().chain(self.work.keys()).cloned().collect();
        let named: BTreeSet<_> = self.cluster_leases().filter_map(|seen| seen.state.holder.as_ref()).collect();
        for (key, seen) in self.leases.iter().filter(|(_, seen)| !seen.is_deleted) {
            let write = |write: fn(u64) -> LeaseWrite| Step::Write(key.clone(), write(seen.state.version));
            match key {
                LeaseKey::Cluster(cluster) => drop(clusters.insert(cluster.clone())),
                // A released Lease stays for as long as it shows that a cluster is free.
                LeaseKey::Replica(name) if seen.state.holder.is_none() => {
                    steps.extend((!named.contains(name)).then(|| write(LeaseWrite::Delete)));
                }
                LeaseKey::Replica(name) => {
                    members.insert(name.clone());
                    let has_expired = *name != self.name && now >= seen.since + LEASE_DURATION;
                    steps.extend(has_expired.then(|| write(LeaseWrite::Release)));
                }
            }
        }
        let holders = wanted.iter().map(|cluster| (cluster.clone(), self.holder(cluster, now).cloned())).collect();
        let assigned = assign(&holders, &members);
        for cluster in clusters {
            let is_own = assigned.get(&cluster) == Some(&self.name);
            steps.extend(self.next_step(&cluster, wanted.contains(&cluster), is_own, is_busy(&cluster), now));
        }
        steps
    }

    fn cluster_leases(&self) -> impl Iterator<Item = &Seen> {
        let existing = self.leases.iter().filter(|(key, seen)| matches!(key, LeaseKey::Cluster(_)) && !seen.is_deleted);
        existing.map(|(_, seen)| seen)
    }

    fn next_step(
        &mut self,
        cluster: &ClusterKey,
        is_wanted: bool,
        is_assigned: bool,
        is_busy: bool,
        now: Instant,
    ) -> Option<Step> {
        let key = LeaseKey::Cluster(cluster.clone());
        let version = self.leases.get(&key).filter(|seen| !seen.is_deleted).map(|seen| seen.state.version);
        let holder = self.holder(cluster, now).cloned();
        let Some(version) = version.filter(|_| holder.as_ref() == Some(&self.name)) else {
            if self.work.remove(cluster).is_some() {
                return Some(Step::Abort(cluster.clone()));
            }
            let write = match version {
                _ if holder.is_some() => return None,
                None if is_assigned => LeaseWrite::Create,
                Some(version) if is_assigned => LeaseWrite::Claim(version),
                Some(version) if !is_wanted => LeaseWrite::Delete(version),
                _ => return None,
            };
            return Some(Step::Write(key, write));
        };
        match self.work.get(cluster) {
            Some(Work::Running) if is_assigned => None,
            Some(Work::GivenUp { version: given_up }) if *given_up == version => {
                (!is_busy).then_some(Step::Write(key, LeaseWrite::Release(version)))
            }
            _ if is_assigned => {
                self.work.insert(cluster.clone(), Work::Running);
                Some(Step::Start(cluster.clone()))
            }
            _ => {
                self.work.insert(cluster.clone(), Work::GivenUp { version });
                Some(Step::Drain(cluster.clone()))
            }
        }
    }
}
