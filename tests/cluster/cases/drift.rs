//! The drift cases, through the operator and through `diff`. They hold cluster-scoped objects, so each run has a cluster of its own.

use std::thread::sleep;

use serde_json::{Value, json};
use testbed::{AuditEvent, Cluster, Config, Operator, QUIET_PERIOD, eventually, eventually_eq, items, text};

use super::{Case, play_all, prepare};
use crate::BINARY;
use crate::person::CORRECTIONS;
use crate::preview::{diff, edited, preview};

#[test]
fn every_case_is_corrected_or_left_alone_and_a_restart_writes_nothing() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().start();
    let cases = prepare(&operator, "drift");
    play_all(&cases, |case| play(case, enforced));

    operator.kill();
    let mark = operator.cluster().audit_mark();
    operator.restart();
    for case in &cases {
        eventually("every config has been looked at", || case.config.metric("desiredconfig_ready").is_some());
    }
    sleep(2 * QUIET_PERIOD);
    let writes: Vec<_> = operator.cluster().audit(mark).into_iter().filter(AuditEvent::is_write).collect();
    assert!(writes.is_empty(), "a restart wrote {writes:#?}");
}

#[test]
fn every_case_is_judged_alike_in_observe_mode_and_by_an_identity_that_only_reads() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().start();
    let rbac = "rbac.authorization.k8s.io/v1";
    operator.cluster().apply(json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": rbac, "kind": "ClusterRole", "metadata": {"name": "only-read"},
         "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]},
        {"apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": {"name": "only-read"},
         "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "only-read"},
         "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}]},
    ]}));
    play_all(&prepare(&operator, "drift"), |case| {
        play(case, observed);
        audited_by_a_reader(&case.config);
    });
}

fn play(case: &Case, other_actor: fn(&Config, &Value, &str)) {
    let config = &case.config;
    foretell_edit(config, &case.file, "first apply");
    config.set(json!({"resources": case.file["resources"]})).wait_in_sync();
    verify(config, &case.file, "first apply");
    stays_quiet(config, config.cluster().audit_mark(), "after the first apply");
    assert_eq!(config.metric(CORRECTIONS), Some(0.0), "after the first apply\n{}", config.describe());
    for (number, step) in (1..).zip(items(&case.file["then"])) {
        let at = format!("step {number}");
        if step["kubectl"].is_null() {
            edit(config, step, &at)
        } else {
            other_actor(config, step, &at)
        }
        verify(config, step, &at);
        config.wait_in_sync();
        stays_quiet(config, config.cluster().audit_mark(), &format!("after {at}"));
    }
}

fn enforced(config: &Config, step: &Value, at: &str) {
    let (corrections, mark) = (config.metric(CORRECTIONS), config.cluster().audit_mark());
    act(config, step);
    if step["expect"] == "drift" {
        eventually(&format!("{at} is corrected"), || config.metric(CORRECTIONS) > corrections);
    } else {
        stays_quiet(config, mark, at);
        assert_eq!(config.metric(CORRECTIONS), corrections, "{at}: false drift\n{}", config.describe());
    }
}

fn observed(config: &Config, step: &Value, at: &str) {
    config.set(json!({"mode": "Observe"})).wait_in_sync();
    let mark = config.cluster().audit_mark();
    act(config, step);
    stays_quiet(config, mark, &format!("{at}, observing"));
    config.wait_condition("Drifted", if step["expect"] == "drift" { "True" } else { "False" }, "");
    // With the config observing, nothing is corrected before `diff` has looked.
    for input in [edited(config, json!({"mode": "Enforce"})), manifests(config)] {
        let shown = diff(config, &[], &[input]);
        assert_eq!(shown.code, i32::from(step["expect"] == "drift"), "{at}: {shown:?}");
    }
    config.set(json!({"mode": "Enforce"})).wait_in_sync();
    if step["expect"] == "quiet" {
        assert_no_writes(config, mark, &format!("{at}, enforcing again"));
    }
}

/// Such an identity cannot ask the server for a dry run, so it may be unsure, but it must say so.
fn audited_by_a_reader(config: &Config) {
    let mark = config.cluster().audit_mark();
    config
        .cluster()
        .post(&config.object_path("v1", "serviceaccounts"), &json!({"metadata": {"name": "auditor"}}))
        .success();
    config.set(json!({"mode": "Observe", "serviceAccountName": "auditor"})).reconcile();
    for entry in items(&config.status()["resources"]) {
        let unsure = entry["sync"] == "Drifted" && entry["unconfirmed"] == true;
        assert!(entry["sync"] == "InSync" || unsure, "{}", config.describe());
    }
    assert_no_writes(config, mark, "reading only");
}

fn act(config: &Config, step: &Value) {
    let word = |arg: &Value| arg.as_str().map_or_else(|| arg.to_string(), str::to_owned);
    let args: Vec<_> = items(&step["kubectl"]).iter().map(word).collect();
    config.try_kubectl(&args.iter().map(String::as_str).collect::<Vec<_>>(), &step["stdin"].to_string()).success();
}

fn edit(config: &Config, step: &Value, at: &str) {
    foretell_edit(config, step, at);
    let before = (step["expect"] == "quiet").then(|| content(config));
    config.set(json!({"resources": step["resources"]})).wait_in_sync();
    if let Some(before) = before {
        assert_eq!(content(config), before, "{at}: an edit of the same meaning rewrote the object");
    }
}

/// An edit of the same meaning shows as no difference, and any other as one that the server accepts.
fn foretell_edit(config: &Config, step: &Value, at: &str) {
    let shown = preview(config, json!({"resources": step["resources"]}));
    let adopts = !step["given"].is_null() || !step["givenClientSide"].is_null();
    assert!(shown.code == i32::from(step["expect"] != "quiet") || (adopts && shown.ok()), "{at}: {shown:?}");
}

fn manifests(config: &Config) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": config.object()["spec"]["resources"]})
}

/// The live objects, less what an apply may touch without changing them.
fn content(config: &Config) -> Vec<Value> {
    let live = config.try_kubectl(&["get", "-f", "-", "-o", "json"], &manifests(config).to_string()).json();
    let mut objects = live["items"].as_array().cloned().unwrap_or_else(|| vec![live]);
    for object in &mut objects {
        object["metadata"]["resourceVersion"].take();
    }
    objects
}

/// One kubectl for all the checks of an object, since starting it is most of what these tests cost.
fn verify(config: &Config, step: &Value, at: &str) {
    for checks in items(&step["check"]).chunk_by(|one, other| one["get"] == other["get"]) {
        let joined = |key| checks.iter().map(|check| check[key].as_str().unwrap()).collect::<Vec<_>>().join(" | ");
        let (object, paths) = (text(&checks[0]["get"]), joined("jsonpath"));
        eventually_eq(
            &format!("{at}: {paths} of {object}"),
            || config.read_jsonpath(object, &paths),
            Some(joined("equals")),
        );
    }
}

#[track_caller]
fn stays_quiet(config: &Config, mark: usize, at: &str) {
    sleep(QUIET_PERIOD);
    assert_no_writes(config, mark, at);
}

#[track_caller]
fn assert_no_writes(config: &Config, mark: usize, at: &str) {
    let status = config.object()["status"].take();
    let ours = |event: &AuditEvent| {
        event.namespace == config.namespace
            || event.namespace.is_empty() && items(&status["resources"]).iter().any(|entry| entry["name"] == event.name)
    };
    let write = config.cluster().audit(mark).into_iter().find(|event| event.is_object_write() && ours(event));
    assert!(write.is_none(), "{at}: needless {write:?}\n{}", config.describe());
}
