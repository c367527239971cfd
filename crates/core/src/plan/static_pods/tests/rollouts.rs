//! Tests of the operator's decisions.

use serde_json::{Value, json};

use super::{INSTALLED, entry, flags, model::Model};
use crate::plan::{
    fixtures::spec,
    static_pods::{Board, validation_errors},
};

impl Model {
    /// Makes the first config set these flags, or list nothing if they are null. `fields` is the rest of its spec.
    fn set(&mut self, set: Value, mut fields: Value) -> &mut Self {
        fields["staticPods"] = if set.is_null() { json!([]) } else { json!([flags(set)]) };
        self.configs[0].spec = spec(fields);
        self
    }

    fn enforce(&mut self, set: Value) -> &mut Self {
        self.set(set, json!({}))
    }

    /// Enforces these flags, and runs until the first agent has written its file.
    fn start_change(&mut self, set: Value) -> &mut Self {
        self.enforce(set);
        assert!((0..10).any(|_| self.run(1).nodes[0].agent_writes > 0));
        self
    }

    fn upgrade(&mut self, index: usize) -> &mut Self {
        self.nodes[index].install(&INSTALLED.replace("api:1", "api:2"), self.second);
        self
    }

    /// Returns the state and the message of each of the first config's pods.
    fn status(&self) -> String {
        let findings = self.configs[0].findings.outcomes.iter().map(|outcome| &outcome.finding);
        findings
            .map(|finding| format!("{:?} {}", finding.sync, finding.message).trim().to_owned())
            .collect::<Vec<_>>()
            .join(" | ")
    }
}

/// A case has a name, what happens, how often each agent has written soon after, and a part of the status then.
type Case = (&'static str, fn(&mut Model), [usize; 3], &'static str);

fn check(cases: &[Case]) {
    for (about, set_up, expected_writes, expected_status) in cases {
        let mut model = Model::new();
        set_up(&mut model);
        let status = model.run(45).status();
        assert!(status.contains(expected_status), "{about}: {status}");
        assert_eq!(status.is_empty(), expected_status.is_empty(), "{about}: {status}");
        assert!(
            model.nodes.iter().zip(expected_writes).all(|(node, writes)| node.agent_writes == *writes),
            "{about}: {:?}",
            model.files()
        );
    }
}

fn v4() -> Value {
    json!({"v": 4})
}

#[test]
fn the_mode_and_the_policy_say_what_is_written() {
    check(&[
        ("Enforce", |model| _ = model.enforce(v4()), [1; 3], "InSync | InSync | InSync"),
        ("right already", |model| _ = model.enforce(json!({"v": 2})), [0; 3], "InSync | InSync | InSync"),
        ("Observe", |model| _ = model.set(v4(), json!({"mode": "Observe"})), [0; 3], "Drifted | Drifted | Drifted"),
        ("an upgrade", |model| _ = model.enforce(v4()).run(30).upgrade(1), [1, 2, 1], "InSync | InSync | InSync"),
        (
            "an upgrade in Apply",
            |model| _ = model.set(v4(), json!({"mode": "Apply"})).run(30).upgrade(1),
            [1; 3],
            "InSync | Drifted | InSync",
        ),
        (
            "admission changes it",
            |model| model.enforce(json!({"v": 2})).nodes[1].has_mutating_webhook = true,
            [0; 3],
            "Failed node y: its file is right",
        ),
        ("the entry goes", |model| _ = model.enforce(v4()).run(30).enforce(Value::Null), [2; 3], ""),
        (
            "it goes as an orphan",
            |model| _ = model.enforce(v4()).run(30).set(Value::Null, json!({"prunePolicy": "Orphan"})),
            [1; 3],
            "",
        ),
        (
            "it goes in Observe",
            |model| _ = model.enforce(v4()).run(30).set(Value::Null, json!({"mode": "Observe"})),
            [1; 3],
            "does not undo",
        ),
        ("it goes in mid-change", |model| _ = model.start_change(v4()).enforce(Value::Null), [2, 0, 0], ""),
        ("the config goes", |model| model.enforce(v4()).run(30).configs[0].config.is_deleted = true, [2; 3], ""),
    ]);
}

