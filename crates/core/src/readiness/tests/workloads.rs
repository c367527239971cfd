use super::*;

/// From `name node revision state`, where the state is `up`, `stopping`, `ended` or a waiting reason.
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

fn pods(owner: &str, rows: &str) -> Vec<PodFacts> {
    let rows = rows.split(',').filter(|row| !row.is_empty());
    rows.map(|row| PodFacts::read(&pod_json(owner, "u1", row).to_string()).unwrap().1).collect()
}

/// Desired, updated, available, misscheduled.
fn daemon_set([desired, updated, available, misscheduled]: [u32; 4]) -> Value {
    let mut object = object("apps/v1/DaemonSet", "");
    object["status"] = json!({
        "observedGeneration": 2, "desiredNumberScheduled": desired, "currentNumberScheduled": desired,
        "updatedNumberScheduled": updated, "numberAvailable": available, "numberMisscheduled": misscheduled,
    });
    object
}

fn with(pods: &[PodFacts]) -> Context<'_> {
    Context { pods: Some(pods), revision: Some("new"), ..Context::default() }
}

#[test]
fn a_daemon_set_is_not_ready_while_an_old_pod_remains() {
    let five = "e e new Bad, d d new Bad, c c new Bad, b b new Bad, a a new Bad";
    for (counters, rows, state, message) in [
        ([2, 2, 2, 0], "", Ready, ""),
        ([2, 2, 2, 0], "a a new up, b b new up, c c new stopping, d d old ended", Ready, ""),
        ([1, 1, 1, 0], "a a new up, b a old stopping", Progressing, "1 old pod remains; a: old pod still terminating"),
        ([1, 1, 1, 0], "a a new stopping, b a old up", Progressing, "1 old pod remains; a: old pod still running"),
        ([2, 1, 1, 0], "a a old up, b b new ErrImagePull", Progressing, "1 of 2 nodes updated; b: ErrImagePull"),
        ([5, 5, 0, 0], five, Progressing, "0 of 5 nodes available; a: Bad, b: Bad, c: Bad, and 2 more"),
        ([1, 1, 1, 1], "a a new up, b b new up", Ready, ""),
    ] {
        let verdict = judge(&daemon_set(counters), None, &with(&pods("DaemonSet", rows)));
        assert_eq!((verdict.state, verdict.message.as_str()), (state, message), "{rows}");
    }
    for rows in ["", "a a new up", "a a new up, b b old up"] {
        let verdict = judge(&daemon_set([1, 1, 1, 1]), None, &with(&pods("DaemonSet", rows)));
        check(&verdict, Progressing, "no longer schedules", rows);
    }
}

#[test]
fn on_delete_says_what_to_do() {
    let mut object = daemon_set([2, 0, 2, 0]);
    object["spec"] = json!({"updateStrategy": {"type": "OnDelete"}});
    check(&judge(&object, None, &Context::default()), Progressing, "delete the old pods", "OnDelete");
}

#[test]
fn two_revisions_veto_even_when_the_current_one_is_unknown() {
    let pods = pods("DaemonSet", "a a x up, b a y stopping");
    let verdict = judge(&daemon_set([1, 1, 1, 0]), None, &Context { revision: None, ..with(&pods) });
    check(&verdict, Progressing, "old pods", "mixed");
}

#[test]
fn hidden_pods_veto_and_show_nothing() {
    let pods = pods("DaemonSet", "a a old up, b b old stopping");
    let verdict = judge(&daemon_set([2, 2, 2, 0]), None, &Context { hide_pods: true, ..with(&pods) });
    assert_eq!((verdict.state, verdict.message.as_str()), (Progressing, "waiting for old pods to go"));
}

#[test]
fn pods_of_a_deleted_namesake_do_not_count() {
    let pods = [PodFacts::read(&pod_json("DaemonSet", "u0", "a a old up").to_string()).unwrap().1];
    assert_eq!(judge(&daemon_set([1, 1, 1, 0]), None, &with(&pods)).state, Ready);
}

