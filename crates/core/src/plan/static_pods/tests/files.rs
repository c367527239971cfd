//! The agent's decisions.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{KIND, TEXT, entry, file, flags, mirror, words};
use crate::plan::static_pods::*;

const OLD: Duration = Duration::from_secs(3600);

fn order(entries: &[Value]) -> Order {
    let place = Place { config: "n/a".into(), node: "x".into(), namespace: "kube-system".into(), name: "api".into() };
    Order { id: "1".into(), place, entries: entries.iter().map(entry).collect(), ..Order::default() }
}

fn start(order: &Order, file: &File, held: Option<&Holding>) -> Result<Beginning, String> {
    begin(order, (file, OLD), Some(&mirror(file, "x", true)), held, (&KIND, Timestamp::MAX))
}

fn trial(entries: &[Value], file: &File, held: Option<&Holding>) -> Trial {
    let Ok(Beginning::Try(trial)) = start(&order(entries), file, held) else { panic!("{entries:?} is not tried") };
    *trial
}

fn outcome(beginning: Result<Beginning, String>) -> String {
    match beginning {
        Ok(Beginning::Try(trial)) => words(&trial.after),
        Ok(Beginning::Leave(report, _)) => format!("{:?}", report.step),
        Ok(Beginning::Wait(why)) => why.to_owned(),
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
        let found = outcome(start(&order(std::slice::from_ref(&entry)), &file(TEXT), None));
        assert!(found.contains(expected), "{entry}: {found}");
    }
}

