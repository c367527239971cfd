//! Checks of the recorded revisions, rollbacks and hooks.

use serde_json::json;
use testbed::{AuditEvent, Config, Operator, eventually_eq};

use super::release::{Release, login, replace_in_spec};
use crate::person::{edit, value, wait_value};

/// Checks that a rollback is still held and guarded, and that it ends on `resume` or with new content.
pub fn holds_each_rollback(release: &Release, operator: &Operator) {
    let requested = release.config(operator, "requested-rollback");
    let automatic = release.config(operator, "automatic-rollback");
    for config in [&requested, &automatic] {
        edit(config, "created", "by hand");
        wait_value(config, "created", "1");
        assert_eq!(config.wait_for("Stalled")["reason"], "RolledBack");
    }

    run(&requested, "resume");
    wait_value(&requested, "created", "2");

    // The recorded deadline is too short for a busy machine.
    replace_in_spec(&automatic, "/progressDeadline", "10m");
    replace_in_spec(&automatic, "/resources/1/spec/template/spec/containers/0/image", "example.com/app:3");
    automatic.wait_for("Ready");
    assert_eq!(automatic.status()["revision"], 3);
    assert_eq!(value(&automatic, "created"), "2");
}

/// Checks that revision 1 can be restored from a recorded ControllerRevision, and from a recorded Secret.
pub fn rolls_back_to_a_recorded_copy(release: &Release, operator: &Operator) {
    let plain = release.config(operator, "revisions");
    run(&plain, "rollback");
    let values = || json!(["created", "old", "new"].map(|name| value(&plain, name)));
    eventually_eq("the values", values, json!(["1", "1", null]));

    let secret = release.config(operator, "secret-revisions");
    run(&secret, "rollback");
    eventually_eq("the Secret's value", || login(&secret), "MQ==");
}

/// Checks that the upgrade waits for the hook that was running, and then runs only the one that was due.
pub fn continues_after_the_running_hook(release: &Release, operator: &Operator) {
    let config = release.config(operator, "hook-running");
    config.reconcile();
    assert_eq!(value(&config, "created"), "1");

    let pod =
        config.kubectl(&["get", "pods", "--selector=job-name=migrate", "-o", "jsonpath={.items[0].metadata.name}"]);
    let status_path = config.object_path("v1", &format!("pods/{pod}/status"));
    config.cluster().merge(&status_path, &json!({"status": {"phase": "Succeeded"}})).success();
    config.wait_for("Ready");
    assert_eq!(value(&config, "created"), "2");
    assert_eq!(started_jobs(&config), ["smoke"]);
}

/// Checks that a failed hook holds its revision back until it is run again on request.
pub fn reruns_the_failed_hook_only_on_request(release: &Release, operator: &Operator) {
    let config = release.config(operator, "hook-failed");
    assert_eq!(started_jobs(&config), [""; 0]);
    config.reconcile();
    eventually_eq("the started Jobs", || started_jobs(&config), ["migrate"]);
    config.wait_for("Stalled");
    assert_eq!(value(&config, "created"), "1");
}

/// Checks that finished hooks run again for the next revision, and not before.
pub fn runs_finished_hooks_for_the_next_revision(release: &Release, operator: &Operator) {
    let config = release.config(operator, "hook-finished");
    assert_eq!(started_jobs(config.reconcile()), [""; 0]);
    replace_in_spec(&config, "/resources/1/data/key", "3");
    config.wait_for("Ready");
    assert_eq!(started_jobs(&config), ["migrate", "smoke"]);
    assert_eq!(config.status()["revision"], 3);
}

/// Returns the Jobs that this build has written in the config's namespace, in order.
fn started_jobs(config: &Config) -> Vec<String> {
    let starts_a_job = |event: &AuditEvent| event.resource == "jobs" && event.verb != "delete" && event.code < 300;
    config.object_writes(0).into_iter().filter(starts_a_job).map(|event| event.name).collect()
}

#[track_caller]
fn run(config: &Config, command: &str) {
    config.operator.cli(&[command, &config.name, "-n", &config.namespace], "").success();
}
