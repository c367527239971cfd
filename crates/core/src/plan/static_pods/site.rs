//! Which pod on which node a config is about.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    board::{Board, Place},
    entries::{content, namespace},
};
use crate::{
    api::{Labels, StaticPod},
    compare::Ignore,
    model::{Error, Severity, Waiting},
};

/// The names of the nodes that each selector picks.
pub type Selected = BTreeMap<Labels, Vec<String>>;

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub place: Place,
    /// Without any, the config has changes to undo here, or only needs the pod to be up while it undoes others.
    pub entries: Vec<StaticPod>,
    pub content: Vec<String>,
    /// A selector picks the node, or did when the changes were made. So the pod should be there.
    pub is_picked: bool,
    /// These two are for the caller to fill in.
    pub mirror: Option<Value>,
    pub ignore: Ignore,
}

impl Site {
    pub(super) fn is_listed(&self) -> bool {
        !self.entries.is_empty()
    }
}

/// Each pod with each selector of its nodes: those that are listed, and those that the config has changed.
fn pods<'a>(
    config: &'a str,
    entries: &'a [StaticPod],
    board: &'a Board,
) -> impl Iterator<Item = (&'a str, &'a str, &'a Labels, Option<&'a StaticPod>)> {
    let listed = entries.iter().map(|entry| (namespace(entry), &*entry.name, &entry.node_selector, Some(entry)));
    let held = board.notes.iter().filter(move |note| note.place.config == config && note.holds());
    let held = held.flat_map(|note| note.selectors.iter().map(|labels| (&note.place, labels)));
    let ordered = board.order.iter().filter(move |order| order.place.config == config);
    let ordered = ordered.flat_map(|order| order.entries.iter().map(|entry| (&order.place, &entry.node_selector)));
    let earlier: BTreeSet<_> = held.chain(ordered).map(|(at, labels)| (&*at.namespace, &*at.name, labels)).collect();
    listed.chain(earlier.into_iter().map(|(namespace, name, labels)| (namespace, name, labels, None)))
}

pub fn selectors(config: &str, entries: &[StaticPod], board: &Board) -> Vec<Labels> {
    let all: BTreeSet<_> = pods(config, entries, board).map(|(_, _, labels, _)| labels).collect();
    all.into_iter().cloned().collect()
}

/// An entry that picks no node checks nothing, and must not pass for one that holds.
pub fn unmatched<'a>(entries: &'a [StaticPod], selected: &'a Selected) -> impl Iterator<Item = Waiting> + 'a {
    let picks_none = |(_, entry): &(usize, &StaticPod)| selected.get(&entry.node_selector).is_none_or(Vec::is_empty);
    entries.iter().enumerate().filter(picks_none).map(|(index, entry)| {
        let message = format!("staticPods[{index}]: no node matches the nodeSelector of {}", entry.name);
        Waiting { error: Error::new(Severity::Transient, message), reason: "Progressing", progress: 0 }
    })
}

/// In the order in which they change: pod by pod, and node by node.
pub fn sites(config: &str, entries: &[StaticPod], board: &Board, selected: &Selected) -> Vec<Site> {
    let mut sites: BTreeMap<(&str, &str, &str), Site> = BTreeMap::new();
    for (namespace, name, labels, entry) in pods(config, entries, board) {
        for node in selected.get(labels).into_iter().flatten() {
            let site = sites.entry((namespace, name, node)).or_default();
            site.entries.extend(entry.cloned());
            site.is_picked = true;
        }
    }
    let held = board.notes.iter().filter(|note| note.holds()).map(|note| &note.place);
    for place in held.chain(board.order.iter().map(|order| &order.place)).filter(|place| place.config == config) {
        sites.entry((&place.namespace, &place.name, &place.node)).or_default();
    }
    let finish = |((namespace, name, node), site): ((&str, &str, &str), Site)| Site {
        place: Place { config: config.into(), node: node.into(), namespace: namespace.into(), name: name.into() },
        content: content(&site.entries),
        ..site
    };
    sites.into_iter().map(finish).collect()
}
