//! `status`, `reconcile`, `pause` and `resume`.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Config, Pace, Process, TempFolder, eventually, eventually_eq, items, run, text};

use super::{cli, config_map, secret, value, wait};
use crate::{BINARY, bare, kubelet, shared};

fn edit(config: &Config, name: &str, to: &str) {
    let path = config.object_path("v1", &format!("configmaps/{name}?fieldManager=kubectl-edit"));
    config.cluster().merge(&path, &json!({"data": {"key": to}})).success();
}

#[test]
fn a_pause_leaves_drift_on_show_until_resume_corrects_it() {
    let config = bare().config("gitops-pause");
    config.set(json!({"resources": [config_map("settings", "declared")]})).wait_in_sync();

    let paused = cli(&config, "pause", &["--for", "1h30m", "-o", "json"], "").json();
    let until: jiff::Timestamp = text(&paused["pauseUntil"]).parse().unwrap();
    assert!((80..=90).contains(&jiff::Timestamp::now().duration_until(until).as_mins()), "{paused}");
    wait(&config).success();
    edit(&config, "settings", "by hand");
    config.wait_for("Drifted");
    let shown = cli(&config, "status", &[], "").success();
    assert!(
        shown.contains("paused until") && shown.contains(".data.key: desired declared, live by hand, by kubectl-edit"),
        "{shown}"
    );
    assert_eq!(value(&config, "settings"), "by hand");

    cli(&config, "resume", &[], "").success();
    eventually_eq("the value is put back", || value(&config, "settings"), "declared");
    config.wait("a correction", |status| !items(&status["corrections"]).is_empty());
    let shown = cli(&config, "status", &[], "").success();
    assert!(shown.contains("Recent corrections") && !shown.contains("paused"), "{shown}");
}

#[test]
fn waiting_after_reconcile_ends_only_once_the_request_is_handled() {
    let config = bare().config("gitops-reconcile");
    config.set(json!({"resources": [config_map("a", "1")]})).wait_in_sync();
    let requested = cli(&config, "reconcile", &["-o", "json"], "").json()["reconcileRequestedAt"].take();
    let report = cli(&config, "status", &["--wait", "-o", "json"], "").json();
    assert!(requested.is_string());
    assert_eq!((&report["state"], &report["status"]["lastHandledReconcileAt"]), (&json!("Ready"), &requested));
}

#[test]
fn waiting_fails_on_a_timeout_a_stall_or_a_suspension() {
    let config = bare().config("gitops-wait-fails");
    config.set(json!({"resources": [config_map("a", "1")]})).wait_for("Ready");

    config.set(json!({"dependsOn": [{"name": "database"}]})).wait_condition("Ready", "False", "database");
    let output = cli(&config, "status", &["--wait", "--timeout", "5s"], "");
    assert!(
        output.code == 1 && output.stderr.contains("timed out") && output.stdout.contains("database"),
        "{output:?}"
    );

    config.set(json!({"dependsOn": null, "resources": [config_map("twice", "1"), config_map("twice", "2")]}));
    let output = wait(&config);
    assert!(output.code == 1 && output.stdout.contains("Stalled") && output.stdout.contains("twice"), "{output:?}");

    config.set(json!({"suspend": true, "resources": [config_map("a", "2")]}));
    let output = wait(&config);
    assert!(output.code == 1 && output.stdout.contains("Suspended"), "{output:?}");
    cli(&config, "resume", &[], "").success();
    wait(&config).success();
    assert_eq!(value(&config, "a"), "2");
}

#[test]
fn waiting_shows_a_rollout_as_it_goes() {
    let config = shared().config("gitops-wait-rollout");
    let labels = json!({"app": "agent"});
    kubelet().set_pace(&config.namespace, Pace { start: Duration::MAX, ..Pace::default() });
    config.set(json!({"resources": [{
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"},
        "spec": {"selector": {"matchLabels": labels},
                 "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "agent", "image": "agent:1"}]}}},
    }]}));
    let folder = TempFolder::new("wait");
    let mut command = config.cluster().command(BINARY);
    let mut waiting =
        Process::spawn(command.args(["status", "--wait", "-n", &config.namespace]), folder.path().join("log"));
    eventually("progress names a node", || waiting.log().contains("Progressing: ") && waiting.log().contains("node-"));
    assert!(waiting.exited().is_none());

    kubelet().set_pace(&config.namespace, Pace::default());
    assert!(waiting.wait().success(), "{}", waiting.log());
    assert!(config.condition_is_true("Ready"));
}

#[test]
fn the_table_lists_a_namespace_or_all_and_never_a_manifest() {
    let [one, other] = ["gitops-table-one", "gitops-table-other"].map(|namespace| bare().config(namespace));
    one.set(json!({"resources": [secret("login", "hunter2")]})).wait_for("Ready");
    other.set(json!({"mode": "Observe", "resources": [config_map("a", "1")]})).wait_for("Drifted");
    let status = |flags: &[&str]| bare().cli(&[&["status"], flags].concat(), "");

    let table = status(&["-n", &one.namespace]).success();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|line| line.split_whitespace().take(5).collect()).collect();
    assert_eq!(rows, [["config", "Enforce", "Ready", "1/1", "0"]]);

    let all = status(&["-A", "-o", "json"]);
    let found = |config: &Config| -> Value {
        items(&all.json()["items"]).iter().find(|item| item["namespace"] == *config.namespace).unwrap().clone()
    };
    assert_eq!(found(&one)["state"], "Ready");
    assert_eq!(found(&other)["status"]["summary"]["drifted"], 1);
    assert!(!all.stdout.contains("hunter2"));
}

#[test]
fn colour_is_for_terminals_and_no_color_turns_it_off() {
    let config = bare().config("gitops-colour");
    config.set(json!({"resources": [config_map("a", "1")]})).wait_for("Ready");
    let coloured = |variables: &[&str]| {
        let mut command = config.cluster().command(BINARY);
        command.args(["status", "-n", &config.namespace]).envs(variables.iter().map(|name| (name, "1")));
        run(&mut command, "").success().contains('\u{1b}')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(coloured), [false, true, false]);
}

#[test]
fn a_config_that_is_not_there_is_an_error_that_names_it() {
    let config = bare().config("gitops-not-there");
    for (subcommand, flags) in
        [("status", &[][..]), ("status", &["--wait"]), ("reconcile", &[]), ("pause", &[]), ("resume", &[])]
    {
        let output = cli(&config, subcommand, flags, "");
        assert_eq!(output.code, 2);
        assert_eq!(output.stderr, "error: DesiredConfig config was not found in namespace gitops-not-there\n");
    }
}
