//! The walk over the values, structs and maps that a manifest declares. Its lists are in `declared_lists.rs`.

use serde_json::{Map, Value};

use super::{
    managers::writes_whole_manifests,
    options::ObjectRelation,
    owners::OwnerClass,
    quirks,
    schema::{Container, Layout, Scalar},
    suspect::{Cause, Confidence},
    values::{Change, is_empty},
    walk::{Merged, MergedFields, Place, Walk},
};

impl Walk<'_> {
    /// Compares a declared value with the live one, part by part where server-side apply owns it in parts.
    pub(super) fn visit_declared(&mut self, desired: &Value, live: Option<&Value>, place: &Place) -> Merged {
        let layout = place.schema.layout(desired);
        let is_compared_whole = match live {
            Some(live) => place.schema.layout(live) != layout,
            None => {
                // A missing struct is one difference, not one for each of its fields.
                let is_one_difference =
                    layout == Layout::Struct && self.field_name() != "metadata" && place.ignored.is_empty();
                is_one_difference || (self.comparer.is_custom && is_empty(desired))
            }
        };
        if is_compared_whole {
            return self.visit_leaf(desired, live, place);
        }
        match (layout, desired) {
            (Layout::Struct, Value::Object(fields)) => {
                self.visit_declared_fields(fields, live.and_then(Value::as_object), place, Container::Struct)
            }
            (Layout::Map, Value::Object(fields)) => {
                self.visit_declared_fields(fields, live.and_then(Value::as_object), place, Container::Map)
            }
            (Layout::KeyedList | Layout::Set, Value::Array(items)) => {
                self.visit_declared_list(items, live.and_then(Value::as_array), place)
            }
            _ => self.visit_leaf(desired, live, place),
        }
    }

    /// Compares a declared value with the live one as a whole. It yields at most one suspect.
    pub(super) fn visit_leaf(&mut self, desired: &Value, live: Option<&Value>, place: &Place) -> Merged {
        let live_value = || Merged { body: live.cloned(), target: live.cloned() };
        if place.ignored.matches() || place.owners.include(OwnerClass::Ignored) {
            return live_value();
        }
        // An `ignore` path may lead into an atomic value.
        let adjusted =
            if place.ignored.is_empty() { None } else { place.ignored.with_live_values(Some(desired), live) };
        let desired = adjusted.as_ref().unwrap_or(desired);

        let changes = self.comparer.changes(Some(desired), live, place.schema, &mut self.path, place.container);
        if changes.is_empty() {
            // The live spelling is kept, so that an apply for another reason restarts no pod.
            return live_value();
        }
        let only_defaults = changes.iter().all(|change| change.maybe_default);
        let may_be_mutation = self.options.apply_was_mutated && place.owners.are_only_ours();
        if self.is_untouched_since_apply(place) && (only_defaults || may_be_mutation) {
            return Merged { body: Some(desired.clone()), target: live.cloned() };
        }
        let confidence = if only_defaults {
            self.confidence_in_possible_defaults(&changes, place)
        } else {
            self.confidence_in_changed_value(&changes, place)
        };
        self.add_suspect(place, Cause::Declared, confidence, changes);
        Merged { body: Some(desired.clone()), target: Some(desired.clone()) }
    }

    /// Every change by another manager takes the field away from the config. So where the config still owns the field,
    /// any difference was already there in the reply to its own apply.
    fn is_untouched_since_apply(&self, place: &Place) -> bool {
        self.options.already_applied && place.owners.include(OwnerClass::Ours)
    }

    /// Rates changes that could all be the server's defaults.
    fn confidence_in_possible_defaults(&self, changes: &[Change], place: &Place) -> Confidence {
        let is_hand_edited =
            place.owners.at_or_below().any(|owner| owner.is_person && !writes_whole_manifests(owner.name));
        let was_applied = self.options.already_applied && self.options.relation == ObjectRelation::Owned;
        let has_other_writer = place.owners.last_other_writer().is_some();
        let has_lost_a_value = changes.iter().any(|change| change.live.is_none());
        if is_hand_edited || (was_applied && (has_other_writer || has_lost_a_value)) {
            Confidence::Likely
        } else {
            Confidence::Unlikely
        }
    }

    /// Rates changes of which at least one is not a default that the server filled in.
    fn confidence_in_changed_value(&self, changes: &[Change], place: &Place) -> Confidence {
        // The server may replace a declared empty value by a default.
        let is_definite = |change: &Change| !change.maybe_default && !change.desired.as_ref().is_some_and(is_empty);
        if changes.iter().any(is_definite) {
            let may_be_the_servers = self.is_untouched_since_apply(place) || self.options.apply_was_mutated;
            if may_be_the_servers { Confidence::Likely } else { Confidence::Certain }
        } else if place.schema.scalar() == Some(Scalar::IntOrString) && !self.options.already_applied {
            Confidence::Unlikely
        } else {
            Confidence::Likely
        }
    }

    /// Walks a declared struct or map: first its declared fields, and then those that only the live object has.
    fn visit_declared_fields(
        &mut self,
        desired: &Map<String, Value>,
        live: Option<&Map<String, Value>>,
        place: &Place,
        container: Container,
    ) -> Merged {
        let first_suspect = self.suspects.len();
        let mut merged = MergedFields::default();
        for (name, value) in desired {
            let live = live.and_then(|live| live.get(name));
            let field = self.at_field(place, name, container, |walk, place| walk.visit_declared(value, live, place));
            merged.insert(name, field);
        }

        let has_account_alias = !self.comparer.is_custom && quirks::has_account_alias(place.schema);
        let undeclared = live.into_iter().flatten().filter(|(name, _)| !desired.contains_key(*name));
        for (name, value) in undeclared.clone() {
            if has_account_alias && name == quirks::SERVICE_ACCOUNT_ALIAS {
                continue;
            }
            let field = self.at_field(place, name, container, |walk, place| walk.visit_undeclared(value, place));
            merged.insert(name, field);
        }

        let field_depth = self.path.0.len() + 1;
        let a_field_differs =
            self.suspects.iter().skip(first_suspect).any(|suspect| suspect.path.0.len() == field_depth);
        if a_field_differs && container == Container::Struct {
            for name in self.clashing_fields(undeclared.map(|(name, _)| name.as_str()).collect()) {
                if merged.target.remove(name).is_some() {
                    self.needs_patch = true;
                }
            }
        }
        // After an apply alone, the server would bring the service account back from its alias.
        if has_account_alias && live.is_some_and(names_service_account) && !names_service_account(&merged.target) {
            self.needs_patch = true;
        }
        // When an apply takes the last field out of a declared `{}`, the server makes it null.
        if desired.is_empty() && self.suspects.len() > first_suspect {
            self.needs_patch = true;
        }

        let stays_absent = live.is_none() && merged.target.is_empty();
        if !stays_absent {
            Merged { body: Some(merged.body.into()), target: Some(merged.target.into()) }
        } else if desired.is_empty() {
            Merged { body: Some(merged.body.into()), target: None }
        } else {
            Merged::default()
        }
    }

    /// Returns the undeclared fields to remove after a refusal. They are taken for members of a union that the manifest
    /// has moved away from, such as `rollingUpdate` beside `type: Recreate`.
    fn clashing_fields<'n>(&self, mut undeclared: Vec<&'n str>) -> Vec<&'n str> {
        let refused = self.refused_fields_here();
        if refused.is_empty() {
            return Vec::new();
        }
        // If the server names no undeclared field, any of them may be the one that clashes. But the top of a spec holds
        // too much that belongs to others to clear it on a guess.
        let is_top_level = self.path.0.len() < 2;
        if is_top_level || undeclared.iter().any(|name| refused.contains(name)) {
            undeclared.retain(|name| refused.contains(name));
        }
        undeclared
    }
}

fn names_service_account(pod_spec: &Map<String, Value>) -> bool {
    pod_spec.get(quirks::SERVICE_ACCOUNT_NAME).is_some_and(|name| name != "")
}
