use serde_json::json;

use super::*;
use crate::{
    api::Drift,
    model::{AppliedChange, Cause, Error, Finding, Verb},
    plan::fixtures::record,
};

fn run_pass(notified: &mut NotifiedState, findings: &Findings, status: &Status) -> NewNotifications {
    let pass = PassResult { findings, status, culprit: Culprit::Itself, now: Timestamp::UNIX_EPOCH };
    notified.notifications_for(&ConfigId::new("shop", "web"), pass)
}

/// Builds the status that follows `before`. `state` is `Ready`, `Progressing` or the reason of a stall. Revision 0
/// stands for none.
fn next_status(before: &Status, second: usize, generation: i64, revision: u32, state: &str) -> Status {
    let condition = |type_: &str, holds: bool| Condition {
        type_: type_.into(),
        status: if holds { "True" } else { "False" }.into(),
        observed_generation: generation,
        last_transition_time: match before.condition(type_) {
            Some(previous) if before.holds(type_) == holds => previous.last_transition_time.clone(),
            _ => format!("{second:02}"),
        },
        reason: state.into(),
        message: "why".into(),
    };
    let conditions =
        vec![condition(READY, state == READY), condition(STALLED, ![READY, "Progressing"].contains(&state))];
    let revision = if revision > 0 { Some(revision) } else { None };
    Status { observed_generation: generation, revision, conditions, ..Status::default() }
}

#[test]
fn each_outcome_is_reported_once() {
    // Each step is either `generation.revision.state` or a restart of the operator.
    for (case, steps, expected) in [
        ("a rollout", "1.1.Progressing 1.1.Ready 1.1.Ready", "Ready"),
        ("a pod that flaps", "1.1.Ready 1.1.Progressing 1.1.Ready 1.1.Progressing 1.1.Ready", "Ready"),
        ("an edit that is ready at once", "1.1.Ready 2.1.Ready", "Ready Ready"),
        ("a source that changes", "1.1.Ready 1.2.Progressing 1.2.Ready", "Ready Ready"),
        ("an upgrade", "1.0.Ready restart 1.1.Ready", "Ready"),
        ("a stall that ends", "1.1.Ready 1.1.Failed 1.1.Progressing 1.1.Ready", "Ready Stalled Ready"),
        ("a crash loop", "1.1.Failed 1.1.Progressing 1.1.Failed 1.1.Late 1.1.Failed", "Stalled Stalled"),
        ("an edit that does not help", "1.1.Failed 2.2.Failed", "Stalled Stalled"),
        ("a rollback", "1.1.Ready 2.2.Progressing 2.1.RolledBack 3.1.RolledBack", "Ready RolledBack"),
        ("a second rollback", "3.2.RolledBack 3.1.RolledBack 4.4.Ready", "RolledBack RolledBack Ready"),
        ("restarts", "1.1.Ready restart 1.1.Ready 1.1.Failed restart 1.1.Failed", "Ready Stalled"),
        ("a restart while rolled back", "2.1.RolledBack restart 2.1.RolledBack", "RolledBack"),
        ("a restart while a pod is away", "1.1.Ready 1.1.Progressing restart 1.1.Ready", "Ready"),
        ("a restart in the first rollout", "1.1.Progressing restart 1.1.Ready", "Ready"),
        ("a restart after a stall", "1.1.Failed 1.1.Progressing restart 1.1.Ready", "Stalled Ready"),
    ] {
        let mut before = Status::default();
        let mut events = Vec::new();
        let mut notified = NotifiedState::from_status(&before);
        for (second, step) in steps.split(' ').enumerate() {
            let [generation, revision, state] = step.split('.').collect::<Vec<_>>()[..] else {
                notified = NotifiedState::from_status(&before);
                continue;
            };
            let after = next_status(&before, second, generation.parse().unwrap(), revision.parse().unwrap(), state);
            let notifications = run_pass(&mut notified, &Findings::default(), &after).notifications;
            events.extend(notifications.iter().map(|notification| format!("{:?}", notification.event)));
            before = after;
        }
        assert_eq!(events.join(" "), expected, "{case}");
    }
}

