use super::*;

/// Builds a pod from a row of the form `name node revision state`. The state is `up` (ready), `stopping` (ready and
/// terminating), `ended` (failed) or the reason of a waiting container.
fn pod_json(owner: &str, uid: &str, row: &str) -> Value {
    let [name, node, revision, state] = row.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{row}") };
    let owner_name = if owner == "ReplicaSet" { format!("app-{revision}") } else { "app".into() };
    let ready = matches!(state, "up" | "stopping");
    json!({
        "metadata": {
            "name": name, "namespace": "ns", "deletionTimestamp": (state == "stopping").then_some("now"),
            "labels": {"controller-revision-hash": revision, "pod-template-hash": revision},
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": owner, "name": owner_name, "uid": uid, "controller": true}],
        },
        "spec": {"nodeName": node},
        "status": {
            "phase": if state == "ended" { "Failed" } else { "Running" },
            "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
            "containerStatuses": [{"state": {"waiting": {"reason": state}}}],
        },
    })
}

/// Reads the pods of rows that are separated by commas.
fn read_pods(owner: &str, rows: &str) -> Vec<PodFacts> {
    let rows = rows.split(',').filter(|row| !row.is_empty());
    rows.map(|row| WorkloadPod::from_json(&pod_json(owner, "u1", row).to_string()).unwrap().unwrap().facts).collect()
}

/// Builds a DaemonSet from its node counts. They are an array so that each case of a table fits on a line.
fn daemon_set([desired, updated, available, misscheduled]: [u32; 4]) -> Value {
    let mut object = test_object("apps/v1/DaemonSet", "");
    object["status"] = json!({
        "observedGeneration": 2, "desiredNumberScheduled": desired, "currentNumberScheduled": desired,
        "updatedNumberScheduled": updated, "numberAvailable": available, "numberMisscheduled": misscheduled,
    });
    object
}

fn inputs_with(pods: &[PodFacts]) -> VerdictInputs<'_> {
    VerdictInputs { pods: Some(pods), revision_hash: Some("new"), ..VerdictInputs::default() }
}

#[test]
fn a_daemon_set_is_not_ready_while_an_old_pod_remains() {
    let five_bad_pods = "e e new Bad, d d new Bad, c c new Bad, b b new Bad, a a new Bad";
    for (counters, rows, expected, message) in [
        ([2, 2, 2, 0], "", Ready, ""),
        ([2, 2, 2, 0], "a a new up, b b new up, c c new stopping, d d old ended", Ready, ""),
        ([1, 1, 1, 0], "a a new up, b a old stopping", Progressing, "1 old pod remains; a: old pod still terminating"),
        ([1, 1, 1, 0], "a a new stopping, b a old up", Progressing, "1 old pod remains; a: old pod still running"),
        ([2, 1, 1, 0], "a a old up, b b new ErrImagePull", Progressing, "1 of 2 nodes updated; b: ErrImagePull"),
        ([5, 5, 0, 0], five_bad_pods, Progressing, "0 of 5 nodes available; a: Bad, b: Bad, c: Bad, and 2 more"),
        ([1, 1, 1, 1], "a a new up, b b new up", Ready, ""),
    ] {
        let verdict = evaluate(&daemon_set(counters), None, &inputs_with(&read_pods("DaemonSet", rows)));
        assert_eq!((verdict.readiness, verdict.message.as_str()), (expected, message), "{rows}");
    }
    for rows in ["", "a a new up", "a a new up, b b old up"] {
        let verdict = evaluate(&daemon_set([1, 1, 1, 1]), None, &inputs_with(&read_pods("DaemonSet", rows)));
        assert_verdict(&verdict, Progressing, "no longer schedules", rows);
    }
}

#[test]
fn on_delete_says_what_to_do() {
    let mut object = daemon_set([2, 0, 2, 0]);
    object["spec"] = json!({"updateStrategy": {"type": "OnDelete"}});
    assert_verdict(&evaluate(&object, None, &VerdictInputs::default()), Progressing, "delete the old pods", "OnDelete");
}

#[test]
fn two_revisions_prevent_ready_even_when_the_current_one_is_unknown() {
    let pods = read_pods("DaemonSet", "a a x up, b a y stopping");
    let verdict =
        evaluate(&daemon_set([1, 1, 1, 0]), None, &VerdictInputs { revision_hash: None, ..inputs_with(&pods) });
    assert_verdict(&verdict, Progressing, "old pods", "mixed");
}

