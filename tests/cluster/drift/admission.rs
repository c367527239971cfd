//! What mutating admission changes is not drift, and hides none.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, Webhook, consistently, eventually, eventually_eq, items, text};

use crate::objects::{config_map, deployment};
use crate::person::{CORRECTIONS, drift_paths, edit, value, wait_value};
use crate::{BINARY, bare};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn images(config: &Config) -> Vec<String> {
    let live = config.live("apps/v1", "deployments/app");
    items(&live["spec"]["template"]["spec"]["containers"]).iter().map(|one| text(&one["image"]).to_owned()).collect()
}

/// Even a check against the server finds nothing to write.
#[track_caller]
fn assert_at_rest(config: &Config, corrections: f64) {
    config.wait_in_sync();
    let mark = config.cluster().audit_mark();
    config.reconcile();
    consistently("no write", || config.object_writes(mark).is_empty());
    assert!(!config.condition_is_true("Drifted"), "{}", config.describe());
    assert_eq!(config.metric(CORRECTIONS), Some(corrections), "{}", config.describe());
}

/// Injects a sidecar, and points the image at a mirror.
fn inject_and_mirror(request: &Value) -> Value {
    let mut patch = Vec::new();
    let Some(image) = request["object"].pointer(IMAGE).map(text) else { return json!([]) };
    if !image.starts_with("mirror/") {
        patch.push(json!({"op": "replace", "path": IMAGE, "value": format!("mirror/{image}")}));
    }
    if items(&request["object"]["spec"]["template"]["spec"]["containers"]).len() == 1 {
        let sidecar = json!({"name": "sidecar", "image": "sidecar:1"});
        patch.push(json!({"op": "add", "path": "/spec/template/spec/containers/-", "value": sidecar}));
    }
    patch.into()
}

fn rewrite_on_create(request: &Value) -> Value {
    let rewrite = json!([{"op": "replace", "path": "/data/key", "value": "admitted"}]);
    if request["operation"] == "CREATE" { rewrite } else { json!([]) }
}

#[test]
fn an_injected_sidecar_and_a_rewritten_image_are_not_drift_but_a_hand_edit_is() {
    let config = bare().config("admission-inject");
    let _webhook = Webhook::start(config.cluster(), &config.namespace, inject_and_mirror);
    config.set(json!({"resources": [deployment("app:1")]}));
    assert_at_rest(&config, 0.0);
    assert_eq!(images(&config), ["mirror/app:1", "sidecar:1"]);

    config.kubectl(&["set", "image", "deployment/app", "app=app:9"]);
    let status = config.wait("a correction", |status| !status["corrections"].is_null());
    assert_eq!(drift_paths(&status["corrections"][0]), [".spec.template.spec.containers[name=app].image"]);
    assert_eq!(images(&config), ["mirror/app:1", "sidecar:1"]);
    assert_at_rest(&config, 1.0);

    config.set(json!({"resources": [deployment("app:2")]}));
    eventually_eq("the images", || images(&config), ["mirror/app:2", "sidecar:1"]);
}

#[test]
fn a_value_rewritten_only_on_creation_is_not_drift_but_a_hand_edit_of_it_is() {
    let config = bare().config("admission-create");
    let _webhook = Webhook::start(config.cluster(), &config.namespace, rewrite_on_create);
    config.set(json!({"resources": [config_map("settings", "declared")]}));
    assert_at_rest(&config, 0.0);
    assert_eq!(value(&config, "settings"), "admitted");

    edit(&config, "settings", "by hand");
    wait_value(&config, "settings", "declared");
    assert_at_rest(&config, 1.0);
}

#[test]
fn an_annotation_stamped_anew_on_every_request_is_not_drift() {
    let config = bare().config("admission-stamp");
    let count = AtomicU32::new(0);
    let _webhook = Webhook::start(config.cluster(), &config.namespace, move |request| {
        let mut annotations = request["object"]["metadata"]["annotations"].clone();
        annotations["example.com/stamp"] = count.fetch_add(1, Ordering::Relaxed).to_string().into();
        json!([{"op": "add", "path": "/metadata/annotations", "value": annotations}])
    });
    config.set(json!({"resources": [config_map("settings", "a")]}));
    assert_at_rest(&config, 0.0);

    edit(&config, "settings", "by hand");
    let status = config.wait("a correction", |status| !status["corrections"].is_null());
    assert_eq!(drift_paths(&status["corrections"][0]), [".data.key"]);
    assert_at_rest(&config, 1.0);
    config.set(json!({"mode": "Observe"}));
    assert_at_rest(&config, 1.0);
}

#[test]
fn while_a_webhook_is_down_drift_is_reported_unconfirmed_and_then_corrected() {
    let config = bare().config("admission-down");
    let webhook = Webhook::start(config.cluster(), &config.namespace, |_| json!([]));
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_in_sync();
    config.set(json!({"suspend": true}));
    eventually("it is suspended", || config.metric("desiredconfig_suspended") == Some(1.0));
    edit(&config, "settings", "by hand");
    webhook.set_down(true);

    config.set(json!({"suspend": null, "mode": "Observe"})).wait_for("Drifted");
    let entry = config.entry("ConfigMap", "settings");
    assert!(entry["unconfirmed"] == true && drift_paths(&entry) == [".data.key"], "{entry}");

    config.set(json!({"mode": "Enforce"}));
    config
        .wait("the webhook is named", |status| text(&status["resources"][0]["message"]).contains("mutate.example.com"));
    webhook.set_down(false);
    wait_value(&config, "settings", "a");
}

#[test]
fn a_restart_writes_nothing_to_objects_that_admission_changed() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().start();
    let (always, once) = (operator.config("always"), operator.config("once"));
    let _always = Webhook::start(operator.cluster(), "always", inject_and_mirror);
    let _once = Webhook::start(operator.cluster(), "once", rewrite_on_create);
    always.set(json!({"resources": [deployment("app:1")]})).wait_in_sync();
    once.set(json!({"resources": [config_map("settings", "declared")]})).wait_in_sync();

    operator.terminate();
    let mark = operator.cluster().audit_mark();
    operator.restart();
    eventually("both are looked at", || [&always, &once].iter().all(|config| config.metric(CORRECTIONS).is_some()));
    consistently("no write", || !operator.cluster().audit(mark).iter().any(testbed::AuditEvent::is_write));
}
