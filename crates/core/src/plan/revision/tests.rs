use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Condition, Mode, Revision, RevisionOutcome, SnapshotRef, Status, SyncState},
    model::{Error, Finding, Findings, Hold, Outcome, Severity, SnapshotError, Stall},
    plan::{
        AppliedDigests, Desired, ReconcileOptions,
        fixtures::{manifest, owner, record, spec},
        identity::Identity,
        quota,
    },
};

/// Builds a history from one letter for each revision, oldest first. `R` became Ready and has a snapshot, `L` has lost
/// its snapshot, `F` failed, and `P` is in progress.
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
        kept: (letter == 'R').then(|| SnapshotRef { parts: 1, ..SnapshotRef::default() }),
        ..Revision::default()
    };
    let mut revisions: Vec<_> = (1..).zip(outcomes.chars()).map(revision).collect();
    revisions.reverse();
    History { revisions, ..History::default() }
}

#[test]
fn only_other_manifests_are_another_revision_and_no_secret_value_shows() {
    let identity = |resources: Value, generation: &str| {
        let applied_digests = AppliedDigests { of_config: generation.into(), ..AppliedDigests::default() };
        Desired::new(&spec(json!({"resources": resources})), "n", Vec::new(), applied_digests).unwrap().identity
    };
    let secret =
        |value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": value}});
    let (a, b) = (manifest("a", "1"), manifest("b", "1"));
    assert_eq!(identity(json!([b, a]), "2").is(&identity(json!([a, b]), "1").public_digest), Some(true));
    let first = identity(json!([a, secret("1")]), "1");
    assert_eq!(identity(json!([a, secret("2")]), "1").public_digest, first.public_digest);
    assert_eq!(identity(json!([b, secret("1")]), "2").is(&first.public_digest), Some(false));
    for (value, is_same) in [("1", true), ("2", false)] {
        let later = identity(json!([a, secret(value)]), "2");
        assert_eq!((later.is(&first.public_digest), later.full_digest == first.full_digest), (None, is_same));
    }
}

