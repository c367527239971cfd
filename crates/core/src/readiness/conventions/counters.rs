//! Reads counters that are named like those of the built-in workloads.

use super::{
    finding::{FindingSource, StatusFinding},
    words::{WordList, Words},
};
use crate::readiness::json_view::JsonView;

/// The number is limited because each counter is looked up among all the others.
const MAX_COUNTERS: usize = 100;
/// A counter with one of these words counts the units that have reached the desired state.
const REACHED: WordList = "ready available healthy updated";
const UNITS: WordList = "replicas instances pods nodes members shards brokers workers machines";

struct Counter<'a> {
    name: &'a str,
    words: Words,
    count: u64,
}

/// The counters of one status, and the spec that they are compared with.
struct CounterSet<'a> {
    counters: Vec<Counter<'a>>,
    spec: Option<JsonView<'a>>,
}

/// Returns a finding for each counter that falls short, in a status or a part of one. A part has no `spec`.
pub(super) fn findings(status: JsonView, spec: Option<JsonView>) -> Vec<StatusFinding> {
    let counter_set = CounterSet::read(status, spec);
    let mut facts: Vec<_> = counter_set.counters.iter().filter_map(|counter| counter_set.shortfall(counter)).collect();
    if counter_set.implies_no_ready_replicas() {
        facts.push("readyReplicas=0".to_owned());
    }
    for (name, field) in status.fields() {
        if let Some(text) = field.value.as_str()
            && is_incomplete_fraction(text)
            && Words::split(name).has_any("ready replicas")
        {
            facts.push(format!("{name}={text}"));
        }
    }
    facts.into_iter().map(|fact| StatusFinding::new(FindingSource::Counters, fact)).collect()
}

/// Returns whether a counter says that some units are ready, or the spec asks for none.
pub(super) fn states_verdict(status: JsonView, spec: Option<JsonView>) -> bool {
    let counter_set = CounterSet::read(status, spec);
    let asks_for_none = spec.and_then(|spec| spec.number("/replicas")).or(status.number("/desiredReplicas")) == Some(0);
    let counts_ready = |counter: &Counter| counter.words.has_any(REACHED) && counter.count > 0;
    asks_for_none || counter_set.counters.iter().any(counts_ready)
}

/// Returns a finding for `0/0` where the spec asks for replicas: not even the first pod has been made.
pub(super) fn empty_fraction_finding(status: JsonView, spec: Option<JsonView>) -> Option<StatusFinding> {
    if spec?.count("/replicas") == 0 {
        return None;
    }
    let (name, _) =
        status.fields().find(|(name, field)| *field.value == "0/0" && Words::split(name).has_any("ready replicas"))?;
    Some(StatusFinding::new(FindingSource::Counters, format!("{name}=0/0")))
}

impl<'a> CounterSet<'a> {
    fn read(status: JsonView<'a>, spec: Option<JsonView<'a>>) -> Self {
        let counters = status.fields().filter_map(|(name, field)| {
            let count = field.value.as_u64()?;
            Some(Counter { name, words: Words::split(name), count })
        });
        Self { counters: counters.take(MAX_COUNTERS).collect(), spec }
    }

    /// Returns the counter with its value if it shows that the object is not ready, such as `readyReplicas=2 of 3`.
    fn shortfall(&self, counter: &Counter) -> Option<String> {
        let Counter { name, words, count } = counter;
        // A partition keeps some replicas on the old revision.
        if words.has_any("updated") && self.has_partition() {
            return None;
        }
        let counts_unready = words.has_any("unavailable unready unhealthy") || words.negates_any("ready");
        if counts_unready && !words.has_any("max") && *count > 0 {
            return Some(format!("{name}={count}"));
        }
        let target = self.target(words)?;
        if *count < target { Some(format!("{name}={count} of {target}")) } else { None }
    }

    /// Returns the value that the counter of this name must reach, if it has one.
    fn target(&self, name: &Words) -> Option<u64> {
        if name.is_one_of("replicas") {
            return self.desired_count("replicas");
        }
        if name.is_one_of("ready available") {
            return ["desired", "size", "total"].into_iter().find_map(|word| self.count_named(&[word]));
        }
        if name.has_pair("current", "healthy ready") {
            let is_target = |counter: &&Counter| counter.words.starts_with_any("desired expected");
            return self.counters.iter().find(is_target).map(|counter| counter.count);
        }
        if name.has_any("number") && name.has_any(REACHED) {
            return self.count_named(&["desired", "number", "scheduled"]);
        }
        // Only known units are compared. For other things, such as addresses, "available" counts what is left to use.
        match name.as_slice() {
            [.., unit] if name.starts_with_any(REACHED) && name.ends_with_any(UNITS) => self.desired_count(unit),
            [unit, _] if name.starts_with_any(UNITS) && name.ends_with_any(REACHED) => self.desired_count(unit),
            _ => None,
        }
    }

    /// Returns how many of a unit, such as `replicas`, there should be.
    fn desired_count(&self, unit: &str) -> Option<u64> {
        self.count_named(&["desired", unit])
            .or_else(|| self.count_named(&["expected", unit]))
            .or_else(|| self.spec?.value.get(unit)?.as_u64())
            .or_else(|| self.count_named(&["total", unit]))
            .or_else(|| self.count_named(&[unit]))
    }

    fn count_named(&self, words: &[&str]) -> Option<u64> {
        self.counters.iter().find(|counter| counter.words.as_slice() == words).map(|counter| counter.count)
    }

    fn has_partition(&self) -> bool {
        let Some(spec) = self.spec else { return false };
        let locations = ["/updateStrategy/partition", "/updateStrategy/rollingUpdate/partition"];
        locations.into_iter().filter_map(|location| spec.get(location)).any(|partition| *partition != 0)
    }

    /// Go leaves out a zero, so a status that counts updated replicas but not ready ones has none that are ready.
    fn implies_no_ready_replicas(&self) -> bool {
        let counts_ready = self.counters.iter().any(|counter| counter.words.affirms_any("ready available"));
        !counts_ready && self.count_named(&["updated", "replicas"]).is_some_and(|updated| updated > 0)
    }
}

/// Recognizes a text such as `1/3`, which controllers keep for a printer column.
fn is_incomplete_fraction(text: &str) -> bool {
    let Some((reached, total)) = text.split_once('/') else { return false };
    match (reached.parse::<u64>(), total.parse::<u64>()) {
        (Ok(reached), Ok(total)) => reached < total,
        _ => false,
    }
}

/// Returns the names and values of the counters that change as a rollout advances.
pub(super) fn progress_markers(status: JsonView<'_>) -> Vec<(&str, u64)> {
    let advancing = status.fields().filter(|(name, _)| Words::split(name).has_any("ready available updated step"));
    advancing.filter_map(|(name, field)| Some((name, field.value.as_u64()?))).collect()
}
