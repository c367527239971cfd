//! The hooks of a config's deletion.

use serde_json::{Value, json};
use testbed::Config;

use super::hooks::hook;
use crate::{bare, lifecycle::fixtures::*, shared};

fn map_hook(name: &str, event: &str) -> Value {
    marked(config_map(name), "helm.sh/hook", event)
}

#[test]
fn a_failed_hook_holds_the_deletion_until_it_is_mended_or_turned_off() {
    let config = shared().config("delete-hook-fails");
    let release = |image| json!({"resources": [config_map("a"), hook("drain", "pre-delete", image)]});
    // The second round finds the Job that the first has left behind.
    for way_out in [json!({"hooks": false}), release("succeeds")] {
        config.set(release("fails")).set(json!({"hooks": null})).wait_for("Ready");
        config.cluster().delete(&config.path()).success();
        config.wait_condition("Stalled", "True", "the pre-delete hook failed");
        config.wait_condition("Stalled", "True", r#"{"spec":{"hooks":false}}"#);
        assert!(config.has("a"));
        config.cluster().merge(&config.path(), &json!({"spec": way_out})).success();
        if way_out["hooks"].is_null() {
            super::run(&config, "reconcile", &[]).success();
        }
        config.expect("the config is gone", || config.object().is_null());
        assert!(!config.has("a"));
    }
    assert_eq!(config.live("batch/v1", "jobs/drain")["status"]["succeeded"], 1);
}

#[test]
fn no_hook_runs_if_a_workload_is_kept_adopted_handed_over_or_another_s() {
    let web = workload("Deployment", "web", "web:1");
    let spec = |web: &Value| {
        let wipe = marked(config_map("wiped"), "argocd.argoproj.io/hook", "PostDelete");
        json!({"resources": [web, config_map("a"), map_hook("drained", "pre-delete"), wipe]})
    };
    let [kept, adopted, moved, second] =
        ["kept", "adopted", "moved", "second"].map(|name| bare().config(&format!("delete-hook-{name}")));
    let other = |config: &Config| Config::new(bare(), &config.namespace, "other");
    adopted.create(&web);
    other(&second).set(json!({"resources": [web]})).wait_in_sync();
    kept.set(spec(&annotated(web.clone(), "prune", "keep"))).wait_in_sync();
    adopted.set(spec(&web)).wait_in_sync();
    moved.set(spec(&web)).wait_in_sync();
    second.set(spec(&web)).wait_for("Stalled");
    other(&moved).set(json!({"resources": [web]})).wait_for("Stalled");

    let configs = [kept, adopted, moved, second];
    for config in &configs {
        assert_eq!(config.status()["deleteHooks"], json!(["pre-delete", "post-delete"]));
        config.cluster().delete(&config.path()).success();
    }
    for config in &configs {
        config.expect("the config is gone", || config.object().is_null());
        assert!(is_alive(&config.live("apps/v1", "deployments/web")), "{}", config.namespace);
        assert!(!config.has("drained") && !config.has("wiped") && !config.has("a"), "{}", config.namespace);
    }
}

#[test]
fn hooks_run_although_their_source_went_first_and_a_hook_secret_or_claim_stays() {
    let config = bare().config("delete-hook-source");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "password"}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
                       "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let manifests = [
        config_map("a"),
        marked(secret, "helm.sh/hook", "pre-install"),
        marked(claim, "helm.sh/hook", "pre-install"),
        map_hook("prepared", "pre-install"),
        map_hook("wiped", "post-delete"),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    config.create(&holding("source", &list.to_string()));
    config.set(json!({"resourcesFrom": [{"configMap": {"name": "source"}}]})).wait_for("Ready");
    config.kubectl(&["delete", "configmap", "source"]);
    config.wait_for("Stalled");
    config.delete();
    assert!(config.has("wiped") && !config.has("a") && !config.has("prepared"));
    assert!(
        is_alive(&config.live("v1", "secrets/password")) && is_alive(&config.live("v1", "persistentvolumeclaims/data"))
    );
}
