//! The walk over what only the live object has. It removes what is left over from an earlier manifest and what a
//! person added, and keeps the rest.

use serde_json::{Map, Value};

use super::{
    owners::{Class, Owner},
    path::{Path, Segment, text},
    quirks::CA_BUNDLE,
    schema::Layout,
    suspect::{Cause, Confidence},
    values::is_empty,
    walk::{Merged, Place, Walk},
};
use crate::model::keep;

fn kept(live: &Value) -> Merged {
    Merged { body: None, target: Some(live.clone()) }
}

/// Whether an undeclared field of this owner's should go.
fn is_unwanted(owner: &Owner, place: &Place) -> bool {
    match owner.class {
        Class::Ours => true,
        Class::Earlier | Class::Person => !place.operational.matches(),
        _ => false,
    }
}

/// Whether these owners of one value leave it free to be removed.
fn is_removable<'a>(owners: impl Iterator<Item = &'a Owner<'a>>, place: &Place) -> bool {
    let owners: Vec<_> = owners.collect();
    let any = |class| owners.iter().any(|owner| owner.class == class && is_unwanted(owner, place));
    let held = owners.iter().any(|owner| match owner.class {
        Class::Applier | Class::Ignored => true,
        // Whoever also has a hand on the replica count keeps it.
        class => class != Class::Ours && place.operational.matches(),
    });
    let by_hand = any(Class::Person) && owners.iter().all(|owner| owner.class == Class::Person);
    by_hand || (!held && (any(Class::Ours) || any(Class::Earlier)))
}

/// Whether a person made this struct only to put a `caBundle` into it.
fn holds_only_a_bundle(fields: &Map<String, Value>, place: &Place) -> bool {
    fn is_bundle((name, value): (&String, &Value)) -> bool {
        name == CA_BUNDLE || value.as_object().is_some_and(|inner| !inner.is_empty() && inner.iter().all(is_bundle))
    }
    !place.owners.include(Class::Ours) && !fields.is_empty() && fields.iter().all(is_bundle)
}

/// Whether the value is a mark that rules out the deletion of its object.
fn is_keep_mark(path: &Path, value: &Value) -> bool {
    let [Segment::Field(top), Segment::Field(map), Segment::Field(name)] = path.0.as_slice() else { return false };
    top == "metadata" && !keep::occasions(map, name, value.as_str().unwrap_or_default()).is_empty()
}

