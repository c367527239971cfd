//! One installation, and the operator as its Deployment would run it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use testbed::{AuditEvent, Cluster, Operator, OperatorBuilder, eventually, items, project_root, run, text, tool};

use super::Account;
use crate::BINARY;

pub fn chart() -> PathBuf {
    project_root().join("charts/desiredconfig")
}

pub struct Release {
    pub cluster: Cluster,
    pub namespace: String,
}

impl Release {
    pub fn install(cluster: &Cluster, namespace: &str, values: &[&str]) -> Self {
        let release = Self { cluster: cluster.clone(), namespace: namespace.into() };
        release.deploy("install", &chart(), values);
        release
    }

    /// `helm install` or `helm upgrade`.
    pub fn deploy(&self, verb: &str, chart: &Path, values: &[&str]) {
        self.cluster.namespace(&self.namespace);
        let values: Vec<_> = values.iter().flat_map(|value| ["--set", value]).collect();
        self.helm(&[&[verb, "desiredconfig", chart.to_str().unwrap()], values.as_slice()].concat());
    }

    pub fn helm(&self, args: &[&str]) {
        run(self.cluster.command(tool("helm")).args(args).args(["--namespace", &self.namespace]), "").success();
    }

    /// Null if there is none.
    pub fn deployment(&self) -> Value {
        let reply = self.cluster.get(&format!("/apis/apps/v1/namespaces/{}/deployments/desiredconfig", self.namespace));
        if reply.code == 404 { Value::Null } else { reply.success() }
    }

    pub fn account(&self) -> Account {
        let name = text(&self.deployment()["spec"]["template"]["spec"]["serviceAccountName"]).to_owned();
        Account { cluster: self.cluster.clone(), namespace: self.namespace.clone(), name }
    }

    /// A replica, with the Deployment's flags and no rights but its ServiceAccount's.
    pub fn operator(&self) -> OperatorBuilder {
        let (deployment, account) = (self.deployment(), self.account());
        let args = &deployment["spec"]["template"]["spec"]["containers"][0]["args"];
        let args: Vec<_> = items(args).iter().map(text).collect();
        assert_eq!(args[0], "run");
        eventually("the roles hold", || account.may("create", "leases.coordination.k8s.io", &self.namespace));
        let kubeconfig = self.cluster.service_account_kubeconfig(&self.namespace, &account.name);
        Operator::builder(&self.cluster, BINARY).without_crd().kubeconfig(kubeconfig).flags(&args[1..])
    }

    /// All that its replicas have asked of the API server.
    pub fn requests(&self) -> Vec<AuditEvent> {
        let user = format!("system:serviceaccount:{}:desiredconfig", self.namespace);
        let requests: Vec<_> = self.cluster.audit(0).into_iter().filter(|event| event.user == user).collect();
        assert!(!requests.is_empty(), "the audit log has nothing of {user}");
        requests
    }
}
