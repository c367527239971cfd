//! What each earlier release stored opens whole in this build. `xtask/src/record/scenes.rs` says what is in each
//! namespace. A recording is never changed to suit the code.

mod release;

use serde_json::{Value, json};
use testbed::{AuditEvent, Config, Operator, QUIET, eventually, eventually_eq, items, text, until};

use self::release::{Release, recordings};
use crate::person::{edit, value, wait_value};

const CONTAINER: &str = "/spec/template/spec/containers/0";

#[test]
fn what_a_release_stored_opens_with_no_write_and_is_then_guarded_and_removed() {
    for recording in recordings() {
        let release = Release::restore(&recording);
        let operator = release.upgrade();
        opens_whole(&release, &operator);
        corrects_drift(&release, &operator);
        removes_as_before(&release, &operator);
    }
}

#[test]
fn what_was_asked_between_two_releases_is_carried_out() {
    for recording in recordings() {
        let release = Release::restore(&recording);
        let kubectl = |words: &str| release.cluster.kubectl(&words.split(' ').collect::<Vec<_>>());
        let drop_second = r#"[{"op":"remove","path":"/spec/resources/1"}]"#;
        kubectl(&format!("-n interrupted patch dcfg config --type=json -p {drop_second}"));
        kubectl("-n drifted label secret source touched=yes");
        kubectl("-n packed delete dcfg config --wait=false");
        kubectl("-n plain delete dcfg config --wait=false --cascade=orphan");
        eventually("the garbage collector has taken its finalizer off", || {
            !kubectl("-n plain get dcfg config -o jsonpath={.metadata.finalizers}").contains("orphan")
        });

        let operator = release.upgrade();
        let [interrupted, packed, plain] = ["interrupted", "packed", "plain"].map(|n| release.config(&operator, n));
        wait_value(&interrupted, "second", Value::Null);
        assert_eq!(value(&interrupted, "created"), "1");
        eventually("the deleted configs are gone", || packed.object().is_null() && plain.object().is_null());
        assert!(value(&packed, "created").is_null() && packed.live("v1", "secrets/login").is_null());
        assert_eq!([value(&plain, "created"), value(&plain, "late")], ["1", "1"]);

        // With a new version of its source, only the digest tells that a secret manifest is the one that was applied.
        let drifted = release.config(&operator, "drifted");
        drifted.reconcile();
        assert_eq!(value(&drifted, "hidden"), "by hand");
    }
}

/// Otherwise the tests above could pass on a recording that lacks what they are about.
#[test]
fn each_recording_has_everything_that_is_stored() {
    let marks = r#"desiredconfig.dev/inventory v:\"orphan\" desiredconfig.dev/first-inventory "origin":"adopted"
        "origin":"created" "wave":1 "prune": "applied":"v "mutated":true "finished": "role":"Absent" "role":"Patch"
        desiredconfig.dev/owner desiredconfig.dev/digest desiredconfig.dev/undo- "manager":"adopted/ "manager":"oc"
        "manager":"desiredconfig/long-name/ "binaryData":{"manifests.gz.part" "data":{"digest": helm.sh/hook"#;
    for recording in recordings() {
        let lines = recording.to_lines();
        assert_eq!(marks.split_whitespace().find(|mark| !lines.contains(mark)), None);
        let configs = recording.objects().filter(|object| object["kind"] == "DesiredConfig");
        assert_eq!(configs.filter(|config| config["status"]["resources"].is_null()).count(), 1);
    }
}

fn opens_whole(release: &Release, operator: &Operator) {
    let config = |stored: &Value| release.config(operator, text(&stored["metadata"]["namespace"]));
    let assert_as_stored = || {
        let first_write = || release.cluster.audit(0).into_iter().find(AuditEvent::is_object_write);
        assert!(!until(QUIET, || first_write().is_some()), "{:?}", first_write());
        for stored in release.configs.iter().filter(|stored| !stored["status"]["resources"].is_null()) {
            let config = config(stored);
            eventually_eq(&config.namespace, || facts(&config.status()), facts(&stored["status"]));
        }
    };
    for config in release.configs.iter().map(config) {
        eventually("the config has had a pass", || config.metric("desiredconfig_ready").is_some());
    }
    let interrupted = release.config(operator, "interrupted");
    interrupted.wait_for("Ready");
    assert_eq!(interrupted.entry("ConfigMap", "second")["origin"], "created");
    assert_as_stored();

    // A request runs a Job with a TTL again, so those configs get none.
    for config in release.configs.iter().map(config).filter(|c| !["jobs", "failed"].contains(&c.namespace.as_str())) {
        config.reconcile();
    }
    assert_as_stored();
}

/// What a status says, apart from its wording, its times and the operator's own notes.
fn facts(status: &Value) -> Value {
    let fields = ["kind", "name", "uid", "role", "origin", "wave", "prune", "sync", "readiness"];
    let mut entries: Vec<_> =
        items(&status["resources"]).iter().map(|entry| json!(fields.map(|field| &entry[field])).to_string()).collect();
    entries.sort();
    let holds = |kind: &str| items(&status["conditions"]).iter().any(|c| c["type"] == kind && c["status"] == "True");
    json!({"entries": entries, "ready": holds("Ready"), "stalled": holds("Stalled"), "drifted": holds("Drifted")})
}

fn corrects_drift(release: &Release, operator: &Operator) {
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

fn removes_as_before(release: &Release, operator: &Operator) {
    let config = |namespace| release.config(operator, namespace);
    let mark = release.cluster.audit_mark();
    for stored in &release.configs {
        release.cluster.delete(&config(text(&stored["metadata"]["namespace"])).path()).success();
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
        let left = config(namespace).kubectl(&["get", "configmaps,secrets,jobs,daemonsets", "-o", "name"]);
        assert_eq!(left.lines().filter(|name| !name.ends_with(".crt")).collect::<Vec<_>>(), expected, "{namespace}");
    }
    let plain = config("plain");
    assert!(plain.live("v1", "configmaps/adopted")["metadata"]["annotations"].is_null());
    let first_delete = plain.object_writes(mark).into_iter().find(|event| event.verb == "delete");
    assert_eq!(first_delete.unwrap().name, "late", "the highest wave goes first");

    let api = config("patched").live("apps/v1", "deployments/api");
    assert_eq!(api.pointer(CONTAINER).unwrap()["args"], json!(["--v=2", "--profiling=true"]));
    assert_eq!(api["spec"]["revisionHistoryLimit"], 3);
    assert!(api["metadata"]["labels"].is_null() && !api["metadata"]["annotations"].to_string().contains("undo"));

    let ran = |event: &AuditEvent| event.is_write() && event.resource == "jobs" && event.verb != "delete";
    assert!(!release.cluster.audit(0).iter().any(ran), "a finished Job ran again");
}

fn container(config: &Config, workload: &str) -> Value {
    config.live("apps/v1", workload).pointer(CONTAINER).unwrap().clone()
}
