//! The state of a walk over a manifest, its live object, the schema and the owners, and how it steps down.

use serde_json::Value;

use super::{
    fields::Fields,
    ignore::Patterns,
    options::Options,
    owners::Owners,
    path::{Path, Segment},
    quirks::CA_BUNDLE,
    schema::Schema,
    suspect::{Cause, Confidence, Suspect},
    values::{Change, Comparer},
};

pub(super) struct Walk<'a> {
    pub options: &'a Options<'a>,
    pub comparer: Comparer<'a>,
    pub last_applied: Option<&'a Fields>,
    pub path: Path,
    pub suspects: Vec<Suspect>,
    pub needs_patch: bool,
}

/// One node of a comparison's `body` and of its `target`.
#[derive(Default)]
pub(super) struct Merged {
    pub body: Option<Value>,
    pub target: Option<Value>,
}

/// All that is known of one place in the object, apart from its values.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub schema: &'a Schema,
    pub owners: Owners<'a>,
    pub ignored: Patterns<'a>,
    pub never_removed: Patterns<'a>,
    pub operational: Patterns<'a>,
    pub in_map: bool,
}

impl Walk<'_> {
    pub fn field<'p, T>(
        &mut self,
        parent: &Place<'p>,
        name: &str,
        in_map: bool,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        self.enter(parent, Segment::field(name), in_map, |patterns| patterns.field(name), visit)
    }

    pub fn item<'p, T>(
        &mut self,
        parent: &Place<'p>,
        index: usize,
        item: &Value,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        self.enter(parent, parent.schema.identify(item), true, |patterns| patterns.item(index, item), visit)
    }

    fn enter<'p, T>(
        &mut self,
        parent: &Place<'p>,
        segment: Segment,
        in_map: bool,
        step: impl Fn(&Patterns<'p>) -> Patterns<'p>,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        let is_bundle = !in_map && matches!(&segment, Segment::Field(name) if name == CA_BUNDLE);
        let place = Place {
            schema: parent.schema.child(&segment),
            owners: parent.owners.child(&segment),
            ignored: step(&parent.ignored),
            never_removed: step(&parent.never_removed),
            operational: if is_bundle { Patterns::everything() } else { step(&parent.operational) },
            in_map,
        };
        self.path.0.push(segment);
        let result = visit(self, &place);
        self.path.0.pop();
        result
    }

    pub fn suspect(&mut self, place: &Place, cause: Cause, confidence: Confidence, changes: Vec<Change>) {
        let manager = place.owners.latest_other().filter(|_| cause != Cause::Order).map(|owner| owner.name.to_owned());
        self.suspects.push(Suspect { path: self.path.clone(), cause, confidence, manager, changes });
    }

    pub fn change(&self, desired: Option<Value>, live: Option<Value>) -> Vec<Change> {
        vec![Change { path: self.path.clone(), desired, live, maybe_default: false }]
    }

    pub fn field_name(&self) -> &str {
        match self.path.0.last() {
            Some(Segment::Field(name)) => name,
            _ => "",
        }
    }
}
