//! The state of a walk over a manifest, its live object, the schema and the owners, and how it steps down.

use serde_json::{Map, Value};

use super::{
    fields::Fields,
    ignore::Patterns,
    options::CompareOptions,
    owners::Owners,
    path::{Path, Segment},
    quirks::CA_BUNDLE,
    schema::{Container, Schema},
    suspect::{Cause, Confidence, Suspect},
    values::{Change, ValueComparer},
};

pub(super) struct Walk<'a> {
    pub options: &'a CompareOptions<'a>,
    pub comparer: ValueComparer<'a>,
    /// What the last client-side `kubectl apply` declared. It is only read for an object that no config has adopted.
    pub last_applied: Option<&'a Fields>,
    /// Where the walk is now.
    pub path: Path,
    pub suspects: Vec<Suspect>,
    pub needs_patch: bool,
}

/// The value at one place of a comparison's apply body, and of its target. `None` leaves the place out.
#[derive(Default)]
pub(super) struct Merged {
    pub body: Option<Value>,
    pub target: Option<Value>,
}

/// Collects the merged fields of a struct or map.
#[derive(Default)]
pub(super) struct MergedFields {
    pub body: Map<String, Value>,
    pub target: Map<String, Value>,
}

impl MergedFields {
    pub fn insert(&mut self, name: &str, field: Merged) {
        if let Some(value) = field.body {
            self.body.insert(name.to_owned(), value);
        }
        if let Some(value) = field.target {
            self.target.insert(name.to_owned(), value);
        }
    }
}

/// Collects the merged items of a list.
#[derive(Default)]
pub(super) struct MergedItems {
    pub body: Vec<Value>,
    pub target: Vec<Value>,
}

impl MergedItems {
    pub fn push(&mut self, item: Merged) {
        self.body.extend(item.body);
        self.target.extend(item.target);
    }
}

/// All that is known of one place in the object, apart from its values.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub schema: &'a Schema,
    pub owners: Owners<'a>,
    /// The paths of the config's `ignore` rules.
    pub ignored: Patterns<'a>,
    /// See [`super::quirks::NEVER_REMOVED`].
    pub never_removed: Patterns<'a>,
    /// See [`super::quirks::OPERATIONAL`].
    pub operational: Patterns<'a>,
    /// What holds the value at this place.
    pub container: Container,
}

impl Walk<'_> {
    /// Runs `visit` one step down, at a field of a struct or a key of a map.
    pub fn at_field<'p, T>(
        &mut self,
        parent: &Place<'p>,
        name: &str,
        container: Container,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        self.step_down(parent, Segment::field(name), container, |patterns| patterns.field(name), visit)
    }

    /// Runs `visit` one step down, at an item of a keyed list or a set.
    pub fn at_item<'p, T>(
        &mut self,
        parent: &Place<'p>,
        index: usize,
        item: &Value,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        let segment = parent.schema.item_segment(item);
        self.step_down(parent, segment, Container::List, |patterns| patterns.item(index, item), visit)
    }

    fn step_down<'p, T>(
        &mut self,
        parent: &Place<'p>,
        segment: Segment,
        container: Container,
        advance: impl Fn(&Patterns<'p>) -> Patterns<'p>,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        let is_ca_bundle = container == Container::Struct && segment.field_name() == Some(CA_BUNDLE);
        let place = Place {
            schema: parent.schema.child(&segment),
            owners: parent.owners.child(&segment),
            ignored: advance(&parent.ignored),
            never_removed: advance(&parent.never_removed),
            operational: if is_ca_bundle { Patterns::everything() } else { advance(&parent.operational) },
            container,
        };
        self.path.0.push(segment);
        let result = visit(self, &place);
        self.path.0.pop();
        result
    }

    /// Records a suspect at the current path.
    pub fn add_suspect(&mut self, place: &Place, cause: Cause, confidence: Confidence, changes: Vec<Change>) {
        let manager = match cause {
            // `managedFields` does not record who ordered a list.
            Cause::Order => None,
            Cause::Declared | Cause::Undeclared => place.owners.last_other_writer().map(|owner| owner.name.to_owned()),
        };
        self.suspects.push(Suspect { path: self.path.clone(), cause, confidence, manager, changes });
    }

    /// Returns a change of the whole value at the current path.
    pub fn change_here(&self, desired: Option<Value>, live: Option<Value>) -> Change {
        Change { path: self.path.clone(), desired, live, maybe_default: false, is_stored_zero: false }
    }

    /// Returns the name of the current field, or `""` at the root and at a list item.
    pub fn field_name(&self) -> &str {
        self.path.0.last().and_then(Segment::field_name).unwrap_or_default()
    }

    /// Returns the names that the server objected to among the fields of the current struct, or of the current list's
    /// items. The name `""` means that it objected to the value as a whole.
    pub fn refused_fields_here(&self) -> Vec<&str> {
        let mut names = Vec::new();
        if self.options.refused_fields.is_empty() {
            return names;
        }
        let here = self.path.dotted_fields();
        for refused in self.options.refused_fields {
            let Some(rest) = refused.strip_prefix(&here) else { continue };
            if rest.is_empty() {
                names.push("");
            } else if let Some(name) = rest.strip_prefix('.')
                && !name.contains('.')
            {
                names.push(name);
            }
        }
        names
    }
}
