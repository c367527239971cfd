//! What a tenant's content must not reach.

use serde_json::json;
use testbed::TempFolder;

use super::{
    CANARY, REMOTES, chart, chart_file, config_map, git, git::add_submodule, git_at, link, login, redirect,
    requests_under, tar, url,
};

#[test]
fn no_link_or_path_leads_out_of_a_repository() {
    let outside = TempFolder::new("outside");
    let (file, chart_yaml) = (outside.write("a.yaml", config_map(CANARY)), chart_file("web", "1.0.0"));
    let climb = format!("{}{}", "../".repeat(12), outside.path().display());
    let files = [
        ("plain/.keep", ""),
        ("circle/.keep", ""),
        ("web/Chart.yaml", &*chart_yaml),
        ("linked/kustomization.yaml", "configMapGenerator: [{name: a, files: [a.yaml]}]"),
        ("climbing/kustomization.yaml", &format!("resources: ['{climb}']")),
        ("dependent/Chart.yaml", &format!("{chart_yaml}dependencies: [{{name: a, repository: 'file://{climb}'}}]")),
        ("own/Chart.yaml", &format!("{chart_yaml}dependencies: [{{name: web, repository: 'file://.'}}]")),
    ];
    let folder = REMOTES.write("escape.git", &files);
    for name in ["plain/a.yaml", "web/values.yaml", "linked/a.yaml"] {
        link(&folder, name, &file);
    }
    link(&folder, "folder", &climb);
    link(&folder, "circle/again", ".");
    REMOTES.commit("escape", &[]);
    for path in ["plain", "web", "linked", "folder", "folder/a.yaml"] {
        git("escape").path(path).fails("is a link out of the source");
    }
    for path in ["..", "plain/../../package", "climbing", "dependent"] {
        git("escape").path(path).fails("is outside the source");
    }
    git("escape").path("circle").fails("in a circle");
    git("escape").path("own").fails("in a circle");
}

#[test]
fn an_archive_writes_and_reads_nothing_outside() {
    let (outside, folder) = (TempFolder::new("outside"), REMOTES.write("escape", &[("a.yaml", &config_map("a"))]));
    let file = outside.write("a.yaml", config_map(CANARY));
    link(&folder, "out", outside.path());
    let renamed = |to: &str| format!("--transform=s,^a.yaml,{to},");
    tar(&folder, &["czPf", "climbing.tgz", &renamed("../a.yaml"), "a.yaml"]);
    tar(&folder, &["czPf", "absolute.tgz", &renamed(file.to_str().unwrap()), "a.yaml"]);
    tar(&folder, &["czf", "through.tgz", &renamed("out/a.yaml"), "out", "a.yaml"]);
    tar(&folder, &["czf", "link.tgz", "out"]);
    url("escape/climbing.tgz").fails("is outside the source");
    url("escape/absolute.tgz").fails("is outside the source");
    url("escape/through.tgz").fails("cannot unpack out");
    url("escape/link.tgz").fails("is a link out of the source");
    assert_eq!(std::fs::read_to_string(file).unwrap(), config_map(CANARY));
}

#[test]
fn nothing_leads_outside_the_allowed_prefixes() {
    let (allowed, theirs) = (format!("{}/ours", REMOTES.url), format!("{}/theirs", REMOTES.url));
    let chart_yaml = chart_file("web", "1.0.0");
    let commit = REMOTES.commit("theirs/a", &[("a.yaml", &config_map(CANARY))]);
    add_submodule("ours/absolute", &format!("{theirs}/a.git"), &commit);
    add_submodule("ours/relative", "../../theirs/a.git", &commit);
    add_submodule("ours/local", &format!("file://{}/theirs/a.git", REMOTES.root().display()), &commit);
    let dependent = format!("{chart_yaml}dependencies: [{{name: a, version: 1.x, repository: '{theirs}'}}]");
    REMOTES.commit("ours/dependent", &[("Chart.yaml", &dependent)]);
    let index = format!("entries: {{web: [{{version: 1.0.0, urls: ['{theirs}/web.tgz']}}]}}");
    REMOTES.write("ours", &[("index.yaml", &index)]);
    redirect("/ours/moved", theirs.clone());
    for source in [
        git("theirs/a"),
        url("ours/../theirs/a.yaml"),
        url("ours/moved/a.yaml"),
        git("ours/moved/a"),
        git("ours/absolute"),
        git("ours/relative"),
        git("ours/dependent"),
        chart(&allowed, None),
        chart(&format!("{allowed}/moved"), None),
    ] {
        source.allow_only(&[&allowed]).fails("is not allowed");
    }
    git("ours/local").with("/remote/access/is_trusted", json!(true)).fails("never allowed");
    assert!(requests_under("/theirs").is_empty());
}

#[test]
fn a_branch_named_like_a_flag_is_no_flag() {
    let scratch = TempFolder::new("flag");
    let flag = format!("--upload-pack=touch${{IFS}}{}/ran", scratch.path().display());
    REMOTES.commit("flag", &[("a.yaml", &config_map("a"))]);
    let at = |at| git_at(&format!("{}/flag.git", REMOTES.url), at);
    at(json!({"Branch": flag})).fails("not a valid name");
    at(json!({"Tag": flag})).fails("not a valid name");
    at(json!({"Commit": flag})).fails("whole hash");
    let source = git("flag");
    source
        .renderer
        .call(source.render_request(json!({"name": flag, "pin": ""})))
        .unwrap_err()
        .assert_permanent("whole hash");
    assert!(requests_under("/flag.git").is_empty() && !scratch.path().join("ran").exists());
}

#[test]
fn what_one_credential_fetched_is_not_there_for_another() {
    REMOTES.commit("private-cached", &[("a.yaml", &config_map(CANARY))]);
    REMOTES.write("private-cached", &[("a.yaml", &config_map(CANARY))]);
    REMOTES.publish_chart(
        "private-charts",
        &[("Chart.yaml", &chart_file("web", "1.0.0")), ("templates/a.yaml", &config_map(CANARY))],
    );
    for source in
        [git("private-cached"), url("private-cached/a.yaml"), chart(&format!("{}/private-charts", REMOTES.url), None)]
    {
        let owner = source.clone().secret(login());
        assert!(owner.text().contains(CANARY));
        let error_for =
            |other: super::Source| other.renderer.call(other.render_request(owner.resolve().unwrap())).unwrap_err();
        error_for(source.clone()).assert_permanent("needs authentication");
        error_for(source.secret(json!({"username": "reader", "password": "guess"})))
            .assert_permanent("refused the password");
        error_for(owner.clone().allow_only(&[])).assert_permanent("is not allowed");
    }
}

#[test]
fn a_password_goes_to_no_other_server() {
    let commit = REMOTES.commit("elsewhere/a", &[("a.yaml", &config_map("a"))]);
    REMOTES.write("elsewhere", &[("a.yaml", &config_map("a"))]);
    add_submodule("private-parent", &format!("{}/elsewhere/a.git", REMOTES.secure_url), &commit);
    redirect("/private-away", format!("{}/elsewhere", REMOTES.secure_url));
    let mut entries = login();
    entries["ca.crt"] = json!(REMOTES.ca);
    for source in [git("private-parent"), git("private-away/a"), url("private-away/a.yaml")] {
        assert_eq!(source.secret(entries.clone()).text(), config_map("a"));
    }
    assert!(requests_under("/elsewhere").iter().all(|request| request.header("authorization").is_empty()));
}
