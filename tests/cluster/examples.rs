//! The files in `examples/`, applied as they are.

use serde_json::{Value, json};
use testbed::{Config, Operator, project_root};

use crate::lifecycle::fixtures::*;
use crate::{bare, shared};

fn apply(operator: &Operator, file: &str, name: &str) -> Config {
    let config = Config::new(operator, &format!("example-{file}"), name);
    config.kubectl(&["apply", "-f", project_root().join(format!("examples/{file}.yaml")).to_str().unwrap()]);
    config
}

#[test]
fn the_quickstart_becomes_ready_and_corrects_a_hand_edit() {
    let config = apply(shared(), "quickstart", "hello");
    config.wait_for("Ready");
    config.kubectl(&["patch", "configmap", "hello", "-p", r#"{"data": {"greeting": "bye"}}"#]);
    let status = config.wait("the edit is corrected", |status| !status["corrections"].is_null());
    assert_eq!(status["corrections"][0]["drift"][0]["path"], ".data.greeting");
    assert_eq!(config.map("hello")["data"]["greeting"], "hello");
}

/// The test plays OLM and the logging operator, on stand-in CRDs.
#[test]
fn the_operator_stack_is_installed_in_order_and_removed_in_reverse() {
    const OLM: &str = "operators.coreos.com";
    const LOGGING: &str = "logging.example.com";
    let cluster = bare().cluster();
    cluster.install_crd(&crd(OLM, "OperatorGroup", "operatorgroups", &["v1"]));
    cluster.install_crd(&crd(OLM, "Subscription", "subscriptions", &["v1alpha1"]));
    cluster.install_crd(&crd(OLM, "ClusterServiceVersion", "clusterserviceversions", &["v1alpha1"]));
    let subscription = format!("/apis/{OLM}/v1alpha1/namespaces/logging/subscriptions/cluster-logging");
    let versions = format!("/apis/{OLM}/v1alpha1/namespaces/logging/clusterserviceversions");
    let instance = format!("/apis/{LOGGING}/v1/namespaces/logging/clusterloggings/instance");
    let live = |path: &str| Some(cluster.get(path)).filter(|reply| reply.ok()).map_or(Value::Null, |reply| reply.body);
    let report = |path: &str, status| cluster.merge(&format!("{path}/status"), &json!({"status": status})).success();

    let config = apply(bare(), "operator-stack", "logging");
    config.wait_sync("Subscription", "cluster-logging", "InSync");
    config.wait_waiting("clusterloggings.logging.example.com");
    assert!(!config.condition_is_true("Stalled"), "{}", config.describe());

    cluster.install_crd(&crd(LOGGING, "ClusterLogging", "clusterloggings", &["v1"]));
    cluster.install_crd(&crd(LOGGING, "Elasticsearch", "elasticsearches", &["v1"]));
    let version = json!({"apiVersion": format!("{OLM}/v1alpha1"), "kind": "ClusterServiceVersion",
        "metadata": {"name": "cluster-logging.v5.8.3"}});
    cluster.post(&versions, &version).success();
    report(&subscription, json!({"state": "AtLatestKnown"}));
    report(&format!("{versions}/cluster-logging.v5.8.3"), json!({"phase": "Installing"}));
    config.wait_waiting("Installing");
    assert!(live(&instance).is_null());

    report(&format!("{versions}/cluster-logging.v5.8.3"), json!({"phase": "Succeeded"}));
    config.wait_sync("ClusterLogging", "instance", "InSync");
    cluster.merge(&instance, &finalizer(true)).success();
    let health = |colour| json!({"logStore": {"elasticsearchStatus": [{"clusterHealth": colour}]}});
    report(&instance, health("yellow"));
    config.wait_condition("Ready", "False", "waiting until");
    report(&instance, health("green"));
    config.wait_for("Ready");

    cluster.delete(&config.path()).success();
    config.expect("the logging resource goes first", || is_terminating(&live(&instance)));
    config.stays("the operator is there to finalize it", || is_alive(&live(&subscription)));
    cluster.merge(&instance, &finalizer(false)).success();
    let namespace = "/api/v1/namespaces/logging";
    config.expect("the namespace goes last", || is_terminating(&live(namespace)));
    assert!(live(&subscription).is_null());

    // The namespace controller's part.
    let mut emptied = live(namespace);
    emptied["spec"]["finalizers"] = json!([]);
    cluster.call("PUT", &format!("{namespace}/finalize"), testbed::JSON, &emptied).success();
    config.expect("the config is gone", || config.object().is_null());
}

#[test]
fn two_flags_are_added_to_someone_elses_deployment_and_taken_off_again() {
    let installer = shared().config("kube-system");
    let theirs = json!(["--secure-port=10250", "--metric-resolution=15s", "--cert-dir=/tmp"]);
    let mut deployment = workload("Deployment", "metrics-server", "metrics-server:1");
    deployment["spec"]["template"]["spec"]["containers"] =
        json!([{"name": "metrics-server", "image": "metrics-server:1", "args": theirs}]);
    installer.create(&deployment);
    let live = || installer.live("apps/v1", "deployments/metrics-server");
    let args = || live()["spec"]["template"]["spec"]["containers"][0]["args"].clone();

    let config = apply(shared(), "flags", "metrics-server-flags");
    config.wait_for("Ready");
    assert_eq!(args(), json!([theirs[0], "--metric-resolution=30s", theirs[2], "--kubelet-request-timeout=20s"]));

    let mark = config.cluster().audit_mark();
    apply(shared(), "flags", "metrics-server-flags").reconcile();
    let writes: Vec<_> = installer.object_writes(mark).into_iter().filter(|w| w.name == "metrics-server").collect();
    assert!(writes.is_empty(), "a second run changes nothing: {writes:?}");

    config.delete();
    assert_eq!(args(), theirs);
}
