//! The health check that we ship, run by the real `argocd` on statuses that the real operator wrote.

use serde_json::{Value, json};
use testbed::{TempFolder, project_root, run, text, tool};

use super::config_map;
use crate::bare;

#[test]
fn argo_cd_tells_each_state_of_a_config() {
    let config = bare().config("gitops-argocd");
    let folder = TempFolder::new("argocd");
    let assert_health = |object: &Value, status: &str, message: &str| {
        let mut argocd = std::process::Command::new(tool("argocd"));
        argocd.env_clear().env("HOME", folder.path()).args(["admin", "settings", "resource-overrides", "health"]);
        argocd.arg(folder.write("config.yaml", object.to_string()));
        argocd.arg("--argocd-cm-path").arg(project_root().join("examples/argocd-cm.yaml"));
        let printed = run(&mut argocd, "").success();
        assert!(printed.contains(&format!("STATUS: {status}\n")) && printed.contains(message), "{printed}\n{object}");
    };

    let created = config.try_set(json!({"resources": [config_map("a", "1")]})).success();
    assert_health(&created, "Progressing", "Waiting for the operator");
    let ready = config.wait_for("Ready");
    assert_health(&config.object(), "Healthy", text(&ready["message"]));

    // The reply to an edit still has the Ready of the generation before.
    let edited = config.try_set(json!({"dependsOn": [{"name": "database"}]})).success();
    assert_health(&edited, "Progressing", "Waiting for the operator");
    config.wait_condition("Ready", "False", "database");
    assert_health(&config.object(), "Progressing", "database");

    config.set(json!({"dependsOn": null, "resources": [config_map("twice", "1"), config_map("twice", "2")]}));
    config.wait_for("Stalled");
    assert_health(&config.object(), "Degraded", "twice");

    assert_health(&config.try_set(json!({"suspend": true})).success(), "Suspended", "spec.suspend");
}
