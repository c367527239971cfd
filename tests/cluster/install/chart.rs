//! The chart's text, and the workflow that packages it. These need no cluster.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Output, project_root, run, tool, yaml};

use super::release::chart;

const EVERY_OPTION: &str = "networkPolicy.enabled=true,networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus,\
    serviceMonitor.enabled=true,serviceMonitor.labels.release=stack,prometheusRule.enabled=true,dashboard.enabled=true,\
    rbac.extraClusterRoles={admin},imagePullSecrets[0].name=pull,tolerations[0].operator=Exists,podLabels.team=platform,\
    podAnnotations.note=text,priorityClassName=system-cluster-critical,extraArgs={--concurrency=4},\
    notifications.secretName=hook,notifications.caKey=ca,notifications.proxyKey=proxy,notifications.values=true";

const SOURCES: &str = "sources.enabled=true,sources.allowedPrefixes={https://git.example.com/},\
    networkPolicy.enabled=true,notifications.secretName=hook";

const WEBHOOK: &str = "sources.enabled=true,webhook.secretName=push,webhook.secretKey=token,webhook.service.port=8000,\
    networkPolicy.enabled=true,networkPolicy.webhookFrom[0].podSelector.matchLabels.app=ingress";

fn helm(args: &[&str], values: &str) -> Output {
    let mut helm = Command::new(tool("helm"));
    run(helm.env("KUBECONFIG", "/dev/null").args(args).arg(chart()).args(["--set", values]), "")
}

fn rendered(values: &str, kind: &str) -> Value {
    let manifests = helm(&["template", "desiredconfig"], values).success();
    manifests.split("\n---\n").map(yaml).find(|manifest| manifest["kind"] == kind).unwrap_or_default()
}

fn file(name: &str) -> String {
    fs::read_to_string(chart().join(name)).unwrap()
}

#[test]
fn every_variant_passes_helm_lint() {
    for values in ["replicas=2", "readOnly=true", "watchNamespaces={a,b},replicas=1", EVERY_OPTION, SOURCES, WEBHOOK] {
        helm(&["lint", "--strict"], values).success();
    }
}

#[test]
fn wrong_values_are_refused_with_the_cause() {
    for (values, cause) in [
        ("readonly=true", "readonly"),
        ("replicas=many", "replicas"),
        ("watchNamespaces={Shop}", "watchNamespaces"),
        ("readOnly=true,rbac.extraClusterRoles={admin}", "unset rbac.extraClusterRoles"),
        ("watchNamespaces={shop},crd.installedBy=operator", "use helm or none"),
        ("notifications.url=https://example.com", "url"),
        ("extraArgs={--trusted-namespace=shop}", "use trustedNamespaces"),
        ("extraArgs={--webhook-listen=127.0.0.1:9000}", "use webhook.secretName"),
        ("webhook.secretName=push", "set sources.enabled"),
        ("webhook.secretName=push,sources.enabled=true,networkPolicy.enabled=true", "networkPolicy.webhookFrom"),
    ] {
        let output = helm(&["template"], values);
        assert!(!output.ok() && output.stderr.contains(cause), "{values}: {}", output.stderr);
    }
}

#[test]
fn the_chart_has_the_crates_version() {
    let chart = yaml(&file("Chart.yaml"));
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn the_monitoring_objects_carry_the_tested_files_and_keep_the_configs_labels() {
    assert_eq!(rendered(EVERY_OPTION, "PrometheusRule")["spec"], yaml(&file("files/alerts.yaml")));
    let dashboard = rendered(EVERY_OPTION, "ConfigMap")["data"]["desiredconfig.json"].clone();
    assert_eq!(testbed::text(&dashboard).trim(), file("files/dashboard.json").trim());
    let (monitor, service) = (rendered(EVERY_OPTION, "ServiceMonitor"), rendered(EVERY_OPTION, "Service"));
    assert_eq!(monitor["spec"]["endpoints"][0]["honorLabels"], true);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][label], value);
    }
}

#[test]
fn a_network_policy_without_peers_admits_nobody() {
    let policy = rendered("networkPolicy.enabled=true", "NetworkPolicy");
    assert_eq!(policy["spec"]["policyTypes"], json!(["Ingress", "Egress"]));
    assert!(policy["spec"]["ingress"].is_null());
}

#[test]
fn notifications_take_their_files_from_the_secret_and_may_leave_the_pod() {
    let pod = &rendered(EVERY_OPTION, "Deployment")["spec"]["template"]["spec"];
    let (container, volume) = (&pod["containers"][0], &pod["volumes"][0]);
    let mount = &container["volumeMounts"][0];
    assert_eq!([&mount["name"], &volume["secret"]["secretName"]], [&volume["name"], &json!("hook")]);
    for (flag, key) in [("--notify-url-file", "url"), ("--notify-ca-file", "ca")] {
        let item = testbed::items(&volume["secret"]["items"]).iter().find(|item| item["key"] == key).unwrap();
        let argument = format!("{flag}={}/{}", testbed::text(&mount["mountPath"]), testbed::text(&item["path"]));
        assert!(testbed::items(&container["args"]).contains(&json!(argument)), "{argument}");
    }
    assert!(testbed::items(&container["args"]).contains(&json!("--notify-values")));
    assert!(!rendered("notifications.secretName=hook", "Deployment").to_string().contains("--notify-values"));
    assert_eq!(container["env"][0]["valueFrom"]["secretKeyRef"], json!({"name": "hook", "key": "proxy"}));
    let ports = json!([{"port": 53, "protocol": "UDP"}, {"port": 53}, {"port": 443}]);
    assert_eq!(rendered(EVERY_OPTION, "NetworkPolicy")["spec"]["egress"][1]["ports"], ports);
}

