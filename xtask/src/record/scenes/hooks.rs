//! Scenes for hooks. In each, revision 1 is Ready, and the `migrate` hook of revision 2 ends in another way.

use serde_json::{Value, json};
use testbed::{Config, Operator, eventually_eq};

use super::manifests::{annotated, config_map, job};

pub fn play(operator: &Operator) -> Vec<Config> {
    let finished = start_upgrade(operator, "hook-finished", "succeeds");
    finished.wait_for("Ready");
    wait_until_smoke_test_is_deleted(&finished);

    let failed = start_upgrade(operator, "hook-failed", "fails");
    failed.wait_for("Stalled");

    // The post hook of this one is still due.
    let running = start_upgrade(operator, "hook-running", "hangs");
    eventually_eq("the ready pods", || running.live("batch/v1", "jobs/migrate")["status"]["ready"].take(), 1);
    running.reconcile();

    vec![finished, failed, running]
}

/// Installs revision 1, and sets a revision 2 whose pre hook has this image.
fn start_upgrade(operator: &Operator, namespace: &str, image: &str) -> Config {
    let config = operator.config(namespace);
    // A deadline would have passed by the time that the recording is opened.
    config.set(json!({"hooks": true, "progressDeadline": "0s", "resources": manifests("1", "succeeds")}));
    config.wait_for("Ready");
    wait_until_smoke_test_is_deleted(&config);
    config.set(json!({"resources": manifests("2", image)}));
    config
}

fn manifests(value: &str, migration_image: &str) -> [Value; 3] {
    let migrate = annotated(job("migrate", migration_image), "helm.sh/hook", "pre-install,pre-upgrade");
    let smoke = annotated(job("smoke", "succeeds"), "helm.sh/hook", "post-install,post-upgrade");
    [migrate, config_map("created", value), annotated(smoke, "helm.sh/hook-delete-policy", "hook-succeeded")]
}

fn wait_until_smoke_test_is_deleted(config: &Config) {
    eventually_eq("the smoke test", || config.live("batch/v1", "jobs/smoke"), Value::Null);
}
