//! Git over HTTP, HTTPS and SSH.

use serde_json::json;
use testbed::{KeyPair, Remotes, Sshd, items};

use super::{CANARY, REMOTES, config_map, git, git_at, link, login, redirect};

#[test]
fn each_kind_of_reference_gives_its_commit() {
    let commit = |name: &str| REMOTES.commit("refs", &[("a.yaml", &config_map(name))]);
    let first = commit("first");
    let second = commit("second");
    REMOTES.git("refs", &["tag", "--annotate", "--message=release", "v1.10.0"]);
    let third = commit("third");
    for (kind, name, at) in [("tag", "v1.9.0", &first), ("tag", "v2.0.0", &third), ("branch", "old/main", &second)] {
        REMOTES.git("refs", &[kind, name, at]);
    }
    let at = |at| git_at(&format!("{}/refs.git", REMOTES.url), at);
    for (reference, commit, name) in [
        (json!({"Commit": first.to_uppercase()}), &first, "first"),
        (json!("Head"), &third, "third"),
        (json!({"Branch": "main"}), &third, "third"),
        (json!({"Branch": "old/main"}), &second, "second"),
        (json!({"Tag": "v1.10.0"}), &second, "second"),
        (json!({"Semver": "1.x"}), &second, "second"),
    ] {
        let source = at(reference);
        assert_eq!((&source.revision(), source.text()), (commit, config_map(name)));
    }
    assert_eq!(REMOTES.fetch_count("refs"), 3);
    at(json!({"Branch": "v2.0.0"})).fails("has no branch v2.0.0");
    at(json!({"Tag": "main"})).fails("has no tag main");
    at(json!({"Semver": ">2"})).fails("has no tag in the range >2");
    at(json!({"Commit": "1".repeat(40)})).fails("has no commit 1111");
    at(json!({"Commit": &first[..8]})).fails("whole hash");
    git("refs").path("prod").fails("prod does not exist");
    git("nothing").fails("was not found");
    REMOTES.set_down("refs", true);
    git("refs").fails_transiently("503");
}

#[test]
fn a_server_of_the_old_protocol_gives_a_commit_that_is_no_tip() {
    let first = REMOTES.commit("old", &[("a.yaml", &config_map("first"))]);
    REMOTES.commit("old", &[("a.yaml", &config_map("second"))]);
    REMOTES.route(|request| {
        (request.path == "/old.git/info/refs").then(|| {
            let listed = REMOTES.git("old", &["upload-pack", "--advertise-refs", "--stateless-rpc", "."]);
            testbed::WebResponse::new(200, format!("001e# service=git-upload-pack\n0000{listed}"))
                .with_header("Content-Type", "application/x-git-upload-pack-advertisement")
        })
    });
    let at = |commit: &str| git_at(&format!("{}/old.git", REMOTES.url), json!({"Commit": commit}));
    assert_eq!(at(&first).text(), config_map("first"));
    at(&"1".repeat(40)).fails("has no commit");
}

#[test]
fn a_folder_is_read_in_order_through_links_and_without_other_files() {
    let marked = format!("\u{feff}{}", config_map("b").replace('\n', "\r\n"));
    let folder =
        REMOTES.write("folder.git", &[("app/z/b.yml", &marked), ("app/.hidden.yaml", "x"), ("app/notes", "x")]);
    link(&folder, "app/a.yaml", "../common/a");
    REMOTES.commit("folder", &[("common/a", &config_map("a")), ("docs/notes.txt", "x")]);
    let rendered = git("folder").path("./app/").render().unwrap();
    let files: Vec<_> = items(&rendered["files"]).iter().map(|file| json!([file["name"], file["text"]])).collect();
    assert_eq!(files, [json!(["app/a.yaml", config_map("a")]), json!(["app/z/b.yml", marked[3..]])]);
    assert_eq!(git("folder").path("common/a").render().unwrap()["files"][0]["is_found"], false);
    git("folder").path("docs").fails("no manifests in docs");
}

#[test]
fn many_requests_for_one_commit_are_one_fetch() {
    let files: Vec<_> = (0..40).map(|app| (format!("{app}/a.yaml"), config_map(&format!("app-{app}")))).collect();
    REMOTES.commit("many", &files.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>());
    let (source, revision) = (git("many"), git("many").resolve().unwrap());
    std::thread::scope(|scope| {
        for (name, text) in &files {
            let request = source.clone().path(name).render_request(revision.clone());
            scope.spawn(|| assert_eq!(source.renderer.call(request).unwrap()["files"][0]["text"], *text));
        }
    });
    assert_eq!(REMOTES.fetch_count("many"), 1);
}

