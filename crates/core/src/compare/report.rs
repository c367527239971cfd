//! Turns suspects into differences that may be shown. Secret values are masked here, before any caller sees them.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    comparison::Comparison,
    finder::Finder,
    path::{Path, text},
    schema::KindSchema,
    suspect::{Cause, Confidence, Suspect},
    values::{Change, Comparer},
};
pub use crate::api::Drift as Difference;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Public,
    /// A Secret, or a manifest loaded from one.
    Secret,
}

impl Secrecy {
    pub const MASK: &str = "(hidden)";

    pub fn value(self, value: &Value) -> String {
        match self {
            Self::Public => text(value).into_owned(),
            Self::Secret => Self::MASK.to_owned(),
        }
    }

    /// List keys and set members are values too. Only names are shown.
    pub fn path(self, path: &Path) -> String {
        if self == Self::Secret { path.without_values().to_string() } else { path.to_string() }
    }
}

impl Suspect {
    fn show(&self, change: &Change, secrecy: Secrecy) -> Difference {
        Difference {
            path: secrecy.path(&change.path),
            desired: change.desired.as_ref().map(|value| secrecy.value(value)),
            live: change.live.as_ref().map(|value| secrecy.value(value)),
            manager: self.manager.clone().filter(|_| change.live.is_some() || change.path != self.path),
        }
    }

    fn confirm<'a>(
        &self,
        answer: &'a Value,
        live: &'a Value,
        kind: &KindSchema,
        finder: &mut Finder<'a>,
    ) -> Vec<Change> {
        let comparer = Comparer { kind: live["kind"].as_str().unwrap_or_default(), verbatim: kind.verbatim };
        let (answer, live) = (finder.find(&self.path, answer), finder.find(&self.path, live));
        let holds = match (self.cause, answer, live) {
            (Cause::Order, Some(answer), Some(live)) => shared_names(answer, live) != shared_names(live, answer),
            // The manifest's words read better than the same with defaults and placeholder allocations in it.
            (Cause::Declared, Some(_), None) => true,
            _ => {
                let schema = self.path.0.iter().fold(&kind.root, |schema, segment| schema.child(segment));
                return comparer.changes(answer, live, schema, &mut self.path.clone(), false);
            }
        };
        if holds { self.changes.clone() } else { Vec::new() }
    }
}

/// The names of the items of `list` that `other` has too, in order.
fn shared_names<'a>(list: &'a Value, other: &'a Value) -> Vec<&'a Value> {
    let names = |list: &'a Value| list.as_array().into_iter().flatten().map(|item| &item["name"]);
    let others: HashSet<_> = names(other).collect();
    names(list).filter(|name| others.contains(name)).collect()
}

impl Comparison {
    /// The differences that remain once the server has said what it makes of the target.
    pub fn confirm(&self, answer: &Value, live: &Value, kind: &KindSchema, secrecy: Secrecy) -> Vec<Difference> {
        let mut finder = Finder::default();
        let confirm = |suspect: &Suspect| -> Vec<_> {
            suspect
                .confirm(answer, live, kind, &mut finder)
                .iter()
                .map(|change| suspect.show(change, secrecy))
                .collect()
        };
        self.suspects.iter().flat_map(confirm).collect()
    }

    /// The best local verdict, for when the server can't be asked.
    pub fn estimate(&self, secrecy: Secrecy) -> Vec<Difference> {
        let mut differences = Vec::new();
        for suspect in self.suspects.iter().filter(|suspect| suspect.confidence > Confidence::Doubtful) {
            let all_soft = suspect.changes.iter().all(|change| change.maybe_default);
            let telling = suspect.changes.iter().filter(|change| all_soft || !change.maybe_default);
            differences.extend(telling.map(|change| suspect.show(change, secrecy)));
        }
        differences
    }

    pub fn changed_places(&self) -> impl Iterator<Item = &Path> {
        self.suspects.iter().map(|suspect| &suspect.path)
    }
}
