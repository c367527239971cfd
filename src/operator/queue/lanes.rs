//! The workers of one lane. Each cluster has its own, so a pass that hangs on one holds up no config of another.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
};

use desiredconfig_core::{
    model::{Config, ConfigId, TargetCluster},
    plan::sharing::ClusterKey,
    status::Ticket,
};

use super::pool::WorkerPool;

/// The other clusters that have work divide this many times the home cluster's workers among them.
const FLEET_FACTOR: usize = 4;
/// No cluster gets fewer workers than this, so that one namespace can't hold all of them.
const MIN_WORKERS: usize = 2;

/// Whose workers a config takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pool {
    Home,
    /// Those of the configs in this namespace whose cluster is not known yet.
    Unidentified(Arc<str>),
    Cluster(ClusterKey),
}

impl Pool {
    pub fn of(config: &Config) -> Self {
        match config.target() {
            TargetCluster::Home => Self::Home,
            TargetCluster::Unidentified => Self::Unidentified(config.id().namespace.clone()),
            TargetCluster::Other(cluster) => Self::Cluster(cluster.into()),
        }
    }
}

pub struct LaneWorkers {
    home_size: usize,
    /// A pool with nothing to do has no entry.
    pools: HashMap<Pool, WorkerPool>,
    /// The pools that may be able to start a pass, in the order of their turns.
    turns: VecDeque<Pool>,
    has_turn: HashSet<Pool>,
}

impl LaneWorkers {
    pub fn new(home_size: usize) -> Self {
        Self { home_size, pools: HashMap::new(), turns: VecDeque::new(), has_turn: HashSet::new() }
    }

    pub fn push(&mut self, pool: &Pool, id: &ConfigId) -> Ticket {
        self.give_turn(pool);
        self.pools.entry(pool.clone()).or_default().waiting.push(&id.namespace, id.clone())
    }

    pub fn remove(&mut self, pool: &Pool, id: &ConfigId, ticket: Ticket) {
        self.change(pool, |workers| workers.waiting.remove(&id.namespace, ticket));
    }

    /// Gives a worker to the next config that may have one.
    pub fn start(&mut self) -> Option<(Pool, ConfigId)> {
        while let Some(pool) = self.turns.pop_front() {
            self.has_turn.remove(&pool);
            let size = self.size_of(&pool);
            if let Some(id) = self.pools.get_mut(&pool).and_then(|workers| workers.start(size)) {
                self.give_turn(&pool);
                return Some((pool, id));
            }
        }
        None
    }

    pub fn finish(&mut self, pool: &Pool, id: &ConfigId) {
        self.change(pool, |workers| workers.finish(id));
        self.give_turn(pool);
    }

    pub fn has_waiting(&self, pool: &Pool) -> bool {
        self.pools.get(pool).is_some_and(|workers| !workers.waiting.is_empty())
    }

    /// A cluster's share does not depend on how many workers the others hold now, since those may never come back.
    fn size_of(&self, pool: &Pool) -> usize {
        if *pool == Pool::Home {
            return self.home_size;
        }
        (self.home_size * FLEET_FACTOR / self.pools.len().max(1)).max(MIN_WORKERS).min(self.home_size)
    }

    fn give_turn(&mut self, pool: &Pool) {
        if self.has_turn.insert(pool.clone()) {
            self.turns.push_back(pool.clone());
        }
    }

    fn change(&mut self, pool: &Pool, change: impl FnOnce(&mut WorkerPool)) {
        let Some(workers) = self.pools.get_mut(pool) else { return };
        change(workers);
        if workers.is_idle() {
            self.pools.remove(pool);
        }
    }
}
