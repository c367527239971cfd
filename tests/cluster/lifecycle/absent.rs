use serde_json::json;

use super::fixtures::*;
use crate::bare;

#[test]
fn an_absent_object_is_deleted_whenever_it_appears() {
    let config = bare().config("absent");
    config.create(&config_map("legacy"));
    config.set(json!({"absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"}]})).wait_for("Ready");
    assert!(config.map("legacy").is_null());
    config.create(&config_map("legacy"));
    config.wait_gone("legacy");
    config.wait("the correction is recorded", |status| status["corrections"][0]["name"] == "legacy");

    config.set(json!({"mode": "Observe"})).wait("it observes", |_| true);
    config.create(&config_map("legacy"));
    config.wait_for("Drifted");
    config.delete();
    assert!(config.has("legacy"));
}

#[test]
fn a_protected_kind_must_be_forced_to_be_absent() {
    let config = bare().config("absent-protected");
    config.cluster().install_crd(&config.widget_crd());
    let name = "widgets.absent-protected.example.com";
    let mut entry = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": name});
    let exists = || config.cluster().get(&format!("{CRDS}/{name}")).ok();
    config.set(json!({"absent": [entry]})).wait_condition("Stalled", "True", "force");
    config.stays("the CRD", exists);
    entry["force"] = json!(true);
    config.set(json!({"absent": [entry]})).wait_for("Ready");
    assert!(!exists());
}

#[test]
fn an_object_of_a_kind_that_is_not_served_is_absent() {
    let config = bare().config("absent-unserved");
    config.set(json!({"absent": [{"apiVersion": config.widget_api(), "kind": "Widget", "name": "a"}]}));
    config.wait_for("Ready");
}

#[test]
fn an_object_that_is_both_wanted_and_absent_is_an_error_and_stays() {
    let config = bare().config("absent-and-wanted");
    config.set(json!({"resources": [config_map("both")]})).wait_for("Ready");
    let before = uid(&config.map("both"));
    config.set(json!({"absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "both"}]}));
    config.wait_condition("Stalled", "True", "both");
    config.stays("the object", || config.map("both")["metadata"]["uid"] == before);
}
