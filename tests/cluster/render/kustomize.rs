//! Kustomizations, against what kustomize gives by hand.

use super::{CANARY, REMOTES, config_map, git, link, requests_under, run_directly};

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
    let expected = run_directly(&folder, "kustomize", &["build", "env/prod"]);
    assert!(expected.contains("three: x") && !expected.contains("unlisted"));
    assert_eq!([git("overlay").path("env/prod").text(), git("overlay").path("env").text()], [&*expected; 2]);
}

#[test]
fn what_kustomize_cannot_have_is_named() {
    let remote = format!("resources: ['{}/base/a.yaml']", REMOTES.url.replace("://", &format!("://me:{CANARY}@")));
    let literal = format!("secretGenerator: [{{name: s, literals: [{CANARY}]}}]");
    let cases = [
        ("missing/kustomization.yaml", "resources: [a.yaml]", "missing/a.yaml: no such file"),
        ("remote/kustomization.yaml", &remote, "remote/kustomization.yaml: it names a remote base"),
        ("literal/kustomization.yaml", &literal, "invalid literal source"),
        ("circle/kustomization.yaml", "resources: [../circle]", "cycle detected"),
        ("chart/kustomization.yaml", "helmCharts: [{name: web}]", "helmCharts is not supported"),
        ("inline/kustomization.yaml", "transformers: ['{kind: [']", "an inline entry of transformers:1"),
        ("plugin/kustomization.yaml", "transformers: [../broken/kustomization.yaml]", "broken/kustomization.yaml:2"),
        ("broken/kustomization.yaml", "a: 1\nresources: [", "broken/kustomization.yaml:2"),
    ];
    REMOTES.commit("unbuilt", &cases.map(|(name, text, _)| (name, text)));
    for (name, _, cause) in cases {
        git("unbuilt").path(name.split('/').next().unwrap()).fails(cause);
    }
    assert!(requests_under("/base/").is_empty());
}
