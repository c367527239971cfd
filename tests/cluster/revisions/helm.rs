//! One chart, installed, upgraded, rolled back and deleted by the real Helm and by a config.

use serde_json::{Value, json};
use testbed::{Config, TempFolder, tool};

use super::{hooks::hook, run};
use crate::{lifecycle::fixtures::*, person, shared};

fn manifests(version: &str) -> Vec<Value> {
    let weighed = |manifest, weight| marked(manifest, "helm.sh/hook-weight", weight);
    let both = "pre-install,pre-upgrade";
    vec![
        weighed(hook("a-late", both, "succeeds"), "10"),
        weighed(hook("z-early", "pre-upgrade,post-install", "succeeds"), "-5"),
        weighed(hook("m-middle", both, "succeeds"), "9"),
        marked(config_map("a-settings"), "helm.sh/hook", "pre-install,pre-upgrade,pre-delete"),
        hook("b-unweighted", "pre-install,post-upgrade", "succeeds"),
        holding("main", version),
        weighed(hook("smoke", "post-install,post-upgrade", "succeeds"), "-1"),
        marked(config_map(&format!("back-to-{version}")), "helm.sh/hook", "pre-rollback"),
        hook("restore", "post-rollback", "succeeds"),
        hook(&format!("drain-{version}"), "pre-delete", "succeeds"),
        marked(hook("wipe", "post-delete", "succeeds"), "helm.sh/hook-delete-policy", "hook-succeeded"),
    ]
}

/// Returns each hook that was created in the namespace and each write of `main`, in order.
fn steps(config: &Config, mark: usize) -> Vec<String> {
    let names: Vec<_> =
        ["1", "2"].into_iter().flat_map(manifests).map(|mut it| it["metadata"]["name"].take()).collect();
    let events = config.cluster().audit(mark).into_iter().filter(|it| it.is_write() && it.code < 300);
    let ours = events.filter(|it| it.namespace == config.namespace && it.subresource.is_empty());
    let steps = ours.filter(|it| it.name == "main" || it.code == 201);
    steps.map(|event| event.name).filter(|name| names.iter().any(|known| known == name)).collect()
}

#[test]
fn the_same_hooks_run_in_the_same_order_as_under_helm() {
    let (by_helm, by_config, chart) =
        (shared().config("order-helm"), shared().config("order-config"), TempFolder::new("chart"));
    chart.write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let compare = |helm_args: &[&str], step_of_config: &(dyn Fn() + Sync), step_count: usize| {
        let mark = by_helm.cluster().audit_mark();
        let mut helm = by_helm.cluster().command(tool("helm"));
        helm.arg("--kubeconfig").arg(by_helm.cluster().operator_kubeconfig());
        let output = std::thread::scope(|scope| {
            scope.spawn(step_of_config);
            helm.args(["-n", &by_helm.namespace]).args(helm_args).output().unwrap()
        });
        assert!(output.status.success(), "{output:?}");
        assert_eq!(steps(&by_config, mark), steps(&by_helm, mark), "{helm_args:?}");
        assert_eq!(steps(&by_helm, mark).len(), step_count, "{helm_args:?}");
    };

    for version in ["1", "2"] {
        let documents: Vec<_> = manifests(version).iter().map(Value::to_string).collect();
        chart.write("templates/all.yaml", documents.join("\n---\n").replace("}}", "} }").replace("}}", "} }"));
        let apply = || drop(by_config.set(json!({"resources": manifests(version)})).wait_for("Ready"));
        compare(&["upgrade", "--install", "app", chart.path().to_str().unwrap()], &apply, 7);
    }
    let roll_back = || {
        run(&by_config, "rollback", &[]).success();
        person::wait_value(&by_config, "main", "1");
        by_config.wait("its hooks have run", |status| status["history"][1]["hooks"].is_null());
    };
    compare(&["rollback", "app"], &roll_back, 3);
    compare(&["uninstall", "app"], &|| by_config.delete(), 4);
    for config in [&by_helm, &by_config] {
        let is_left = |job: &str| is_alive(&config.live("batch/v1", &format!("jobs/{job}")));
        assert!(is_left("drain-1") && !is_left("wipe"), "{}", config.namespace);
    }
}
