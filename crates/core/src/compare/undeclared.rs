//! The walk over what only the live object has. It removes what is left over from an earlier manifest and what a
//! person added, and keeps the rest.

use serde_json::{Map, Value};

use super::{
    owners::{Owner, OwnerClass},
    path::{Path, Segment, value_text},
    quirks::CA_BUNDLE,
    schema::{Container, Layout},
    suspect::{Cause, Confidence},
    values::is_empty,
    walk::{Merged, MergedFields, MergedItems, Place, Walk},
};
use crate::model::keep;

impl Walk<'_> {
    /// Decides whether a live value that the manifest does not declare stays, in whole or in part.
    pub(super) fn visit_undeclared(&mut self, live: &Value, place: &Place) -> Merged {
        if place.never_removed.matches() || unwanted_owners(place).next().is_none() {
            return left_alone(live);
        }
        match (place.schema.layout(live), live) {
            (Layout::Struct, Value::Object(fields)) => self.visit_undeclared_struct(live, fields, place),
            (Layout::Map, Value::Object(fields)) => self.visit_undeclared_fields(fields, place, Container::Map),
            (Layout::KeyedList | Layout::Set, Value::Array(items)) => self.visit_undeclared_list(items, place),
            _ => self.visit_undeclared_leaf(live, place),
        }
    }

    /// Decides on a live list item that the manifest does not name.
    pub(super) fn visit_undeclared_item(&mut self, item: &Value, place: &Place) -> Merged {
        if !place.ignored.matches() && is_removable(place.owners.exactly_here(), place) {
            return self.remove(item, place);
        }
        match item {
            Value::Object(fields) if place.schema.layout(item) != Layout::Leaf => {
                self.visit_undeclared_fields(fields, place, Container::Struct)
            }
            _ => self.visit_undeclared(item, place),
        }
    }

    /// A list that is declared empty tolerates no other manager's items, unless they are ignored.
    pub(super) fn visit_item_of_list_declared_empty(&mut self, item: &Value, place: &Place) -> Merged {
        let is_ignored = place.ignored.matches() || place.owners.include(OwnerClass::Ignored);
        if !is_ignored && place.owners.last_other_writer().is_some() {
            return self.remove(item, place);
        }
        self.visit_undeclared_item(item, place)
    }

    fn visit_undeclared_leaf(&mut self, live: &Value, place: &Place) -> Merged {
        let is_ours = place.owners.include(OwnerClass::Ours);
        // An apply that left out a field of the config's own would reset it. That must not happen to an ignored field,
        // nor to the replica count, which a manifest drops to leave it to an autoscaler.
        if place.ignored.matches() || self.path == Path::from_fields(&["spec", "replicas"]) {
            let body = if is_ours { Some(live.clone()) } else { None };
            return Merged { body, target: Some(live.clone()) };
        }
        if !is_ours && is_keep_mark(&self.path, live) {
            return left_alone(live);
        }
        if is_removable(place.owners.at_or_below(), place) { self.remove(live, place) } else { left_alone(live) }
    }

    fn visit_undeclared_struct(&mut self, live: &Value, fields: &Map<String, Value>, place: &Place) -> Merged {
        if !self.is_removed_whole(place) || holds_only_a_ca_bundle(fields, place) {
            return self.visit_undeclared_fields(fields, place, Container::Struct);
        }
        if unwanted_owners(place).count() <= 1 {
            return self.remove(live, place);
        }
        // Several managers wrote parts of it. A suspect for each field says who wrote which, and the struct still goes.
        self.visit_undeclared_fields(fields, place, Container::Struct);
        self.needs_patch = true;
        Merged::default()
    }

    /// A struct is removed together with the defaults in it, if an unwanted owner created it and no other owner has a
    /// part in it.
    fn is_removed_whole(&self, place: &Place) -> bool {
        let appliers = place.owners.at_or_below().filter(|owner| owner.is_apply);
        let mut creators = place.owners.exactly_here().chain(appliers);
        let has_unwanted_creator = creators.any(|owner| is_unwanted(owner, place));
        let is_shared =
            place.owners.at_or_below().any(|owner| !is_unwanted(owner, place) && owner.class != OwnerClass::Incidental);
        let may_hold_protected_fields =
            !place.ignored.is_empty() || !place.operational.is_empty() || !place.never_removed.is_empty();
        has_unwanted_creator
            && !is_shared
            && !may_hold_protected_fields
            && self.field_name() != "metadata"
            && is_removable(place.owners.at_or_below(), place)
    }

    fn visit_undeclared_fields(&mut self, live: &Map<String, Value>, place: &Place, container: Container) -> Merged {
        // The key fields of a list item stay for as long as the item does.
        let key_names: Vec<String> = match self.path.0.last() {
            Some(Segment::Key(keys)) => keys.iter().map(|(name, _)| name.clone()).collect(),
            _ => Vec::new(),
        };
        let mut merged = MergedFields::default();
        for (name, value) in live {
            let field = if key_names.contains(name) {
                left_alone(value)
            } else {
                self.at_field(place, name, container, |walk, place| walk.visit_undeclared(value, place))
            };
            merged.insert(name, field);
        }

        let MergedFields { mut body, target } = merged;
        if !body.is_empty() {
            // An apply names the item by its keys.
            for name in key_names {
                if let Some(value) = live.get(&name) {
                    body.insert(name, value.clone());
                }
            }
        }
        let is_emptied = target.is_empty() && !live.is_empty();
        Merged {
            body: if body.is_empty() { None } else { Some(body.into()) },
            target: if is_emptied { None } else { Some(target.into()) },
        }
    }

    fn visit_undeclared_list(&mut self, live: &[Value], place: &Place) -> Merged {
        let mut merged = MergedItems::default();
        for (index, item) in live.iter().enumerate() {
            merged.push(self.at_item(place, index, item, |walk, place| walk.visit_undeclared_item(item, place)));
        }
        let MergedItems { body, target } = merged;
        let is_emptied = target.is_empty() && !live.is_empty();
        Merged {
            body: if body.is_empty() { None } else { Some(body.into()) },
            target: if is_emptied { None } else { Some(target.into()) },
        }
    }

    /// Leaves the value out of the target and records a suspect, unless it is a default of a client-side apply.
    fn remove(&mut self, live: &Value, place: &Place) -> Merged {
        if self.is_default_of_client_side_apply(place) {
            return left_alone(live);
        }
        let is_schema_default = place.container == Container::Struct
            && place.schema.default.as_deref().is_some_and(|default| value_text(default) == value_text(live));
        // The server writes some structs of a built-in kind even when they are empty.
        let is_empty_struct =
            !self.comparer.is_custom && live.is_object() && is_empty(live) && !place.owners.include(OwnerClass::Ours);
        let confidence = if is_schema_default || is_empty_struct { Confidence::Unlikely } else { Confidence::Likely };
        let change = self.change_here(None, Some(live.clone()));
        self.add_suspect(place, Cause::Undeclared, confidence, vec![change]);
        // An apply removes only what the config alone owns.
        if !place.owners.are_only_ours() {
            self.needs_patch = true;
        }
        Merged::default()
    }

    /// A client-side apply is credited with the defaults too, but its annotation says what it really declared.
    fn is_default_of_client_side_apply(&self, place: &Place) -> bool {
        let Some(declared) = self.last_applied else { return false };
        place.owners.at_or_below().all(|owner| owner.writes_last_applied) && declared.at(&self.path).is_none()
    }
}

