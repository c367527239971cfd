//! The newest content displaces the last good content only once it can be applied.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use testbed::{Config, WAIT_TIMEOUT, wait_until};

use super::fixtures::{child, config_with_own_operator, request_count};
use super::{REMOTES, commit, git, operator, prefix, value, wait_ready_at};
use crate::lifecycle::fixtures::Steps;
use crate::objects::config_map;
use crate::person;

#[test]
fn a_refused_commit_leaves_the_last_good_content_guarded_also_after_a_restart() {
    let config = config_with_own_operator("last-good-refused");
    commit("refused", &[("a", "1"), ("b", "1")]);
    config.set(json!({"resourcesFrom": [git("refused", "")]})).wait_for("Ready");
    let assert_guarded = || {
        person::edit(&config, "a", "by hand");
        config.expect("the edit is put back", || value(&config, "a") == "1");
        assert!(config.has("b") && config.status()["revision"] == 1, "{}", config.describe());
    };

    REMOTES.git("refused", &["rm", "b.yaml"]);
    let changed = config_map("a", "2").to_string();
    for (manifest, why) in [(config_map("", "1"), "name"), (child(&config.name, json!({})), "lists itself")] {
        REMOTES.commit("refused", &[("a.yaml", &changed), ("refused.yaml", &manifest.to_string())]);
        config.wait_condition("Stalled", "True", why);
        assert_guarded();
        config.operator.restart();
        assert_guarded();
        config.wait_condition("Stalled", "True", why);
    }

    REMOTES.set_down("refused", true);
    config.wait_condition("SourceReady", "False", "503");
    assert!(config.condition_is_true("Stalled"), "an outage mends no commit\n{}", config.describe());
    REMOTES.set_down("refused", false);

    REMOTES.git("refused", &["rm", "refused.yaml"]);
    assert_eq!(wait_ready_at(&config, &REMOTES.commit("refused", &[]))["revision"], 2);
    config.wait_gone("b");
    assert_eq!(value(&config, "a"), "2");
}

#[test]
fn a_render_is_applied_although_a_newer_commit_is_known_before_each_one_ends() {
    let [config, neighbour] = ["config", "neighbour"].map(|name| Config::new(operator(), "last-good-slow", name));
    REMOTES.publish_chart("slow-charts", &[("Chart.yaml", "{apiVersion: v2, name: library, version: 1.0.0}")]);
    let library = json!({"name": "library", "version": "1.0.0", "repository": format!("{}slow-charts", prefix())});
    let chart = json!({"apiVersion": "v2", "name": "web", "version": "1.0.0", "dependencies": [library]});
    let commit_value = |value: &str| {
        REMOTES.commit("stream", &[("chart/templates/a.yaml", &config_map("a", value).to_string())]);
    };
    REMOTES.commit("stream", &[("chart/Chart.yaml", &chart.to_string())]);
    commit("stream", &[("plain/b", "1")]);
    commit_value("first");
    neighbour.set(json!({"resourcesFrom": [git("stream", "plain")]})).wait_for("Ready");
    config.set(json!({"resourcesFrom": [git("stream", "chart")]})).wait_for("Ready");

    // Each render asks for the dependency, and gets it only once the neighbour has applied a further commit.
    let is_streaming = Arc::new(AtomicBool::new(true));
    let shared = is_streaming.clone();
    REMOTES.route(move |request| {
        if request.path == "/slow-charts/index.yaml" && shared.load(Ordering::SeqCst) {
            let number = request_count("slow-charts").to_string();
            commit("stream", &[("plain/b", &number), ("chart/templates/a", &number)]);
            wait_until(WAIT_TIMEOUT, || value(&neighbour, "b") == number);
        }
        None
    });
    commit_value("second");
    config.expect("a render is applied", || value(&config, "a") != "first");
    is_streaming.store(false, Ordering::SeqCst);
    assert_ne!(value(&config, "b"), "1", "no commit came during the render");
}

#[test]
fn delete_hooks_come_from_the_last_good_content_after_a_restart_while_the_remote_is_down() {
    let config = config_with_own_operator("last-good-delete-hooks");
    commit("delete-hooks", &[("a", "1")]);
    config.set(json!({"resourcesFrom": [git("delete-hooks", "")]})).wait_for("Ready");
    let mut hook = config_map("wiped", "1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "post-delete"});
    let status = wait_ready_at(&config, &REMOTES.commit("delete-hooks", &[("hook.yaml", &hook.to_string())]));
    assert_eq!(status["revision"], 1, "a delete hook makes no revision");

    config.operator.kill();
    REMOTES.set_down("delete-hooks", true);
    config.cluster().delete(&config.path()).success();
    config.operator.restart();
    config.expect("the config is gone", || config.object().is_null());
    assert!(config.has("wiped") && !config.has("a"));
}
