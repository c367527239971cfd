//! A namespace for each thing under "What is stored" in `docs/architecture.md`, with one config in it.

use serde_json::{Value, json};
use testbed::{Config, Fault, Operator, Proxy, Webhook, eventually, eventually_eq};

/// Returns the namespaces.
pub fn play(operator: &Operator, proxy: &Proxy) -> Vec<String> {
    let scenes = [plain, patched, packed, drifted, jobs, failed, mutated, long_name];
    let mut configs = Vec::from(scenes.map(|scene| scene(operator)));
    configs.push(interrupted(operator, proxy));
    configs.into_iter().map(|config| config.namespace).collect()
}

/// Origins, waves, `prune`, `absent`, an inline Secret, a Helm hook, and fields that others own.
fn plain(operator: &Operator) -> Config {
    let config = operator.config("plain");
    config.kubectl(&["create", "configmap", "adopted", "--from-literal=key=1", "--from-literal=earlier=1"]);
    config.kubectl(&["create", "configmap", "legacy"]);
    let resources = [
        config_map("created"),
        config_map("adopted"),
        annotated(config_map("late"), "desiredconfig.dev/wave", "1"),
        annotated(config_map("kept"), "desiredconfig.dev/prune", "keep"),
        annotated(job("hook", "succeeds", None), "helm.sh/hook", "pre-install,pre-upgrade"),
        secret(),
        workload("DaemonSet", "agent"),
    ];
    let absent = [json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"})];
    config.set(json!({"resources": resources, "absent": absent})).wait_for("Ready");
    config.kubectl(&["set", "env", "daemonset/agent", "BY_CONSOLE=1", "--field-manager=oc"]);
    config.kubectl(&["patch", "configmap/adopted", "-p", r#"{"data": {"console": "1"}}"#, "--field-manager=oc"]);
    config.kubectl(&["rollout", "status", "daemonset/agent", "--timeout=60s"]);
    config.reconcile().wait_for("Ready");
    config
}

/// An undo record with a changed and an added field, and a changed, an added and a removed flag.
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

/// Parts in a ConfigMap and in a Secret.
fn packed(operator: &Operator) -> Config {
    let config = operator.config("packed");
    // A status makes the bundle too large to go inline, and is never applied, which keeps the recording small.
    let mut large = config_map("created");
    large["status"] = json!({"padding": "x".repeat(300_000)});
    let printed = operator.cli(&["pack", "config", "-f", "-"], &format!("{large}\n{}", secret())).success();
    config.try_kubectl(&["apply", "--server-side", "-f", "-"], &printed).success();
    config.wait_for("Ready");
    config
}

/// `Apply` mode leaves drift, so a release that cannot read the `applied` mark or the digest writes here.
fn drifted(operator: &Operator) -> Config {
    let config = operator.config("drifted");
    let sources = secret_source(&config, &config_map("hidden"));
    config.set(json!({"mode": "Apply", "resources": [config_map("created")], "resourcesFrom": sources}));
    config.wait_for("Ready");
    config.kubectl(&["patch", "configmap", "created", "hidden", "-p", r#"{"data": {"key": "by hand"}}"#]);
    config.wait("both have drifted", |status| status["summary"]["drifted"] == 2);
    config
}

/// Jobs that succeeded and removed themselves, one of them from a Secret.
fn jobs(operator: &Operator) -> Config {
    let config = operator.config("jobs");
    let sources = secret_source(&config, &job("hidden", "succeeds", Some(2)));
    config.set(json!({"resources": [job("once", "succeeds", Some(2))], "resourcesFrom": sources})).wait_for("Ready");
    wait_until_no_job_is_left(&config);
    config
}

fn failed(operator: &Operator) -> Config {
    let config = operator.config("failed");
    config.set(json!({"resources": [job("once", "fails", Some(2))]})).wait_for("Stalled");
    wait_until_no_job_is_left(&config);
    config
}

/// Admission changed a declared value. The webhook is not recorded.
fn mutated(operator: &Operator) -> Config {
    let config = operator.config("mutated");
    let rewrite = |_: &Value| json!([{"op": "add", "path": "/data/key", "value": "admitted"}]);
    let _webhook = Webhook::start(config.cluster(), &config.namespace, rewrite);
    config.set(json!({"resources": [config_map("created")]})).wait_for("Ready");
    config
}

/// Its field manager's name is cut.
fn long_name(operator: &Operator) -> Config {
    let config = Config::new(operator, "long-name", &"long".repeat(50));
    config.set(json!({"resources": [config_map("created")]})).wait_for("Ready");
    config
}

/// It has created its objects, and never stored a status.
fn interrupted(operator: &Operator, proxy: &Proxy) -> Config {
    let config = operator.config("interrupted");
    let status = format!("{}/status", config.path());
    proxy.inject(move |call| (call.path == status).then_some(Fault::Hang));
    config.set(json!({"resources": [config_map("created"), config_map("second")]}));
    for name in ["created", "second"] {
        eventually("it is created", || !config.live("v1", &format!("configmaps/{name}")).is_null());
    }
    config
}

fn wait_until_no_job_is_left(config: &Config) {
    eventually_eq("what is left of the Jobs", || config.kubectl(&["get", "jobs,pods", "-o", "name"]), "");
}

fn secret_source(config: &Config, manifest: &Value) -> Value {
    config.kubectl(&["create", "secret", "generic", "source", &format!("--from-literal=all={manifest}")]);
    json!([{"secret": {"name": "source"}}])
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "1"}})
}

fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": "1"}})
}

fn annotated(mut manifest: Value, name: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][name] = value.into();
    manifest
}

fn job(name: &str, image: &str, ttl: Option<u32>) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]});
    let mut spec = json!({"backoffLimit": 0, "template": {"spec": pod}});
    if let Some(seconds) = ttl {
        spec["ttlSecondsAfterFinished"] = seconds.into();
    }
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

fn workload(kind: &str, name: &str) -> Value {
    let container = json!({
        "name": "app", "image": "example.com/app:1", "args": ["--v=2", "--profiling=true"],
        "envFrom": [{"configMapRef": {"name": "created"}}],
    });
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
    }})
}
