//! A running control plane, as its users see it.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::audit::AuditLog;
use crate::control_plane::ControlPlane;
use crate::{AuditEvent, Certificate, Client, ClusterBuilder, Output, eventually, run, text, tool};

/// A handle on a control plane, which stops when the last clone is dropped.
///
/// It has two users, both administrators: `admin` plays the person, and `operator` is audited.
/// It dereferences to `admin`'s [`Client`].
#[derive(Clone)]
pub struct Cluster(Arc<ClusterInner>);

struct ClusterInner {
    plane: ControlPlane,
    audit: Mutex<AuditLog>,
}

impl Deref for Cluster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0.plane.admin
    }
}

impl Cluster {
    /// Starts etcd and the API server, without controllers.
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    pub(crate) fn new(plane: ControlPlane) -> Self {
        let audit = Mutex::new(AuditLog::new(plane.folder.path().join("audit.log")));
        let cluster = Self(Arc::new(ClusterInner { plane, audit }));
        cluster.write_kubeconfig("admin", &cluster.url(), cluster.admin_token(), "default");
        cluster.write_kubeconfig("operator", &cluster.url(), cluster.operator_token(), "default");
        cluster
    }

    pub(crate) fn plane(&self) -> &ControlPlane {
        &self.0.plane
    }

    /// Returns the folder with its logs, keys and kubeconfigs.
    pub fn dir(&self) -> &Path {
        self.plane().folder.path()
    }

    pub fn port(&self) -> u16 {
        self.plane().port
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port())
    }

    pub fn etcd_url(&self) -> &str {
        &self.plane().etcd_url
    }

    /// Returns the API server's certificate. A proxy that serves it too is trusted by every kubeconfig.
    pub fn certificate(&self) -> &Certificate {
        &self.plane().certificate
    }

    pub fn admin_token(&self) -> &str {
        &self.plane().admin_token
    }

    pub fn operator_token(&self) -> &str {
        &self.plane().operator_token
    }

    /// Returns the kubeconfig of `admin`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir().join("admin.kubeconfig")
    }

    pub fn operator_kubeconfig(&self) -> PathBuf {
        self.dir().join("operator.kubeconfig")
    }

    /// Writes `NAME.kubeconfig` into the cluster's folder.
    pub fn write_kubeconfig(&self, name: &str, server: &str, token: &str, namespace: &str) -> PathBuf {
        let authority = self.dir().join("server.crt");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        self.plane().folder.write(&format!("{name}.kubeconfig"), config.to_string())
    }

    /// Returns a kubeconfig that names no file, as one in a Secret must not, with these settings for its user.
    pub fn inline_kubeconfig(&self, user: Value) -> Value {
        let authority = BASE64_STANDARD.encode(&self.certificate().pem);
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "edge",
            "clusters": [{"name": "edge", "cluster": {"server": self.url(), "certificate-authority-data": authority}}],
            "users": [{"name": "edge", "user": user}],
            "contexts": [{"name": "edge", "context": {"cluster": "edge", "user": "edge"}}],
        })
    }

    /// Makes the namespace here, and in that of `home` a Secret that reaches this cluster as `operator`. Returns the value
    /// for `spec.cluster`.
    #[track_caller]
    pub fn join(&self, home: &Self, namespace: &str, secret: &str) -> Value {
        self.namespace(namespace);
        home.store_kubeconfig(namespace, secret, &self.inline_kubeconfig(json!({"token": self.operator_token()})))
    }

    /// Stores another cluster's kubeconfig in a Secret, and returns the value for `spec.cluster`.
    #[track_caller]
    pub fn store_kubeconfig(&self, namespace: &str, name: &str, kubeconfig: &Value) -> Value {
        let data = json!({"kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
        let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}?fieldManager=testbed&force=true");
        self.call("PATCH", &path, crate::APPLY, &secret).success();
        json!({"secretRef": {"name": name}})
    }

    /// Returns a token for a ServiceAccount, which must exist.
    #[track_caller]
    pub fn service_account_token(&self, namespace: &str, name: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let reply = self.post(&path, &json!({"spec": {"expirationSeconds": 86_400}})).success();
        text(&reply["status"]["token"]).to_owned()
    }

    /// Writes a kubeconfig for a ServiceAccount, which must exist. The context has the account's namespace.
    #[track_caller]
    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> PathBuf {
        let token = self.service_account_token(namespace, name);
        self.write_kubeconfig(&format!("{namespace}.{name}"), &self.url(), &token, namespace)
    }

    /// Creates a namespace unless it exists.
    #[track_caller]
    pub fn namespace(&self, name: &str) {
        let reply = self.post("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        assert!(reply.ok() || reply.code == 409, "namespace {name}: {}", reply.body);
    }

    /// Returns a command that reaches this cluster as `admin`, and sees none of the user's own settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear();
        if let Some(path) = std::env::var_os("PATH") {
            command.env("PATH", path);
        }
        command.env("KUBECONFIG", self.kubeconfig()).env("HOME", self.dir());
        command
    }

    /// Runs kubectl as `admin`, and returns its output whether or not it succeeds.
    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Output {
        run(self.command(tool("kubectl")).args(args), stdin)
    }

    /// Runs kubectl as `admin` and returns its standard output. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "").success()
    }

    /// Runs `kubectl apply --server-side` on YAML text or a JSON value.
    #[track_caller]
    pub fn apply(&self, manifests: impl ToString) {
        self.try_kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &manifests.to_string()).success();
    }

    /// Installs each CRD of this YAML text, such as the output of `desiredconfig crd`.
    #[track_caller]
    pub fn install_crds(&self, crds: &str) {
        for crd in crds.split("\n---\n") {
            self.install_crd(&crate::yaml(crd));
        }
    }

    /// Applies a CRD and waits until its resources are served.
    #[track_caller]
    pub fn install_crd(&self, crd: &Value) {
        let name = text(&crd["metadata"]["name"]);
        let path =
            format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}?fieldManager=testbed&force=true");
        self.call("PATCH", &path, crate::APPLY, crd).success();
        let spec = &crd["spec"];
        for version in crate::items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
            let group = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
            let plural = &spec["names"]["plural"];
            eventually(&format!("{name} is served"), || {
                crate::items(&self.get(&group).body["resources"]).iter().any(|resource| resource["name"] == *plural)
                    && self.get(&format!("{group}/{}?limit=1", text(plural))).ok()
            });
        }
    }

    /// Returns the present end of the audit log, for [`Cluster::audit`].
    pub fn audit_mark(&self) -> usize {
        self.0.audit.lock().read().len()
    }

    /// Returns the finished requests of `operator` and of ServiceAccounts since a mark (0 for all), oldest first.
    pub fn audit(&self, mark: usize) -> Vec<AuditEvent> {
        self.0.audit.lock().read()[mark..].to_vec()
    }

    /// Kills the API server; etcd keeps the data.
    pub fn stop_apiserver(&self) {
        self.plane().apiserver.lock().take();
    }

    /// Sends the API server a signal by name. After `STOP` it hangs with its connections open, until `CONT`.
    pub fn signal_apiserver(&self, name: &str) {
        self.plane().apiserver.lock().as_mut().expect("the API server runs").signal(name);
    }

    /// Starts the API server again on the same port, and waits until it is ready.
    pub fn start_apiserver(&self) {
        self.plane().start_apiserver();
    }

    /// Replaces the API server and the controllers with those of this minor version, on the same etcd and port.
    pub fn upgrade(&self, version: &'static str) {
        self.plane().upgrade(self, version);
    }
}
