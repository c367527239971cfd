//! An operator with no cluster-wide right.

use serde_json::json;
use testbed::{AuditEvent, Config, consistently};

use super::{Account, WRITE, assert_corrects, config_map, confined, edit_by_hand, guarded, live_mode};

#[test]
fn it_watches_its_namespaces_and_nothing_else() {
    let release = confined("inside", &[]);
    let (operator, account) = (release.operator().start(), release.account());
    for (verb, resource) in
        [("list", "configmaps"), ("impersonate", "serviceaccounts"), ("list", "desiredconfigs.desiredconfig.dev")]
    {
        assert!(account.may(verb, resource, "inside") && !account.may(verb, resource, "outside"), "{verb} {resource}");
    }
    let bindings = release.cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings").success();
    assert!(!bindings.to_string().contains("inside-operator"));

    let config = guarded(&operator, "inside");
    assert_corrects(&config);
    let refused: Vec<_> = release.requests().into_iter().filter(|request| request.code == 403).collect();
    assert!(refused.is_empty(), "{refused:#?}");

    let elsewhere = operator.config("outside");
    elsewhere.set(json!({"resources": [config_map("settings", "live")]}));
    consistently("a config outside is left alone", || elsewhere.status().is_null());

    // An object outside is read as the identity, never through a watch of the operator's.
    Account::new(&release.cluster, "inside", "deployer").grant(WRITE, "configmaps", "outside");
    let reaching = Config::new(&operator, "inside", "reaching");
    reaching.set(json!({"serviceAccountName": "deployer", "targetNamespace": "outside", "resources": [config_map("settings", "live")]}));
    reaching.wait_for("Ready");
    edit_by_hand(&elsewhere, "debug");
    reaching.reconcile();
    assert_eq!(live_mode(&elsewhere), "live");
    let as_itself = |request: &AuditEvent| request.namespace == "outside" && request.impersonated.is_empty();
    assert!(!release.requests().iter().any(as_itself));
    assert_eq!(operator.metric("desiredconfig_watch_healthy", &[("kind", "ConfigMap")]), Some(1.0));

    config.delete();
    assert!(config.live("v1", "configmaps/settings").is_null());
}

#[test]
fn a_workload_and_a_claim_are_judged_without_cluster_scoped_reads() {
    let operator = confined("workloads", &[]).operator().start();
    let deployer = Account::new(operator.cluster(), "workloads", "deployer");
    deployer.grant(WRITE, "deployments.apps", "workloads").grant(WRITE, "persistentvolumeclaims", "workloads");
    let config = operator.config("workloads");
    config.set(json!({"serviceAccountName": "deployer", "resources": [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}}},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
            "storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}},
    ]}));
    config.wait_in_sync().wait_for("Reconciling");

    // This cluster has no controllers.
    let report = |api_version, object, status| {
        config.cluster().merge(&config.object_path(api_version, object), &json!({"status": status})).success();
    };
    let generation = config.live("apps/v1", "deployments/web")["metadata"]["generation"].clone();
    report("v1", "persistentvolumeclaims/data/status", json!({"phase": "Bound"}));
    report(
        "apps/v1",
        "deployments/web/status",
        json!({
            "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        }),
    );
    config.wait_for("Ready");
    assert_eq!(operator.metric("desiredconfig_watch_failures_total", &[]), Some(0.0));
}

#[test]
fn a_config_in_a_trusted_namespace_has_the_operators_extra_roles() {
    let release = confined("trusted", &["trustedNamespaces={trusted}", "rbac.extraClusterRoles={cluster-admin}"]);
    let config = release.operator().start().config("trusted");
    config.set(json!({"resources": [config_map("settings", "live")]})).wait_for("Ready");
    assert_corrects(&config);
    assert!(!release.account().may("create", "configmaps", "default"));
}

#[test]
fn revisions_take_no_right_of_a_tenant_and_an_operator_without_its_own_says_so_once() {
    for (namespace, is_granted) in [("revisions-granted", true), ("revisions-refused", false)] {
        let operator = confined(namespace, &[&format!("rbac.revisions={is_granted}")]).operator().start();
        let config = guarded(&operator, namespace);
        config.set(json!({"resources": [super::config_map("settings", "next")]})).wait_for("Ready");
        let rollback = operator.cli(&["rollback", &config.name, "-n", namespace], "");
        assert_eq!(operator.log().matches("revisions can't be kept").count(), usize::from(!is_granted));
        match is_granted {
            true => testbed::eventually_eq("the earlier value", || super::live_mode(&config), "live"),
            false => assert!(rollback.code == 2 && rollback.stderr.contains("cannot create"), "{rollback:?}"),
        }
    }
}
