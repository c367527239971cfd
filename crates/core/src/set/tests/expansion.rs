//! From a set to its configs' manifests.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    api::{ObservedSource, SetSpec, names},
    model::{ConfigId, Error, LastConfirmed, Stall},
    set::{Found, Generated, Resolved, expand, generators, pins},
};

fn set(fields: &Value) -> SetSpec {
    let mut spec = json!({
        "generators": [{"name": "it", "list": [{"name": "a", "n": 2, "map": {"z": 1, "y": 2, "x": 3}, "text": "${{ 1 }}"}]}],
        "template": {"metadata": {"name": "${{ it.name }}"}, "spec": {}},
    });
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_str(&spec.to_string()).unwrap()
}

fn configs(fields: &Value) -> Result<Vec<Generated>, Error> {
    let set = set(fields);
    generators::needs(&set)?;
    let values = set.generators.iter().map(|generator| generators::of_list(generator).unwrap()).collect();
    expand(&set, &ConfigId::of_set("n", "s"), values)
}

fn with_spec(spec: Value) -> Value {
    json!({"template": {"metadata": {"name": "${{ it.name }}"}, "spec": spec}})
}

fn numbers(name: &str, count: usize) -> Value {
    json!({"name": name, "list": Vec::from_iter((0..count).map(|n| json!({"n": n})))})
}

