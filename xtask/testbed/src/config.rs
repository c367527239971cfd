//! One DesiredConfig, as its author sees it.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::wait::{WAIT_TIMEOUT, wait_until};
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

    /// Returns the kind and `metadata.name`. As in a command, the name `set/NAME` stands for a set.
    fn kind_and_name(&self) -> (&str, &str) {
        self.name.strip_prefix("set/").map_or(("DesiredConfig", &self.name), |name| ("DesiredConfigSet", name))
    }

    /// Returns the path of the config on the API server.
    pub fn path(&self) -> String {
        let (kind, name) = self.kind_and_name();
        format!("/apis/desiredconfig.dev/v1/namespaces/{}/{}s/{name}", self.namespace, kind.to_lowercase())
    }

    /// Changes these fields of the spec, keeping those set earlier; null removes one.
    #[track_caller]
    pub fn set(&self, fields: Value) -> &Self {
        self.try_set(fields).success();
        self
    }

    /// Works like [`Config::set`], for a spec that the server may refuse.
    #[track_caller]
    pub fn try_set(&self, fields: Value) -> Reply {
        let Value::Object(fields) = fields else { panic!("a spec is an object") };
        let mut spec = self.spec.lock().clone();
        spec.extend(fields);
        spec.retain(|_, value| !value.is_null());
        let (kind, name) = self.kind_and_name();
        let config =
            json!({"apiVersion": "desiredconfig.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        let path = format!("{}?fieldManager=testbed&force=true", self.path());
        let reply = self.cluster().call("PATCH", &path, APPLY, &config);
        if reply.ok() {
            *self.spec.lock() = spec;
        }
        reply
    }

    /// Returns the stored object, or null if there is none.
    #[track_caller]
    pub fn object(&self) -> Value {
        let reply = self.cluster().get(&self.path());
        if reply.code == 404 { Value::Null } else { reply.success() }
    }

    /// Returns its status, or null while that is not of the current generation.
    pub fn status(&self) -> Value {
        let object = self.object();
        let current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
        if current { object["status"].clone() } else { Value::Null }
    }

    /// Returns a condition of the current status, or null if there is none.
    pub fn condition(&self, kind: &str) -> Value {
        condition(&self.status(), kind).clone()
    }

    /// Returns whether a condition of the current status is True.
    pub fn condition_is_true(&self, kind: &str) -> bool {
        self.condition(kind)["status"] == "True"
    }

    /// Returns an object's entry in the current `status.resources`, or null if there is none.
    pub fn entry(&self, kind: &str, name: &str) -> Value {
        let status = self.status();
        let entry = items(&status["resources"]).iter().find(|entry| entry["kind"] == kind && entry["name"] == name);
        entry.cloned().unwrap_or_default()
    }

    /// Waits for a status of the current generation that passes the test, and returns it.
    #[track_caller]
    pub fn wait(&self, what: &str, mut test: impl FnMut(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        let passed = wait_until(WAIT_TIMEOUT, || {
            status = self.status();
            !status.is_null() && test(&status)
        });
        assert!(passed, "waited in vain: {what}\n{}", self.describe());
        status
    }

    /// Waits until a condition is True, and returns it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str) -> Value {
        self.wait_condition(kind, "True", "")
    }

    /// Waits until a condition has the `wanted` status, such as "True", with these words in its message, and returns it.
    #[track_caller]
    pub fn wait_condition(&self, kind: &str, wanted: &str, words: &str) -> Value {
        let status = self.wait(&format!("{kind}={wanted}, saying {words:?}"), |status| {
            let condition = condition(status, kind);
            condition["status"] == wanted && text(&condition["message"]).contains(words)
        });
        condition(&status, kind).clone()
    }

    /// Waits until it has objects and all are in sync.
    #[track_caller]
    pub fn wait_in_sync(&self) -> &Self {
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
        assert!(wait_until(WAIT_TIMEOUT, || self.object().is_null()), "the config stays\n{}", self.describe());
        self.spec.lock().clear();
    }

    /// Returns the value of one of its metrics.
    #[track_caller]
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.operator.metric(name, &[("namespace", &self.namespace), ("name", &self.name)])
    }

    /// Returns the Events about it, in the `events.k8s.io` form (`reason`, `note`, `type`).
    pub fn events(&self) -> Vec<Value> {
        let list =
            self.cluster().get(&format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.namespace)).success();
        let (kind, name) = self.kind_and_name();
        let is_about_it = |event: &&Value| event["regarding"]["kind"] == kind && event["regarding"]["name"] == name;
        items(&list["items"]).iter().filter(is_about_it).cloned().collect()
    }

    /// Waits for an Event about it with these words in its note.
    #[track_caller]
    pub fn wait_event(&self, words: &str) -> Value {
        let find = || self.events().into_iter().find(|event| text(&event["note"]).contains(words));
        eventually(&format!("an Event that says {words:?}"), || find().is_some());
        find().unwrap_or_default()
    }

    /// Returns the operator's writes to objects in this namespace since an audit mark.
    pub fn object_writes(&self, mark: usize) -> Vec<AuditEvent> {
        let is_here = |event: &AuditEvent| event.is_object_write() && event.namespace == self.namespace;
        self.cluster().audit(mark).into_iter().filter(is_here).collect()
    }

    /// Runs kubectl in its namespace, and returns the output whether or not it succeeds.
    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Output {
        self.cluster().try_kubectl(&[&["--namespace", &self.namespace], args].concat(), stdin)
    }

    /// Runs kubectl in its namespace and returns the standard output. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "").success()
    }

    /// Reads a field of a live object, such as `deployment/web`, by JSONPath. Returns `None` if kubectl cannot get it.
    pub fn read_jsonpath(&self, object: &str, jsonpath: &str) -> Option<String> {
        let output = self.try_kubectl(&["get", object, "-o", &format!("jsonpath={jsonpath}")], "");
        output.ok().then_some(output.stdout)
    }

    /// Returns the path of an object in its namespace: `object_path("apps/v1", "deployments/web")`.
    pub fn object_path(&self, api_version: &str, object: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{api_version}/namespaces/{}/{object}", self.namespace)
    }

    /// Returns an object in its namespace, such as `configmaps/settings`, or null. This is far cheaper than kubectl.
    #[track_caller]
    pub fn live(&self, api_version: &str, object: &str) -> Value {
        let reply = self.cluster().get(&self.object_path(api_version, object));
        if reply.code == 404 { Value::Null } else { reply.success() }
    }

    /// Returns its status and the operator's last log lines about it, for a failure's message.
    pub fn describe(&self) -> String {
        let object = self.object();
        let log = self.operator.log();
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
