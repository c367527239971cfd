//! The operator, as a pod with its renderer, follows a chart in a Git repository.

use serde_json::{Value, json};
use testbed::{Cluster, Remotes, WAIT_TIMEOUT, eventually_within, items, text};

use super::{image::BUSYBOX_IMAGE, sandbox::NODE_ADDRESS, scenario::helm};

const CONFIG: &str = "/apis/desiredconfig.dev/v1/namespaces/shop/desiredconfigs/web";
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
    let commit = |version: &str| {
        let values = json!({"version": version, "image": BUSYBOX_IMAGE}).to_string();
        let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
        remotes.commit("private", &[("Chart.yaml", chart), ("templates/web.yaml", TEMPLATE), ("values.yaml", &values)])
    };
    let first = commit("1");
    cluster.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "git", "namespace": "shop"},
        "stringData": {"username": Remotes::USERNAME, "password": Remotes::PASSWORD},
    }));
    let git = json!({"url": format!("{}/private.git", remotes.url), "branch": "main"});
    let source = json!({"git": git, "interval": "2s", "secretRef": {"name": "git"}});
    cluster.apply(json!({
        "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"serviceAccountName": "deployer", "resourcesFrom": [source]},
    }));
    wait(cluster, "Stalled", |_, message| message.contains("sources.enabled"));
    println!("Without the renderer, a Git source is Stalled and says how to turn it on");

    let values = format!("--set=sources.enabled=true,sources.allowedPrefixes={{{}/}}", remotes.url);
    helm(cluster, &["upgrade", "desiredconfig", "charts/desiredconfig", "--reuse-values", &values]);
    wait_until_running(cluster, &first, "1");
    wait_until_running(cluster, &commit("2"), "2");
    assert_eq!(remotes.fetch_count("private"), 2);
    println!("With it, a tenant's chart from a private Git server runs, and a commit rolled its pod");

    let pods = "/api/v1/namespaces/desiredconfig/pods";
    let pod = text(&cluster.get(pods).success()["items"][0]["metadata"]["name"]).to_owned();
    let list =
        |path| cluster.try_kubectl(&["exec", "-n=desiredconfig", &pod, "-c=renderer", "--", "/bin/ls", path], "");
    assert!(list("/run/renderer/socket").ok() && !list("/var/run/secrets").ok());
    println!("The renderer's container has no token");
    cluster.delete(CONFIG).success();
    eventually_within(WAIT_TIMEOUT, "the config is gone", || cluster.get(CONFIG).code == 404);
}

fn wait(cluster: &Cluster, kind: &str, test: impl Fn(&Value, &str) -> bool) {
    eventually_within(3 * WAIT_TIMEOUT, &format!("the config is {kind}"), || {
        let status = &cluster.get(CONFIG).body["status"];
        let holds = |condition: &Value| {
            condition["type"] == kind && condition["status"] == "True" && test(status, text(&condition["message"]))
        };
        items(&status["conditions"]).iter().any(holds)
    });
}

fn wait_until_running(cluster: &Cluster, commit: &str, version: &str) {
    wait(cluster, "Ready", |status, _| status["observedSources"][0]["revision"] == commit);
    let pods = cluster.get("/api/v1/namespaces/shop/pods?labelSelector=app%3Dweb").success();
    let running = items(&pods["items"]).iter().filter(|pod| pod["status"]["phase"] == "Running");
    assert_eq!(running.map(|pod| text(&pod["metadata"]["labels"]["version"])).collect::<Vec<_>>(), [version]);
}
