use super::*;

const WIDGET: &str = "example.com/v1/Widget";
const CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";
const API_SERVICE: &str = "apiregistration.k8s.io/v1/APIService";
const JOB: &str = "batch/v1/Job";
const CLUSTER_SERVICE_VERSION: &str = "operators.coreos.com/v1alpha1/ClusterServiceVersion";
const SUBSCRIPTION: &str = "operators.coreos.com/v1alpha1/Subscription";
const GATEWAY: &str = "gateway.networking.k8s.io/v1/Gateway";
const ROUTE: &str = "gateway.networking.k8s.io/v1/HTTPRoute";

#[test]
fn conditions_decide_by_the_conventions_of_their_kind() {
    for (type_, conditions, expected) in [
        (CRD, "", Progressing),
        (CRD, "NamesAccepted=True Established=False", Progressing),
        (CRD, "NamesAccepted=True Established=True", Ready),
        (CRD, "NamesAccepted=False Established=True", Failed),
        (API_SERVICE, "", Progressing),
        (API_SERVICE, "Available=False", Progressing),
        (API_SERVICE, "Available=True", Ready),
        (JOB, "SuccessCriteriaMet=True", Progressing),
        (JOB, "Complete=True", Ready),
        (JOB, "FailureTarget=True", Failed),
        (JOB, "Failed=False", Progressing),
        (WIDGET, "", Ready),
        (WIDGET, "Other=False", Ready),
        (WIDGET, "Ready=true", Ready),
        (WIDGET, "Ready=Unknown", Progressing),
        (WIDGET, "Ready=True Ready=False", Progressing),
        (WIDGET, "Ready=True Reconciling=True", Progressing),
        (WIDGET, "Reconciling=True Stalled=True", Failed),
        (WIDGET, "Available=False", Progressing),
        (WIDGET, "Available=False Ready=True", Ready),
        (WIDGET, "Succeeded=Unknown", Progressing),
        (WIDGET, "Succeeded=False", Failed),
        (GATEWAY, "Accepted=True", Progressing),
        (GATEWAY, "Accepted=False Programmed=False", Failed),
        (GATEWAY, "Accepted=True Programmed=True", Ready),
        (SUBSCRIPTION, "ResolutionFailed=True", Progressing),
        (SUBSCRIPTION, "InstallPlanFailed=True", Failed),
        ("autoscaling/v2/HorizontalPodAutoscaler", "AbleToScale=False", Ready),
    ] {
        let entries = conditions.split_whitespace().filter_map(|pair| pair.split_once('='));
        let entries = entries.map(|(type_, status)| {
            json!({"type": type_, "status": status, "reason": "hunter2", "message": "hunter2\u{1b}[0m"})
        });
        let mut object = test_object(type_, "");
        object["status"] = json!({"conditions": entries.collect::<Vec<_>>()});
        let verdict = evaluate(&object, None, &VerdictInputs::default());
        assert_verdict(&verdict, expected, "", &format!("{type_} {conditions}"));
        assert!(!verdict.redacted_message.contains("hunter2") && !verdict.message.contains('\u{1b}'), "{verdict:?}");
    }
}

#[test]
fn each_kind_is_read_by_its_own_fields() {
    let deleted = "metadata: {deletionTimestamp: '2025-01-01T00:00:00Z'}";
    let complete = format!("{deleted}, status: {{conditions: [{{type: Complete, status: 'True'}}]}}");
    let expired = format!("{complete}, spec: {{ttlSecondsAfterFinished: 0}}");
    let waiting_container =
        |list, reason| format!("status: {{{list}: [{{state: {{waiting: {{reason: {reason}}}}}}}]}}");
    let route_with = |condition| {
        let report =
            format!("{{parentRef: {{name: a}}, conditions: [{{type: Accepted, status: 'True'}}, {condition}]}}");
        format!("spec: {{parentRefs: [{{name: a}}]}}, status: {{parents: [{report}]}}")
    };
    for (type_, body, expected, message_part) in [
        ("v1/ConfigMap", "", Ready, ""),
        ("v1/ConfigMap", deleted, Progressing, "being deleted"),
        ("v1/Namespace", "status: {phase: Active}", Ready, ""),
        ("v1/Namespace", deleted, Progressing, "being deleted"),
        (JOB, &complete, Progressing, "being deleted"),
        (JOB, &expired, Ready, ""),
        (JOB, "spec: {completions: 3}, status: {succeeded: 1, failed: 2}", Progressing, "1 of 3 completions; 2 failed"),
        (JOB, "spec: {suspend: true}", Ready, "suspended"),
        (JOB, "spec: {suspend: true}, status: {active: 1}", Progressing, ""),
        ("v1/Pod", &waiting_container("initContainerStatuses", "CrashLoopBackOff"), Failed, "CrashLoopBackOff"),
        ("v1/Pod", &waiting_container("containerStatuses", "ImagePullBackOff"), Progressing, "ImagePullBackOff"),
        ("v1/Pod", "status: {phase: Failed, reason: Evicted}", Failed, "Evicted"),
        ("v1/Pod", "status: {phase: Succeeded}", Ready, ""),
        ("v1/Service", "spec: {type: LoadBalancer}", Progressing, "address"),
        ("networking.k8s.io/v1/Ingress", "status: {loadBalancer: {}}", Ready, ""),
        ("v1/PersistentVolume", "status: {phase: Pending}", Progressing, ""),
        ("v1/PersistentVolume", "status: {phase: Available}", Ready, ""),
        ("v1/PersistentVolume", "status: {phase: Failed}", Failed, ""),
        ("v1/PersistentVolumeClaim", "status: {phase: Lost}", Failed, "lost"),
        ("apps/v1/ReplicaSet", "spec: {replicas: 0}", Progressing, "observe"),
        ("apps/v1/ReplicaSet", "status: {observedGeneration: 2}", Progressing, "0 of 1"),
        ("v1/ReplicationController", "status: {observedGeneration: 2, availableReplicas: 1}", Ready, ""),
        ("policy/v1/PodDisruptionBudget", "status: {observedGeneration: 1}", Progressing, "observe"),
        (WIDGET, "status: {observedGeneration: '1'}", Progressing, "observe"),
        (WIDGET, "status: {observedGeneration: '2'}", Ready, ""),
        (WIDGET, "status: {observedGeneration: 7bd5c}", Ready, ""),
        (WIDGET, "status: {observedGeneration: -1}", Progressing, "observe"),
        (WIDGET, "status: {conditions: [{type: Stalled, status: true, observedGeneration: 1}]}", Progressing, ""),
        (WIDGET, "status: {conditions: [7, null, {type: 1}]}", Ready, ""),
        (WIDGET, "status: broken", Ready, ""),
        ("example.com/v1/Deployment", "", Ready, ""),
        (CLUSTER_SERVICE_VERSION, "", Progressing, "Succeeded"),
        (CLUSTER_SERVICE_VERSION, "status: {phase: Failed, reason: ComponentUnhealthy}", Failed, "ComponentUnhealthy"),
        (SUBSCRIPTION, "", Ready, ""),
        (SUBSCRIPTION, "status: {state: UpgradePending}", Progressing, "UpgradePending"),
        (SUBSCRIPTION, "status: {state: AtLatestKnown}", Ready, ""),
        (ROUTE, &route_with("{type: Accepted, status: 'True'}"), Ready, ""),
        (ROUTE, &route_with("{type: Accepted, status: 'True', observedGeneration: 1}"), Progressing, "observe"),
        (ROUTE, &route_with("{type: ResolvedRefs, status: 'False', reason: NoBackend}"), Progressing, "NoBackend"),
    ] {
        assert_verdict(
            &evaluate(&test_object(type_, body), None, &VerdictInputs::default()),
            expected,
            message_part,
            &format!("{type_} {body}"),
        );
    }
}

