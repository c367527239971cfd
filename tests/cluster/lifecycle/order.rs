//! Objects that must not go before another, or must.

use serde_json::{Value, json};

use super::fixtures::*;
use crate::{bare, preview, shared};

#[test]
fn what_the_old_pods_use_is_pruned_once_they_are_gone() {
    let config = shared().config("order-pods");
    let version = |name: &str, image: &str| {
        let mut web = reading(workload("Deployment", "web", image), name);
        web["spec"]["template"]["spec"]["serviceAccountName"] = name.into();
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
        json!({"resources": [config_map(name), config_map(&format!("unused-{name}")), account, web]})
    };
    config.set(version("one", "web:1")).wait_for("Ready");
    config.set(version("two", "broken:2")).wait_gone("unused-one");
    config.stays("they stay", || config.has("one") && is_alive(&config.live("v1", "serviceaccounts/one")));
    assert!(config.entry("ConfigMap", "one")["message"].to_string().contains("Deployment order-pods/web"));
    config.set(version("two", "web:2")).wait_for("Ready");
    assert!(!config.has("one") && config.live("v1", "serviceaccounts/one").is_null());
}

#[test]
fn a_controller_and_its_crd_stay_until_its_custom_resources_are_gone() {
    let config = bare().config("order-custom");
    let definition = annotated(config.widget_crd(), "prune", "delete");
    let all = [definition, config.widget("w"), workload("Deployment", "controller", "c:1"), config_map("stays")];
    config.set(json!({"resources": all})).wait_sync("Widget", "w", "InSync");
    let (widget, controller) =
        (config.object_path(&config.widget_api(), "widgets/w"), || config.live("apps/v1", "deployments/controller"));
    config.cluster().merge(&widget, &finalizer(true)).success();
    config.set(json!({"resources": [config_map("stays")]}));
    config.expect("it is being deleted", || is_terminating(&config.live(&config.widget_api(), "widgets/w")));
    config.stays("its controller stays", || is_alive(&controller()));
    config.cluster().merge(&widget, &finalizer(false)).success();
    config.expect("the controller goes", || controller().is_null());
}

fn service(name: &str, node_port: u16, port: u32) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
           "spec": {"type": "NodePort", "ports": [{"port": port, "nodePort": node_port}]}})
}

#[test]
fn a_service_makes_way_for_a_successor_with_nothing_else_wrong() {
    let config = bare().config("order-port");
    let exists = |name: &str| is_alive(&config.live("v1", &format!("services/{name}")));
    config.set(json!({"resources": [service("old", 30051, 80), service("other", 30052, 80)]})).wait_for("Ready");
    config.set(json!({"resources": [service("new", 30051, 99999)]})).wait_condition("Stalled", "True", "65535");
    config.stays("the old ones stay", || exists("old") && exists("other"));

    let renamed = json!({"resources": [service("new", 30051, 80)]});
    assert_eq!(
        preview::actions(&preview::preview(&config, renamed.clone())),
        ["new create", "old delete", "other delete"]
    );
    config.set(renamed).wait("it is Ready", |_| {
        assert!(!config.condition_is_true("Stalled"), "{}", config.describe());
        config.condition_is_true("Ready")
    });
    assert_eq!(["new", "old", "other"].map(exists), [true, false, false]);
}
