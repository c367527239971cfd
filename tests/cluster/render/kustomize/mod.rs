//! Kustomizations, against what kustomize gives by hand.

mod charts;
mod remotes;
mod settings;

use std::path::Path;

use serde_json::Value;
use testbed::{Remotes, run};

use super::{CANARY, REMOTES, config_map, git, link};

const OVERLAY: &str = "\
resources: [../../linked]
Components: [../../component]
namePrefix: prod-
configurations: [names.yaml]
patches: [{path: patches/one.yaml}, {patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {inline: x}}'}]
patchesStrategicMerge: [patches/two.yaml]
replacements: [{path: replace.yaml}]
configMapGenerator: [{name: made, files: [plain.txt, other=with space.txt], envs: [.env]}]
transformers: [plugins]
generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: inline}, files: [inline.txt]}']
";

#[test]
fn an_overlay_with_every_kind_of_reference_equals_kustomize_build() {
    let patch = |key: &str| format!("{}data: {{{key}: x}}", config_map("a"));
    let replace = "source: {name: a}\ntargets: [{select: {name: a}, fieldPaths: [data.one]}]";
    let plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: patches/three.yaml}";
    let folder = REMOTES.write(
        "overlay.git",
        &[
            ("base/kustomization.yml", "\u{feff}resources:\r\n- a.yaml\r\n"),
            ("base/a.yaml", &config_map("a")),
            ("base/unlisted.yaml", &config_map("unlisted")),
            ("component/Kustomization", "kind: Component\ncommonAnnotations: {a: b}"),
            ("env/prod/kustomization.yaml", OVERLAY),
            ("env/prod/names.yaml", "namePrefix: [{path: metadata/name}]"),
            ("env/prod/patches/one.yaml", &patch("one")),
            ("env/prod/patches/two.yaml", &patch("two")),
            ("env/prod/patches/three.yaml", &patch("three")),
            ("env/prod/replace.yaml", replace),
            ("env/prod/plain.txt", "plain"),
            ("env/prod/with space.txt", "other"),
            ("env/prod/inline.txt", "inline"),
            ("env/prod/.env", "A=1"),
            ("env/prod/plugins/kustomization.yaml", "resources: [patch.yaml]"),
            ("env/prod/plugins/patch.yaml", plugin),
        ],
    );
    link(&folder, "linked", "base");
    REMOTES.commit("overlay", &[]);
    let expected = build_directly(&folder, "env/prod");
    assert!(expected.contains("three: x") && !expected.contains("unlisted"));
    assert_eq!([git("overlay").path("env/prod").text(), git("overlay").path("env").text()], [&*expected; 2]);
}

#[test]
fn what_kustomize_cannot_have_is_named() {
    let remote = format!("resources: ['file://me:{CANARY}@/base/a.yaml']");
    let literal = format!("secretGenerator: [{{name: s, literals: [{CANARY}]}}]");
    let cases = [
        ("missing/kustomization.yaml", "resources: [a.yaml]", "missing/a.yaml: no such file"),
        ("remote/kustomization.yaml", &remote, "remote/kustomization.yaml: it names a URL that cannot be used"),
        ("literal/kustomization.yaml", &literal, "invalid literal source"),
        ("circle/kustomization.yaml", "resources: [../circle]", "cycle detected"),
        ("chart/kustomization.yaml", "helmCharts: [{name: web}]", "web has no repo, and is not in charts/web"),
        ("absolute/kustomization.yaml", "configMapGenerator: [{name: a, files: [/a]}]", "/a is outside the source"),
        ("above/kustomization.yaml", "resources: [../../remote-000/a.yaml]", "is outside the source"),
        ("inline/kustomization.yaml", "transformers: ['{kind: [']", "an inline entry of transformers:1"),
        ("plugin/kustomization.yaml", "transformers: [../broken/kustomization.yaml]", "broken/kustomization.yaml:2"),
        ("broken/kustomization.yaml", "a: 1\nresources: [", "broken/kustomization.yaml:2"),
    ];
    REMOTES.commit("unbuilt", &cases.map(|(name, text, _)| (name, text)));
    for (name, _, cause) in cases {
        git("unbuilt").path(name.split('/').next().unwrap()).fails(cause);
    }
}

#[test]
fn any_file_of_the_source_may_be_named() {
    let kustomization = "resources: [../shared/a.yaml]\npatches: [{path: ../shared/patch.yaml}]\n\
                         configMapGenerator: [{name: made, files: [../shared/one.txt, key=../shared/one.txt, two.txt]}]\n\
                         transformers: [../shared/plugin.yaml]";
    let plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: ../shared/more.yaml}";
    let files = [
        ("app/kustomization.yaml", kustomization),
        ("shared/a.yaml", &config_map("a")),
        ("shared/patch.yaml", &format!("{}data: {{patched: x}}", config_map("a"))),
        ("shared/more.yaml", &format!("{}data: {{more: x}}", config_map("a"))),
        ("shared/plugin.yaml", plugin),
        ("shared/one.txt", "one"),
    ];
    let folder = REMOTES.write("sideways.git", &files);
    link(&folder, "app/two.txt", "../shared/one.txt");
    REMOTES.commit("sideways", &[]);
    let expected = build_directly(&folder, "app");
    assert_eq!(git("sideways").path("app").text(), expected);
}

/// Runs kustomize as a user would, with git and Helm at hand.
#[track_caller]
fn build_directly(folder: &Path, path: &str) -> String {
    let mut command = REMOTES.program("kustomize");
    command.args(["build", "--enable-helm", "--load-restrictor=LoadRestrictionsNone", path]);
    run(command.env("PATH", Remotes::search_path()).current_dir(folder), "").success()
}

fn objects(text: &str) -> Vec<Value> {
    let documents = desiredconfig_core::manifest::read::documents(text.as_bytes(), "the result").unwrap();
    documents.into_iter().map(|document| document.value).collect()
}

fn names(text: &str) -> String {
    objects(text).iter().map(|object| testbed::text(&object["metadata"]["name"])).collect::<Vec<_>>().join(" ")
}
