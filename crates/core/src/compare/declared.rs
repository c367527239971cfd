//! The walk over what a manifest declares.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{
    ignore::Patterns,
    options::Stance,
    owners::{CLIENT_SIDE_APPLY, Class},
    path::Segment,
    quirks,
    schema::{Layout, Scalar},
    suspect::{Cause, Confidence},
    values::{Change, is_empty},
    walk::{Merged, Place, Walk},
};

impl Walk<'_> {
    pub(super) fn declared(&mut self, desired: &Value, live: Option<&Value>, place: &Place) -> Merged {
        let layout = place.schema.layout(desired);
        let comparable = live.is_none_or(|live| place.schema.layout(live) == layout);
        // A missing struct is one difference, not one for each of its fields.
        let missing_struct =
            live.is_none() && layout == Layout::Struct && self.field_name() != "metadata" && place.ignored.is_spent();
        let missing_empty = live.is_none() && self.comparer.verbatim && is_empty(desired);
        match (layout, desired) {
            _ if !comparable || missing_struct || missing_empty => self.leaf(desired, live, place),
            (Layout::Struct | Layout::Map, Value::Object(fields)) => {
                self.fields(fields, live.and_then(Value::as_object), place, layout == Layout::Map)
            }
            (Layout::Keyed | Layout::Set, Value::Array(items)) => {
                self.items(items, live.and_then(Value::as_array), place)
            }
            _ => self.leaf(desired, live, place),
        }
    }

    fn leaf(&mut self, desired: &Value, live: Option<&Value>, place: &Place) -> Merged {
        let as_live = || Merged { body: live.cloned(), target: live.cloned() };
        if place.ignored.matches() || place.owners.include(Class::Ignored) {
            return as_live();
        }
        let grafted = (!place.ignored.is_spent()).then(|| place.ignored.graft(Some(desired), live)).flatten();
        let desired = grafted.as_ref().unwrap_or(desired);
        let changes = self.comparer.changes(Some(desired), live, place.schema, &mut self.path, place.in_map);
        if changes.is_empty() {
            // The live spelling, so that applying for another reason restarts no pod.
            return as_live();
        }
        // Every change by another manager takes the field away from the config. So where the config still has it,
        // the difference was there in the reply to its own apply.
        let soft = changes.iter().all(|change| change.maybe_default);
        let untouched = self.options.settled && place.owners.include(Class::Ours);
        if untouched && (soft || (self.options.mutated && place.owners.are_only_ours())) {
            return Merged { body: Some(desired.clone()), target: live.cloned() };
        }
        let confidence = self.confidence(&changes, soft, untouched, place);
        self.suspect(place, Cause::Declared, confidence, changes);
        Merged { body: Some(desired.clone()), target: Some(desired.clone()) }
    }

    fn confidence(&self, changes: &[Change], soft: bool, untouched: bool, place: &Place) -> Confidence {
        if soft {
            let wrote_it_all =
                |name| matches!(name, "kubectl" | "kubectl-create" | "kubectl-replace" | CLIENT_SIDE_APPLY);
            let edited = place.owners.within().any(|owner| owner.is_person && !wrote_it_all(owner.name));
            let taken =
                self.options.settled && self.options.stance == Stance::Owned && place.owners.latest_other().is_some();
            let removed = self.options.settled
                && self.options.stance == Stance::Owned
                && changes.iter().any(|c| c.live.is_none());
            return if edited || taken || removed { Confidence::Likely } else { Confidence::Doubtful };
        }
        // The server may replace an empty value by a default.
        let definite =
            changes.iter().any(|change| !change.maybe_default && change.desired.as_ref().is_none_or(|d| !is_empty(d)));
        match definite {
            true if !untouched && !self.options.mutated => Confidence::Certain,
            false if place.schema.scalar() == Some(Scalar::IntOrString) && !self.options.settled => {
                Confidence::Doubtful
            }
            _ => Confidence::Likely,
        }
    }

    fn fields(
        &mut self,
        desired: &Map<String, Value>,
        live: Option<&Map<String, Value>>,
        place: &Place,
        in_map: bool,
    ) -> Merged {
        let (mut body, mut target) = (Map::new(), Map::new());
        let mut put = |name: &String, merged: Merged| {
            body.extend(merged.body.map(|value| (name.clone(), value)));
            target.extend(merged.target.map(|value| (name.clone(), value)));
        };
        let first_suspect = self.suspects.len();
        for (name, value) in desired {
            let live = live.and_then(|live| live.get(name));
            put(name, self.field(place, name, in_map, |walk, place| walk.declared(value, live, place)));
        }
        let aliased = !self.comparer.verbatim && quirks::has_account_alias(place.schema);
        let undeclared = || live.into_iter().flatten().filter(|(name, _)| !desired.contains_key(*name));
        for (name, value) in undeclared().filter(|(name, _)| !aliased || *name != quirks::ACCOUNT_ALIAS) {
            put(name, self.field(place, name, in_map, |walk, place| walk.undeclared(value, place)));
        }
        let changed_here = self.suspects.iter().skip(first_suspect).any(|s| s.path.0.len() == self.path.0.len() + 1);
        if changed_here && !in_map {
            for name in self.clashing(undeclared().map(|(name, _)| name.as_str()).collect()) {
                self.needs_patch |= target.remove(name).is_some();
            }
        }
        if aliased {
            let account = |spec: &Map<String, Value>| spec.get(quirks::ACCOUNT).is_some_and(|name| name != "");
            self.needs_patch |= live.is_some_and(account) && !account(&target);
        }
        // When an apply takes the last field out of a declared `{}`, the server makes it null.
        self.needs_patch |= desired.is_empty() && self.suspects.len() > first_suspect;
        let absent = live.is_none() && target.is_empty();
        Merged { body: (!absent || desired.is_empty()).then(|| body.into()), target: (!absent).then(|| target.into()) }
    }

    /// The names of the fields of this struct or its items that the server objected to; `""` for the whole.
    fn refused_here(&self) -> Vec<&str> {
        if self.options.refused.is_empty() {
            return Vec::new();
        }
        let here = self.path.dotted_fields();
        let rest = self.options.refused.iter().filter_map(|field| field.strip_prefix(&here));
        rest.filter_map(|rest| rest.strip_prefix('.').or(rest.is_empty().then_some("")))
            .filter(|name| !name.contains('.'))
            .collect()
    }

    /// Members of a union that the manifest has moved away from, such as `rollingUpdate` beside `type: Recreate`.
    fn clashing<'n>(&self, mut undeclared: Vec<&'n str>) -> Vec<&'n str> {
        let refused = self.refused_here();
        // The top of a spec holds too much that belongs to others to clear it on a hunch.
        let named_only = self.path.0.len() < 2 || undeclared.iter().any(|name| refused.contains(name));
        undeclared.retain(|name| if named_only { refused.contains(name) } else { !refused.is_empty() });
        undeclared
    }

    fn items(&mut self, desired: &[Value], live: Option<&Vec<Value>>, place: &Place) -> Merged {
        let live_items = live.map(Vec::as_slice).unwrap_or_default();
        let positions: HashMap<Segment, usize> =
            live_items.iter().enumerate().map(|(index, item)| (place.schema.identify(item), index)).collect();
        let first_suspect = self.suspects.len();

        let mut declared = Vec::new();
        for (index, item) in desired.iter().enumerate() {
            let position = positions.get(&place.schema.identify(item)).copied();
            let merged = match position.and_then(|position| live_items.get(position)) {
                Some(live) => self.item(place, index, live, |walk, place| walk.declared(item, Some(live), place)),
                None => self.item(place, index, item, |walk, place| walk.missing_item(item, place)),
            };
            declared.push((position, merged));
        }

        let taken: HashSet<usize> = declared.iter().filter_map(|(position, _)| *position).collect();
        let collides = self.collision(desired);
        let mut slots: Vec<Option<Merged>> = Vec::new();
        for (index, item) in live_items.iter().enumerate() {
            if positions.get(&place.schema.identify(item)) != Some(&index) {
                // An earlier twin, which the later one overrides and an apply would trip over.
                self.needs_patch = true;
            } else if taken.contains(&index) {
                slots.push(None);
            } else if collides(item) {
                self.needs_patch = true;
            } else {
                let merged =
                    self.item(place, index, item, |walk, place| walk.extra_item(item, place, desired.is_empty()));
                slots.push(Some(merged));
            }
        }
        self.needs_patch |= desired.is_empty() && self.suspects.len() > first_suspect;

        if self.keeps_live_order(&declared, live_items, place) {
            sort_present(&mut declared);
        }
        let merged = interleave(declared, slots);
        let (body, target): (Vec<_>, Vec<_>) = merged.into_iter().map(|item| (item.body, item.target)).unzip();
        let list = |items: Vec<Option<Value>>| items.into_iter().flatten().collect::<Vec<_>>();
        let (body, target) = (list(body), list(target));
        Merged { body: Some(body.into()), target: (live.is_some() || !target.is_empty()).then(|| target.into()) }
    }

    /// An item that is not there is created whole: its ignored fields are "set on creation".
    fn missing_item(&mut self, item: &Value, place: &Place) -> Merged {
        if place.ignored.matches() {
            return Merged::default();
        }
        self.leaf(item, None, &Place { ignored: Patterns::default(), ..place.clone() })
    }

    /// Tells whether the server refused a field, such as a port's name, in which an item repeats a declared one.
    fn collision<'d>(&self, desired: &'d [Value]) -> impl Fn(&Value) -> bool + use<'d> {
        let values = |name: &str| (name.to_owned(), desired.iter().filter_map(|item| item.get(name)).collect());
        let declared: Vec<(String, HashSet<&Value>)> = self.refused_here().into_iter().map(values).collect();
        move |item| declared.iter().any(|(name, values)| item.get(name).is_some_and(|value| values.contains(value)))
    }

    /// Reports a new order where it has a meaning. Elsewhere only an edit of the manifest reorders a list.
    fn keeps_live_order(&mut self, declared: &[(Option<usize>, Merged)], live: &[Value], place: &Place) -> bool {
        if !quirks::is_ordered(self.comparer.kind, self.field_name()) {
            return self.options.settled || self.options.stance != Stance::Owned;
        }
        if place.ignored.matches() {
            return true;
        }
        let mut positions: Vec<usize> = declared.iter().filter_map(|(position, _)| *position).collect();
        if !positions.is_sorted() {
            let names = |positions: &[usize]| -> Value {
                positions.iter().filter_map(|index| live.get(*index)?.get("name").cloned()).collect()
            };
            let desired = names(&positions);
            positions.sort_unstable();
            let changes = self.change(Some(desired), Some(names(&positions)));
            self.suspect(place, Cause::Order, Confidence::Likely, changes);
        }
        false
    }
}

/// Puts the items that exist into their live order; a missing one stays behind the item that it follows.
fn sort_present(declared: &mut Vec<(Option<usize>, Merged)>) {
    let mut anchor = None;
    let anchored = declared.drain(..).map(|item| {
        anchor = item.0.or(anchor);
        (anchor, item)
    });
    let mut anchored: Vec<_> = anchored.collect();
    anchored.sort_by_key(|(anchor, _)| *anchor);
    declared.extend(anchored.into_iter().map(|(_, item)| item));
}

/// Fills the empty slots with the declared items, in order, so that other owners' items stay where they are.
fn interleave(declared: Vec<(Option<usize>, Merged)>, slots: Vec<Option<Merged>>) -> Vec<Merged> {
    let mut declared = declared.into_iter();
    let mut merged = Vec::new();
    for slot in slots {
        match slot {
            Some(other) => merged.push(other),
            None => {
                for (position, item) in declared.by_ref() {
                    merged.push(item);
                    if position.is_some() {
                        break;
                    }
                }
            }
        }
    }
    merged.extend(declared.map(|(_, item)| item));
    merged
}
