//! Only the fields that depend on a secret are hidden.

use serde_json::{Value, json};
use testbed::{AgeKey, Config, items, text};

use super::fixtures::child;
use super::{REMOTES, cli, git, operator, prefix, value, wait_ready_at};
use crate::lifecycle::fixtures::Steps;
use crate::objects::config_map;
use crate::person::patch_config_map;

const PASSWORD: &str = "marlinspike";

fn secret(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": password}})
}

/// Returns the status, the Events and the log, with what these commands print.
fn everything_shown(config: &Config, commands: &[&[&str]]) -> String {
    let outputs: Vec<_> = commands.iter().map(|args| cli(config, args, "")).collect();
    format!("{outputs:?}{}{:?}{}", config.status(), config.events(), config.operator.log())
}

/// Returns the drift of one object, as `path: live > desired`.
fn drift(config: &Config, kind: &str, name: &str) -> Vec<String> {
    let describe = |it: &Value| format!("{}: {} > {}", text(&it["path"]), text(&it["live"]), text(&it["desired"]));
    items(&config.entry(kind, name)["drift"]).iter().map(describe).collect()
}

#[test]
fn a_value_beside_a_sops_file_is_shown_and_a_value_or_a_name_from_it_is_not() {
    let (config, key) = (operator().config("secrecy-sops"), AgeKey::generate());
    let keys = json!({"metadata": {"name": "age"}, "stringData": {"key.agekey": key.text}});
    config.cluster().post(&config.object_path("v1", "secrets"), &keys).success();
    let encrypted = key.encrypt("db.json", &secret(PASSWORD).to_string());
    let generated = key.encrypt("a.env", &format!("A={PASSWORD}\n"));
    let commit = |tag: &str, target: &str| {
        let mut settings = config_map("a", "to be replaced");
        settings["data"]["tag"] = tag.into();
        let kustomization = json!({
            "resources": ["db.json", "a.json"],
            "secretGenerator": [{"name": "generated", "envs": ["a.env"]}],
            "replacements": [{"source": {"kind": "Secret", "name": "db", "fieldPath": "stringData.password"},
                "targets": [{"select": {"kind": "ConfigMap"}, "fieldPaths": [target]}]}],
        });
        let (settings, kustomization) = (settings.to_string(), kustomization.to_string());
        let files = [
            ("db.json", &*encrypted),
            ("a.env", &generated),
            ("a.json", &settings),
            ("kustomization.yaml", &kustomization),
        ];
        REMOTES.commit("secrecy-sops", &files)
    };
    let first = commit("v1", "data.key");
    let mut source = git("secrecy-sops", "");
    source["decryption"] = json!({"secretRef": {"name": "age"}});
    wait_ready_at(config.set(json!({"mode": "Apply", "resourcesFrom": [source]})), &first);
    assert_eq!(value(&config, "a"), PASSWORD);

    let edit = json!({"data": {"key": format!("{PASSWORD} by hand"), "tag": "by hand"}});
    patch_config_map(&config, "a", "kubectl-edit", edit);
    config.wait_for("Drifted");
    assert_eq!(drift(&config, "ConfigMap", "a"), [".data.key: (hidden) > (hidden)", ".data.tag: by hand > v1"]);

    // The field is public in the next commit, and its live value is still the password.
    config.set(json!({"mode": "Observe"}));
    config.wait_for("Drifted");
    commit("v2", "data.tag");
    config
        .expect("the next commit is compared", || drift(&config, "ConfigMap", "a").iter().all(|it| !it.contains("v1")));
    assert_eq!(drift(&config, "ConfigMap", "a"), [".data.key: (hidden) > (hidden)", ".data.tag: (hidden) > (hidden)"]);

    commit("v2", "metadata.name");
    config.wait_condition("Stalled", "True", "is made from a secret input");
    let allow = format!("--allow-source={}", prefix());
    let commands = ["diff", "explain"].map(|command| [command, &config.name, &allow]);
    let shown = everything_shown(&config, &[&commands[0], &commands[1], &["status", &config.name]]);
    assert!(!shown.contains(PASSWORD), "{shown}");
}

#[test]
fn a_secret_inside_a_child_config_is_hidden_and_is_copied_only_into_a_secret() {
    let config = operator().config("secrecy-child");
    let spec = |password: &str, value: &str| json!({"resources": [secret(password), config_map("a", value)]});
    let repository = "secrecy-child";
    let commit = REMOTES.commit(repository, &[("child.json", &child("shop", spec(PASSWORD, "1")).to_string())]);
    wait_ready_at(config.set(json!({"mode": "Apply", "resourcesFrom": [git(repository, "")]})), &commit);
    config.wait("the revision is kept", |status| status["history"][0]["kept"]["secret"] == true);

    let edited = child("shop", spec(&format!("{PASSWORD} by hand"), "2"));
    config.try_kubectl(&["apply", "-f", "-"], &edited.to_string()).success();
    config.wait_for("Drifted");
    assert_eq!(
        drift(&config, "DesiredConfig", "shop"),
        [".spec.resources[0].stringData.password: (hidden) > (hidden)", ".spec.resources[1].data.key: 2 > 1"]
    );
    let allow = format!("--allow-source={}", prefix());
    let (diff, explain) = (["diff", &config.name, &allow], ["explain", &config.name, &allow, "-o", "yaml"]);
    let shown = everything_shown(&config, &[&diff, &explain]);
    assert!(shown.contains("+ 1") && shown.contains("is left out") && !shown.contains(PASSWORD), "{shown}");

    // With its owner gone, the audit compares the child with its last-applied annotation.
    config.set(json!({"deletionPolicy": "Orphan"})).delete();
    let path = config.object_path("desiredconfig.dev/v1", "desiredconfigs/shop");
    config.cluster().merge(&path, &json!({"spec": {"resources": [config_map("a", "3")]}})).success();
    for format in ["text", "json", "html"] {
        let audit = cli(&config, &["audit", "-o", format], "");
        assert!(audit.stdout.contains("(hidden)") && !format!("{audit:?}").contains(PASSWORD), "{audit:?}");
    }
}
