//! Checks of the recorded copies of fetched content.

use testbed::{Operator, eventually_eq};

use super::release::{Release, login};
use crate::objects::config_map;
use crate::person::{edit, value, wait_value};

/// Each has a repository of the same name.
pub const NAMESPACES: [&str; 4] = ["git", "secret-git", "chart", "secret-chart"];

const NEXT_TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: created}
data: {key: "{{ .Values.key }} from {{ .Chart.Version }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {key: "{{ randAlphaNum 16 }}"}
"#;

/// The remotes must have been down since before the upgrade, so that only the recorded copies can have the content.
pub fn guards_the_last_good_content(release: &Release, operator: &Operator) {
    for namespace in NAMESPACES {
        let config = release.config(operator, namespace);
        assert_eq!(config.wait_condition("SourceReady", "False", "")["reason"], "Unavailable");
        edit(&config, "created", "by hand");
        wait_value(&config, "created", "1");
        config.wait_for("Ready");
    }
    for namespace in ["secret-git", "secret-chart"] {
        let config = release.config(operator, namespace);
        let recorded = login(&config);
        assert!(recorded.is_string());
        config.kubectl(&["delete", "secret", "login"]);
        eventually_eq("the new Secret's value", || login(&config), recorded);
    }
}

pub fn keeps_the_generated_password_in_a_new_chart(release: &Release, operator: &Operator) {
    let config = release.config(operator, "secret-chart");
    let recorded = login(&config);
    let chart = [("Chart.yaml", "{apiVersion: v2, name: web, version: 1.1.0}"), ("templates/all.yaml", NEXT_TEMPLATE)];
    release.remotes.publish_chart("secret-chart", &chart);
    config.reconcile();
    wait_value(&config, "created", "1 from 1.1.0");
    config.wait_for("Ready");
    assert_eq!(login(&config), recorded);
    assert_eq!(config.status()["revision"], 2);
}

/// Commits a replacement of the ConfigMap `created` by one named `next`.
pub fn commit_a_rename(release: &Release) {
    release.remotes.commit("git", &[("created.yaml", &config_map("next", "2").to_string())]);
}

/// No recorded config has a credential. With one in its spec, its copies are not known to be public.
pub fn add_a_credential(release: &Release) {
    let kubectl = |words: &str| release.cluster.kubectl(&words.split(' ').collect::<Vec<_>>());
    kubectl("-n chart create secret generic login --from-literal=username=a --from-literal=password=b");
    let add = r#"[{"op":"add","path":"/spec/resourcesFrom/0/secretRef","value":{"name":"login"}}]"#;
    kubectl(&format!("-n chart patch dcfg config --type=json -p {add}"));
    release.remotes.set_down("chart", true);
}

pub fn moves_private_copies_to_secrets(release: &Release, operator: &Operator) {
    let config = release.config(operator, "chart");
    let copies = |kind| config.kubectl(&["get", kind, "-l", "desiredconfig.dev/revision", "-o=name"]).lines().count();
    eventually_eq("the copies of each kind", || ["controllerrevisions", "secrets"].map(copies), [0, 2]);
    assert_eq!(config.status()["revision"], 1);
    operator.restart();
    edit(&config, "created", "by hand");
    wait_value(&config, "created", "1");
}

pub fn applies_the_rename(release: &Release, operator: &Operator) {
    let config = release.config(operator, "git");
    wait_value(&config, "next", "2");
    config.wait("revision 3 is enforced", |status| status["revision"] == 3);
    config.wait_for("Ready");
    assert!(value(&config, "created").is_null());
}
