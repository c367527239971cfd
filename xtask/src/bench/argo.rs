//! Argo CD's real application controller, repo server and Redis, tuned, over one Git repository.

use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testbed::{Cluster, Process, TempFolder, WAIT_TIMEOUT, free_port, tool, wait_until};

use super::workload::{App, apply, in_parallel, path, path_with_helm};
use super::{isolation, measure};

pub const PROGRAMS: [&str; 2] = ["argocd", "redis-server"];
const NAMESPACE: &str = "argocd";
const API_VERSION: &str = "argoproj.io/v1alpha1";

const TUNED_FLAGS: [&str; 6] = [
    // The defaults are 20 and 10. These are its high-availability guide's figures for 1,000 applications.
    "--status-processors=50",
    "--operation-processors=25",
    // The default of 20 would cap the processors.
    "--kubectl-parallelism-limit=50",
    // By default a correction backs off, from two seconds to five minutes.
    "--self-heal-backoff-timeout-seconds=0",
    "--self-heal-timeout-seconds=0",
    "--loglevel=warn",
];
/// The defaults are 50 and 100.
const TUNED_ENVIRONMENT: [(&str, &str); 2] = [("ARGOCD_K8S_CLIENT_QPS", "500"), ("ARGOCD_K8S_CLIENT_BURST", "1000")];
/// Without validation it spares an OpenAPI fetch for each sync, and most of its CPU time.
const SYNC_OPTIONS: [&str; 2] = ["ServerSideApply=true", "Validate=false"];

pub struct Argo {
    // The processes come first, so that they are dropped before their folder.
    processes: Vec<Process>,
    folder: TempFolder,
    cluster: Cluster,
    url: String,
    revision: String,
}

impl Argo {
    /// Starts Argo CD as the audited user. Its Applications will follow this revision of the repository.
    pub fn start(cluster: &Cluster, url: &str, revision: &str) -> Result<Self> {
        isolation::ensure_isolated()?;
        let mut argo = Self {
            processes: Vec::new(),
            folder: TempFolder::new("argo"),
            cluster: cluster.clone(),
            url: url.to_owned(),
            revision: revision.to_owned(),
        };
        argo.configure();
        let (redis, repo_server, metrics) = (free_port(), free_port(), free_port());

        let mut command = argo.command(tool("redis-server"));
        command.args(["--bind", "127.0.0.1", "--port", &redis.to_string(), "--save", "", "--appendonly", "no"]);
        argo.spawn("redis", &mut command, redis)?;

        let mut command = argo.component("argocd-repo-server", redis);
        command.args(["--address=127.0.0.1", "--metrics-address=127.0.0.1", "--disable-tls", "--loglevel=warn"]);
        command.args([format!("--port={repo_server}"), format!("--metrics-port={}", free_port())]);
        command.env("ARGOCD_ASK_PASS_SOCK", argo.folder.path().join("askpass.sock"));
        command.env("PATH", path_with_helm()?);
        command.env("ARGOCD_PLUGINSOCKFILEPATH", argo.folder.path().join("plugins"));
        argo.spawn("repo-server", &mut command, repo_server)?;

        let mut command = argo.component("argocd-application-controller", redis);
        command.args(TUNED_FLAGS).envs(TUNED_ENVIRONMENT).arg("--kubeconfig").arg(cluster.operator_kubeconfig());
        command.args(["--namespace", NAMESPACE, "--repo-server-plaintext"]);
        command.args([format!("--repo-server=127.0.0.1:{repo_server}"), format!("--metrics-port={metrics}")]);
        // Only the hydrator, which is off, would dial it.
        command.arg(format!("--commit-server=127.0.0.1:{}", free_port()));
        argo.spawn("controller", &mut command, metrics)?;
        Ok(argo)
    }

    pub fn pids(&self) -> Vec<u32> {
        self.processes.iter().map(Process::pid).collect()
    }

    /// Stores an Application for each; returns the time from the first until all are Synced.
    pub fn converge(&self, apps: &[App]) -> Result<Duration> {
        let declare = |app: &App| self.declare(&app.name, &self.cluster, app);
        self.time_until_synced(apps.len(), || in_parallel(apps.len(), |index| declare(&apps[index])))
    }

    /// Stores an Application that deploys to this cluster.
    pub fn declare(&self, name: &str, destination: &Cluster, app: &App) {
        apply(&self.cluster, &self.application(name, destination, app));
    }

