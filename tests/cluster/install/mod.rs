//! The chart and `deploy/`, with real Helm, kubectl and RBAC.
//!
//! No node here runs images, so a test starts the binary itself, with the installed Deployment's flags and
//! ServiceAccount. `cargo xtask e2e` runs it as a pod.

mod admission;
mod chart;
mod confined;
mod leader;
mod lifecycle;
mod monitoring;
mod read_only;
mod release;
mod tenants;

use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Client, Cluster, Config, Operator, eventually, project_root};

use release::Release;

/// The chart with its defaults, on a cluster whose controllers aggregate the built-in roles.
fn standard() -> &'static Operator {
    static OPERATOR: LazyLock<Operator> = LazyLock::new(|| {
        let cluster = Cluster::builder().controllers().start();
        let operator = Release::install(&cluster, "desiredconfig", &[]).operator().start();
        admission::wait_until_enforced(&cluster);
        operator
    });
    &OPERATOR
}

/// A release in `NAMESPACE-operator` that is confined to `NAMESPACE`. Any number of these share one cluster.
fn confined(namespace: &str, values: &[&str]) -> Release {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::start();
        let crd = std::fs::read_to_string(project_root().join("crds/desiredconfigs.yaml")).unwrap();
        cluster.install_crd(&testbed::yaml(&crd));
        cluster
    });
    CLUSTER.namespace(namespace);
    let watched = format!("watchNamespaces={{{namespace}}}");
    Release::install(
        &CLUSTER,
        &format!("{namespace}-operator"),
        &[&[&watched, "crd.installedBy=none"], values].concat(),
    )
}

/// A ServiceAccount, which stands for a config's identity or for a person.
struct Account {
    cluster: Cluster,
    namespace: String,
    name: String,
}

impl Account {
    fn new(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        cluster.namespace(namespace);
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        let reply = cluster.post(&path, &json!({"metadata": {"name": name}}));
        assert!(reply.ok() || reply.code == 409, "{}", reply.body);
        Self { cluster: cluster.clone(), namespace: namespace.into(), name: name.into() }
    }

    fn client(&self) -> Client {
        let token = self.cluster.service_account_token(&self.namespace, &self.name);
        Client::new(&self.cluster.url(), &self.cluster.certificate().pem, &token)
    }

    /// Whether it may use a verb on `RESOURCE[.GROUP][/SUBRESOURCE]`, in a namespace or, with "", in all.
    fn may(&self, verb: &str, resource: &str, namespace: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{}:{}", self.namespace, self.name),
            "resourceAttributes": {
                "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace,
            },
        }});
        let reply = self.cluster.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        reply.success()["status"]["allowed"] == true
    }

    fn binding_path(&self, namespace: &str, role: &str) -> String {
        format!(
            "/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings/{}.{}.{role}",
            self.namespace, self.name
        )
    }

    /// Binds a Role or a ClusterRole to it. The authorizer learns of that a moment later.
    fn bind(&self, namespace: &str, kind: &str, role: &str) {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name}],
        });
        let path = format!("{}?fieldManager=testbed", self.binding_path(namespace, role));
        self.cluster.call("PATCH", &path, testbed::APPLY, &binding).success();
    }

    /// Lets it use these verbs on `RESOURCE[.GROUP]`, and waits until that holds.
    fn grant(&self, verbs: &[&str], resource: &str, namespace: &str) -> &Self {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        for verb in verbs {
            let rule = json!({"apiGroups": [group], "resources": [plural], "verbs": [verb]});
            self.grant_rule(&format!("{verb}-{resource}"), &rule, namespace);
            eventually("the right holds", || self.may(verb, resource, namespace));
        }
        self
    }

    fn grant_rule(&self, role: &str, rule: &Value, namespace: &str) {
        let path =
            format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/{role}?fieldManager=testbed");
        let object = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": [rule]});
        self.cluster.call("PATCH", &path, testbed::APPLY, &object).success();
        self.bind(namespace, "Role", role);
    }

    fn revoke(&self, verb: &str, resource: &str, namespace: &str) {
        self.cluster.delete(&self.binding_path(namespace, &format!("{verb}-{resource}"))).success();
        eventually("the right is gone", || !self.may(verb, resource, namespace));
    }
}

const WRITE: &[&str] = &["get", "create", "patch", "delete"];

fn config_map(name: &str, mode: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"mode": mode}})
}

/// A Ready config that keeps ConfigMap `settings` at `mode: live`, as the ServiceAccount `deployer`.
fn guarded(operator: &Operator, namespace: &str) -> Config {
    Account::new(operator.cluster(), namespace, "deployer").grant(WRITE, "configmaps", namespace);
    let config = operator.config(namespace);
    config.set(json!({"serviceAccountName": "deployer", "resources": [config_map("settings", "live")]}));
    config.wait_for("Ready");
    config
}

fn edit_by_hand(config: &Config, mode: &str) {
    let path = config.object_path("v1", "configmaps/settings?fieldManager=kubectl-edit");
    config.cluster().merge(&path, &json!({"data": {"mode": mode}})).success();
}

fn live_mode(config: &Config) -> Value {
    config.live("v1", "configmaps/settings")["data"]["mode"].clone()
}

#[track_caller]
fn assert_corrects(config: &Config) {
    edit_by_hand(config, "debug");
    testbed::eventually_eq("the edited field", || live_mode(config), "live");
}
