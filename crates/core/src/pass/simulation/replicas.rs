//! Two replicas that share several clusters by Leases. Each cluster is a [`Run`] of its own, which takes steps only while a
//! replica believes that it may write there, and starts as after a crash whenever it has a new holder.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::{run::Run, tally::Seen};
use crate::plan::sharing::{
    ClusterKey, LEASE_DURATION, LeaseKey, LeaseState, LeaseWrite, RENEW_DEADLINE, Replica, ReplicaName, Step, Tenure,
};

pub const REPLICAS: usize = 2;
const TICK: Duration = Duration::from_millis(500);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
/// How long a write may be in flight.
const MARGIN: Duration = LEASE_DURATION.saturating_sub(RENEW_DEADLINE);

pub struct Fleet<'a> {
    /// The first has the trace and the tally.
    pub clusters: Vec<&'a mut Run>,
    pub processes: [Option<Process>; REPLICAS],
    pub has_faults: bool,
    pub now: Instant,
    pub leases: BTreeMap<LeaseKey, LeaseState>,
    /// Every change to a Lease. The version that it made is its position plus one.
    changes: Vec<(LeaseKey, Option<LeaseState>)>,
    /// The writes to Leases that are on their way, which may take any time.
    in_flight: Vec<(ReplicaName, LeaseKey, LeaseWrite)>,
    /// The names that are to be released after a missed deadline, and when.
    abandoned: Vec<(ReplicaName, Instant)>,
    /// For each cluster, who last left a pass unfinished there, and when.
    unfinished: BTreeMap<usize, (ReplicaName, Instant)>,
}

pub struct Process {
    pub name: ReplicaName,
    replica: Replica,
    changes_seen: usize,
    renewed_at: Option<Instant>,
    holds: BTreeMap<usize, Hold>,
    pub frozen_until: Instant,
    /// Its watch on Leases brings nothing until then, while its writes go through.
    pub blind_until: Instant,
}

struct Hold {
    deadline: Instant,
    is_draining: bool,
    is_in_pass: bool,
}

impl Hold {
    fn may_write(&self, now: Instant) -> bool {
        now < self.deadline && (self.is_in_pass || !self.is_draining)
    }
}

fn number_of(cluster: &ClusterKey) -> usize {
    cluster.parse().unwrap()
}

impl<'a> Fleet<'a> {
    pub fn new(clusters: Vec<&'a mut Run>) -> Self {
        Self {
            clusters,
            processes: Default::default(),
            has_faults: false,
            now: Instant::now(),
            leases: BTreeMap::new(),
            changes: Vec::new(),
            in_flight: Vec::new(),
            abandoned: Vec::new(),
            unfinished: BTreeMap::new(),
        }
    }

    pub fn note(&self, seen: Seen, what: String) {
        let mut world = self.clusters[0].world();
        world.tally.note(seen);
        world.say(|_| what);
    }

    /// Starts a replica in this place. One that was there is killed.
    pub fn start(&mut self, place: usize) {
        let name: ReplicaName = format!("r{}", self.clusters[0].world().next_serial()).into();
        let mut replica = Replica::new(name.clone());
        replica.observe_all(self.leases.clone(), self.now);
        let (changes_seen, now) = (self.changes.len(), self.now);
        let holds = BTreeMap::new();
        self.processes[place] =
            Some(Process { name, replica, changes_seen, renewed_at: None, holds, frozen_until: now, blind_until: now });
    }

    /// Lets the replica end its passes and release its Lease.
    pub fn stop(&mut self, place: usize) {
        let Some(mut process) = self.processes[place].take() else { return };
        process.holds.values_mut().for_each(|hold| hold.is_draining = true);
        while process.holds.values().any(|hold| hold.may_write(self.now)) {
            self.work(&mut process);
        }
        let has_been_cut_off = process.holds.values().any(|hold| hold.is_in_pass);
        self.abandoned.push((process.name, if has_been_cut_off { self.now + MARGIN } else { self.now }));
    }

    /// Returns the clusters that the replica works on.
    pub fn held_by(&self, place: usize) -> Vec<usize> {
        let holds = self.processes[place].iter().flat_map(|process| &process.holds);
        holds.filter(|(_, hold)| !hold.is_draining && hold.may_write(self.now)).map(|(cluster, _)| *cluster).collect()
    }

