//! The operator, as a pod with its renderer, follows signed commits with a chart, a kustomization and a SOPS file.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use testbed::{AgeKey, Cluster, Remotes, WAIT_TIMEOUT, eventually_within, items, text};

use super::signers::{Format, Signers};
use super::{image::BUSYBOX_IMAGE, sandbox::NODE_ADDRESS, scenario::helm};

const CONFIG: &str = "/apis/desiredconfig.dev/v1/namespaces/shop/desiredconfigs/web";
const WEBHOOK_SECRET: &str = "shared-word";
const TEMPLATE: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}"}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, version: "{{ .Values.version }}"}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: web, image: "{{ .Values.image }}"}]
"#;

pub fn run(cluster: &Cluster) {
    let remotes = Remotes::start_on(NODE_ADDRESS.parse().expect("it is an address"));
    let (signers, age_key) = (Signers::generate(), AgeKey::generate());
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: decrypted}\nstringData: {word: open}\n";
    remotes.commit("private", &[("secrets/word.yaml", &age_key.encrypt("word.yaml", secret))]);
    write_release(&remotes, "1");
    let first = signers.commit(&remotes, "private", Format::Ssh);
    let url = format!("{}/private.git", remotes.url);
    create_secret(cluster, "shop", "git", json!({"username": Remotes::USERNAME, "password": Remotes::PASSWORD}));
    create_secret(cluster, "shop", "signers", signers.public_keys());
    create_secret(cluster, "shop", "age", json!({"key.agekey": age_key.text}));
    create_config(cluster, &url);
    wait(cluster, "Stalled", "True", |_, message| message.contains("sources.enabled"));
    println!("Without the renderer, a Git source is Stalled and says how to turn it on");

    create_secret(cluster, "desiredconfig", "webhook", json!({"secret": WEBHOOK_SECRET}));
    let values =
        format!("--set=sources.enabled=true,sources.allowedPrefixes={{{}/}},webhook.secretName=webhook", remotes.url);
    helm(cluster, &["upgrade", "desiredconfig", "charts/desiredconfig", "--reuse-values", &values]);
    wait_until_running(cluster, &first, "1");
    println!("With it, a tenant's chart, kustomization and SOPS file are applied, from a commit with an SSH signature");

    let pods = || items(&cluster.get("/api/v1/namespaces/desiredconfig/pods").success()["items"]).to_vec();
    eventually_within(WAIT_TIMEOUT, "the former pods are gone", || pods().len() == 2);
    write_release(&remotes, "2");
    let second = signers.commit(&remotes, "private", Format::OpenPgp);
    send_push(cluster, &url);
    wait_until_running(cluster, &second, "2");
    println!("A push to the webhook's Service brought a commit with an OpenPGP signature, which rolled the pod");

    write_release(&remotes, "3");
    let unsigned = remotes.commit("private", &[]);
    send_push(cluster, &url);
    wait(cluster, "SourceReady", "False", |_, message| message.contains(&unsigned[..7]) && message.contains("sign"));
    assert_eq!(cluster.get("/api/v1/namespaces/shop/configmaps/built-release").success()["data"]["version"], "2");
    println!("An unsigned commit is refused");

    check_container(cluster, text(&pods()[0]["metadata"]["name"]));
    cluster.delete(CONFIG).success();
    eventually_within(WAIT_TIMEOUT, "the config is gone", || cluster.get(CONFIG).code == 404);
}

fn write_release(remotes: &Remotes, version: &str) {
    let values = json!({"version": version, "image": BUSYBOX_IMAGE}).to_string();
    let generator = json!({"name": "release", "literals": [format!("version={version}")]});
    let options = json!({"disableNameSuffixHash": true});
    let kustomization = json!({"namePrefix": "built-", "configMapGenerator": [generator], "generatorOptions": options});
    let files = [
        ("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("chart/templates/web.yaml", TEMPLATE),
        ("chart/values.yaml", &values),
        ("overlay/kustomization.yaml", &kustomization.to_string()),
    ];
    remotes.write("private.git", &files);
}

fn create_secret(cluster: &Cluster, namespace: &str, name: &str, entries: Value) {
    let metadata = json!({"name": name, "namespace": namespace});
    cluster.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries}));
}

/// The interval is so long that only a push brings a commit.
fn create_config(cluster: &Cluster, url: &str) {
    let mut sources = ["chart", "overlay", "secrets"].map(|path| {
        json!({
            "git": {"url": url, "branch": "main"}, "path": path, "interval": "1h", "secretRef": {"name": "git"},
            "verify": {"secretRef": {"name": "signers"}},
        })
    });
    sources[2]["decryption"] = json!({"secretRef": {"name": "age"}});
    cluster.apply(json!({
        "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"serviceAccountName": "deployer", "resourcesFrom": sources},
    }));
}

/// Sends a push as GitLab does, to whichever replica the Service picks.
fn send_push(cluster: &Cluster, url: &str) {
    let service = cluster.get("/api/v1/namespaces/desiredconfig/services/desiredconfig-webhook").success();
    let body = json!({"project": {"git_http_url": url}}).to_string();
    let headers =
        format!("X-Gitlab-Event: Push Hook\r\nX-Gitlab-Token: {WEBHOOK_SECRET}\r\nContent-Length: {}", body.len());
    let mut stream = TcpStream::connect((text(&service["spec"]["clusterIP"]), 80)).expect("the Service has a replica");
    let mut answer = String::new();
    write!(stream, "POST /push HTTP/1.1\r\n{headers}\r\n\r\n{body}").expect("the replica reads the push");
    stream.read_to_string(&mut answer).expect("the replica answers");
    assert!(answer.starts_with("HTTP/1.1 202"), "{answer}");
}

fn check_container(cluster: &Cluster, pod: &str) {
    let exec = |command: &[&str]| {
        cluster.try_kubectl(&[&["exec", "-n=desiredconfig", pod, "-c=renderer", "--"], command].concat(), "")
    };
    assert!(exec(&["ls", "/run/renderer/socket"]).ok() && !exec(&["ls", "/var/run/secrets"]).ok());
    // With -G, ssh only prints its settings. It still needs its user to have a name.
    for command in [&["cosign", "version"][..], &["ssh", "-G", "localhost"]] {
        exec(command).success();
    }
    println!("The renderer's container has no token, and cosign and ssh start in it");
}

fn wait(cluster: &Cluster, kind: &str, wanted: &str, test: impl Fn(&Value, &str) -> bool) {
    eventually_within(3 * WAIT_TIMEOUT, &format!("{kind} is {wanted}"), || {
        let status = &cluster.get(CONFIG).body["status"];
        let holds = |condition: &Value| {
            condition["type"] == kind && condition["status"] == wanted && test(status, text(&condition["message"]))
        };
        items(&status["conditions"]).iter().any(holds)
    });
}

fn wait_until_running(cluster: &Cluster, commit: &str, version: &str) {
    wait(cluster, "Ready", "True", |status, _| status["observedSources"][0]["revision"] == commit);
    let pods = cluster.get("/api/v1/namespaces/shop/pods?labelSelector=app%3Dweb").success();
    let running = items(&pods["items"]).iter().filter(|pod| pod["status"]["phase"] == "Running");
    assert_eq!(running.map(|pod| text(&pod["metadata"]["labels"]["version"])).collect::<Vec<_>>(), [version]);
    let data = |path| cluster.get(&format!("/api/v1/namespaces/shop/{path}")).success()["data"].take();
    assert_eq!(data("configmaps/built-release")["version"], version);
    assert_eq!(data("secrets/decrypted")["word"], "b3Blbg==");
}
