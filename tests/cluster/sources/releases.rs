//! Small charts beside the real Helm, and the values that they generate.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testbed::{Config, Remotes, eventually, eventually_eq, items, run, text, tool};

use super::{REMOTES, builder, cli, git, operator, wait_ready_at};

/// Every function that the renderer rewrites is called here, in a form whose result does not vary.
const FACTS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: "{{ .Values.tag }} {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  cluster: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.Minor }}"
  apis: "{{ range list "policy/v1" "policy/v1beta1" "apps/v1/Deployment" "GROUP/v1/Widget" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
  found: "{{ (lookup "v1" "Namespace" "" "default").metadata.name }} {{ lookup "v1" "Secret" "default" "none" | len }}"
  listed: "{{ range (lookup "v1" "Service" "default" "").items }}{{ .kind }}/{{ .metadata.name }}{{ end }}"
  maps: "{{ keys .Values.map (dict "c" 3) | sortAlpha }} {{ keys dict | len }} {{ values .Values.map | sortAlpha }} {{ .Values.map | values | len }}"
  random: "{{ 5 | randAlpha | len }} {{ len uuidv4 }} {{ randInt 3 4 | add 1 }} {{ shuffle "aa" }} {{ randBytes 6 | b64dec | len }} {{ randAscii 9 | len }}"
  nested: "{{ tpl .Values.template . }} {{ tpl (print (repeat 40000 " ") .Values.template) . | trim }}"
  clock: "{{ gt now.Year 2000 }} {{ now | dateModify "-1h" | ago | trunc 2 }} {{ dateInZone "2006" 0 "UTC" }} {{ durationRound "3h" }}"
  hashes: "{{ htpasswd "a" "b" | trunc 6 }} {{ encryptAES "key" "text" | decryptAES "key" }}"
  {{- $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }}
  certificate: "{{ (genSignedCertWithKey "a" nil (list "a") 1 $ca (genPrivateKey "ecdsa")).Cert | trunc 16 }}"
"#;

const GENERATED: &str = r#"{{- $ca := genCA "ca" 365 }}
{{- $web := genSignedCert .Values.host nil (list .Values.host) 365 $ca }}
{{- $password := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
stringData:
  ca: {{ $ca.Cert | quote }}
  certificate: {{ $web.Cert | quote }}
  key: {{ $web.Key | quote }}
  url: "db://app:{{ $password }}@{{ .Values.host }}/{{ .Values.tag }}"
  users: {{ htpasswd .Values.user $password | quote }}
  computed: {{ tpl "{{ randAlphaNum 8 | sha256sum }}" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: marks
  annotations: {deployed: "{{ now.UnixNano }}", checksum: "{{ randAlphaNum 8 | sha256sum }}"}
data: {revision: "{{ .Release.Revision }}"}
"#;

fn helm(config: &Config, program: &str, arguments: &[&str]) {
    let mut helm = config.cluster().command(tool(program));
    run(helm.args(arguments).args(["-n", &config.namespace]), "").success();
}

fn follow(config: &Config, repository: &str, values: Value) {
    let mut source = git(repository, "");
    source["helm"] = json!({"releaseName": "app", "values": values});
    config.set(json!({"takeOver": true, "resourcesFrom": [source]})).wait_for("Ready");
}

/// Returns the ConfigMaps' data by their names.
fn config_maps(config: &Config) -> Value {
    let list: Value = serde_json::from_str(&config.kubectl(&["get", "configmaps", "-o", "json"])).unwrap();
    let of_chart = items(&list["items"]).iter().filter(|map| map["metadata"]["name"] != "kube-root-ca.crt");
    of_chart.map(|map| (text(&map["metadata"]["name"]).to_owned(), map["data"].clone())).collect()
}

fn compare_with_helm(program: &str, name: &str) {
    let subchart = [
        ("Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}"),
        ("values.schema.json", r#"{"properties": {"size": {"type": "integer"}}}"#),
        (
            "templates/a/b.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: part}, data: {a: '{{ .Release.Revision }} {{ len uuidv4 }}'} }",
        ),
    ];
    let folder = REMOTES.write(&format!("{name}.git"), &[("charts/.keep", "")]);
    std::fs::copy(REMOTES.publish_chart(name, &subchart), folder.join("charts/part-1.0.0.tgz")).unwrap();
    let group = format!("{name}.example.com");
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]},
    });
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("values.yaml", "{map: {b: 2, a: 1}, template: '{{ randNumeric 4 | len }}'}"),
        ("crds/widget.yaml", &crd.to_string()),
        ("templates/facts.yaml", &FACTS.replace("GROUP", &group)),
        (
            "templates/first.yaml",
            "{{ if .Release.IsInstall }}{apiVersion: v1, kind: ConfigMap, metadata: {name: first} }{{ end }}",
        ),
    ];
    REMOTES.commit(name, &files);

    let helm_folder = tool(program).with_file_name("");
    let path = [helm_folder].into_iter().chain(std::env::split_paths(&Remotes::search_path())).collect::<Vec<_>>();
    let cluster = testbed::Cluster::start();
    let path = std::env::join_paths(path).unwrap().into_string().unwrap();
    let operator = builder(&cluster).env("PATH", &path).trust_all().start();
    let (by_config, by_helm) = (operator.config("by-config"), operator.config("by-helm"));
    let chart = folder.to_str().unwrap();
    for tag in ["a", "b", "c"] {
        follow(&by_config, name, json!({"tag": tag}));
        helm(&by_helm, program, &["upgrade", "--install", "app", chart, "--set", &format!("tag={tag}")]);
        eventually_eq(&format!("the objects at {tag}"), || config_maps(&by_config), config_maps(&by_helm));
        assert_eq!(by_config.status()["revision"].to_string(), text(&config_maps(&by_helm)["part"]["a"])[..1]);
    }
    helm(&by_helm, program, &["rollback", "app", "1"]);
    operator.cli(&["rollback", &by_config.name, "--to", "1", "-n", "by-config"], "").success();
    eventually_eq("the objects after a rollback", || config_maps(&by_config), config_maps(&by_helm));

    let mut source = git(name, "");
    source["helm"] = json!({"values": {"part": {"size": "large"}}});
    by_config.set(json!({"resourcesFrom": [source]})).wait_condition("SourceReady", "False", "size");
    helm(&by_helm, program, &["uninstall", "app"]);
    by_config.delete();
    assert_eq!([config_maps(&by_config), config_maps(&by_helm)], [json!({}), json!({})]);
    cluster.kubectl(&["get", "crd", &format!("widgets.{group}")]);
}