    pub fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while self.now < end {
            self.now += TICK;
            self.land_writes();
            for place in 0..REPLICAS {
                let now = self.now;
                let Some(mut process) = self.processes[place].take_if(|it| it.frozen_until <= now) else { continue };
                if self.take_part(&mut process) {
                    self.work(&mut process);
                    self.processes[place] = Some(process);
                } else {
                    self.note(Seen::MissedRenewal, format!("replica {} gives up its clusters", process.name));
                    self.abandoned.push((process.name, now + MARGIN));
                    self.start(place);
                }
            }
        }
    }

    pub fn store(&mut self, key: LeaseKey, holder: Option<Option<ReplicaName>>) -> u64 {
        let version = self.changes.len() as u64 + 1;
        let state = holder.map(|holder| LeaseState { version, holder });
        match &state {
            Some(state) => self.leases.insert(key.clone(), state.clone()),
            None => self.leases.remove(&key),
        };
        self.changes.push((key, state));
        version
    }

    fn holds_own_lease(&self, name: &ReplicaName) -> bool {
        self.leases.get(&LeaseKey::Replica(name.clone())).is_some_and(|lease| lease.holder.is_some())
    }

    fn is_delayed(&self, odds: u32) -> bool {
        self.has_faults && self.clusters[0].one_in(odds)
    }

    fn land_writes(&mut self) {
        for (name, key, write) in std::mem::take(&mut self.in_flight) {
            if self.is_delayed(2) {
                self.in_flight.push((name, key, write));
                continue;
            }
            let (expected, result) = match write {
                LeaseWrite::Create => (None, Some(Some(name))),
                LeaseWrite::Claim(version) => (Some(version), Some(Some(name))),
                LeaseWrite::Release(version) => (Some(version), Some(None)),
                LeaseWrite::Delete(version) => (Some(version), None),
            };
            if self.leases.get(&key).map(|lease| lease.version) == expected {
                self.clusters[0].world().say(|_| format!("the Lease of {key:?} is now {result:?}"));
                self.store(key, result);
            }
        }
        let now = self.now;
        for (name, _) in Vec::from_iter(self.abandoned.extract_if(.., |(_, at)| *at <= now)) {
            if self.holds_own_lease(&name) {
                self.store(LeaseKey::Replica(name), Some(None));
            }
        }
    }

    /// Does what the operator's loop does with the Leases. Returns whether the replica may keep its name.
    fn take_part(&mut self, process: &mut Process) -> bool {
        let now = self.now;
        let Process { name, replica, holds, .. } = process;
        let may_renew = match process.renewed_at {
            Some(at) => now >= at + RENEW_INTERVAL && self.holds_own_lease(name),
            None => true,
        };
        if may_renew && !self.is_delayed(3) {
            process.renewed_at = Some(now);
            replica.note_renewal(self.store(LeaseKey::Replica(name.clone()), Some(Some(name.clone()))), now);
        }
        while process.blind_until <= now && process.changes_seen < self.changes.len() && !self.is_delayed(4) {
            let (key, state) = self.changes[process.changes_seen].clone();
            replica.observe(key, state, now);
            process.changes_seen += 1;
        }
        let deadline = match replica.tenure(now) {
            Tenure::Joining => return true,
            Tenure::Lost => return false,
            Tenure::Until(deadline) => deadline,
        };
        holds.values_mut().filter(|hold| !hold.is_draining).for_each(|hold| hold.deadline = deadline);

        let wanted: BTreeSet<ClusterKey> = (0..self.clusters.len()).map(|number| number.to_string().into()).collect();
        let is_busy = |hold: &Hold| hold.is_in_pass && now < hold.deadline + MARGIN;
        for step in replica.decide(&wanted, |cluster| holds.get(&number_of(cluster)).is_some_and(is_busy), now) {
            match step {
                Step::Start(cluster) => {
                    self.clusters[0].world().say(|_| format!("replica {name} takes cluster {cluster}"));
                    self.clusters[number_of(&cluster)].crash();
                    holds.insert(number_of(&cluster), Hold { deadline, is_draining: false, is_in_pass: false });
                }
                Step::Drain(cluster) => {
                    self.note(Seen::ClusterGivenUp, format!("replica {name} gives up cluster {cluster}"));
                    holds.entry(number_of(&cluster)).and_modify(|hold| hold.is_draining = true);
                }
                Step::Abort(cluster) => drop(holds.remove(&number_of(&cluster))),
                Step::Write(key, write) => self.in_flight.push((name.clone(), key, write)),
            }
        }
        true
    }

    /// Takes a few steps in each cluster that the replica believes it may write to.
    fn work(&mut self, process: &mut Process) {
        let now = self.now;
        for (cluster, hold) in process.holds.iter_mut().filter(|(_, hold)| hold.may_write(now)) {
            let mut others = self.processes.iter().flatten().filter_map(|other| other.holds.get(cluster));
            assert!(!others.any(|other| other.may_write(now)), "two replicas may write to cluster {cluster}");
            if let Some((last, at)) = self.unfinished.remove(cluster).filter(|(last, _)| *last != process.name) {
                assert!(now >= at + MARGIN, "a write of replica {last} to cluster {cluster} may still be in flight");
                self.note(Seen::PassCutOff, format!("replica {last} was in a pass on cluster {cluster}"));
            }
            let run = &mut *self.clusters[*cluster];
            match (hold.is_draining, self.has_faults) {
                (true, _) => run.continue_passes(),
                (false, true) => run.stumble(12),
                (false, false) => run.wait(TICK),
            }
            hold.is_in_pass = run.is_in_pass();
            if hold.is_in_pass {
                self.unfinished.insert(*cluster, (process.name.clone(), now));
            }
        }
    }
}
