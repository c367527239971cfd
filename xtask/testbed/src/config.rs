//! One DesiredConfig, as its author sees it.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::wait::{PATIENCE, until};
use crate::{APPLY, AuditEvent, Cluster, Operator, Output, Reply, eventually, items, text};

/// A DesiredConfig and its namespace. Every wait that fails shows the status and the operator's log about it.
pub struct Config {
    pub operator: Operator,
    pub namespace: String,
    pub name: String,
    spec: Mutex<Map<String, Value>>,
}

impl Config {
    /// Creates the namespace unless it exists. The config itself is stored by [`Config::set`].
    #[track_caller]
    pub fn new(operator: &Operator, namespace: &str, name: &str) -> Self {
        operator.cluster().namespace(namespace);
        Self { operator: operator.clone(), namespace: namespace.into(), name: name.into(), spec: Mutex::default() }
    }

    pub fn cluster(&self) -> &Cluster {
        self.operator.cluster()
    }

    pub fn path(&self) -> String {
        format!("/apis/desiredconfig.dev/v1/namespaces/{}/desiredconfigs/{}", self.namespace, self.name)
    }

    /// Changes these fields of the spec, keeping those set earlier; null removes one.
    #[track_caller]
    pub fn set(&self, fields: Value) -> &Self {
        self.try_set(fields).success();
        self
    }

