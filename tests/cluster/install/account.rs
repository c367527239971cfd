//! Rights, as real RBAC grants and checks them.

use serde_json::{Value, json};
use testbed::{Client, Cluster, eventually};

/// A ServiceAccount, which stands for a config's identity or for a person.
pub struct Account {
    pub cluster: Cluster,
    pub namespace: String,
    pub name: String,
}

impl Account {
    pub fn new(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        cluster.namespace(namespace);
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        let reply = cluster.post(&path, &json!({"metadata": {"name": name}}));
        assert!(reply.ok() || reply.code == 409, "{}", reply.body);
        Self { cluster: cluster.clone(), namespace: namespace.into(), name: name.into() }
    }

    pub fn client(&self) -> Client {
        let token = self.cluster.service_account_token(&self.namespace, &self.name);
        Client::new(&self.cluster.url(), &self.cluster.certificate().pem, &token)
    }

    /// Whether it may use a verb on `RESOURCE[.GROUP][/SUBRESOURCE]`, in a namespace or, with "", in all.
    pub fn may(&self, verb: &str, resource: &str, namespace: &str) -> bool {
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

    fn binding(&self, role: &str) -> String {
        format!("{}.{}.{role}", self.namespace, self.name)
    }

    fn binding_path(&self, namespace: &str, role: &str) -> String {
        format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings/{}", self.binding(role))
    }

    /// Binds a Role or a ClusterRole to it. The authorizer learns of that a moment later.
    pub fn bind(&self, namespace: &str, kind: &str, role: &str) {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "metadata": {"name": self.binding(role)},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name}],
        });
        let path = format!("{}?fieldManager=testbed", self.binding_path(namespace, role));
        self.cluster.call("PATCH", &path, testbed::APPLY, &binding).success();
    }

    /// Lets it use these verbs on `RESOURCE[.GROUP]`, and waits until that holds.
    pub fn grant(&self, verbs: &[&str], resource: &str, namespace: &str) -> &Self {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        for verb in verbs {
            let rule = json!({"apiGroups": [group], "resources": [plural], "verbs": [verb]});
            self.grant_rule(&format!("{verb}-{resource}"), &rule, namespace);
            eventually("the right holds", || self.may(verb, resource, namespace));
        }
        self
    }

    pub fn grant_rule(&self, role: &str, rule: &Value, namespace: &str) {
        let path =
            format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/{role}?fieldManager=testbed");
        let object = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
            "metadata": {"name": role}, "rules": [rule],
        });
        self.cluster.call("PATCH", &path, testbed::APPLY, &object).success();
        self.bind(namespace, "Role", role);
    }

    pub fn revoke(&self, verb: &str, resource: &str, namespace: &str) {
        self.cluster.delete(&self.binding_path(namespace, &format!("{verb}-{resource}"))).success();
        eventually("the right is gone", || !self.may(verb, resource, namespace));
    }
}