#[test]
fn progress_follows_counters_and_old_pods_but_not_causes() {
    let progress = |counters, rows| judge(&daemon_set(counters), None, &with(&pods("DaemonSet", rows))).progress;
    let stuck = progress([2, 1, 1, 0], "a a old up, b b new ErrImagePull");
    assert_eq!(stuck, progress([2, 1, 1, 0], "a a old up, b b new ImagePullBackOff"));
    assert_ne!(stuck, progress([2, 1, 2, 0], "a a old up, b b new up"));
    assert_ne!(stuck, progress([2, 1, 1, 0], "b b new ErrImagePull"));
}

#[test]
fn a_tolerance_excuses_only_nodes_that_are_down() {
    for (tolerance, counters, rows, state) in [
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
        let rule = compile(json!({"maxUnavailable": tolerance})).unwrap();
        let verdict = judge(&daemon_set(counters), Some(&rule), &with(&pods("DaemonSet", rows)));
        check(&verdict, state, "", &format!("{tolerance} {counters:?} {rows}"));
    }
}

#[test]
fn a_deployment_needs_its_counters_and_its_old_pods_gone() {
    let condition = |entry| format!(", conditions: [{entry}]");
    let quota = condition("{type: ReplicaFailure, status: 'True', message: exceeded quota}");
    let late = condition("{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}");
    for ([existing, updated, available], more, rows, state, words) in [
        ([2, 2, 2], "", "a a new up, b b new up, c c new stopping", Ready, ""),
        ([3, 3, 3], "", "", Ready, ""),
        ([3, 2, 3], "", "", Progressing, "1 of 3 replicas are old"),
        ([2, 2, 2], "", "a a new up, c n1 old stopping", Progressing, "c on n1: old pod still terminating"),
        ([0, 0, 0], &quota, "", Progressing, "exceeded quota"),
        ([3, 1, 2], &late, "a n1 new ImagePullBackOff", Failed, "ImagePullBackOff"),
    ] {
        let counters = format!("replicas: {existing}, updatedReplicas: {updated}, availableReplicas: {available}");
        let body = format!("spec: {{replicas: 2}}, status: {{observedGeneration: 2, {counters}{more}}}");
        let verdict = judge(&object("apps/v1/Deployment", &body), None, &with(&pods("ReplicaSet", rows)));
        check(&verdict, state, words, &body);
    }
}

#[test]
fn a_stateful_set_rolls_only_above_its_partition() {
    let held = "updateStrategy: {rollingUpdate: {partition: 1}}";
    let offset = format!("{held}, ordinals: {{start: 5}}");
    for (spec, [existing, updated], current, rows, state) in [
        (held, [2, 1], "old", "app-0 a old up, app-1 a new up", Ready),
        (held, [2, 1], "old", "app-0 a new up, app-1 a old stopping", Progressing),
        (&offset, [2, 1], "old", "app-5 a old up, app-6 a new up", Ready),
        (&offset, [2, 1], "old", "app-0 a old stopping, app-5 a old up, app-6 a new up", Progressing),
        ("updateStrategy: {type: OnDelete}", [2, 2], "old", "", Ready),
        ("", [2, 2], "old", "", Progressing),
        ("", [3, 2], "new", "app-0 a new up, app-1 a new up, app-2 a new stopping", Ready),
        ("", [3, 3], "new", "app-0 a new Bad, app-1 a new up, app-2 a new up", Progressing),
    ] {
        let mut object = object("apps/v1/StatefulSet", &format!("spec: {{replicas: 2, {spec}}}"));
        object["status"] = json!({
            "observedGeneration": 2, "replicas": existing, "updatedReplicas": updated, "availableReplicas": 2,
            "currentRevision": current, "updateRevision": "new",
        });
        let pods = pods("StatefulSet", rows);
        check(&judge(&object, None, &Context { revision: None, ..with(&pods) }), state, "", &format!("{spec} {rows}"));
    }
}

