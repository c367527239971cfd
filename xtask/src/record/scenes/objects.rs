//! Scenes for the inventory, and for what is stored on managed objects.

use serde_json::{Value, json};
use testbed::{Config, Operator, Webhook, eventually_eq};

use super::manifests::{annotated, config_map, job, secret, workload};

pub fn play(operator: &Operator) -> Vec<Config> {
    let scenes = [plain, patched, packed, drifted, jobs, failed, mutated, long_name, respelled, restarted];
    scenes.iter().map(|scene| scene(operator)).collect()
}

/// Stores origins, waves, `prune`, `absent`, an inline Secret, a Helm hook as an ordinary object, and `spared` fields.
fn plain(operator: &Operator) -> Config {
    let config = operator.config("plain");
    config.kubectl(&["create", "configmap", "adopted", "--from-literal=key=1", "--from-literal=earlier=1"]);
    config.kubectl(&["create", "configmap", "legacy"]);
    let resources = [
        config_map("created", "1"),
        config_map("adopted", "1"),
        annotated(config_map("late", "1"), "desiredconfig.dev/wave", "1"),
        annotated(config_map("kept", "1"), "desiredconfig.dev/prune", "keep"),
        annotated(job("hook", "succeeds"), "helm.sh/hook", "pre-install,pre-upgrade"),
        secret("1"),
        workload("DaemonSet", "agent"),
    ];
    let absent = [json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"})];
    config.set(json!({"resources": resources, "absent": absent})).wait_for("Ready");

    // What a console has added stays only if it was there before the inventory first had `spared`, as after an upgrade
    // from the first release.
    operator.kill();
    let mut stored = config.object();
    for entry in stored["status"]["resources"].as_array_mut().into_iter().flatten() {
        entry["spared"] = Value::Null;
    }
    config.cluster().merge(&format!("{}/status", config.path()), &json!({"status": stored["status"]})).success();
    config.kubectl(&["set", "env", "daemonset/agent", "BY_CONSOLE=1", "--field-manager=oc"]);
    config.kubectl(&["patch", "configmap/adopted", "-p", r#"{"data": {"console": "1"}}"#, "--field-manager=oc"]);
    config.kubectl(&["rollout", "status", "daemonset/agent", "--timeout=60s"]);
    operator.restart();
    config.reconcile().wait_for("Ready");
    config
}

/// Stores an undo record with a changed and an added field, and a changed, an added and a removed flag.
fn patched(operator: &Operator) -> Config {
    let config = operator.config("patched");
    let mut api = workload("Deployment", "api");
    api["spec"]["revisionHistoryLimit"] = 3.into();
    config.try_kubectl(&["apply", "--server-side", "--field-manager=installer", "-f", "-"], &api.to_string()).success();
    let patch = json!({
        "target": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"},
        "fields": {"metadata": {"labels": {"patched": "yes"}}, "spec": {"revisionHistoryLimit": 5}},
        "options": {"container": "app", "set": {"v": "4", "hook": "on", "profiling": null}},
    });
    config.set(json!({"patches": [patch]})).wait_for("Ready");
    config
}

/// Stores a packed source with one part in a ConfigMap and one in a Secret.
fn packed(operator: &Operator) -> Config {
    let config = operator.config("packed");
    // A status makes the bundle too large to go inline, and is never applied, which keeps the recording small.
    let mut large = config_map("created", "1");
    large["status"] = json!({"padding": "x".repeat(300_000)});
    let printed = operator.cli(&["pack", "config", "-f", "-"], &format!("{large}\n{}", secret("1"))).success();
    config.try_kubectl(&["apply", "--server-side", "-f", "-"], &printed).success();
    config.wait_for("Ready");
    config
}

/// `Apply` mode leaves drift, so a release that cannot read the `applied` mark or the digest writes here.
fn drifted(operator: &Operator) -> Config {
    let config = operator.config("drifted");
    let sources = secret_source(&config, &config_map("hidden", "1"));
    config.set(json!({"mode": "Apply", "resources": [config_map("created", "1")], "resourcesFrom": sources}));
    config.wait_for("Ready");
    config.kubectl(&["patch", "configmap", "created", "hidden", "-p", r#"{"data": {"key": "by hand"}}"#]);
    config.wait("both have drifted", |status| status["summary"]["drifted"] == 2);
    config
}

/// Stores two Jobs that succeeded and removed themselves, one of them from a Secret.
fn jobs(operator: &Operator) -> Config {
    let config = operator.config("jobs");
    let sources = secret_source(&config, &expiring_job("hidden", "succeeds"));
    config.set(json!({"resources": [expiring_job("once", "succeeds")], "resourcesFrom": sources})).wait_for("Ready");
    wait_until_no_job_is_left(&config);
    config
}

/// Stores a Job that failed and removed itself.
fn failed(operator: &Operator) -> Config {
    let config = operator.config("failed");
    config.set(json!({"resources": [expiring_job("once", "fails")]})).wait_for("Stalled");
    wait_until_no_job_is_left(&config);
    config
}

/// Stores that admission changed a declared value. The webhook is not recorded.
fn mutated(operator: &Operator) -> Config {
    let config = operator.config("mutated");
    let rewrite = |_: &Value| json!([{"op": "add", "path": "/data/key", "value": "admitted"}]);
    let _webhook = Webhook::start(config.cluster(), &config.namespace, rewrite);
    config.set(json!({"resources": [config_map("created", "1")]})).wait_for("Ready");
    config
}

/// Stores a field manager whose name is cut short.
fn long_name(operator: &Operator) -> Config {
    let config = Config::new(operator, "long-name", &"long".repeat(50));
    config.set(json!({"resources": [config_map("created", "1")]})).wait_for("Ready");
    config
}

/// Stores `restored` and `lent`: a controller has dropped one declared field twice, and has respelled another.
fn respelled(operator: &Operator) -> Config {
    let config = operator.config("respelled");
    config.cluster().install_crd(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    }));
    let widget = json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one"},
        "spec": {"renew": "12h", "tls": false},
    });
    config.set(json!({"resources": [widget]})).wait_for("Ready");
    let path = config.object_path("example.com/v1", "widgets/one?fieldManager=controller");
    let write_back = |spec: Value| config.cluster().merge(&path, &json!({"spec": spec})).success();
    for _ in 0..2 {
        write_back(json!({"tls": null}));
        eventually_eq("tls", || config.live("example.com/v1", "widgets/one")["spec"]["tls"].take(), false);
        config.reconcile();
    }
    write_back(json!({"tls": null, "renew": "12h0m0s"}));
    config.reconcile().wait_for("Ready");
    config
}

/// Stores the marks of `restartOnChange`: a change of data has rolled one workload, and not the one that opted out.
fn restarted(operator: &Operator) -> Config {
    let config = operator.config("restarted");
    let rolled = workload("Deployment", "rolled");
    let opted_out = annotated(workload("Deployment", "opted-out"), "desiredconfig.dev/restart-on-change", "false");
    for value in ["1", "2"] {
        let resources = [&config_map("created", value), &rolled, &opted_out];
        config.set(json!({"restartOnChange": true, "resources": resources})).wait_for("Ready");
    }
    config
}

/// Returns a Job that removes itself two seconds after its end.
fn expiring_job(name: &str, image: &str) -> Value {
    let mut job = job(name, image);
    job["spec"]["ttlSecondsAfterFinished"] = 2.into();
    job
}

fn wait_until_no_job_is_left(config: &Config) {
    eventually_eq("what is left of the Jobs", || config.kubectl(&["get", "jobs,pods", "-o", "name"]), "");
}

fn secret_source(config: &Config, manifest: &Value) -> Value {
    config.kubectl(&["create", "secret", "generic", "source", &format!("--from-literal=all={manifest}")]);
    json!([{"secret": {"name": "source"}}])
}
