//! Tests of the agent's decisions.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{INSTALLED, POD_SCHEMA, entry, file, flags, image_and_flags, mirror};
use crate::plan::static_pods::*;

const OLD: Duration = Duration::from_secs(3600);

fn order(entries: &[Value]) -> Order {
    let key =
        StaticPodKey { config: "n/a".into(), node: "x".into(), namespace: "kube-system".into(), name: "api".into() };
    Order { id: "1".into(), key, entries: entries.iter().map(entry).collect(), ..Order::default() }
}

/// Returns the input for an old file that has no mirror pod, and no changes on record.
fn input<'a>(order: &'a Order, file: &'a PodFile) -> OrderInput<'a> {
    OrderInput {
        order,
        file,
        file_age: OLD,
        mirror: None,
        earlier_edit: None,
        pod_schema: &POD_SCHEMA,
        deadline: Timestamp::MAX,
    }
}

/// Plans the order for a file whose mirror pod is up to date and Ready.
fn plan(order: &Order, file: &PodFile, earlier_edit: Option<&AppliedEdit>) -> Result<OrderPlan, String> {
    plan_order(&OrderInput { mirror: Some(&mirror(file, "x", true)), earlier_edit, ..input(order, file) })
}

fn trial(entries: &[Value], file: &PodFile, earlier_edit: Option<&AppliedEdit>) -> Trial {
    let Ok(OrderPlan::Try(trial)) = plan(&order(entries), file, earlier_edit) else {
        panic!("{entries:?} is not tried")
    };
    *trial
}

fn describe(plan: Result<OrderPlan, String>) -> String {
    match plan {
        Ok(OrderPlan::Try(trial)) => image_and_flags(&trial.after.pod),
        Ok(OrderPlan::Unchanged { report, .. }) => format!("{:?}", report.step),
        Ok(OrderPlan::Wait(reason)) => reason.to_owned(),
        Err(cause) => cause,
    }
}

fn fields(spec: Value) -> Value {
    json!({"name": "api", "fields": {"spec": spec}})
}

#[test]
fn a_file_is_changed_only_if_its_meaning_is_wrong_and_the_result_is_a_valid_pod() {
    let mount = json!([{"name": "api", "volumeMounts": [{"name": "lost", "mountPath": "/lost"}]}]);
    for (entry, expected) in [
        (flags(json!({"v": 4, "hook": "/a b"})), "api:1 --v=4 --port 6443 --hook=/a b"),
        (flags(json!({"v": null, "port": 443})), "api:1 --port=443"),
        (fields(json!({"containers": [{"name": "api", "image": "api:2"}]})), "api:2 --v=2 --port 6443"),
        (flags(json!({"v": "2", "absent": null})), "Unchanged"),
        (flags(json!({"port": 6443})), "Unchanged"),
        (fields(json!({"hostPID": false})), "Unchanged"),
        (fields(json!({"dnsPolicy": "ClusterFirst"})), "Unchanged"),
        (fields(json!({"hostPID": "yes"})), "expected true or false"),
        (fields(json!({"hostPid": true})), "unknown field"),
        (fields(json!({"containers": [{"name": "side"}]})), "has no image"),
        (fields(json!({"containers": mount})), "which the pod does not have"),
        (fields(json!({"volumes": [{"name": "key", "secret": {"secretName": "a"}}]})), "refers to an API object"),
        (fields(json!({"serviceAccountName": "a"})), "can't have a ServiceAccount"),
        (json!({"name": "api", "options": {"container": "typo", "set": {"v": 4}}}), "no container \"typo\""),
    ] {
        let found = describe(plan(&order(std::slice::from_ref(&entry)), &file(INSTALLED), None));
        assert!(found.contains(expected), "{entry}: {found}");
    }
}

