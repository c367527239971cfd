//! What the loader remembers for a config with `convert`.

use std::collections::{BTreeSet, HashMap};

use crate::convert::Need;

pub(super) struct ConversionMemory<W> {
    /// What the last conversion has asked, and a hash of all that it was made from.
    pub needs: BTreeSet<Need>,
    pub inputs: Option<u64>,
    /// For each need, a watch on each place that its answer may come from.
    pub watches: HashMap<Need, [W; 3]>,
}

impl<W> Default for ConversionMemory<W> {
    fn default() -> Self {
        Self { needs: BTreeSet::new(), inputs: None, watches: HashMap::new() }
    }
}
