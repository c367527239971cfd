//! Sets of configs. The core's tests have the templates and the steps of a rollout.

mod generators;
mod stages;

use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Cluster, Config, Remotes};

use crate::BINARY;

static REMOTES: LazyLock<Remotes> = LazyLock::new(Remotes::start);

/// Returns a set whose operator watches only that namespace, so that the test may stop it.
fn set_with_own_operator(namespace: &str) -> Config {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::start();
        for crd in desiredconfig_core::api::crds().unwrap() {
            cluster.install_crd(&crd);
        }
        cluster
    });
    CLUSTER.namespace(namespace);
    let flags = ["--allow-source", &format!("{}/", REMOTES.url), "--watch-namespace", namespace];
    let builder = testbed::Operator::builder(&CLUSTER, BINARY).env("PATH", Remotes::search_path().to_str().unwrap());
    let operator = builder.without_crd().trust_all().flags(&flags).start();
    Config::new(&operator, namespace, "set/all")
}

fn child(set: &Config, name: &str) -> Config {
    Config::new(&set.operator, &set.namespace, name)
}

/// Returns these fields together with those that name the repository.
fn with_git(repository: &str, mut fields: Value) -> Value {
    fields["git"] = json!({"url": format!("{}/{repository}.git", REMOTES.url), "branch": "main"});
    fields["interval"] = "1s".into();
    fields
}

fn value(set: &Config, name: &str) -> Value {
    set.live("v1", &format!("configmaps/{name}"))["data"]["key"].take()
}

#[track_caller]
fn edit_by_hand(config: &Config, patch: &Value) {
    config.cluster().merge(&format!("{}?fieldManager=kubectl-edit", config.path()), patch).success();
}

#[track_caller]
fn cli(set: &Config, args: &[&str]) -> String {
    set.operator.cli(&[args, &["-n", &set.namespace]].concat(), "").success()
}
