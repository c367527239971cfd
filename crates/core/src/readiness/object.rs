//! Reads what objects of all kinds have in common: a group and kind, generations and conditions.

use std::{cmp::Ordering, collections::HashSet, hash::Hash, ops::Deref};

use serde_json::Value;

use super::{
    condition::{Condition, require_status},
    json_view::JsonView,
    verdict::Verdict,
};
use crate::model::is_built_in_group;

/// A whole object, as the API server returned it. Its other fields are read with the methods of [`JsonView`].
#[derive(Clone, Copy)]
pub(super) struct LiveObject<'a>(JsonView<'a>);

impl<'a> Deref for LiveObject<'a> {
    type Target = JsonView<'a>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> LiveObject<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self(JsonView::new(object))
    }

    /// Returns the API group, which is empty for the core group.
    pub fn group(self) -> &'a str {
        self.text("/apiVersion").split_once('/').map_or("", |(group, _version)| group)
    }

    pub fn kind(self) -> &'a str {
        self.text("/kind")
    }

    /// Returns whether the kind is neither Kubernetes' own nor this operator's.
    pub fn is_custom(self) -> bool {
        !is_built_in_group(self.group()) && self.group() != "desiredconfig.dev"
    }

    pub fn is_terminating(self) -> bool {
        self.has("/metadata/deletionTimestamp")
    }

    /// Returns whether the status exists and has at least one field.
    pub fn has_status(self) -> bool {
        self.get("/status").and_then(Value::as_object).is_some_and(|status| !status.is_empty())
    }

    /// Returns whether `status.observedGeneration` names an earlier generation.
    pub fn has_stale_status(self) -> bool {
        self.is_earlier_generation(self.get("/status/observedGeneration"))
    }

    /// Returns whether the status is stale, or lacks the `observedGeneration` that its kind always reports.
    ///
    /// The second case is a new workload, whose counters are all zero and would otherwise look complete.
    pub fn is_generation_unobserved(self) -> bool {
        let always_reports_generation = matches!(
            (self.group(), self.kind()),
            ("apps", "DaemonSet" | "Deployment" | "StatefulSet" | "ReplicaSet") | ("", "ReplicationController")
        );
        self.has_stale_status() || (always_reports_generation && !self.has("/status/observedGeneration"))
    }

    /// Returns whether `observed` is a generation before the object's current one.
    pub fn is_earlier_generation(self, observed: Option<&Value>) -> bool {
        self.compare_generation(observed) == Some(Ordering::Less)
    }

    pub fn is_current_generation(self, observed: Option<&Value>) -> bool {
        self.compare_generation(observed) == Some(Ordering::Equal)
    }

    /// Some controllers write the number as a string. Others write a hash, which can't be compared.
    fn compare_generation(self, observed: Option<&Value>) -> Option<Ordering> {
        let observed = match observed? {
            Value::String(text) => text.parse().ok()?,
            other => other.as_i64()?,
        };
        Some(observed.cmp(&self.get("/metadata/generation")?.as_i64()?))
    }

    pub fn condition(self, type_: &str) -> Option<Condition<'a>> {
        self.find_condition(self.items("/status/conditions"), type_)
    }

    /// Returns the condition of this type only if its status is true.
    pub fn true_condition(self, type_: &str) -> Option<Condition<'a>> {
        self.condition(type_).filter(|condition| condition.is_true())
    }

    /// Finds a condition in a list from anywhere in this object.
    ///
    /// The last one of the type counts, because a few controllers append to the list as to a history.
    pub fn find_condition(self, list: impl Iterator<Item = JsonView<'a>>, type_: &str) -> Option<Condition<'a>> {
        let latest = list.filter(|item| item.text("/type") == type_).last()?;
        Some(self.read_condition(latest))
    }

    /// Returns the last condition of each type in a list from anywhere in this object, in the list's order.
    pub fn latest_conditions(self, list: impl Iterator<Item = JsonView<'a>>) -> Vec<Condition<'a>> {
        let mut conditions: Vec<_> = list.map(|item| self.read_condition(item)).collect();
        let mut seen_types = HashSet::new();
        conditions.reverse();
        conditions.retain(|condition| !condition.type_().is_empty() && seen_types.insert(condition.type_()));
        conditions.reverse();
        conditions
    }

    fn read_condition(self, json: JsonView<'a>) -> Condition<'a> {
        Condition { json, is_stale: self.is_earlier_generation(json.get("/observedGeneration")) }
    }

    /// Returns Ready once the condition has this status for the current generation.
    pub fn require_condition(self, type_: &str, status: &str) -> Verdict {
        require_status(self.condition(type_), type_, status).with_progress(self.progress_markers())
    }

    /// Returns the phase and the status of each condition. For any kind, a change in these counts as progress.
    pub fn progress_markers(self) -> impl Hash + use<'a> {
        let conditions = self.items("/status/conditions").map(|item| (item.text("/type"), item.get("/status")));
        (self.text("/status/phase"), conditions.collect::<Vec<_>>())
    }
}
