//! Scenes for the history, the copies of revisions, and rollbacks.

use serde_json::{Value, json};
use testbed::{Config, Operator, items};

use super::manifests::{annotated, config_map, secret, workload};

pub fn play(operator: &Operator) -> Vec<Config> {
    let scenes = [revisions, secret_revisions, requested_rollback, automatic_rollback];
    scenes.iter().map(|scene| scene(operator)).collect()
}

/// Stores two revisions as ControllerRevisions, and `keptOn`.
fn revisions(operator: &Operator) -> Config {
    let config = operator.config("revisions");
    let kept = annotated(config_map("kept", "1"), "argocd.argoproj.io/sync-options", "Delete=false");
    config.set(json!({"resources": [config_map("created", "1"), config_map("old", "1"), kept]})).wait_for("Ready");
    config.set(json!({"resources": [config_map("created", "2"), config_map("new", "2"), kept]})).wait_for("Ready");
    config
}

/// Stores two revisions as Secrets.
fn secret_revisions(operator: &Operator) -> Config {
    let config = operator.config("secret-revisions");
    for value in ["1", "2"] {
        config.set(json!({"resources": [secret(value)]})).wait_for("Ready");
    }
    config
}

/// Stores a rollback from revision 2 to 1 that a person asked for.
fn requested_rollback(operator: &Operator) -> Config {
    let config = operator.config("requested-rollback");
    for value in ["1", "2"] {
        config.set(json!({"resources": [config_map("created", value)]})).wait_for("Ready");
    }
    operator.cli(&["rollback", &config.name, "-n", &config.namespace], "").success();
    wait_until_rolled_back(&config);
    config
}

/// Stores a rollback from revision 2, which missed its deadline, to 1.
fn automatic_rollback(operator: &Operator) -> Config {
    let config = operator.config("automatic-rollback");
    let mut web = workload("Deployment", "web");
    config.set(json!({"onFailure": "RollBack", "resources": [config_map("created", "1"), web]})).wait_for("Ready");
    web["spec"]["template"]["spec"]["containers"][0]["image"] = "example.com/broken:2".into();
    config.set(json!({"progressDeadline": "4s", "resources": [config_map("created", "2"), web]}));
    wait_until_rolled_back(&config);
    config
}

fn wait_until_rolled_back(config: &Config) {
    let is_settled = |entry: &Value| entry["sync"] == "InSync" && entry["readiness"] == "Ready";
    config.wait("revision 1 is back and ready", |status| {
        status["revision"] == 1 && items(&status["resources"]).iter().all(is_settled)
    });
}
