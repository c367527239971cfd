//! The workers of one cluster in one lane, and the configs that wait for them.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{model::ConfigId, status::FairQueue};

/// How many configs of one namespace start in a row. Those that start together share their access reviews.
pub const CONFIGS_PER_TURN: usize = 16;

pub struct WorkerPool {
    busy: usize,
    /// How many passes each namespace has under way. A namespace with none has no entry.
    busy_by_namespace: HashMap<Arc<str>, usize>,
    pub waiting: FairQueue<ConfigId>,
}

impl Default for WorkerPool {
    fn default() -> Self {
        Self { busy: 0, busy_by_namespace: HashMap::new(), waiting: FairQueue::new(CONFIGS_PER_TURN) }
    }
}

impl WorkerPool {
    /// Gives one of `size` workers to the next config that may have one.
    pub fn start(&mut self, size: usize) -> Option<ConfigId> {
        let free = size.saturating_sub(self.busy);
        if free == 0 {
            return None;
        }
        let reserved = size.div_ceil(4);
        let id = self.waiting.pop(|namespace| free > reserved || !self.busy_by_namespace.contains_key(namespace))?;
        *self.busy_by_namespace.entry(id.namespace.clone()).or_default() += 1;
        self.busy += 1;
        Some(id)
    }

    pub fn finish(&mut self, id: &ConfigId) {
        self.busy -= 1;
        match self.busy_by_namespace.get_mut(&id.namespace) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                self.busy_by_namespace.remove(&id.namespace);
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.busy == 0 && self.waiting.is_empty()
    }
}
