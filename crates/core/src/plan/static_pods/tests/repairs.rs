//! Tests of the changes that an agent puts back without an order.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{INSTALLED, POD_SCHEMA, entry, file, flags, image_and_flags, mirror, model::Model};
use crate::plan::{fixtures::spec, static_pods::*};

/// Returns the edits of one config for each entry, and the file that has them all.
fn edited(entries: &[Value]) -> (Vec<(StaticPodKey, AppliedEdit)>, PodFile) {
    let mut current = file(INSTALLED);
    let mut edits = Vec::new();
    for (number, listed) in entries.iter().enumerate() {
        let key = StaticPodKey { config: format!("n/{number}"), ..StaticPodKey::default() };
        let plan = plan_order(&OrderInput {
            order: &Order { key: key.clone(), entries: vec![entry(listed)], ..Order::default() },
            file: &current,
            file_age: Duration::MAX,
            mirror: Some(&mirror(&current, "x", true)),
            earlier_edit: None,
            pod_schema: &POD_SCHEMA,
            deadline: Timestamp::MAX,
        });
        let Ok(OrderPlan::Try(trial)) = plan else { panic!("{listed} changes nothing") };
        edits.push((key, trial.applied_edit.unwrap()));
        current = trial.after;
    }
    (edits, current)
}

/// Returns the pod's image and the words of its flags, sorted.
fn words(pod: &Value) -> Vec<String> {
    let mut words: Vec<_> = image_and_flags(pod).split(' ').map(str::to_owned).collect();
    words.sort();
    words
}

fn upgraded() -> PodFile {
    file(&INSTALLED.replace("api:1", "api:2").replace("--v=2", "--v=3"))
}

fn repair(edits: &[(StaticPodKey, AppliedEdit)], file: &PodFile, age: u64, pod: PodState) -> Option<Repair> {
    let (file_age, recover_after) = (Duration::from_secs(age), Duration::from_secs(400));
    plan_repair(&RepairInput { file, file_age, edits, pod, recover_after, deadline: Timestamp::MAX })
}

#[test]
fn the_changes_of_all_configs_go_into_the_installers_file_and_can_be_undone_from_there() {
    let volume =
        json!({"name": "api", "fields": {"spec": {"volumes": [{"name": "keys", "hostPath": {"path": "/k"}}]}}});
    let (edits, _) = edited(&[flags(json!({"v": 4, "port": null})), flags(json!({"keys": "/k"})), volume]);
    let Repair { trial, edits } = repair(&edits, &upgraded(), 100, PodState::Seen(None)).unwrap();
    let mut pod = trial.after.pod;
    assert_eq!(words(&pod), ["--keys=/k", "--v=4", "api:2"]);
    assert_eq!(pod["spec"]["volumes"][0]["name"], "keys");
    for (_, edit) in &edits {
        edit.undo.revert(&mut pod);
    }
    assert_eq!(words(&pod), words(&upgraded().pod));
    assert_eq!(pod["spec"]["volumes"], Value::Null);
}

#[test]
fn a_file_is_repaired_only_if_its_rewrite_may_be_why_the_pod_is_down() {
    let (edits, intact) = edited(&[flags(json!({"keys": "/k"}))]);
    let (ready, down) = (mirror(&upgraded(), "x", true), mirror(&upgraded(), "x", false));
    let outage = |seconds| PodState::Unreachable(Duration::from_secs(seconds));
    for (about, file, age, pod, is_repaired) in [
        ("the pod stays down", upgraded(), 100, PodState::Seen(Some(&down)), true),
        ("the pod is starting", upgraded(), 99, PodState::Seen(Some(&down)), false),
        ("the pod is Ready", upgraded(), 999, PodState::Seen(Some(&ready)), false),
        ("the file has the flag", intact, 999, PodState::Seen(Some(&down)), false),
        ("an outage since the rewrite", upgraded(), 130, outage(100), true),
        ("a short outage", upgraded(), 130, outage(5), false),
        ("a rewrite during an outage", upgraded(), 100, outage(900), false),
        ("a rewrite long before an outage", upgraded(), 900, outage(100), false),
    ] {
        assert_eq!(repair(&edits, &file, age, pod).is_some(), is_repaired, "{about}");
    }
}

#[test]
fn agents_are_told_which_configs_correct_drift() {
    let mut model = Model::new();
    for (mode, is_enforced) in [("Enforce", true), ("Apply", false), ("Enforce", true), ("Observe", false)] {
        model.configs[0].spec = spec(json!({"mode": mode, "staticPods": [flags(json!({"v": 4}))]}));
        let files = enforced_files(model.run(30).board.as_ref().unwrap(), "y");
        assert_eq!(files.len(), usize::from(is_enforced), "{mode}");
    }
}
