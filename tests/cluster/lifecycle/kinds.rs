//! Kinds that come, go and break.

use serde_json::json;
use testbed::{Cluster, Config, Operator};

use super::fixtures::*;
use crate::{BINARY, bare};

fn remove_widget_crd(config: &Config) {
    let path = format!("{CRDS}/widgets.{}.example.com", config.namespace);
    config.cluster().delete(&path).success();
    config.expect("the CRD is gone", || config.cluster().get(&path).code == 404);
}

#[track_caller]
fn corrects_drift(config: &Config, name: &str) {
    config.edit_map(name, json!({"data": {"key": "edited"}}));
    config.expect("the edit is put back", || config.map(name)["data"]["key"] == "one");
}

#[test]
fn a_crd_that_is_deleted_and_comes_back_affects_only_its_own_objects() {
    let config = bare().config("kind-returns");
    config.cluster().install_crd(&config.widget_crd());
    config.set(json!({"resources": [config.widget("a"), config_map("beside")]})).wait_for("Ready");
    remove_widget_crd(&config);
    config.wait_condition("Ready", "False", "Widget");
    corrects_drift(&config, "beside");

    config.cluster().install_crd(&config.widget_crd());
    config.wait_for("Ready");
    let path = config.object_path(&config.widget_api(), "widgets/a");
    config.cluster().merge(&path, &json!({"spec": {"size": 9}})).success();
    config.expect("the kind is watched again", || config.cluster().get(&path).body["spec"]["size"] == 1);
}

#[test]
fn a_kind_that_is_no_longer_served_counts_as_deleted() {
    let [pruning, deleted] = ["pruning", "deleted"].map(|name| Config::new(bare(), "kind-gone", name));
    pruning.cluster().install_crd(&pruning.widget_crd());
    for config in [&pruning, &deleted] {
        config.set(json!({"resources": [config.widget(&config.name), config_map(&config.name)]})).wait_for("Ready");
    }
    remove_widget_crd(&pruning);
    pruning.set(json!({"resources": [config_map("pruning")]})).wait_for("Ready");
    assert!(pruning.entry("Widget", "pruning").is_null());
    deleted.delete();
    assert!(!deleted.has("deleted"));
}

#[test]
fn an_object_is_still_pruned_when_only_its_recorded_version_is_no_longer_served() {
    let config = bare().config("kind-version-gone");
    let mut definition = config.widget_crd();
    config.cluster().install_crd(&definition);
    config.set(json!({"resources": [config.widget("a")]})).wait_for("Ready");
    definition["spec"]["versions"][0]["served"] = json!(false);
    config.cluster().install_crd(&definition);
    config.expect("v1 is not served", || config.live(&config.widget_api(), "widgets").is_null());
    config.delete();
    assert!(config.live("kind-version-gone.example.com/v2", "widgets/a").is_null());
}

/// A broken APIService fails everyone's discovery, so this test has a cluster of its own.
#[test]
fn a_broken_aggregated_api_affects_only_its_own_objects() {
    let cluster = Cluster::start();
    let path = "/apis/apiregistration.k8s.io/v1/apiservices";
    let service = json!({"metadata": {"name": "v1.broken.example.com"}, "spec": {
        "group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "missing"},
    }});
    cluster.post(path, &service).success();
    testbed::eventually("the API is broken", || cluster.get("/apis/broken.example.com/v1").code == 503);

    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let [affected, other] = ["broken", "other"].map(|namespace| operator.config(namespace));
    affected.set(json!({"resources": [affected.widget("a"), config_map("beside")]}));
    other.set(json!({"resources": [config_map("a"), config_map("dropped")]})).wait_for("Ready");
    affected.wait_sync("ConfigMap", "beside", "InSync");
    affected.wait_condition("Ready", "False", "Widget");
    corrects_drift(&affected, "beside");
    other.set(json!({"resources": [config_map("a")]})).wait_gone("dropped");

    cluster.delete(&format!("{path}/v1.broken.example.com")).success();
    cluster.install_crd(&affected.widget_crd());
    affected.wait_for("Ready");
}