fn findings_for(step: &str, manager: &str) -> Findings {
    let record = record("a");
    let drift = [Drift {
        path: ".data.key".into(),
        desired: Some("a".into()),
        live: Some("b".into()),
        manager: Some(manager.into()),
    }];
    let update = |cause| AppliedChange {
        api_version: record.api_version.clone(),
        key: record.key.clone(),
        verb: Verb::Updated,
        cause,
        drift: drift.clone().into(),
    };
    let finding = match step {
        "drifted" => Finding { drift: drift.clone().into(), ..Finding::new(SyncState::Drifted, "") },
        "missing" => Finding::new(SyncState::Missing, "it does not exist"),
        "corrected" | "edited" | "fine" => Finding::done(""),
        _ => Finding::pending(""),
    };
    let applied_changes = match step {
        "corrected" => vec![update(Cause::Drift)],
        "edited" => vec![update(Cause::Edit)],
        _ => Vec::new(),
    };
    Findings {
        outcomes: vec![Outcome::new(record, finding)],
        applied_changes,
        unchecked: step == "suspended",
        ..Findings::default()
    }
}

#[test]
fn each_drift_is_reported_and_counted_once() {
    for (steps, expected, expected_count) in [
        ("fine edited pending", "", 0),
        ("corrected fine corrected", "DriftCorrected DriftCorrected", 2),
        ("drifted drifted missing", "DriftDetected", 1),
        ("drifted corrected", "DriftDetected DriftCorrected", 1),
        ("drifted fine missing", "DriftDetected DriftDetected", 2),
        ("drifted suspended drifted pending drifted", "DriftDetected", 1),
        ("corrected drifted corrected", "DriftCorrected DriftDetected DriftCorrected", 2),
    ] {
        let status = Status::default();
        let mut events = Vec::new();
        let mut detected = 0;
        let mut notified = NotifiedState::from_status(&status);
        for step in steps.split(' ') {
            let new = run_pass(&mut notified, &findings_for(step, "kubectl"), &status);
            events.extend(new.notifications.iter().map(|notification| format!("{:?}", notification.event)));
            detected += new.newly_drifted_objects;
        }
        assert_eq!((events.join(" ").as_str(), detected), (expected, expected_count), "{steps}");
    }
}

fn correction_by(manager: &str) -> Notification {
    let status = Status { revision: Some(4), ..Status::default() };
    run_pass(&mut NotifiedState::from_status(&status), &findings_for("corrected", manager), &status)
        .notifications
        .remove(0)
}

#[test]
fn a_notification_names_the_object_the_field_and_the_manager() {
    let namespace = record("a").key.namespace;
    let expected = json!({
        "time": "1970-01-01T00:00:00Z", "event": "DriftCorrected", "reason": "DriftCorrected",
        "namespace": "shop", "name": "web", "revision": 4,
        "text": format!("`shop/web` corrected drift in `ConfigMap {namespace}/a`: `.data.key by kubectl`"),
        "object": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "a"},
        "drift": [{"path": ".data.key", "desired": "a", "live": "b", "manager": "kubectl"}],
    });
    assert_eq!(json!(correction_by("kubectl")), expected);
}

#[test]
fn what_a_user_wrote_stays_text_in_a_chat() {
    for (written, shown) in [
        ("<!channel> &lt;", "&lt;!channel&gt; &amp;lt;"),
        ("@all", "@\u{200b}all"),
        ("` [a](https://example.com) `", "' [a](https:\u{200b}//example.com) '"),
        ("a\n# b\u{1b}[0m\u{202e}c", "a # b [0m c"),
    ] {
        let notification = correction_by(written).escaped_for_chat();
        assert!(notification.text.ends_with(&format!(": `.data.key by {shown}`")), "{}", notification.text);
        assert_eq!(notification.drift[0].manager.as_deref(), Some(written));
    }
}

