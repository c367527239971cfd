//! What was fetched with a credential is only for those who may read that credential.

use serde_json::{Value, json};
use testbed::{Config, Remotes, consistently, eventually, wait_until};

use super::fixtures::{config_with_own_operator, invalid_service, request_count};
use super::{commit, git, value};
use crate::{lifecycle::fixtures::Steps, objects::config_map};

fn grant(config: &Config, account: &str, kind: &str) {
    let (name, subject) = (format!("{account}-{kind}"), format!("--serviceaccount={}:{account}", config.namespace));
    config.kubectl(&["create", "role", &name, "--verb=get,create,patch,delete", "--resource", kind]);
    config.kubectl(&["create", "rolebinding", &name, "--role", &name, &subject]);
}

/// Returns a Ready config that follows a private repository as `strong`. The account `weak` may not read the credential.
fn following(repository: &str) -> Config {
    let config = config_with_own_operator(repository);
    let login = json!({"username": Remotes::USERNAME, "password": Remotes::PASSWORD});
    config.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "git"}, "stringData": login}));
    for (account, kind) in [("strong", "configmaps"), ("strong", "secrets"), ("weak", "configmaps")] {
        grant(&config, account, kind);
    }
    commit(repository, &[("a", "private")]);
    let mut source = git(repository, "");
    source["secretRef"] = json!({"name": "git"});
    config.set(json!({"serviceAccountName": "strong", "resourcesFrom": [source]})).wait_for("Ready");
    config
}

#[test]
fn a_credential_whose_right_is_taken_away_is_not_even_polled_with() {
    let config = following("private-revoked");
    config.kubectl(&["delete", "rolebinding", "strong-secrets"]);
    assert_eq!(config.wait_condition("SourceReady", "False", "Secret")["reason"], "Forbidden");
    eventually("the polls end", || {
        let before = request_count("private-revoked");
        !wait_until(testbed::QUIET_PERIOD, || request_count("private-revoked") > before)
    });
    config.kubectl(&["delete", "configmap", "a"]);
    config.expect("the identity still has what it fetched", || value(&config, "a") == "private");
}

#[test]
fn a_weaker_identity_gets_neither_the_last_good_content_nor_a_revision() {
    let config = following("private-weaker");
    assert_eq!(config.kubectl(&["get", "controllerrevisions", "-o=name"]), "");
    config.set(json!({"serviceAccountName": "weak", "resourcesFrom": [git("private-weaker", "")]}));
    config.wait_condition("SourceReady", "False", "");
    config.kubectl(&["delete", "configmap", "a"]);
    consistently("it is not put back", || value(&config, "a") == Value::Null);
    config.operator.restart();
    consistently("nor after a restart", || value(&config, "a") == Value::Null);

    let failing = json!([config_map("own", "1"), invalid_service()]);
    config.set(json!({"resourcesFrom": null, "onFailure": "RollBack", "resources": failing}));
    config.wait_condition("Stalled", "True", "not rolled back, because revision 1 can't be restored");
    config.operator.cli(&["rollback", &config.name, "-n", &config.namespace], "").success();
    assert_eq!(config.wait_condition("Stalled", "True", "which it is rolled back to")["reason"], "Forbidden");
    assert_eq!(value(&config, "a"), Value::Null);
    grant(&config, "weak", "secrets");
    config.expect("the rollback is made once the right is there", || value(&config, "a") == "private");
}
