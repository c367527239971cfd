//! Remote bases and files.

use serde_json::json;
use testbed::items;

use super::{build_directly, names};
use crate::render::{CANARY, REMOTES, config_map, git, git::add_submodule, requests_under};

#[test]
fn remote_bases_and_files_equal_kustomize_build_and_keep_given_revisions() {
    let url = &REMOTES.url;
    let base = |name: &str| {
        let files = [
            ("app/kustomization.yaml", "resources: [a.yaml]"),
            ("app/a.yaml", &config_map(name)),
            ("nested/kustomization.yaml", &format!("resources: ['{url}/far-base.git//app?ref=v1']\nnamePrefix: n-")),
            ("extra/kustomization.yaml", "kind: Component\ncommonAnnotations: {a: b}"),
        ];
        REMOTES.commit("far-base", &files)
    };
    let first = base("first");
    base("tagged");
    REMOTES.git("far-base", &["tag", "v1"]);
    base("branch");
    REMOTES.git("far-base", &["branch", "team/next"]);
    base("head");
    let patch = format!("{}data: {{patched: x}}", config_map("file"));
    REMOTES.write("far-files/latest", &[("install", &config_map("file")), ("patch.yaml", &patch)]);
    let kustomization = json!({
        "resources": [
            format!("{url}/far-base.git/app?ref={first}"),
            format!("{url}/far-base.git//app?version=v1"),
            format!("git::{url}/far-base.git//app?ref=team/next&timeout=90"),
            format!("{url}/far-base.git//app"),
            format!("{url}/far-base.git//nested"),
            format!("{url}/far-files/latest/install"),
        ],
        "components": [format!("{url}/far-base.git//extra")],
        "patches": [{"path": format!("{url}/far-files/latest/patch.yaml")}],
    });
    REMOTES.commit("far", &[("kustomization.yaml", &kustomization.to_string())]);
    let expected = build_directly(&REMOTES.root().join("far.git"), ".");
    let rendered = git("far").render().unwrap();
    assert_eq!(rendered["files"][0]["text"], expected);
    assert_eq!(names(&expected), "branch file first head n-tagged tagged");
    assert_eq!(items(&rendered["remotes"]).len(), 6);

    base("moved");
    assert_eq!(git("far").with("/options/resolved", rendered["remotes"].clone()).text(), expected);
    assert!(git("far").text().contains("moved"));
    REMOTES.set_down("far-base", true);
    git("far").fails_transiently("far-base.git");
}

#[test]
fn a_remote_that_cannot_be_used_is_named_without_its_password() {
    let url = REMOTES.url.replace("://", &format!("://me:{CANARY}@"));
    let naming = |entry: &str| format!("resources: ['{url}/{entry}']");
    let cases = [
        ("file/kustomization.yaml", &*naming("unusable-files/a.yaml"), "unusable-files/a.yaml"),
        ("ref/kustomization.yaml", &naming("unusable.git//file?ref=v9"), "has no tag v9"),
        ("path/kustomization.yaml", &naming("unusable.git//nowhere"), "nowhere does not exist"),
        ("climb/kustomization.yaml", &naming("unusable.git//../x"), "is outside the source"),
        ("circle/kustomization.yaml", &naming("unusable.git//circle"), "cycle detected"),
        ("broken/kustomization.yaml", "resources: [a.yaml]", "broken/a.yaml: no such file"),
        ("inner/kustomization.yaml", &naming("unusable.git//broken"), "unusable.git//broken/a.yaml: no such file"),
    ];
    REMOTES.commit("unusable", &cases.map(|(name, text, _)| (name, text)));
    git("unusable").path("file").allow_only(&[&format!("{}/unusable.git", REMOTES.url)]).fails("is not allowed");
    assert!(requests_under("/unusable-files/").is_empty());
    for (name, _, cause) in cases {
        git("unusable").path(name.split('/').next().unwrap()).fails(cause);
    }
}

#[test]
fn submodules_timeout_and_config_home_are_not_ignored() {
    let inner = REMOTES.commit("options-inner", &[("a.yaml", &config_map("inner"))]);
    REMOTES.commit("options-base", &[("app/kustomization.yaml", "resources: [../lib/a.yaml]")]);
    add_submodule("options-base", "../options-inner.git", &inner);
    let base = |query: &str| format!("resources: ['{}/options-base.git//app?{query}']", REMOTES.url);
    REMOTES.commit(
        "options",
        &[
            ("with/kustomization.yaml", &base("submodules=true&timeout=5m")),
            ("without/kustomization.yaml", &base("submodules=false")),
            ("hurried/kustomization.yaml", &base("timeout=1ms")),
            ("home/kustomization.yaml", "helmGlobals: {configHome: a}\nhelmCharts: [{name: a}]"),
        ],
    );
    assert_eq!(names(&git("options").path("with").text()), "inner");
    git("options").path("without").fails("lib is a submodule");
    git("options").path("hurried").fails_transiently("within its timeout of 1ms");
    git("options").path("home").fails("configHome is not supported");
}