#[test]
fn the_renderer_shares_only_its_socket_with_the_operator_and_may_reach_the_remotes() {
    let pod = &rendered(SOURCES, "Deployment")["spec"]["template"]["spec"];
    let mounts = |at: usize| -> Vec<_> {
        testbed::items(&pod["containers"][at]["volumeMounts"]).iter().map(|it| testbed::text(&it["name"])).collect()
    };
    assert_eq!(pod["automountServiceAccountToken"], false);
    assert_eq!(mounts(0), ["notifications", "token", "renderer-socket"]);
    assert_eq!(mounts(1), ["renderer-socket", "renderer-work"]);
    assert!(testbed::items(&pod["containers"][0]["args"]).contains(&json!("--allow-source=https://git.example.com/")));
    let ports = json!([{"port": 53, "protocol": "UDP"}, {"port": 53}, {"port": 443}, {"port": 22}]);
    assert_eq!(rendered(SOURCES, "NetworkPolicy")["spec"]["egress"][1]["ports"], ports);
    let plain = rendered("replicas=2", "Deployment");
    assert_eq!(testbed::items(&plain["spec"]["template"]["spec"]["containers"]).len(), 1);
}

#[test]
fn pushes_reach_the_operator_through_their_own_service_and_the_network_policy() {
    let pod = &rendered(WEBHOOK, "Deployment")["spec"]["template"]["spec"];
    let named = |list: &Value| testbed::items(list).iter().find(|item| item["name"] == "webhook").unwrap().clone();
    let (operator, secret) = (&pod["containers"][0], &named(&pod["volumes"])["secret"]);
    assert_eq!([&secret["secretName"], &secret["items"][0]["key"]], ["push", "token"]);
    let (folder, file) = (&named(&operator["volumeMounts"])["mountPath"], &secret["items"][0]["path"]);
    let argument = format!("--webhook-secret-file={}/{}", testbed::text(folder), testbed::text(file));
    assert!(testbed::items(&operator["args"]).contains(&json!(argument)), "{argument}");
    let help = run(Command::new(crate::BINARY).args(["run", "--help"]), "").success();
    assert!(help.contains(&format!("[default: 0.0.0.0:{}]", named(&operator["ports"])["containerPort"])), "{help}");

    let service = helm(&["template", "desiredconfig", "--show-only=templates/webhook-service.yaml"], WEBHOOK).success();
    assert_eq!(yaml(&service)["spec"]["ports"], json!([{"name": "http", "port": 8000, "targetPort": "webhook"}]));
    let rule = json!({"from": [{"podSelector": {"matchLabels": {"app": "ingress"}}}], "ports": [{"port": "webhook"}]});
    assert_eq!(rendered(WEBHOOK, "NetworkPolicy")["spec"]["ingress"], json!([rule]));
    assert!(!helm(&["template"], &format!("{SOURCES},webhook=null")).success().contains("-pushes"));
}

#[test]
fn other_clusters_are_allowed_by_prefix_and_may_be_reached() {
    let values = "clusters.allowedPrefixes={https://edge.example.com:6443},networkPolicy.enabled=true";
    let args = &rendered(values, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"];
    assert!(testbed::items(args).contains(&json!("--allow-cluster=https://edge.example.com:6443")));
    let ports = json!([{"port": 53, "protocol": "UDP"}, {"port": 53}, {"port": 443}, {"port": 6443}]);
    assert_eq!(rendered(values, "NetworkPolicy")["spec"]["egress"][1]["ports"], ports);
    let in_trusted_namespaces = "clusters=null,networkPolicy.clusterPorts={8443},networkPolicy.enabled=true";
    assert_eq!(rendered(in_trusted_namespaces, "NetworkPolicy")["spec"]["egress"][1]["ports"][2]["port"], 8443);
}

#[test]
fn values_from_before_notifications_mount_nothing_and_open_no_port() {
    let values = "notifications=null,networkPolicy.notificationPorts=null,networkPolicy.enabled=true";
    let pod = &rendered(values, "Deployment")["spec"]["template"]["spec"];
    assert!(pod["containers"].is_array() && pod["volumes"].is_null());
    assert_eq!(testbed::items(&rendered(values, "NetworkPolicy")["spec"]["egress"]).len(), 1);
}

#[test]
fn every_alert_has_a_runbook_entry_and_a_rule_test() {
    let read = |name: String| fs::read_to_string(project_root().join(name)).unwrap();
    let runbook = read("docs/troubleshooting/alerts.md".into());
    let tests =
        ["configs", "operator", "waiting", "clusters"].map(|name| read(format!("tests/alerts/{name}.yaml"))).concat();
    for rule in yaml(&file("files/alerts.yaml"))["groups"][0]["rules"].as_array().unwrap() {
        let alert = testbed::text(&rule["alert"]);
        assert!(runbook.contains(&format!("\n## {alert}\n")) && tests.contains(alert), "{alert}");
    }
}

#[test]
fn the_scripts_in_the_workflows_pass_shellcheck() {
    let mut actionlint = Command::new(tool("actionlint"));
    actionlint.arg("-shellcheck").arg(tool("shellcheck")).current_dir(project_root());
    run(actionlint.args([".github/workflows/ci.yaml", ".github/workflows/release.yaml"]), "").success();
}
