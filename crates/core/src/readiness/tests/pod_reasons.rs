use super::*;

fn facts(status: Value) -> PodFacts {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "app", "controller": true});
    let pod = json!({"metadata": {"name": "app-0", "ownerReferences": [owner]}, "status": status});
    WorkloadPod::from_json(&pod.to_string()).unwrap().unwrap().facts
}

fn unscheduled(message: &str) -> Value {
    json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]})
}

#[test]
fn the_schedulers_causes_are_given_without_what_changes_while_they_stay() {
    let cpu = "Unschedulable (Insufficient cpu)";
    for (message, expected) in [
        ("0/3 nodes are available: 3 Insufficient cpu.", cpu),
        ("0/9 nodes are available: 9 Insufficient cpu. preemption: 0/9 nodes are available: 9 No victims.", cpu),
        ("0/4 nodes are available: 1 node(s) had untolerated taint {a.b/c: d, e}, 3 Insufficient cpu.", cpu),
        ("0/4 nodes are available: 3 Insufficient cpu, 1 node(s) were unschedulable.", cpu),
        (
            "0/2 nodes are available: 1 Insufficient memory, 2 Insufficient a.com/gpu.",
            "Unschedulable (Insufficient a.com/gpu, Insufficient memory)",
        ),
        (
            "0/2 nodes are available: 1 node(s) had untolerated taint {a: }, 1 node(s) had untolerated taint {b: }.",
            "Unschedulable (node(s) had untolerated taint)",
        ),
        (
            r#"0/1 nodes are available: persistentvolumeclaim "hunter2" not found."#,
            "Unschedulable (persistentvolumeclaim not found)",
        ),
        ("2/3 tasks\u{1b} wait", "Unschedulable (tasks wait)"),
        ("", "Unschedulable"),
    ] {
        assert_eq!(facts(unscheduled(message)).not_ready_reason.as_deref(), Some(expected), "{message}");
    }
}

#[test]
fn a_container_that_ended_is_given_with_its_reason_and_exit_code() {
    let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}});
    let waiting = |reason| json!({"waiting": {"reason": reason}});
    for (container, expected) in [
        (json!({"state": killed}), Some("OOMKilled, exit code 137")),
        (
            json!({"state": waiting("CrashLoopBackOff"), "lastState": killed}),
            Some("CrashLoopBackOff (OOMKilled, exit code 137)"),
        ),
        (json!({"state": {"running": {}}, "lastState": killed}), Some("restarted (OOMKilled, exit code 137)")),
        (json!({"state": {"running": {}}, "lastState": killed, "ready": true}), None),
        (json!({"state": waiting("ImagePullBackOff"), "lastState": killed}), Some("ImagePullBackOff")),
        (json!({"state": {"terminated": {"reason": "Completed", "exitCode": 0}}, "lastState": killed}), None),
    ] {
        let status = json!({"containerStatuses": [container]});
        assert_eq!(facts(status.clone()).not_ready_reason.as_deref(), expected, "{status}");
        let mut pod = test_object("v1/Pod", "");
        pod["status"] = status;
        let message = evaluate(&pod, None, &VerdictInputs::default()).message;
        assert!(message.ends_with(expected.unwrap_or("not ready")), "{message}");
    }
}

#[test]
fn an_identity_that_may_not_list_pods_is_told_no_cause() {
    let mut pod = facts(unscheduled("0/3 nodes are available: 3 Insufficient cpu."));
    pod.workload_uid_hash = None;
    let pods = [pod];
    let set = test_object("apps/v1/StatefulSet", "spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1}");
    for hide_pods in [false, true] {
        let verdict = evaluate(&set, None, &VerdictInputs { pods: Some(&pods), hide_pods, ..VerdictInputs::default() });
        assert_eq!(verdict.message.contains("Insufficient cpu"), !hide_pods, "{verdict:?}");
    }
}
