//! Converts an ApplicationSet, has the set give its configs, and compares those with what Argo CD documents.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{
    api::{ConvertedTree, Generator, InputName, Json, SetSpec, Spec},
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
    if generator.clusters.is_some() {
        let labels = json!({"example.com/ring": "canary", "argocd.argoproj.io/secret-type": "cluster"});
        let [name, server, config] =
            ["Edge_1", "https://edge.example.com", "hunter2"].map(|it| BASE64_STANDARD.encode(it));
        let secret = json!({"metadata": {"name": "secret-1", "labels": labels}, "data": {"name": name, "server": server, "config": config}});
        let values = generators::of_clusters(generator, &generators::of_secrets(&[generators::visible_part(secret)]));
        assert!(!["hunter2", &config].iter().any(|it| json!(values).to_string().contains(it)));
        values
    } else if !generator.folders.is_empty() {
        found(&[("apps/Web_A", ""), ("infra/db", "")])
    } else if !generator.files.is_empty() {
        found(&[("envs/eu/prod/config.json", r#"{"app": {"size": 3}}"#), ("envs/config.json", "{}")])
    } else {
        generators::of_list(generator).unwrap()
    }
}

fn converted(spec: Value) -> Result<Value, String> {
    let metadata = json!({"name": "set", "namespace": "argocd"});
    let set =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": metadata, "spec": spec});
    let credentials =
        [("https://git.example.com".to_owned(), InputName { name: "git".into(), namespace: None })].into();
    let clusters =
        [("Edge_1", "secret-1"), ("hub", "in-cluster")].map(|(given, secret)| (given.into(), secret.into())).into();
    let tree = &ConvertedTree { credentials, clusters, ..ConvertedTree::default() };
    let context =
        Context { namespace: "argocd", service_account: None, default_namespace: "", sources: &BTreeMap::new(), tree };
    Ok(convert(&set, &context).map_err(|failure| failure.to_string())?.manifest)
}

fn configs(mut spec: Value, name: &str, source: Value, destination: Value) -> Result<Vec<Value>, String> {
    let elements = spec.as_object_mut().unwrap().remove("elementsOfFile").unwrap_or_default();
    spec["template"] = json!({"metadata": {"name": name}, "spec": {"source": source, "destination": destination}});
    let manifest = converted(spec)?;
    let mut set: SetSpec = serde_json::from_str(&manifest["spec"].to_string()).unwrap();
    if let Some(files) = set.generators.iter_mut().find(|it| it.files == ["elements.json"]) {
        let content = |element: &Value| {
            Json::from(&json!({"path": "elements.json", "segments": ["elements.json"], "content": element}))
        };
        (files.files, files.list) = (Vec::new(), Some(elements.as_array().unwrap().iter().map(content).collect()));
    }
    let generated = expand(&set, &ConfigId::of_set("argocd", "set"), set.generators.iter().map(values_of).collect());
    Ok(generated.map_err(|error| error.message)?.iter().map(|config| config.manifest.parse().unwrap()).collect())
}

/// Returns the specs that the elements give, as a list and as the content of a file. Only the latter is translated to CEL.
fn specs_both_ways(elements: &str, patch: &str, source: Value, destination: Value) -> Vec<Value> {
    let of_list = json!({"generators": [{"list": {"elements": yaml(elements)}}]});
    let git = json!({"repoURL": REPOSITORY, "files": [{"path": "elements.json"}]});
    let of_file = json!({"generators": [{"git": git}], "elementsOfFile": yaml(elements)});
    let [of_list, of_file] = [of_list, of_file].map(|mut spec| {
        (spec["goTemplate"], spec["templatePatch"]) = (true.into(), patch.into());
        let decoded = |config: &Value| serde_json::from_str::<Spec>(&config["spec"].to_string()).unwrap();
        let configs = configs(spec, "{{.e}}", source.clone(), destination.clone())
            .unwrap_or_else(|why| panic!("{source} {patch}: {why}"));
        Vec::from_iter(
            configs.iter().map(|config| serde_json::to_string(&decoded(config)).unwrap().parse::<Value>().unwrap()),
        )
    });
    assert_eq!(of_list, of_file, "{patch}");
    of_list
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
            "[{matrix: {generators: [{list: {elements: [{e: apps}, {e: infra}, {e: app}]}}, {git: {repoURL: REPO, directories: [{path: '{{.e}}/*'}]}}]}}]",
            "{{.e}}",
            "{{.path.path}}",
            "apps=apps/Web_A infra=infra/db",
        ),
        (
            false,
            "[{matrix: {generators: [{list: {elements: [{e: canary}, {e: other}]}}, {clusters: {selector: {matchLabels: {example.com/ring: '{{e}}'}}}}]}}]",
            "{{e}}",
            "{{name}}",
            "canary=Edge_1",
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
    let elements = "[{e: a, s: Web_1, flag: true, m: {x.y: z}, l: [1, x]}, {e: b, s: '', flag: false}]";
    let long = "\"x\"\n".repeat(1000);
    for (template, expected) in [
        (r#"{{ .s | default "none" | lower }}"#, "a=web_1 b=none"),
        (r#"{{ .s | replace "_" "}}" | trunc 4 | upper }}"#, "a=WEB} b="),
        (r#"{{ index .m "x.y" | default .e }}"#, "a=z b=b"),
        ("x {{- /* why */ -}} {{ if .flag -}} yes {{- else -}} no {{- end }}", "a=xyes b=xno"),
        (r#"{{ if eq .e "c" }}c{{ else if and (ne .e "a") (not .flag) }}b{{ end }}"#, "a= b=b"),
        (r#"{{ printf "%s-%v" $.e .flag }}{{ `{{ raw }}` }}"#, "a=a-true{{ raw }} b=b-false{{ raw }}"),
        (r#"{{ ternary "1" "0" (hasPrefix "Web" .s) }}{{ normalize .s | trimPrefix "web" }}"#, "a=1-1 b=0"),
        (&*format!("{{{{ if .flag }}}}{long}{{{{ end }}}}"), &*format!("a={long} b=")),
        ("{{ range .l }}{{ . }}{{ $.e }},{{ else }}none{{ end }}", "a=1a,xa, b=none"),
        ("{{ range $k, $v := .m }}{{ $k }}:{{ $v }}{{ end }}{{ range .m }}{{ . }}{{ end }}", "a=x.y:zz b="),
        (r#"{{ $s := .s | lower }}{{ with .m }}{{ index . "x.y" }}{{ $s }}{{ else }}no{{ end }}"#, "a=zweb_1 b=no"),
        (r#"{{ if and (hasKey . "m") (eq .e "c" "a") }}{{ join "-" .l }}{{ end }}"#, "a=1-x b="),
        (r#"{{ dig "m" "x.y" "none" . | quote }}{{ splitList "_" .s | last }}"#, r#"a="z"1 b="none""#),
    ] {
        let source =
            json!({"repoURL": REPOSITORY, "path": "chart", "helm": {"values": format!("{{{{$.e}}}}={template}")}});
        let specs = specs_both_ways(elements, "", source, json!({"name": "in-cluster"}));
        let texts =
            specs.iter().map(|spec| spec["resourcesFrom"][0]["helm"]["valuesFrom"][0]["text"].as_str().unwrap());
        assert_eq!(Vec::from_iter(texts).join(" "), expected, "{template}");
    }
}

#[test]
fn a_patch_gives_each_config_its_own_shape() {
    let elements = "[{e: a, auto: true, prune: true, files: [x.yaml, $values/z.yaml], set: {k: v}, size: 3, more: {p: [1]}}, \
                     {e: b, auto: true, prune: false, size: '4', more: {}}, {e: c, size: x, more: {}}]";
    let patch = r#"
metadata:
  annotations:
    {{- range $key, $value := .set }}
    {{ $key }}: {{ $value }}
    {{- end }}
spec:
  sources:
    - {repoURL: 'https://other.example.com/values.git', ref: values}
    - repoURL: https://git.example.com/shop.git
      path: chart
      helm:
        valuesObject:
          size: {{ .size }}
          text: "{{ .size }}"
          more: {{- toYaml .more | nindent 12 }}
        valueFiles:
          - first.yaml
          {{- range .files }}
          - {{ . }}
          {{- end }}
        {{- with .set }}
        parameters:
          {{- range $name, $value := . }}
          - name: {{ $name }}
            value: {{ $value | quote }}
          {{- end }}
        {{- end }}
  {{- if .auto }}
  syncPolicy:
    automated:
      prune: {{ .prune }}
  {{- end }}"#;
    let specs = specs_both_ways(elements, patch, Value::Null, json!({"name": "in-cluster"}));
    let policies = specs.iter().map(|spec| json!([spec["approval"], spec["prunePolicy"] == "Orphan"]));
    assert_eq!(policies.collect::<Value>(), json!([[null, false], [null, true], ["Manual", true]]));
    let expected = "{values: {size: 3, text: '3', more: {p: [1]}}, parameters: [{name: k, value: v}], valuesFrom: \
                    [{file: first.yaml}, {file: x.yaml}, {file: z.yaml, git: {url: 'https://other.example.com/values.git'}}]}";
    assert_eq!(specs[0]["resourcesFrom"][0]["helm"], yaml(expected));
    assert_eq!(
        specs[1]["resourcesFrom"][0]["helm"],
        yaml("{values: {size: 4, text: '4', more: {}}, valuesFrom: [{file: first.yaml}]}")
    );
}

#[test]
fn a_parameter_may_hold_a_whole_image_or_any_cluster() {
    let elements = "[{e: a, image: 'example.com:5000/web:2', to: Edge_1}, {e: b, image: 'old=new@sha256:1', to: hub}, \
                     {e: c, image: 'example.com:5000/web', to: 'https://rancher.example.com:6443/'}, \
                     {e: d, image: web, to: 'https://rancher.example.com/k8s/c-2'}]";
    let source = json!({"repoURL": REPOSITORY, "path": "web", "kustomize": {"images": ["{{.image}}"]}});
    let specs = specs_both_ways(elements, "", source, json!({"name": "{{.to}}"}));
    assert_eq!(specs[0]["resourcesFrom"][0]["kustomize"]["images"][0]["newTag"], "2");
    let secrets: Value = specs.iter().map(|spec| spec["cluster"]["secretRef"]["name"].clone()).collect();
    assert_eq!(secrets, json!(["secret-1", null, "rancher.example.com", "rancher.example.com-k8s-c-2"]));
}

#[test]
fn a_folder_that_is_excluded_does_not_take_its_subfolders_along() {
    let generators = "[{git: {repoURL: REPO, directories: [{path: '*/**'}, {path: apps, exclude: true}]}}]";
    let spec = json!({"generators": yaml(generators), "template": {"metadata": {"name": "a"}, "spec": {
        "source": {"repoURL": REPOSITORY}, "destination": {"name": "in-cluster"}}}});
    let generator = &converted(spec).unwrap()["spec"]["generators"][0];
    assert_eq!((&generator["folders"], &generator["exclude"]), (&json!(["*/*"]), &Value::Null));
}

#[test]
fn what_cannot_be_translated_is_refused_by_name() {
    let list = "[{list: {elements: [{e: a}]}}]";
    for (generators, template, words) in [
        (list, "{{ range .e }}{{ end }}", "spec.template.spec.source.helm.values: `range`"),
        (
            list,
            &format!("{{{{ $x := .e }}}}{}", "{{ $x = printf `%s%s` $x $x }}".repeat(64)),
            "the templates take too much work",
        ),
        (
            "[{clusters: {}}]",
            &format!("{{{{ if .name }}}}{}{{{{ end }}}}", "{{ .name }}".repeat(50)),
            "valuesFrom[0].text would be too long",
        ),
        (list, "{{ .e | sha256sum }}", "`sha256sum`"),
        (list, "{{ $x }}", "`$x`"),
        (list, "{{ if .e }}", "no `end`"),
        (list, "{{ (.e ", "not closed"),
        (list, &format!("{{{{ {} }}}}", "(".repeat(5000)), "nested"),
        ("[{pullRequest: {}}]", "", "spec.generators[0].pullRequest"),
        ("[{list: {elements: [], other: 1}}]", "", "spec.generators[0].list.other"),
        ("[{list: {elements: []}}, {clusters: {}}]", "", "spec.generators[1]: several generators"),
        (
            "[{matrix: {generators: [{clusters: {}}, {git: {repoURL: REPO, revision: '{{.name}}', files: [{path: a}]}}]}}]",
            "",
            "generators[1].git.revision",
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
    assert_eq!(choices(&configs[0]), json!(["secret-1", false, REPOSITORY, "git"]));
    assert_eq!(choices(&configs[3]), json!([null, true, "oci://registry.example.com", null]));
    assert_eq!(configs[3]["spec"]["resourcesFrom"][0]["tree"]["ancestors"][1], "Application/argocd/b-in-cluster");
}