#[test]
fn hidden_pods_prevent_ready_and_are_not_named() {
    let pods = read_pods("DaemonSet", "a a old up, b b old stopping");
    let verdict = evaluate(&daemon_set([2, 2, 2, 0]), None, &VerdictInputs { hide_pods: true, ..inputs_with(&pods) });
    assert_eq!((verdict.readiness, verdict.message.as_str()), (Progressing, "waiting for old pods to go"));
}

#[test]
fn pods_of_a_deleted_workload_of_the_same_name_do_not_count() {
    let pods = [WorkloadPod::from_json(&pod_json("DaemonSet", "u0", "a a old up").to_string()).unwrap().unwrap().facts];
    assert_eq!(evaluate(&daemon_set([1, 1, 1, 0]), None, &inputs_with(&pods)).readiness, Ready);
}

#[test]
fn progress_follows_counters_and_old_pods_but_not_reasons() {
    let progress = |counters, rows| {
        evaluate(&daemon_set(counters), None, &inputs_with(&read_pods("DaemonSet", rows))).progress_hash
    };
    let stuck = progress([2, 1, 1, 0], "a a old up, b b new ErrImagePull");
    assert_eq!(stuck, progress([2, 1, 1, 0], "a a old up, b b new ImagePullBackOff"));
    assert_ne!(stuck, progress([2, 1, 2, 0], "a a old up, b b new up"));
    assert_ne!(stuck, progress([2, 1, 1, 0], "b b new ErrImagePull"));
}

#[test]
fn max_unavailable_excuses_only_nodes_that_are_down() {
    for (max_unavailable, counters, rows, expected) in [
        (json!(1), [3, 3, 2, 0], "", Ready),
        (json!(1), [3, 3, 1, 0], "", Progressing),
        (json!("10%"), [11, 11, 9, 0], "", Ready),
        (json!("10%"), [10, 10, 8, 0], "", Progressing),
        (json!(1), [3, 2, 3, 0], "", Progressing),
        (json!(1), [1, 1, 0, 0], "", Progressing),
        (json!(1), [3, 2, 2, 0], "a a new up, b b new up, c c old Lost", Ready),
        (json!(1), [3, 2, 2, 0], "a a new up, b b new Starting, c c old up", Progressing),
        (json!(1), [2, 2, 2, 1], "a a new up, b b new up, c c old Lost", Ready),
        (json!(1), [2, 2, 2, 1], "a a new up, b b new up, c c old up", Progressing),
        (json!(1), [2, 2, 1, 1], "a a new up, b b new Bad, c c old Lost", Progressing),
    ] {
        let rule = compile_rule(json!({"maxUnavailable": max_unavailable})).unwrap();
        let verdict = evaluate(&daemon_set(counters), Some(&rule), &inputs_with(&read_pods("DaemonSet", rows)));
        assert_verdict(&verdict, expected, "", &format!("{max_unavailable} {counters:?} {rows}"));
    }
}

#[test]
fn a_deployment_needs_its_counters_and_its_old_pods_gone() {
    let condition = |entry| format!(", conditions: [{entry}]");
    let quota = condition("{type: ReplicaFailure, status: 'True', message: exceeded quota}");
    let past_deadline = condition("{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}");
    for ([existing, updated, available], conditions, rows, expected, message_part) in [
        ([2, 2, 2], "", "a a new up, b b new up, c c new stopping", Ready, ""),
        ([3, 3, 3], "", "", Ready, ""),
        ([3, 2, 3], "", "", Progressing, "1 of 3 replicas are old"),
        ([2, 2, 2], "", "a a new up, c n1 old stopping", Progressing, "c on n1: old pod still terminating"),
        ([0, 0, 0], &quota, "", Progressing, "exceeded quota"),
        ([3, 1, 2], &past_deadline, "a n1 new ImagePullBackOff", Failed, "ImagePullBackOff"),
    ] {
        let counters = format!("replicas: {existing}, updatedReplicas: {updated}, availableReplicas: {available}");
        let body = format!("spec: {{replicas: 2}}, status: {{observedGeneration: 2, {counters}{conditions}}}");
        let verdict =
            evaluate(&test_object("apps/v1/Deployment", &body), None, &inputs_with(&read_pods("ReplicaSet", rows)));
        assert_verdict(&verdict, expected, message_part, &body);
    }
}

