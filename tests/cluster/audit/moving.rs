//! What `takeOver` removes.

use serde_json::{Value, json};
use testbed::{APPLY, Config, items};

use super::helm::Helm;
use crate::bare;
use crate::objects::deployment;

fn with_extras() -> Value {
    let mut manifest = deployment("app:1");
    manifest["spec"]["replicas"] = 3.into();
    manifest["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "OLD", "value": "1"}]);
    manifest
}

/// Adopts the Deployment by a manifest without the extras, and gives the names of the variables that are left.
fn adopt(config: &Config, take_over: bool) -> Vec<Value> {
    let injected = json!({"spec": {"template": {"metadata": {"annotations": {"injected": "yes"}}}}});
    config
        .cluster()
        .merge(&config.object_path("apps/v1", "deployments/app?fieldManager=injector"), &injected)
        .success();
    config.set(json!({"takeOver": take_over, "resources": [deployment("app:1")]})).wait_in_sync().reconcile();
    let spec = config.live("apps/v1", "deployments/app")["spec"].take();
    assert_eq!(
        (&spec["replicas"], &spec["template"]["metadata"]["annotations"]["injected"]),
        (&json!(3), &json!("yes"))
    );
    assert!(config.status()["corrections"].is_null(), "{}", config.describe());
    items(&spec["template"]["spec"]["containers"][0]["env"]).iter().map(|variable| variable["name"].clone()).collect()
}

#[test]
fn only_a_takeover_removes_what_only_helm_declared() {
    for (namespace, program, take_over) in
        [("take-three", "helm@3", true), ("take-four", "helm", true), ("take-not", "helm", false)]
    {
        let config = bare().config(namespace);
        Helm::new(&config, program, "secret").deploy(&[with_extras()]);
        assert_eq!(adopt(&config, take_over).is_empty(), take_over, "{namespace}");
        config.set(json!({"resources": [], "allowEmpty": true})).wait_for("Ready");
        assert_eq!(config.live("apps/v1", "deployments/app").is_null(), take_over, "{namespace}: once it is dropped");
    }
}

/// The test writes under their managers' names, as they do.
#[test]
fn a_takeover_removes_what_flux_or_argo_cd_declared_and_spares_any_other_tool() {
    for (manager, applies, is_removed) in [
        ("kustomize-controller", true, true),
        ("helm-controller", false, true),
        ("argocd-controller", true, true),
        ("argocd-application-controller", false, true),
        ("some-operator", true, false),
    ] {
        let config = bare().config(&format!("take-{manager}"));
        if applies {
            let path = config.object_path("apps/v1", &format!("deployments/app?fieldManager={manager}"));
            config.cluster().call("PATCH", &path, APPLY, &with_extras()).success();
        } else {
            let verb = if manager.starts_with("argocd") { "apply" } else { "create" };
            config.try_kubectl(&[verb, "--field-manager", manager, "-f", "-"], &with_extras().to_string()).success();
        }
        assert_eq!(adopt(&config, true).is_empty(), is_removed, "{manager}");
    }
}
