//! What an audit did not look at, and why.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

#[derive(Default)]
pub struct Gaps {
    /// Something that was intended is known, or likely, to be there, and could not be read.
    pub errors: Vec<String>,
    /// The kinds that could not be searched for kubectl's annotation.
    pub unread: Vec<String>,
    pub skipped: Vec<Skipped>,
}

/// A release or an object that there is nothing to compare with.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}

/// For each kind, the namespaces in which it may not be listed. `""` is the whole cluster.
#[derive(Default)]
pub(super) struct Denials(pub BTreeMap<String, BTreeSet<String>>);

impl Denials {
    /// One sentence for all the kinds that are denied in the same places.
    pub fn sentences(self) -> Vec<String> {
        let mut by_places: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.0.into_iter().for_each(|(kind, places)| by_places.entry(places).or_default().push(kind));
        let sentence = |(places, kinds): (BTreeSet<String>, Vec<String>)| {
            let places = match &Vec::from_iter(places)[..] {
                [all] if all.is_empty() => "the cluster".to_owned(),
                [one] => format!("the namespace {one}"),
                many => format!("the namespaces {}", many.join(", ")),
            };
            format!("forbidden: in {places} you may not list {}", kinds.join(", "))
        };
        by_places.into_iter().map(sentence).collect()
    }
}