#[test]
fn nothing_begins_until_the_mirror_pod_shows_the_file_and_is_ready() {
    let (installed, upgraded) = (file(TEXT), file(&TEXT.replace("api:1", "api:2")));
    let pinned = file(&TEXT.replace("kube-system}", "kube-system, uid: a}"));
    let (up, down) = (mirror(&installed, "x", true), mirror(&installed, "x", false));
    for (about, seen, mirror, even_if_down, expected) in [
        ("down", (&installed, OLD), Some(&down), false, "waiting for its pod to be Ready"),
        ("not mirrored", (&installed, OLD), None, false, "waiting for its pod to be Ready"),
        ("down, perhaps by our own change", (&installed, OLD), Some(&down), true, "api:1 --v=4"),
        ("the mirror pod lags", (&upgraded, Duration::ZERO), Some(&up), false, "just been rewritten"),
        ("admission has changed it", (&upgraded, OLD), Some(&up), false, "api:2 --v=4"),
        ("its hash would not change", (&pinned, OLD), Some(&up), false, "sets metadata.uid"),
    ] {
        let order = Order { even_if_down, ..order(&[flags(json!({"v": 4}))]) };
        let found = outcome(begin(&order, seen, mirror, None, (&KIND, Timestamp::MAX)));
        assert!(found.contains(expected), "{about}: {found}");
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_pod_and_comes_back_byte_for_byte() {
    let entries = [flags(json!({"v": 4, "mode": "on: \"0755\" # é"}))];
    let expected = trial(&entries, &file(TEXT), None).after.pod;
    let json = format!("{:#}", file(TEXT).pod);
    for text in
        [TEXT.to_owned(), format!("\u{feff}{TEXT}"), TEXT.replace('\n', "\r\n"), format!("---\n{TEXT}...\n"), json]
    {
        let Trial { after, holding, .. } = trial(&entries, &file(&text), None);
        assert_eq!(file(&after.text).pod, expected, "{text}");
        let form = |text: &str| (text.contains('\r'), text.starts_with('{'));
        assert_eq!(form(&after.text), form(&text));
        assert_eq!(trial(&[], &after, holding.as_ref()).after.text, text);
    }
    for (text, cause) in [("", "no Pod"), ("kind: [", "api.yaml"), (&format!("{TEXT}---\n{TEXT}"), "more than one")] {
        assert!(File::parse("api.yaml", text.to_owned()).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn an_undo_takes_off_only_what_still_stands() {
    let Trial { after, holding, .. } = trial(&[flags(json!({"v": 4, "hook": "a"}))], &file(TEXT), None);
    for (about, text, entries, afresh, expected) in [
        ("one flag is dropped", after.text.clone(), vec![flags(json!({"v": 4}))], false, "api:1 --v=4 --port 6443"),
        ("an upgrade kept them", after.text.replace("api:1", "api:2"), vec![], false, "api:2 --v=2 --port 6443"),
        ("another set one", after.text.replace("--v=4", "--v=9"), vec![], false, "api:1 --v=9 --port 6443"),
        ("an upgrade dropped them", TEXT.replace("--v=2", "--v=3"), vec![], false, "Unchanged"),
        ("they were released", after.text.clone(), vec![flags(json!({"v": 4}))], true, "Unchanged"),
    ] {
        let found = outcome(start(&Order { afresh, ..order(&entries) }, &file(&text), holding.as_ref()));
        assert_eq!(found, expected, "{about}");
    }
}

#[test]
fn a_change_stays_only_once_a_new_mirror_pod_of_its_file_is_ready() {
    let trying = trial(&[flags(json!({"v": 4}))], &file(TEXT), None);
    let (before, after, upgraded) = (&trying.before, &trying.after, &file(&TEXT.replace("api:1", "api:2")));
    let [old, new, crashing] =
        [(before, true), (after, true), (after, false)].map(|(file, is_up)| mirror(file, "x", is_up));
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
        ("killed before it wrote", before, Ok(Some(&old)), true, true, "Overtaken, None"),
        ("an installer's file", upgraded, Err("refused"), true, true, "Overtaken, None"),
    ] {
        let found = format!("{:?}", trying.next(&Sight { file: Some(file), mirror, is_steady, is_overdue }));
        assert!(found.contains(expected), "{about}: {found}");
    }
}

#[test]
fn a_restore_never_undoes_what_another_has_written() {
    let mut restoring = trial(&[flags(json!({"v": 4, "bad": 1}))], &file(TEXT), None);
    restoring.phase = Phase::Restoring(String::new());
    let written = &restoring.after.text;
    for (now, expected) in [
        (written.clone(), Some("api:1 --v=2 --port 6443")),
        (written.replace("api:1", "api:2").replace("--v=4", "--v=3"), Some("api:2 --v=3 --port 6443")),
        (TEXT.replace("api:1", "api:2"), None),
    ] {
        let sight = Sight { file: Some(&file(&now)), mirror: Err(""), is_steady: false, is_overdue: false };
        let Move::Enter(Phase::Restored(_), write) = restoring.next(&sight) else { panic!("{now}") };
        assert_eq!(write.as_ref().map(words).as_deref(), expected);
    }
}

#[test]
fn an_agent_takes_only_its_own_nodes_order_and_none_twice() {
    let (order, trying) = (order(&[]), trial(&[flags(json!({"v": 4}))], &file(TEXT), None));
    let mut earlier = trying.clone();
    earlier.order = "0".into();
    let restored = Report::new("1", Step::Restored, "");
    for (about, node, step, known, waited, expected) in [
        ("its order", "x", None, (None, None), 0, "Begin"),
        ("another node's", "y", None, (None, None), 0, "Rest"),
        ("it is not known", "z", None, (None, None), 0, "Announce"),
        ("under way", "x", Some(Step::Trying), (Some(&trying), None), 999, "step: Trying"),
        ("ended, and not told", "x", Some(Step::Trying), (None, Some(&restored)), 999, "step: Restored"),
        ("ended, and its state is lost", "x", Some(Step::Changed), (None, None), 0, "Rest"),
        ("busy with an earlier one", "x", None, (Some(&earlier), None), 0, "step: Waiting"),
        ("it has waited too long", "x", Some(Step::Waiting), (None, None), 999, "lapsed"),
    ] {
        let (report, agents) = (step.map(|step| Report::new("1", step, "")), ["x".into(), "y".into()].into());
        let board = Board { order: Some(order.clone()), report, agents, notes: Vec::new() };
        let found = format!("{:?}", duty(&board, node, known, Duration::from_secs(waited)));
        assert!(found.contains(expected), "{about}: {found}");
    }
}
