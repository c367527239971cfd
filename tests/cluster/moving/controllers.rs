//! Runs Argo CD's real controllers.

use std::{
    env,
    net::{Ipv4Addr, TcpStream},
    process::Command,
};

use serde_json::json;
use testbed::{Process, Remotes, WAIT_TIMEOUT, free_port, run, tool, wait_until};

use super::{Site, object};

pub const NAMESPACE: &str = "argocd";
pub const API_VERSION: &str = "argoproj.io/v1alpha1";
const ISOLATED: &str = "DESIREDCONFIG_TEST_ISOLATED";
/// Does what `ip link set lo up` does, which many machines lack, and then runs its arguments.
const WITH_LOOPBACK: &str = "import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack('16sH22x', b'lo', IFF_UP))
os.execv(sys.argv[1], sys.argv[1:])";

/// The application controller listens on every address, and no flag changes that. So the test runs again in a network
/// namespace that has only loopback. Returns whether this is that run.
pub fn is_isolated() -> bool {
    if env::var_os(ISOLATED).is_some() {
        return true;
    }
    // Nothing can be fetched in there.
    Remotes::search_path();
    for program in ["argocd", "redis-server", "helm@3", "etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]
    {
        tool(program);
    }
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "python3", "-c", WITH_LOOPBACK]);
    command.arg(env::current_exe().unwrap()).args([
        "--exact",
        "--include-ignored",
        std::thread::current().name().unwrap(),
    ]);
    let output = run(command.env(ISOLATED, "1"), "");
    assert!(output.ok() && output.stdout.contains("1 passed"), "{}{}", output.stdout, output.stderr);
    false
}

pub fn start(site: &Site) -> Vec<Process> {
    configure(site);
    let folder = site.cluster.dir().join("argo");
    std::fs::create_dir(&folder).unwrap();
    let spawn = |name: &str, command: &mut Command, port: u16| {
        let mut process = Process::spawn(command.current_dir(&folder), folder.join(format!("{name}.log")));
        let listens = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        wait_until(WAIT_TIMEOUT, || process.exited().is_some() || listens());
        assert!(listens(), "{name} did not start:\n{}", process.tail(20));
        process
    };
    let inherited = Remotes::search_path();
    let path =
        env::join_paths([tool("helm@3").with_file_name("")].into_iter().chain(env::split_paths(&inherited))).unwrap();
    let component = |name: &str, flags: &str| {
        let mut command = site.cluster.command(tool("argocd"));
        command
            .env("ARGOCD_BINARY_NAME", name)
            .env("PATH", &path)
            .env("TMPDIR", &folder)
            .args(flags.split_whitespace());
        // With this, `kubernetes.default.svc` means the cluster of the kubeconfig.
        command.env("ARGOCD_FAKE_IN_CLUSTER", "true").env("ARGOCD_GPG_ENABLED", "false");
        command
            .env("ARGOCD_ASK_PASS_SOCK", folder.join("askpass.sock"))
            .env("ARGOCD_PLUGINSOCKFILEPATH", folder.join("plugins"));
        command
    };
    let [redis, repo, repo_metrics, commits, metrics, set_metrics, probes, webhooks] = [(); 8].map(|()| free_port());
    let mut redis_server = site.cluster.command(tool("redis-server"));
    redis_server.args(["--bind", "127.0.0.1", "--port", &redis.to_string(), "--save", ""]);
    let repo_flags = format!(
        "--redis=127.0.0.1:{redis} --address=127.0.0.1 --port={repo} --metrics-address=127.0.0.1 --metrics-port={repo_metrics} \
         --disable-tls"
    );
    let controller_flags = format!(
        "--redis=127.0.0.1:{redis} --namespace={NAMESPACE} --repo-server=127.0.0.1:{repo} --repo-server-plaintext \
         --commit-server=127.0.0.1:{commits} --metrics-port={metrics} --self-heal-backoff-timeout-seconds=0"
    );
    let set_flags = format!(
        "--namespace={NAMESPACE} --argocd-repo-server=127.0.0.1:{repo} --repo-server-plaintext \
         --metrics-addr=127.0.0.1:{set_metrics} --probe-addr=127.0.0.1:{probes} --webhook-addr=127.0.0.1:{webhooks}"
    );
    vec![
        spawn("redis", &mut redis_server, redis),
        spawn("repo-server", &mut component("argocd-repo-server", &repo_flags), repo),
        spawn("controller", &mut component("argocd-application-controller", &controller_flags), metrics),
        spawn("set-controller", &mut component("argocd-applicationset-controller", &set_flags), set_metrics),
    ]
}

fn configure(site: &Site) {
    // Argo CD writes an Application's status with the object itself.
    site.install("argoproj.io", "v1alpha1", "Application", "applications", json!({}));
    site.install("argoproj.io", "v1alpha1", "AppProject", "appprojects", json!({}));
    site.install("argoproj.io", "v1alpha1", "ApplicationSet", "applicationsets", json!({"status": {}}));
    site.cluster.namespace(NAMESPACE);
    let metadata =
        |name| json!({"name": name, "namespace": NAMESPACE, "labels": {"app.kubernetes.io/part-of": "argocd"}});
    let project = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    for manifest in [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("argocd-cm")}),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("argocd-secret"), "stringData": {"server.secretkey": "unused"}}),
        object(API_VERSION, "AppProject", NAMESPACE, "default", project),
    ] {
        site.cluster.apply(manifest);
    }
}
