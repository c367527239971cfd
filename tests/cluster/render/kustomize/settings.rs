//! A config's `kustomize` and `directory`, the post-render, and the reading of single files.

use serde_json::{Value, json};
use testbed::{AgeKey, items, text};

use super::{names, objects};
use crate::render::{CANARY, REMOTES, config_map, git};

const COMPONENT: &str = "kind: Component\nresources: [added.yaml]";

#[test]
fn settings_edit_a_kustomization_or_stand_for_one() {
    let files = [
        ("app/kustomization.yaml", "resources: [a.yaml]\nnamePrefix: old-"),
        ("app/a.yaml", &config_map("a")),
        ("plain/b.yaml", &config_map("b")),
        ("plain/values.yaml", "replicas: 3"),
        ("plain/test/c.json", &testbed::yaml(&config_map("c")).to_string()),
        ("plain/built/kustomization.yaml", "resources: [../../app]"),
        ("extra/kustomization.yaml", COMPONENT),
        ("extra/added.yaml", &config_map("added")),
    ];
    REMOTES.commit("edited", &files);
    let settings = json!({"namePrefix": "new-", "namespace": "shop", "labels": {"a": "1"}, "components": ["../extra"]});
    let edited = |path: &str| git("edited").path(path).with("/options/kustomize", settings.clone());
    let text = edited("app").text();
    assert_eq!(names(&text), "new-a new-added");
    assert_eq!(objects(&text)[0]["metadata"], json!({"name": "new-a", "namespace": "shop", "labels": {"a": "1"}}));
    assert_eq!(names(&edited("plain").text()), "new-b new-c new-old-a new-added");
    assert_eq!(names(&edited("plain/b.yaml").text()), "new-b new-added");
    edited("plain/test").fails("kustomize.components: ../extra is no folder");
    edited("").fails("is outside the source");

    let filtered = |path: &str, directory: Value| edited(path).with("/options/directory", directory);
    assert_eq!(names(&filtered("plain", json!({"recurse": false})).text()), "new-b new-added");
    assert_eq!(names(&filtered("plain", json!({"exclude": ["b*"]})).text()), "new-c new-added");
    filtered("plain", json!({"include": ["*.yml"]})).fails("leave no file");
    filtered("plain", json!({"include": ["{a"]})).fails("directory.include");
    filtered("app", json!({})).fails("app is a kustomization");
    filtered("plain/b.yaml", json!({})).fails("is one file");
}

#[test]
fn a_post_render_keeps_the_order_and_takes_repeated_and_generated_names() {
    REMOTES.commit("post", &[("extra/kustomization.yaml", COMPONENT), ("extra/added.yaml", &config_map("added"))]);
    let object = |metadata: Value, data: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"from": data}});
    let input = [
        object(json!({"name": "z", "annotations": {"helm.sh/hook": "pre-install"}}), "hook"),
        object(json!({"generateName": "job-"}), "one"),
        object(json!({"name": "dropped"}), ""),
        object(json!({"name": "z"}), "ordinary"),
        object(json!({"generateName": "job-"}), "two"),
        json!({"apiVersion": "v1", "kind": "List", "items": [object(json!({"name": "a"}), "listed")]}),
        json!({"apiVersion": "v1", "kind": "List", "items": []}),
    ];
    let manifests: String = input.iter().map(|object| format!("---\n# Source\n---\n{object}\n")).collect();
    let settings = json!({"namePrefix": "p-", "components": ["extra"], "patches": [
        {"patch": format!("{}$patch: delete", config_map("dropped"))},
        {"patch": format!("{}data: {{from: patched}}", config_map("a"))},
        {"target": {"name": "z"}, "patch": "- {op: add, path: /metadata/annotations, value: {a: b}}"},
    ]});
    let task = json!({"PostRender": {"manifests": manifests, "is_secret": false}});
    let output = git("post").with("/options/kustomize", settings).with("/options/task", task).text();
    let expected = [
        object(json!({"name": "p-z", "annotations": {"a": "b"}}), "hook"),
        object(json!({"generateName": "p-job-"}), "one"),
        object(json!({"name": "p-z", "annotations": {"a": "b"}}), "ordinary"),
        object(json!({"generateName": "p-job-"}), "two"),
        object(json!({"name": "p-a"}), "patched"),
        testbed::yaml(&config_map("p-added")),
    ];
    assert_eq!(objects(&output), expected);
}

#[test]
fn decrypted_files_come_with_a_masked_form() {
    let key = AgeKey::generate();
    let secret = format!("{}data: {{password: {CANARY}}}", config_map("secret"));
    let files = [("app/secret.yaml", &*key.encrypt("secret.yaml", &secret)), ("app/open.yaml", &config_map("open"))];
    REMOTES.commit("masked", &files);
    let source = || git("masked").path("app").with("/options/age_keys", json!([key.text]));

    let rendered = source().with("/options/kustomize", json!({"labels": {"a": "b"}})).render().unwrap();
    let [real, masked] = ["files", "masked_files"].map(|field| text(&rendered[field][0]["text"]));
    assert!(rendered["files"][0]["is_secret"] == true && real.contains(CANARY) && !masked.contains(CANARY));
    assert_eq!((names(masked), &objects(masked)[0]), (names(real), &objects(real)[0]));

    let reading = |names: &[&str]| source().with("/options/task", json!({"ReadFiles": names}));
    let read = reading(&["/app/open.yaml", "absent.yaml", "secret.yaml"]).render().unwrap();
    let found: Vec<_> = items(&read["files"]).iter().map(|file| (text(&file["name"]), &file["is_secret"])).collect();
    assert_eq!(found, [("/app/open.yaml", &json!(false)), ("secret.yaml", &json!(true))]);
    assert!(!text(&read["masked_files"][0]["text"]).contains(CANARY));
    reading(&["../../a.yaml"]).fails("is outside the source");
    reading(&["/app"]).fails("is a folder");
}
