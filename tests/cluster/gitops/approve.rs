//! `approve`, and what the other commands say of a change that waits.

use serde_json::json;
use testbed::{Config, Output, run, text};

use super::{cli, value, wait};
use crate::{BINARY, approval::pending, bare, objects::config_map};

fn apply(config: &Config, flag: &str, value: &str) {
    let spec = json!({"approval": "Manual", "resources": [config_map("a", value)]});
    let manifest = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": config.name}, "spec": spec});
    config.try_kubectl(&["apply", flag, "-f", "-"], &manifest.to_string()).success();
}

/// Runs `approve` on a terminal, which `script` provides, and types the answer.
fn approve_on_a_terminal(config: &Config, answer: &str) -> Output {
    let command = format!("'{BINARY}' approve {} -n {}", config.name, config.namespace);
    run(config.cluster().command("script").args(["--quiet", "--return", "--command", &command, "/dev/null"]), answer)
}

#[test]
fn an_approval_is_of_the_change_that_was_shown_and_outlasts_another_apply() {
    for (namespace, flag) in [("approve-client", "--server-side=false"), ("approve-server", "--server-side")] {
        let config = bare().config(namespace);
        apply(&config, flag, "first");
        let stale = pending(&config, "approve");
        apply(&config, flag, "second");
        let id = pending(&config, "approve");
        let waited = wait(&config);
        assert!(waited.code == 1 && waited.stdout.contains(&format!("--id {id}")), "{waited:?}");
        assert_eq!(text(&cli(&config, "diff", &["-o", "json"], "").json()["pending"]["id"]), id);
        assert_eq!(cli(&config, "approve", &["--id", &stale], "").code, 2);
        assert_eq!(cli(&config, "approve", &[], "y\n").code, 2);

        cli(&config, "suspend", &[], "").success();
        cli(&config, "approve", &["--id", &id], "").success();
        apply(&config, flag, "second");
        cli(&config, "resume", &[], "").success();
        wait(&config).success();
        assert_eq!(value(&config, "a"), "second");
        let history = cli(&config, "history", &[], "").success();
        assert!(history.contains("APPROVED BY") && history.contains(" admin "), "{history}");
    }
}

#[test]
fn on_a_terminal_the_change_is_shown_and_goes_only_after_a_yes() {
    let config = bare().config("approve-terminal");
    config.set(json!({"resources": [config_map("a", "earlier")]})).wait_for("Ready");
    config.set(json!({"approval": "Manual", "resources": [config_map("a", "reviewed")]}));
    let id = pending(&config, "approve");
    let declined = approve_on_a_terminal(&config, "\n");
    assert!(
        declined.code == 1 && declined.stdout.contains("+ reviewed") && declined.stdout.contains(&id),
        "{declined:?}"
    );
    assert!(config.object()["metadata"]["annotations"]["desiredconfig.dev/approved"].is_null());
    approve_on_a_terminal(&config, "y\n").success();
    wait(&config).success();
    assert_eq!(value(&config, "a"), "reviewed");
}
