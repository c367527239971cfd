mod documents;

use serde_json::{Value, json};

use super::*;
use crate::api::Spec;

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "theirs"}, "spec": spec})
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn source(kind: &str, spec: Value) -> Value {
    object("source.toolkit.fluxcd.io/v1", kind, "repo", spec)
}

fn kustomization(name: &str, more: Value) -> Value {
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": "repo"}, "path": name, "prune": true});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, with(spec, more))
}

fn release(name: &str, more: Value) -> Value {
    let spec = json!({"chart": {"spec": {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "repo"}}}});
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, with(spec, more))
}

fn application(source: Value, more: Value) -> Value {
    let source = with(json!({"repoURL": "https://example.com/a.git", "path": "web"}), source);
    let spec = json!({"source": source, "destination": {"name": "in-cluster", "namespace": "shop"}});
    object("argoproj.io/v1alpha1", "Application", "web", with(spec, more))
}

fn sources() -> Vec<Value> {
    let generator = json!({
        "sources": [{"alias": "all", "kind": "GitRepository", "name": "repo"}],
        "artifacts": [{"name": "apps", "copy": [{"from": "@all/apps/prod/**", "to": "@artifact/prod/"}]}],
    });
    vec![
        source("GitRepository", json!({"url": "https://example.com/a.git", "secretRef": {"name": "login"}})),
        source("HelmRepository", json!({"url": "https://example.com/charts"})),
        source("OCIRepository", json!({"url": "oci://example.com/web", "ref": {"tag": "1", "semver": "1.x"}})),
        object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "all", generator),
    ]
}

/// Returns the config's spec, which must lose nothing when it is decoded.
fn spec_of(object: &Value) -> Result<Value, String> {
    let sources = &sources().into_iter().map(|source| (ObjectName::of(&source, ""), source)).collect();
    let tree = &Default::default();
    let context = Context { namespace: "ours", service_account: None, default_namespace: "ours", sources, tree };
    let spec = convert(object, &context).map_err(|failure| failure.to_string())?.manifest["spec"].take();
    let decoded: Spec = serde_json::from_str(&spec.to_string()).unwrap();
    let encoded: Value = serde_json::to_string(&decoded).unwrap().parse().unwrap();
    assert_eq!(encoded["resourcesFrom"], spec["resourcesFrom"]);
    for (index, source) in decoded.resources_from.iter().enumerate() {
        assert!(crate::manifest::sources::validate_source(index, source).is_ok(), "{spec}");
    }
    Ok(spec)
}

#[track_caller]
fn assert_fields(rows: Vec<(Value, &str, Value)>) {
    for (object, pointer, expected) in rows {
        let spec = spec_of(&object).unwrap();
        let pointer = pointer.replace('@', "/resourcesFrom/0");
        assert_eq!(*spec.pointer(&pointer).unwrap_or(&Value::Null), expected, "{pointer} of {spec}");
    }
}

