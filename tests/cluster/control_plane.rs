//! What the other tests take for granted of their surroundings.

use serde_json::json;
use testbed::{Client, eventually_eq};

use crate::{SHARED, kubelet};

#[test]
fn the_real_controllers_run_a_daemonset_on_the_simulated_nodes() {
    kubelet();
    SHARED.namespace("simulated-nodes");
    SHARED.apply(json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent", "namespace": "simulated-nodes"},
        "spec": {"selector": {"matchLabels": {"app": "agent"}}, "template": {
            "metadata": {"labels": {"app": "agent"}}, "spec": {"containers": [{"name": "agent", "image": "agent:1"}]}}},
    }));
    let path = "/apis/apps/v1/namespaces/simulated-nodes/daemonsets/agent";
    eventually_eq("ready pods", || SHARED.get(path).body["status"]["numberReady"].clone(), 3);
}

/// Every "writes nothing" rests on this.
#[test]
fn the_audit_log_shows_the_operators_writes_and_not_the_persons() {
    SHARED.namespace("audited");
    let mark = SHARED.audit_mark();
    let operator = Client::new(&SHARED.url(), &SHARED.certificate().pem, SHARED.operator_token());
    let (path, named) = ("/api/v1/namespaces/audited/configmaps", |name| json!({"metadata": {"name": name}}));
    SHARED.post(path, &named("by-person")).success();
    operator.post(&format!("{path}?dryRun=All"), &named("tried")).success();
    operator.post(path, &named("by-operator")).success();
    let written = || {
        let writes =
            SHARED.audit(mark).into_iter().filter(|event| event.is_object_write() && event.namespace == "audited");
        writes.map(|event| event.name).collect::<Vec<_>>()
    };
    eventually_eq("the audited writes", written, ["by-operator"]);
}
