//! Whom a config acts as.

use serde_json::{Value, json};
use testbed::{Cluster, Operator, text};

use crate::objects::config_map;
use crate::person::{grant, value};
use crate::{BINARY, bare};

const WRITE: &[&str] = &["get", "create", "patch", "delete"];

#[test]
fn a_config_writes_as_its_service_account_and_no_further() {
    let config = bare().config("identity-account");
    grant(&config, "deployer", WRITE, &["configmaps"]);
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "forbidden"}});
    config.set(json!({"serviceAccountName": "deployer", "resources": [config_map("allowed", "a"), account]}));

    let stalled = config.wait_condition("Stalled", "True", "serviceaccounts");
    assert!(text(&stalled["message"]).contains("serviceAccountName"), "{stalled}");
    crate::person::wait_value(&config, "allowed", "a");
    assert_eq!(config.live("v1", "serviceaccounts/forbidden"), Value::Null);
    testbed::eventually("the write is in the audit log", || !config.object_writes(0).is_empty());
    for write in config.object_writes(0) {
        assert_eq!(write.impersonated, "system:serviceaccount:identity-account:deployer");
    }
}

#[test]
fn only_the_operators_own_namespace_is_trusted_by_default() {
    let operator = Operator::builder(&Cluster::start(), BINARY).start();
    let (own, tenant) = (operator.config("default"), operator.config("tenant"));
    let spec = json!({"resources": [config_map("settings", "a")]});
    own.set(spec.clone()).wait_for("Ready");
    assert!(own.object_writes(0).iter().all(|write| write.impersonated.is_empty()));

    tenant.set(spec).wait_condition("Stalled", "True", "serviceAccountName");
    assert_eq!(value(&tenant, "settings"), Value::Null);

    // Nothing but the passing of time tells the operator of the new right.
    grant(&tenant, "default", WRITE, &["configmaps"]);
    tenant.wait_for("Ready");
    assert!(tenant.object_writes(0).iter().all(|write| write.impersonated == "system:serviceaccount:tenant:default"));
}

#[test]
fn the_groups_that_the_operators_kubeconfig_impersonates_are_not_a_tenants() {
    let cluster = Cluster::start();
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(cluster.operator_kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"]["as"] = "deputy".into();
    kubeconfig["users"][0]["user"]["as-groups"] = json!(["system:masters"]);
    let path = cluster.dir().join("deputy.kubeconfig");
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    let operator = Operator::builder(&cluster, BINARY).kubeconfig(path).start();
    let (own, tenant) = (operator.config("default"), operator.config("tenant"));
    let spec = json!({"resources": [config_map("settings", "a")]});

    tenant.set(spec.clone()).wait("it has tried", |status| status["resources"][0]["sync"] != "Pending");
    assert!(value(&tenant, "settings").is_null() && tenant.condition("Stalled")["reason"] == "Forbidden");
    own.set(spec).wait_for("Ready");
    testbed::eventually("its own write is the deputy's", || {
        own.object_writes(0).iter().any(|it| it.impersonated == "deputy")
    });
}
