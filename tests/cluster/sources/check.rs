//! The check for a pull request: `diff --checkout`, and `diff NAME -f FOLDER`.

use serde_json::{Value, json};
use testbed::{AgeKey, Config, Output, eventually, items, text};

use super::{REMOTES, cli, git, operator, prefix, value, wait_ready_at};
use crate::objects::config_map;

const CANARY: &str = "canary-5170";

/// A config that follows the folder `root` of a repository with the name of its namespace.
struct Repository(Config);

impl Repository {
    fn start(name: &str, files: &[(&str, Value)]) -> Self {
        let repository = Self(operator().config(name));
        repository.write(files);
        let commit = REMOTES.commit(name, &[]);
        wait_ready_at(repository.0.set(json!({"resourcesFrom": [git(name, "root")]})), &commit);
        repository
    }

    /// A null removes the file.
    fn write(&self, files: &[(&str, Value)]) {
        for (path, content) in files {
            let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
            let root = REMOTES.write(&format!("{}.git", self.0.namespace), &[(path, &text)]);
            if content.is_null() {
                std::fs::remove_file(root.join(path)).unwrap();
            }
        }
    }

    fn folder(&self) -> String {
        format!("{}/{}.git", REMOTES.root().display(), self.0.namespace)
    }

    fn check(&self, more: &[&str]) -> Output {
        let checkout = format!("{}{}.git={}", prefix(), self.0.namespace, self.folder());
        cli(&self.0, &[&["diff", "--checkout", &checkout, "-o", "json"], more].concat(), "")
    }
}

fn child(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": name}, "spec": spec})
}

fn follower(repository: &str, name: &str, path: &str) -> Value {
    child(name, json!({"resourcesFrom": [git(repository, path)]}))
}

fn with_variables(repository: &str, path: &str, from: Value) -> Value {
    let mut source = git(repository, path);
    source["substitute"] = json!({"from": [from]});
    source
}

#[track_caller]
fn assert_actions(output: &Output, code: i32, expected: &[&str]) {
    let report = output.json();
    // An heir's write that only records its ownership changes nothing.
    let differing = items(&report["objects"]).iter().filter(|object| object["sync"] != "InSync");
    let mut found: Vec<_> = differing.map(|it| format!("{} {}", text(&it["name"]), text(&it["action"]))).collect();
    found.sort();
    assert!(output.code == code && found == expected, "{found:?} {output:?}");
}

#[test]
fn the_flags_for_a_folder_are_refused_with_a_checkout() {
    let repository = Repository(operator().config("check-flags"));
    for flag in ["--values", "--release-name"] {
        let output = repository.check(&[flag, "more"]);
        assert!(output.code == 2 && output.stderr.contains("cannot be used with"), "{output:?}");
    }
}

#[test]
fn children_are_followed_to_their_objects_and_a_move_is_no_prune() {
    let name = "check-tree";
    let mut kept = config_map("kept", "1");
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let repository = Repository::start(
        name,
        &[
            ("root/a.yaml", follower(name, "a", "a")),
            ("root/b.yaml", follower(name, "b", "b")),
            ("root/gone.yaml", follower(name, "gone", "gone")),
            ("a/moves.yaml", config_map("moves", "1")),
            ("a/deep.yaml", follower(name, "deep", "deep")),
            ("b/in-b.yaml", config_map("in-b", "1")),
            ("deep/in-deep.yaml", config_map("in-deep", "1")),
            ("gone/in-gone.yaml", config_map("in-gone", "1")),
            ("gone/kept.yaml", kept),
        ],
    );
    assert_actions(&repository.check(&[]), 0, &[]);

    repository.write(&[("a/moves.yaml", Value::Null), ("b/moves.yaml", config_map("moves", "1"))]);
    for selected in ["a", "b"] {
        let folder = format!("{}/{selected}", repository.folder());
        assert_actions(&repository.check(&[selected]), 1, &["moves handOver"]);
        assert_actions(
            &cli(&repository.0, &["diff", selected, "-f", &folder, "-o", "json"], ""),
            1,
            &["moves handOver"],
        );
    }

    let variables = with_variables(name, "new", json!({"configMap": {"name": "variables"}}));
    repository.write(&[
        ("root/b.yaml", follower(name, "renamed", "b")),
        ("root/gone.yaml", Value::Null),
        ("root/new.yaml", child("new", json!({"resourcesFrom": [variables]}))),
        ("new/in-new.yaml", config_map("in-${key}", "1")),
        ("deep/variables.yaml", config_map("variables", "new")),
        ("deep/in-deep.yaml", config_map("in-deep", "2")),
    ]);
    let expected = [
        "b delete",
        "gone delete",
        "in-b handOver",
        "in-deep update",
        "in-gone delete",
        "in-new create",
        "kept release",
        "moves handOver",
        "new create",
        "renamed create",
        "variables create",
    ];
    let output = repository.check(&["config"]);
    assert_actions(&output, 1, &expected);
    assert!(!output.stdout.contains("Conflict"), "{output:?}");
    assert_eq!(
        ["in-deep", "in-gone", "in-new"].map(|map| value(&repository.0, map)),
        [json!("1"), json!("1"), Value::Null]
    );

    let uid = |map: &str| repository.0.live("v1", &format!("configmaps/{map}"))["metadata"]["uid"].take();
    let before = ["in-b", "moves", "kept"].map(uid);
    wait_ready_at(&repository.0, &REMOTES.commit(name, &[]));
    eventually("the merge has done what the check said", || repository.check(&[]).code == 0);
    assert_eq!((["in-b", "moves", "kept"].map(uid), uid("in-gone")), (before, Value::Null));
}

