//! The installation for audit alone.

use serde_json::json;
use testbed::{Cluster, Config};

use super::{Account, Release, WRITE, config_map, confined, edit_by_hand, live_mode};

fn assert_audits_without_writing(release: &Release, namespace: &str) {
    let (operator, account) = (release.operator().start(), release.account());
    for (verb, resource) in [
        ("impersonate", "serviceaccounts"),
        ("patch", "configmaps"),
        ("patch", "desiredconfigs.desiredconfig.dev"),
        ("get", "pods/exec"),
        ("get", "nodes/proxy"),
    ] {
        assert!(!account.may(verb, resource, namespace), "{verb} {resource}");
    }
    Account::new(&release.cluster, namespace, "deployer").grant(WRITE, "configmaps", namespace);
    let audit = operator.config(namespace);
    release.cluster.post(&audit.object_path("v1", "configmaps"), &config_map("settings", "live")).success();
    let spec = |mode, identity| json!({"mode": mode, "serviceAccountName": identity, "resources": [config_map("settings", "live")]});
    audit.set(spec("Observe", "deployer")).wait_for("Ready");
    edit_by_hand(&audit, "swordfish");
    audit.wait_for("Drifted");
    // A requested check reads from the server, which the operator's roles must allow without `get`.
    assert_eq!(audit.reconcile().entry("ConfigMap", "settings")["drift"][0]["live"], "swordfish");
    assert!(!audit.condition_is_true("Stalled"), "{}", audit.describe());

    let stranger = Config::new(&operator, namespace, "stranger");
    stranger.set(spec("Observe", "nobody")).wait_condition("Stalled", "True", "serviceAccountName");
    assert!(!stranger.object().to_string().contains("swordfish"));

    let enforcing = Config::new(&operator, namespace, "enforcing");
    assert_eq!(enforcing.set(spec("Enforce", "deployer")).wait_for("Stalled")["reason"], "ReadOnly");
    assert!(enforcing.object()["metadata"]["finalizers"].is_null());
    enforcing.delete();

    assert_eq!(live_mode(&audit), "swordfish");
    for request in release.requests() {
        let reads = !request.is_object_write() && !request.is_dry_run();
        assert!(reads && request.impersonated.is_empty(), "{request:?}");
    }

    // A right that comes through a group counts, as it would under impersonation.
    let binding = json!({
        "metadata": {"name": "everyone"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "get-configmaps"},
        "subjects": [{"kind": "Group", "name": format!("system:serviceaccounts:{namespace}")}],
    });
    release.cluster.post(&audit.object_path("rbac.authorization.k8s.io/v1", "rolebindings"), &binding).success();
    stranger.reconcile().wait_for("Drifted");
}

#[test]
fn it_reports_drift_within_each_identity_and_writes_nothing() {
    assert_audits_without_writing(&Release::install(&Cluster::start(), "audit", &["readOnly=true"]), "shop");
}

#[test]
fn it_does_the_same_when_it_is_also_confined() {
    assert_audits_without_writing(&confined("audited", &["readOnly=true"]), "audited");
}
