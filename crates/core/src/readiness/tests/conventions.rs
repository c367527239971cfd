use super::*;

const WIDGET: &str = "example.com/v1/Widget";

fn verdict_for(type_: &str, body: &str) -> Verdict {
    evaluate(&test_object(type_, body), None, &VerdictInputs::default())
}

/// Builds an object from conditions of the form `Type=Status/Reason`, separated by spaces.
fn widget_with_conditions(conditions: &str) -> Value {
    let parse_condition = |text: &str| {
        let (type_, rest) = text.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        json!({"type": type_, "status": status, "reason": reason})
    };
    let mut object = test_object(WIDGET, "");
    object["status"] = json!({"conditions": conditions.split(' ').map(parse_condition).collect::<Vec<_>>()});
    object
}

#[test]
fn conditions_are_read_by_the_words_of_their_types_and_reasons() {
    for (conditions, expected) in [
        ("Synced=True Degraded=False Progressing=False", Ready),
        ("Synced=False", Progressing),
        ("Synced=Unknown/SyncFailed", Progressing),
        ("Synced=False/SyncFailed", Failed),
        ("Synced=False/SyncFailedWillRetry", Progressing),
        ("example.com/app-healthy=False", Progressing),
        ("Available=True BackupReady=False/BackupDisabled UpgradeAvailable=False", Ready),
        ("Valid=False", Failed),
        ("NotReady=True/Creating", Progressing),
        ("NotReady=True/BadSpecException", Failed),
        ("ReconcileError=True", Failed),
        ("NoErrors=True FailureDomainsReady=True Paused=False Warning=True", Ready),
        ("Available=True Degraded=True", Failed),
        ("Degraded=True Progressing=True", Progressing),
        ("Available=True Progressing=True/NewReplicaSetAvailable", Ready),
        ("Available=True Progressing=True/ReplicaSetUpdated", Progressing),
        ("Available=True Progressing=False/ProgressDeadlineExceeded", Failed),
        ("Published=False/Queued", Progressing),
        ("Published=False/PublishError", Failed),
        ("Healthy=True Throttled=False/BelowLimit", Ready),
        ("Ready=False/InvalidSpec", Failed),
        ("Ready=False/DependencyFailed", Progressing),
        ("Ready=True MetricsAvailable=False/Error Active=False", Ready),
        ("Ready=True Synced=False/ReconcileError", Failed),
        ("Ready=True Upgrading=True", Progressing),
        ("Ready=True BackupFailed=True", Progressing),
        ("Succeeded=False/CreateInProgress", Progressing),
        ("Complete=True/JobFailed", Failed),
        ("Ready=True Completed=True/Failed", Failed),
        ("Ready=True Valid=False/InvalidStorage", Failed),
        ("Ready=True RollingRestart=True", Progressing),
        ("Running=True/Reconciling", Progressing),
        ("Healthy=True Watching=True/WaitingForChanges", Ready),
        ("Complete=True Running=False/Ended", Ready),
    ] {
        assert_verdict(
            &evaluate(&widget_with_conditions(conditions), None, &VerdictInputs::default()),
            expected,
            "",
            conditions,
        );
    }
}

#[test]
fn words_flags_errors_counters_and_reports_are_read_and_quoted() {
    let condition_on_day =
        |type_, day| format!("{{type: {type_}, status: 'True', lastTransitionTime: '2025-01-0{day}T00:00:00Z'}}");
    let history =
        |first, second| format!("conditions: [{}, {}]", condition_on_day(first, 1), condition_on_day(second, 2));
    for (status, expected, message_part) in [
        ("phase: Running, desiredState: Stopping, lastResult: Failed", Ready, ""),
        ("phase: Suspended", Ready, ""),
        ("phase: Frobbed", Ready, ""),
        ("phase: Frobbing", Progressing, "not ready, by its state: phase=Frobbing"),
        ("state: NOT_READY", Progressing, "state=NOT_READY"),
        ("state: CreateFailed, message: no quota", Failed, "failed, by its state: state=CreateFailed: no quota"),
        ("status: Waiting for the pods to be ready", Progressing, "Waiting for"),
        ("status: All is well and there are no errors", Ready, ""),
        ("health: {status: Degraded, message: one is down}", Progressing, "health=Degraded: one is down"),
        ("health: red", Failed, "red"),
        ("phase: Running, backupStatus: Failed", Progressing, "backupStatus=Failed"),
        ("phase: Running, ssoStatus: Unknown", Ready, ""),
        ("phase: Running, conditions: [{type: SetupFailed, status: 'True'}]", Progressing, "SetupFailed=True"),
        ("conditions: {a: {type: Healthy, status: false}}", Progressing, "Healthy=false"),
        ("conditions: [{type: SpecError, message: too large}]", Failed, "too large"),
        (&history("Error", "Ready"), Ready, ""),
        (&history("Ready", "Error"), Failed, "Error=True"),
        ("ready: false", Progressing, "ready=false"),
        ("ready: true, error: '', errors: [], lastError: mended since", Ready, ""),
        ("error: {message: no disk}", Progressing, "no disk"),
        ("failureMessage: no disk", Failed, "no disk"),
        ("code: 7, message: failed to connect", Progressing, "failed to connect"),
        ("replicas: 3, readyReplicas: 3, updatedReplicas: 3, availableAddresses: 1, addresses: 9", Ready, ""),
        ("replicas: 3, readyReplicas: 2", Progressing, "by its counters: readyReplicas=2 of 3"),
        ("replicas: 3, updatedReplicas: 3", Progressing, "readyReplicas=0"),
        ("expectedNodes: 3, nodesReady: 1", Progressing, "nodesReady=1 of 3"),
        ("desiredNumberScheduled: 2, numberReady: 1", Progressing, "numberReady=1 of 2"),
        ("scale: {ready: 1/2}", Progressing, "ready=1/2"),
        ("nodes: {a: {state: Ready}, b: {state: Error}}", Progressing, "by one of its reports: state=Error"),
        ("parents: [{conditions: [{type: Accepted, status: 'False'}]}]", Progressing, "Accepted=False"),
        ("nodes: [{health: Unknown}]", Ready, ""),
        ("nodes: [{conditions: [{type: Ready, status: Unknown}]}]", Progressing, "reports: Ready=Unknown"),
        ("phase: RestartRequired", Progressing, "RestartRequired"),
        ("problems: [no such output]", Progressing, "no such output"),
        ("reason: StrategyNotFound", Progressing, "StrategyNotFound"),
        ("stage: error", Failed, "stage=error"),
        ("operatorProgress: Updating", Progressing, "Updating"),
        ("initialized: false", Progressing, "initialized=false"),
        ("message: Creating the bucket", Progressing, "Creating the bucket"),
        ("message: Waiting for the next run", Ready, ""),
        ("currentHealthy: 1, expectedMachines: 3", Progressing, "currentHealthy=1 of 3"),
        ("database: {phase: Pending}", Progressing, "phase=Pending"),
        ("volumes: [{ready: false}]", Progressing, "ready=false"),
        ("phase: Running, volumes: [{ready: false}]", Ready, ""),
        ("history: [{phase: Failed}]", Ready, ""),
        ("replicas: 3, readyReplicas: 2, conditions: [{type: Ready, status: 'True'}]", Ready, ""),
        ("conditions: [{type: Synced, status: 'True', observedGeneration: 1}]", Progressing, "observe"),
        ("conditions: [{type: Failed, status: 'True', observedGeneration: 1}]", Progressing, "observe"),
        ("phase: Failed, lastObservedGeneration: 1", Progressing, "observe"),
    ] {
        assert_verdict(&verdict_for(WIDGET, &format!("status: {{{status}}}")), expected, message_part, status);
    }
}