impl Walk<'_> {
    pub(super) fn undeclared(&mut self, live: &Value, place: &Place) -> Merged {
        if place.never_removed.matches() || !place.owners.within().any(|owner| is_unwanted(owner, place)) {
            return kept(live);
        }
        match (place.schema.layout(live), live) {
            (Layout::Struct, Value::Object(fields))
                if self.goes_whole(place) && !holds_only_a_bundle(fields, place) =>
            {
                if place.owners.within().filter(|owner| is_unwanted(owner, place)).count() > 1 {
                    // Several had a hand in it: say who did what.
                    self.undeclared_fields(fields, place, false);
                    self.needs_patch = true;
                    return Merged::default();
                }
                self.remove(live, place)
            }
            (layout @ (Layout::Struct | Layout::Map), Value::Object(fields)) => {
                self.undeclared_fields(fields, place, layout == Layout::Map)
            }
            (Layout::Keyed | Layout::Set, Value::Array(items)) => {
                let item =
                    |(index, item)| self.item(place, index, item, |walk, place| walk.extra_item(item, place, false));
                let (body, target): (Vec<_>, Vec<_>) =
                    items.iter().enumerate().map(item).map(|m| (m.body, m.target)).unzip();
                let list = |items: Vec<Option<Value>>| {
                    Some(items.into_iter().flatten().collect::<Value>()).filter(|list| !is_empty(list))
                };
                Merged { body: list(body), target: list(target).or_else(|| items.is_empty().then(|| live.clone())) }
            }
            // An apply that left out an ignored field of the config's own would reset it. So it would the
            // replica count, which a manifest drops to leave it to an autoscaler.
            _ if place.ignored.matches() || self.path == Path::of_fields(&["spec", "replicas"]) => {
                Merged { body: place.owners.include(Class::Ours).then(|| live.clone()), ..kept(live) }
            }
            _ if !place.owners.include(Class::Ours) && is_keep_mark(&self.path, live) => kept(live),
            _ if is_removable(place.owners.within(), place) => self.remove(live, place),
            _ => kept(live),
        }
    }

    /// A live list item that the manifest does not name. A list that is declared empty tolerates none.
    pub(super) fn extra_item(&mut self, item: &Value, place: &Place, declared_empty: bool) -> Merged {
        let intruder = declared_empty && place.owners.latest_other().is_some() && !place.owners.include(Class::Ignored);
        if !place.ignored.matches() && (intruder || is_removable(place.owners.here(), place)) {
            return self.remove(item, place);
        }
        match item {
            Value::Object(fields) if place.schema.layout(item) != Layout::Leaf => {
                self.undeclared_fields(fields, place, false)
            }
            _ => self.undeclared(item, place),
        }
    }

    /// A struct goes with the defaults in it, if it was put there by those whose fields go and nobody else has a part.
    fn goes_whole(&self, place: &Place) -> bool {
        let created = place.owners.here().chain(place.owners.within().filter(|owner| owner.applies));
        let created_by_unwanted = created.into_iter().any(|owner| is_unwanted(owner, place));
        let shared = place.owners.within().any(|owner| !is_unwanted(owner, place) && owner.class != Class::Bystander);
        let spares_something = [&place.ignored, &place.operational, &place.never_removed].iter().any(|p| !p.is_spent());
        created_by_unwanted
            && !shared
            && !spares_something
            && self.field_name() != "metadata"
            && is_removable(place.owners.within(), place)
    }

    fn undeclared_fields(&mut self, live: &Map<String, Value>, place: &Place, in_map: bool) -> Merged {
        let keys = match self.path.0.last() {
            Some(Segment::Key(keys)) => keys.iter().map(|(name, _)| name.clone()).collect(),
            _ => Vec::new(),
        };
        let (mut body, mut target) = (Map::new(), Map::new());
        for (name, value) in live {
            let merged = match keys.contains(name) {
                true => kept(value),
                false => self.field(place, name, in_map, |walk, place| walk.undeclared(value, place)),
            };
            body.extend(merged.body.map(|value| (name.clone(), value)));
            target.extend(merged.target.map(|value| (name.clone(), value)));
        }
        if !body.is_empty() {
            body.extend(keys.into_iter().filter_map(|name| Some((name.clone(), live.get(&name)?.clone()))));
        }
        let emptied = target.is_empty() && !live.is_empty();
        Merged { body: (!body.is_empty()).then(|| body.into()), target: (!emptied).then(|| target.into()) }
    }

    fn remove(&mut self, live: &Value, place: &Place) -> Merged {
        let is_default =
            place.schema.default.as_deref().is_some_and(|default| !place.in_map && text(default) == text(live));
        // Client-side apply is credited with the defaults too, but it also notes what it really declared.
        let only_credited = place.owners.within().all(|owner| owner.keeps_notes)
            && self.last_applied.is_some_and(|declared| {
                self.path.0.iter().try_fold(declared, |fields, segment| fields.children.get(segment)).is_none()
            });
        if only_credited {
            return kept(live);
        }
        let empty = !self.comparer.verbatim && live.is_object() && is_empty(live) && !place.owners.include(Class::Ours);
        let confidence = if is_default || empty { Confidence::Doubtful } else { Confidence::Likely };
        let changes = self.change(None, Some(live.clone()));
        self.suspect(place, Cause::Undeclared, confidence, changes);
        self.needs_patch |= !place.owners.are_only_ours();
        Merged::default()
    }
}