#[test]
fn a_ready_column_makes_a_missing_status_progressing() {
    let expected = ExpectedStatus::read([".status.conditions[?(@.type=='Ready')].status"], None);
    let context = VerdictInputs { expected_status: Some(&expected), ..VerdictInputs::default() };
    assert_verdict(&evaluate(&test_object(WIDGET, ""), None, &context), Progressing, "Ready=True", "no status");
}

#[test]
fn a_claim_that_waits_for_a_consumer_is_ready_until_it_has_one() {
    let context = VerdictInputs { waits_for_first_consumer: true, ..VerdictInputs::default() };
    let has_consumer = "metadata: {annotations: {volume.kubernetes.io/selected-node: a}}";
    for (body, expected) in [("", Ready), (has_consumer, Progressing)] {
        assert_verdict(&evaluate(&test_object("v1/PersistentVolumeClaim", body), None, &context), expected, "", body);
    }
}

#[test]
fn a_route_is_judged_by_the_reports_of_the_parents_in_its_spec() {
    for (declared, reports, expected) in [
        ("{name: new}", vec![("name: old", "False"), ("name: new", "True")], Ready),
        ("{name: new}", vec![("name: old", "True")], Progressing),
        ("{name: a}, {name: b}", vec![("name: a", "True"), ("name: b", "False")], Failed),
        (
            "{name: a}",
            vec![("name: a, namespace: ns, kind: Gateway", "True"), ("name: a, namespace: x", "False")],
            Ready,
        ),
        ("{name: a, namespace: x}", vec![("name: a, namespace: y", "True")], Progressing),
        ("{name: a, sectionName: tls}", vec![("name: a", "False"), ("name: a, sectionName: tls", "True")], Ready),
        ("{name: a, sectionName: tls}", vec![("name: a, sectionName: web", "True")], Progressing),
        ("{name: a, port: 443}", vec![("name: a", "True")], Ready),
        ("{name: a, kind: Service, group: ''}", vec![("name: a", "True")], Progressing),
        ("", vec![("name: old", "False")], Ready),
    ] {
        let report = |(parent, status): &(&str, &str)| {
            format!("{{parentRef: {{{parent}}}, conditions: [{{type: Accepted, status: '{status}'}}]}}")
        };
        let reports = reports.iter().map(report).collect::<Vec<_>>().join(", ");
        let body = format!("spec: {{parentRefs: [{declared}]}}, status: {{parents: [{reports}]}}");
        assert_verdict(&evaluate(&test_object(ROUTE, &body), None, &VerdictInputs::default()), expected, "", &body);
    }
}

#[test]
fn a_gateway_waits_for_the_listeners_in_its_spec() {
    let programmed = |status| format!("conditions: [{{type: Programmed, status: '{status}', reason: NoCertificate}}]");
    let status = format!("status: {{{}, listeners: [{{name: tls, {}}}]}}", programmed("True"), programmed("False"));
    for (listener, expected, message_part) in [("tls", Progressing, "listener: tls: NoCertificate"), ("web", Ready, "")]
    {
        let object = test_object(GATEWAY, &format!("spec: {{listeners: [{{name: {listener}}}]}}, {status}"));
        assert_verdict(&evaluate(&object, None, &VerdictInputs::default()), expected, message_part, listener);
    }
}
