//! Reads counters, generations and conditions. A value that is absent or of the wrong type reads as zero or empty.

use std::collections::HashSet;

use serde_json::Value;

use super::verdict::Verdict;

#[derive(Clone, Copy)]
pub(super) struct Object<'a>(pub &'a Value);

impl<'a> Object<'a> {
    pub fn group_kind(self) -> (&'a str, &'a str) {
        (self.text("/apiVersion").split_once('/').map_or("", |(group, _)| group), self.text("/kind"))
    }

    pub fn get(self, pointer: &str) -> Option<&'a Value> {
        self.0.pointer(pointer).filter(|value| !value.is_null())
    }

    pub fn text(self, pointer: &str) -> &'a str {
        self.get(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn number(self, pointer: &str) -> Option<u64> {
        self.get(pointer).and_then(Value::as_u64)
    }

    /// The server leaves most counters out when they are zero.
    pub fn count(self, pointer: &str) -> u64 {
        self.number(pointer).unwrap_or(0)
    }

    pub fn flag(self, pointer: &str) -> bool {
        self.get(pointer).and_then(Value::as_bool).unwrap_or(false)
    }

    pub fn items(self, pointer: &str) -> impl Iterator<Item = Object<'a>> + use<'a> {
        self.get(pointer).and_then(Value::as_array).into_iter().flatten().map(Object)
    }

    pub fn fields(self) -> impl Iterator<Item = (&'a str, Object<'a>)> + use<'a> {
        self.0.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), Object(value)))
    }

    pub fn is_deleted(self) -> bool {
        self.get("/metadata/deletionTimestamp").is_some()
    }

    pub fn has_status(self) -> bool {
        self.get("/status").and_then(Value::as_object).is_some_and(|status| !status.is_empty())
    }

    /// Whether the status says that it speaks of an earlier generation.
    pub fn is_stale(self) -> bool {
        self.is_ahead_of(self.get("/status/observedGeneration"))
    }

    /// Stale, or of a kind that always reports a generation and has not: its zeroed counters would pass for done.
    pub fn is_unobserved(self) -> bool {
        let always_reports = matches!(
            self.group_kind(),
            ("apps", "DaemonSet" | "Deployment" | "StatefulSet" | "ReplicaSet") | ("", "ReplicationController")
        );
        self.is_stale() || (always_reports && self.get("/status/observedGeneration").is_none())
    }

    /// Flux and others report a generation only once it has succeeded. Until then a condition says what is wrong.
    pub fn unobserved(self) -> Verdict {
        let is_current = |ready: &Condition| !ready.is_stale && ready.entry.get("/observedGeneration").is_some();
        match self.condition("Ready").filter(is_current) {
            Some(ready) if !ready.is("True") => self.require("Ready", "True"),
            _ => Verdict::unobserved(),
        }
    }

    /// Some controllers write the generation as a string, and some a hash, which says nothing.
    pub fn is_ahead_of(self, observed: Option<&Value>) -> bool {
        let observed = observed.and_then(|value| value.as_i64().or_else(|| value.as_str()?.parse().ok()));
        let generation = self.get("/metadata/generation").and_then(Value::as_i64);
        observed.zip(generation).is_some_and(|(observed, generation)| observed < generation)
    }

    pub fn condition(self, type_: &str) -> Option<Condition<'a>> {
        self.condition_among(self.items("/status/conditions"), type_)
    }

    /// The last of that type, since a few controllers append to a history.
    pub fn condition_among(self, all: impl Iterator<Item = Object<'a>>, type_: &str) -> Option<Condition<'a>> {
        all.filter(|entry| entry.text("/type") == type_).last().map(|entry| self.as_condition(entry))
    }

    /// The last of each type in a list of this object's conditions, in the list's order.
    pub fn latest_conditions(self, all: impl Iterator<Item = Object<'a>>) -> Vec<Condition<'a>> {
        let mut seen = HashSet::new();
        let all: Vec<_> = all.map(|entry| self.as_condition(entry)).collect();
        let mut latest: Vec<_> =
            all.into_iter().rev().filter(|one| !one.type_().is_empty() && seen.insert(one.type_())).collect();
        latest.reverse();
        latest
    }

    fn as_condition(self, entry: Object<'a>) -> Condition<'a> {
        Condition { entry, is_stale: self.is_ahead_of(entry.get("/observedGeneration")) }
    }

    /// The condition, if it is true.
    pub fn holds(self, type_: &str) -> Option<Condition<'a>> {
        self.condition(type_).filter(|condition| condition.is("True"))
    }

    /// Ready once the condition has this status for the current generation.
    pub fn require(self, type_: &str, status: &str) -> Verdict {
        require(self.condition(type_), type_, status).at(self.stage())
    }

    /// All that marks an advance in an object of an unknown kind.
    pub fn stage(self) -> impl std::hash::Hash + use<'a> {
        let conditions = self.items("/status/conditions").map(|entry| (entry.text("/type"), entry.get("/status")));
        (self.text("/status/phase"), conditions.collect::<Vec<_>>())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    pub entry: Object<'a>,
    pub is_stale: bool,
}

impl<'a> Condition<'a> {
    /// Controllers write `"True"`, `"true"` and `true` alike.
    pub fn is(self, status: &str) -> bool {
        match self.entry.get("/status") {
            Some(Value::String(text)) => text.eq_ignore_ascii_case(status),
            Some(Value::Bool(flag)) => flag.to_string().eq_ignore_ascii_case(status),
            _ => false,
        }
    }

    pub fn reason(self) -> &'a str {
        self.entry.text("/reason")
    }

    pub fn type_(self) -> &'a str {
        self.entry.text("/type")
    }

    pub fn message(self) -> &'a str {
        self.entry.text("/message")
    }

    /// A failure of an earlier generation does not condemn the fix.
    pub fn failure(self, what: &str) -> Verdict {
        if self.is_stale { Verdict::unobserved() } else { self.explain(Verdict::failed(what)) }
    }

    pub fn explain(self, verdict: Verdict) -> Verdict {
        verdict.quoting(self.reason()).quoting(self.message())
    }
}

pub(super) fn require(condition: Option<Condition>, type_: &str, status: &str) -> Verdict {
    let waiting = || Verdict::progressing(format!("waiting for condition {type_}={status}"));
    match condition {
        None => waiting(),
        Some(condition) if condition.is_stale => Verdict::unobserved(),
        Some(condition) if condition.is(status) => Verdict::ready(),
        Some(condition) => condition.explain(waiting()),
    }
}
