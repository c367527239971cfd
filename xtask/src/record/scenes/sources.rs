//! Scenes for the copies of fetched content. Each has a repository that is named after its namespace.

use serde_json::{Value, json};
use testbed::{Config, Operator, Remotes};

use super::manifests::{config_map, secret};

/// Long enough that a remote is only polled at the start and on request.
const INTERVAL: &str = "1h";

const CONFIG_MAP_TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: created}
data: {key: "{{ .Values.key }}"}
"#;

const GENERATED_SECRET_TEMPLATE: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {key: "{{ randAlphaNum 16 }}"}
"#;

pub fn play(operator: &Operator, remotes: &Remotes) -> Vec<Config> {
    let scenes = [git, secret_git, chart, secret_chart];
    scenes.iter().map(|scene| scene(operator, remotes)).collect()
}

/// Stores two commits as ControllerRevisions, so that the status names the second slot.
fn git(operator: &Operator, remotes: &Remotes) -> Config {
    let config = operator.config("git");
    remotes.commit("git", &[("created.yaml", &config_map("created", "0").to_string())]);
    config.set(git_spec(remotes, "git")).wait_for("Ready");
    remotes.commit("git", &[("created.yaml", &config_map("created", "1").to_string())]);
    config.reconcile().wait_for("Ready");
    config
}

/// Stores a commit as a Secret, because it holds one.
fn secret_git(operator: &Operator, remotes: &Remotes) -> Config {
    let config = operator.config("secret-git");
    let created = config_map("created", "1").to_string();
    remotes.commit("secret-git", &[("created.yaml", &created), ("login.yaml", &secret("1").to_string())]);
    config.set(git_spec(remotes, "secret-git")).wait_for("Ready");
    config
}

/// Stores a rendered chart as a ControllerRevision.
fn chart(operator: &Operator, remotes: &Remotes) -> Config {
    let config = operator.config("chart");
    publish_chart(remotes, "chart", CONFIG_MAP_TEMPLATE);
    config.set(chart_spec(remotes, "chart", json!({"values": {"key": "1"}}))).wait_for("Ready");
    config
}

/// Stores a rendered chart as a Secret. Its values come from a Secret, and it generates a password.
fn secret_chart(operator: &Operator, remotes: &Remotes) -> Config {
    let config = operator.config("secret-chart");
    publish_chart(remotes, "secret-chart", &format!("{CONFIG_MAP_TEMPLATE}---\n{GENERATED_SECRET_TEMPLATE}"));
    config.kubectl(&["create", "secret", "generic", "values", "--from-literal=values.yaml=key: '1'"]);
    let helm = json!({"valuesFrom": [{"secret": {"name": "values"}}]});
    config.set(chart_spec(remotes, "secret-chart", helm)).wait_for("Ready");
    config
}

fn git_spec(remotes: &Remotes, repository: &str) -> Value {
    let git = json!({"url": format!("{}/{repository}.git", remotes.url), "branch": "main"});
    json!({"resourcesFrom": [{"git": git, "interval": INTERVAL}]})
}

fn chart_spec(remotes: &Remotes, repository: &str, helm: Value) -> Value {
    let chart = json!({"repository": format!("{}/{repository}", remotes.url), "name": "web", "version": "1.x"});
    json!({"resourcesFrom": [{"chart": chart, "interval": INTERVAL, "helm": helm}]})
}

fn publish_chart(remotes: &Remotes, repository: &str, template: &str) {
    let files = [("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"), ("templates/all.yaml", template)];
    remotes.publish_chart(repository, &files);
}
