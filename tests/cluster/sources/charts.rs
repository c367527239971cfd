//! Charts: values, generated fields and hooks.

use serde_json::{Value, json};
use testbed::{Config, eventually, eventually_eq, text};

use super::{REMOTES, cli, operator, prefix, value, wait_ready_at};

const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data: {key: "{{ required "greeting is required" .Values.greeting }} from {{ .Chart.Version }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: "{{ randAlphaNum 16 }}"}
"#;

fn publish(repository: &str, version: &str) {
    let chart = format!("{{apiVersion: v2, name: web, version: {version}}}");
    REMOTES.publish_chart(repository, &[("Chart.yaml", &chart), ("templates/all.yaml", TEMPLATE)]);
}

fn follow(config: &Config, repository: &str, helm: Value) {
    let chart = json!({"repository": format!("{}{repository}", prefix()), "name": "web", "version": "1.x"});
    config.set(json!({"resourcesFrom": [{"chart": chart, "interval": "1s", "helm": helm}]}));
}

fn password(config: &Config) -> Value {
    config.live("v1", "secrets/login")["data"]["password"].take()
}

#[test]
fn a_generated_password_is_the_live_one_through_upgrades_until_it_is_renewed() {
    let config = operator().config("sources-generated");
    config.kubectl(&["create", "secret", "generic", "login", "--from-literal=password=from-helm"]);
    let first = password(&config);
    publish("generated", "1.0.0");
    follow(&config, "generated", json!({"releaseName": "web", "values": {"greeting": "hello"}}));
    wait_ready_at(&config, "1.0.0");
    assert!(text(&config.entry("Secret", "login")["message"]).contains(".data.password"));
    publish("generated", "2.0.0");
    publish("generated", "1.1.0");
    wait_ready_at(&config, "1.1.0");
    assert_eq!([value(&config, "web"), password(&config)], [json!("hello from 1.1.0"), first.clone()]);

    config.kubectl(&["delete", "secret", "login"]);
    eventually_eq("the password of the new Secret", || password(&config), first.clone());
    cli(&config, &["diff", &config.name], "").success();
    cli(&config, &["reconcile", &config.name, "--regenerate"], "").success();
    eventually("the password is renewed", || password(&config) != first);
    let second = password(&config);
    assert_eq!(password(config.reconcile()), second);
}

#[test]
fn values_from_a_secret_are_followed_and_never_shown() {
    let config = operator().config("sources-values");
    let give = |values: &str| {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "values"}, "stringData": {"v": values}});
        config.try_kubectl(&["apply", "-f", "-"], &secret.to_string()).success();
    };
    publish("values", "1.0.0");
    give("{}");
    follow(&config, "values", json!({"releaseName": "web", "valuesFrom": [{"secret": {"name": "values"}}]}));
    let failure = config.wait_condition("SourceReady", "False", "templates/all.yaml:5");
    assert!(text(&failure["message"]).contains("greeting is required"), "{failure}");
    give("greeting: canary-5512");
    config.wait_for("Ready");
    give("greeting: canary-5512-b");
    cli(&config, &["status", &config.name, "--wait"], "").success();
    assert_eq!(value(&config, "web"), "canary-5512-b from 1.0.0");

    config.set(json!({"mode": "Apply"})).wait_for("Ready");
    config.kubectl(&["patch", "configmap", "web", "-p", r#"{"data": {"key": "edited"}}"#]);
    config.wait_for("Drifted");
    let diff = cli(&config, &["diff", &config.name], "");
    assert_eq!(diff.code, 1, "{diff:?}");
    let copies = config.kubectl(&["get", "controllerrevisions", "-o", "name"]);
    let said = format!("{diff:?} {} {:?} {}", config.status(), config.events(), config.operator.log());
    assert!(!said.contains("canary-5512") && copies.is_empty(), "{copies}{said}");
}

#[test]
fn values_that_break_the_schema_are_refused_and_a_secret_one_is_not_quoted() {
    let config = operator().config("sources-schema");
    let schema = json!({"properties": {"greeting": {"pattern": "^hello"}, "port": {"type": "integer"}}}).to_string();
    let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
    let files = [("Chart.yaml", chart), ("values.schema.json", &schema), ("templates/all.yaml", TEMPLATE)];
    REMOTES.publish_chart("schema", &files);
    follow(&config, "schema", json!({"releaseName": "web", "values": {"greeting": "hello", "port": "http"}}));
    config.wait_condition("SourceReady", "False", "integer");

    let with_secret = |name: &str, greeting: &str| {
        config.kubectl(&["create", "secret", "generic", name, &format!("--from-literal=v=greeting: {greeting}")]);
        follow(
            &config,
            "schema",
            json!({"releaseName": "web", "values": {}, "valuesFrom": [{"secret": {"name": name}}]}),
        );
    };
    with_secret("bad", "canary-7741");
    let failure = config.wait_condition("SourceReady", "False", "Helm cannot render");
    assert!(!failure.to_string().contains("canary-7741") && !failure.to_string().contains("integer"), "{failure}");
    with_secret("good", "hello there");
    config.wait_for("Ready");
    assert_eq!(value(&config, "web"), "hello there from 1.0.0");
}

#[test]
fn a_chart_in_git_runs_its_hook_once_for_each_change_although_its_name_is_random() {
    let config = operator().config("sources-hook");
    let hook = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: migrate-{{ randAlpha 5 | lower }}\n  \
        annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}\n";
    let chart = [
        ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("web/values.yaml", "greeting: hello"),
        ("web/templates/all.yaml", TEMPLATE),
        ("web/templates/hook.yaml", hook),
    ];
    let first = REMOTES.commit("hook", &chart);
    config.set(json!({"resourcesFrom": [super::git("hook", "web")]}));
    let runs = || config.kubectl(&["get", "cm", "-o", r"jsonpath={..annotations.desiredconfig\.dev/hook-run}"]);
    wait_ready_at(&config, &first);
    wait_ready_at(&config, &REMOTES.commit("hook", &[("README.md", "text")]));
    assert!(runs().starts_with("1/pre-install/"), "{}", runs());
    wait_ready_at(&config, &REMOTES.commit("hook", &[("web/values.yaml", "greeting: bye")]));
    assert!(runs().starts_with("2/pre-upgrade/"), "{}", runs());
}

#[test]
fn a_null_in_the_values_counts_after_each_client_side_apply() {
    let config = operator().config("sources-null");
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {key: '{{ .Values.a }}+{{ .Values.b }}'}}";
    let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
    let files = [("Chart.yaml", chart), ("values.yaml", "{a: a, b: b}"), ("templates/all.yaml", template)];
    REMOTES.publish_chart("nulls", &files);
    for (values, expected) in [(json!({"a": null}), "+b"), (json!({"b": null}), "a+"), (json!({}), "a+b")] {
        let source =
            json!({"chart": {"repository": format!("{}nulls", prefix()), "name": "web"}, "helm": {"values": values}});
        let whole = super::fixtures::child("config", json!({"resourcesFrom": [source]}));
        config.try_kubectl(&["apply", "-f", "-"], &whole.to_string()).success();
        config.operator.cli(&["status", "config", "-n", &config.namespace, "--wait", "--timeout", "30s"], "").success();
        assert_eq!(config.live("v1", "configmaps/web")["data"]["key"], expected);
    }
}