#[test]
fn without_values_drift_has_only_paths_and_managers() {
    let long = format!(".spec.hosts[=hunter2{}]", "x".repeat(2000));
    for (path, shown) in [
        (".spec.env[name=PASSWORD].value", ".spec.env[name=PASSWORD].value"),
        (".spec.users[token=hunter2].role", ".spec.users[*].role"),
        (".spec.keys[=hunter2]", ".spec.keys[*]"),
        (&long, ".spec.hosts…"),
    ] {
        let value = || Some("hunter2".to_owned());
        let drift = [Drift { path: path.into(), desired: value(), live: value(), manager: Some("kubectl".into()) }];
        let mut findings = findings_for("drifted", "");
        findings.outcomes[0].finding.drift = drift.into();
        let status = Status::default();
        let full = run_pass(&mut NotifiedState::from_status(&status), &findings, &status).notifications.remove(0);
        let posted = json!(full.without_values());
        assert_eq!(posted["drift"], json!([{"path": shown, "manager": "kubectl"}]));
        assert!(posted["text"].as_str().unwrap().ends_with(&format!("`{shown} by kubectl`")), "{posted}");
    }
}

#[test]
fn without_values_a_stall_names_its_object_and_quotes_no_message() {
    let refusal = "Invalid value: hunter2";
    let outcome = Outcome::new(record("a"), Finding::default().failed(Error::invalid(refusal)));
    let findings = Findings { outcomes: vec![outcome], ..Findings::default() };
    let mut status = next_status(&Status::default(), 0, 1, 1, "InvalidManifest");
    status.conditions[1].message = refusal.into();
    let full =
        run_pass(&mut NotifiedState::from_status(&Status::default()), &findings, &status).notifications.remove(0);
    assert!(full.text.contains(refusal));
    let detail = format!("{}; see desiredconfig status web -n shop", record("a").key);
    assert_eq!(
        full.without_values().text,
        format!("`shop/web` is stalled at revision 1 (InvalidManifest): `{detail}`")
    );
}

#[test]
fn a_parent_reports_only_its_own_trouble() {
    use Culprit::{Children, ChildrenSoFar, Itself};
    // The passes are three minutes apart.
    for (steps, expected) in [
        (&[("Failed", Children), ("Failed", Children), ("Ready", Itself)][..], ""),
        (&[("Failed", Children), ("Failed", Itself), ("Ready", Itself)], "Stalled Ready"),
        (&[("Failed", Children), ("restart", Children), ("Failed", Children), ("Failed", Itself)], "Stalled"),
        (&[("Failed", ChildrenSoFar), ("Failed", ChildrenSoFar), ("Failed", Children)], ""),
        (&[("Failed", ChildrenSoFar), ("Failed", ChildrenSoFar), ("Failed", ChildrenSoFar)], "Stalled"),
        (&[("RolledBack", Children)], "RolledBack"),
    ] {
        let mut status = next_status(&Status::default(), 0, 1, 1, "Ready");
        let mut notified = NotifiedState::from_status(&status);
        let mut events = Vec::new();
        for (step, &(state, culprit)) in steps.iter().enumerate() {
            if state == "restart" {
                notified = NotifiedState::from_status(&status);
                continue;
            }
            status = next_status(&status, step, 1, 1, state);
            let now = Timestamp::from_second(180 * step as i64).unwrap();
            let pass = PassResult { findings: &Findings::default(), status: &status, culprit, now };
            let new = notified.notifications_for(&ConfigId::new("shop", "web"), pass).notifications;
            events.extend(new.iter().map(|notification| format!("{:?}", notification.event)));
        }
        assert_eq!(events.join(" "), expected, "{steps:?}");
    }
}
