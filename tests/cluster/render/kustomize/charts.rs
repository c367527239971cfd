//! `helmCharts`, and folders that are both a chart and a kustomization.

use serde_json::json;
use testbed::items;

use super::{build_directly, names};
use crate::render::{REMOTES, chart_file, config_map, git, run_directly};

const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data:
  seen: "{{ .Chart.Version }} {{ .Release.Namespace }} {{ .Capabilities.KubeVersion }} {{ .Values.a }} {{ .Values.b }}"
"#;

#[test]
fn helm_charts_equal_kustomize_build() {
    let publish = |version: &str| {
        let files = [
            ("Chart.yaml", &*chart_file("web", version)),
            ("values.yaml", "a: default\nb: default"),
            ("values-ha.yaml", "a: ha"),
            ("templates/a.yaml", TEMPLATE),
            ("crds/a.yaml", &config_map("crd")),
        ];
        REMOTES.publish_chart("inflated", &files)
    };
    let [package, ..] = ["1.0.0", "1.1.0", "2.0.0"].map(publish);
    let (repo, registry) = (format!("{}/inflated", REMOTES.url), format!("oci://{}/inflated", REMOTES.registry()));
    run_directly(REMOTES.root(), "helm", &["push", "--plain-http", package.to_str().unwrap(), &registry]);
    let kustomization = json!({
        "namespace": "shop",
        "helmGlobals": {"chartHome": "../charts"},
        "helmCharts": [
            {"name": "web", "repo": repo, "version": "1.x", "releaseName": "range", "includeCRDs": true,
             "valuesFile": "../one.yaml", "additionalValuesFiles": ["two.yaml"], "kubeVersion": "1.29.0"},
            {"name": "web", "repo": repo, "version": "2.0.0", "releaseName": "exact", "namespace": "other",
             "valuesFile": "../charts/web-2.0.0/web/values-ha.yaml", "valuesInline": {"b": "inline"}},
            {"name": "own"},
        ],
    });
    let from_registry = |repo: &str| format!("helmCharts: [{{name: web, repo: '{repo}', releaseName: pulled}}]");
    let files = [
        ("app/kustomization.yaml", &*kustomization.to_string()),
        ("app/two.yaml", "b: two"),
        ("one.yaml", "a: one"),
        ("charts/own/Chart.yaml", &chart_file("own", "0.1.0")),
        ("charts/own/values.yaml", "a: own"),
        ("charts/own/templates/a.yaml", TEMPLATE),
        ("oci/kustomization.yaml", &from_registry(&registry)),
    ];
    REMOTES.commit("inflating", &files);
    let rendered = git("inflating").path("app").render().unwrap();
    let expected = build_directly(&REMOTES.root().join("inflating.git"), "app");
    assert_eq!(rendered["files"][0]["text"], expected);
    assert!(expected.contains("1.1.0 shop v1.29.0 one two") && expected.contains("ha inline"), "{expected}");
    let versions: Vec<_> = items(&rendered["remotes"]).iter().map(|remote| &remote["revision"]["name"]).collect();
    assert_eq!(versions, ["1.1.0", "2.0.0"]);

    let prefixes = [&*REMOTES.url, &format!("http://{}", REMOTES.registry())];
    assert_eq!(names(&git("inflating").path("oci").allow_only(&prefixes).text()), "pulled");
}

#[test]
fn a_chart_that_would_change_a_password_or_fails_is_refused() {
    let template = format!("{}data: {{a: '{{{{ .Values.a | default (randAlphaNum 20) }}}}'}}", config_map("login"));
    let with = |fields: &str| format!("helmGlobals: {{chartHome: ..}}\nhelmCharts: [{{name: web, {fields}}}]");
    let files = [
        ("web/Chart.yaml", &*chart_file("web", "1.0.0")),
        ("web/values.yaml", "{}"),
        ("web/templates/a.yaml", &template),
        ("web/kustomization.yaml", "configMapGenerator: [{name: other, options: {disableNameSuffixHash: true}}]"),
        ("random/kustomization.yaml", &with("")),
        ("fixed/kustomization.yaml", &with("valuesInline: {a: b}")),
        ("flag/kustomization.yaml", &with("releaseName: --debug")),
        ("failing/kustomization.yaml", &with("releaseName: Not_Valid")),
    ];
    REMOTES.commit("drawing", &files);
    git("drawing").path("random").fails("gives another ConfigMap login each time");
    git("drawing").path("flag").fails("must not start with -");
    git("drawing").path("failing").fails("invalid release name");
    assert_eq!(names(&git("drawing").path("fixed").text()), "login");

    let mut both = git("drawing").path("web");
    assert_eq!(names(&both.text()), "other");
    both.request["options"]["prefers_helm"] = json!(true);
    assert_eq!(names(&both.text()), "login");
}
