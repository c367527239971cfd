//! Works out which pods on which nodes a config patches, or has patched.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    board::{Board, StaticPodKey},
    entries::{entry_digests, namespace},
};
use crate::{
    api::{Labels, StaticPod},
    compare::IgnoreRules,
    model::{Error, Severity, Waiting},
};

/// The names of the nodes that each selector matches.
pub type NodesBySelector = BTreeMap<Labels, Vec<String>>;

/// One static pod on one node, with the config's entries for it.
#[derive(Clone, Debug, Default)]
pub struct StaticPodTarget {
    pub key: StaticPodKey,
    /// If there are none, the config either has changes to undo here, or only needs this pod to be Ready while it
    /// undoes its changes on other nodes.
    pub entries: Vec<StaticPod>,
    pub entry_digests: Vec<String>,
    /// A selector of the config matches the node, so the pod should exist. The selector may be that of a removed entry
    /// whose changes are not undone yet.
    pub is_selected: bool,
    /// The live mirror pod. The caller fills it in.
    pub mirror: Option<Value>,
    /// What `spec.ignore` says of the mirror pod. The caller fills it in.
    pub ignore: IgnoreRules,
}

impl StaticPodTarget {
    /// Returns whether the spec has entries for this pod on this node.
    pub(super) fn is_listed(&self) -> bool {
        !self.entries.is_empty()
    }
}

/// A static pod, with one selector of the nodes that run it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PodSelector<'a> {
    namespace: &'a str,
    name: &'a str,
    labels: &'a Labels,
}

impl<'a> PodSelector<'a> {
    fn of_entry(entry: &'a StaticPod) -> Self {
        Self { namespace: namespace(entry), name: &entry.name, labels: &entry.node_selector }
    }
}

/// Returns the pods that the config has changed or is changing, each with the selectors that it had at the time.
fn changed_pods<'a>(config: &str, board: &'a Board) -> BTreeSet<PodSelector<'a>> {
    let mut pods = BTreeSet::new();
    let mut add = |key: &'a StaticPodKey, labels| {
        pods.insert(PodSelector { namespace: &key.namespace, name: &key.name, labels });
    };
    for record in board.records.iter().filter(|record| record.key.config == config && record.has_changes()) {
        for labels in &record.selectors {
            add(&record.key, labels);
        }
    }
    if let Some(order) = &board.order
        && order.key.config == config
    {
        for entry in &order.entries {
            add(&order.key, &entry.node_selector);
        }
    }
    pods
}

/// Returns the selectors whose nodes the caller must list before it calls `targets`.
pub fn node_selectors(config: &str, entries: &[StaticPod], board: &Board) -> Vec<Labels> {
    let pods = entries.iter().map(PodSelector::of_entry).chain(changed_pods(config, board));
    let distinct: BTreeSet<_> = pods.map(|pod| pod.labels).collect();
    distinct.into_iter().cloned().collect()
}

/// Returns a reason to wait for each entry that matches no node. Such an entry checks nothing, so it must not count as
/// being in sync.
pub fn unmatched_entries<'a>(
    entries: &'a [StaticPod],
    nodes: &'a NodesBySelector,
) -> impl Iterator<Item = Waiting> + 'a {
    let matches_no_node = |entry: &StaticPod| nodes.get(&entry.node_selector).is_none_or(Vec::is_empty);
    entries.iter().enumerate().filter(move |(_, entry)| matches_no_node(entry)).map(|(index, entry)| {
        let message = format!("staticPods[{index}]: no node matches the nodeSelector of {}", entry.name);
        Waiting { error: Error::new(Severity::Transient, message), reason: "Progressing", progress: 0 }
    })
}

/// Returns the config's targets in the order in which they change: pod by pod, and within a pod node by node.
pub fn targets(config: &str, entries: &[StaticPod], board: &Board, nodes: &NodesBySelector) -> Vec<StaticPodTarget> {
    // The key is the pod's namespace, the pod's name, and the node.
    let mut by_pod_and_node: BTreeMap<(&str, &str, &str), StaticPodTarget> = BTreeMap::new();
    let listed = entries.iter().map(|entry| (PodSelector::of_entry(entry), Some(entry)));
    let changed = changed_pods(config, board).into_iter().map(|pod| (pod, None));
    for (pod, entry) in listed.chain(changed) {
        for node in nodes.get(pod.labels).into_iter().flatten() {
            let target = by_pod_and_node.entry((pod.namespace, pod.name, node)).or_default();
            target.entries.extend(entry.cloned());
            target.is_selected = true;
        }
    }
    // A file with changes is a target even if no selector matches its node any more.
    let recorded = board.records.iter().filter(|record| record.has_changes()).map(|record| &record.key);
    let ordered = board.order.iter().map(|order| &order.key);
    for key in recorded.chain(ordered).filter(|key| key.config == config) {
        by_pod_and_node.entry((&key.namespace, &key.name, &key.node)).or_default();
    }
    let mut all = Vec::new();
    for ((namespace, name, node), mut target) in by_pod_and_node {
        target.key =
            StaticPodKey { config: config.into(), node: node.into(), namespace: namespace.into(), name: name.into() };
        target.entry_digests = entry_digests(&target.entries);
        all.push(target);
    }
    all
}
