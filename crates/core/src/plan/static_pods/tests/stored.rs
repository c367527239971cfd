//! The stored names of the board's and the agent's fields, which differ from the names in the code.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::plan::static_pods::{board::FileRecord, *};

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned>(stored: Value) {
    let decoded: T = serde_json::from_str(&stored.to_string()).unwrap();
    assert_eq!(serde_json::to_value(decoded).unwrap(), stored);
}

#[test]
fn what_the_board_and_an_agent_have_stored_is_read_and_written_under_the_same_names() {
    let key = json!({"config": "n/a", "node": "x", "namespace": "kube-system", "name": "api"});
    let undo = json!({
        "config": "",
        "fields": [{"path": ".spec.hostPID", "was": true}, {"path": ".data.key", "stays": true}],
        "flags": [{"container": "api", "flag": "--v", "list": "command", "index": 1, "words": ["--v=2"]}],
    });
    let time = "2030-01-01T00:00:00Z";
    assert_round_trip::<Order>(json!({
        "id": "1", "place": key, "entries": [], "ignore": [".spec.priority"], "peers": [["kube-system", "api-y"]],
        "evenIfDown": true, "afresh": true, "isCorrection": true, "drift": [], "requestedAt": time,
    }));
    for step in ["Waiting", "Trying", "Recovering", "Changed", "Unchanged", "Restored", "Refused", "Overtaken"] {
        assert_round_trip::<AgentReport>(
            json!({"order": "1", "step": step, "message": "m", "undo": undo, "hash": "h"}),
        );
    }
    assert_round_trip::<FileRecord>(json!({
        "place": key, "content": ["c"], "selectors": [{"a": "b"}], "undo": undo, "hash": "h",
        "setback": {"content": ["d"], "message": "m", "requestedAt": time, "retryAt": time, "refusals": 2},
    }));
    let file = json!({"name": "api.yaml", "text": "t", "pod": {}});
    for phase in [json!("Trying"), json!({"Restoring": "m"}), json!({"Restored": "m"}), json!("Overtaken")] {
        assert_round_trip::<Trial>(json!({
            "order": "1", "place": key, "before": file, "after": file,
            "holding": {"undo": undo, "written": {}, "original": "t"},
            "former": undo, "hash": "h", "mutated": ["spec.priority"], "phase": phase, "deadline": time,
        }));
    }
}
