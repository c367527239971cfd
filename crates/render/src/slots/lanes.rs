//! Slots for work that waits for a remote, so that the remotes which hang cannot hold them all.
//!
//! Work begins in the prompt lane, and moves to the slow lane once it is overdue. If there is no room, it stays until its
//! slot is wanted. It is then cancelled, and begins again in the slow lane. Work that hung the last time begins there.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    pin::pin,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::Slots;

/// Work is overdue after twice as long as it took the last time, within these bounds.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PATIENCE: Duration = Duration::from_secs(5);
const MAX_RECORDS: usize = 10_000;

pub struct Lanes {
    prompt: Slots,
    slow: Slots,
    /// How each piece of work last went, by its hash. Work that was quick has no entry.
    records: Mutex<HashMap<u64, Record>>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
enum Record {
    Took(Duration),
    Hung,
}

impl Lanes {
    pub fn new(slots_per_lane: usize) -> Self {
        let (prompt, slow) = (Slots::new(slots_per_lane), Slots::new(slots_per_lane));
        Self { prompt, slow, records: Mutex::default(), hasher: RandomState::new() }
    }

    /// Runs the work in one of the tenant's slots. `identity` is the same whenever this work is repeated.
    pub async fn run<T, E, F>(&self, tenant: &str, identity: impl Hash, begin: impl Fn() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let key = self.hasher.hash_one(identity);
        let record = self.records.lock().get(&key).copied();
        let mut slow_slot = pin!(self.slow.acquire(tenant));
        if let Record::Took(took) = record.unwrap_or(Record::Took(Duration::ZERO)) {
            let prompt_slot = self.prompt.acquire(tenant).await;
            let mut work = Box::pin(self.recorded(key, begin()));
            if let Ok(result) = timeout((took * 2).clamp(SHORTEST_PATIENCE, LONGEST_PATIENCE), &mut work).await {
                return result;
            }
            tokio::select! {
                biased;
                result = &mut work => return result,
                _slot = &mut slow_slot => {
                    drop(prompt_slot);
                    return work.await;
                }
                () = self.prompt.contended() => {}
            }
        }
        let _slot = slow_slot.await;
        Box::pin(self.recorded(key, begin())).await
    }

    async fn recorded<T, E>(&self, key: u64, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let began_at = Instant::now();
        let result = work.await;
        let took = began_at.elapsed();
        let mut records = self.records.lock();
        if records.len() >= MAX_RECORDS {
            records.clear();
        }
        if result.is_err() && took >= LONGEST_PATIENCE {
            records.insert(key, Record::Hung);
        } else if took * 2 > SHORTEST_PATIENCE {
            records.insert(key, Record::Took(took));
        } else {
            records.remove(&key);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::{
        future::pending,
        sync::atomic::{AtomicUsize, Ordering::Relaxed},
    };

    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn work_that_hangs_makes_way_and_stays_within_both_lanes() {
        let (lanes, begun) = (Lanes::new(4), AtomicUsize::new(0));
        lanes.records.lock().extend((4..40).map(|id| (lanes.hasher.hash_one(id), Record::Hung)));
        let hang = || {
            begun.fetch_add(1, Relaxed);
            pending::<Result<(), ()>>()
        };
        let hanging = join_all((0..40).map(|id| lanes.run("tenant", id, hang)));
        let healthy = lanes.run("tenant", 40, || async { Ok::<_, ()>(begun.load(Relaxed)) });
        tokio::select! {
            biased;
            _ = hanging => unreachable!(),
            // The four new ones have each had a turn, and two of those that are known to hang hold the slow lane.
            begun_before = timeout(Duration::from_secs(20), healthy) => assert_eq!(begun_before, Ok(Ok(6))),
        }
    }
}
