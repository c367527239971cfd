//! `resourcesFrom[].helmRelease`.

use serde_json::{Value, json};
use testbed::{Config, consistently, items};

use super::helm::Helm;
use crate::bare;
use crate::objects::config_map;
use crate::person::{edit, value};

fn spec(mode: &str) -> Value {
    json!({"mode": mode, "resourcesFrom": [{"helmRelease": {"name": "web"}}]})
}

fn wait_revision(config: &Config, revision: u32, objects: usize) {
    config.wait("the revision is in sync", |status| {
        let entries = items(&status["resources"]);
        status["observedSources"][0]["name"] == format!("sh.helm.release.v1.web.v{revision}")
            && entries.len() == objects
            && entries.iter().all(|entry| entry["sync"] == "InSync")
    });
}

#[test]
fn a_release_is_followed_and_helms_own_work_is_no_drift() {
    for (namespace, program, driver) in [("follow-three", "helm@3", "configmap"), ("follow-four", "helm", "secret")] {
        let config = bare().config(namespace);
        let helm = Helm::new(&config, program, driver);
        config.set(spec("Observe")).wait_condition("Ready", "False", "the Helm release web was not found");
        helm.deploy(&[config_map("settings", "1"), config_map("old", "1")]);
        wait_revision(&config, 1, 2);
        for revision in 2..6 {
            helm.deploy(&[config_map("settings", &revision.to_string())]);
            wait_revision(&config, revision, 1);
        }
        helm.run(&["rollback", "web", "1"]).success();
        config.operator.cli(&["status", "config", "-n", namespace, "--wait"], "").success();
        assert_eq!(config.status()["observedSources"][0]["name"], "sh.helm.release.v1.web.v6");
        wait_revision(&config, 6, 2);
        assert_eq!(config.metric("desiredconfig_drift_detected_total"), Some(0.0));

        edit(&config, "settings", "by-hand");
        let status = config.wait_for("Drifted");
        assert!(!format!("{status}{:?}", config.events()).contains("by-hand"), "{status}");
        assert_eq!(config.operator.cli(&["diff", "config", "-n", namespace], "").code, 1);
    }
}

#[test]
fn the_printed_roles_are_enough_and_no_mode_but_observe_is_accepted() {
    let config = bare().config("follow-modes");
    Helm::new(&config, "helm", "secret").deploy(&[config_map("settings", "1")]);
    config.set(spec("Observe")).set(json!({"serviceAccountName": "observer"}));
    config.wait_condition("Stalled", "True", "cannot list");
    config.cluster().apply(config.operator.cli(&["rights", "config", "-n", "follow-modes"], "").success());
    config.reconcile().wait_in_sync();

    config.kubectl(&["label", "--overwrite", "secret/sh.helm.release.v1.web.v1", "status=pending-upgrade"]);
    config.wait_condition("Ready", "False", "revision 1 is pending-upgrade");
    edit(&config, "settings", "2");
    consistently("nothing is drift meanwhile", || !config.condition_is_true("Drifted"));
    config.kubectl(&["label", "--overwrite", "secret/sh.helm.release.v1.web.v1", "status=deployed"]);
    config.wait_for("Drifted");

    config.set(json!({"mode": "Enforce", "serviceAccountName": null})).wait_condition(
        "Stalled",
        "True",
        "only for mode: Observe",
    );
    assert_eq!(value(&config, "settings"), "2");
}