#[test]
fn a_chart_gives_what_helm_4_gives_through_install_upgrade_rollback_and_delete() {
    compare_with_helm("helm", "four");
}

#[test]
fn a_chart_gives_what_helm_3_gives_through_install_upgrade_rollback_and_delete() {
    compare_with_helm("helm@3", "three");
}

fn generated(config: &Config) -> Value {
    let data = config.live("v1", "secrets/generated")["data"].take();
    let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap();
    data.as_object().unwrap().iter().map(|(key, value)| (key.clone(), decode(value))).collect()
}

fn changed_keys(before: &Value, after: &Value) -> Vec<String> {
    before
        .as_object()
        .unwrap()
        .iter()
        .filter(|(key, value)| after[key] != **value)
        .map(|(key, _)| key.clone())
        .collect()
}

fn commit_generated(repository: &str) -> std::path::PathBuf {
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("values.yaml", "{host: old.example, user: app, tag: a}"),
        ("templates/all.yaml", GENERATED),
    ];
    REMOTES.commit(repository, &files);
    REMOTES.root().join(format!("{repository}.git"))
}

/// Each edit changes what depends on it, and nothing else.
fn edit_generated(config: &Config, repository: &str, folder: &Path) {
    let mut values = json!({});
    let first = generated(config);
    for (key, value, expected) in [
        ("tag", "b", &["url"][..]),
        ("user", "other", &["users"]),
        ("host", "new.example", &["ca", "certificate", "key", "url"]),
    ] {
        let before = generated(config);
        values[key] = value.into();
        follow(config, repository, values.clone());
        assert_eq!(changed_keys(&before, &generated(config)), expected, "after an edit of {key}");
        cli(config, &["diff", &config.name, "-f", folder.to_str().unwrap()], "").success();
    }
    let password = |data: &Value| text(&data["url"]).split('@').next().unwrap().to_owned();
    assert_eq!(password(&generated(config)), password(&first));
}

#[test]
fn generated_values_stay_and_what_is_made_of_them_follows_an_edit() {
    let config = operator().config("releases-generated");
    let folder = commit_generated("release-generated");
    follow(&config, "release-generated", json!({}));
    wait_ready_at(&config, &REMOTES.commit("release-generated", &[("README.md", "unrelated")]));
    assert_eq!(config.reconcile().status()["revision"], 1);
    edit_generated(&config, "release-generated", &folder);

    let before = generated(&config);
    cli(&config, &["reconcile", &config.name, "--regenerate"], "").success();
    eventually("every value is renewed", || changed_keys(&before, &generated(&config)).len() == 6);
}

#[test]
fn a_value_that_cannot_be_kept_stalls_through_a_restart_until_it_is_renewed() {
    let operator = builder(&testbed::Cluster::start()).trust_all().start();
    let config = operator.config("stalling");
    let template = "{apiVersion: v1, kind: Secret, metadata: {name: generated}, stringData: {a: '{{ randAlphaNum (int .Values.length) }}', b: '{{ uuidv4 }}'} }";
    REMOTES.commit(
        "stalling",
        &[("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"), ("templates/a.yaml", template)],
    );
    follow(&config, "stalling", json!({"length": 8}));
    let first = generated(&config);
    let mut source = git("stalling", "");
    source["helm"] = json!({"releaseName": "app", "values": {"length": 16}});
    config.set(json!({"resourcesFrom": [source]}));
    assert_eq!(config.wait_condition("Stalled", "True", "Secret/generated .data.a")["reason"], "GeneratedValue");

    REMOTES.set_down("stalling", true);
    operator.restart();
    config.wait_condition("SourceReady", "False", "before that");
    assert_eq!(config.condition("Stalled")["reason"], "GeneratedValue");
    assert_eq!(generated(&config), first);
    REMOTES.set_down("stalling", false);
    operator.cli(&["reconcile", &config.name, "-n", "stalling", "--regenerate", "Secret/generated"], "").success();
    config.wait_for("Ready");
    assert_eq!(text(&generated(&config)["a"]).len(), 16);
}

#[test]
fn a_release_is_taken_over_unchanged_and_its_values_outlast_the_next_revisions() {
    let config = operator().config("releases-taken");
    let folder = commit_generated("release-taken");
    for _ in 0..2 {
        helm(&config, "helm", &["upgrade", "--install", "app", folder.to_str().unwrap()]);
    }
    let marks = || {
        let live = config.live("v1", "configmaps/marks");
        json!([live["metadata"]["annotations"]["deployed"], live["metadata"]["annotations"]["checksum"], live["data"]])
    };
    let before = [generated(&config), marks()];
    follow(&config, "release-taken", json!({}));
    assert_eq!([generated(&config), marks()], before);
    edit_generated(&config, "release-taken", &folder);
    assert_eq!(marks()[2], json!({"revision": "5"}));
}
