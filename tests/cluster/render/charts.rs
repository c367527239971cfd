//! Charts, against what Helm gives by hand.

use serde_json::json;
use testbed::text;

use super::{CANARY, REMOTES, chart, chart_file, config_map, git, link, requests_under, run_directly};

const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-{{ .Chart.Name }}", namespace: "{{ .Release.Namespace }}"}
data:
  chart: "{{ .Chart.Version }} {{ .Values.a }} {{ .Values.b }} {{ .Files.Get "notes.md" }}"
  cluster: '{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}'
"#;

fn publish(repository: &str, name: &str, version: &str) -> std::path::PathBuf {
    let chart_yaml = chart_file(name, version);
    let files = [
        ("Chart.yaml", &*chart_yaml),
        ("templates/a.yaml", TEMPLATE),
        ("crds/a.yaml", &config_map(name)),
        ("notes.md", "n"),
    ];
    REMOTES.publish_chart(repository, &files)
}

#[test]
fn a_chart_from_a_repository_equals_helm_template() {
    let [_, package, ..] = ["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1"].map(|version| publish("stable", "web", version));
    let (repository, values) = (format!("{}/stable", REMOTES.url), ["a: 1\nb: 1", "b: 2"]);
    let release = json!({
        "name": "shop", "namespace": "prod", "values": values, "has_secret_values": false,
        "kube_version": "v1.31.4", "api_versions": ["example.com/v1", "example.com/v1/Widget"],
    });
    let rendered = chart(&repository, Some("1.x")).with("/release", release).render().unwrap();
    let flags = "--include-crds -n prod --set a=1,b=2 --kube-version v1.31.4 -a example.com/v1/Widget";
    let arguments: Vec<_> =
        ["template", "shop", package.to_str().unwrap()].into_iter().chain(flags.split(' ')).collect();
    assert_eq!(text(&rendered["files"][0]["text"]), run_directly(REMOTES.root(), "helm", &arguments));
    assert!(rendered["varies"] == false);
    assert_eq!(chart(&repository, None).revision(), "2.0.0");
    chart(&repository, Some("4.x")).fails("has no version 4.x of the chart web");
    chart(&repository, None).with("/remote/location/Chart/name", json!("db")).fails("has no chart db");
    chart(&repository, None).with("/release/name", json!("--debug")).fails("release name");
    REMOTES.write("stable", &[("web-2.0.0.tgz", "swapped")]);
    chart(&repository, Some("2.0.0")).fails("but the index says");
}

#[test]
fn dependencies_come_as_helm_dependency_build_brings_them() {
    publish("parts", "db", "1.0.0");
    let chart_yaml = chart_file("web", "1.0.0")
        + &format!(
            "dependencies:\n- {{name: db, version: 1.x, repository: '{0}/parts'}}\n\
             - {{name: db, version: 1.x, repository: '{0}/parts', alias: cache}}\n\
             - {{name: lib, version: 1.0.0, repository: 'file://../lib'}}\n\
             - {{name: kept, version: 1.0.0, repository: '{0}/unasked'}}",
            REMOTES.url
        );
    let (lib, kept) = (chart_file("lib", "1.0.0"), chart_file("kept", "1.0.0"));
    let unvendored = chart_yaml.rsplit_once('\n').unwrap().0;
    let files = [
        ("web/Chart.yaml", unvendored),
        ("web/.helmignore", "*.md\ntools/"),
        ("web/templates/.keep", ""),
        ("common", TEMPLATE),
    ];
    let folder = REMOTES.write("umbrella.git", &files);
    REMOTES
        .write("umbrella.git", &[("lib/Chart.yaml", &lib), ("lib/templates/a.yaml", TEMPLATE), ("lib/notes.md", "n")]);
    link(&folder, "web/templates/a.yaml", "../../common");
    link(&REMOTES.write("umbrella.git/web/tools", &[]), "python", "/nowhere");
    run_directly(&folder, "helm", &["dependency", "update", "web"]);
    let vendored = [("web/Chart.yaml", &*chart_yaml), ("web/charts/any/Chart.yaml", &kept), (".gitignore", "*.tgz")];
    REMOTES.commit("umbrella", &vendored);
    publish("parts", "db", "1.1.0");
    let expected = run_directly(&folder, "helm", &["template", "shop", "web", "--include-crds", "-n", "prod"]);
    assert!(expected.contains("shop-cache") && expected.contains("shop-lib"));
    assert_eq!(git("umbrella").path("web").with("/release/namespace", json!("prod")).text(), expected);
    assert!(requests_under("/unasked").is_empty());
}

#[test]
fn an_offline_render_says_that_it_varies() {
    let files = [("a.yaml", &*config_map("a")), ("web/Chart.yaml", &chart_file("web", "1.0.0"))];
    REMOTES.write("random.git", &[("web/templates/a.yaml", &config_map("a{{ randAlpha 20 }}"))]);
    REMOTES.commit("random", &files);
    assert_eq!(git("random").render().unwrap()["varies"], true);
}

#[test]
fn a_failing_template_is_named_with_its_line_and_without_secret_values() {
    let template = "# one\n{{ if .Values.a }}{{ fail .Values.a }}{{ end }}\n{{ .Values.b.c }}";
    REMOTES.commit("failing", &[("Chart.yaml", &chart_file("web", "1.0.0")), ("templates/a.yaml", template)]);
    let with = |values: &str| git("failing").with("/release/values", json!([values]));
    with("a: give a host").fails("web/templates/a.yaml:2:21): give a host");
    let secret = |values: &str| with(values).with("/release/has_secret_values", json!(true));
    secret(&format!("a: {CANARY}")).fails("web/templates/a.yaml:2:21");
    secret(&format!("c: {CANARY}")).fails("web/templates/a.yaml:3:10: nil pointer");
    secret(&format!("a: *{CANARY}")).fails("failed to parse");
    assert_eq!(secret("b: {c: ''}").render().unwrap()["files"][0]["is_secret"], true);
}

#[test]
fn a_schemas_remote_documents_are_fetched_and_only_a_needed_one_must_exist() {
    let port = json!({"definitions": {"port": {"$ref": "parts/number.json"}}}).to_string();
    REMOTES.write("refs", &[("port.json", &port), ("parts/number.json", r#"{"type": "integer"}"#)]);
    let schema = |file: &str| {
        json!({"properties": {"port": {"$ref": format!("{}/refs/{file}#/definitions/port", REMOTES.url)}}}).to_string()
    };
    let chart_yaml = chart_file("web", "1.0.0") + "dependencies: [{name: db, version: 1.0.0, condition: withDb}]";
    let files = [
        ("Chart.yaml", &*chart_yaml),
        ("values.yaml", "withDb: false"),
        ("values.schema.json", &schema("port.json")),
        ("templates/a.yaml", &config_map("a")),
        ("charts/db/Chart.yaml", &chart_file("db", "1.0.0")),
        ("charts/db/values.schema.json", &schema("gone.json")),
    ];
    REMOTES.commit("referring", &files);
    let with = |values: &str| git("referring").with("/release/values", json!([values]));
    assert!(with("port: 80").text().contains("ConfigMap"));
    with("port: http").fails("integer");
    with("withDb: true").fails("gone.json");
}
