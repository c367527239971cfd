use serde_json::{Value, json};

use super::fixtures::*;
use crate::{bare, shared};

#[test]
fn each_policy_deletes_or_releases_as_it_says_and_an_annotation_overrides_it() {
    let names = ["created", "adopted", "keep", "delete"];
    let mut cases = Vec::new();
    for field in ["prunePolicy", "deletionPolicy"] {
        for (policy, survivors) in [
            ("DeleteIfCreated", &["adopted", "keep"][..]),
            ("Delete", &["keep"]),
            ("Orphan", &["created", "adopted", "keep"]),
        ] {
            let config = bare().config(&format!("{field}-{policy}").to_lowercase());
            config.create(&config_map("adopted"));
            config.create(&config_map("delete"));
            let [created, adopted, keep, delete] = names.map(config_map);
            let resources = [created, adopted, annotated(keep, "prune", "keep"), annotated(delete, "prune", "delete")];
            config.set(json!({"resources": resources, field: policy, "allowEmpty": true})).wait_for("Ready");
            if field == "prunePolicy" {
                config.set(json!({"resources": null}));
            } else {
                config.cluster().delete(&config.path()).success();
            }
            cases.push((config, survivors));
        }
    }
    for (config, survivors) in cases {
        config.expect("the inventory is empty", || config.object()["status"]["resources"].is_null());
        let left: Vec<_> = names.into_iter().filter(|name| config.has(name)).collect();
        assert_eq!(left, survivors, "{}", config.namespace);
        for released in left.into_iter().map(|name| config.map(name)) {
            assert!(owner(&released).is_empty() && released["data"]["key"] == "one", "{released}");
        }
    }
}

#[test]
fn an_emptied_config_prunes_nothing_unless_it_allows_that() {
    let config = bare().config("prune-emptied");
    config.set(json!({"resources": [config_map("a")]})).wait_for("Ready");
    config.set(json!({"resources": []})).wait_condition("Stalled", "True", "allowEmpty");
    config.stays("it is kept", || config.has("a") && !config.entry("ConfigMap", "a").is_null());
    config.set(json!({"allowEmpty": true})).wait_gone("a");
}

#[test]
fn a_pass_with_an_error_prunes_nothing() {
    let unknown_field = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "new"}, "dta": {}});
    let unknown_kind = json!({"apiVersion": "v1", "kind": "ConfigMop", "metadata": {"name": "old"}});
    for (namespace, wrong) in [("prune-error-field", unknown_field), ("prune-error-kind", unknown_kind)] {
        let config = bare().config(namespace);
        config.set(json!({"resources": [config_map("old")]})).wait_for("Ready");
        config.set(json!({"resources": [wrong, config_map("good")]})).wait_for("Stalled");
        config.wait_sync("ConfigMap", "good", "InSync");
        config.stays("it is kept", || config.has("old") && !config.entry("ConfigMap", "old").is_null());
        config.set(json!({"resources": [config_map("good")]})).wait_gone("old");
    }
}

#[test]
fn a_refused_delete_stays_in_the_inventory() {
    let config = bare().config("prune-refused");
    grant(&config, "prune-refused", &["get", "create", "patch"]);
    config.set(json!({"serviceAccountName": "deployer", "resources": [config_map("a"), config_map("b")]}));
    config.wait_for("Ready");
    config.set(json!({"resources": [config_map("a")]})).wait_condition("Stalled", "True", "delete");
    assert!(config.has("b") && config.entry("ConfigMap", "b")["uid"] == uid(&config.map("b")));

    grant(&config, "prune-refused", &["get", "create", "patch", "delete"]);
    config.wait_gone("b");
    config.wait_for("Ready");
    assert!(config.entry("ConfigMap", "b").is_null());
}

