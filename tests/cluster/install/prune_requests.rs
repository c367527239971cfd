//! `reconcile --prune` lets objects be deleted, so the admission policy checks it like an edit.

use serde_json::json;
use testbed::{eventually, run};

use super::{Account, STANDARD};
use crate::BINARY;

#[test]
fn only_someone_who_may_act_as_the_configs_identity_may_ask_for_a_prune() {
    let (cluster, namespace) = (&STANDARD.cluster, "pruners");
    let author = Account::new(cluster, namespace, "author");
    author.grant(&["get", "patch"], "desiredconfigs.desiredconfig.dev", namespace);
    let configs = format!("/apis/desiredconfig.dev/v1/namespaces/{namespace}/desiredconfigs");
    let config = json!({
        "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "app"},
        "spec": {"serviceAccountName": "deployer"},
    });
    cluster.post(&configs, &config).success();
    let kubeconfig = cluster.service_account_kubeconfig(namespace, "author");
    let reconcile = |flags: &[&str]| {
        run(cluster.command(BINARY).env("KUBECONFIG", &kubeconfig).args(["reconcile", "app"]).args(flags), "")
    };

    let refused = reconcile(&["--prune"]);
    assert!(refused.code == 2 && refused.stderr.contains("pruners/deployer, which you may not"), "{refused:?}");
    reconcile(&[]).success();

    // Someone else's request stays in the annotations. It hinders no plain request, and cannot be brought back.
    let path = format!("{configs}/app");
    let annotation = "desiredconfig.dev/reconcile-requested-at";
    run(cluster.command(BINARY).args(["reconcile", "app", "-n", namespace, "--prune"]), "").success();
    let earlier = cluster.get(&path).success()["metadata"]["annotations"][annotation].take();
    reconcile(&[]).success();
    assert_eq!(author.client().merge(&path, &json!({"metadata": {"annotations": {annotation: earlier}}})).code, 403);

    let rule = json!({"apiGroups": [""], "resources": ["serviceaccounts"], "resourceNames": ["deployer"], "verbs": ["impersonate"]});
    author.grant_rule("be-deployer", &rule, namespace);
    eventually("the request is admitted", || reconcile(&["--prune"]).ok());
}
