//! Small manifests, and the steps that the lifecycle tests have in common.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{APPLY, Config, wait_until};

pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Pruning and deletion start a second after the change. This is comfortably longer.
const PAST_THE_GRACE: Duration = Duration::from_millis(2500);

pub fn config_map(name: &str) -> Value {
    holding(name, "one")
}

pub fn holding(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

/// Adds the annotation `desiredconfig.dev/NAME`.
pub fn annotated(mut manifest: Value, name: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][format!("desiredconfig.dev/{name}")] = json!(value);
    manifest
}

pub fn in_wave(wave: i32, manifest: Value) -> Value {
    annotated(manifest, "wave", &wave.to_string())
}

pub fn workload(kind: &str, name: &str, image: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": image}]}},
    }})
}

/// Adds an annotation of any tool's.
pub fn marked(mut manifest: Value, name: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][name] = json!(value);
    manifest
}

/// The workload, with its environment from this ConfigMap.
pub fn reading(mut workload: Value, map: &str) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": map}}]);
    workload
}

/// A namespaced kind with any spec and any status.
pub fn crd(group: &str, kind: &str, plural: &str, versions: &[&str]) -> Value {
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": free, "status": free}}});
    let versions = versions.iter().enumerate().map(|(index, name)| {
        json!({"name": name, "served": true, "storage": index == 0, "subresources": {"status": {}}, "schema": schema})
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": versions.collect::<Vec<_>>()},
    })
}

/// What a test does to the objects in a config's namespace. Widgets are a kind of that namespace's own.
pub trait Steps {
    fn widget_api(&self) -> String;
    fn widget_crd(&self) -> Value;
    fn widget(&self, name: &str) -> Value;
    fn set_widget_status(&self, name: &str, status: Value);
    /// Creates an object as something other than the operator, and returns it.
    fn create(&self, manifest: &Value) -> Value;
    fn map(&self, name: &str) -> Value;
    fn edit_map(&self, name: &str, patch: Value);
    /// The ConfigMap exists and is not being deleted.
    fn has(&self, name: &str) -> bool;
    fn expect(&self, what: &str, condition: impl FnMut() -> bool);
    fn wait_gone(&self, name: &str);
    /// The condition holds now, and for as long as a prune would take to start.
    fn stays(&self, what: &str, condition: impl FnMut() -> bool);
    fn wait_sync(&self, kind: &str, name: &str, sync: &str) -> Value;
    fn wait_waiting(&self, words: &str);
}

impl Steps for Config {
    fn widget_api(&self) -> String {
        format!("{}.example.com/v1", self.namespace)
    }

    fn widget_crd(&self) -> Value {
        crd(&format!("{}.example.com", self.namespace), "Widget", "widgets", &["v1", "v2"])
    }

    fn widget(&self, name: &str) -> Value {
        json!({"apiVersion": self.widget_api(), "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}})
    }

    #[track_caller]
    fn set_widget_status(&self, name: &str, status: Value) {
        let path = self.object_path(&self.widget_api(), &format!("widgets/{name}/status"));
        self.cluster().merge(&path, &json!({"status": status})).success();
    }

    #[track_caller]
    fn create(&self, manifest: &Value) -> Value {
        let plural = format!("{}s?fieldManager=installer", testbed::text(&manifest["kind"]).to_lowercase());
        self.cluster().post(&self.object_path(testbed::text(&manifest["apiVersion"]), &plural), manifest).success()
    }

    fn map(&self, name: &str) -> Value {
        self.live("v1", &format!("configmaps/{name}"))
    }

    #[track_caller]
    fn edit_map(&self, name: &str, patch: Value) {
        self.cluster().merge(&self.object_path("v1", &format!("configmaps/{name}")), &patch).success();
    }

    fn has(&self, name: &str) -> bool {
        is_alive(&self.map(name))
    }

    #[track_caller]
    fn expect(&self, what: &str, condition: impl FnMut() -> bool) {
        assert!(wait_until(testbed::WAIT_TIMEOUT, condition), "waited in vain: {what}\n{}", self.describe());
    }

    #[track_caller]
    fn wait_gone(&self, name: &str) {
        self.expect(&format!("{name} is gone"), || self.map(name).is_null());
    }

    #[track_caller]
    fn stays(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let start = Instant::now();
        let broken = wait_until(PAST_THE_GRACE, || !condition());
        assert!(!broken, "untrue after {:?}: {what}\n{}", start.elapsed(), self.describe());
    }

    #[track_caller]
    fn wait_sync(&self, kind: &str, name: &str, sync: &str) -> Value {
        let mut entry = Value::Null;
        self.expect(&format!("{kind} {name} is {sync}"), || {
            entry = self.entry(kind, name);
            entry["sync"] == sync
        });
        entry
    }

    #[track_caller]
    fn wait_waiting(&self, words: &str) {
        self.wait(&format!("waitingFor says {words:?}"), |status| status["waitingFor"].to_string().contains(words));
    }
}

pub fn is_alive(object: &Value) -> bool {
    !object.is_null() && object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

#[track_caller]
pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().expect("the object exists").to_owned()
}

pub fn owner(object: &Value) -> &str {
    testbed::text(&object["metadata"]["annotations"]["desiredconfig.dev/owner"])
}

/// A patch that holds an object's deletion up, or lets it go on.
pub fn finalizer(held: bool) -> Value {
    json!({"metadata": {"finalizers": held.then_some(["example.com/hold"])}})
}

/// Gives the config's ServiceAccount `deployer` these verbs on the ConfigMaps of a namespace.
pub fn grant(config: &Config, namespace: &str, verbs: &[&str]) {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let apply = |collection: String, mut object: Value| {
        object["metadata"] = json!({"name": "deployer"});
        config
            .cluster()
            .call("PATCH", &format!("{collection}/deployer?fieldManager=testbed"), APPLY, &object)
            .success();
    };
    let (version, rbac) = (format!("{RBAC}/v1"), format!("/apis/{RBAC}/v1/namespaces/{namespace}"));
    apply(config.object_path("v1", "serviceaccounts"), json!({"apiVersion": "v1", "kind": "ServiceAccount"}));
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]);
    apply(format!("{rbac}/roles"), json!({"apiVersion": version, "kind": "Role", "rules": rules}));
    let binding = json!({"apiVersion": version, "kind": "RoleBinding",
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "deployer"},
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": config.namespace}]});
    apply(format!("{rbac}/rolebindings"), binding);

    // The authorizer learns of a role through a watch.
    for verb in ["get", "create", "patch", "delete"] {
        let review = json!({"spec": {"user": format!("system:serviceaccount:{}:deployer", config.namespace),
            "resourceAttributes": {"namespace": namespace, "resource": "configmaps", "verb": verb}}});
        let ask = || config.cluster().post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).success();
        testbed::eventually_eq(verb, || ask()["status"]["allowed"] == true, verbs.contains(&verb));
    }
}
