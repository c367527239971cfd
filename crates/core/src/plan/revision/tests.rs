use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Condition, Revision, RevisionOutcome, SnapshotRef, Status},
    plan::{
        AppliedDigests, Desired,
        fixtures::{manifest, spec},
        identity::Identity,
    },
};

/// Oldest first: `R` became Ready and is kept, `L` has lost its copy, `F` failed, and `P` is under way.
fn history(outcomes: &str) -> History {
    let revision = |(revision, letter)| Revision {
        revision,
        time: "1970-01-01T00:00:00Z".into(),
        outcome: match letter {
            'R' | 'L' => RevisionOutcome::Ready,
            'F' => RevisionOutcome::Failed,
            _ => RevisionOutcome::Progressing,
        },
        message: if letter == 'L' { "its copy was altered".into() } else { String::new() },
        kept: (letter == 'R').then(|| SnapshotRef { digest: String::new(), parts: 1, secret: false }),
        ..Revision::default()
    };
    let mut revisions: Vec<_> = (1..).zip(outcomes.chars()).map(revision).collect();
    revisions.reverse();
    History { revisions, ..History::default() }
}

#[test]
fn only_other_manifests_are_another_revision_and_no_secret_value_shows() {
    let identity = |resources: Value, generation: &str| {
        let marks = AppliedDigests { of_config: generation.into(), ..AppliedDigests::default() };
        Desired::new(&spec(json!({"resources": resources})), "n", Vec::new(), marks).unwrap().identity
    };
    let secret =
        |value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": value}});
    let (a, b) = (manifest("a", "1"), manifest("b", "1"));
    assert_eq!(identity(json!([b, a]), "2").is(&identity(json!([a, b]), "1").shown), Some(true));
    let first = identity(json!([a, secret("1")]), "1");
    assert_eq!(identity(json!([a, secret("2")]), "1").shown, first.shown);
    assert_eq!(identity(json!([b, secret("1")]), "2").is(&first.shown), Some(false));
    for (value, is_same) in [("1", true), ("2", false)] {
        let later = identity(json!([a, secret(value)]), "2");
        assert_eq!((later.is(&first.shown), later.whole == first.whole), (None, is_same));
    }
}

#[test]
fn a_rollback_goes_only_to_a_kept_revision_and_only_from_the_one_it_was_asked_for() {
    for (outcomes, request, expected) in [
        ("RRF", json!({"from": 3, "to": 1}), "RollBack(1)"),
        ("RRF", json!({"from": 2, "to": 1}), "not the newest"),
        ("RRR", json!({"from": 3, "to": 3}), "is the newest"),
        ("RFR", json!({"from": 3, "to": 2}), "never became Ready"),
        ("LR", json!({"from": 2, "to": 1}), "was altered"),
        ("RR", json!({"from": 2, "to": 7}), "no revision 7"),
        ("RR", json!({"from": 2}), "Resume"),
        ("RR", json!("1"), "Refused"),
    ] {
        let (mut history, text) = (history(outcomes), request.to_string());
        assert!(format!("{:?}", history.request(Some(&text))).contains(expected), "{outcomes} {request}");
        history.handled = Some(text.clone());
        assert_eq!(history.request(Some(&text)), None);
    }
    let mut twice = history("RFRR");
    twice.roll_back(twice.target(None).unwrap().revision, String::new());
    assert_eq!(twice.target(None).unwrap().revision, 1, "the second goes further back");
    twice.begin(&Identity::default(), &[], String::new());
    assert_eq!((twice.rollback.clone(), twice.newest().unwrap().revision), (None, 5));
}

#[test]
fn a_revision_is_rolled_back_only_if_it_keeps_failing_before_it_was_ever_ready() {
    let back = || Next::RollBack(1, "revision 2 failed: why".into());
    for (outcomes, on_failure, (type_, reason), second, next, outcome) in [
        ("RP", "Stay", ("Ready", "Ready"), 0, Next::Keep, RevisionOutcome::Ready),
        ("RF", "Stay", ("Ready", "Ready"), 0, Next::Keep, RevisionOutcome::Ready),
        ("RR", "Stay", ("Ready", "Ready"), 0, Next::Nothing, RevisionOutcome::Ready),
        ("RP", "RollBack", ("Reconciling", "Progressing"), 99, Next::Nothing, RevisionOutcome::Progressing),
        ("RP", "Stay", ("Stalled", "ObjectFailed"), 99, Next::Nothing, RevisionOutcome::Failed),
        ("RP", "RollBack", ("Stalled", "ObjectFailed"), 2, Next::Wait(Duration::from_secs(3)), RevisionOutcome::Failed),
        ("RF", "RollBack", ("Stalled", "ObjectFailed"), 5, back(), RevisionOutcome::Failed),
        ("RP", "RollBack", ("Stalled", "ProgressDeadlineExceeded"), 0, back(), RevisionOutcome::Failed),
        ("RP", "RollBack", ("Stalled", "InvalidSpec"), 99, Next::Nothing, RevisionOutcome::Progressing),
        ("RR", "RollBack", ("Stalled", "ObjectFailed"), 99, Next::Nothing, RevisionOutcome::Ready),
        (
            "FP",
            "RollBack",
            ("Stalled", "Immutable"),
            9,
            Next::Stay("no earlier revision that became Ready is kept".into()),
            RevisionOutcome::Failed,
        ),
    ] {
        let condition = json!({"type": type_, "status": "True", "reason": reason, "message": "why",
                               "observedGeneration": 1, "lastTransitionTime": "1970-01-01T00:00:00Z"});
        let status =
            Status { conditions: vec![serde_json::from_value::<Condition>(condition).unwrap()], ..Status::default() };
        let (mut history, now) = (history(outcomes), Timestamp::from_second(second).unwrap());
        let found = conclude(&mut history, &spec(json!({"onFailure": on_failure})), &status, now);
        assert_eq!((found, history.revisions[0].outcome), (next, outcome), "{outcomes} {reason} at {second}");
    }
}

#[test]
fn the_limit_counts_ready_revisions_and_spares_the_one_that_is_enforced() {
    for (outcomes, limit, rolled_back_to, left, copies_gone) in [
        ("RRFRP", 2, None, vec![5, 4, 3, 2], vec![1]),
        ("RRRR", 1, Some(2), vec![4, 2], vec![3, 1]),
        ("RFFFFFFF", 5, None, vec![8, 7, 6, 5, 4, 1], vec![]),
        ("RR", 0, None, vec![2], vec![1, 2]),
    ] {
        let mut history = history(outcomes);
        rolled_back_to.into_iter().for_each(|to| history.roll_back(to, String::new()));
        let gone: Vec<_> = history.trim(limit).iter().filter(|it| it.kept.is_some()).map(|it| it.revision).collect();
        assert_eq!((history.revisions.iter().map(|it| it.revision).collect(), gone), (left, copies_gone), "{outcomes}");
    }
}
