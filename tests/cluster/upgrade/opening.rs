//! Checks that the upgrade itself changes nothing, apart from finishing the writes that the release had begun.

use serde_json::{Value, json};
use testbed::{AuditEvent, Operator, QUIET_PERIOD, eventually, eventually_eq, items, text, wait_until};

use super::release::Release;

/// The namespaces of a handover that is half done, and so has writes to come.
const IN_HANDOVER: [&str; 2] = ["handover-from", "handover-to"];
/// The namespaces in which a reconcile request would run a failed Job again, as it is meant to.
const RERUN_ON_REQUEST: [&str; 2] = ["failed", "hook-failed"];

pub fn opens_whole(release: &Release, operator: &Operator) {
    let configs: Vec<_> = release.configs.iter().map(|stored| release.config(operator, namespace(stored))).collect();
    for config in &configs {
        eventually("the config has had a pass", || config.metric("desiredconfig_ready").is_some());
    }
    let interrupted = release.config(operator, "interrupted");
    interrupted.wait_for("Ready");
    assert_eq!(interrupted.entry("ConfigMap", "second")["origin"], "created");
    assert_as_stored(release, operator);

    for config in configs.iter().filter(|config| !RERUN_ON_REQUEST.contains(&config.namespace.as_str())) {
        config.reconcile();
    }
    assert_as_stored(release, operator);
}

/// Checks that the object reaches its new owner without being deleted, and keeps its origin.
pub fn finishes_the_handover(release: &Release, operator: &Operator) {
    let [giver, taker] = IN_HANDOVER.map(|namespace| release.config(operator, namespace));
    taker.wait_for("Ready");
    giver.wait_for("Ready");
    let stored_entries = items(&release.stored_config("handover-from")["status"]["resources"]);
    let stored_entry = stored_entries.iter().find(|entry| entry["name"] == "moved").unwrap();
    let moved = giver.live("v1", "configmaps/moved");
    assert_eq!(moved["metadata"]["uid"], stored_entry["uid"]);
    assert_eq!(moved["data"]["key"], "2");
    assert_eq!(moved["metadata"]["annotations"]["desiredconfig.dev/former-owner"], Value::Null);
    assert_eq!(taker.entry("ConfigMap", "moved")["origin"], "created");
    assert_eq!(giver.entry("ConfigMap", "moved"), Value::Null);
}

fn assert_as_stored(release: &Release, operator: &Operator) {
    let at_rest: Vec<_> = release.configs.iter().filter(|stored| is_at_rest(stored)).collect();
    // A config with no history has its first revision made and copied now.
    let with_history: Vec<_> = at_rest.iter().copied().filter(|stored| has_history(stored)).map(namespace).collect();
    let is_unwanted = |event: &AuditEvent| {
        let namespace = event.namespace.as_str();
        let writes_an_object = event.is_object_write() && !IN_HANDOVER.contains(&namespace);
        let writes_a_copy = event.is_write() && event.targets_revision_copy() && with_history.contains(&namespace);
        writes_an_object || writes_a_copy
    };
    let first_write = || release.other.iter().chain([&release.cluster]).flat_map(|it| it.audit(0)).find(is_unwanted);
    assert!(!wait_until(QUIET_PERIOD, || first_write().is_some()), "{:?}", first_write());

    for stored in at_rest {
        let config = release.config(operator, namespace(stored));
        eventually_eq(&config.namespace, || inventory_facts(&config.status()), inventory_facts(&stored["status"]));
        if has_history(stored) {
            assert_eq!(revision_facts(&config.status()), revision_facts(&stored["status"]), "{}", config.namespace);
        }
    }
}

fn namespace(stored: &Value) -> &str {
    text(&stored["metadata"]["namespace"])
}

/// Returns whether the release had finished its writes for this config.
fn is_at_rest(stored: &Value) -> bool {
    !stored["status"]["resources"].is_null() && !IN_HANDOVER.contains(&namespace(stored))
}

fn has_history(stored: &Value) -> bool {
    !stored["status"]["history"].is_null()
}

/// Returns what a status says of its objects, without its wording, its times and the operator's own notes.
fn inventory_facts(status: &Value) -> Value {
    let fields = ["kind", "name", "uid", "role", "origin", "wave", "prune", "sync", "readiness"];
    let mut entries: Vec<_> =
        items(&status["resources"]).iter().map(|entry| json!(fields.map(|field| &entry[field])).to_string()).collect();
    entries.sort();
    let holds = |kind: &str| {
        items(&status["conditions"]).iter().any(|condition| condition["type"] == kind && condition["status"] == "True")
    };
    json!({"entries": entries, "ready": holds("Ready"), "stalled": holds("Stalled"), "drifted": holds("Drifted")})
}

/// Returns what a status says of its revisions, their copies, the hooks that are due, the sources and approvals.
fn revision_facts(status: &Value) -> Value {
    let summarize =
        |entry: &Value| json!([entry["revision"], entry["outcome"], entry["hooks"], entry["kept"]["digest"]]);
    json!({
        "enforced": status["revision"],
        "history": items(&status["history"]).iter().map(summarize).collect::<Vec<_>>(),
        "rollback": [status["rollback"]["from"], status["rollback"]["to"]],
        "sources": status["observedSources"],
        "approval": [status["approved"]["version"], status["pending"]["id"], status["pending"]["reason"]],
    })
}
