//! What an audit did not compare, and why.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

/// Everything that an audit did not compare.
#[derive(Default)]
pub struct Gaps {
    /// Each error is about a manifest or an object that is known, or likely, to be there, and could not be read.
    pub errors: Vec<String>,
    /// Each sentence names kinds that could not be searched for releases or for kubectl's annotation.
    pub unsearched: Vec<String>,
    pub skipped: Vec<Skipped>,
}

/// A release or an object that there is nothing to compare with.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}

/// The lists that the server has answered with a 403.
#[derive(Default)]
pub(super) struct ForbiddenLists {
    /// An empty namespace stands for the whole cluster.
    namespaces_by_kind: BTreeMap<String, BTreeSet<String>>,
}

impl ForbiddenLists {
    pub fn add(&mut self, kind: &str, namespace: &str) {
        self.namespaces_by_kind.entry(kind.to_owned()).or_default().insert(namespace.to_owned());
    }

    /// Returns one sentence for all the kinds that are forbidden in the same namespaces.
    pub fn into_sentences(self) -> Vec<String> {
        let mut kinds_by_namespaces: BTreeMap<Vec<String>, Vec<String>> = BTreeMap::new();
        for (kind, namespaces) in self.namespaces_by_kind {
            kinds_by_namespaces.entry(Vec::from_iter(namespaces)).or_default().push(kind);
        }
        let mut sentences = Vec::new();
        for (namespaces, kinds) in kinds_by_namespaces {
            let scope = match namespaces.as_slice() {
                [namespace] if namespace.is_empty() => "the cluster".to_owned(),
                [namespace] => format!("the namespace {namespace}"),
                _ => format!("the namespaces {}", namespaces.join(", ")),
            };
            sentences.push(format!("forbidden: in {scope} you may not list {}", kinds.join(", ")));
        }
        sentences
    }
}
