//! What a chart may look up, and what comes of it.

use serde_json::{Value, json};
use testbed::{Config, eventually, eventually_eq};

use super::{REMOTES, cli, git, operator, value};
use crate::lifecycle::fixtures::grant;

const CANARY: &str = "canary-90417";

/// Commits a chart with the ConfigMap `found`, and returns a source that is polled too seldom to matter.
fn chart(repository: &str, expression: &str) -> Value {
    let template = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: found}}\ndata:\n  plain: shown\n  key: '{expression}'"
    );
    let files = [("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"), ("templates/a.yaml", &template)];
    REMOTES.commit(repository, &files);
    let mut source = git(repository, "");
    source["interval"] = "1h".into();
    source
}

fn give_secret(config: &Config, password: &str) {
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}, "stringData": {"p": password}});
    config.try_kubectl(&["apply", "-f", "-"], &secret.to_string()).success();
}

#[test]
fn a_change_of_what_was_looked_up_is_applied_and_only_a_secret_is_hidden() {
    let (config, other) = (operator().config("lookups-follow"), operator().config("lookups-follow-other"));
    give_secret(&other, "first");
    let expression = r#"{{ (lookup "v1" "Secret" "lookups-follow-other" "given").data.p | b64dec }} {{ range (lookup "v1" "Service" "lookups-follow-other" "").items }}{{ .metadata.name }}{{ end }}"#;
    config.set(json!({"resourcesFrom": [chart("lookups-follow", expression)]})).wait_for("Ready");
    give_secret(&other, CANARY);
    eventually_eq("the value", || value(&config, "found"), json!(format!("{CANARY} ")));
    other.kubectl(&["create", "service", "clusterip", "web", "--tcp=80"]);
    eventually_eq("the value", || value(&config, "found"), json!(format!("{CANARY} web")));

    config.wait_for("Ready");
    config.kubectl(&["patch", "configmap", "found", "-p", r#"{"data": {"key": "a", "plain": "by-hand"}}"#]);
    eventually("the edit is reported", || config.status()["corrections"].to_string().contains("by-hand"));
    let copies = config.kubectl(&["get", "controllerrevisions", "-o", "name"]);
    let said = format!("{} {:?} {}", config.status(), config.events(), config.operator.log());
    assert!(!said.contains(CANARY) && copies.is_empty(), "{copies}{said}");
}

#[test]
fn a_lookup_beyond_the_identitys_rights_stalls_and_rights_names_what_it_needs() {
    let (config, other) = (operator().config("lookups-rights"), operator().config("lookups-rights-other"));
    grant(&config, &config.namespace, &["get", "create", "patch", "delete"]);
    give_secret(&config, CANARY);
    give_secret(&other, CANARY);
    config
        .set(json!({"serviceAccountName": "deployer", "resourcesFrom": [chart("lookups-rights", "a")]}))
        .wait_for("Ready");
    for (number, (arguments, right)) in [
        (r#""v1" "Secret" "lookups-rights" "given""#, "get resource \"secrets\""),
        (r#""v1" "ConfigMap" "lookups-rights-other" "any""#, "lookups-rights-other"),
        (r#""v1" "ConfigMap" "lookups-rights" """#, "list resource \"configmaps\""),
        (r#""v1" "Node" "" """#, "list resource \"nodes\""),
    ]
    .into_iter()
    .enumerate()
    {
        let source = chart(&format!("lookups-rights-{number}"), &format!("{{{{ lookup {arguments} | len }}}}"));
        config.set(json!({"serviceAccountName": "deployer", "resourcesFrom": [source]}));
        assert_eq!(config.wait_condition("Stalled", "True", right)["reason"], "Forbidden");
        assert_eq!(value(&config, "found"), "a");
    }
    let prefix = super::prefix();
    let roles = cli(&config, &["rights", &config.name, "--allow-source", &prefix], "").success();
    config.cluster().apply(roles);
    eventually("the rights suffice", || config.reconcile().condition_is_true("Ready"));
}

#[test]
fn a_pull_requests_chart_gets_only_what_the_configs_identity_may_read() {
    let config = operator().config("lookups-pull");
    grant(&config, &config.namespace, &["get", "create", "patch", "delete"]);
    give_secret(&config, CANARY);
    config
        .set(json!({"serviceAccountName": "deployer", "resourcesFrom": [chart("lookups-pull", "a")]}))
        .wait_for("Ready");
    let reads_secret = r#"{{ (lookup "v1" "Secret" "lookups-pull" "given").data.p | b64dec }}"#;
    let proposed = chart("lookups-pull-request", reads_secret);
    let folder = REMOTES.root().join("lookups-pull-request.git");
    // The pull request may also take the config's ServiceAccount away.
    let edited = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig",
        "metadata": {"name": config.name}, "spec": {"resourcesFrom": [proposed]}});
    for output in [
        cli(&config, &["diff", &config.name, "-f", folder.to_str().unwrap()], ""),
        cli(&config, &["diff", "-f", "-", "--allow-source", &super::prefix()], &edited.to_string()),
    ] {
        let said = format!("{output:?}");
        assert!(output.code == 2 && said.contains("only if deployer may read it") && !said.contains(CANARY), "{said}");
    }
}

#[test]
fn an_error_is_hidden_only_if_it_depends_on_a_secret() {
    let config = operator().config("lookups-errors");
    give_secret(&config, CANARY);
    let password = r#"{{ $password := (lookup "v1" "Secret" "lookups-errors" "given").data.p | b64dec }}"#;
    for (repository, failure, words) in
        [("errors-plain", r#""give a host""#, "give a host"), ("errors-secret", "$password", "is hidden")]
    {
        config.set(json!({"resourcesFrom": [chart(repository, &format!("{password}{{{{ fail {failure} }}}}"))]}));
        assert!(!config.wait_condition("Stalled", "True", words).to_string().contains("anary"));
    }
}

#[test]
fn a_template_that_looks_up_without_end_is_refused() {
    let config = operator().config("lookups-endless");
    let expression = r#"{{ range until 1000000 }}{{ $_ := lookup "v1" "ConfigMap" "default" (toString .) }}{{ end }}"#;
    config.set(json!({"resourcesFrom": [chart("lookups-endless", expression)]}));
    config.wait_condition("Stalled", "True", "more than 200 different");
}
