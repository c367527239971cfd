//! A chart's values from files and keys, its post-render, and the further remotes that a source follows.

use serde_json::{Value, json};
use testbed::{AgeKey, Config, eventually, eventually_eq, items, run, text, tool};

use super::{REMOTES, cli, git, operator, prefix, value, wait_ready_at};

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";
const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  key: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}"
  password: {{ .Values.db.password | quote }}
"#;

fn commit_chart(repository: &str, more: &[(&str, &str)]) -> String {
    let chart = [("web/Chart.yaml", CHART), ("web/values.yaml", "db: {}"), ("web/templates/a.yaml", TEMPLATE)];
    REMOTES.commit(repository, &[&chart, more].concat())
}

fn follow<'a>(config: &'a Config, repository: &str, more: Value) -> &'a Config {
    let mut source = git(repository, "web");
    source.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    config.set(json!({"takeOver": true, "resourcesFrom": [source]}))
}

fn give_secret(config: &Config, name: &str, entries: Value) {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": entries});
    config.try_kubectl(&["apply", "-f", "-"], &secret.to_string()).success();
}

#[test]
fn values_come_in_order_and_their_repository_is_followed_through_an_outage() {
    let config = operator().config("values-order");
    commit_chart(
        "ordered",
        &[("web/prod.yaml", "\u{feff}a: chart\r\nb: chart\r\n"), ("all.yaml", "{a: root, c: root}")],
    );
    let first = REMOTES.commit("ordered-values", &[("web.yaml", "b: other")]);
    let password = r"a,{b}\c: 12345678";
    give_secret(&config, "db", json!({"password": format!("{password}\n")}));
    let other = json!({"url": format!("{}ordered-values.git", prefix())});
    let from = json!([
        {"file": "/all.yaml"},
        {"file": "prod.yaml"},
        {"git": other, "file": "web.yaml"},
        {"git": other, "file": "later.yaml", "optional": true},
        {"secret": {"name": "db", "key": "password"}, "targetPath": "db.password"},
    ]);
    follow(&config, "ordered", json!({"helm": {"valuesFrom": from, "values": {"c": "inline"}}})).wait_for("Ready");
    assert_eq!(config.live("v1", "configmaps/web")["data"], json!({"key": "chart other inline", "password": password}));
    assert!(items(&config.status()["observedSources"]).iter().any(|source| source["revision"] == first));

    REMOTES.set_down("ordered-values", true);
    config.wait_condition("SourceReady", "False", "ordered-values");
    assert_eq!(value(&config, "web"), "chart other inline");
    REMOTES.git("ordered-values", &["rm", "web.yaml"]);
    let broken = REMOTES.commit("ordered-values", &[]);
    REMOTES.set_down("ordered-values", false);
    let failure = config.wait_condition("SourceReady", "False", "valuesFrom[2]: the file web.yaml was not found");
    assert!(text(&failure["message"]).contains(&broken), "{failure}");
    REMOTES.commit("ordered-values", &[("web.yaml", ""), ("later.yaml", "b: later")]);
    eventually_eq("the value", || value(&config, "web"), json!("chart later inline"));
}