#[test]
fn a_node_that_is_down_or_silent_holds_the_others() {
    check(&[
        (
            "another is down",
            |model| model.enforce(v4()).nodes[2].is_forced_down = true,
            [0; 3],
            "api on node z is not Ready",
        ),
        (
            "it has no agent",
            |model| model.enforce(v4()).nodes[1].has_agent = false,
            [1, 0, 1],
            "Failed node y: no agent runs there",
        ),
        (
            "its agent has gone",
            |model| model.enforce(v4()).run(1).nodes[0].has_agent = false,
            [0, 1, 1],
            "Failed node x: no agent",
        ),
        (
            "its agent dies in mid-change",
            |model| model.start_change(v4()).nodes[0].has_agent = false,
            [1, 0, 0],
            "its turn, after node x",
        ),
        (
            "it is deleted in mid-change",
            |model| _ = model.start_change(v4()).nodes.remove(0),
            [1; 3],
            "InSync | InSync",
        ),
    ]);
}

#[test]
fn a_missing_agent_stalls_the_config_after_a_wait_that_a_restart_does_not_repeat() {
    let mut model = Model::new();
    model.enforce(v4()).nodes[0].has_agent = false;
    assert!(model.run(3).status().starts_with("Pending node x: no agent"), "{}", model.status());
    assert!(model.run(30).status().starts_with("Failed node x: no agent"), "{}", model.status());
    model.restart_operator();
    assert!(model.run(1).status().starts_with("Failed node x: no agent"), "{}", model.status());
}

#[test]
fn a_failure_of_an_earlier_spec_does_not_cut_short_the_wait_for_an_agent() {
    let mut model = Model::new();
    model.nodes[0].has_agent = false;
    model.board = Some(Board::default());
    assert!(model.enforce(json!({"v": []})).run(30).status().starts_with("Failed node x: options.set"));
    model.enforce(v4()).configs[0].config.generation += 1;
    assert!(model.run(3).status().starts_with("Pending node x: no agent"), "{}", model.status());
}

#[test]
fn what_broke_a_node_is_tried_again_only_when_it_changes_or_is_asked_for() {
    fn broken(model: &mut Model) -> &mut Model {
        model.enforce(json!({"broken": 1})).run(30)
    }
    check(&[
        ("it failed", |model| _ = broken(model), [2, 0, 0], "node y: not tried, because it failed on node x"),
        ("a restart", |model| broken(model).restart_operator(), [2, 0, 0], "Failed node x"),
        (
            "the node is deleted",
            |model| _ = broken(model).nodes.remove(0),
            [0; 3],
            "Failed node y: it failed on node x",
        ),
        (
            "a request",
            |model| broken(model).configs[0].config.reconcile_requested_at = Some("now".into()),
            [4, 0, 0],
            "Failed node x",
        ),
        ("an edit", |model| _ = broken(model).enforce(v4()), [3, 1, 1], "InSync | InSync | InSync"),
        ("the entry goes", |model| _ = broken(model).enforce(Value::Null), [2, 0, 0], ""),
    ]);
}

#[test]
fn an_entry_whose_fields_do_not_parse_is_refused() {
    let too_deep = format!(r#"{{"name": "etcd", "fields": {{"a": {}{}}}}}"#, "[".repeat(200), "]".repeat(200));
    let errors: Vec<_> = validation_errors(&[serde_json::from_str(&too_deep).unwrap()]).collect();
    assert_eq!(errors, ["staticPods[0]: fields is nested too deeply"]);
}

#[test]
fn an_entry_that_names_no_pod_or_no_label_is_refused() {
    for (entry_json, expected_error) in [
        (json!({"name": "etcd.main", "nodeSelector": {"a.example/b": ""}}), ""),
        (json!({"name": "../etcd"}), "no pod's name"),
        (json!({"name": "etcd", "namespace": "a/b"}), "no namespace's name"),
        (json!({"name": "etcd", "nodeSelector": {"a": "b,c!=d"}}), "is no label"),
        (json!({"name": "etcd", "fields": {"metadata": {"name": "other"}}}), "can't change the pod's name"),
    ] {
        let found: String = validation_errors(&[entry(&entry_json)]).collect();
        assert!(
            found.contains(expected_error) && found.is_empty() == expected_error.is_empty(),
            "{entry_json}: {found}"
        );
    }
}
