//! Converts an ApplicationSet, has the set give its configs, and compares those with what Argo CD documents.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    api::{ConvertedTree, Generator, InputName, SetSpec},
    convert::{Context, convert},
    model::ConfigId,
    set::{Found, expand, generators},
};

const REPOSITORY: &str = "https://git.example.com/shop.git";

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(&text.replace("REPO", REPOSITORY)).unwrap()
}

/// Returns what a generator would find. Selectors and patterns are the set's to apply, so it finds all.
fn values_of(generator: &Generator) -> Vec<Value> {
    let found = |paths: &[(&str, &str)]| {
        let found: Vec<_> =
            paths.iter().map(|(path, text)| Found { path: (*path).into(), text: (*text).into() }).collect();
        generators::of_paths(generator, &found).unwrap()
    };
    let cluster = |secret: &str, name: &str, server: &str, labels: Value| json!({"name": secret, "labels": labels, "annotations": {"desiredconfig.dev/argocd-name": name, "desiredconfig.dev/argocd-server": server}});
    if generator.clusters.is_some() {
        let edge = cluster("secret-1", "Edge_1", "https://edge.example.com", json!({"example.com/ring": "canary"}));
        vec![edge, cluster("", "in-cluster", "https://kubernetes.default.svc", json!({}))]
    } else if !generator.folders.is_empty() {
        found(&[("apps/Web_A", ""), ("infra/db", "")])
    } else if !generator.files.is_empty() {
        found(&[("envs/eu/prod/config.json", r#"{"app": {"size": 3}}"#), ("envs/config.json", "{}")])
    } else {
        generators::of_list(generator).unwrap()
    }
}

fn configs(mut spec: Value, name: &str, source: Value, destination: Value) -> Result<Vec<Value>, String> {
    spec["template"] = json!({"metadata": {"name": name}, "spec": {"source": source, "destination": destination}});
    let metadata = json!({"name": "set", "namespace": "argocd"});
    let set =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": metadata, "spec": spec});
    let credentials =
        [("https://git.example.com".to_owned(), InputName { name: "git".into(), namespace: None })].into();
    let tree = &ConvertedTree { credentials, ..ConvertedTree::default() };
    let context =
        Context { namespace: "argocd", service_account: None, default_namespace: "", sources: &BTreeMap::new(), tree };
    let manifest = convert(&set, &context).map_err(|failure| failure.to_string())?.manifest;
    let set: SetSpec = serde_json::from_str(&manifest["spec"].to_string()).unwrap();
    let generated = expand(&set, &ConfigId::of_set("argocd", "set"), set.generators.iter().map(values_of).collect());
    Ok(generated.map_err(|error| error.message)?.iter().map(|config| config.manifest.parse().unwrap()).collect())
}

/// Returns `NAME=TEXT` for each config, where the text is what the template gives.
fn texts(is_go: bool, generators: &str, name: &str, template: &str) -> Result<String, String> {
    let spec = json!({"goTemplate": is_go, "generators": yaml(generators)});
    let source = json!({"repoURL": REPOSITORY, "path": "chart", "helm": {"values": format!("<{template}>")}});
    let describe = |config: &Value| {
        let text = config["spec"]["resourcesFrom"][0]["helm"]["valuesFrom"][0]["text"].as_str().unwrap();
        format!("{}={}", config["metadata"]["name"].as_str().unwrap(), &text[1..text.len() - 1])
    };
    Ok(configs(spec, name, source, json!({"name": "in-cluster"}))?.iter().map(describe).collect::<Vec<_>>().join(" "))
}

#[test]
fn each_generator_gives_the_parameters_that_it_does_in_argo_cd() {
    let folders = "{git: {repoURL: REPO, directories: [{path: '*/*'}]}}";
    let files = "[{git: {repoURL: REPO, files: [{path: 'envs/**/config.json'}]}}]";
    let canary = "selector: {matchLabels: {example.com/ring: canary}}";
    for (is_go, generators, name, template, expected) in [
        (
            false,
            "[{list: {elements: [{in: a, values: {x: '1'}}, {in: b}]}}]",
            "{{in}}",
            "{{ values.x }}${{y}}",
            "a=1${{y}} b={{ values.x }}${{y}}",
        ),
        (
            false,
            &format!("[{folders}]"),
            "{{path.basenameNormalized}}",
            "{{path}},{{path[0]}},{{path[2]}}",
            "db=infra/db,infra,{{path[2]}} web-a=apps/Web_A,apps,{{path[2]}}",
        ),
        (
            false,
            files,
            "{{path.basename}}",
            "{{path}},{{path.filename}},{{app.size}}",
            "prod=envs/eu/prod,config.json,3",
        ),
        (
            true,
            files,
            "{{.path.basename}}",
            "{{index .path.segments 1}},{{.app.size}},{{.other}}",
            "prod=eu,3,<no value>",
        ),
        (
            false,
            "[{clusters: {values: {v: '{{name}}!'}}}]",
            "{{nameNormalized}}",
            "{{metadata.labels.example.com/ring}},{{values.v}}",
            "edge-1=canary,Edge_1! in-cluster={{metadata.labels.example.com/ring}},in-cluster!",
        ),
        (
            true,
            &format!(
                "[{{matrix: {{generators: [{folders}, {{list: {{elements: [{{e: x}}, {{e: z}}]}}}}]}}, selector: {{matchLabels: {{path.basename: db}}}}}}]"
            ),
            "{{.e}}",
            "{{.path.path}}",
            "x=infra/db z=infra/db",
        ),
        (
            false,
            &format!(
                "[{{merge: {{mergeKeys: [server], generators: [{{clusters: {{values: {{a: base, b: base}}}}}}, {{clusters: {{{canary}, values: {{a: canary}}}}}}, {{list: {{elements: [{{server: 'https://kubernetes.default.svc', values.b: listed}}, {{server: other}}]}}}}]}}}}]"
            ),
            "{{nameNormalized}}",
            "{{values.a}},{{values.b}}",
            "edge-1=canary,base in-cluster=base,listed",
        ),
        (
            true,
            "[{list: {elements: [{e: a, x: 1}]}}, {list: {elements: [{e: b}]}}]",
            "{{.e}}",
            "{{.x}}",
            "a=1 b=<no value>",
        ),
        (
            false,
            &format!("[{{clusters: {{values: {{v: all}}}}}}, {{clusters: {{{canary}, values: {{v: canary}}}}}}]"),
            "{{values.v}}-{{nameNormalized}}",
            "",
            "all-edge-1= all-in-cluster= canary-edge-1=",
        ),
        (
            false,
            "[{git: {repoURL: REPO, directories: [{path: 'infra/*'}], values: {v: a}}}, {git: {repoURL: REPO, directories: [{path: '*/*'}, {path: infra/db, exclude: true}], values: {v: b}}}]",
            "{{values.v}}",
            "{{path}}",
            "a=infra/db b=apps/Web_A",
        ),
    ] {
        assert_eq!(texts(is_go, generators, name, template).as_deref(), Ok(expected), "{generators}");
    }
}

#[test]
fn a_simple_go_template_gives_what_it_does_in_go() {
    let list = "[{list: {elements: [{e: a, s: Web_1, flag: true, m: {x.y: z}}, {e: b, s: '', flag: false}]}}]";
    for (template, expected) in [
        (r#"{{ .s | default "none" | lower }}"#, "a=web_1 b=none"),
        (r#"{{ .s | replace "_" "}}" | trunc 4 | upper }}"#, "a=WEB} b="),
        (r#"{{ index .m "x.y" | default .e }}"#, "a=z b=b"),
        ("x {{- /* why */ -}} {{ if .flag -}} yes {{- else -}} no {{- end }}", "a=xyes b=xno"),
        (r#"{{ if eq .e "c" }}c{{ else if and (ne .e "a") (not .flag) }}b{{ end }}"#, "a= b=b"),
        (r#"{{ printf "%s-%v" $.e .flag }}{{ `{{ raw }}` }}"#, "a=a-true{{ raw }} b=b-false{{ raw }}"),
        (r#"{{ ternary "1" "0" (hasPrefix "Web" .s) }}{{ normalize .s | trimPrefix "web" }}"#, "a=1-1 b=0"),
    ] {
        assert_eq!(texts(true, list, "{{.e}}", template).as_deref(), Ok(expected), "{template}");
    }
}

#[test]
fn what_cannot_be_translated_is_refused_by_name() {
    let list = "[{list: {elements: [{e: a}]}}]";
    for (generators, template, words) in [
        (list, "{{ range .e }}{{ end }}", "spec.template.spec.source.helm.values: this use of `range`"),
        (list, "{{ .e | sha256sum }}", "`sha256sum`"),
        (list, "{{ $x := .e }}", "`$x`"),
        (list, "{{ if .e }}", "no `end`"),
        (list, "{{ (.e ", "not closed"),
        (list, &format!("{{{{ {} }}}}", "(".repeat(5000)), "nested"),
        ("[{pullRequest: {}}]", "", "spec.generators[0].pullRequest"),
        ("[{list: {elements: [], other: 1}}]", "", "spec.generators[0].list.other"),
        ("[{list: {elements: []}}, {clusters: {}}]", "", "spec.generators[1]: several generators"),
        (
            "[{matrix: {generators: [{clusters: {}}, {git: {repoURL: REPO, files: [{path: '{{.name}}'}]}}]}}]",
            "",
            "generators[1].git.files",
        ),
        (
            "[{merge: {mergeKeys: [e], generators: [{list: {elements: []}}, {clusters: {}}]}}]",
            "",
            "a merge can lay only",
        ),
    ] {
        let error = texts(true, generators, "a", template).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_templated_cluster_repository_or_credential_is_chosen_for_each_config() {
    let spec = yaml(
        "{generators: [{matrix: {generators: [{clusters: {}}, {list: {elements: [{e: a, url: 'REPO'}, {e: b, url: registry.example.com}]}}]}}]}",
    );
    let source = json!({"repoURL": "{{url}}", "chart": "web", "targetRevision": "1.0.0"});
    let configs = configs(spec, "{{e}}-{{nameNormalized}}", source, json!({"server": "{{server}}"})).unwrap();
    let choices = |config: &Value| {
        let source = &config["spec"]["resourcesFrom"][0];
        json!([
            config["spec"]["cluster"]["secretRef"]["name"],
            source["convert"],
            source["chart"]["repository"],
            source["secretRef"]["name"]
        ])
    };
    assert_eq!(choices(&configs[0]), json!(["secret-1", null, REPOSITORY, "git"]));
    assert_eq!(choices(&configs[3]), json!([null, true, "oci://registry.example.com", null]));
    assert_eq!(configs[3]["spec"]["resourcesFrom"][0]["tree"]["ancestors"][1], "Application/argocd/b-in-cluster");
}
