//! Push webhooks and `Retry-After`, with the chart's roles. Each config polls once an hour, so only a push brings a commit.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ring::hmac;
use serde_json::{Value, json};
use testbed::{
    Config, Operator, Remotes, TempFolder, WAIT_TIMEOUT, WebResponse, consistently, eventually, eventually_eq,
    free_port, run, wait_until,
};

use super::{Account, Release, WRITE, config_map, confined, live_mode};
use crate::BINARY;

const SECRET: &str = "shared-word";

struct Installation {
    release: Release,
    remotes: Remotes,
    folder: TempFolder,
    namespace: &'static str,
}

struct Replica {
    operator: Operator,
    port: u16,
}

impl Installation {
    fn new(namespace: &'static str) -> Self {
        let release = confined(namespace, &["sources.enabled=true", "webhook.secretName=push"]);
        Account::new(&release.cluster, namespace, "deployer").grant(WRITE, "configmaps", namespace);
        let folder = TempFolder::new("pushes");
        folder.write("secret", format!("{SECRET}\n"));
        Self { release, remotes: Remotes::start(), folder, namespace }
    }

    /// The Deployment's own flags name paths in its pod, so these stand in for them.
    fn replica(&self) -> Replica {
        let (Release { cluster, namespace }, port) = (&self.release, free_port());
        let account = self.release.account();
        eventually("the roles hold", || account.may("watch", "leases.coordination.k8s.io", namespace));
        let operator = Operator::builder(cluster, BINARY)
            .without_crd()
            .kubeconfig(cluster.service_account_kubeconfig(namespace, &account.name))
            .flags(&["--leader-elect", "--watch-namespace", self.namespace])
            .flags(&["--allow-source", &format!("{}/", self.remotes.url)])
            .flags(&["--webhook-secret-file", self.folder.path().join("secret").to_str().unwrap()])
            .flags(&["--webhook-listen", &format!("127.0.0.1:{port}")]);
        Replica { operator: operator.start(), port }
    }

    fn commit(&self, mode: &str) {
        self.remotes.commit("shop", &[("settings.yaml", &config_map("settings", mode).to_string())]);
    }

    fn config(&self, replica: &Replica, name: &str, source: Value) -> Config {
        let config = Config::new(&replica.operator, self.namespace, name);
        config.set(json!({"serviceAccountName": "deployer", "resourcesFrom": [source]}));
        config
    }

    fn ready_config(&self, replica: &Replica) -> Config {
        self.commit("1");
        let source = json!({"git": {"url": format!("{}/shop.git", self.remotes.url)}, "interval": "1h"});
        let config = self.config(replica, "config", source);
        config.wait_for("Ready");
        config
    }
}

