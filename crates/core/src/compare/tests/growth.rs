//! The cost of a comparison grows as the objects do.

use serde_json::{Value, json};

use super::{OURS, kind, live, run};
use crate::compare::{
    Ignore, Options, Secrecy, Stance, additions::additions, compare, spared, values::Comparer, versions,
};

/// The time that this thread has had the processor, which other work on the machine does not add to.
fn ticks() -> u64 {
    let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
    stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2).map(|it| it.parse::<u64>().unwrap()).sum()
}

/// The same number of items, in short lists and in one long one. A search for each item would make that 32 times dearer.
#[track_caller]
fn assert_linear(work: impl Fn(usize)) {
    let [short, long] = [(32, 250), (1, 8000)].map(|(times, length)| {
        let before = ticks();
        (0..times).for_each(|_| work(length));
        ticks() - before
    });
    assert!(long <= 5 * short / 2 + 5, "{long} ticks for one long list, and {short} for short ones");
}

fn env(numbers: impl Iterator<Item = usize>, value: &str) -> Value {
    json!({"env": numbers.map(|number| json!({"name": format!("V{number}"), "value": value})).collect::<Value>()})
}

fn owned_by(manager: &str, spec: Value) -> Value {
    live(spec.clone(), &[(manager, spec)])
}

#[test]
fn a_list_in_which_every_value_and_the_order_have_changed() {
    assert_linear(|length| {
        let object = owned_by(OURS, env(0..length, "1"));
        let comparison = run(&env((0..length).rev(), "2"), &object, Stance::Owned, &[]);
        assert_eq!(comparison.confirm(&comparison.target, &object, &kind(), Secrecy::Public).len(), length + 1);
    });
}

#[test]
fn a_list_whose_items_the_server_refused_as_duplicates() {
    assert_linear(|length| {
        let (object, ignore) = (owned_by("tuner", env(length..2 * length, "1")), Ignore::default());
        let options = Options { refused: &["spec.env.value".into()], ..Options::new(Stance::Owned, OURS, &ignore) };
        let comparison = compare(&json!({"spec": env(0..length, "2")}), &object, &kind(), &options);
        assert_eq!(comparison.target["spec"]["env"].as_array().unwrap().len(), 2 * length);
    });
}

#[test]
fn the_fields_of_a_manager() {
    assert_linear(|length| {
        let mut object = owned_by("k9s", env(0..length, "1"));
        assert!(spared(&object, &kind(), &["k9s".into()], false, None).len() > 8 * length);
        object["apiVersion"] = "v2".into();
        let before = object.clone();
        versions::align(&mut object, &before, false);
        assert!(!versions::are_mixed(&object));
    });
}

#[test]
fn what_the_server_has_added_to_each_item() {
    assert_linear(|length| {
        let names: Value = (0..length).map(|number| json!({"name": format!("V{number}")})).collect();
        let (manifest, object) = (json!({"spec": {"env": names}}), json!({"spec": env(0..length, "1")}));
        assert_eq!(additions(&manifest, &object, Some(&object), &kind(), Secrecy::Public).len(), length);
    });
}

#[test]
fn a_list_without_an_order() {
    assert_linear(|length| {
        let (comparer, schema) = (Comparer { kind: "HorizontalPodAutoscaler", verbatim: false }, Default::default());
        let changes = |one: Value, other: Value| {
            let mut path = ".metrics".parse().unwrap();
            comparer.changes(Some(&one), Some(&other), &schema, &mut path, false).len()
        };
        assert_eq!(changes((0..length).collect(), (0..length).rev().collect()), 0);
        assert_eq!(changes((0..length).collect(), (length..2 * length).collect()), 1);
    });
}
