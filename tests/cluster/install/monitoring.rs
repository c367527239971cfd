//! A real Prometheus scrapes the operator, with the shipped rules and the dashboard's queries.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use testbed::{
    Cluster, Operator, Process, TempFolder, consistently, eventually, eventually_eq, http_get, items, text, tool, yaml,
};

use super::{Account, assert_corrects, confined, edit_by_hand, guarded, release::chart};

struct Prometheus {
    _process: Process,
    _folder: TempFolder,
    port: u16,
}

impl Prometheus {
    /// The rules are as shipped, except that an alert is pending for two seconds instead of minutes.
    fn start(replicas: &[&Operator]) -> Self {
        let (folder, port) = (TempFolder::new("prometheus"), testbed::free_port());
        let shipped = fs::read_to_string(chart().join("files/alerts.yaml")).unwrap();
        // When a cluster moves to the other replica, the first one's last sample counts for the whole of this range.
        let mut rules = yaml(&shipped.replace("desiredconfig_cluster_up[2m]", "desiredconfig_cluster_up[10s]"));
        for wait in
            rules["groups"][0]["rules"].as_array_mut().unwrap().iter_mut().filter_map(|rule| rule.get_mut("for"))
        {
            *wait = json!("2s");
        }
        let targets: Vec<_> = replicas.iter().map(|replica| format!("127.0.0.1:{}", replica.port())).collect();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
            "rule_files": [folder.write("alerts.json", rules.to_string())],
            // A ServiceMonitor labels its targets with their namespace.
            "scrape_configs": [{"job_name": "desiredconfig", "honor_labels": true,
                "static_configs": [{"targets": targets, "labels": {"namespace": "of-the-operator"}}]}],
        });
        let mut command = Command::new(tool("prometheus"));
        command.env_clear().current_dir(folder.path()).arg(format!("--web.listen-address=127.0.0.1:{port}"));
        command.arg("--config.file").arg(folder.write("prometheus.json", config.to_string()));
        let process = Process::spawn(&mut command, folder.path().join("log"));
        let ready = testbed::wait_until(testbed::WAIT_TIMEOUT, || {
            http_get(port, "/-/ready").is_some_and(|(code, _)| code == 200)
        });
        assert!(ready, "Prometheus did not start:\n{}", process.tail(20));
        Self { _process: process, _folder: folder, port }
    }

    fn query(&self, query: &str) -> Vec<Value> {
        let path = format!("/api/v1/query?query={}", utf8_percent_encode(query, NON_ALPHANUMERIC));
        let (code, body) = http_get(self.port, &path).unwrap();
        assert_eq!(code, 200, "{query}: {body}");
        items(&serde_json::from_str::<Value>(&body).unwrap()["data"]["result"]).to_vec()
    }

    /// The names of the firing alerts that have these labels.
    fn firing(&self, labels: &str) -> Vec<String> {
        let alerts = self.query(&format!(r#"ALERTS{{alertstate="firing",{labels}}}"#));
        alerts.iter().map(|alert| text(&alert["metric"]["alertname"]).to_owned()).collect()
    }
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_slice(&fs::read(chart().join("files/dashboard.json")).unwrap()).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    // A fallback to zero would hide a misspelt name.
    let expand =
        |query: &str| query.replace("$namespace", ".*").replace("$__rate_interval", "5m").replace(" or vector(0)", "");
    targets.map(|target| expand(text(&target["expr"]))).collect()
}

static EDGE: LazyLock<Cluster> = LazyLock::new(Cluster::start);

/// Makes the config `edge`, whose cluster then goes down.
fn lose_a_cluster(operator: &Operator) {
    let config = testbed::Config::new(operator, "alerting", "edge");
    Account::new(operator.cluster(), "alerting", "deployer").grant(&["get"], "secrets", "alerting");
    EDGE.namespace("alerting");
    let secret = testbed::run(EDGE.command(crate::BINARY).args(["join", "edge", "--duration=1h"]), "").success();
    config.try_kubectl(&["create", "-f", "-"], &secret).success();
    let cluster = json!({"secretRef": {"name": "edge"}});
    let resources = [super::config_map("settings", "live")];
    config.set(json!({"serviceAccountName": "deployer", "cluster": cluster, "resources": resources})).wait_for("Ready");
    EDGE.stop_apiserver();
}

#[test]
fn the_drift_alerts_fire_and_clear_and_every_dashboard_query_has_data() {
    const CONFIG: &str = r#"namespace="alerting",name="config""#;
    let release = confined("alerting", &[&format!("clusters.allowedPrefixes={{{}}}", EDGE.url())]);
    let leader = release.operator().start();
    let config = guarded(&leader, "alerting");
    let standby = release.operator().start();
    let prometheus = Prometheus::start(&[&leader, &standby]);
    eventually_eq("scraped replicas", || prometheus.query("desiredconfig_leader").len(), 2);
    eventually_eq("alerts of a healthy operator", || prometheus.firing("").len(), 0);

    config.set(json!({"mode": "Observe"})).wait_for("Ready");
    edit_by_hand(&config, "debug");
    eventually_eq("the config's alerts", || prometheus.firing(CONFIG), ["DesiredConfigDrifted"]);
    edit_by_hand(&config, "live");
    eventually_eq("the config's alerts", || prometheus.firing(CONFIG).len(), 0);

    config.set(json!({"mode": "Enforce"})).wait_for("Ready");
    for count in 1..=3 {
        assert!(prometheus.firing(CONFIG).is_empty());
        assert_corrects(&config);
        let scraped = format!("desiredconfig_drift_corrections_total{{{CONFIG}}} == {count}");
        eventually("the correction is scraped", || !prometheus.query(&scraped).is_empty());
    }
    eventually_eq("the config's alerts", || prometheus.firing(CONFIG), ["DesiredConfigDriftRecurring"]);

    // Something for the panels that list what is wrong.
    config.set(json!({"mode": "Observe"})).wait_for("Ready");
    edit_by_hand(&config, "debug");
    testbed::Config::new(&leader, "alerting", "forbidden")
        .set(json!({"resources": [super::config_map("other", "live")]}));
    eventually_eq("the other's alerts", || prometheus.firing(r#"name="forbidden""#), ["DesiredConfigStalled"]);
    let spec = json!({"approval": "Manual", "serviceAccountName": "deployer", "resources": [super::config_map("new", "live")]});
    testbed::Config::new(&leader, "alerting", "waiting").set(spec);
    eventually_eq("its alerts", || prometheus.firing(r#"name="waiting""#), ["DesiredConfigPending"]);
    let spec =
        json!({"generators": [{"name": "none", "list": []}], "template": {"metadata": {"name": "a"}, "spec": {}}});
    testbed::Config::new(&leader, "alerting", "set/empty").set(spec);
    lose_a_cluster(&leader);
    eventually_eq(
        "the cluster's alerts",
        || prometheus.firing(r#"secret="edge""#),
        ["DesiredConfigClusterUnreachable"],
    );
    eventually_eq("its config's alerts", || prometheus.firing(r#"name="edge""#).len(), 0);
    let queries = dashboard_queries();
    assert!(!queries.is_empty());
    for query in queries {
        eventually(&format!("{query} has data"), || !prometheus.query(&query).is_empty());
    }

    consistently("the operator is healthy", || prometheus.firing(r#"severity="critical""#).is_empty());
    standby.kill();
    leader.kill();
    eventually_eq("critical alerts", || prometheus.firing(r#"severity="critical""#), ["DesiredConfigNoLeader"]);
}
