//! Bounds on what parsing may build. The size of the text is no bound: aliases multiply it, and the seven bytes
//! `{a: 1},` take a hundred times that in memory.

use serde_json::Value;

/// serde_json stops at 128 levels, and a manifest must still parse inside a list of DesiredConfigs.
pub const MAX_DEPTH: usize = 100;
const MAX_MEMORY: usize = 512 << 20;
const MAX_ALIAS_MEMORY: usize = 32 << 20;

/// These two are estimates of memory, in bytes. A mapping allocates a whole B-tree node for its first entry.
pub const VALUE_COST: usize = 64;
pub const MAPPING_COST: usize = 640;

/// The limit that a text has exceeded.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Limit {
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("too many values: parsed, they would pass the limit of {} MiB of memory", MAX_MEMORY >> 20)]
    Memory,
    #[error("YAML aliases expand to more than the limit of {} MiB", MAX_ALIAS_MEMORY >> 20)]
    Aliases,
    #[error("far more objects than the limit of {0} for one config")]
    Documents(usize),
}

/// What parsing has used so far of its limits.
#[derive(Clone, Debug, Default)]
pub struct ParseBudget {
    memory: usize,
    alias_memory: usize,
    documents: usize,
    max_objects: Option<usize>,
}

impl ParseBudget {
    /// Returns a budget that gives up at twice this many documents. Only flattening tells the exact number of objects,
    /// since it skips some documents.
    pub fn for_objects(max_objects: usize) -> Self {
        Self { max_objects: Some(max_objects), ..Self::default() }
    }

    pub(super) fn spend(&mut self, cost: usize) -> Result<(), Limit> {
        self.memory = self.memory.saturating_add(cost);
        if self.memory > MAX_MEMORY { Err(Limit::Memory) } else { Ok(()) }
    }

    /// Pays for one more copy of an anchored value.
    pub(super) fn spend_on_copy(&mut self, value: &Value) -> Result<(), Limit> {
        let cost = memory_cost(value);
        self.alias_memory = self.alias_memory.saturating_add(cost);
        if self.alias_memory > MAX_ALIAS_MEMORY { Err(Limit::Aliases) } else { self.spend(cost) }
    }

    pub(super) fn count_document(&mut self) -> Result<(), Limit> {
        self.documents += 1;
        match self.max_objects {
            Some(max) if self.documents > 2 * max => Err(Limit::Documents(max)),
            _ => self.spend(MAPPING_COST),
        }
    }
}

fn memory_cost(value: &Value) -> usize {
    match value {
        Value::String(text) => VALUE_COST + text.len(),
        Value::Array(items) => VALUE_COST + items.iter().map(memory_cost).sum::<usize>(),
        Value::Object(map) => {
            MAPPING_COST + map.iter().map(|(key, value)| VALUE_COST + key.len() + memory_cost(value)).sum::<usize>()
        }
        _ => VALUE_COST,
    }
}

/// Returns how many levels of mappings and lists the value has.
pub(super) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