#[test]
fn a_protected_kind_is_deleted_only_if_it_says_so() {
    for (name, says_so) in [("protected-kept", false), ("protected-deleted", true)] {
        let config = shared().config(name);
        let storage = json!({"storageClassName": name,
            "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let volume = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
            "storageClassName": name, "csi": {"driver": "example.com", "volumeHandle": name}});
        let core = |kind, name: &str, spec: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let objects = [
            (format!("/api/v1/namespaces/{name}-2"), core("Namespace", &format!("{name}-2"), json!({}))),
            (format!("/api/v1/persistentvolumes/{name}"), core("PersistentVolume", name, volume)),
            (config.object_path("v1", "persistentvolumeclaims/data"), core("PersistentVolumeClaim", "data", storage)),
            (format!("{CRDS}/widgets.{name}.example.com"), config.widget_crd()),
        ];
        let manifests = objects.iter().map(|(_, manifest)| manifest.clone());
        let manifests =
            manifests.map(|manifest| if says_so { annotated(manifest, "prune", "delete") } else { manifest });
        config.set(json!({"resources": manifests.collect::<Vec<_>>(), "prunePolicy": "Delete"})).wait_in_sync();
        config.set(json!({"resources": [config_map("rest")]}));

        if !says_so {
            config.wait("they are let go", |status| testbed::items(&status["resources"]).len() == 1);
        }
        for (path, _) in &objects {
            config.expect(&format!("{path} is deleted: {says_so}"), || {
                let reply = config.cluster().get(path);
                says_so != (reply.ok() && is_alive(&reply.body))
            });
        }
    }
}

#[test]
fn an_object_that_someone_replaced_under_the_same_name_is_not_pruned() {
    let config = bare().config("prune-replaced");
    config.set(json!({"resources": [config_map("a"), config_map("bare"), config_map("copy")]})).wait_for("Ready");
    config.set(json!({"suspend": true})).wait("it is suspended", |_| true);
    let mut copy = config.map("copy");
    copy["metadata"] = json!({"name": "copy", "annotations": copy["metadata"]["annotations"]});
    let replacements = [config_map("bare"), copy].map(|manifest| {
        let name = testbed::text(&manifest["metadata"]["name"]).to_owned();
        config.cluster().delete(&config.object_path("v1", &format!("configmaps/{name}"))).success();
        (name, uid(&config.create(&manifest)))
    });
    config.set(json!({"suspend": null, "prunePolicy": "Delete", "resources": [config_map("a")]}));
    config.wait("they leave the inventory", |status| testbed::items(&status["resources"]).len() == 1);
    for (name, replacement) in replacements {
        assert!(config.has(&name) && uid(&config.map(&name)) == replacement, "{name}");
    }
}

#[test]
fn a_child_that_carries_copied_labels_and_annotations_is_not_ours() {
    let config = bare().config("prune-children");
    config.set(json!({"resources": [config_map("parent"), config_map("rest")]})).wait_for("Ready");
    let parent = config.map("parent")["metadata"].clone();
    let mut child = config_map("child");
    child["metadata"] = json!({"name": "child", "labels": parent["labels"], "annotations": parent["annotations"]});
    let child = config.create(&child);

    config.reconcile().set(json!({"resources": [config_map("rest")]})).wait_gone("parent");
    assert!(config.entry("ConfigMap", "child").is_null());
    config.delete();
    assert_eq!(config.map("child"), child);
}

#[test]
fn delete_options_reach_the_server() {
    let config = bare().config("prune-options");
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"},
        "spec": {"nodeName": "nowhere", "containers": [{"name": "app", "image": "app:1"}]}});
    let options = json!({"propagationPolicy": "Foreground", "gracePeriodSeconds": 77});
    config.set(json!({"resources": [pod, config_map("rest")], "deleteOptions": options})).wait_in_sync();
    config.set(json!({"resources": [config_map("rest")]}));
    config.expect("the pod is being deleted", || is_terminating(&config.live("v1", "pods/app")));
    let metadata = &config.live("v1", "pods/app")["metadata"];
    assert_eq!(metadata["deletionGracePeriodSeconds"], 77);
    assert_eq!(metadata["finalizers"], json!(["foregroundDeletion"]));
    assert!(!config.entry("Pod", "app").is_null(), "it is forgotten only once it is gone");
}
