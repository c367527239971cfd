//! Kubeconfigs, each tried with the real kubectl too, and what a connection meets in months of running.

mod certificates;
mod kinds;
mod kubeconfigs;
mod oidc;
mod plugins;
mod proxies;
mod tokens;
mod webhooks;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Cluster, Output, TempFolder, run, tool};

use crate::BINARY;
use certificates::{FIRST, SECOND};

/// Every password and token that no output may show contains this text.
const SECRET: &str = "hunter2";

/// This cluster has the CRD and no operator. It accepts the client certificates [`FIRST`] and [`SECOND`].
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    static FOLDER: LazyLock<TempFolder> = LazyLock::new(|| TempFolder::new("clients"));
    let clients = FOLDER.write("clients.crt", [&*FIRST.pem, &SECOND.pem].concat());
    let cluster = Cluster::builder().apiserver_flag(format!("--client-ca-file={}", clients.display())).start();
    cluster.install_crds(&run(Command::new(BINARY).arg("crd"), "").success());
    cluster
});

/// A kubeconfig in a folder of its own, and the environment to use it in.
struct Setup {
    folder: TempFolder,
    environment: Vec<(&'static str, String)>,
}

impl Setup {
    /// `cluster` adds to the settings that reach [`CLUSTER`], or replaces some.
    fn new(cluster: Value, user: Value) -> Self {
        let folder = TempFolder::new("connection");
        folder.write("ca.crt", &CLUSTER.certificate().pem);
        let mut settings = json!({"server": CLUSTER.url(), "certificate-authority": "ca.crt"});
        json_patch::merge(&mut settings, &cluster);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": settings}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        folder.write("kubeconfig", kubeconfig.to_string());
        Self { folder, environment: Vec::new() }
    }

    fn as_admin(cluster: Value) -> Self {
        Self::new(cluster, json!({"token": CLUSTER.admin_token()}))
    }

    fn as_user(user: Value) -> Self {
        Self::new(json!({}), user)
    }

    fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.folder.write(name, content);
        self
    }

    fn env(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn run(&self, program: impl AsRef<Path>, args: &[&str], stdin: &str) -> Output {
        let mut command = CLUSTER.command(program.as_ref());
        run(command.env("KUBECONFIG", self.kubeconfig()).envs(self.environment.clone()).args(args), stdin)
    }

    fn kubectl(&self) -> Output {
        self.run(tool("kubectl"), &["get", "--raw", "/apis/desiredconfig.dev/v1/namespaces/default/desiredconfigs"], "")
    }

    fn ours(&self) -> Output {
        self.run(BINARY, &["status"], "")
    }

    /// Asserts that both kubectl and our binary can connect.
    #[track_caller]
    fn works(&self) {
        self.kubectl().success();
        self.ours().success();
    }

    /// Asserts that neither can connect, and that our error has these words and no secret.
    #[track_caller]
    fn fails(&self, words: &str) {
        assert!(!self.kubectl().ok(), "kubectl takes it: {words}");
        self.only_ours_fails(words);
    }

    #[track_caller]
    fn only_ours_fails(&self, words: &str) {
        let output = self.ours();
        assert!(output.code == 2 && output.stderr.contains(words), "{words}: {output:?}");
        assert!(!output.stderr.contains(SECRET), "{output:?}");
    }
}

/// Reads the head of an HTTP request, and not a byte more.
fn read_head(client: &mut impl Read) -> io::Result<String> {
    let mut head = String::new();
    let mut byte = [0];
    while !head.ends_with("\r\n\r\n") {
        client.read_exact(&mut byte)?;
        head.push(byte[0].into());
    }
    Ok(head)
}
