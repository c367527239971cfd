//! Argo CD's Applications.

use serde_json::{Value, json};
use testbed::{Config, eventually_eq};

use super::{CHART, REMOTES, assert_values, commit, follow, object, operator, template, url, value};
use crate::objects::{config_map, deployment};

fn source(config: &Config, path: &str, mut more: Value) -> Value {
    more["repoURL"] = json!(url(config));
    more["path"] = json!(path);
    more
}

fn application(config: &Config, name: &str, more: Value) -> Value {
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": config.namespace});
    let spec = json!({"destination": destination, "syncPolicy": {"automated": {"prune": true, "selfHeal": true}}});
    object("argoproj.io/v1alpha1", "Application", name, spec, more)
}

#[test]
fn the_files_and_the_values_are_those_of_argo_cd() {
    let config = operator().config("convert-argo");
    let parameters = json!([
        {"name": "list[1]", "value": "a,b"},
        {"name": "number", "value": "12345678"},
        {"name": "text", "value": "1", "forceString": true},
    ]);
    let helm = json!({"valueFiles": ["../env/**/*.yaml", "/env/b.yaml", "$values/pro?.yaml"], "valuesObject": {"gone": null}, "parameters": parameters});
    let values = json!({"repoURL": url(&config), "targetRevision": "v1", "ref": "values"});
    let chart = json!({"sources": [source(&config, "chart", json!({"helm": helm})), values]});
    let plain = json!({"sources": [source(&config, "plain", json!({})), source(&config, "later", json!({}))]});
    let manual = json!({"source": source(&config, "manual", json!({})), "syncPolicy": null});
    let shown = "{{ .Values.list }} {{ .Values.number }} {{ kindOf .Values.text }} {{ hasKey .Values \"gone\" }} {{ .Values.x }}{{ .Values.z }}";
    let skipped = format!("# +argocd:skip-file-rendering\n{}", config_map("skipped", "1"));
    commit(&config, &[("prod.yaml", json!("list: [tagged]"))]);
    REMOTES.git(&config.namespace, &["tag", "--annotate", "--message=v1", "v1"]);
    commit(
        &config,
        &[
            ("root/web.yaml", application(&config, "web", chart)),
            ("root/plain.yaml", application(&config, "plain", plain)),
            (
                "root/updated.yaml",
                application(&config, "updated", json!({"source": source(&config, "chart", json!({}))})),
            ),
            ("root/manual.yaml", application(&config, "manual", manual)),
            ("manual/a.yaml", config_map("manual", "1")),
            ("prod.yaml", json!("list: [newest]")),
            ("env/a/deep.yaml", json!("{x: deep, z: deep}")),
            ("env/b.yaml", json!("z: b")),
            ("env/c.yaml", json!("x: c")),
            ("chart/Chart.yaml", json!(CHART)),
            ("chart/values.yaml", json!("gone: default")),
            ("chart/templates/a.yaml", template(shown)),
            (
                "chart/.argocd-source-updated.yaml",
                json!("helm: {parameters: [{name: text, value: '2', forcestring: true}]}"),
            ),
            ("plain/a.json", config_map("json", "1")),
            ("plain/twice.yaml", config_map("twice", "first")),
            ("plain/skipped.yaml", json!(skipped)),
            ("plain/values.yaml", json!("metadata: {}")),
            ("plain/below/a.yaml", config_map("below", "1")),
            ("later/twice.yaml", config_map("twice", "last")),
        ],
    );
    follow(&config).wait_for("Ready");
    assert_values(
        &config,
        &[("web", Some("[tagged a,b] 12345678 string false deepb")), ("updated", Some("  string true "))],
    );
    assert_values(&config, &[("json", Some("1")), ("twice", Some("last")), ("skipped", None), ("below", None)]);
    assert_eq!(value(&config, "manual"), None);
}

#[test]
fn an_overlay_reaches_the_pod_template_and_a_later_wave_waits_for_it() {
    let config = operator().config("convert-overlay");
    let workload = deployment("web:1");
    let name = &workload["metadata"]["name"];
    let kustomize = json!({
        "commonLabels": {"team": "$ARGOCD_APP_NAME"}, "commonAnnotations": {"note": "x"},
        "replicas": [{"name": name, "count": "3"}], "components": ["../gone"], "ignoreMissingComponents": true,
    });
    let mut later = application(&config, "later", json!({"source": source(&config, "later", json!({}))}));
    later["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "1"});
    let overlay = source(&config, "web", json!({"kustomize": kustomize}));
    commit(
        &config,
        &[
            ("root/web.yaml", application(&config, "web", json!({"source": overlay}))),
            ("root/later.yaml", later),
            ("web/kustomization.yaml", json!({"resources": ["web.yaml"]})),
            ("web/.argocd-source.yaml", json!("kustomize: {images: ['web:2']}")),
            ("web/web.yaml", workload.clone()),
            ("later/a.yaml", config_map("later", "1")),
        ],
    );
    follow(&config);
    let fields =
        "{.spec.replicas} {.spec.selector.matchLabels.team} {.spec.template.metadata.annotations.note} {..image}";
    let read = || config.read_jsonpath(&format!("deployment/{}", name.as_str().unwrap()), fields);
    eventually_eq("the overlay is applied", read, Some("3 web x web:2".to_owned()));
    assert_eq!(value(&config, "later"), None);
    assert_eq!(config.read_jsonpath("dcfg/later.tool.app", "{.kind}"), None);
}