#[test]
fn nothing_begins_until_the_mirror_pod_shows_the_file_and_is_ready() {
    let installed = file(INSTALLED);
    let upgraded = file(&INSTALLED.replace("api:1", "api:2"));
    let pinned = file(&INSTALLED.replace("kube-system}", "kube-system, uid: a}"));
    let up = mirror(&installed, "x", true);
    let down = mirror(&installed, "x", false);
    for (about, file, file_age, mirror, even_if_down, expected) in [
        ("down", &installed, OLD, Some(&down), false, "waiting for its pod to be Ready"),
        ("not mirrored", &installed, OLD, None, false, "waiting for its pod to be Ready"),
        ("down, perhaps by our own change", &installed, OLD, Some(&down), true, "api:1 --v=4"),
        ("the mirror pod lags", &upgraded, Duration::ZERO, Some(&up), false, "just been rewritten"),
        ("admission has changed it", &upgraded, OLD, Some(&up), false, "api:2 --v=4"),
        ("its hash would not change", &pinned, OLD, Some(&up), false, "sets metadata.uid"),
    ] {
        let order = Order { even_if_down, ..order(&[flags(json!({"v": 4}))]) };
        let found = describe(plan_order(&OrderInput { file_age, mirror, ..input(&order, file) }));
        assert!(found.contains(expected), "{about}: {found}");
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_pod_and_comes_back_byte_for_byte() {
    let entries = [flags(json!({"v": 4, "mode": "on: \"0755\" # é"}))];
    let expected = trial(&entries, &file(INSTALLED), None).after.pod;
    let json = format!("{:#}", file(INSTALLED).pod);
    for text in [
        INSTALLED.to_owned(),
        format!("\u{feff}{INSTALLED}"),
        INSTALLED.replace('\n', "\r\n"),
        format!("---\n{INSTALLED}...\n"),
        json,
    ] {
        let Trial { after, applied_edit, .. } = trial(&entries, &file(&text), None);
        assert_eq!(file(&after.text).pod, expected, "{text}");
        let form = |text: &str| (text.contains('\r'), text.starts_with('{'));
        assert_eq!(form(&after.text), form(&text));
        assert_eq!(trial(&[], &after, applied_edit.as_ref()).after.text, text);
    }
    for (text, cause) in
        [("", "no Pod"), ("kind: [", "api.yaml"), (&format!("{INSTALLED}---\n{INSTALLED}"), "more than one")]
    {
        assert!(PodFile::parse("api.yaml", text.to_owned()).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn an_undo_takes_off_only_what_is_still_applied() {
    let Trial { after, applied_edit, .. } = trial(&[flags(json!({"v": 4, "hook": "a"}))], &file(INSTALLED), None);
    for (about, text, entries, forget_earlier_edit, expected) in [
        ("one flag is dropped", after.text.clone(), vec![flags(json!({"v": 4}))], false, "api:1 --v=4 --port 6443"),
        ("an upgrade kept them", after.text.replace("api:1", "api:2"), vec![], false, "api:2 --v=2 --port 6443"),
        ("another set one", after.text.replace("--v=4", "--v=9"), vec![], false, "api:1 --v=9 --port 6443"),
        ("an upgrade dropped them", INSTALLED.replace("--v=2", "--v=3"), vec![], false, "Unchanged"),
        ("they were released", after.text.clone(), vec![flags(json!({"v": 4}))], true, "Unchanged"),
    ] {
        let found =
            describe(plan(&Order { forget_earlier_edit, ..order(&entries) }, &file(&text), applied_edit.as_ref()));
        assert_eq!(found, expected, "{about}");
    }
}

#[test]
fn a_change_stays_only_once_a_new_mirror_pod_of_its_file_is_ready() {
    let trying = trial(&[flags(json!({"v": 4}))], &file(INSTALLED), None);
    let Trial { before, after, .. } = &trying;
    let upgraded = &file(&INSTALLED.replace("api:1", "api:2"));
    let old = mirror(before, "x", true);
    let new = mirror(after, "x", true);
    let crashing = mirror(after, "x", false);
    for (about, file, mirror, is_steady, is_overdue, expected) in [
        ("the old pod still shows", after, Ok(Some(&old)), true, false, "Wait"),
        ("not Ready yet", after, Ok(Some(&crashing)), true, false, "Wait"),
        ("Ready for an instant", after, Ok(Some(&new)), false, false, "Wait"),
        ("no API server", after, Err("refused"), true, false, "Wait"),
        ("Ready", after, Ok(Some(&new)), true, false, "step: Changed"),
        ("Ready, seen late by an agent that was down", after, Ok(Some(&new)), false, true, "step: Changed"),
        ("never Ready", after, Ok(Some(&crashing)), true, true, "Restoring"),
        ("never shown", after, Ok(Some(&old)), true, true, "no new mirror pod"),
        ("never an API server", after, Err("refused"), true, true, "not Ready in time (refused)"),
        ("killed before it wrote", before, Ok(Some(&old)), true, true, "Superseded, write: None"),
        ("an installer's file", upgraded, Err("refused"), true, true, "Superseded, write: None"),
    ] {
        let found =
            format!("{:?}", trying.next_action(&TrialObservation { file: Some(file), mirror, is_steady, is_overdue }));
        assert!(found.contains(expected), "{about}: {found}");
    }
}

#[test]
fn a_restore_never_undoes_what_another_has_written() {
    let mut restoring = trial(&[flags(json!({"v": 4, "bad": 1}))], &file(INSTALLED), None);
    restoring.phase = TrialPhase::Restoring(String::new());
    let written = &restoring.after.text;
    for (text, expected) in [
        (written.clone(), Some("api:1 --v=2 --port 6443")),
        (written.replace("api:1", "api:2").replace("--v=4", "--v=3"), Some("api:2 --v=3 --port 6443")),
        (INSTALLED.replace("api:1", "api:2"), None),
    ] {
        let observed =
            TrialObservation { file: Some(&file(&text)), mirror: Err(""), is_steady: false, is_overdue: false };
        let TrialAction::EnterPhase { phase: TrialPhase::Restored(_), write } = restoring.next_action(&observed) else {
            panic!("{text}")
        };
        assert_eq!(write.map(|file| image_and_flags(&file.pod)).as_deref(), expected);
    }
}

#[test]
fn an_agent_takes_only_its_own_nodes_order_and_none_twice() {
    let order = order(&[]);
    let trying = trial(&[flags(json!({"v": 4}))], &file(INSTALLED), None);
    let mut earlier = trying.clone();
    earlier.order_id = "0".into();
    let restored = AgentReport::new("1", OrderStep::Restored, "");
    for (about, node, step, trial, last_report, order_age, expected) in [
        ("its order", "x", None, None, None, 0, "Start"),
        ("another node's", "y", None, None, None, 0, "Idle"),
        ("it is not known", "z", None, None, None, 0, "Register"),
        ("under way", "x", Some(OrderStep::Trying), Some(&trying), None, 999, "step: Trying"),
        ("ended, and not reported", "x", Some(OrderStep::Trying), None, Some(&restored), 999, "step: Restored"),
        ("ended, and its state is lost", "x", Some(OrderStep::Changed), None, None, 0, "Idle"),
        ("busy with an earlier one", "x", None, Some(&earlier), None, 0, "step: Waiting"),
        ("it has waited too long", "x", Some(OrderStep::Waiting), None, None, 999, "lapsed"),
    ] {
        let report = step.map(|step| AgentReport::new("1", step, ""));
        let agents = ["x".into(), "y".into()].into();
        let board = Board { order: Some(order.clone()), report, agents, records: Vec::new() };
        let agent = AgentStatus { node, trial, last_report, order_age: Duration::from_secs(order_age) };
        let found = format!("{:?}", next_agent_action(&board, &agent));
        assert!(found.contains(expected), "{about}: {found}");
    }
}
