//! Faults that come from the API server itself: a restart, a revoked token, an object from a newer release.

use serde_json::json;
use testbed::{Cluster, consistently, eventually, eventually_eq, text};

use super::trial::{SHORT_WATCHES, Trial};
use super::{CLUSTER, UNKNOWN_MODE, start_cluster};

#[test]
fn work_goes_on_after_the_api_server_restarts() {
    let cluster = start_cluster();
    let mut trial = Trial::start_on(&cluster, "restart", &[], |server, namespace| {
        cluster.write_kubeconfig(namespace, server, cluster.operator_token(), namespace)
    });
    let (earlier, writes) = (trial.proxy.calls().len(), trial.random.usize(1..4));
    trial.edit(1);
    eventually("the edit is under way", || {
        trial.proxy.calls()[earlier..].iter().filter(|call| call.is_write()).count() >= writes
    });
    cluster.stop_apiserver();
    trial.wait_blind(&["DesiredConfig", "ConfigMap", "Secret"]);
    cluster.start_apiserver();
    trial.tamper(0);
    trial.edit(1);
    trial.finish();
}

/// A token of the ServiceAccount `operator` that is valid for as long as the named Secret exists.
fn bound_token(cluster: &Cluster, secret: &str) -> String {
    cluster.post("/api/v1/namespaces/default/secrets", &json!({"metadata": {"name": secret}})).success();
    let request = json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": secret}}});
    let reply = cluster.post("/api/v1/namespaces/default/serviceaccounts/operator/token", &request).success();
    text(&reply["status"]["token"]).into()
}

#[test]
fn a_rotated_token_is_picked_up_without_a_restart() {
    CLUSTER.post("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": {"name": "operator"}})).success();
    let binding = json!({
        "metadata": {"name": "operator"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "operator"}],
    });
    CLUSTER.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding).success();
    let file = CLUSTER.dir().join("rotated.token");
    std::fs::write(&file, bound_token(&CLUSTER, "first-token")).unwrap();
    let mut trial = Trial::start_on(&CLUSTER, "token", &[SHORT_WATCHES], |server, namespace| {
        let path = CLUSTER.write_kubeconfig(namespace, server, "", namespace);
        let mut kubeconfig = testbed::yaml(&std::fs::read_to_string(&path).unwrap());
        kubeconfig["users"][0]["user"] = json!({"tokenFile": file});
        std::fs::write(&path, kubeconfig.to_string()).unwrap();
        path
    });

    CLUSTER.delete("/api/v1/namespaces/default/secrets/first-token").success();
    trial.wait_blind(&["DesiredConfig", "ConfigMap", "Secret"]);
    assert!(trial.metric("desiredconfig_api_requests_total", &[("code", "401")]) > 0.0);
    trial.tamper(0);
    trial.edit(1);
    std::fs::write(&file, bound_token(&CLUSTER, "second-token")).unwrap();
    trial.finish();
}

#[test]
fn a_config_that_does_not_decode_keeps_its_objects_and_holds_up_no_other() {
    let mut trial = Trial::start("undecodable", &[]);
    let (broken, sound) = (trial.config(&trial.stacks[0].name), trial.config(&trial.stacks[1].name));
    // Read with a default for the mode, this spec would prune everything.
    broken.set(json!({"mode": UNKNOWN_MODE, "resources": [], "allowEmpty": true}));
    for restart in [false, true] {
        if restart {
            trial.operator.restart();
        }
        eventually_eq("the broken config's stalled series", || broken.metric("desiredconfig_stalled"), Some(1.0));
        assert_eq!(broken.metric("desiredconfig_ready"), Some(0.0));
        trial.edit(1);
        sound.wait_for("Ready");
        consistently("the broken config is not Ready", || !broken.condition_is_true("Ready"));
    }
    trial.edit(0);
    trial.finish();
}

#[test]
fn a_spec_or_a_status_that_does_not_decode_holds_up_no_deletion() {
    let trial = Trial::start("undecodable-neighbours", &[]);
    let map = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    trial.config("spec").set(json!({"mode": UNKNOWN_MODE, "resources": [map("a")]}));
    let of_status = trial.config("status");
    of_status.set(json!({"resources": [map("b")]})).wait_for("Ready");
    let entries = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "b", "sync": "InSync", "readiness": "Ready", "wave": 1u64 << 40}]);
    trial.operator.kill();
    CLUSTER.merge(&format!("{}/status", of_status.path()), &json!({"status": {"resources": entries}})).success();
    of_status.set(json!({"allowEmpty": true}));
    trial.operator.restart();
    eventually_eq("its stalled series", || of_status.metric("desiredconfig_stalled"), Some(1.0));

    let sound = trial.config("sound");
    sound.set(json!({"resources": [map("kept"), map("dropped")]})).wait_for("Ready");
    sound.set(json!({"resources": [map("kept")]})).wait_for("Ready");
    sound.delete();
    assert!(["kept", "dropped"].iter().all(|name| sound.live("v1", &format!("configmaps/{name}")).is_null()));
}
