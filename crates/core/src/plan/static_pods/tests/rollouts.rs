//! The operator's decisions.

use serde_json::{Value, json};

use super::{TEXT, entry, flags, model::Model};
use crate::plan::{fixtures::spec, static_pods::faults};

impl Model {
    /// The first config sets these flags, with these further fields.
    fn set(&mut self, set: Value, mut fields: Value) -> &mut Self {
        fields["staticPods"] = if set.is_null() { json!([]) } else { json!([flags(set)]) };
        self.owners[0].spec = spec(fields);
        self
    }

    fn enforce(&mut self, set: Value) -> &mut Self {
        self.set(set, json!({}))
    }

    /// Runs until the first agent has written.
    fn begin(&mut self, set: Value) -> &mut Self {
        self.enforce(set);
        assert!((0..10).any(|_| self.run(1).nodes[0].writes > 0));
        self
    }

    fn upgrade(&mut self, index: usize) -> &mut Self {
        self.nodes[index].install(&TEXT.replace("api:1", "api:2"), self.second);
        self
    }

    fn said(&self) -> String {
        let findings = self.owners[0].findings.outcomes.iter().map(|it| &it.finding);
        findings.map(|it| format!("{:?} {}", it.sync, it.message).trim().to_owned()).collect::<Vec<_>>().join(" | ")
    }
}

/// What happens, how often each file has been written soon after, and what the first config then says.
type Case = (&'static str, fn(&mut Model), [usize; 3], &'static str);

fn check(cases: &[Case]) {
    for (about, play, writes, words) in cases {
        let mut model = Model::new();
        play(&mut model);
        let said = model.run(45).said();
        assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{about}: {said}");
        assert!(
            model.nodes.iter().zip(writes).all(|(node, writes)| node.writes == *writes),
            "{about}: {:?}",
            model.words()
        );
    }
}

fn v4() -> Value {
    json!({"v": 4})
}

#[test]
fn the_mode_and_the_policy_say_what_is_written() {
    check(&[
        ("Enforce", |it| _ = it.enforce(v4()), [1; 3], "InSync | InSync | InSync"),
        ("right already", |it| _ = it.enforce(json!({"v": 2})), [0; 3], "InSync | InSync | InSync"),
        ("Observe", |it| _ = it.set(v4(), json!({"mode": "Observe"})), [0; 3], "Drifted | Drifted | Drifted"),
        ("an upgrade", |it| _ = it.enforce(v4()).run(30).upgrade(1), [1, 2, 1], "InSync | InSync | InSync"),
        (
            "an upgrade in Apply",
            |it| _ = it.set(v4(), json!({"mode": "Apply"})).run(30).upgrade(1),
            [1; 3],
            "InSync | Drifted | InSync",
        ),
        (
            "admission changes it",
            |it| it.enforce(json!({"v": 2})).nodes[1].is_mutated = true,
            [0; 3],
            "Failed node y: its file is right",
        ),
        ("the entry goes", |it| _ = it.enforce(v4()).run(30).enforce(Value::Null), [2; 3], ""),
        (
            "it goes as an orphan",
            |it| _ = it.enforce(v4()).run(30).set(Value::Null, json!({"prunePolicy": "Orphan"})),
            [1; 3],
            "",
        ),
        (
            "it goes in Observe",
            |it| _ = it.enforce(v4()).run(30).set(Value::Null, json!({"mode": "Observe"})),
            [1; 3],
            "does not undo",
        ),
        ("it goes in mid-change", |it| _ = it.begin(v4()).enforce(Value::Null), [2, 0, 0], ""),
        ("the config goes", |it| it.enforce(v4()).run(30).owners[0].config.is_deleted = true, [2; 3], ""),
    ]);
}

#[test]
fn a_node_that_is_down_or_silent_holds_the_others() {
    check(&[
        ("another is down", |it| it.enforce(v4()).nodes[2].is_held = true, [0; 3], "api on node z is not Ready"),
        (
            "it has no agent",
            |it| it.enforce(v4()).nodes[1].has_agent = false,
            [1, 0, 1],
            "Failed node y: no agent runs there",
        ),
        (
            "its agent has gone",
            |it| it.enforce(v4()).run(1).nodes[0].has_agent = false,
            [0, 1, 1],
            "Failed node x: no agent",
        ),
        (
            "its agent dies in mid-change",
            |it| it.begin(v4()).nodes[0].has_agent = false,
            [1, 0, 0],
            "its turn, after node x",
        ),
        ("it is deleted in mid-change", |it| _ = it.begin(v4()).nodes.remove(0), [1; 3], "InSync | InSync"),
    ]);
}

#[test]
fn what_broke_a_node_is_tried_again_only_when_it_changes_or_is_asked_for() {
    fn broken(model: &mut Model) -> &mut Model {
        model.enforce(json!({"broken": 1})).run(30)
    }
    check(&[
        ("it failed", |it| _ = broken(it), [2, 0, 0], "node y: not tried, because it failed on node x"),
        ("a restart", |it| broken(it).owners[0].recall = Default::default(), [2, 0, 0], "Failed node x"),
        ("the node is deleted", |it| _ = broken(it).nodes.remove(0), [0; 3], "Failed node y: it failed on node x"),
        (
            "a request",
            |it| broken(it).owners[0].config.reconcile_requested_at = Some("now".into()),
            [4, 0, 0],
            "Failed node x",
        ),
        ("an edit", |it| _ = broken(it).enforce(v4()), [3, 1, 1], "InSync | InSync | InSync"),
        ("the entry goes", |it| _ = broken(it).enforce(Value::Null), [2, 0, 0], ""),
    ]);
}

#[test]
fn an_entry_that_names_no_pod_or_no_label_is_refused() {
    for (entry_json, fault) in [
        (json!({"name": "etcd.main", "nodeSelector": {"a.example/b": ""}}), ""),
        (json!({"name": "../etcd"}), "no pod's name"),
        (json!({"name": "etcd", "namespace": "a/b"}), "no namespace's name"),
        (json!({"name": "etcd", "nodeSelector": {"a": "b,c!=d"}}), "is no label"),
        (json!({"name": "etcd", "fields": {"metadata": {"name": "other"}}}), "can't change the pod's name"),
    ] {
        let found: String = faults(&[entry(&entry_json)]).collect();
        assert!(found.contains(fault) && found.is_empty() == fault.is_empty(), "{entry_json}: {found}");
    }
}