#[test]
fn replicas_are_compared_with_the_spec_and_a_partition_excuses_old_ones() {
    let status = "status: {replicas: 2, readyReplicas: 2, updatedReplicas: 1}";
    for (spec, expected) in [
        ("replicas: 2", Progressing),
        ("replicas: 2, updateStrategy: {partition: 1}", Ready),
        ("replicas: 3, updateStrategy: {partition: 1}", Progressing),
    ] {
        assert_verdict(&verdict_for(WIDGET, &format!("spec: {{{spec}}}, {status}")), expected, "", spec);
    }
}

#[test]
fn running_is_not_done_for_a_kind_that_ends() {
    for (kind, expected) in [("DatabaseBackup", Progressing), ("ScheduledBackup", Ready), ("Database", Ready)] {
        assert_verdict(&verdict_for(&format!("example.com/v1/{kind}"), "status: {phase: Running}"), expected, "", kind);
    }
}

#[test]
fn built_in_kinds_and_configs_are_not_read_by_the_conventions() {
    let status = "status: {phase: Pending, conditions: [{type: Denied, status: 'True'}]}";
    for (type_, expected) in [
        ("v1/Node", Ready),
        ("policy/v1/PodDisruptionBudget", Ready),
        ("certificates.k8s.io/v1/CertificateSigningRequest", Ready),
        ("desiredconfig.dev/v1/DesiredConfig", Ready),
        ("addons.k8s.io/v1/Addon", Failed),
    ] {
        assert_verdict(&verdict_for(type_, status), expected, "", type_);
    }
}

#[test]
fn a_suspended_converted_child_is_ready_unless_it_is_in_a_stage() {
    for (stage, expected) in [("", Ready), (", desiredconfig.dev/stage: '1'", Progressing)] {
        let child = format!(
            "metadata: {{generation: 2, annotations: {{desiredconfig.dev/converted-from: a{stage}}}}}, \
             spec: {{suspend: true}}, status: {{observedGeneration: 1}}"
        );
        assert_verdict(&verdict_for("desiredconfig.dev/v1/DesiredConfig", &child), expected, "", stage);
    }
}

#[test]
fn the_redacted_message_has_no_name_or_value_from_the_object() {
    for status in [
        "hunter2State: hunter2 pending, message: hunter2",
        "conditions: [{type: Hunter2Failed, status: 'True', reason: hunter2, message: hunter2}]",
        "hunter2Ready: false",
        "hunter2Error: hunter2",
        "hunter2Replicas: 1/2",
        "nodes: [{state: hunter2 failed}]",
    ] {
        let verdict = verdict_for(WIDGET, &format!("status: {{{status}}}"));
        assert!(verdict.message.contains("hunter2"), "{verdict:?}");
        assert!(
            !verdict.redacted_message.contains("unter2") && !verdict.redacted_message.contains("1/2"),
            "{verdict:?}"
        );
    }
}

#[test]
fn progress_follows_states_and_counters_but_not_messages() {
    let progress = |status| verdict_for(WIDGET, &format!("status: {{{status}}}")).progress_hash;
    let stuck = progress("state: Pending, readyReplicas: 1, message: a");
    assert_eq!(stuck, progress("state: Pending, readyReplicas: 1, message: b"));
    assert_ne!(stuck, progress("state: Starting, readyReplicas: 1, message: a"));
    assert_ne!(stuck, progress("state: Pending, readyReplicas: 2, message: a"));
}
