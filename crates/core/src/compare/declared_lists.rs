//! The walk over the keyed lists and sets that a manifest declares, and the order of their items.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    ignore::Patterns,
    options::ObjectRelation,
    path::Segment,
    quirks,
    suspect::{Cause, Confidence},
    walk::{Merged, MergedItems, Place, Walk},
};

/// An item of the manifest's list, after it was compared.
struct DeclaredItem {
    /// Its index in the live list, if it is there.
    live_index: Option<usize>,
    merged: Merged,
}

/// A position in the live list.
enum Slot {
    /// A declared item is here. The new order may put another declared item in its place.
    Declared,
    /// An item that the manifest does not name is here, and does not move.
    Undeclared(Merged),
}

/// A field that the server refused in a list's items, such as a port's name, with the values that are declared for it.
struct RefusedField<'a> {
    name: String,
    declared_values: HashSet<&'a Value>,
}

impl RefusedField<'_> {
    fn is_repeated_in(&self, item: &Value) -> bool {
        item.get(&self.name).is_some_and(|value| self.declared_values.contains(value))
    }
}

impl Walk<'_> {
    /// Walks a declared list: first its declared items, and then those that only the live object has.
    pub(super) fn visit_declared_list(
        &mut self,
        desired: &[Value],
        live: Option<&Vec<Value>>,
        place: &Place,
    ) -> Merged {
        let live_items = live.map(Vec::as_slice).unwrap_or_default();
        // Of live items with the same key, the last one counts.
        let live_indexes: HashMap<Segment, usize> =
            live_items.iter().enumerate().map(|(index, item)| (place.schema.item_segment(item), index)).collect();
        let first_suspect = self.suspects.len();

        let mut declared = Vec::new();
        for (index, item) in desired.iter().enumerate() {
            let live_index = live_indexes.get(&place.schema.item_segment(item)).copied();
            let merged = match live_index.and_then(|live_index| live_items.get(live_index)) {
                Some(live) => {
                    self.at_item(place, index, live, |walk, place| walk.visit_declared(item, Some(live), place))
                }
                None => self.at_item(place, index, item, |walk, place| walk.visit_missing_item(item, place)),
            };
            declared.push(DeclaredItem { live_index, merged });
        }

        let matched_indexes: HashSet<usize> = declared.iter().filter_map(|item| item.live_index).collect();
        let refused_fields = self.refused_item_fields(desired);
        let mut slots = Vec::new();
        for (index, item) in live_items.iter().enumerate() {
            let is_overridden = live_indexes.get(&place.schema.item_segment(item)) != Some(&index);
            if is_overridden {
                // An apply fails on a list with a duplicate key, so a patch removes the earlier item.
                self.needs_patch = true;
            } else if matched_indexes.contains(&index) {
                slots.push(Slot::Declared);
            } else if refused_fields.iter().any(|field| field.is_repeated_in(item)) {
                // The server refused this item beside a declared one, so a patch removes it.
                self.needs_patch = true;
            } else {
                let merged = self.at_item(place, index, item, |walk, place| {
                    if desired.is_empty() {
                        walk.visit_item_of_list_declared_empty(item, place)
                    } else {
                        walk.visit_undeclared_item(item, place)
                    }
                });
                slots.push(Slot::Undeclared(merged));
            }
        }
        if desired.is_empty() && self.suspects.len() > first_suspect {
            self.needs_patch = true;
        }

        let has_meaningful_order = quirks::is_ordered(self.comparer.kind, self.field_name());
        let keeps_live_order = if has_meaningful_order {
            place.ignored.matches()
        } else {
            // Only an edit of the manifest reorders such a list.
            self.options.already_applied || self.options.relation != ObjectRelation::Owned
        };
        if keeps_live_order {
            declared = in_live_order(declared);
        } else if has_meaningful_order {
            self.check_order(&declared, live_items, place);
        }

        let MergedItems { body, target } = fill_slots(slots, declared);
        let stays_absent = live.is_none() && target.is_empty();
        Merged { body: Some(body.into()), target: if stays_absent { None } else { Some(target.into()) } }
    }

    /// A missing item is created whole, because its ignored fields are "set on creation".
    fn visit_missing_item(&mut self, item: &Value, place: &Place) -> Merged {
        if place.ignored.matches() {
            return Merged::default();
        }
        self.visit_leaf(item, None, &Place { ignored: Patterns::default(), ..place.clone() })
    }

    fn refused_item_fields<'d>(&self, desired: &'d [Value]) -> Vec<RefusedField<'d>> {
        let with_declared_values = |name: &str| RefusedField {
            name: name.to_owned(),
            declared_values: desired.iter().filter_map(|item| item.get(name)).collect(),
        };
        self.refused_fields_here().into_iter().map(with_declared_values).collect()
    }

    /// Records a suspect if the live list has the declared items in another order.
    fn check_order(&mut self, declared: &[DeclaredItem], live: &[Value], place: &Place) {
        let mut live_indexes: Vec<usize> = declared.iter().filter_map(|item| item.live_index).collect();
        if live_indexes.is_sorted() {
            return;
        }
        let names_at = |indexes: &[usize]| -> Value {
            indexes.iter().filter_map(|index| live.get(*index)?.get("name").cloned()).collect()
        };
        let desired_order = names_at(&live_indexes);
        live_indexes.sort_unstable();
        let live_order = names_at(&live_indexes);
        let change = self.change_here(Some(desired_order), Some(live_order));
        self.add_suspect(place, Cause::Order, Confidence::Likely, vec![change]);
    }
}

/// Sorts the items that exist into their live order. A missing item stays behind the item that it follows.
fn in_live_order(declared: Vec<DeclaredItem>) -> Vec<DeclaredItem> {
    let mut last_live_index = None;
    let mut ranked = Vec::with_capacity(declared.len());
    for item in declared {
        last_live_index = item.live_index.or(last_live_index);
        ranked.push((last_live_index, item));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, item)| item).collect()
}

/// Puts the declared items, in order, into the slots that declared items have now, so that other owners' items stay
/// where they are. A missing item has no slot, and goes in just before the next item that exists.
fn fill_slots(slots: Vec<Slot>, declared: Vec<DeclaredItem>) -> MergedItems {
    let mut declared = declared.into_iter();
    let mut merged = MergedItems::default();
    for slot in slots {
        match slot {
            Slot::Undeclared(item) => merged.push(item),
            Slot::Declared => {
                for item in declared.by_ref() {
                    merged.push(item.merged);
                    if item.live_index.is_some() {
                        break;
                    }
                }
            }
        }
    }
    for item in declared {
        merged.push(item.merged);
    }
    merged
}
