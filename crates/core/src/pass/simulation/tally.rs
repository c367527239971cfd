//! Counts what the runs have met, since runs in which nothing happens would pass every check.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seen {
    Approval,
    AutomaticRollback,
    BrokenConfigWatch,
    ChildDeleted,
    ClusterGivenUp,
    Crash,
    CorrectionWhileWaiting,
    CrdDeleted,
    CrdSpared,
    DeadlineExceeded,
    Delete,
    FailedRender,
    Halt,
    Handover,
    HeldForRollout,
    HookRun,
    LateWrite,
    LostStatus,
    MissedRenewal,
    OrphaningDelete,
    Outage,
    PassCutOff,
    Refusal,
    Rename,
    ReplicaKilled,
    RequestedRollback,
    StaleApproval,
    StaleConfig,
    StaleRead,
    SwapUndoneMidway,
    Terminating,
}

#[derive(Debug, Default)]
pub struct Tally(BTreeMap<Seen, u64>);

impl Tally {
    pub fn note(&mut self, seen: Seen) {
        *self.0.entry(seen).or_default() += 1;
    }

    pub fn has(&self, seen: Seen) -> bool {
        self.0.contains_key(&seen)
    }

    /// Counts one run, once for each thing that it has met.
    pub fn add_run(&mut self, run: &Self) {
        run.0.keys().for_each(|seen| self.note(*seen));
    }

    pub fn count(&self, seen: Seen) -> u64 {
        self.0.get(&seen).copied().unwrap_or_default()
    }
}
