//! Tables of objects and their verdicts. The cases in `tests/cases/readiness` run on a real server instead.

mod conventions;
mod edits;
mod expressions;
mod kinds;
mod no_verdict;
mod pod_reasons;
mod rules;
mod workloads;

use serde_json::{Value, json};

use super::*;
use crate::api::Readiness::{self, Failed, Progressing, Ready};

/// Builds an object at generation 2. `type_` has the form `apps/v1/Deployment`, and `body` is the inside of a YAML flow
/// map.
fn test_object(type_: &str, body: &str) -> Value {
    let (api_version, kind) = type_.rsplit_once('/').unwrap();
    let mut object: Value = serde_saphyr::from_str(&format!("{{{body}}}")).unwrap();
    object["apiVersion"] = json!(api_version);
    object["kind"] = json!(kind);
    for (field, value) in [("name", json!("app")), ("namespace", json!("ns")), ("uid", json!("u1"))] {
        object["metadata"][field] = value;
    }
    object["metadata"]["generation"] = json!(2);
    object
}

fn compile_rule(rule: Value) -> Result<CompiledRule, String> {
    CompiledRule::compile(&serde_json::from_value(rule).unwrap()).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_verdict(verdict: &Verdict, expected: Readiness, message_part: &str, case: &str) {
    assert_eq!(verdict.readiness, expected, "{case}: {verdict:?}");
    assert!(verdict.message.contains(message_part), "{case}: {verdict:?} lacks {message_part:?}");
    assert!(expected == Ready || !verdict.redacted_message.is_empty(), "{case}: no message");
}