#[test]
fn a_kustomization_keeps_its_meaning() {
    let of = |more| kustomization("a", more);
    let check =
        json!([{"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "name": "db", "namespace": "x"}]);
    let itself = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "name": "a"});
    let expression =
        json!([{"apiVersion": "a.io/v1", "kind": "A", "current": "status.?status == 'status' && has(spec.kind)"}]);
    assert_fields(vec![
        (of(json!({})), "@/git/branch", json!("master")),
        (of(json!({})), "@/secretRef", json!({"name": "login", "namespace": "theirs"})),
        (of(json!({"targetNamespace": "x"})), "@/kustomize", json!({"namespace": "x"})),
        (of(json!({"prune": false})), "/deletionPolicy", json!("Orphan")),
        (of(json!({"prune": false, "deletionPolicy": "Delete"})), "/deletionPolicy", Value::Null),
        (of(json!({"dependsOn": [{"name": "b"}]})), "/dependsOn", json!([{"name": "b.theirs.ks"}])),
        (of(json!({})), "/readiness/2", json!({"skip": true})),
        (of(json!({"wait": true})), "/readiness", Value::Null),
        (of(json!({})), "@/tree/metWhenApplied", json!(true)),
        (of(json!({"wait": true})), "@/tree/metWhenApplied", Value::Null),
        (of(json!({"healthChecks": [itself]})), "/waitFor", Value::Null),
        (of(json!({"healthChecks": check})), "/waitFor/0/name", json!("db.x.hr")),
        (
            of(json!({"wait": true, "healthCheckExprs": expression})),
            "/readiness/0/ready",
            json!("self.status.?status == 'status' && has(self.spec.kind)"),
        ),
        (
            of(json!({"sourceRef": {"kind": "ExternalArtifact", "name": "apps"}, "path": "./prod"})),
            "@/path",
            json!("apps/prod"),
        ),
    ]);
}

#[test]
fn a_release_has_the_name_the_version_and_the_values_that_flux_gives_it() {
    let of = |more| release("web", more);
    let long = "release-name-with-very-long-name-which-is-longer-than-53-characters";
    let in_git = json!({"chart": {"spec": {
        "chart": "./web", "sourceRef": {"kind": "GitRepository", "name": "repo"},
        "reconcileStrategy": "Revision", "valuesFiles": ["web/prod.yaml"],
    }}});
    let with_target_path = |path: &str| {
        let values = json!({"top": 1, "a": {"b": 1}, "list": [{}]});
        of(json!({"values": values, "valuesFrom": [{"kind": "Secret", "name": "s", "targetPath": path}]}))
    };
    let by_reference = || of(json!({"chart": null, "chartRef": {"kind": "OCIRepository", "name": "repo"}}));
    assert_fields(vec![
        (of(json!({})), "/targetNamespace", json!("theirs")),
        (
            of(json!({"targetNamespace": "x"})),
            "@/helm",
            json!({"releaseName": "x-web", "storageNamespace": "theirs", "skipCrdUpgrades": true}),
        ),
        (of(json!({"install": {"crds": "Skip"}})), "@/helm", json!({"releaseName": "web", "skipCrds": true})),
        (
            of(json!({"install": {"crds": "Skip"}, "upgrade": {"crds": "CreateReplace"}})),
            "@/helm",
            json!({"releaseName": "web"}),
        ),
        (of(json!({"suspend": true})), "/deletionPolicy", json!("Orphan")),
        (of(json!({})), "/restartOnChange", json!(false)),
        (with_target_path("a.b"), "@/helm/valuesFrom/1/targetPath", json!("a.b")),
        (with_target_path("a.b"), "@/helm/values", Value::Null),
        (with_target_path("list[0].b"), "@/helm/values", Value::Null),
        (with_target_path("a.c"), "@/helm/values/a", json!({"b": 1})),
        (with_target_path("top"), "@/helm/values/top", json!(1)),
        (
            release(long, json!({})),
            "@/helm/releaseName",
            json!("release-name-with-very-long-name-which-i-788ca0d0d7b0"),
        ),
        (by_reference(), "@/helm/chart/versionMetadata", json!("{revision}")),
        (by_reference(), "@/oci/semver", json!("1.x")),
        (
            of(in_git),
            "@/helm/chart",
            json!({"versionMetadata": "{revision}.{generation}", "valuesFiles": ["/web/prod.yaml"]}),
        ),
        (
            of(json!({"valuesFrom": [{"kind": "Secret", "name": "s"}]})),
            "@/helm/valuesFrom/0/secret/key",
            json!("values.yaml"),
        ),
        (of(json!({"values": {"a": null}})), "@/helm/valuesFrom", json!([{"text": "{\"a\":null}"}])),
        (of(json!({"upgrade": {"remediation": {"retries": 3}}})), "/onFailure", json!("RollBack")),
        (
            of(json!({"upgrade": {"remediation": {"retries": 3, "remediateLastFailure": false}}})),
            "/onFailure",
            Value::Null,
        ),
    ]);
}

#[test]
fn an_application_keeps_its_meaning() {
    let of = |source| application(source, json!({}));
    let policy = |policy| application(json!({}), json!({"syncPolicy": policy}));
    let ignoring = |entry| application(json!({}), json!({"ignoreDifferences": [with(json!({"kind": "*"}), entry)]}));
    let several = json!({"sources": [
        {"repoURL": "example.com/charts", "chart": "web", "helm": {"valueFiles": ["$v/$ARGOCD_APP_NAME.yaml"]}},
        {"repoURL": "https://example.com/v.git", "targetRevision": "v1", "ref": "v"},
    ]});
    let several = || application(json!({}), several.clone());
    let jq = r#".spec.containers[]? | select(.name == "a") | .["x.y"].env[0]"#;
    assert_fields(vec![
        (of(json!({})), "/approval", json!("Manual")),
        (of(json!({"directory": {"recurse": false, "jsonnet": {}}})), "@/directory", Value::Null),
        (policy(json!({"automated": {}})), "/mode", json!("Apply")),
        (policy(json!({"automated": {"prune": true}})), "/prunePolicy", Value::Null),
        (policy(json!({"automated": {"prune": true, "enabled": false}})), "/prunePolicy", json!("Orphan")),
        (policy(json!({"automated": {}, "syncOptions": ["Prune=confirm"]})), "/approval", json!("Deletions")),
        (several(), "@/chart/repository", json!("oci://example.com/charts")),
        (
            several(),
            "@/helm/valuesFrom/0",
            json!({"git": {"url": "https://example.com/v.git", "revision": "v1"}, "file": "web.yaml"}),
        ),
        (several(), "/resourcesFrom/1", Value::Null),
        (
            of(json!({"helm": {"parameters": [{"name": "a", "value": "$$ ${ARGOCD_APP_NAMESPACE}$none ${{0}}$"}]}})),
            "@/helm/parameters/0/value",
            json!("$ shop ${{0}}$"),
        ),
        (of(json!({"helm": {"values": "a: 1", "valuesObject": {"b": 1}}})), "@/helm", json!({"values": {"b": 1}})),
        (
            of(json!({"kustomize": {"images": ["a=example.com:5000/b:2"]}})),
            "@/kustomize/images/0",
            json!({"name": "a", "newName": "example.com:5000/b", "newTag": "2"}),
        ),
        (
            ignoring(json!({"jsonPointers": ["/a/0/b~1c"]})),
            "/ignore",
            json!([{"target": {"group": ""}, "paths": [".a[0][\"b/c\"]"]}]),
        ),
        (
            ignoring(json!({"jqPathExpressions": [jq]})),
            "/ignore/0/paths/0",
            json!(".spec.containers[name=a][\"x.y\"].env[0]"),
        ),
        (application(json!({}), json!({"destination": {"name": "edge"}})), "/cluster/secretRef/name", json!("edge")),
        (application(json!({}), json!({"destination": {"name": "edge"}})), "@/convert", Value::Null),
    ]);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_its_field() {
    for (object, expected) in [
        (application(json!({"plugin": {}}), json!({})), "spec.source.plugin: no plugin"),
        (application(json!({"helm": {"valuefiles": []}}), json!({})), "spec.source.helm.valuefiles: it is no known"),
        (application(json!({"targetRevision": 1.0}), json!({})), "spec.source.targetRevision: expected a string"),
        (application(json!({"helm": {"valueFiles": ["$v/a"]}}), json!({})), "valueFiles[0]: no source has this ref"),
        (application(json!({}), json!({"syncPolicy": {"syncOptions": ["Odd=true"]}})), "syncOptions[0].Odd"),
        (kustomization("a", json!({"dependsOn": [{"name": "b", "readyExpr": "x"}]})), "spec.dependsOn[0].readyExpr"),
        (kustomization("a", json!({"postBuild": []})), "spec.postBuild: expected a map"),
        (kustomization("a", json!({"sourceRef": {"kind": "Bucket", "name": "repo"}})), "spec.sourceRef.kind"),
        (
            kustomization("a", json!({"sourceRef": {"kind": "ExternalArtifact", "name": "apps"}})),
            "within one of the folders",
        ),
        (kustomization("a", json!({"kubeConfig": {"secretRef": {"name": "k"}}})), "only from its own namespace"),
        (release("a", json!({"upgrade": {"preserveValues": true}})), "spec.upgrade.preserveValues"),
        (
            release(
                "a",
                json!({"values": {"a": {"b": 1}}, "valuesFrom": [{"name": "m"}, {"name": "m", "targetPath": "a.b"}]}),
            ),
            "spec.valuesFrom[1].targetPath: spec.values sets that value too",
        ),
        (release("a", json!({"chart": null})), "exactly one of chart and chartRef"),
    ] {
        let message = spec_of(&object).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn no_two_objects_get_one_name() {
    let long = "a".repeat(252);
    let objects = [
        ("Kustomization", "n", "web"),
        ("HelmRelease", "n", "web"),
        ("Application", "n", "web"),
        ("Kustomization", "hr", "web.n"),
        ("Kustomization", "n", &format!("{long}a")),
        ("Kustomization", "n", &format!("{long}b")),
    ];
    let names = objects.map(|(kind, namespace, name)| ObjectName::new(kind, namespace, name).config_name());
    assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), names.len());
    assert!(names.iter().all(|name| name.len() <= 253));
}

#[test]
fn the_trees_rule_for_undefined_variables_turns_no_substitution_on() {
    let sources = &sources().into_iter().map(|source| (ObjectName::of(&source, ""), source)).collect();
    let tree = &serde_json::from_str(r#"{"undefined": "Empty"}"#).unwrap();
    let context = Context { namespace: "ours", service_account: None, default_namespace: "ours", sources, tree };
    for (variables, expected) in [(json!({}), Value::Null), (json!({"A": "1"}), json!("Empty"))] {
        let object = kustomization("a", json!({"postBuild": {"substitute": variables}}));
        let config = convert(&object, &context).unwrap().manifest;
        assert_eq!(config["spec"]["resourcesFrom"][0]["substitute"]["undefined"], expected);
    }
}