/// Keeps a value in the target, and out of the apply.
fn left_alone(live: &Value) -> Merged {
    Merged { body: None, target: Some(live.clone()) }
}

/// Whether this owner's undeclared fields should be removed at this place.
fn is_unwanted(owner: &Owner, place: &Place) -> bool {
    match owner.class {
        OwnerClass::Ours => true,
        OwnerClass::Predecessor | OwnerClass::Person => !place.operational.matches(),
        OwnerClass::Incidental | OwnerClass::Ignored | OwnerClass::Updater | OwnerClass::Applier => false,
    }
}

fn unwanted_owners<'a>(place: &Place<'a>) -> impl Iterator<Item = &'a Owner<'a>> {
    place.owners.at_or_below().filter(|owner| is_unwanted(owner, place))
}

/// Whether a value with these owners is a hand edit, or a leftover that nobody else wants.
fn is_removable<'a>(owners: impl Iterator<Item = &'a Owner<'a>>, place: &Place) -> bool {
    let owners: Vec<_> = owners.collect();
    let has_unwanted = |class| owners.iter().any(|owner| owner.class == class && is_unwanted(owner, place));
    let is_hand_edit = has_unwanted(OwnerClass::Person) && owners.iter().all(|owner| owner.class == OwnerClass::Person);
    let is_left_over = has_unwanted(OwnerClass::Ours) || has_unwanted(OwnerClass::Predecessor);
    let is_wanted_by_another = owners.iter().any(|owner| match owner.class {
        OwnerClass::Applier | OwnerClass::Ignored => true,
        OwnerClass::Ours => false,
        // Any other owner of an operational field, such as the replica count, keeps it.
        _ => place.operational.matches(),
    });
    is_hand_edit || (is_left_over && !is_wanted_by_another)
}

/// Whether a person made this struct only to put a `caBundle` into it.
fn holds_only_a_ca_bundle(fields: &Map<String, Value>, place: &Place) -> bool {
    fn has_only_bundles(fields: &Map<String, Value>) -> bool {
        !fields.is_empty()
            && fields.iter().all(|(name, value)| name == CA_BUNDLE || value.as_object().is_some_and(has_only_bundles))
    }
    !place.owners.include(OwnerClass::Ours) && has_only_bundles(fields)
}

/// Whether the value is a label or an annotation that rules out the deletion of its object.
fn is_keep_mark(path: &Path, value: &Value) -> bool {
    let [Segment::Field(top), Segment::Field(map), Segment::Field(name)] = path.0.as_slice() else { return false };
    top == "metadata" && !keep::occasions(map, name, value.as_str().unwrap_or_default()).is_empty()
}
