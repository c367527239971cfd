//! Objects of any kind are applied, watched and put back.

use serde_json::{Value, json};
use testbed::{Config, consistently, eventually, eventually_eq, items, text};

use crate::bare;
use crate::objects::{config_map, widget, widget_crd};
use crate::person::{CORRECTIONS, edit, value, wait_value};

#[test]
fn a_crd_and_a_namespace_may_follow_their_contents() {
    let (config, group) = (bare().config("apply-order"), "order.example.com");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "apply-order-made"}});
    let resources = [widget(group, 1), config_map("settings", "a"), widget_crd(group), namespace];
    config.set(json!({"targetNamespace": "apply-order-made", "resources": resources})).wait_for("Ready");

    let path = format!("/apis/{group}/v1/namespaces/apply-order-made/widgets/one");
    config.cluster().merge(&path, &json!({"spec": {"size": 2}})).success();
    eventually_eq("the widget's size", || config.cluster().get(&path).body["spec"]["size"].clone(), 1);
    let warnings: Vec<_> =
        config.events().into_iter().filter(|event| text(&event["reason"]).contains("Fail")).collect();
    assert!(warnings.is_empty(), "{warnings:?}");
}

#[test]
fn a_manifests_own_namespace_wins_over_the_target_and_a_cluster_scoped_object_has_none() {
    let config = bare().config("apply-target");
    config.cluster().namespace("apply-target-other");
    let mut placed = config_map("placed", "a");
    placed["metadata"]["namespace"] = "apply-target".into();
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
                      "metadata": {"name": "apply-target", "namespace": "meaningless"}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("unplaced", "a"), role]});
    config.set(json!({"targetNamespace": "apply-target-other", "resources": [placed, list]})).wait_for("Ready");

    assert_eq!(value(&config, "placed"), "a");
    assert!(config.cluster().get("/api/v1/namespaces/apply-target-other/configmaps/unplaced").ok());
    assert_eq!(config.entry("ConfigMap", "unplaced")["namespace"], "apply-target-other");
    let role = config.entry("ClusterRole", "apply-target");
    assert!(role["sync"] == "InSync" && role["namespace"].is_null(), "{role}");
}

#[test]
fn a_deleted_object_comes_back_and_its_new_uid_is_recorded() {
    let config = bare().config("apply-deleted");
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_in_sync();
    config.cluster().delete(&config.object_path("v1", "configmaps/settings")).success();
    wait_value(&config, "settings", "a");
    let uid = config.live("v1", "configmaps/settings")["metadata"]["uid"].take();
    let status = config.wait("the new UID", |status| status["resources"][0]["uid"] == uid);
    assert_eq!(status["resources"][0]["origin"], "created");
    eventually_eq("corrections", || config.metric(CORRECTIONS), Some(1.0));
}

#[test]
fn an_edit_writes_only_the_object_that_changed_and_is_no_correction() {
    let config = bare().config("apply-edit");
    config.set(json!({"resources": [config_map("one", "a"), config_map("two", "a")]})).wait_in_sync();
    config.set(json!({"resources": [config_map("one", "a"), config_map("two", "b")]})).wait_in_sync().reconcile();
    assert_eq!(value(&config, "two"), "b");
    let writes = |name| config.object_writes(0).iter().filter(|event| event.name == name).count();
    assert_eq!((writes("one"), writes("two")), (1, 2));
    assert_eq!(config.metric(CORRECTIONS), Some(0.0));
    assert!(items(&config.status()["corrections"]).is_empty());
}

#[test]
fn a_suspended_config_does_nothing_until_it_is_resumed() {
    let config = bare().config("apply-suspend");
    config.set(json!({"resources": [config_map("kept", "a"), config_map("dropped", "a")]})).wait_in_sync();
    config.set(json!({"suspend": true, "resources": [config_map("kept", "a"), config_map("added", "a")]}));
    eventually_eq("the gauge", || config.metric("desiredconfig_suspended"), Some(1.0));
    let mark = config.cluster().audit_mark();
    edit(&config, "kept", "by hand");
    consistently("no write, and no Ready", || {
        config.object_writes(mark).is_empty() && !config.condition_is_true("Ready")
    });

    config.set(json!({"suspend": null}));
    wait_value(&config, "kept", "a");
    wait_value(&config, "added", "a");
    wait_value(&config, "dropped", Value::Null);
}

#[test]
fn a_reconcile_request_asks_the_server_about_every_object_and_writes_none() {
    let config = bare().config("apply-request");
    config.set(json!({"resources": [config_map("one", "a"), config_map("two", "a")]})).wait_for("Ready");
    let mark = config.cluster().audit_mark();
    config.reconcile();
    for name in ["one", "two"] {
        let asked = || {
            config.cluster().audit(mark).iter().any(|event| event.namespace == config.namespace && event.name == name)
        };
        eventually(&format!("a request about {name}"), asked);
    }
    assert!(config.object_writes(mark).is_empty());
}

#[test]
fn configs_share_one_watch_of_a_kind_which_ends_with_the_last_of_them() {
    let (operator, group) = (bare(), "watched.example.com");
    let cluster = operator.cluster();
    cluster.install_crd(&widget_crd(group));
    // The API server's own count of open requests.
    let watches = || {
        let metrics = cluster.get("/metrics").success();
        let open = |line: &&str| line.starts_with("apiserver_longrunning_requests{") && line.contains(group);
        text(&metrics)
            .lines()
            .filter(open)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
            .sum::<u32>()
    };
    assert_eq!(watches(), 0);

    let configs: Vec<Config> = (0..3).map(|number| operator.config(&format!("apply-watch-{number}"))).collect();
    for config in &configs {
        config.set(json!({"resources": [widget(group, 1)]})).wait_for("Ready");
    }
    eventually_eq("open watches", watches, 1);

    configs[0].delete();
    configs[1].delete();
    let path = configs[2].object_path(&format!("{group}/v1"), "widgets/one");
    cluster.merge(&path, &json!({"spec": {"size": 2}})).success();
    eventually_eq("the widget's size", || cluster.get(&path).body["spec"]["size"].clone(), 1);

    configs[2].delete();
    eventually_eq("the watch's series", || operator.metric("desiredconfig_watch_healthy", &[("group", group)]), None);
    eventually_eq("open watches", watches, 0);
}

#[test]
fn a_correction_and_a_prune_get_through_however_often_the_status_changes() {
    let config = bare().config("apply-churn");
    let app = crate::objects::deployment("app:1");
    config.set(json!({"resources": [app, config_map("kept", "1")]})).wait_in_sync();
    let path = config.object_path("apps/v1", "deployments/app");
    let is_over = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for count in (1..6000).take_while(|_| !is_over.load(std::sync::atomic::Ordering::SeqCst)) {
                config.cluster().merge(&format!("{path}/status"), &json!({"status": {"collisionCount": count}}));
            }
        });
        let image = || config.cluster().get(&path).body["spec"]["template"]["spec"]["containers"][0]["image"].clone();
        let start = std::time::Instant::now();
        config.kubectl(&["set", "image", "deployment/app", "app=app:2"]);
        let is_corrected = testbed::wait_until(testbed::WAIT_TIMEOUT / 4, || image() == "app:1");
        println!("corrected after {:?}", start.elapsed());
        config.set(json!({"resources": [config_map("kept", "1")]}));
        let is_pruned = testbed::wait_until(testbed::WAIT_TIMEOUT / 4, || image().is_null());
        println!("pruned after {:?}", start.elapsed());
        is_over.store(true, std::sync::atomic::Ordering::SeqCst);
        assert!(is_corrected && is_pruned, "{}", config.describe());
    });
}