#[test]
fn https_takes_a_private_ca_and_a_password_or_a_token() {
    REMOTES.commit("private-https", &[("a.yaml", &config_map("a"))]);
    let url = format!("{}/private-https.git", REMOTES.secure_url);
    let with = |url: &str, mut entries: serde_json::Value| {
        entries["ca.crt"] = json!(REMOTES.ca.replace('\n', "\r\n"));
        git_at(url, json!("Head")).secret(entries)
    };
    let written = |password: &str| url.replace("://", &format!("://{}:{password}@", Remotes::USERNAME));
    assert_eq!(with(&url, login()).text(), config_map("a"));
    assert_eq!(
        with(&url, json!({"username": "reader\n", "token": format!("{}\n", Remotes::PASSWORD)})).text(),
        config_map("a")
    );
    assert_eq!(with(&written(Remotes::PASSWORD), json!({})).text(), config_map("a"));
    with(&written(CANARY), json!({})).fails("refused the password");
    with(&url, json!({"password": CANARY})).fails("refused the password");
    with(&url, json!({})).fails("needs authentication");
    git_at(&url, json!("Head")).secret(login()).fails("is not trusted");
    git_at(&url, json!("Head")).secret(json!({"ca.crt": CANARY})).fails("ca.crt in secretRef is not a certificate");
}

#[test]
fn ssh_needs_the_right_key_on_both_sides() {
    REMOTES.commit("ssh", &[("a.yaml", &config_map("a"))]);
    let server = Sshd::start();
    let KeyPair { private: other_key, public: other_public } = KeyPair::generate();
    let with = |name: &str, identity: &str, known_hosts: &str| {
        let source = git_at(&format!("{}{}/{name}.git", server.url, REMOTES.root().display()), json!("Head"));
        source.allow_only(&[&server.url]).secret(json!({"identity": identity, "known_hosts": known_hosts}))
    };
    let (identity, known) = (&server.identity, &server.known_hosts);
    assert_eq!(with("ssh", identity.replace('\n', "\r\n").trim(), known).text(), config_map("a"));
    let host = known.split(' ').next().unwrap();
    with("ssh", identity, &format!("{host} {other_public}")).fails("is not the one in known_hosts");
    with("ssh", identity, &format!("other.example.com {other_public}")).fails("is not in known_hosts");
    with("ssh", identity, "").fails("needs known_hosts");
    with("ssh", &other_key, known).fails("refused the key");
    with("ssh", CANARY, known).fails("not a private key");
    with("nothing", identity, known).fails("was not found");
}

/// Makes the repository at `url` a submodule of `outer`, at the path `lib`.
pub fn add_submodule(outer: &str, url: &str, commit: &str) {
    REMOTES.commit(outer, &[(".gitmodules", &format!("[submodule \"a.b\"]\npath = lib\nurl = {url}\n"))]);
    REMOTES.git(outer, &["update-index", "--add", "--cacheinfo", &format!("160000,{commit},lib")]);
    REMOTES.git(outer, &["commit", "--message=nest"]);
}

#[test]
fn submodules_come_at_their_commits_with_the_same_password() {
    let pinned = REMOTES.commit("private-inner", &[("a.yaml", &config_map("pinned"))]);
    REMOTES.commit("private-inner", &[("a.yaml", &config_map("later"))]);
    add_submodule("middle", "../private-inner.git", &pinned);
    add_submodule("outer", &format!("{}/middle.git", REMOTES.url), &REMOTES.git("middle", &["rev-parse", "HEAD"]));
    assert_eq!(git("outer").secret(login()).path("lib/lib").text(), config_map("pinned"));
    git("outer").fails("the submodule lib/lib: ");
}

#[test]
fn a_repository_that_has_moved_is_followed() {
    REMOTES.commit("private-moved", &[("a.yaml", &config_map("a"))]);
    redirect("/former.git", format!("{}/private-moved.git", REMOTES.url));
    assert_eq!(git("former").secret(login()).text(), config_map("a"));
}

#[test]
fn a_lost_submodule_fails_only_what_reaches_it_and_is_tried_again() {
    let inner = REMOTES.commit("theme", &[("b.yaml", &config_map("b"))]);
    link(&REMOTES.write("themed.git", &[("linked/keep", "")]), "linked/b.yaml", "../lib/b.yaml");
    REMOTES.commit(
        "themed",
        &[("app/a.yaml", &config_map("a")), ("overlay/kustomization.yaml", "resources: [../lib/b.yaml]")],
    );
    add_submodule("themed", "../theme.git", &inner);
    REMOTES.set_down("theme.git", true);
    assert_eq!(git("themed").path("app").text(), config_map("a"));
    for path in ["", "lib", "lib/b.yaml", "linked", "overlay"] {
        git("themed").path(path).fails_transiently("the submodule lib: ");
    }
    REMOTES.set_down("theme.git", false);
    assert_eq!(git("themed").path("lib").text(), config_map("b"));
}