impl Replica {
    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        stream
    }

    /// Sends a delivery as GitHub does, and returns the status and the body of the answer.
    fn deliver(&self, event: &str, secret: &str, body: &str) -> (u16, String) {
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
        let hex = hex::encode(signature);
        let headers = format!("X-GitHub-Event: {event}\r\nX-Hub-Signature-256: sha256={hex}");
        let request = format!("POST /push HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let (mut stream, mut answer) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// Names the repository by another scheme, port and case than the configs do.
    fn push(&self, secret: &str, repository: &str) -> (u16, String) {
        let url = format!("ssh://git@127.0.0.1:2222/{}.git", repository.to_uppercase());
        self.deliver("push", secret, &json!({"repository": {"ssh_url": url}}).to_string())
    }
}

#[test]
fn a_push_to_any_replica_has_only_its_repository_polled() {
    let installation = Installation::new("push-relay");
    let leader = installation.replica();
    let config = installation.ready_config(&leader);
    let standby = installation.replica();
    let relay_writes = || {
        let requests = installation.release.requests();
        requests.iter().filter(|request| request.verb == "patch" && request.resource == "leases").count()
    };

    installation.commit("2");
    assert_eq!(standby.push("wrong", "shop").0, 401);
    assert_eq!(standby.deliver("ping", SECRET, "{}").0, 200);
    let unfollowed = standby.push(SECRET, "blog");
    consistently("the commit is not applied", || live_mode(&config) == "1");
    assert_eq!(relay_writes(), 1);

    assert_eq!((unfollowed.0, standby.push(SECRET, "shop")), (202, unfollowed));
    eventually_eq("the mode after a push to the standby", || live_mode(&config), "2");
    installation.commit("3");
    assert_eq!(leader.push(SECRET, "shop").0, 202);
    eventually_eq("the mode after a push to the leader", || live_mode(&config), "3");
    let count = |result| standby.operator.metric("desiredconfig_pushes_total", &[("result", result)]);
    assert_eq!(["accepted", "ignored", "unauthenticated", "failed"].map(count), [2.0, 1.0, 1.0, 0.0].map(Some));

    installation.release.cluster.kubectl(&[
        "--namespace=push-relay-operator",
        "delete",
        "rolebinding",
        "desiredconfig",
    ]);
    eventually_eq("the answer when it can't be passed on", || standby.push(SECRET, "shop").0, 503);
}

#[test]
fn a_push_during_a_poll_brings_another() {
    let installation = Installation::new("push-during");
    let replica = installation.replica();
    installation.ready_config(&replica);
    let is_released = Arc::new(AtomicBool::new(false));
    let shared = is_released.clone();
    installation.remotes.route(move |_| {
        wait_until(WAIT_TIMEOUT, || shared.load(Ordering::SeqCst));
        None
    });
    let polls =
        || installation.remotes.requests().iter().filter(|request| request.path.ends_with("/info/refs")).count();
    let before = polls();
    replica.push(SECRET, "shop");
    eventually_eq("polls that have begun", polls, before + 1);
    for _ in 0..5 {
        assert_eq!(replica.push(SECRET, "shop").0, 202);
    }
    is_released.store(true, Ordering::SeqCst);
    eventually_eq("polls", polls, before + 2);
    consistently("the five pushes share one poll", || polls() == before + 2);
}

#[test]
fn bad_senders_are_bounded_and_keep_no_real_push_out() {
    let installation = Installation::new("push-limits");
    let replica = installation.replica();
    eventually_eq("the answer to many wrong signatures", || replica.push("wrong", "shop").0, 429);
    assert_eq!(replica.push(SECRET, "shop").0, 202);
    assert_eq!(replica.deliver("push", SECRET, &" ".repeat((5 << 20) + 1)).0, 413);
    assert_eq!(replica.deliver("ping", SECRET, &" ".repeat(1 << 20)).0, 200);
    assert_eq!(replica.deliver("push", SECRET, "{}").0, 400);

    let mut idle: Vec<_> = (0..200).map(|_| replica.connect()).collect();
    let started = Instant::now();
    assert_eq!(replica.push(SECRET, "shop").0, 202);
    assert!(started.elapsed() < Duration::from_secs(8), "the push waited for the idle connections' timeout");
    assert_eq!(idle.last_mut().unwrap().read(&mut [0]).unwrap(), 0, "a silent connection is closed");
    let dropped = || replica.operator.metric("desiredconfig_push_connections_dropped_total", &[]);
    eventually_eq("dropped connections", dropped, Some(200.0));
}

#[test]
fn a_rotated_secret_counts_at_once_and_an_empty_one_never() {
    let installation = Installation::new("push-secret");
    let replica = installation.replica();
    installation.folder.write("secret", "next-word\r\n");
    assert_eq!([SECRET, "next-word"].map(|secret| replica.push(secret, "shop").0), [401, 202]);
    let file = installation.folder.write("secret", "\n");
    assert_eq!(replica.push("", "shop").0, 503);
    assert!(!replica.operator.log().contains("-word"));

    let mut command = Command::new(BINARY);
    command.env("KUBECONFIG", "/dev/null").args(["run", "--listen=127.0.0.1:0", "--webhook-listen=127.0.0.1:0"]);
    assert!(run(&mut command, "").stderr.contains("--webhook-secret-file"));
    let output = run(command.arg("--webhook-secret-file").arg(file), "");
    assert!(!output.ok() && output.stderr.contains("the file is empty"), "{output:?}");
}

#[test]
fn a_remote_gets_no_request_before_its_retry_after_has_passed() {
    const PAUSE: Duration = Duration::from_secs(8);
    let installation = Installation::new("retry-after");
    let replica = installation.replica();
    installation.remotes.write("files", &[("settings.yaml", &config_map("settings", "1").to_string())]);
    let times = Arc::new(parking_lot::Mutex::new(Vec::new()));
    let shared = times.clone();
    installation.remotes.route(move |_| {
        let mut times = shared.lock();
        times.push(Instant::now());
        (times.len() == 1).then(|| WebResponse::new(429, "").with_header("Retry-After", &PAUSE.as_secs().to_string()))
    });
    let source = json!({"url": {"url": format!("{}/files/settings.yaml", installation.remotes.url)}, "interval": "1s"});
    let follow = |name| installation.config(&replica, name, source.clone());
    let first = follow("first");
    first.wait_condition("SourceReady", "False", "429");
    first.reconcile().delete();
    follow("second").wait_for("Ready");
    let times = times.lock();
    assert!(times[1] - times[0] >= PAUSE, "{:?}", times[1] - times[0]);
}