    /// The same, for a spec that the server may refuse.
    #[track_caller]
    pub fn try_set(&self, fields: Value) -> Reply {
        let Value::Object(fields) = fields else { panic!("a spec is an object") };
        let mut spec = self.spec.lock().clone();
        spec.extend(fields);
        spec.retain(|_, value| !value.is_null());
        let config = json!({
            "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": self.name}, "spec": spec,
        });
        let path = format!("{}?fieldManager=testbed&force=true", self.path());
        let reply = self.cluster().call("PATCH", &path, APPLY, &config);
        if reply.ok() {
            *self.spec.lock() = spec;
        }
        reply
    }

    /// The stored object; null if there is none.
    #[track_caller]
    pub fn object(&self) -> Value {
        let reply = self.cluster().get(&self.path());
        if reply.code == 404 { Value::Null } else { reply.success() }
    }

    /// Its status; null while that is not of the current generation.
    pub fn status(&self) -> Value {
        let object = self.object();
        let current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
        if current { object["status"].clone() } else { Value::Null }
    }

    /// A condition of the current status; null if there is none.
    pub fn condition(&self, kind: &str) -> Value {
        condition(&self.status(), kind).clone()
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }

    /// An object's entry in the current `status.resources`; null if there is none.
    pub fn entry(&self, kind: &str, name: &str) -> Value {
        let status = self.status();
        let entry = items(&status["resources"]).iter().find(|entry| entry["kind"] == kind && entry["name"] == name);
        entry.cloned().unwrap_or_default()
    }

    /// Waits for a status of the current generation that passes the test, and returns it.
    #[track_caller]
    pub fn wait(&self, what: &str, mut test: impl FnMut(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        let passed = until(PATIENCE, || {
            status = self.status();
            !status.is_null() && test(&status)
        });
        assert!(passed, "waited in vain: {what}\n{}", self.describe());
        status
    }

    /// Waits until a condition is True, and returns it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str) -> Value {
        self.wait_condition(kind, true, "")
    }

    /// Waits until a condition is True or False with these words in its message, and returns it.
    #[track_caller]
    pub fn wait_condition(&self, kind: &str, holds: bool, words: &str) -> Value {
        let wanted = if holds { "True" } else { "False" };
        let status = self.wait(&format!("{kind}={wanted}, saying {words:?}"), |status| {
            let condition = condition(status, kind);
            condition["status"] == wanted && text(&condition["message"]).contains(words)
        });
        condition(&status, kind).clone()
    }

    /// Waits until it has objects and all are in sync.
    #[track_caller]
    pub fn settle(&self) -> &Self {
        self.wait("every object is in sync", |status| {
            let entries = items(&status["resources"]);
            !entries.is_empty() && entries.iter().all(|entry| entry["sync"] == "InSync")
        });
        self
    }

    /// Requests a check of every object against the server, and waits until it is done.
    #[track_caller]
    pub fn reconcile(&self) -> &Self {
        // A counter could repeat a stamp that a recorded config has handled already.
        let stamp = format!("request-{:x}", fastrand::u64(..));
        let patch = json!({"metadata": {"annotations": {"desiredconfig.dev/reconcile-requested-at": stamp}}});
        self.cluster().merge(&self.path(), &patch).success();
        self.wait("the reconcile request is handled", |status| status["lastHandledReconcileAt"] == stamp);
        self
    }

    /// Deletes the config and waits until it is gone.
    #[track_caller]
    pub fn delete(&self) {
        self.cluster().delete(&self.path()).success();
        assert!(until(PATIENCE, || self.object().is_null()), "the config stays\n{}", self.describe());
        self.spec.lock().clear();
    }

    /// The value of one of its metrics.
    #[track_caller]
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.operator.metric(name, &[("namespace", &self.namespace), ("name", &self.name)])
    }

    /// The Events about it, in the `events.k8s.io` form (`reason`, `note`, `type`).
    pub fn events(&self) -> Vec<Value> {
        let list =
            self.cluster().get(&format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.namespace)).success();
        let about =
            |event: &&Value| event["regarding"]["kind"] == "DesiredConfig" && event["regarding"]["name"] == self.name;
        items(&list["items"]).iter().filter(about).cloned().collect()
    }

    /// Waits for an Event about it with these words in its note.
    #[track_caller]
    pub fn wait_event(&self, words: &str) -> Value {
        let find = || self.events().into_iter().find(|event| text(&event["note"]).contains(words));
        eventually(&format!("an Event that says {words:?}"), || find().is_some());
        find().unwrap_or_default()
    }

    /// The operator's writes to objects in this namespace since an audit mark.
    pub fn object_writes(&self, mark: usize) -> Vec<AuditEvent> {
        let here = |event: &AuditEvent| event.is_object_write() && event.namespace == self.namespace;
        self.cluster().audit(mark).into_iter().filter(here).collect()
    }

    /// Runs kubectl in its namespace, whatever comes of it.
    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Output {
        self.cluster().try_kubectl(&[&["--namespace", &self.namespace], args].concat(), stdin)
    }

    /// The output of a kubectl command in its namespace that must succeed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "").success()
    }

    /// A field of a live object, such as `deployment/web`, by kubectl's JSONPath; `None` if kubectl cannot get it.
    pub fn read(&self, object: &str, jsonpath: &str) -> Option<String> {
        let output = self.try_kubectl(&["get", object, "-o", &format!("jsonpath={jsonpath}")], "");
        output.ok().then_some(output.stdout)
    }

    /// The path of an object in its namespace: `object_path("apps/v1", "deployments/web")`.
    pub fn object_path(&self, api_version: &str, object: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{api_version}/namespaces/{}/{object}", self.namespace)
    }

    /// An object in its namespace, null if there is none: `live("v1", "configmaps/settings")`. Far cheaper than kubectl.
    #[track_caller]
    pub fn live(&self, api_version: &str, object: &str) -> Value {
        let reply = self.cluster().get(&self.object_path(api_version, object));
        if reply.code == 404 { Value::Null } else { reply.success() }
    }

    /// Its status and the operator's last words about it, for a failure's message.
    pub fn describe(&self) -> String {
        let (object, log) = (self.object(), self.operator.log());
        let lines: Vec<_> =
            log.lines().filter(|line| line.contains(&self.namespace) || line.contains("panicked")).collect();
        let status: String = object["status"].to_string().chars().take(6000).collect();
        format!(
            "{}/{} at generation {} has status {status}\n{}",
            self.namespace,
            self.name,
            object["metadata"]["generation"],
            lines[lines.len().saturating_sub(10)..].join("\n"),
        )
    }
}

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}
