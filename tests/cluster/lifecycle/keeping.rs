//! Deletes that the user has ruled out, or that would reach further than they say.

use serde_json::{Value, json};
use testbed::items;

use super::fixtures::*;
use crate::{bare, person, shared};

const ARGO: &str = "argocd.argoproj.io/sync-options";

#[test]
fn other_tools_marks_keep_an_object_on_the_occasions_that_they_name() {
    let config = bare().config("keep-marks");
    let helm = |name| marked(config_map(name), "helm.sh/resource-policy", "keep");
    let argo = |name, option| marked(config_map(name), ARGO, option);
    let stay = [argo("no-prune", "Prune=false"), argo("no-delete", "Delete=false")];
    let go = [
        helm("helm"),
        annotated(helm("insists"), "prune", "delete"),
        config_map("by-hand"),
        argo("pruned", "Delete=false"),
    ];
    config.set(json!({"resources": ([&stay[..], &go].concat())})).wait_in_sync();
    let flux = json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}}});
    person::patch_config_map(&config, "by-hand", "kubectl-label", flux);
    assert_eq!(config.reconcile().status()["corrections"], Value::Null);

    config.set(json!({"resources": stay})).wait("two are left", |status| items(&status["resources"]).len() == 2);
    assert_eq!(["helm", "by-hand", "insists", "pruned"].map(|name| config.has(name)), [true, true, false, false]);
    config.delete();
    assert_eq!(["no-prune", "no-delete"].map(|name| config.has(name)), [false, true]);
}

#[test]
fn a_namespace_is_not_deleted_with_an_object_that_is_to_be_kept() {
    let (config, name) = (bare().config("keep-inside"), "keep-inside-other");
    let namespace =
        annotated(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}), "prune", "delete");
    let mut precious = annotated(config_map("precious"), "prune", "keep");
    precious["metadata"]["namespace"] = name.into();
    config.set(json!({"resources": [namespace, precious]})).wait_in_sync().delete();
    assert_eq!(config.read_jsonpath(&format!("namespace/{name}"), "{.status.phase}").unwrap(), "Active");
}

#[test]
fn a_stateful_set_is_recreated_without_losing_a_claim() {
    let config = shared().config("keep-claims");
    let set = |service: &str, replicas: u32| {
        let mut set = annotated(workload("StatefulSet", "db", "db:1"), "recreate", "true");
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
        set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
        set["spec"]["podManagementPolicy"] = "Parallel".into();
        (set["spec"]["serviceName"], set["spec"]["replicas"]) = (service.into(), replicas.into());
        json!({"resources": [set]})
    };
    let claims = || [0, 1].map(|number| config.live("v1", &format!("persistentvolumeclaims/data-db-{number}")));
    config.set(set("a", 2));
    config.expect("both claims are owned", || {
        claims().iter().all(|claim| claim["metadata"]["ownerReferences"].is_array())
    });
    // The controller no longer looks after the claim of a pod that is gone.
    config.set(set("a", 1)).expect("one pod is gone", || config.live("v1", "pods/db-1").is_null());
    let before = claims().map(|claim| uid(&claim));
    config
        .set(set("b", 1))
        .expect("it is recreated", || config.live("apps/v1", "statefulsets/db")["spec"]["serviceName"] == "b");
    config.stays("both claims stay", || {
        claims().iter().zip(&before).all(|(now, before)| is_alive(now) && uid(now) == *before)
    });
    let policy = config.read_jsonpath("statefulset/db", "{.spec.persistentVolumeClaimRetentionPolicy.whenDeleted}");
    assert_eq!(policy.unwrap(), "Delete");
}
