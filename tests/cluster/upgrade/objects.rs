//! Checks of the recorded inventories, and of what is stored on managed objects.

use serde_json::{Value, json};
use testbed::{AuditEvent, Config, Operator, eventually_eq, items, text};

use super::release::{Release, replace_in_spec};
use crate::person::{edit, wait_value};

const CONTAINER: &str = "/spec/template/spec/containers/0";

pub fn corrects_drift(release: &Release, operator: &Operator) {
    let config = |namespace| release.config(operator, namespace);
    for (namespace, name) in
        [("plain", "adopted"), ("packed", "created"), ("long-name", "created"), ("interrupted", "created")]
    {
        edit(&config(namespace), name, "by hand");
        wait_value(&config(namespace), name, "1");
    }
    let (plain, packed, patched) = (config("plain"), config("packed"), config("patched"));
    assert_eq!(plain.live("v1", "configmaps/adopted")["data"], json!({"key": "1", "earlier": "1", "console": "1"}));

    plain.kubectl(&["set", "env", "daemonset/agent", "BY_HAND=1"]);
    let env = || container(&plain, "daemonsets/agent")["env"].take();
    eventually_eq("the agent's env", env, json!([{"name": "BY_CONSOLE", "value": "1"}]));

    // What `oc` added before the upgrade stays, also over a restart. What it adds now is a hand edit.
    operator.restart();
    plain.kubectl(&["set", "env", "daemonset/agent", "LATER=1", "--field-manager=oc"]);
    eventually_eq("the agent's env", env, json!([{"name": "BY_CONSOLE", "value": "1"}]));

    plain.kubectl(&["create", "configmap", "legacy", "--from-literal=key=1"]);
    wait_value(&plain, "legacy", Value::Null);

    packed.kubectl(&["patch", "secret", "login", "-p", r#"{"stringData": {"key": "2"}}"#]);
    eventually_eq("the Secret's value", || packed.live("v1", "secrets/login")["data"]["key"].take(), "MQ==");

    // The same manager under a name that is cut otherwise would leave two entries.
    let live = config("long-name").live("v1", "configmaps/created");
    let appliers = items(&live["metadata"]["managedFields"]).iter().filter(|entry| entry["operation"] == "Apply");
    assert_eq!(appliers.count(), 1, "{live}");
    assert_eq!(container(&patched, "deployments/api")["args"], json!(["--v=4", "--hook=on"]));
}

pub fn removes_as_before(release: &Release, operator: &Operator) {
    let config = |namespace| release.config(operator, namespace);
    let mark = release.cluster.audit_mark();
    // A set would make its config again.
    release.cluster.kubectl(&["delete", "desiredconfigsets", "--all", "-A"]);
    for stored in &release.configs {
        let config = config(text(&stored["metadata"]["namespace"]));
        // The check of the static pods has deleted their configs already.
        if !config.object().is_null() {
            release.cluster.delete(&config.path()).success();
        }
    }
    eventually_eq("the configs", || release.cluster.kubectl(&["get", "dcfg", "-A", "-o", "name"]), "");

    for (namespace, expected) in [
        ("plain", &["configmap/adopted", "configmap/kept"][..]),
        ("packed", &["configmap/config-part-1", "secret/config-part-1"]),
        ("drifted", &["secret/source"]),
        ("mutated", &[]),
        ("long-name", &[]),
        ("interrupted", &[]),
    ] {
        assert_eq!(objects_in(&config(namespace)), expected, "{namespace}");
    }
    let plain = config("plain");
    assert!(plain.live("v1", "configmaps/adopted")["metadata"]["annotations"].is_null());
    let first_delete = plain.object_writes(mark).into_iter().find(|event| event.verb == "delete");
    assert_eq!(first_delete.unwrap().name, "late", "the highest wave goes first");

    let api = config("patched").live("apps/v1", "deployments/api");
    assert_eq!(api.pointer(CONTAINER).unwrap()["args"], json!(["--v=2", "--profiling=true"]));
    assert_eq!(api["spec"]["revisionHistoryLimit"], 3);
    assert!(api["metadata"]["labels"].is_null() && !api["metadata"]["annotations"].to_string().contains("undo"));

    let runs_a_job = |event: &AuditEvent| event.is_write() && event.resource == "jobs" && event.verb != "delete";
    assert!(!release.cluster.audit(0).iter().any(runs_a_job), "a Job ran again");
}

/// Checks what the removal has left of the scenes that the first release did not have. No copy of a revision may stay.
pub fn leaves_only_what_is_kept(release: &Release, operator: &Operator) {
    let copies = || {
        let selector = "--selector=desiredconfig.dev/revision";
        release.cluster.kubectl(&["get", "controllerrevisions,secrets", "-A", selector, "-o", "name"])
    };
    eventually_eq("the copies", copies, "");
    for (namespace, expected) in [
        ("revisions", &["configmap/kept"][..]),
        ("secret-revisions", &[]),
        ("requested-rollback", &[]),
        ("secret-git", &[]),
        ("secret-chart", &["secret/values"]),
        ("handover-from", &[]),
    ] {
        assert_eq!(objects_in(&release.config(operator, namespace)), expected, "{namespace}");
    }
}

/// Checks that a field which a controller dropped or respelled is still no drift, and that another value is.
pub fn accepts_what_a_controller_wrote(release: &Release, operator: &Operator) {
    let config = release.config(operator, "respelled");
    let spec = || config.live("example.com/v1", "widgets/one")["spec"].take();
    config.reconcile();
    assert_eq!(spec(), json!({"renew": "12h0m0s"}));
    config.kubectl(&["patch", "widget", "one", "--type=merge", "-p", r#"{"spec": {"tls": true}}"#]);
    eventually_eq("tls", || spec()["tls"].take(), false);
}

/// Checks that `restartOnChange` rolls a workload for new data, and neither for the upgrade nor for a correction.
pub fn restarts_only_on_new_data(release: &Release, operator: &Operator) {
    let config = release.config(operator, "restarted");
    let rollouts = |name: &str| {
        let deployment = config.live("apps/v1", &format!("deployments/{name}"));
        deployment["metadata"]["annotations"]["deployment.kubernetes.io/revision"].clone()
    };
    edit(&config, "created", "by hand");
    wait_value(&config, "created", "2");
    config.reconcile().wait_for("Ready");
    assert_eq!([rollouts("rolled"), rollouts("opted-out")], ["2", "1"]);
    assert_eq!(config.entry("Deployment", "opted-out")["notRolled"], true);

    replace_in_spec(&config, "/resources/0/data/key", "3");
    config.wait_for("Ready");
    assert_eq!([rollouts("rolled"), rollouts("opted-out")], ["3", "1"]);
}

fn objects_in(config: &Config) -> Vec<String> {
    let names = config.kubectl(&["get", "configmaps,secrets,jobs,daemonsets", "-o", "name"]);
    names.lines().filter(|name| *name != "configmap/kube-root-ca.crt").map(str::to_owned).collect()
}

fn container(config: &Config, workload: &str) -> Value {
    config.live("apps/v1", workload).pointer(CONTAINER).unwrap().clone()
}