#[test]
fn an_encrypted_value_is_hidden_also_where_a_patch_copies_it() {
    let config = operator().config("values-hidden");
    let key = AgeKey::generate();
    give_secret(&config, "age", json!({"a.agekey": key.text}));
    commit_chart("hidden", &[("web/secret.yaml", &key.encrypt("a.yaml", "db: {password: canary-7731}"))]);
    let with_patch = |operation: Value| {
        let patch = json!([operation]).to_string();
        json!({
            "decryption": {"secretRef": {"name": "age"}},
            "helm": {"valuesFrom": [{"file": "secret.yaml"}], "values": {"a": "shown"}},
            "kustomize": {"namePrefix": "p-", "patches": [{"target": {"kind": "ConfigMap"}, "patch": patch}]},
        })
    };
    let copy = json!({"op": "copy", "from": "/data/password", "path": "/data/copy"});
    follow(&config, "hidden", with_patch(copy)).set(json!({"mode": "Apply"})).wait_for("Ready");
    assert_eq!(config.live("v1", "configmaps/p-web")["data"]["copy"], "canary-7731");
    config.kubectl(&["patch", "configmap", "p-web", "-p", r#"{"data": {"key": "x", "copy": "y", "password": "z"}}"#]);
    config.wait_for("Drifted");
    let diff = format!("{:?}", cli(&config, &["diff", &config.name], ""));
    let failing = json!({"op": "remove", "path": "/data/none"});
    follow(&config, "hidden", with_patch(failing)).wait_condition("SourceReady", "False", "/data/none");
    let said = format!("{diff} {} {:?} {}", config.status(), config.events(), config.operator.log());
    assert!(diff.contains("shown") && !said.contains("canary-7731"), "{said}");
}

#[test]
fn a_post_rendered_release_is_taken_over_unchanged_and_an_edit_of_the_patch_keeps_its_passwords() {
    let config = operator().config("values-patched");
    let template = r#"{{ range list "a" "b" }}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ . }} }, stringData: {password: "{{ randAlphaNum 16 }}"} }
{{ end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {key: "{{ .Release.Revision }}"} }
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade} } }
"#;
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.patched.example.com"},
        "spec": {"group": "patched.example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]},
    });
    commit_chart("patched", &[("web/templates/a.yaml", template), ("web/crds/a.yaml", &crd.to_string())]);
    let mut helm = config.cluster().command(tool("helm"));
    let folder = REMOTES.root().join("patched.git/web");
    run(helm.args(["install", &config.name, "-n", &config.namespace]).arg(folder), "").success();
    let passwords = |prefix: &str| {
        ["a", "b"].map(|name| config.live("v1", &format!("secrets/{prefix}{name}"))["data"]["password"].take())
    };
    let first = passwords("");

    // Helm's records have no CRDs, so this patch leaves the release as it is.
    let patch = json!([{"op": "add", "path": "/metadata/annotations", "value": {"patched": "yes"}}]).to_string();
    let patches = json!([{"target": {"kind": "CustomResourceDefinition"}, "patch": patch}]);
    follow(&config, "patched", json!({"kustomize": {"patches": patches}})).wait_for("Ready");
    assert_eq!((value(&config, "web"), passwords("")), (json!("1"), first.clone()));
    let annotations = config.kubectl(&["get", "crd", "widgets.patched.example.com", "-o", "jsonpath={..annotations}"]);
    assert!(annotations.contains("patched"), "{annotations}");

    follow(&config, "patched", json!({"kustomize": {"patches": patches, "namePrefix": "p-"}})).wait_for("Ready");
    assert_eq!((value(&config, "p-web"), passwords("p-")), (json!("2"), first));
    config.kubectl(&["get", "configmap", "p-hook"]);
}

#[test]
fn a_remote_base_is_followed_and_its_outage_is_the_sources() {
    let config = operator().config("values-base");
    REMOTES.write("followed-base.git", &[("kustomization.yaml", "resources: [a.yaml]")]);
    super::commit("followed-base", &[("a", "1")]);
    let overlay = format!("resources: ['{}followed-base.git?ref=main']", prefix());
    let commit = REMOTES.commit("overlay", &[("web/kustomization.yaml", &overlay)]);
    wait_ready_at(follow(&config, "overlay", json!({})), &commit);
    REMOTES.set_down("followed-base", true);
    config.wait_condition("SourceReady", "False", "followed-base");
    super::commit("followed-base", &[("a", "2")]);
    REMOTES.set_down("followed-base", false);
    eventually_eq("the value", || value(&config, "a"), json!("2"));
}

#[test]
fn a_dependency_that_was_missing_is_asked_for_again() {
    let config = operator().config("values-late");
    let package = REMOTES.publish_chart("late", &[("Chart.yaml", &CHART.replace("web", "db"))]);
    std::fs::rename(&package, package.with_extension("away")).unwrap();
    let dependency = json!({"name": "db", "version": "1.0.0", "repository": format!("{}late", prefix())});
    let chart = json!({"apiVersion": "v2", "name": "web", "version": "1.0.0", "dependencies": [dependency]});
    let commit = commit_chart("waiting", &[("web/Chart.yaml", &chart.to_string())]);
    follow(&config, "waiting", json!({})).wait_condition("SourceReady", "False", &format!("at commit {commit}"));
    std::fs::rename(package.with_extension("away"), &package).unwrap();
    eventually("the source is ready", || config.condition("SourceReady")["status"] == "True");
}
