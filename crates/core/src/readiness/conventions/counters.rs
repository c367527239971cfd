//! Reads counters that are named like those of the built-in workloads.

use super::{finding::Finding, words::Words};
use crate::readiness::status::Object;

/// Each is looked up among the others.
const MAX_COUNTERS: usize = 100;
const REACHED: &str = "ready available healthy updated";
const UNITS: &str = "replicas instances pods nodes members shards brokers workers";

/// The counters in a status or a part of one. `spec` is the spec that they answer to, if any.
pub(super) fn findings(status: Object, spec: Option<Object>) -> Vec<Finding> {
    let counters: Vec<_> = status
        .fields()
        .filter_map(|(name, value)| Some((name, Words::of(name), value.0.as_u64()?)))
        .take(MAX_COUNTERS)
        .collect();
    let named = |words: &[&str]| counters.iter().find(|(_, name, _)| name.all() == words).map(|(.., count)| *count);
    // A partition keeps some replicas on the old revision.
    let is_partitioned = ["/updateStrategy/partition", "/updateStrategy/rollingUpdate/partition"]
        .into_iter()
        .any(|pointer| spec.is_some_and(|spec| spec.get(pointer).is_some_and(|partition| *partition != 0)));
    let wanted = |unit: &str| {
        let declared = || spec?.0.get(unit)?.as_u64();
        let [desired, expected, total] = ["desired", "expected", "total"].map(|word| named(&[word, unit]));
        desired.or(expected).or_else(declared).or(total).or_else(|| named(&[unit]))
    };
    let mut facts = Vec::new();
    for (name, words, count) in &counters {
        let wanted = match words.all() {
            _ if words.has("updated") && is_partitioned => None,
            _ if words.has("unavailable unready") && !words.has("max") && *count > 0 => {
                facts.push(format!("{name}={count}"));
                None
            }
            [_] if words.is("replicas") => wanted("replicas"),
            [_] if words.is("ready available") => ["desired", "size", "total"].iter().find_map(|word| named(&[word])),
            _ if words.has("number") && words.has(REACHED) => named(&["desired", "number", "scheduled"]),
            // Of other things, such as addresses, a count of those available is what is left and not what is done.
            [.., unit] if words.starts_with(REACHED) && words.ends_with(UNITS) => wanted(unit),
            [unit, _] if words.ends_with(REACHED) && words.starts_with(UNITS) => wanted(unit),
            _ => None,
        };
        facts.extend(wanted.filter(|wanted| count < wanted).map(|wanted| format!("{name}={count} of {wanted}")));
    }
    // Go leaves out a zero, so a status that counts updated replicas and no ready ones has none.
    let is_silent = !counters.iter().any(|(_, words, _)| words.says("ready available"));
    if is_silent && named(&["updated", "replicas"]).is_some_and(|updated| updated > 0) {
        facts.push("readyReplicas=0".to_owned());
    }
    let fractions = status.fields().filter_map(|(name, value)| Some((name, value.0.as_str()?)));
    let short = fractions.filter(|(name, text)| is_short_fraction(text) && Words::of(name).has("ready replicas"));
    facts.extend(short.map(|(name, text)| format!("{name}={text}")));
    facts.into_iter().map(|fact| Finding::new("its counters", fact)).collect()
}

/// Such as `1/3`, which controllers keep for a printer column.
fn is_short_fraction(text: &str) -> bool {
    let numbers = text.split_once('/').and_then(|(part, all)| part.parse::<u64>().ok().zip(all.parse::<u64>().ok()));
    numbers.is_some_and(|(part, all)| part < all)
}

/// The counters that move as a rollout advances.
pub(super) fn stage(status: Object<'_>) -> Vec<(&str, u64)> {
    let advancing = status.fields().filter(|(name, _)| Words::of(name).has("ready available updated step"));
    advancing.filter_map(|(name, value)| Some((name, value.0.as_u64()?))).collect()
}
