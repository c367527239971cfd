//! Turns suspects into drift that may be shown. Secret values are masked here, before any caller sees them.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    comparison::Comparison,
    finder::PathFinder,
    redaction::{Redaction, Redactor, ShownField},
    schema::{Container, KindSchema},
    suspect::{Cause, Confidence, Suspect},
    values::{Change, ValueComparer},
};
use crate::api::Drift;

impl Comparison {
    /// Returns the drift that remains in `reply`, which is the server's answer to a write or a dry run of the target.
    pub fn confirmed_drift<'a>(
        &self,
        reply: &Value,
        live: &Value,
        kind: &KindSchema,
        redaction: impl Into<Redaction<'a>>,
    ) -> Vec<Drift> {
        let redaction = redaction.into();
        let mut redactor = redaction.redactor();
        let mut finder = PathFinder::default();
        let mut drift = Vec::new();
        for suspect in &self.suspects {
            for change in suspect.confirmed_changes(reply, live, kind, &mut finder) {
                drift.push(suspect.to_drift(&change, &mut redactor));
            }
        }
        drift
    }

    /// Returns the drift that is likely by the local comparison alone, for when the server cannot be asked.
    pub fn estimated_drift<'a>(&self, redaction: impl Into<Redaction<'a>>) -> Vec<Drift> {
        let redaction = redaction.into();
        let mut redactor = redaction.redactor();
        let mut drift = Vec::new();
        for suspect in &self.suspects {
            let is_likely = suspect.confidence > Confidence::Unlikely;
            // Possible defaults are shown only if the suspect has nothing else to show.
            let only_defaults = suspect.changes.iter().all(|change| change.maybe_default && !change.is_stored_zero);
            for change in &suspect.changes {
                if change.is_stored_zero || (is_likely && (only_defaults || !change.maybe_default)) {
                    drift.push(suspect.to_drift(change, &mut redactor));
                }
            }
        }
        drift
    }
}

impl Suspect {
    fn to_drift(&self, change: &Change, redactor: &mut Redactor) -> Drift {
        // Nobody owns a value that is gone, so `managedFields` does not say who removed it.
        let is_gone = change.live.is_none() && change.path == self.path;
        let ShownField { path, desired, live } =
            redactor.show(&change.path, change.desired.as_ref(), change.live.as_ref());
        Drift { path, desired, live, manager: if is_gone { None } else { self.manager.clone() } }
    }

    /// Returns how the server's reply and the live object differ at this suspect's path.
    fn confirmed_changes<'a>(
        &self,
        reply: &'a Value,
        live: &'a Value,
        kind: &KindSchema,
        finder: &mut PathFinder<'a>,
    ) -> Vec<Change> {
        let in_reply = finder.find(&self.path, reply);
        let in_live = finder.find(&self.path, live);
        match (self.cause, in_reply, in_live) {
            (Cause::Order, Some(reply_list), Some(live_list)) => {
                let is_same_order = shared_names(reply_list, live_list) == shared_names(live_list, reply_list);
                if is_same_order { Vec::new() } else { self.changes.clone() }
            }
            // The manifest's value reads better than the reply's, which has defaults and placeholder allocations in it.
            (Cause::Declared, Some(_), None) => self.changes.clone(),
            _ => {
                let schema = self.path.0.iter().fold(&kind.root, |schema, segment| schema.child(segment));
                ValueComparer::new(live, kind).changes(
                    in_reply,
                    in_live,
                    schema,
                    &mut self.path.clone(),
                    Container::Struct,
                )
            }
        }
    }
}

/// Returns the names of the items of `list` that `other` has too, in the order of `list`.
fn shared_names<'a>(list: &'a Value, other: &'a Value) -> Vec<&'a Value> {
    let names = |list: &'a Value| list.as_array().into_iter().flatten().map(|item| &item["name"]);
    let other_names: HashSet<_> = names(other).collect();
    names(list).filter(|name| other_names.contains(name)).collect()
}
