//! What the loader remembers for a config with `convert`.

use std::collections::{BTreeSet, HashMap};

use crate::convert::{Need, ObjectName};

pub(super) struct ConversionMemory<W> {
    /// What the last conversion has asked, and a hash of all that it was made from.
    pub needs: BTreeSet<Need>,
    pub inputs: Option<u64>,
    /// For each source, a watch on its ConfigMap and one on the object itself.
    pub watches: HashMap<ObjectName, [W; 2]>,
}

impl<W> Default for ConversionMemory<W> {
    fn default() -> Self {
        Self { needs: BTreeSet::new(), inputs: None, watches: HashMap::new() }
    }
}
