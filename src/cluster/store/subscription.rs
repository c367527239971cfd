//! A reader's interest in objects whose names it does not know beforehand.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use kube::core::{Selector, SelectorExt};

use super::name_hash::NameHash;
use crate::cluster::{resource::Metadata, signal::ChangeSignal};

/// Selects objects of one kind by namespace, by the start of their names and by their labels.
pub struct ObjectQuery {
    /// If this is empty, the query is about the whole cluster.
    pub namespace: String,
    pub name_prefix: String,
    pub selector: Selector,
}

impl ObjectQuery {
    fn matches_name(&self, metadata: &Metadata) -> bool {
        (self.namespace.is_empty() || metadata.namespace == self.namespace)
            && metadata.name.starts_with(&self.name_prefix)
    }

    /// Labels that can't be read count as a match, which at worst makes the reader list in vain.
    fn matches_labels(&self, metadata: &Metadata) -> bool {
        let Some(json) = metadata.labels else { return self.selector.matches(&BTreeMap::new()) };
        match serde_json::from_str::<BTreeMap<String, String>>(json.get()) {
            Ok(labels) => self.selector.matches(&labels),
            Err(_) => true,
        }
    }
}

pub struct Subscription {
    pub signal: Arc<ChangeSignal>,
    query: ObjectQuery,
    /// The objects that match now, so that one which stops matching is noticed.
    matching: HashSet<NameHash>,
    /// Whether a list has filled `matching`. Until then, any object may have matched before it changed.
    knows_all_matches: bool,
}

impl Subscription {
    pub fn new(query: ObjectQuery, signal: Arc<ChangeSignal>) -> Self {
        Self { signal, query, matching: HashSet::new(), knows_all_matches: false }
    }

    pub(super) fn start_list(&mut self) {
        self.matching.clear();
        self.knows_all_matches = true;
    }

    /// Records a change of an object, and returns whether the query's result may have changed.
    pub(super) fn record(&mut self, metadata: &Metadata, hash: NameHash, exists: bool) -> bool {
        if !self.query.matches_name(metadata) {
            return false;
        }
        if exists && self.query.matches_labels(metadata) {
            self.matching.insert(hash);
            return true;
        }
        let did_match = self.matching.remove(&hash);
        did_match || !self.knows_all_matches
    }
}
