//! Custom resources, whose status the test writes in place of their controllers.

use serde_json::{Value, json};
use testbed::{Config, text};

use crate::bare;

/// Installs a CRD for the kind, and gives a config one object of it, named `one`.
fn config_with(namespace: &str, group: &str, kind: &str, spec: Value) -> Config {
    let (config, plural) = (bare().config(namespace), format!("{}s", kind.to_lowercase()));
    config.cluster().install_crd(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [{
            "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }]},
    }));
    let manifest =
        json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "one"}, "spec": spec});
    config.set(json!({"resources": [manifest]})).wait_in_sync();
    config
}

fn report(config: &Config, status: Value) {
    let entry = &config.status()["resources"][0];
    let path = config.object_path(text(&entry["apiVersion"]), &format!("{}s/one", text(&entry["kind"]).to_lowercase()));
    config.cluster().merge(&format!("{path}/status?fieldManager=controller"), &json!({"status": status})).success();
}

#[test]
fn a_route_is_judged_by_the_parents_in_its_spec() {
    let spec = json!({"parentRefs": [{"name": "new"}]});
    let config = config_with("readiness-route", "gateway.networking.k8s.io", "HTTPRoute", spec);
    let parent = |name, status| {
        let accepted = json!({"type": "Accepted", "status": status, "reason": "Judged"});
        json!({"parentRef": {"name": name}, "conditions": [accepted]})
    };
    report(&config, json!({"parents": [parent("old", "True")]}));
    config.wait_condition("Ready", "False", "waiting for a parent to report: new");
    report(&config, json!({"parents": [parent("old", "False"), parent("new", "True")]}));
    config.wait_for("Ready");
    report(&config, json!({"parents": [parent("old", "True"), parent("new", "False")]}));
    config.wait_condition("Stalled", "True", "not accepted");
}

#[test]
fn the_catalogue_judges_a_known_kind_until_the_user_gives_a_rule() {
    let config = config_with("readiness-catalogue", "argoproj.io", "Rollout", json!({}));
    config.wait_condition("Ready", "False", "the catalogue's rule for Argo Rollouts");
    report(&config, json!({"observedGeneration": "1", "phase": "Healthy"}));
    config.wait_for("Ready");
    report(&config, json!({"phase": "Degraded", "message": "RolloutAborted: the analysis failed"}));
    config.wait_condition(
        "Stalled",
        "True",
        "rule for Argo Rollouts: phase=Degraded: RolloutAborted: the analysis failed",
    );
    config.set(json!({"readiness": [{"target": {"kind": "Rollout"}, "skip": true}]})).wait_for("Ready");
}

#[test]
fn an_unknown_kind_is_read_by_the_conventions() {
    let config = config_with("readiness-conventions", "conventions.example.com", "Widget", json!({}));
    config.wait_for("Ready");
    report(&config, json!({"phase": "Provisioning"}));
    config.wait_condition("Ready", "False", "phase=Provisioning");
    let unwell = json!({"type": "Synced", "status": "False", "reason": "InvalidKey", "message": "no such key"});
    report(&config, json!({"phase": "Running", "conditions": [unwell]}));
    config.wait_condition("Stalled", "True", "Synced=False: InvalidKey: no such key");
    report(&config, json!({"conditions": [{"type": "Synced", "status": "True"}]}));
    config.wait_for("Ready");
}

#[test]
fn an_edited_resource_is_not_ready_on_its_earlier_status_until_its_controller_has_had_time() {
    let config = config_with("readiness-edited", "edited.example.com", "Widget", json!({"size": 1}));
    report(&config, json!({"phase": "Pending"}));
    config.wait_condition("Ready", "False", "phase=Pending");
    report(&config, json!({"phase": "Running"}));
    config.wait_for("Ready");
    let edit = |size: u32| {
        let widget = json!({
            "apiVersion": "edited.example.com/v1", "kind": "Widget", "metadata": {"name": "one"},
            "spec": {"size": size},
        });
        config.set(json!({"resources": [widget]})).wait_condition("Ready", "False", "to answer the last edit");
        assert_ne!(config.status()["history"][0]["outcome"], "Ready");
    };
    edit(2);
    report(&config, json!({"phase": "Failed"}));
    config.wait_condition("Stalled", "True", "phase=Failed");
    report(&config, json!({"phase": "Running"}));
    config.wait_for("Ready");
    // This time the controller has nothing to change, so only the end of the wait brings another pass.
    edit(3);
    config.wait_for("Ready");
}