#[test]
fn a_stateful_set_rolls_only_above_its_partition() {
    let partitioned = "updateStrategy: {rollingUpdate: {partition: 1}}";
    let offset = format!("{partitioned}, ordinals: {{start: 5}}");
    for (spec, [existing, updated], current, rows, expected) in [
        (partitioned, [2, 1], "old", "app-0 a old up, app-1 a new up", Ready),
        (partitioned, [2, 1], "old", "app-0 a new up, app-1 a old stopping", Progressing),
        (&offset, [2, 1], "old", "app-5 a old up, app-6 a new up", Ready),
        (&offset, [2, 1], "old", "app-0 a old stopping, app-5 a old up, app-6 a new up", Progressing),
        ("updateStrategy: {type: OnDelete}", [2, 2], "old", "", Ready),
        ("", [2, 2], "old", "", Progressing),
        ("", [3, 2], "new", "app-0 a new up, app-1 a new up, app-2 a new stopping", Ready),
        ("", [3, 3], "new", "app-0 a new Bad, app-1 a new up, app-2 a new up", Progressing),
    ] {
        let mut object = test_object("apps/v1/StatefulSet", &format!("spec: {{replicas: 2, {spec}}}"));
        object["status"] = json!({
            "observedGeneration": 2, "replicas": existing, "updatedReplicas": updated, "availableReplicas": 2,
            "currentRevision": current, "updateRevision": "new",
        });
        let pods = read_pods("StatefulSet", rows);
        assert_verdict(
            &evaluate(&object, None, &VerdictInputs { revision_hash: None, ..inputs_with(&pods) }),
            expected,
            "",
            &format!("{spec} {rows}"),
        );
    }
}

#[test]
fn a_pod_names_the_workload_that_it_belongs_to() {
    for (owner, kind) in [("DaemonSet", "DaemonSet"), ("StatefulSet", "StatefulSet"), ("ReplicaSet", "Deployment")] {
        let read = WorkloadPod::from_json(&pod_json(owner, "u1", "a a 5d8f up").to_string());
        assert_eq!(
            read.unwrap().unwrap().workload,
            WorkloadId::from_object(&test_object(&format!("apps/v1/{kind}"), "")).unwrap()
        );
    }
    for text in [&pod_json("Job", "u1", "a a x up").to_string(), "{}"] {
        assert!(WorkloadPod::from_json(text).unwrap().is_none(), "{text}");
    }
    for text in ["[1]", "", r#"{"status": {"conditions": 1}}"#] {
        assert!(WorkloadPod::from_json(text).is_err(), "{text}");
    }
    assert!(size_of::<PodFacts>() <= 80);
}

#[test]
fn an_unscheduled_pod_names_the_node_that_it_is_meant_for() {
    let mut pod = pod_json("DaemonSet", "u1", "a a new Pending");
    let node_selector = json!({"nodeSelectorTerms": [{"matchFields": [{"operator": "In", "values": ["node-2"]}]}]});
    pod["spec"] =
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": node_selector}}});
    pod["status"] = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    let pods = [WorkloadPod::from_json(&pod.to_string()).unwrap().unwrap().facts];
    assert_verdict(
        &evaluate(&daemon_set([1, 1, 0, 0]), None, &inputs_with(&pods)),
        Progressing,
        "node-2: Unschedulable",
        "pending",
    );
}

#[test]
fn the_revision_is_needed_only_where_a_pod_could_be_old() {
    for (generation, observed, rows, needed) in [
        (2, 2, "a a x up", true),
        (2, 2, "", false),
        (3, 2, "a a x up", false),
        (1, 1, "a a x up, b b x up", false),
        (1, 1, "a a x up, b b y up", true),
    ] {
        let mut object = daemon_set([1, 1, 1, 0]);
        object["metadata"]["generation"] = json!(generation);
        object["status"]["observedGeneration"] = json!(observed);
        assert_eq!(
            needs_revision_hash(&object, &read_pods("DaemonSet", rows)),
            needed,
            "{generation} {observed} {rows}"
        );
    }
}

#[test]
fn the_current_revision_is_the_highest_that_the_workload_owns() {
    let children = [("u1", 9, "old"), ("u1", 10, "new"), ("u2", 11, "foreign")].map(|(uid, number, hash)| {
        json!({"revision": number, "metadata": {
            "ownerReferences": [{"uid": uid, "controller": true}],
            "annotations": {"deployment.kubernetes.io/revision": number.to_string()},
            "labels": {"controller-revision-hash": hash, "pod-template-hash": hash},
        }})
    });
    for type_ in ["apps/v1/DaemonSet", "apps/v1/Deployment"] {
        assert_eq!(current_revision_hash(&test_object(type_, ""), &children).as_deref(), Some("new"));
        assert_eq!(current_revision_hash(&test_object(type_, ""), &[]), None);
    }
}