#[test]
fn a_checkout_stands_for_one_branch_and_endless_children_are_an_error() {
    let name = "check-branch";
    let repository =
        Repository::start(name, &[("root/a.yaml", config_map("a", "1")), ("b/b.yaml", config_map("b", "1"))]);
    REMOTES.git(name, &["branch", "release"]);
    let mut released = follower(name, "released", "b");
    released["spec"]["resourcesFrom"][0]["git"]["branch"] = "release".into();
    repository.write(&[("root/released.yaml", released), ("b/b.yaml", config_map("only-on-main", "1"))]);
    assert_actions(&repository.check(&["--allow-source", &prefix()]), 1, &["b create", "released create"]);
    let unread = repository.check(&["--base", "release"]);
    assert!(unread.code == 2 && unread.stderr.contains("no selected config follows the branch release"), "{unread:?}");

    let mut source = git(name, "endless");
    source["substitute"] = json!({"values": {"NAME": "${NAME}x"}});
    let endless = child("${NAME}", json!({"resourcesFrom": [source]}));
    let first: Value = endless.to_string().replace("${NAME}", "x").parse().unwrap();
    repository.write(&[("root/released.yaml", first), ("endless/next.yaml", endless)]);
    let refused = repository.check(&[]);
    assert!(refused.code == 2 && refused.stderr.contains("more than the limit"), "{refused:?}");
}

#[test]
fn a_child_shows_only_what_its_account_may_read_and_no_secret_of_its_parent() {
    let name = "check-rights";
    let repository = Repository::start(name, &[("root/a.yaml", config_map("a", "1"))]);
    let Repository(config) = &repository;
    config.kubectl(&["create", "configmap", "private", "--from-literal", &format!("key={CANARY}")]);
    config.kubectl(&["create", "secret", "generic", "private", "--from-literal", &format!("key={CANARY}")]);
    let variables = with_variables(name, "b", json!({"configMap": {"name": "private"}}));
    for spec in [json!({"resources": [config_map("private", "other")]}), json!({"resourcesFrom": [variables]})] {
        let mut limited = child("limited", spec);
        limited["spec"]["serviceAccountName"] = "nobody".into();
        repository.write(&[("root/child.yaml", limited), ("b/a.yaml", config_map("a", "${key}"))]);
        let said = format!("{:?}", repository.check(&["--allow-gaps"]));
        assert!(said.contains("code: 2") && said.contains("only if nobody may") && !said.contains(CANARY), "{said}");
    }

    let inline = |value| child("inline", json!({"resources": [config_map("shown", value)]}));
    repository.write(&[("root/child.yaml", inline("1"))]);
    wait_ready_at(config, &REMOTES.commit(name, &[]));
    let source = with_variables(name, "root", json!({"secret": {"name": "private"}}));
    config.set(json!({"resourcesFrom": [source]})).wait_for("Ready");
    repository.write(&[("root/child.yaml", inline("${key}"))]);
    let output = repository.check(&[]);
    assert_actions(&output, 1, &["inline update", "shown update"]);
    assert!(!format!("{output:?}").contains(CANARY), "{output:?}");

    let named = [config_map("${key}", "1"), child("${key}", json!({"resources": [config_map("below", "1")]}))];
    repository.write(&[("root/child.yaml", child("inline", json!({"resources": named})))]);
    let said = format!("{:?}", repository.check(&[]));
    assert!(said.contains("new children are not checked") && !said.contains(CANARY), "{said}");
}

#[test]
fn what_the_caller_may_not_read_or_decrypt_is_a_gap_and_the_rest_is_checked() {
    let (name, key) = ("check-gaps", AgeKey::generate());
    let secret = |name: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"a": CANARY}});
    let repository = Repository::start(
        name,
        &[
            ("root/a.yaml", config_map("a", "1")),
            ("root/b.yaml", config_map("b", "1")),
            ("root/plain.yaml", secret("plain")),
            ("more/s.yaml", key.encrypt("s.yaml", &secret("encrypted").to_string()).into()),
        ],
    );
    let Repository(config) = &repository;
    config.kubectl(&["create", "role", "view", "--verb=get,list", "--resource=configmaps,desiredconfigs"]);
    config.kubectl(&["create", "rolebinding", "view", "--role=view", "--user=reviewer"]);
    repository.write(&[("root/a.yaml", config_map("a", "2")), ("root/b.yaml", Value::Null)]);
    assert_actions(&repository.check(&["--as=reviewer"]), 2, &["a update", "b delete"]);
    let allowed = repository.check(&["--as=reviewer", "--allow-gaps"]);
    assert_actions(&allowed, 1, &["a update", "b delete"]);
    assert!(allowed.json()["notChecked"].to_string().contains("Secret check-gaps/plain"), "{allowed:?}");

    config.kubectl(&["create", "secret", "generic", "age", "--from-literal", &format!("a.agekey={}", key.text)]);
    let mut encrypted = git(name, "more");
    encrypted["decryption"] = json!({"secretRef": {"name": "age"}});
    config.set(json!({"resourcesFrom": [git(name, "root"), encrypted]})).wait_for("Ready");
    let allowed = repository.check(&["--as=reviewer", "--allow-gaps"]);
    assert_actions(&allowed, 1, &["a update"]);
    assert!(allowed.json()["notChecked"].to_string().contains("resourcesFrom[1]"), "{allowed:?}");

    let file = child("config", json!({"resources": []})).to_string();
    let hidden = cli(config, &["diff", "-f", "-", "--as=stranger"], &file);
    assert!(hidden.code == 2 && hidden.stderr.contains("may not be read"), "{hidden:?}");
}
