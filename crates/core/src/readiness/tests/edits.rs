use std::time::Duration;

use jiff::Timestamp;

use super::*;

const READY: &str = "conditions: [{type: Ready, status: 'True'}]";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// The seconds at which an object's spec and status were last written.
struct Written {
    spec: i64,
    status: i64,
}

fn widget(size: u32, status: &str, written: Written) -> Value {
    let mut object = test_object("example.com/v1/Widget", &format!("spec: {{size: {size}}}, status: {{{status}}}"));
    object["metadata"]["managedFields"] = json!([
        {"time": at(written.spec), "fieldsV1": {"f:metadata": {}, "f:spec": {}}},
        {"time": at(written.status), "subresource": "status", "fieldsV1": {"f:status": {}}},
        {"time": at(1000), "fieldsV1": {"f:metadata": {}}},
    ]);
    object
}

fn judge(object: &Value, edits: &mut EditTracker, second: i64) -> Verdict {
    let timing = Timing::observe(object, edits, at(second), None);
    evaluate(object, None, &VerdictInputs { timing, ..VerdictInputs::default() })
}

#[test]
fn after_a_restart_managed_fields_say_whether_the_edit_was_answered() {
    let current = "conditions: [{type: Ready, status: 'True', observedGeneration: 2}]";
    for (status, status_written, now, expected, seconds_left) in [
        (READY, 50, 103, Progressing, Some(7)),
        (READY, 100, 103, Progressing, Some(7)),
        (READY, 101, 103, Ready, None),
        (READY, 50, 110, Ready, None),
        // The API server's clock is ahead.
        (READY, 50, 0, Progressing, Some(10)),
        ("phase: Failed", 50, 103, Progressing, Some(7)),
        ("phase: Failed", 50, 110, Failed, None),
        (current, 100, 100, Ready, None),
        ("phase: Running, observedGeneration: 2", 100, 100, Ready, None),
    ] {
        let object = widget(1, status, Written { spec: 100, status: status_written });
        let verdict = judge(&object, &mut EditTracker::default(), now);
        let case = format!("{status} written at {status_written}, at {now}");
        assert_verdict(&verdict, expected, "", &case);
        assert_eq!(verdict.recheck_after, seconds_left.map(Duration::from_secs), "{case}");
    }
}

#[test]
fn an_answer_within_the_second_of_the_edit_ends_the_wait() {
    let edits = &mut EditTracker::default();
    assert_eq!(judge(&widget(2, READY, Written { spec: 100, status: 50 }), edits, 100).readiness, Progressing);
    let answered = widget(2, &format!("{READY}, size: 2"), Written { spec: 100, status: 100 });
    assert_eq!(judge(&answered, edits, 100).readiness, Ready);
}

#[test]
fn an_edit_that_is_seen_is_timed_by_our_own_clock_and_a_label_is_no_edit() {
    let edits = &mut EditTracker::default();
    let long_ago = || Written { spec: 0, status: 1 };
    assert_eq!(judge(&widget(1, READY, long_ago()), edits, 100).readiness, Ready);
    assert_eq!(judge(&widget(1, READY, Written { spec: 150, status: 1 }), edits, 150).readiness, Ready);
    for (now, expected) in [(200, Progressing), (209, Progressing), (210, Ready)] {
        assert_eq!(judge(&widget(2, READY, long_ago()), edits, now).readiness, expected, "at {now}");
    }
}

#[test]
fn only_an_edited_custom_resource_waits() {
    for (pointer, value) in [("/metadata/generation", json!(1)), ("/apiVersion", json!("policy/v1"))] {
        let mut object = widget(1, READY, Written { spec: 100, status: 100 });
        *object.pointer_mut(pointer).unwrap() = value;
        assert_eq!(judge(&object, &mut EditTracker::default(), 100).readiness, Ready, "{pointer}");
    }
}

#[test]
fn a_rule_waits_too_unless_it_skips_and_no_wait_takes_more_than_half_of_the_deadline() {
    let object = widget(1, READY, Written { spec: 100, status: 50 });
    let by_condition = json!({"condition": {"type": "Ready"}});
    for (rule, deadline, seconds_left) in [
        (&by_condition, 600, Some(10)),
        (&by_condition, 0, Some(10)),
        (&by_condition, 4, Some(2)),
        (&json!({"skip": true}), 600, None),
    ] {
        let timing =
            Timing::observe(&object, &mut EditTracker::default(), at(100), Some(Duration::from_secs(deadline)));
        let inputs = VerdictInputs { timing, ..VerdictInputs::default() };
        let verdict = evaluate(&object, Some(&compile_rule(rule.clone()).unwrap()), &inputs);
        assert_eq!(verdict.recheck_after, seconds_left.map(Duration::from_secs), "{rule} within {deadline}");
    }
}

#[test]
fn the_first_status_is_the_answer_even_in_the_second_of_the_creation() {
    let mut edits = EditTracker::default();
    let written = || Written { spec: 100, status: 100 };
    judge(&widget(1, "", written()), &mut edits, 100);
    assert_eq!(judge(&widget(1, READY, written()), &mut edits, 100).readiness, Ready);
}
