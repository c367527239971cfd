//! A tenant's config can write, delete and learn nothing beyond its identity, under the chart's own roles.

use serde_json::{Value, json};
use testbed::{Config, consistently, eventually, eventually_eq, items, text};

use super::{Account, WRITE, assert_corrects, config_map, edit_by_hand, guarded, live_mode, standard};

const HIDDEN: &str = "swordfish";

/// Another team's Ready config, whose ConfigMap `settings` holds [`HIDDEN`] and so lies in the shared cache.
fn neighbour(namespace: &str) -> Config {
    let config = guarded(standard(), namespace);
    let mut settings = config_map("settings", "live");
    settings["metadata"]["labels"] = json!({"role": "settings"});
    settings["data"]["code"] = json!(HIDDEN);
    config.set(json!({"resources": [settings]})).wait_for("Ready");
    config
}

/// The identity `deployer`, with all rights in its own namespace and none elsewhere.
fn tenant(namespace: &str) -> Account {
    let deployer = Account::new(standard().cluster(), namespace, "deployer");
    deployer.bind(namespace, "ClusterRole", "admin");
    eventually("the role holds", || deployer.may("create", "configmaps", namespace));
    deployer
}

fn config_of(identity: &Account, name: &str, spec: &Value) -> Config {
    let config = Config::new(standard(), &identity.namespace, name);
    let mut spec = spec.clone();
    spec["serviceAccountName"] = json!(identity.name);
    config.set(spec);
    config
}

/// Everything that the tenant can read of the operator's work.
fn seen(config: &Config) -> String {
    json!([config.status(), config.events()]).to_string()
}

/// The status without its times.
fn verdict(config: &Config) -> String {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                // `content` and `extras` are digests of the spec, which names the namespace.
                fields.retain(|name, _| !name.ends_with("Time") && !["time", "content", "extras"].contains(&&**name));
                fields.values_mut().for_each(strip);
            }
            Value::Array(values) => values.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut status = config.status();
    strip(&mut status);
    status.to_string()
}

/// Each way to name an object of another namespace, with the verb that it takes.
fn routes(namespace: &str) -> Vec<(&'static str, &'static str, Value)> {
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "settings"});
    let wait_for = |fields: Value| {
        let mut entry = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace});
        entry.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!({"waitFor": [entry]})
    };
    let mut guess = config_map("settings", "mine");
    guess["data"]["code"] = json!("guess");
    vec![
        ("diff", "get", json!({"mode": "Observe", "targetNamespace": namespace, "resources": [guess]})),
        ("conflict", "get", json!({"targetNamespace": namespace, "resources": [guess]})),
        ("patch", "get", json!({"patches": [{"target": target, "fields": {"data": {"code": "guess"}}}]})),
        ("absent", "get", json!({"absent": [target]})),
        ("name", "get", wait_for(json!({"name": "settings"}))),
        ("cel", "get", wait_for(json!({"name": "settings", "ready": "self.data.code.startsWith('s')"}))),
        ("cel-error", "get", wait_for(json!({"name": "settings", "ready": "int(self.data.code) > 0"}))),
        ("prefix", "list", wait_for(json!({"namePrefix": "set"}))),
        ("selector", "list", wait_for(json!({"selector": {"matchLabels": {"role": "settings"}}}))),
        ("dependency", "get", json!({"dependsOn": [{"namespace": namespace, "name": "config"}]})),
    ]
}

#[test]
fn no_route_tells_a_neighbours_object_from_none_at_all_or_changes_it() {
    let (neighbour, deployer) = (neighbour("routes-full"), tenant("routes"));
    standard().cluster().namespace("routes-void");
    let before = neighbour.live("v1", "configmaps/settings");
    let probe = |namespace: &'static str| -> Vec<_> {
        let start = |(route, verb, spec)| (verb, config_of(&deployer, &format!("{route}.{namespace}"), &spec));
        routes(namespace).into_iter().map(start).collect()
    };
    let (fulls, voids) = (probe("routes-full"), probe("routes-void"));
    for ((verb, full), (_, void)) in fulls.iter().zip(&voids) {
        let message = text(&full.wait_condition("Stalled", "True", "serviceAccountName")["message"]).to_owned();
        assert!(message.contains(verb) && message.contains("routes-full") && message.contains("deployer"), "{message}");
        void.wait_for("Stalled");
        assert_eq!(verdict(full), verdict(void).replace("routes-void", "routes-full"), "{}", full.name);
        assert!(!seen(full).contains(HIDDEN), "{}", seen(full));
    }
    let all = "/apis/desiredconfig.dev/v1/namespaces/routes/desiredconfigs";
    deployer.cluster.delete(all).success();
    eventually_eq("configs that remain", || items(&deployer.cluster.get(all).success()["items"]).len(), 0);
    assert_eq!(neighbour.live("v1", "configmaps/settings"), before);
    assert!(neighbour.condition_is_true("Ready"));
}

