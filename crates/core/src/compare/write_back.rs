//! Accepts the harmless changes that a controller makes when it writes a custom resource back.
//!
//! The server stores a custom resource as it is sent. A Go controller that updates one passes it through its own
//! structs, which respell amounts, leave out empty values and add others. Correcting that would start an endless fight.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::{
    options::CompareOptions,
    owners::{OwnerClass, Owners},
    path::{Path, Segment},
    schema::{Layout, Schema},
    spelling::is_respelled,
    tokens,
    values::is_empty,
};

/// How often a missing empty value is put back. After that, its controller is assumed to leave it out.
const MAX_CORRECTIONS: usize = 2;

/// The fields of one comparison that the inventory should remember, as tokens.
#[derive(Clone, Debug, Default)]
pub struct WriteBackFields {
    /// The fields that the manifest declares with an empty value.
    declared_empty: BTreeSet<String>,
    /// The fields in `declared_empty` that the live object lacks.
    missing_empty: BTreeSet<String>,
    /// The declared fields that a controller has come to own by respelling them.
    respelled: BTreeSet<String>,
}

impl WriteBackFields {
    /// Returns the next value of [`CompareOptions::respelled_fields`]. It holds until an apply makes those fields the
    /// config's again.
    pub fn respelled_fields(&self, previous: &str) -> String {
        let all: BTreeSet<_> = tokens::split(previous).chain(self.respelled.iter().map(String::as_str)).collect();
        all.into_iter().collect()
    }

    /// Returns the value of [`CompareOptions::restored_empty_fields`] after a write. A field that is no longer declared
    /// empty is forgotten.
    pub fn restored_empty_fields(&self, previous: &str, is_correction: bool) -> String {
        let previous_counts = count_tokens(previous);
        let mut restored = String::new();
        for token in &self.declared_empty {
            let mut corrections = previous_counts.get(token.as_str()).copied().unwrap_or(0);
            if is_correction && self.missing_empty.contains(token) {
                corrections += 1;
            }
            restored.push_str(&token.repeat(corrections.min(MAX_CORRECTIONS)));
        }
        restored
    }
}

fn count_tokens(list: &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for token in tokens::split(list) {
        *counts.entry(token).or_default() += 1;
    }
    counts
}

/// Changes `manifest` to match the live object wherever the two differ only by a controller's write-back.
pub(super) fn accept_rewrites(
    manifest: &mut Value,
    live: &Value,
    root: &Schema,
    owners: &Owners,
    options: &CompareOptions,
) -> WriteBackFields {
    let mut walk = WriteBackWalk {
        manifest_changed: options.manifest_changed,
        corrections: count_tokens(options.restored_empty_fields),
        path: Path::default(),
        found: WriteBackFields::default(),
    };
    walk.visit(
        manifest,
        live,
        &WriteBackPlace { schema: root, owners: owners.clone(), is_atomic: root.layout(manifest) == Layout::Leaf },
    );
    walk.found
}

struct WriteBackWalk<'a> {
    manifest_changed: bool,
    /// How often each empty value has been put back, by token.
    corrections: HashMap<&'a str, usize>,
    path: Path,
    found: WriteBackFields,
}

/// What is known of one place in the object, apart from its values.
struct WriteBackPlace<'a> {
    schema: &'a Schema,
    /// Inside an atomic value, these are the owners of the whole value.
    owners: Owners<'a>,
    /// Whether the value is owned as a whole, or is a part of one that is.
    is_atomic: bool,
}

impl WriteBackPlace<'_> {
    fn is_written_by_controller(&self) -> bool {
        self.owners.last_other_writer().is_some_and(|owner| !owner.is_person)
    }
}

impl WriteBackWalk<'_> {
    fn visit(&mut self, declared: &mut Value, live: &Value, place: &WriteBackPlace) {
        match (declared, live) {
            (Value::Object(declared), Value::Object(live)) => self.visit_fields(declared, live, place),
            (Value::Array(declared), Value::Array(live)) => self.visit_items(declared, live, place),
            (declared, live) => {
                if declared != live && place.is_written_by_controller() && is_respelled(declared, live) {
                    declared.clone_from(live);
                }
            }
        }
    }

    fn visit_fields(&mut self, declared: &mut Map<String, Value>, live: &Map<String, Value>, place: &WriteBackPlace) {
        let is_root = self.path.0.is_empty();
        for (name, value) in declared.iter_mut() {
            if is_root && name == "metadata" {
                continue;
            }
            if let Some(live) = live.get(name) {
                self.visit_child(Segment::field(name), value, live, place);
            }
        }
        // Go keeps every entry of a map, and adds none.
        if place.schema.is_map() {
            return;
        }
        self.accept_missing_empty_fields(declared, live);
        // A controller may add empty fields to an atomic value. But an edit of the manifest may have dropped just such
        // a field, so they are not accepted then.
        if place.is_atomic && !self.manifest_changed && place.is_written_by_controller() {
            for (name, value) in live.iter().filter(|(_, value)| is_empty(value)) {
                declared.entry(name).or_insert_with(|| value.clone());
            }
        }
    }

    fn visit_items(&mut self, declared: &mut [Value], live: &[Value], place: &WriteBackPlace) {
        if place.is_atomic {
            for (index, (item, live)) in declared.iter_mut().zip(live).enumerate() {
                self.visit_child(Segment::Index(index), item, live, place);
            }
            return;
        }
        let live_by_key: HashMap<_, _> = live.iter().map(|item| (place.schema.item_segment(item), item)).collect();
        for item in declared.iter_mut().filter(|item| item.is_object()) {
            let key = place.schema.item_segment(item);
            if let Some(live) = live_by_key.get(&key) {
                self.visit_child(key, item, live, place);
            }
        }
    }

    /// Visits a field or an item, and records it if a controller has come to own it by respelling it.
    fn visit_child(&mut self, segment: Segment, declared: &mut Value, live: &Value, parent: &WriteBackPlace) {
        let schema = parent.schema.child(&segment);
        let is_leaf = schema.layout(declared) == Layout::Leaf;
        let owners = if parent.is_atomic { parent.owners.clone() } else { parent.owners.child(&segment) };
        let is_leaf_of_another_owner = !parent.is_atomic && is_leaf && !owners.include(OwnerClass::Ours);
        let may_be_respelled = is_leaf_of_another_owner && declared != live;

        self.path.0.push(segment);
        self.visit(declared, live, &WriteBackPlace { schema, owners, is_atomic: parent.is_atomic || is_leaf });
        let was_respelled = may_be_respelled && declared == live;
        // A token that leaves out the key of a list item would stand for the other items too.
        if was_respelled && self.path.without_values() == self.path {
            self.found.respelled.insert(tokens::of_path(&self.path));
        }
        self.path.0.pop();
    }

    /// Records the fields that are declared empty, and drops those that the controller keeps leaving out.
    fn accept_missing_empty_fields(&mut self, declared: &mut Map<String, Value>, live: &Map<String, Value>) {
        declared.retain(|name, value| {
            if value.is_null() || !is_empty(value) {
                return true;
            }
            self.path.0.push(Segment::field(name));
            let token = tokens::of_path(&self.path);
            self.path.0.pop();

            self.found.declared_empty.insert(token.clone());
            if live.get(name).is_some_and(|live| !live.is_null()) {
                return true;
            }
            let corrections = self.corrections.get(token.as_str()).copied().unwrap_or(0);
            self.found.missing_empty.insert(token);
            if corrections < MAX_CORRECTIONS {
                return true;
            }
            // Go writes an empty list as null where it does not leave it out.
            *value = Value::Null;
            live.contains_key(name)
        });
    }
}
