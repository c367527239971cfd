//! One chart, installed and upgraded by the real Helm and by a config.

use serde_json::{Value, json};
use testbed::{Config, TempFolder, tool};

use super::hooks::hook;
use crate::{lifecycle::fixtures::*, shared};

fn manifests(version: &str) -> Vec<Value> {
    let weighed = |manifest, weight| marked(manifest, "helm.sh/hook-weight", weight);
    let both = "pre-install,pre-upgrade";
    vec![
        weighed(hook("a-late", both, "succeeds"), "10"),
        weighed(hook("z-early", "pre-upgrade,post-install", "succeeds"), "-5"),
        weighed(hook("m-middle", both, "succeeds"), "9"),
        marked(config_map("m-settings"), "helm.sh/hook", both),
        hook("b-unweighted", "pre-install,post-upgrade", "succeeds"),
        holding("main", version),
        weighed(hook("smoke", "post-install,post-upgrade", "succeeds"), "-1"),
    ]
}

/// What was created or changed in the namespace, in order.
fn written(config: &Config, mark: usize) -> Vec<String> {
    let events =
        config.cluster().audit(mark).into_iter().filter(|it| it.is_write() && it.verb != "delete" && it.code < 300);
    let names = manifests("").into_iter().map(|manifest| manifest["metadata"]["name"].clone()).collect::<Vec<_>>();
    let ours = events.filter(|it| it.namespace == config.namespace && it.subresource.is_empty());
    ours.map(|event| event.name).filter(|name| names.iter().any(|known| known == name)).collect()
}

#[test]
fn hooks_run_in_the_same_order_as_under_helm() {
    let (by_helm, by_config, chart) =
        (shared().config("order-helm"), shared().config("order-config"), TempFolder::new("chart"));
    chart.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    for version in ["1", "2"] {
        let documents: Vec<_> = manifests(version).iter().map(Value::to_string).collect();
        chart.write("templates/all.yaml", documents.join("\n---\n").replace("}}", "} }").replace("}}", "} }"));
        let mark = by_helm.cluster().audit_mark();
        let mut helm = by_helm.cluster().command(tool("helm"));
        let output = helm
            .arg("--kubeconfig")
            .arg(by_helm.cluster().operator_kubeconfig())
            .args(["upgrade", "--install", "app", "-n", &by_helm.namespace])
            .arg(chart.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        by_config.set(json!({"hooks": true, "resources": manifests(version)})).wait_for("Ready");
        assert_eq!(written(&by_config, mark), written(&by_helm, mark), "version {version}");
        assert!(written(&by_helm, mark).len() >= 7);
    }
}
