//! What works at home works in another cluster.

use serde_json::json;
use testbed::{Operator, Remotes, eventually_eq, items};

use super::{run, wait_stalled};
use crate::{
    BINARY, SHARED, bare,
    fleet::{register, value_in},
    kubelet,
    objects::{config_map, widget, widget_crd, workload},
};

#[test]
fn objects_are_guarded_previewed_rolled_back_and_deleted_in_the_other_cluster_alone() {
    let config = bare().config("clusters-guarded");
    let cluster = register(&config, "edge", &SHARED);
    config.set(json!({"cluster": cluster, "resources": [config_map("a", "1")]})).wait_for("Ready");
    assert!(config.live("v1", "configmaps/a").is_null());
    let path = config.object_path("v1", "configmaps/a");
    SHARED.merge(&path, &json!({"metadata": {"labels": {"by": "hand"}}, "data": {"key": "x"}})).success();
    eventually_eq("the value", || value_in(&SHARED, &config, "a"), json!("1"));

    config.set(json!({"resources": [config_map("a", "2"), config_map("b", "2")]})).wait_for("Ready");
    assert_eq!(
        run(&config, "diff", &[]).success(),
        run(&config, "diff", &["--allow-cluster", &SHARED.url()]).success()
    );
    assert!(run(&config, "diff", &["--allow-cluster", "https://example.com"]).stderr.contains("--allow-cluster"));
    assert_eq!(run(&config, "diff", &["--revision", "1"]).code, 1);
    assert!(run(&config, "explain", &[]).success().contains("ConfigMap clusters-guarded/b"));
    run(&config, "rollback", &["--wait"]).success();
    assert_eq!([value_in(&SHARED, &config, "a"), value_in(&SHARED, &config, "b")], [json!("1"), json!(null)]);

    for edit in [json!({"cluster": null}), json!({"cluster": {"secretRef": {"name": "other"}}})] {
        assert!(config.try_set(edit).body.to_string().contains("cannot be added, changed or removed"));
    }
    config.delete();
    assert!(value_in(&SHARED, &config, "a").is_null());
    config.set(json!({"resources": [config_map("a", "1")]})).wait_for("Ready");
    assert_eq!(config.try_set(json!({"cluster": cluster})).code, 422);
    eventually_eq(
        "the series",
        || bare().metric("desiredconfig_cluster_up", &[("namespace", &config.namespace)]),
        None,
    );
}

#[test]
fn the_namespace_the_kinds_the_waits_the_hooks_and_the_pods_are_those_of_the_other_cluster() {
    kubelet();
    let config = bare().config("clusters-workloads");
    let (group, namespace) = ("clusters.example.com", "clusters-workloads-made");
    let mut hook = config_map("hook", "ran");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "post-install"});
    config.set(json!({
        "cluster": register(&config, "edge", &SHARED), "targetNamespace": namespace, "createNamespace": true, "hooks": true,
        "resources": [workload("DaemonSet", "app:1", json!({})), widget_crd(group), widget(group, 1), hook],
        "waitFor": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "awaited"}],
    }));
    config.wait_condition("Ready", "False", "awaited");
    let config_maps = format!("/api/v1/namespaces/{namespace}/configmaps");
    SHARED.post(&config_maps, &config_map("awaited", "")).success();
    config.wait_for("Ready");
    assert!(SHARED.get(&format!("{config_maps}/hook")).ok());
    let pods = SHARED.get(&format!("/api/v1/namespaces/{namespace}/pods")).success();
    assert!(items(&pods["items"]).len() >= 3);
    assert_eq!(config.cluster().get(&format!("/api/v1/namespaces/{namespace}")).code, 404);

    config.set(json!({"staticPods": [{"name": "kube-apiserver", "options": {"container": "kube-apiserver", "set": {"profiling": "false"}}}]}));
    wait_stalled(&config, "InvalidSpec", "staticPods");
}

#[test]
fn a_chart_looks_things_up_in_the_other_cluster() {
    let remotes = Remotes::start();
    let (home, path) = (testbed::Cluster::start(), Remotes::search_path().into_string().unwrap());
    let builder = Operator::builder(&home, BINARY).env("PATH", &path).trust_all();
    let config = builder.flags(&["--allow-source", &format!("{}/", remotes.url)]).start().config("clusters-lookup");
    let cluster = register(&config, "edge", &SHARED);
    SHARED.install_crd(&widget_crd("looked-up.example.com"));
    SHARED.post(&config.object_path("v1", "configmaps"), &config_map("given", "first")).success();
    let template = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: found}, data: {key: '
        {{- (lookup "v1" "ConfigMap" .Release.Namespace "given").data.key }} {{ .Capabilities.APIVersions.Has "looked-up.example.com/v1" }}'}}"#;
    remotes.commit(
        "app",
        &[("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"), ("templates/a.yaml", template)],
    );
    let source = json!({"git": {"url": format!("{}/app.git", remotes.url), "branch": "main"}, "interval": "1h"});
    config.set(json!({"cluster": cluster, "resourcesFrom": [source]})).wait_for("Ready");
    assert_eq!(value_in(&SHARED, &config, "found"), "first true");
    SHARED.merge(&config.object_path("v1", "configmaps/given"), &json!({"data": {"key": "second"}})).success();
    eventually_eq("the value", || value_in(&SHARED, &config, "found"), json!("second true"));
}