#[test]
fn the_revision_cache_key_changes_with_the_uid_the_generation_or_the_deployments_number() {
    let numbered = |number| format!("metadata: {{annotations: {{deployment.kubernetes.io/revision: '{number}'}}}}");
    let first = test_object("apps/v1/Deployment", &numbered(1));
    let key_after_edit = |pointer, value| {
        let mut changed = first.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        revision_cache_key(&changed)
    };
    assert_ne!(revision_cache_key(&first), revision_cache_key(&test_object("apps/v1/Deployment", &numbered(2))));
    assert_ne!(revision_cache_key(&first), key_after_edit("/metadata/generation", json!(3)));
    assert_ne!(revision_cache_key(&first), key_after_edit("/metadata/uid", json!("u2")));
    let with_status = test_object("apps/v1/Deployment", &format!("{}, status: {{replicas: 5}}", numbered(1)));
    assert_eq!(revision_cache_key(&first), revision_cache_key(&with_status));
}

#[test]
fn a_daemon_sets_pod_is_current_by_its_hash_or_by_its_template_generation() {
    let mut object = daemon_set([2, 2, 2, 0]);
    object["metadata"]["annotations"] = json!({"deprecated.daemonset.template.generation": "3"});
    for (revision, labels, expected) in [
        (Some("new"), [("earlier", "3"), ("new", "3")], Ready),
        (Some("new"), [("new", "1"), ("new", "3")], Ready),
        (Some("new"), [("old", "2"), ("new", "3")], Progressing),
        (Some("new"), [("old", ""), ("new", "3")], Progressing),
        (None, [("earlier", "3"), ("new", "3")], Ready),
        (None, [("old", "2"), ("new", "3")], Progressing),
    ] {
        let pods = labels.map(|(hash, generation)| {
            let mut pod = pod_json("DaemonSet", "u1", &format!("a a {hash} up"));
            pod["metadata"]["labels"]["pod-template-generation"] = json!(generation);
            WorkloadPod::from_json(&pod.to_string()).unwrap().unwrap().facts
        });
        assert_verdict(
            &evaluate(&object, None, &VerdictInputs { revision_hash: revision, ..inputs_with(&pods) }),
            expected,
            "",
            &format!("{labels:?}"),
        );
    }
}

#[test]
fn surplus_pods_hold_back_ready_only_if_the_manifest_declares_replicas() {
    for (kind, existing, rows, message_part) in [
        ("Deployment", 1, "a a new up, b n1 new stopping", Some("surplus pods to go; b on n1: still terminating")),
        ("Deployment", 2, "", Some("surplus")),
        ("Deployment", 1, "a a new up, b b new ended", None),
        ("StatefulSet", 2, "app-0 a new up, app-1 n1 new up", Some("app-1 on n1: still running")),
        ("StatefulSet", 1, "app-0 a new up, app-1 n1 new stopping", Some("app-1 on n1: still terminating")),
        ("StatefulSet", 2, "", Some("surplus")),
        ("StatefulSet", 1, "app-0 a new up", None),
        ("ReplicaSet", 2, "", Some("surplus")),
        ("ReplicaSet", 1, "", None),
    ] {
        let mut object = test_object(&format!("apps/v1/{kind}"), "spec: {replicas: 1}");
        object["status"] = json!({
            "observedGeneration": 2, "replicas": existing, "updatedReplicas": existing, "availableReplicas": existing,
            "currentRevision": "new", "updateRevision": "new",
        });
        let pod_owner = if kind == "StatefulSet" { kind } else { "ReplicaSet" };
        let pods = read_pods(pod_owner, rows);
        let case = format!("{kind} {rows}");
        assert_verdict(&evaluate(&object, None, &inputs_with(&pods)), Ready, "", &case);
        let declared = VerdictInputs { declares_replicas: true, ..inputs_with(&pods) };
        let expected = if message_part.is_some() { Progressing } else { Ready };
        assert_verdict(&evaluate(&object, None, &declared), expected, message_part.unwrap_or_default(), &case);
        let hidden = evaluate(&object, None, &VerdictInputs { hide_pods: true, ..declared });
        assert!(hidden.readiness == expected && !hidden.message.contains("n1"), "{hidden:?}");
    }
}