#[test]
fn a_pod_is_filed_under_its_workload() {
    for (owner, kind) in [("DaemonSet", "DaemonSet"), ("StatefulSet", "StatefulSet"), ("ReplicaSet", "Deployment")] {
        let read = PodFacts::read(&pod_json(owner, "u1", "a a 5d8f up").to_string());
        assert_eq!(read.unwrap().0, Workload::of(&object(&format!("apps/v1/{kind}"), "")).unwrap());
    }
    for text in [&pod_json("Job", "u1", "a a x up").to_string(), "{}", "[1]", ""] {
        assert!(PodFacts::read(text).is_none(), "{text}");
    }
    assert!(size_of::<PodFacts>() <= 80);
}

#[test]
fn an_unscheduled_pod_names_the_node_that_it_is_meant_for() {
    let mut pod = pod_json("DaemonSet", "u1", "a a new Pending");
    let options = json!({"nodeSelectorTerms": [{"matchFields": [{"operator": "In", "values": ["node-2"]}]}]});
    pod["spec"] = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": options}}});
    pod["status"] = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    let pods = [PodFacts::read(&pod.to_string()).unwrap().1];
    check(&judge(&daemon_set([1, 1, 0, 0]), None, &with(&pods)), Progressing, "node-2: Unschedulable", "pending");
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
        assert_eq!(needs_revision(&object, &pods("DaemonSet", rows)), needed, "{generation} {observed} {rows}");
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
        assert_eq!(current_revision(&object(type_, ""), &children).as_deref(), Some("new"));
        assert_eq!(current_revision(&object(type_, ""), &[]), None);
    }
}

#[test]
fn a_remembered_revision_ends_with_the_uid_the_generation_or_the_deployments_number() {
    let numbered = |number| format!("metadata: {{annotations: {{deployment.kubernetes.io/revision: '{number}'}}}}");
    let first = object("apps/v1/Deployment", &numbered(1));
    let with = |pointer, value| {
        let mut changed = first.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        revision_key(&changed)
    };
    assert_ne!(revision_key(&first), revision_key(&object("apps/v1/Deployment", &numbered(2))));
    assert_ne!(revision_key(&first), with("/metadata/generation", json!(3)));
    assert_ne!(revision_key(&first), with("/metadata/uid", json!("u2")));
    let busy = object("apps/v1/Deployment", &format!("{}, status: {{replicas: 5}}", numbered(1)));
    assert_eq!(revision_key(&first), revision_key(&busy));
}

#[test]
fn a_daemon_sets_pod_is_current_by_its_hash_or_by_its_template_generation() {
    let mut object = daemon_set([2, 2, 2, 0]);
    object["metadata"]["annotations"] = json!({"deprecated.daemonset.template.generation": "3"});
    for (revision, labels, state) in [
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
            PodFacts::read(&pod.to_string()).unwrap().1
        });
        check(&judge(&object, None, &Context { revision, ..with(&pods) }), state, "", &format!("{labels:?}"));
    }
}

#[test]
fn surplus_pods_hold_back_ready_only_if_the_manifest_declares_replicas() {
    for (kind, existing, rows, words) in [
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
        let mut object = object(&format!("apps/v1/{kind}"), "spec: {replicas: 1}");
        object["status"] = json!({
            "observedGeneration": 2, "replicas": existing, "updatedReplicas": existing, "availableReplicas": existing,
            "currentRevision": "new", "updateRevision": "new",
        });
        let (pods, about) =
            (pods(if kind == "StatefulSet" { kind } else { "ReplicaSet" }, rows), format!("{kind} {rows}"));
        check(&judge(&object, None, &with(&pods)), Ready, "", &about);
        let declared = Context { declares_replicas: true, ..with(&pods) };
        let state = if words.is_some() { Progressing } else { Ready };
        check(&judge(&object, None, &declared), state, words.unwrap_or_default(), &about);
        let hidden = judge(&object, None, &Context { hide_pods: true, ..declared });
        assert!(hidden.state == state && !hidden.message.contains("n1"), "{hidden:?}");
    }
}