#[test]
fn an_expression_keeps_its_type_only_as_a_whole_string() {
    for (template, expected) in [
        (json!("${{ it.n + 1 }}"), json!(3)),
        (json!("${{it.n}}${{ it.n > 1 }} é"), json!("2true é")),
        (json!("${{ {'a': {'b': [it.n]}} }}"), json!({"a": {"b": [2]}})),
        (json!("${{ {'a': {'b': 1}}}}"), json!({"a": {"b": 1}})),
        (json!(r#"${{ "}}\"" + r'\' + '''it's''' }}"#), json!(r#"}}"\it's"#)),
        (json!("${{ '${{' }} x }}"), json!("${{ x }}")),
        (json!("${{ it.text }}"), json!("${{ 1 }}")),
        (json!("${NAME} {{ .Values }}"), json!("${NAME} {{ .Values }}")),
        (json!({"${{ it.name }}": 1, "gone": "${{ it.?nothing }}", "null": null}), json!({"a": 1, "null": null})),
        (json!(["${{ null }}", "${{ it.?nothing.orValue(1) }}"]), json!([1])),
        (json!("${{ it.map.map(key, key).join('-') }}"), json!("x-y-z")),
        (json!("${{ normalize('_Feature/Ä.b-') + 'a.b'.replace('.', '-') }}"), json!("feature--.ba-b")),
        (json!("${{ 'v1.yaml'.trimPrefix('v').trimSuffix('.yaml') + 'äbc'.truncate(2) }}"), json!("1äb")),
        (json!("${{ fromYaml('a: [1]').a }}"), json!([1])),
    ] {
        let manifest = configs(&with_spec(json!({"x": template}))).unwrap()[0].manifest.parse().unwrap();
        assert_eq!(manifest["spec"]["x"], expected, "{template}");
    }
}

#[test]
fn combinations_are_filtered_labelled_and_put_in_the_first_stage_that_matches() {
    let fields = json!({
        "generators": [numbers("a", 3), numbers("b", 2)],
        "where": "a.n != b.n",
        "template": {"metadata": {"name": "c${{ a.n }}${{ b.n }}", "labels": {"n": "${{ a.n }}"}}, "spec": {}},
        "stages": [{"where": "a.n == 2"}, {"where": "b.n == 0"}],
    });
    let describe = |config: Generated| {
        let metadata = config.manifest.parse().unwrap()["metadata"].take();
        assert_eq!(metadata["labels"], json!({"n": &config.name[1..2], names::SET_LABEL: "s"}));
        format!("{}:{}", config.name, metadata["annotations"][names::STAGE].as_str().unwrap())
    };
    assert_eq!(
        Vec::from_iter(configs(&fields).unwrap().into_iter().map(describe)),
        ["c01:3", "c10:2", "c20:1", "c21:1"]
    );
    assert!(configs(&json!({"generators": [numbers("it", 0)]})).unwrap().is_empty());
}

#[test]
fn what_is_wrong_or_too_much_stalls_with_its_place() {
    let metadata = |metadata: Value| json!({"template": {"metadata": metadata, "spec": {}}});
    let tenfold = ".replace('x', 'xxxxxxxxxx')";
    for (fields, cause) in [
        (with_spec(json!({"x": ["${{ it.ring }}"]})), "template.spec.x[0]: `it.ring`: there is no key ring"),
        (json!({"where": "it.ring == 1"}), "(for it a)"),
        (json!({"where": "it.n"}), "must be true or false"),
        (
            json!({"stages": [{"where": "other.n"}]}),
            "stages[0].where: `other.n`: 1:1: unknown name `other`; there are it",
        ),
        (json!({"stages": [{}, {}]}), "stages[0].where is missing"),
        (json!({"stages": [{"maxConcurrent": "0%"}]}), "stages[0].maxConcurrent must be"),
        (with_spec(json!({"x": "${{ it.name"})), "has no `}}`"),
        (with_spec(json!({"x": "${{ 'é\\"})), "has no `}}`"),
        (with_spec(json!({"x": "a ${{ it.map }}"})), "gives a list, a map or null"),
        (with_spec(json!({"a": 1, "${{ it.name }}": 2})), "has the same name"),
        (json!({"generators": [{"name": "it", "list": [{"name": "a"}, {"name": "a"}]}]}), "two configs are named a"),
        (json!({"generators": [numbers("it", 1), numbers("it", 1)]}), "generators[1]: it is named twice"),
        (json!({"generators": [{"name": "it", "list": [], "folders": ["*"]}]}), "only for git"),
        (json!({"generators": [{"name": "it", "git": {"url": "u"}}]}), "either folders or files"),
        (metadata(json!({"name": "A/b"})), "no valid name"),
        (metadata(json!({"name": "a", "namespace": "kube-system"})), "is not the set's own"),
        (metadata(json!({"name": "a", "finalizers": ["x"]})), "template has finalizers"),
        (json!({"generators": [numbers("it", 101), numbers("b", 100)]}), "10100 combinations"),
        (with_spec(json!({"x": format!("${{{{ 'x'{} }}}}", tenfold.repeat(12))})), "the cost of one expression"),
        (with_spec(json!({"x": format!("${{{{ 'x'{} }}}}", tenfold.repeat(5)).repeat(11)})), "larger than 1 MiB"),
    ] {
        let error = configs(&fields).err().unwrap_or_else(|| panic!("{cause}: it was accepted"));
        assert!(error.stall().is_some() && error.message.contains(cause), "{cause}: {}", error.message);
    }
}

#[test]
fn a_secret_gives_no_copy_of_its_data_and_a_snapshot_is_no_cluster() {
    let secrets = [
        json!({"name": "b", "uid": "1", "annotations": {names::LAST_APPLIED: "token", "region": "eu"}}),
        json!({"name": "a", "labels": {"ring": "1"}}),
        json!({"name": "snapshot", "labels": {names::REVISION: "1"}}),
    ];
    let expected = json!([
        {"name": "a", "labels": {"ring": "1"}, "annotations": {}},
        {"name": "b", "labels": {}, "annotations": {"region": "eu"}},
    ]);
    assert_eq!(json!(generators::of_secrets(&secrets)), expected);
}

#[test]
fn a_file_gives_a_value_for_each_document_and_item() {
    let set = set(&json!({"generators": [{"name": "it", "git": {"url": "u"}, "files": ["*"]}]}));
    let values = |text: &str| {
        generators::of_paths(&set.generators[0], &[Found { path: "envs/eu.1.yaml".into(), text: text.into() }])
    };
    for (text, contents) in [
        ("\u{feff}a: 1\r\n", json!([{"a": 1}])),
        ("a: 1\n---\na: 2\n", json!([{"a": 1}, {"a": 2}])),
        (r#"[{"a": 1}, {"a": 2}]"#, json!([{"a": 1}, {"a": 2}])),
        ("items: [{a: 1}]", json!([{"items": [{"a": 1}]}])),
        ("# nothing\n", json!([{}])),
    ] {
        assert_eq!(Value::from_iter(values(text).unwrap().iter().map(|it| it["content"].clone())), contents, "{text}");
    }
    let first = &values("").unwrap()[0];
    assert_eq!([&first["name"], &first["segments"]], [&json!("eu.1"), &json!(["envs", "eu.1.yaml"])]);
    assert!(
        values("a: [").is_err_and(|error| error.is(Stall::InvalidSource) && error.message.contains("envs/eu.1.yaml"))
    );
}

#[test]
fn each_remote_is_asked_once_and_pinned_in_its_own_terms() {
    let git = json!({"url": "g", "branch": "main"});
    let helm = |git: &Value| json!({"valuesFrom": [{"configMap": {"name": "m"}}, {"git": git, "file": "v.yaml"}]});
    let sources = |git: &Value, oci: Value, url: Value, version: &str| {
        json!([
            {"configMap": {"name": "m"}},
            {"git": git, "path": "a"},
            {"oci": oci},
            {"url": url},
            {"chart": {"repository": "r", "name": "c", "version": version}, "helm": helm(git)},
            {"git": {"url": "g", "commit": "fixed"}},
        ])
    };
    let followed = sources(&git, json!({"url": "o", "semver": "1.x"}), json!({"url": "u"}), "1.x");
    let configs = configs(&with_spec(json!({"resourcesFrom": followed}))).unwrap();
    let queries = pins::queries(&configs, &[]).unwrap();
    assert_eq!((queries.len(), pins::queries(&configs, &queries[1..]).unwrap().len()), (4, 1));
    let (with_digest, without) = (resolved(Some("D")), resolved(None));
    let revisions = |resolved| queries.iter().map(|query| (query.remote_key(), resolved)).collect();
    let mut pinned = sources(
        &json!({"url": "g", "commit": "R"}),
        json!({"url": "o", "digest": "R"}),
        json!({"url": "u", "sha256": "R"}),
        "R",
    );
    pinned[4]["chart"]["digest"] = "D".into();
    (1..6).for_each(|index| pinned[index]["pinnedOnly"] = true.into());
    assert_eq!(pins::pin(&configs[0], &revisions(&with_digest)).unwrap()["spec"]["resourcesFrom"], pinned);
    assert!(pins::pin(&configs[0], &revisions(&without)).unwrap_err().message.contains("no digest"));
    assert!(pins::pin(&configs[0], &HashMap::new()).is_err());
}

fn resolved(chart_digest: Option<&str>) -> Resolved {
    Resolved {
        observed: ObservedSource { revision: "R".into(), ..ObservedSource::stored("Git", "g", "") },
        chart_digest: chart_digest.map(str::to_owned),
        found: Default::default(),
        last_confirmed: LastConfirmed::new(std::time::Instant::now()),
    }
}

#[test]
fn content_that_several_configs_read_from_the_cluster_is_warned_of() {
    for (source, is_warned_of) in [
        (json!({"configMap": {"name": "shared"}}), true),
        (json!({"secret": {"name": "shared"}}), true),
        (json!({"configMap": {"name": "of-${{ it.n }}"}}), false),
        (json!({"git": {"url": "g"}, "helm": {"valuesFrom": [{"configMap": {"name": "shared"}}]}}), true),
        (json!({"git": {"url": "g"}, "helm": {"valuesFrom": [{"secret": {"name": "password"}}]}}), false),
    ] {
        let template = json!({"metadata": {"name": "c${{ it.n }}"}, "spec": {"resourcesFrom": [source]}});
        let configs = configs(&json!({"generators": [numbers("it", 2)], "template": template})).unwrap();
        assert_eq!(pins::unstaged_input(&configs).unwrap().is_some(), is_warned_of, "{template}");
    }
}
