//! A StatefulSet's pod that was never Ready, with the real controller.

use serde_json::{Value, json};
use testbed::{Config, text};

use super::fixtures::*;
use crate::{person::grant, shared};

fn database(image: &str) -> Value {
    let mut database = workload("StatefulSet", "db", image);
    database["spec"]["replicas"] = 1.into();
    json!({"resources": [database]})
}

fn image(config: &Config) -> Value {
    config.live("v1", "pods/db-0")["spec"]["containers"][0]["image"].clone()
}

#[test]
fn a_rollback_replaces_the_pod_that_never_started() {
    let config = shared().config("stuck-rollback");
    config.set(database("db:1")).wait_for("Ready");
    config.set(database("broken:2"));
    config.expect("the bad pod exists", || image(&config) == "broken:2");
    config.operator.cli(&["rollback", "config", "-n", &config.namespace], "").success();
    config.expect("the good pod is back", || image(&config) == "db:1");
}

#[test]
fn a_fix_replaces_that_pod_once_the_identity_has_the_right_that_rights_prints() {
    let config = shared().config("stuck-fix");
    grant(&config, "deployer", &["*"], &["statefulsets"]);
    config.set(json!({"serviceAccountName": "deployer"})).set(database("broken:1"));
    config.expect("the bad pod exists", || image(&config) == "broken:1");
    config.set(database("db:2"));
    config.expect("the message gives the command", || {
        text(&config.entry("StatefulSet", "db")["message"]).contains("`kubectl delete pod db-0 -n stuck-fix`")
    });
    assert_eq!(image(&config), "broken:1");

    config.cluster().apply(config.operator.cli(&["rights", "config", "-n", &config.namespace], "").success());
    config.wait_for("Ready");
    assert_eq!(image(&config), "db:2");
}