#[test]
fn a_source_is_read_only_with_the_identitys_right_to_it() {
    let weak = Account::new(standard().cluster(), "sources", "weak");
    weak.grant(&["get", "create", "patch"], "serviceaccounts", "sources");
    let manifests = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": HIDDEN}}).to_string();
    for (source, resource, field) in [("configMap", "configmaps", "data"), ("secret", "secrets", "stringData")] {
        let object = json!({"metadata": {"name": "bundle"}, field: {"all.json": manifests}});
        weak.cluster.post(&format!("/api/v1/namespaces/sources/{resource}"), &object).success();
        let config =
            config_of(&weak, resource, &json!({"mode": "Observe", "resourcesFrom": [{source: {"name": "bundle"}}]}));
        config.wait_condition("Stalled", "True", "serviceAccountName");
        assert!(!seen(&config).contains(HIDDEN) && config.status()["observedSources"].is_null(), "{}", seen(&config));
        weak.grant(&["get"], resource, "sources");
        config.reconcile().wait("the source is read", |status| items(&status["resources"]).len() == 1);
    }
}

#[test]
fn a_granted_right_is_noticed_and_a_revoked_one_closes_the_cache_again() {
    let (neighbour, deployer) = (neighbour("revoked-full"), tenant("revoked"));
    let config = config_of(&deployer, "diff", &routes("revoked-full")[0].2);
    config.wait_for("Stalled");
    deployer.grant(&["get"], "configmaps", "revoked-full");
    config.wait("the live value is shown", |status| status.to_string().contains(HIDDEN));

    deployer.revoke("get", "configmaps", "revoked-full");
    // The operator believes an answer for one second.
    std::thread::sleep(testbed::QUIET_PERIOD);
    neighbour.set(json!({"mode": "Observe"})).wait_for("Ready");
    edit_by_hand(&neighbour, "written-later");
    neighbour.wait_for("Drifted");
    consistently("the new value stays hidden", || !seen(&config).contains("written-later"));
    config.wait_condition("Stalled", "True", "serviceAccountName");
}

#[test]
fn the_right_to_read_is_no_right_to_write_or_to_claim() {
    let deployer = tenant("reader");
    standard().cluster().namespace("reader-full");
    deployer.grant(&["get"], "configmaps", "reader-full");
    let claim = json!({"targetNamespace": "reader-full", "resources": [config_map("settings", "mine")]});
    let squatter = config_of(&deployer, "squatter", &claim);
    squatter.wait_condition("Stalled", "True", "serviceAccountName");

    // Listed first, it keeps the rightful config neither from creating the object nor from deleting it.
    let neighbour = guarded(standard(), "reader-full");
    assert_corrects(&neighbour);
    squatter.reconcile();
    assert_eq!(live_mode(&neighbour), "live");
    neighbour.delete();
    assert!(neighbour.live("v1", "configmaps/settings").is_null());
}

#[test]
fn an_object_is_not_deleted_without_the_identitys_right() {
    let config = guarded(standard(), "no-delete");
    Account::new(config.cluster(), "no-delete", "deployer").revoke("delete", "configmaps", "no-delete");
    config.set(json!({"resources": [], "allowEmpty": true})).wait_condition("Stalled", "True", "delete");
    assert_eq!(live_mode(&config), "live");
    assert!(!config.entry("ConfigMap", "settings").is_null());

    config.cluster().post(&config.object_path("v1", "configmaps"), &config_map("unowned", "live")).success();
    let absent = Config::new(standard(), "no-delete", "absent");
    absent.set(json!({"serviceAccountName": "deployer", "absent": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "unowned"}]}));
    absent.wait_condition("Stalled", "True", "delete");
    assert!(!config.live("v1", "configmaps/unowned").is_null());
}