#[test]
fn a_rollback_goes_only_to_a_kept_revision_and_only_from_the_one_it_was_asked_for() {
    for (outcomes, request, expected) in [
        ("RRF", json!({"from": 3, "to": 1}), "RollBack(1)"),
        ("RRF", json!({"from": 2, "to": 1}), "not the newest"),
        ("RRR", json!({"from": 3, "to": 3}), "is the newest"),
        ("RFR", json!({"from": 3, "to": 2}), "never became Ready"),
        ("LR", json!({"from": 2, "to": 1}), "RollBack(1)"),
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
    twice.begin(&Identity::default(), &[], Timestamp::UNIX_EPOCH);
    assert_eq!((twice.rollback.clone(), twice.newest().unwrap().revision), (None, 5));
}

/// Concludes for a config with `onFailure: RollBack` that has had this condition since second 0, when a pass found the same.
fn conclude_at(second: i64, history: &mut History, type_: &str, reason: &str, findings: &[Finding]) -> Next {
    let observation = &mut Observation::default();
    conclude_with(observation, 0, history, type_, reason, findings);
    conclude_with(observation, second, history, type_, reason, findings)
}

fn conclude_with(
    observation: &mut Observation,
    second: i64,
    history: &mut History,
    type_: &str,
    reason: &str,
    findings: &[Finding],
) -> Next {
    let condition = json!({"type": type_, "status": "True", "reason": reason, "message": "too slow",
                           "observedGeneration": 1, "lastTransitionTime": "1970-01-01T00:00:00Z"});
    let status =
        Status { conditions: vec![serde_json::from_value::<Condition>(condition).unwrap()], ..Status::default() };
    let outcomes = findings.iter().map(|finding| Outcome::new(record("a"), finding.clone())).collect();
    let (findings, now) = (Findings { outcomes, ..Findings::default() }, Timestamp::from_second(second).unwrap());
    let spec = spec(json!({"onFailure": "RollBack", "progressDeadline": "60s"}));
    conclude(history, &[], &spec, &findings, &status, observation, now)
}

fn failed(stall: Stall) -> Finding {
    Finding::default().failed(Error::new(stall, "why"))
}

#[test]
fn a_revision_is_rolled_back_only_if_it_keeps_failing_before_it_was_ever_ready() {
    use RevisionOutcome::{Failed, Progressing, Ready};
    let back = |from| Next::RollBack { to: 1, cause: format!("revision {from} failed: ConfigMap n/a: why") };
    let stay = Next::Stay("no earlier revision that became Ready is kept".into());
    for (outcomes, type_, stall, second, next, outcome) in [
        ("RP", "Ready", None, 0, Next::Nothing, Ready),
        ("RF", "Ready", None, 0, Next::Nothing, Ready),
        ("RP", "Reconciling", None, 99, Next::Nothing, Progressing),
        ("RP", "Stalled", Some(Stall::ObjectFailed), 2, Next::Wait(Duration::from_secs(3)), Failed),
        ("RF", "Stalled", Some(Stall::ObjectFailed), 5, back(2), Failed),
        ("RLF", "Stalled", Some(Stall::ObjectFailed), 5, back(3), Failed),
        ("RP", "Stalled", Some(Stall::InvalidSpec), 99, Next::Nothing, Progressing),
        ("RR", "Stalled", Some(Stall::ObjectFailed), 99, Next::Nothing, Ready),
        ("FP", "Stalled", Some(Stall::Immutable), 9, stay, Failed),
    ] {
        let mut history = history(outcomes);
        let found = conclude_at(second, &mut history, type_, "", &Vec::from_iter(stall.map(failed)));
        assert_eq!((found, history.revisions[0].outcome), (next, outcome), "{outcomes} {stall:?} at {second}");
    }
}

#[test]
fn a_deadline_that_passed_in_a_restart_or_an_outage_fails_no_revision() {
    let rolling = [Finding::new(SyncState::InSync, "rolling")];
    let (mut history, mut observation) = (history("RP"), Observation::default());
    for (second, outage_end, left) in [(1000, None, 60), (1050, None, 10), (1100, Some(1090), 50), (1150, None, 0)] {
        if let Some(end) = outage_end {
            observation.note_gap(Timestamp::from_second(end).unwrap());
        }
        let next =
            conclude_with(&mut observation, second, &mut history, "Stalled", "ProgressDeadlineExceeded", &rolling);
        assert_eq!(history.revisions[0].outcome == RevisionOutcome::Failed, left == 0, "at {second}");
        assert_eq!(matches!(next, Next::RollBack { .. }), left == 0, "at {second}");
        assert_eq!(next == Next::Wait(Duration::from_secs(left)), left > 0, "at {second}");
    }
}

#[test]
fn one_refused_request_rolls_nothing_back_however_long_the_config_has_been_stalled() {
    let (conflict, refused) = (failed(Stall::Conflict), failed(Stall::Forbidden));
    let wait = |seconds| Next::Wait(Duration::from_secs(seconds));
    let (mut history, mut observation) = (history("RP"), Observation::default());
    for (second, findings, expected) in [
        (0, vec![conflict.clone()], Next::Nothing),
        (100, vec![conflict.clone(), refused.clone()], wait(5)),
        (101, vec![conflict.clone()], Next::Nothing),
        (200, vec![conflict.clone(), refused.clone()], wait(5)),
        (204, vec![conflict, refused], wait(1)),
    ] {
        let next = conclude_with(&mut observation, second, &mut history, "Stalled", "Conflict", &findings);
        assert_eq!(next, expected, "at {second}");
    }
}

#[test]
fn neither_a_conflict_nor_a_wait_for_another_config_fails_a_revision() {
    let (moving, queued) = (Finding::held(Hold::Move, ""), Finding::held(Hold::RemovalOrder, ""));
    let rolling = Finding::new(SyncState::InSync, "rolling");
    for (reason, findings, is_rolled_back) in [
        ("Conflict", vec![failed(Stall::Conflict), Finding::pending("waiting for wave 0")], false),
        ("Conflict", vec![failed(Stall::Conflict), failed(Stall::InvalidManifest)], true),
        ("ProgressDeadlineExceeded", vec![Finding::done(""), moving.clone(), queued], false),
        ("ProgressDeadlineExceeded", vec![rolling.clone(), moving], true),
        ("ProgressDeadlineExceeded", vec![rolling], true),
    ] {
        let mut history = history("RP");
        let next = conclude_at(99, &mut history, "Stalled", reason, &findings);
        assert_eq!(matches!(next, Next::RollBack { .. }), is_rolled_back, "{findings:?}");
        assert_eq!(history.revisions[0].outcome == RevisionOutcome::Failed, is_rolled_back, "{findings:?}");
    }
}

#[test]
fn the_choice_is_the_newest_unless_a_reason_pins_another() {
    let lost = || Some(Err(SnapshotError::Lost("deleted".into())));
    let refused = |severity: Severity| Some(Err(SnapshotError::Request(Error::new(severity, "no"))));
    let readable = |access| Some(Ok(SnapshotFacts { digest: "whole".to_owned(), access }));
    let intact = || readable(Ok(()));
    let denied = || readable(Err(Error::new(Stall::Forbidden, "no")));
    let back = Some(r#"{"from": 2, "to": 1}"#);
    for (about, content, mode, is_last_good, request, snapshot, expected) in [
        ("the same", "a.1", Mode::Enforce, false, None, None, "Newest of 2"),
        ("new content", "b.1", Mode::Enforce, false, None, None, "Newest of 3"),
        ("new content, observed", "b.1", Mode::Observe, false, None, None, "Unrecorded of 2"),
        ("a failing source", "a.1", Mode::Enforce, true, None, None, "Pinned(2, SourceFailing) of 2"),
        ("a rollback", "a.1", Mode::Enforce, false, back, None, "read 1"),
        ("a rollback", "a.1", Mode::Enforce, true, back, intact(), "Pinned(1, RolledBack) of 2"),
        ("a rollback to a lost snapshot", "a.1", Mode::Enforce, false, back, lost(), "failed"),
        ("a rollback to what the identity may not read", "a.1", Mode::Enforce, false, back, denied(), "failed"),
        ("new content after such a request", "b.1", Mode::Enforce, false, back, lost(), "Newest of 3"),
        ("a touched Secret, another identity", "a.2", Mode::Enforce, false, None, denied(), "Newest of 2"),
        ("a touched Secret", "a.2", Mode::Enforce, false, None, None, "read 2"),
        ("a touched Secret", "a.2", Mode::Enforce, false, None, intact(), "Newest of 2"),
        ("a touched Secret, a lost snapshot", "a.2", Mode::Enforce, false, None, lost(), "Newest of 3"),
        ("a failed read", "a.2", Mode::Enforce, false, None, refused(Severity::Transient), "failed"),
        ("a refused read", "a.2", Mode::Enforce, false, None, refused(Stall::Forbidden.into()), "failed"),
    ] {
        let mut previous = Status::default();
        history("RR").write_to(&mut previous);
        previous.history[0].content = "a.1".into();
        let (us, spec) = (owner("us"), spec(json!({})));
        let input = ChoiceInput {
            options: &ReconcileOptions::new(&us, &spec, mode),
            previous: &previous,
            rollback_request: request,
            rollback_state: None,
            identity: &Identity { public_digest: content.into(), full_digest: "whole".into(), ..Identity::default() },
            sources: &[],
            is_last_good,
            newest_digest: None,
            review: Review::default(),
        };
        let answers = snapshot.iter().flat_map(|answer| [(1, answer.clone()), (2, answer.clone())]).collect();
        let found = match choose(&input, &answers) {
            Step::ReadSnapshot(revision, _) => format!("read {revision}"),
            Step::Chosen(choice) => format!("{:?} of {}", choice.enforced, choice.history.revisions.len()),
            Step::Failed(_) | Step::LostRollback(_) | Step::TryChange(_) => "failed".to_owned(),
        };
        assert_eq!(found, expected, "{about}");
    }
}

#[test]
fn other_extras_are_another_revision_unless_the_last_has_recorded_none() {
    use effects::Novelty::{Extras, Manifests, None as Same};
    for (content, extras, whole, expected) in [
        ("a", Some("x.1"), None, Same),
        ("a", None, None, Same),
        ("a", Some("y.1"), None, Extras),
        ("b", Some("y.1"), None, Manifests),
        ("a", Some("x.2"), Some("a/secret"), Same),
        ("a", Some("x.2"), Some("a/other"), Extras),
    ] {
        let mut previous = Status::default();
        history("R").write_to(&mut previous);
        (previous.history[0].content, previous.history[0].extras) = (content.into(), extras.map(str::to_owned));
        let (us, spec) = (owner("us"), spec(json!({})));
        let input = ChoiceInput {
            options: &ReconcileOptions::new(&us, &spec, Mode::Enforce),
            previous: &previous,
            rollback_request: None,
            rollback_state: None,
            identity: &Identity {
                public_digest: "a".into(),
                full_digest: "a".into(),
                public_extras_digest: "x.1".into(),
                full_extras_digest: "secret".into(),
                ..Identity::default()
            },
            sources: &[],
            is_last_good: false,
            newest_digest: whole,
            review: Review::default(),
        };
        let Step::Chosen(choice) = choose(&input, &SnapshotAnswers::new()) else { panic!("{content} {extras:?}") };
        assert_eq!((choice.novelty, choice.history.revisions[0].extras.as_deref()), (expected, Some("x.1")));
    }
}

#[test]
fn a_rollback_outlasts_the_status_until_a_resume_or_new_content() {
    let (back, resume) = (Some(r#"{"from": 2, "to": 1}"#), Some(r#"{"from": 0}"#));
    let state_after = |request: Option<&str>, is_rolled_back: bool| {
        let mut history = History { handled: request.map(str::to_owned), ..history("RR") };
        history.revisions[0].content = "bad.1".into();
        if is_rolled_back {
            history.roll_back(1, String::new());
        }
        rollback_state(&history)
    };
    for (about, request, state, content, seen, is_held) in [
        ("no rollback", None, state_after(None, false), "bad.2", None, false),
        ("a request alone", back, None, "bad.2", None, true),
        ("a requested rollback", back, state_after(back, true), "bad.2", Some("whole"), true),
        ("an automatic rollback", None, state_after(None, true), "bad.2", None, true),
        ("an automatic rollback after a resume", resume, state_after(resume, true), "bad.2", None, true),
        ("a rollback that had ended", back, state_after(back, false), "bad.2", None, false),
        ("a resume", resume, state_after(back, true), "bad.2", None, false),
        ("new content", back, state_after(back, true), "fix.2", None, false),
        ("new secret content", back, state_after(back, true), "bad.2", Some("other"), false),
    ] {
        let (us, spec) = (owner("us"), spec(json!({})));
        let input = ChoiceInput {
            options: &ReconcileOptions::new(&us, &spec, Mode::Enforce),
            previous: &Status::default(),
            rollback_request: request,
            rollback_state: state.as_ref(),
            identity: &Identity { public_digest: content.into(), full_digest: "whole".into(), ..Identity::default() },
            sources: &[],
            is_last_good: false,
            newest_digest: seen,
            review: Review::default(),
        };
        match choose(&input, &SnapshotAnswers::new()) {
            Step::LostRollback(state) => assert!(is_held && state.from_content.unwrap() == "bad", "{about}"),
            Step::Chosen(choice) => {
                assert!(!is_held && choice.history.revisions.len() == 1 && choice.refusal.is_none(), "{about}")
            }
            _ => panic!("{about}"),
        }
    }
}

fn with_snapshot(history: &History) -> Vec<u32> {
    history.revisions.iter().filter(|revision| revision.kept.is_some()).map(|revision| revision.revision).collect()
}

#[test]
fn the_limit_counts_ready_revisions_and_spares_the_one_that_is_enforced() {
    for (outcomes, limit, rolled_back_to, left, snapshots) in [
        ("RRFRP", 2, None, vec![5, 4, 3, 2], vec![4, 2]),
        ("RRRR", 1, Some(2), vec![4, 2], vec![4, 2]),
        ("RFFFFFFF", 5, None, vec![8, 7, 6, 5, 4, 1], vec![1]),
        ("RR", 0, None, vec![2], vec![]),
    ] {
        let mut history = history(outcomes);
        if let Some(to) = rolled_back_to {
            history.roll_back(to, String::new());
        }
        history.trim(limit);
        let numbers = history.revisions.iter().map(|revision| revision.revision).collect();
        assert_eq!((numbers, with_snapshot(&history)), (left, snapshots), "{outcomes}");
    }
}

#[test]
fn snapshots_give_way_to_secrets_that_then_fit_and_otherwise_keep_the_last_rollback() {
    for (outcomes, used, wanted, expected) in [
        ("RRRP", "8", 0, vec![3, 2, 1]),
        ("RRRP", "8", 1, vec![3, 2, 1]),
        ("RRRP", "8", 3, vec![3]),
        ("RRRP", "9", 3, vec![]),
        ("RRRP", "9", 4, vec![3, 2]),
        ("RRR", "9", 0, vec![3, 2]),
        ("RP", "9", 2, vec![1]),
        ("R", "9", 1, vec![1]),
    ] {
        let mut history = history(outcomes);
        history.revisions.iter_mut().filter_map(|revision| revision.kept.as_mut()).for_each(|kept| kept.secret = true);
        let quota = json!({"spec": {"hard": {"secrets": "9"}}, "status": {"used": {"secrets": used}}});
        quota::give_way(&mut history, &quota::Room::for_secrets(&quota), wanted);
        assert_eq!(with_snapshot(&history), expected, "{outcomes}, {used} used, {wanted} wanted");
    }
}

#[test]
fn a_full_quota_takes_the_oldest_snapshot_that_frees_room() {
    for (outcomes, is_secret, spare, expected) in [
        ("RRRP", false, 0, vec![3, 2]),
        ("RRRP", true, 0, vec![3, 2, 1]),
        ("RP", false, 1, vec![1]),
        ("R", false, 0, vec![1]),
    ] {
        let mut history = history(outcomes);
        history.give_up_oldest_snapshot(is_secret, spare);
        assert_eq!(with_snapshot(&history), expected, "{outcomes}");
    }
}
