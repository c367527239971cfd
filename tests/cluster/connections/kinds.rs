//! What the operator knows of kinds stays true while the cluster changes under it.

use serde_json::json;
use testbed::{Cluster, Operator, consistently, eventually, eventually_eq};

use crate::BINARY;
use crate::objects::{deployment, widget, widget_crd};

#[test]
fn the_watch_on_crds_begins_once_it_is_no_longer_forbidden() {
    let cluster = Cluster::start();
    cluster.kubectl(&["create", "serviceaccount", "limited"]);
    let grant = |group: &str| {
        let rules = json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]);
        let role = json!({"metadata": {"name": group}, "rules": rules});
        cluster.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).success();
        let role = format!("--clusterrole={group}");
        cluster.kubectl(&["create", "clusterrolebinding", group, &role, "--serviceaccount=default:limited"]);
    };
    grant("desiredconfig.dev");
    grant("example.com");
    let kubeconfig = cluster.service_account_kubeconfig("default", "limited");
    let operator = Operator::builder(&cluster, BINARY).kubeconfig(kubeconfig).trust_all().start();
    let health = || operator.metric("desiredconfig_watch_healthy", &[("kind", "CustomResourceDefinition")]);
    eventually("it is refused", || operator.log().contains("not permitted to watch CRDs"));
    assert_eq!(health(), None, "a right that is withheld on purpose would raise an alert");

    grant("apiextensions.k8s.io");
    eventually_eq("the watch's health", health, Some(1.0));
    cluster.install_crd(&widget_crd("example.com"));
    operator.config("widgets").set(json!({"resources": [widget("example.com", 1)]})).wait_for("Ready");
    assert_eq!(operator.log().matches("not permitted to watch CRDs").count(), 1);
}

#[test]
fn schemas_are_read_again_after_an_upgrade_and_not_after_a_restart() {
    let cluster = Cluster::builder().kubernetes("1.33").start();
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let count = |path: &str| cluster.audit(0).iter().filter(|event| event.uri == path && event.code == 200).count();
    let mut manifest = deployment("app:1");
    // This field is new in 1.34.
    manifest["spec"]["template"]["spec"]["hostnameOverride"] = json!("app");
    let config = operator.config("upgraded");
    config.set(json!({"resources": [manifest]})).wait_condition("Stalled", "True", "hostnameOverride");

    cluster.stop_apiserver();
    cluster.start_apiserver();
    eventually("the version is asked for again", || count("/version") > 1);
    consistently("the schema is kept", || count("/openapi/v3/apis/apps/v1") == 1);

    cluster.upgrade("1.34");
    eventually("the schema is read again", || count("/openapi/v3/apis/apps/v1") > 1);
    config.wait_for("Reconciling");
    assert!(
        !config.condition_is_true("Stalled") && !config.live("apps/v1", "deployments/app").is_null(),
        "{}",
        config.describe()
    );
}