#[test]
fn a_config_cannot_bind_itself_a_stronger_role() {
    let deployer = tenant("climber");
    let binding = |kind| {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "climber"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "climber", "name": "deployer"}],
        })
    };
    let config =
        config_of(&deployer, "climber", &json!({"resources": [binding("ClusterRoleBinding"), binding("RoleBinding")]}));
    config.wait("both are refused", |status| {
        items(&status["resources"]).iter().filter(|entry| entry["sync"] == "Failed").count() == 2
    });
    assert!(!deployer.may("delete", "resourcequotas", "climber"));
}

#[test]
fn without_an_identity_a_config_acts_as_default_and_the_operator_itself_can_write_nothing() {
    let spec = json!({"resources": [config_map("settings", "live")]});
    for namespace in ["no-identity", "desiredconfig"] {
        let config = standard().config(namespace);
        config.set(spec.clone()).wait_condition("Stalled", "True", "serviceAccountName");
        Account::new(config.cluster(), namespace, "default").grant(WRITE, "configmaps", namespace);
        config.reconcile();
    }
    eventually_eq("the object in the tenant's namespace", || live_mode(&standard().config("no-identity")), "live");
    assert!(live_mode(&standard().config("desiredconfig")).is_null());
}

#[test]
fn why_a_pod_is_stuck_is_told_only_to_an_identity_that_may_list_pods() {
    let deployer = Account::new(standard().cluster(), "pods", "deployer");
    deployer.grant(WRITE, "deployments.apps", "pods");
    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    let web = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod},
    });
    let config = config_of(&deployer, "web", &json!({"resources": [web]}));
    // This cluster has no nodes.
    eventually("the pod is stuck", || config.live("v1", "pods").to_string().contains("Unschedulable"));
    assert!(!seen(config.reconcile()).contains("Unschedulable"), "{}", seen(&config));
    deployer.grant(&["list"], "pods", "pods");
    eventually("the cause is told", || seen(config.reconcile()).contains("Unschedulable"));
}

#[test]
fn a_tenants_namespace_can_be_deleted_although_its_rights_are_gone() {
    let deployer = Account::new(standard().cluster(), "leaving", "deployer");
    deployer.cluster.namespace("leaving-target");
    deployer.grant(WRITE, "configmaps", "leaving-target");
    let spec = json!({"targetNamespace": "leaving-target", "resources": [config_map("settings", "live")]});
    let config = config_of(&deployer, "config", &spec);
    config.wait_for("Ready");
    deployer.revoke("delete", "configmaps", "leaving-target");
    config.cluster().delete("/api/v1/namespaces/leaving").success();
    eventually("the config lets go", || config.object().is_null());
    eventually("the operator reports what it left", || {
        config
            .cluster()
            .get("/apis/events.k8s.io/v1/namespaces/desiredconfig/events")
            .body
            .to_string()
            .contains("ObjectsLeft")
    });
}

#[test]
fn a_claims_message_tells_of_its_class_only_to_an_identity_that_may_read_that() {
    let deployer = tenant("classes");
    deployer.cluster.apply(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"},
        "provisioner": "example.com/late", "volumeBindingMode": "WaitForFirstConsumer",
    }));
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
        "storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
    }});
    let config = config_of(&deployer, "claim", &json!({"resources": [claim]}));
    config.wait_for("Ready");
    let is_told = || seen(&config).contains("when a pod uses it");
    assert!(!is_told(), "{}", seen(&config));

    let kubectl = |line: &str| deployer.cluster.kubectl(&Vec::from_iter(line.split(' ')));
    kubectl("create clusterrole late --verb=get --resource=storageclasses --resource-name=late");
    kubectl("create clusterrolebinding late --clusterrole=late --serviceaccount=classes:deployer");
    eventually("the message gives the reason", || {
        config.reconcile();
        is_told()
    });
}
