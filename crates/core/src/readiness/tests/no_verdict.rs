use std::time::Duration;

use super::*;

/// How long an object that has just been created is not Ready.
#[derive(Debug, PartialEq)]
enum Wait {
    None,
    Seconds(u64),
    UntilVerdict,
}

fn wait_of(type_: &str, body: &str, expected: &ExpectedStatus) -> Wait {
    let object = test_object(type_, body);
    let at_age = |age| {
        let timing = Timing { since_creation: Some(age), ..Timing::default() };
        evaluate(&object, None, &VerdictInputs { expected_status: Some(expected), timing, ..VerdictInputs::default() })
    };
    let verdict = at_age(Duration::ZERO);
    match (verdict.readiness, verdict.recheck_after) {
        (Ready, None) => Wait::None,
        (Progressing, None) => Wait::UntilVerdict,
        (Progressing, Some(left)) if at_age(left).readiness == Ready => Wait::Seconds(left.as_secs()),
        _ => panic!("{body}: {verdict:?}"),
    }
}

/// Reads a CRD whose status has these fields.
fn crd(status_fields: &[&str], columns: &[&str]) -> ExpectedStatus {
    let fields: serde_json::Map<_, _> = status_fields.iter().map(|name| (name.to_string(), json!({}))).collect();
    let schema = json!({"properties": {"spec": {"type": "object"}, "status": {"properties": fields}}});
    ExpectedStatus::read(columns.iter().copied(), Some(&schema.to_string()))
}

const WIDGET: &str = "example.com/v1/Widget";

#[test]
fn the_crd_says_what_a_finished_status_holds() {
    let prints_phase = crd(&["phase", "url"], &[".status.phase", ".status.url"]);
    let prints_available = crd(&["conditions"], &[r#".status.conditions[?(@.type=="Available")].status"#]);
    let prints_feature = crd(&["conditions"], &[".status.conditions[?(@.type=='BackupReady')].status"]);
    let prints_nested = crd(&["conditions", "host"], &[".status.host.state"]);
    let has_conditions = crd(&["conditions", "url"], &[".spec.state"]);
    let has_counters = crd(&["replicas", "readyReplicas"], &[]);
    let has_no_verdict = crd(&["observedGeneration", "url"], &[".status.url"]);
    let synced = "status: {conditions: [{type: Synced, status: 'True'}]}";
    for (expected, body, wait) in [
        (&prints_phase, "", Wait::Seconds(60)),
        (&prints_phase, "status: {}", Wait::Seconds(60)),
        (&prints_phase, "status: {url: a}", Wait::UntilVerdict),
        (&prints_phase, "status: {phase: ''}", Wait::UntilVerdict),
        (&prints_phase, "status: {phase: Frobbed}", Wait::None),
        (&prints_phase, "status: {conditions: [{type: Ready, status: 'True'}]}", Wait::None),
        (&prints_phase, "status: {phase: ResourcesCreated}", Wait::Seconds(60)),
        (&prints_phase, "status: {phase: Created}", Wait::None),
        (&prints_nested, "status: {host: {id: a}}", Wait::UntilVerdict),
        (&prints_nested, "status: {host: {state: provisioned}}", Wait::None),
        (&prints_available, synced, Wait::Seconds(60)),
        (&prints_available, "status: {conditions: [{type: Available, status: 'True'}]}", Wait::None),
        (&prints_feature, synced, Wait::None),
        (&has_conditions, "", Wait::Seconds(10)),
        (&has_conditions, "status: {url: a}", Wait::Seconds(60)),
        (&has_conditions, "status: {ready: 'True'}", Wait::None),
        (&has_counters, "status: {replicas: 2}", Wait::UntilVerdict),
        (&has_counters, "status: {replicas: 2, readyReplicas: 2}", Wait::None),
        (&has_counters, "spec: {replicas: 0}, status: {replicas: 0}", Wait::None),
        (&has_no_verdict, "", Wait::None),
        (&has_no_verdict, "status: {observedGeneration: 2}", Wait::None),
    ] {
        assert_eq!(wait_of(WIDGET, body, expected), wait, "{body} of {expected:?}");
    }
    assert_eq!(wait_of("gateway.networking.k8s.io/v1/HTTPRoute", "", &crd(&["parents"], &[])), Wait::Seconds(10));
}

#[test]
fn with_no_schema_the_status_itself_shows_that_it_is_unfinished() {
    const BACKUP: &str = "example.com/v1/Backup";
    let synced = "status: {conditions: [{type: Synced, status: 'True'}]}";
    for (type_, body, wait) in [
        (WIDGET, "", Wait::None),
        (WIDGET, "status: {}", Wait::Seconds(60)),
        (WIDGET, "status: {observedGeneration: 2, conditions: [], size: 0}", Wait::Seconds(60)),
        (WIDGET, "status: {phase: '', url: a}", Wait::Seconds(60)),
        (WIDGET, "status: {conditions: [{type: Initialized, status: 'True'}]}", Wait::Seconds(60)),
        (WIDGET, "status: {conditions: [{type: Degraded, status: 'False'}]}", Wait::None),
        (WIDGET, "status: {url: a}", Wait::None),
        (WIDGET, synced, Wait::None),
        (WIDGET, &format!("spec: {{forProvider: {{}}}}, {synced}"), Wait::UntilVerdict),
        (WIDGET, "spec: {replicas: 1}, status: {scale: {statusReplicas: 0/0}}", Wait::UntilVerdict),
        (WIDGET, "spec: {replicas: 0}, status: {scale: {statusReplicas: 0/0}}", Wait::None),
        (WIDGET, "status: {state: Another one is in the namespace}", Wait::Seconds(60)),
        (WIDGET, "spec: {forProvider: {}}", Wait::Seconds(60)),
        (BACKUP, "", Wait::Seconds(10)),
        (BACKUP, "status: {startTime: a}", Wait::UntilVerdict),
        (BACKUP, "status: {startTime: a, completionTime: b}", Wait::None),
        (BACKUP, "status: {phase: Scheduled}", Wait::UntilVerdict),
    ] {
        assert_eq!(wait_of(type_, body, &ExpectedStatus::default()), wait, "{type_} {body}");
    }
}
