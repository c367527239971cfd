use super::*;

#[test]
fn a_rule_replaces_the_built_in_verdict() {
    let phases = json!({"ready": "self.status.phase == 'Up'", "failed": "self.status.error != ''"});
    let only_failed = json!({"failed": "self.status.phase == 'Down'"});
    let synced = |status: Value| json!({"condition": {"type": "Synced", "status": status}});
    let both = json!({"ready": "true", "condition": {"type": "Synced"}});
    let unready = "conditions: [{type: Ready, status: 'False'}]";
    for (rule, status, expected, message_part) in [
        (&phases, "", Progressing, "phase is not there yet"),
        (&phases, "phase: Starting", Progressing, "waiting until `self.status.phase == 'Up'`"),
        (&phases, &*format!("phase: Up, {unready}"), Ready, ""),
        (&phases, "phase: Up, error: disk", Failed, "self.status.error"),
        (&phases, "phase: Up, observedGeneration: 1", Progressing, "observe"),
        (&phases, "error: disk, observedGeneration: 1", Progressing, "observe"),
        (&only_failed, "", Progressing, "not there yet"),
        (&only_failed, "phase: Up", Ready, ""),
        (&only_failed, &format!("phase: Up, {unready}"), Progressing, "Ready=True"),
        (&synced(Value::Null), "conditions: [{type: Synced, status: 'True'}]", Ready, ""),
        (&synced(json!(false)), "conditions: [{type: Synced, status: 'False'}]", Ready, ""),
        (&synced(json!(false)), "", Progressing, "Synced=False"),
        (&synced(json!("Unknown")), "conditions: [{type: Synced, status: Unknown}]", Ready, ""),
        (&synced(json!(true)), "conditions: [{type: Synced, status: true, observedGeneration: 1}]", Progressing, ""),
        (&both, "", Progressing, "Synced=True"),
        (&json!({"skip": true}), unready, Ready, ""),
        (&json!({"skip": true}), "observedGeneration: 1", Progressing, "observe"),
        (&json!({"maxUnavailable": 1}), unready, Progressing, "Ready=True"),
    ] {
        let object = test_object("example.com/v1/Widget", &format!("status: {{{status}}}"));
        let verdict = evaluate(&object, Some(&compile_rule(rule.clone()).unwrap()), &VerdictInputs::default());
        assert_verdict(&verdict, expected, message_part, &format!("{rule} {status}"));
    }
}

#[test]
fn a_rule_does_not_pass_on_the_zeroes_of_a_new_workload() {
    let rule = compile_rule(json!({"ready": "self.status.numberReady == self.status.desiredNumberScheduled"})).unwrap();
    let object = test_object("apps/v1/DaemonSet", "status: {numberReady: 0, desiredNumberScheduled: 0}");
    assert_verdict(&evaluate(&object, Some(&rule), &VerdictInputs::default()), Progressing, "observe", "new");
}

#[test]
fn a_bad_rule_is_refused_with_its_field_and_position() {
    for (rule, start) in [
        (json!({"ready": "self.a ==\n  == 1"}), "ready: 2:3: "),
        (json!({"ready": ""}), "ready: 1:1: "),
        (json!({"failed": "true &&\n status.x"}), "failed: 2:2: unknown name `status`"),
        (json!({"ready": "'éé' == oops"}), "ready: 1:9: unknown name `oops`"),
        (json!({"ready": "self.a.all(x, x) && x"}), "ready: 1:21: unknown name `x`"),
        (json!({"ready": "self.a.replace('', 'b')"}), "ready: 1:15: unknown function `replace`"),
        (json!({"ready": "self.a.matches(self.b)"}), "ready: 1:20: the pattern must be a string literal"),
        (json!({"ready": "self.a.matches('(')"}), "ready: 1:16: invalid pattern"),
        (json!({"ready": "self.a.matches('(a{999}){999}')"}), "ready: 1:16: invalid pattern"),
        (json!({"condition": {"type": "A", "status": 1}}), "condition.status: "),
        (json!({"condition": {"type": ""}}), "condition.type: "),
        (json!({"maxUnavailable": -1}), "maxUnavailable: "),
        (json!({"maxUnavailable": "101%"}), "maxUnavailable: "),
    ] {
        let error = compile_rule(rule.clone()).unwrap_err();
        assert!(error.starts_with(start), "{rule}: {error}");
    }
}

#[test]
fn an_empty_check_is_no_rule() {
    assert!(CompiledRule::from_check(&crate::api::Check::default()).unwrap().is_none());
}
