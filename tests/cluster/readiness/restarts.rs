//! `restartOnChange`, with the real controllers.

use serde_json::{Value, json};
use testbed::{Config, text};

use crate::{lifecycle::fixtures::*, person, shared};

/// How many pod templates each Deployment has had.
fn rollouts<const N: usize>(config: &Config, names: [&str; N]) -> [Value; N] {
    names.map(|name| config.live("apps/v1", &format!("deployments/{name}"))["metadata"]["annotations"]["deployment.kubernetes.io/revision"].clone())
}

#[test]
fn other_data_rolls_exactly_the_workloads_that_use_it_and_ready_waits_for_that() {
    let config = shared().config("restart");
    let set = |map: Value, image: &str, on: bool| {
        let user = |name| reading(workload("Deployment", name, image), "settings");
        let workloads = [
            user("user"),
            annotated(user("opted-out"), "restart-on-change", "false"),
            workload("Deployment", "other", image),
        ];
        config.set(json!({"restartOnChange": on, "resources": ([&workloads[..], &[map]].concat())})).wait_for("Ready");
        rollouts(&config, ["user", "opted-out", "other"])
    };
    let says =
        |name| text(&config.entry("Deployment", name)["message"]).contains("started before ConfigMap settings changed");
    assert_eq!(set(holding("settings", "1"), "web:1", false), ["1", "1", "1"]);
    assert_eq!(set(holding("settings", "2"), "web:1", false), ["1", "1", "1"]);
    assert_eq!(["user", "other"].map(says), [true, false]);
    assert_eq!(set(holding("settings", "2"), "web:1", true), ["1", "1", "1"], "turned on");

    person::edit(&config, "settings", "by hand");
    person::wait_value(&config, "settings", "2");
    assert_eq!(
        set(marked(holding("settings", "2"), "team", "a"), "web:1", true),
        ["1", "1", "1"],
        "a correction, and a note"
    );
    let pods = || config.kubectl(&["get", "pods", "-l", "app=user", "-o", "name"]);
    let before = pods();
    assert_eq!(set(in_wave(1, holding("settings", "3")), "web:1", true), ["2", "1", "1"]);
    assert!(!pods().contains(before.trim()));
    assert_eq!(["user", "opted-out"].map(says), [false, true]);
    assert_eq!(set(holding("settings", "4"), "web:2", true), ["3", "2", "2"], "with a new image");
    assert_eq!(["user", "opted-out"].map(says), [false, false]);
    assert_eq!(config.status()["corrections"].as_array().unwrap().len(), 1);
}

#[test]
fn a_secret_rolls_its_user_with_nothing_but_a_time() {
    let config = shared().config("restart-secret");
    let set = |password: &str| {
        let mut web = annotated(workload("DaemonSet", "web", "web:1"), "restart-on-change", "true");
        web["spec"]["template"]["spec"]["volumes"] = json!([{"name": "login", "secret": {"secretName": "login"}}]);
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}});
        config.set(json!({"resources": [secret, web]})).wait_for("Ready");
        config.live("apps/v1", "daemonsets/web")["spec"]["template"]["metadata"]["annotations"].clone()
    };
    assert_eq!(set("one"), Value::Null);
    let rolled = set("two");
    let values: Vec<_> =
        rolled.as_object().unwrap().values().map(|value| text(value).parse::<jiff::Timestamp>().is_ok()).collect();
    assert_eq!(values, [true]);
    config.set(json!({"progressDeadline": "0s"})).wait_for("Ready");
    assert_eq!(
        config.reconcile().live("apps/v1", "daemonsets/web")["spec"]["template"]["metadata"]["annotations"],
        rolled
    );
}

#[test]
fn by_default_new_data_for_the_environment_rolls_a_workload_once_and_never_ahead_of_that_data() {
    let config = shared().config("restart-default");
    let set = |map: Value, image: &str| {
        let mut mounted = workload("Deployment", "mounted", "web:1");
        mounted["spec"]["template"]["spec"]["volumes"] = json!([{"name": "all", "configMap": {"name": "settings"}}]);
        config.set(json!({"resources": [map, reading(workload("Deployment", "env", image), "settings"), mounted]}))
    };
    let rollouts = || rollouts(&config, ["env", "mounted"]);
    config.create(&holding("settings", "0"));
    let path = config.object_path("apps/v1", "deployments");
    config.cluster().post(&path, &reading(workload("Deployment", "env", "web:1"), "settings")).success();
    config.expect("its controller has seen it", || rollouts()[0] == "1");
    set(holding("settings", "1"), "web:1").wait_for("Ready");
    assert_eq!(rollouts(), ["2", "1"], "adopted with other data");

    let mut refused = holding("settings", "2");
    refused["data"]["not a key"] = "".into();
    set(refused, "web:2").wait_condition("Stalled", "True", "settings");
    assert_eq!(config.entry("Deployment", "env")["sync"], "Pending");
    set(holding("settings", "2"), "web:2").wait_for("Ready");
    assert_eq!(rollouts(), ["3", "1"], "with a new image");
}
