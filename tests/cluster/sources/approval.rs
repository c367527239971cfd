//! A chart whose change waits for an approval.

use serde_json::{Value, json};
use testbed::{Cluster, Config, text};

use super::{REMOTES, builder, git, wait_ready_at};
use crate::approval::{approve, pending};

const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {key: "{{ .Values.tag }} {{ .Release.Revision }} {{ now.UnixNano }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {password: "{{ randAlphaNum 16 }}"}
"#;

fn commit(path: &str, text: &str) -> String {
    REMOTES.commit("approved-chart", &[(path, text)])
}

/// Restarts the operator and pushes a commit that changes nothing. Returns the id of what waits then.
fn pending_after_a_restart(config: &Config, note: &str) -> String {
    config.operator.restart();
    let commit = commit("README.md", note);
    config.wait("the commit is rendered", |status| status["observedSources"][0]["revision"] == commit);
    pending(config, "")
}

#[test]
fn the_bytes_that_were_shown_are_applied_although_a_chart_reads_the_clock() {
    let cluster = Cluster::start();
    let config = builder(&cluster).trust_all().start().config("approved-chart");
    let password = || config.live("v1", "secrets/s")["data"].clone();
    let run = |args: &[&str]| config.operator.cli(&[args, &[&config.name, "-n", &config.namespace]].concat(), "");
    commit("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    commit("chart/templates/all.yaml", TEMPLATE);
    commit("chart/values.yaml", "tag: one");
    config.set(json!({"approval": "Manual", "resourcesFrom": [git("approved-chart", "chart")]}));
    let id = pending(&config, "added");
    assert_eq!(pending_after_a_restart(&config, "1"), id);
    approve(&config, &id).wait_for("Ready");
    let first_password = password();

    commit("chart/values.yaml", "tag: two");
    let id = pending(&config, "changed");
    let shown = run(&["diff"]).stdout;
    assert_eq!(pending_after_a_restart(&config, "2"), id);
    config.operator.kill();
    approve(&config, &id).operator.respawn();
    wait_ready_at(&config, &commit("README.md", "3"));
    let applied: Value = config.live("v1", "configmaps/a")["data"]["key"].clone();
    assert!(text(&applied).starts_with("two 2 ") && shown.contains(text(&applied)), "{applied} {shown}");

    run(&["reconcile", "--regenerate", "Secret/s"]).success();
    let id = pending(&config, "Secret s");
    assert_eq!(password(), first_password);
    approve(&config, &id).wait_for("Ready");
    assert_ne!(password(), first_password);
}
