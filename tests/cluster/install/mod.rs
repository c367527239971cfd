//! The chart and `deploy/`, with real Helm, kubectl and RBAC.
//!
//! No node here runs images, so a test starts the binary itself, with the installed Deployment's flags and
//! ServiceAccount. `cargo xtask e2e` runs it as a pod.

mod account;
mod admission;
mod agent;
mod approval;
mod audit;
mod chart;
mod confined;
mod leader;
mod lifecycle;
mod monitoring;
mod prune_requests;
mod pushes;
mod read_only;
mod release;
mod tenants;

use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, project_root};

use account::Account;
use release::Release;

/// The chart with its defaults, on a cluster whose controllers aggregate the built-in roles.
static STANDARD: LazyLock<Release> = LazyLock::new(|| {
    let release = Release::install(&Cluster::builder().controllers().start(), "desiredconfig", &[]);
    admission::wait_until_enforced(&release.cluster);
    release
});

fn standard() -> &'static Operator {
    static OPERATOR: LazyLock<Operator> = LazyLock::new(|| STANDARD.operator().start());
    &OPERATOR
}

/// A release in `NAMESPACE-operator` that is confined to `NAMESPACE`. Any number of these share one cluster.
fn confined(namespace: &str, values: &[&str]) -> Release {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::start();
        let crd = std::fs::read_to_string(project_root().join("crds/desiredconfigs.yaml")).unwrap();
        cluster.install_crds(&crd);
        cluster
    });
    CLUSTER.namespace(namespace);
    let watched = format!("watchNamespaces={{{namespace}}}");
    Release::install(
        &CLUSTER,
        &format!("{namespace}-operator"),
        &[&[&watched, "crd.installedBy=none"], values].concat(),
    )
}

const WRITE: &[&str] = &["get", "create", "patch", "delete"];

fn config_map(name: &str, mode: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"mode": mode}})
}

/// A Ready config that keeps ConfigMap `settings` at `mode: live`, as the ServiceAccount `deployer`.
fn guarded(operator: &Operator, namespace: &str) -> Config {
    Account::new(operator.cluster(), namespace, "deployer").grant(WRITE, "configmaps", namespace);
    let config = operator.config(namespace);
    config.set(json!({"serviceAccountName": "deployer", "resources": [config_map("settings", "live")]}));
    config.wait_for("Ready");
    config
}

fn edit_by_hand(config: &Config, mode: &str) {
    let path = config.object_path("v1", "configmaps/settings?fieldManager=kubectl-edit");
    config.cluster().merge(&path, &json!({"data": {"mode": mode}})).success();
}

fn live_mode(config: &Config) -> Value {
    config.live("v1", "configmaps/settings")["data"]["mode"].clone()
}

#[track_caller]
fn assert_corrects(config: &Config) {
    edit_by_hand(config, "debug");
    testbed::eventually_eq("the edited field", || live_mode(config), "live");
}
