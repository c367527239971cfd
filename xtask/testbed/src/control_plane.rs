//! The processes of a control plane, and their flags.

use std::process::Command;

use parking_lot::Mutex;
use serde_json::Value;

use crate::net::crypto;
use crate::tools::pinned;
use crate::wait::{WAIT_TIMEOUT, wait_until};
use crate::{Certificate, Client, Cluster, JSON, Process, TempFolder, audit, free_port, tool};

/// The options of a [`Cluster`]. A flag given here comes last, and so overrides the usual value.
#[derive(Default)]
pub struct ClusterBuilder {
    controllers: bool,
    real_nodes: bool,
    kubernetes: Option<&'static str>,
    etcd_flags: Vec<String>,
    apiserver_flags: Vec<String>,
    server_names: Vec<String>,
}

impl ClusterBuilder {
    /// Also runs the controller manager (garbage collection, workloads, namespaces) and the scheduler.
    pub fn controllers(mut self) -> Self {
        self.controllers = true;
        self
    }

    /// Leaves on the admission plugins and the controller that real nodes and pods need.
    pub fn real_nodes(mut self) -> Self {
        self.real_nodes = true;
        self
    }

    /// Runs this minor version, such as `1.33`, in place of the one that the settings choose.
    pub fn kubernetes(mut self, version: &'static str) -> Self {
        self.kubernetes = Some(version);
        self
    }

    pub fn etcd_flag(mut self, flag: impl Into<String>) -> Self {
        self.etcd_flags.push(flag.into());
        self
    }

    pub fn apiserver_flag(mut self, flag: impl Into<String>) -> Self {
        self.apiserver_flags.push(flag.into());
        self
    }

    /// Adds a name or address to the API server's certificate.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_names.push(name.into());
        self
    }

    /// Returns once the API server is ready.
    pub fn start(self) -> Cluster {
        let controllers = self.controllers;
        let cluster = Cluster::new(ControlPlane::start(self));
        if controllers {
            cluster.plane().start_controllers(&cluster);
        }
        cluster
    }
}

pub(crate) struct ControlPlane {
    // The processes come first, so that they are dropped before their folder.
    pub(crate) apiserver: Mutex<Option<Process>>,
    controllers: Mutex<Vec<Process>>,
    etcd: Mutex<Option<Process>>,
    pub(crate) folder: TempFolder,
    pub(crate) port: u16,
    pub(crate) etcd_url: String,
    pub(crate) certificate: Certificate,
    pub(crate) admin_token: String,
    pub(crate) operator_token: String,
    pub(crate) admin: Client,
    kubernetes: Mutex<Option<&'static str>>,
    options: ClusterBuilder,
}

impl ControlPlane {
    fn start(options: ClusterBuilder) -> Self {
        let folder = TempFolder::new("cluster");
        let certificate = Certificate::new(&options.server_names);
        let signing_key = rcgen::KeyPair::generate().expect("a key can be generated");
        let admin_token = random_token();
        let operator_token = random_token();
        folder.write("server.crt", &certificate.pem);
        folder.write("server.key", &certificate.key_pem);
        folder.write("sa.key", signing_key.serialize_pem());
        folder.write("sa.pub", signing_key.public_key_pem());
        folder.write("audit.yaml", audit::POLICY);
        folder.write(
            "tokens.csv",
            format!("{admin_token},admin,admin,system:masters\n{operator_token},operator,operator,system:masters\n"),
        );
        let port = free_port();
        let plane = Self {
            apiserver: Mutex::default(),
            controllers: Mutex::default(),
            etcd: Mutex::default(),
            kubernetes: Mutex::new(options.kubernetes),
            admin: Client::new(&format!("https://127.0.0.1:{port}"), &certificate.pem, &admin_token),
            etcd_url: format!("http://127.0.0.1:{}", free_port()),
            folder,
            port,
            certificate,
            admin_token,
            operator_token,
            options,
        };
        plane.start_etcd();
        plane.start_apiserver();
        plane
    }

    fn spawn(&self, program: &str, flags: &[&str], extra_flags: &[String]) -> Process {
        let mut command = Command::new(match *self.kubernetes.lock() {
            Some(version) => pinned(program, version).unwrap_or_else(|error| panic!("{error}")),
            None => tool(program),
        });
        // An empty environment keeps proxy settings and the user's kubeconfig out.
        command.args(flags).args(extra_flags).env_clear().current_dir(self.folder.path());
        Process::spawn(&mut command, self.folder.path().join(format!("{program}.log")))
    }

    fn start_etcd(&self) {
        let flags = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={}", self.etcd_url),
            &format!("--advertise-client-urls={}", self.etcd_url),
            &format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
        ];
        *self.etcd.lock() = Some(self.spawn("etcd", &flags, &self.options.etcd_flags));
    }

    pub(crate) fn start_apiserver(&self) {
        // These two admission plugins wait for controllers that do not always run here.
        let disabled = if self.options.real_nodes { "" } else { "ServiceAccount,TaintNodesByCondition" };
        let flags = [
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            // Inside 127.0.0.0/8, so that no webhook or APIService is ever dialled off this machine.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--service-account-issuer=https://localhost",
            "--service-account-key-file=sa.pub",
            "--service-account-signing-key-file=sa.key",
            &format!("--disable-admission-plugins={disabled}"),
            "--audit-policy-file=audit.yaml",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=4000",
        ];
        let mut server = self.spawn("kube-apiserver", &flags, &self.options.apiserver_flags);
        let serves = |path| self.admin.try_call("GET", path, JSON, &Value::Null).is_ok_and(|reply| reply.ok());
        let ready = || serves("/readyz") && serves("/api/v1/namespaces/default");
        let answered = wait_until(6 * WAIT_TIMEOUT, || server.exited().is_some() || ready());
        assert!(answered && server.exited().is_none(), "kube-apiserver did not start:\n{}", server.tail(20));
        *self.apiserver.lock() = Some(server);
    }

    pub(crate) fn upgrade(&self, cluster: &Cluster, version: &'static str) {
        self.controllers.lock().clear();
        self.apiserver.lock().take();
        *self.kubernetes.lock() = Some(version);
        self.start_apiserver();
        if self.options.controllers {
            self.start_controllers(cluster);
        }
    }

    fn start_controllers(&self, cluster: &Cluster) {
        let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
        let shared = [kubeconfig.as_str(), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200"];
        let manager_only = [
            // Simulated nodes send no heartbeats.
            if self.options.real_nodes { "--controllers=*" } else { "--controllers=*,-node-lifecycle-controller" },
            "--service-account-private-key-file=sa.key",
            "--root-ca-file=server.crt",
            // The default lies outside the cluster's folder, and would be created.
            "--flex-volume-plugin-dir=flex",
        ];
        let flags = [shared.as_slice(), &manager_only].concat();
        let mut manager = self.spawn("kube-controller-manager", &flags, &[]);
        let scheduler = self.spawn("kube-scheduler", &shared, &[]);
        let working = || self.admin.get("/api/v1/namespaces/default/serviceaccounts/default").ok();
        wait_until(3 * WAIT_TIMEOUT, || manager.exited().is_some() || working());
        assert!(working(), "kube-controller-manager did not start:\n{}", manager.tail(20));
        self.controllers.lock().extend([manager, scheduler]);
    }
}

/// Other users of this machine can reach the port, so a token must not be guessable.
fn random_token() -> String {
    let mut bytes = [0; 16];
    crypto().secure_random.fill(&mut bytes).expect("the system has randomness");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
