//! The cost of a comparison is linear in the size of the objects.

use serde_json::{Value, json};

use super::{OURS, compare_spec, kind, live};
use crate::compare::{
    CompareOptions, IgnoreRules, ObjectRelation, Secrecy, additions::additions, compare, exempt_fields,
    schema::Container, values::ValueComparer, versions,
};

/// Returns the processor time that this thread has used, which other work on the machine does not add to.
fn cpu_ticks() -> u64 {
    let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
    let (_, after_name) = stat.rsplit_once(')').unwrap();
    let user_and_system = after_name.split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// Runs `work` on the same number of items, in short lists and in one long list. A search for each item would make the
/// long list 32 times as costly.
#[track_caller]
fn assert_linear(work: impl Fn(usize)) {
    let measure = |lists: usize, length: usize| {
        let before = cpu_ticks();
        for _ in 0..lists {
            work(length);
        }
        cpu_ticks() - before
    };
    let short = measure(32, 250);
    let long = measure(1, 8000);
    assert!(long <= 5 * short / 2 + 5, "{long} ticks for one long list, and {short} for short ones");
}

fn env(numbers: impl Iterator<Item = usize>, value: &str) -> Value {
    json!({"env": numbers.map(|number| json!({"name": format!("V{number}"), "value": value})).collect::<Value>()})
}

fn owned_by(manager: &str, spec: Value) -> Value {
    live(spec.clone(), &[(manager, spec)])
}

#[test]
fn comparing_a_list_whose_values_and_order_all_changed_is_linear() {
    assert_linear(|length| {
        let object = owned_by(OURS, env(0..length, "1"));
        let comparison = compare_spec(&env((0..length).rev(), "2"), &object, ObjectRelation::Owned, &[]);
        assert_eq!(comparison.confirmed_drift(&comparison.target, &object, &kind(), Secrecy::Public).len(), length + 1);
    });
}

#[test]
fn comparing_a_list_whose_items_the_server_refused_as_duplicates_is_linear() {
    assert_linear(|length| {
        let object = owned_by("tuner", env(length..2 * length, "1"));
        let ignore = IgnoreRules::default();
        let options = CompareOptions {
            refused_fields: &["spec.env.value".into()],
            ..CompareOptions::new(ObjectRelation::Owned, OURS, &ignore)
        };
        let comparison = compare(&json!({"spec": env(0..length, "2")}), &object, &kind(), &options);
        assert_eq!(comparison.target["spec"]["env"].as_array().unwrap().len(), 2 * length);
    });
}

#[test]
fn listing_and_aligning_the_fields_of_a_manager_is_linear() {
    assert_linear(|length| {
        let mut object = owned_by("k9s", env(0..length, "1"));
        assert!(exempt_fields(&object, &kind(), &["k9s".into()], Secrecy::Public, None).len() > 8 * length);
        object["apiVersion"] = "v2".into();
        let before = object.clone();
        versions::align(&mut object, &before, versions::AlignScope::MatchingEntries);
        assert!(!versions::are_mixed(&object));
    });
}

#[test]
fn finding_what_the_server_added_to_each_item_is_linear() {
    assert_linear(|length| {
        let names: Value = (0..length).map(|number| json!({"name": format!("V{number}")})).collect();
        let manifest = json!({"spec": {"env": names}});
        let object = json!({"spec": env(0..length, "1")});
        assert_eq!(additions(&manifest, &object, Some(&object), &kind(), Secrecy::Public).len(), length);
    });
}

#[test]
fn comparing_an_unordered_list_is_linear() {
    assert_linear(|length| {
        let comparer = ValueComparer { kind: "HorizontalPodAutoscaler", is_custom: false };
        let schema = Default::default();
        let changes = |desired: Value, live: Value| {
            let mut path = ".metrics".parse().unwrap();
            comparer.changes(Some(&desired), Some(&live), &schema, &mut path, Container::Struct).len()
        };
        assert_eq!(changes((0..length).collect(), (0..length).rev().collect()), 0);
        assert_eq!(changes((0..length).collect(), (length..2 * length).collect()), 1);
    });
}