    /// Returns the time from the start of `act` until this many Applications are Synced.
    pub fn time_until_synced(&self, count: usize, act: impl FnOnce() + Send) -> Result<Duration> {
        let synced = |application: &Value| application["status"]["sync"]["status"] == "Synced";
        measure::time_until_all(&self.cluster, &format!("/apis/{API_VERSION}/applications"), count, synced, act)
    }

    /// Stores the Secret through which Argo CD reaches a cluster, as the audited user.
    pub fn register(&self, name: &str, cluster: &Cluster) {
        let authority = BASE64_STANDARD.encode(&cluster.certificate().pem);
        let login = json!({"bearerToken": cluster.operator_token(), "tlsClientConfig": {"caData": authority}});
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
            "stringData": {"name": name, "server": cluster.url(), "config": login.to_string()},
        });
        apply(&self.cluster, &secret);
    }

    /// Asks each Application for a refresh, as its webhook does after a push; returns the time until all are Synced
    /// at that commit.
    pub fn follow(&self, apps: &[App], commit: &str) -> Result<Duration> {
        let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
        let request_refresh = |index: usize| {
            let app = &apps[index];
            self.cluster.merge(&path(&self.application(&app.name, &self.cluster, app)), &refresh).success();
        };
        let synced = |application: &Value| {
            application["status"]["sync"]["status"] == "Synced" && application["status"]["sync"]["revision"] == commit
        };
        let all = format!("/apis/{API_VERSION}/applications");
        measure::time_until_all(&self.cluster, &all, apps.len(), synced, || in_parallel(apps.len(), request_refresh))
    }

    fn application(&self, name: &str, destination: &Cluster, app: &App) -> Value {
        json!({
            "apiVersion": API_VERSION, "kind": "Application", "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": {
                "project": "default",
                "source": {"repoURL": self.url, "path": app.name, "targetRevision": self.revision},
                "destination": {"server": destination.url(), "namespace": app.namespace},
                "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": SYNC_OPTIONS},
            },
        })
    }

    fn configure(&self) {
        let cluster = &self.cluster;
        for (kind, plural) in [("Application", "applications"), ("AppProject", "appprojects")] {
            // No status subresource: Argo CD patches the object itself.
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            cluster.install_crd(&json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.argoproj.io")},
                "spec": {"group": "argoproj.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                         "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}]},
            }));
        }
        cluster.namespace(NAMESPACE);
        let argo_metadata =
            |name| json!({"name": name, "namespace": NAMESPACE, "labels": {"app.kubernetes.io/part-of": "argocd"}});
        let excluded_kinds = json!([{"apiGroups": ["*"], "kinds": ["Endpoints", "EndpointSlice", "Lease", "CertificateSigningRequest"]}]);
        for manifest in [
            // A stock install, too, ignores status-only updates and leaves these kinds unwatched.
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": argo_metadata("argocd-cm"), "data": {
                "cluster.inClusterEnabled": "false",
                "resource.customizations.ignoreResourceUpdates.all": json!({"jsonPointers": ["/status"]}).to_string(),
                "resource.exclusions": excluded_kinds.to_string(),
            }}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": argo_metadata("argocd-secret"),
                   "stringData": {"server.secretkey": "unused"}}),
            json!({"apiVersion": API_VERSION, "kind": "AppProject", "metadata": argo_metadata("default"), "spec": {
                "sourceRepos": [self.url],
                "destinations": [{"server": "*", "namespace": "*"}],
                "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
            }}),
        ] {
            apply(cluster, &manifest);
        }
        self.register("bench", cluster);
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = self.cluster.command(program);
        let folder = self.folder.path();
        command.env_remove("KUBECONFIG").env("HOME", folder).env("TMPDIR", folder).current_dir(folder);
        command
    }

    /// One binary holds all of Argo CD's programs.
    fn component(&self, name: &str, redis: u16) -> Command {
        let mut command = self.command(tool("argocd"));
        command.env("ARGOCD_BINARY_NAME", name).env("ARGOCD_GPG_ENABLED", "false");
        command.arg(format!("--redis=127.0.0.1:{redis}"));
        command
    }

    fn spawn(&mut self, name: &str, command: &mut Command, port: u16) -> Result<()> {
        let mut process = Process::spawn(command, self.folder.path().join(format!("{name}.log")));
        let listening = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        wait_until(WAIT_TIMEOUT, || process.exited().is_some() || listening());
        ensure!(listening(), "Argo CD's {name} did not start:\n{}", process.tail(20));
        self.processes.push(process);
        Ok(())
    }
}
