//! What Secrets and pods that no config lists cost in memory. The operator watches both kinds.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testbed::{Cluster, Operator, Proxy, wait_until};

use super::report::{Goal, Table};
use super::{usage, workload};

const MAX_ADDED_MIB: f64 = 30.0;
const SECRET_BYTES: usize = 10_000;
const NAMESPACES: usize = 20;
const WATCHED: [(&str, &str); 2] = [("Secret", "secrets"), ("Pod", "pods")];

pub fn run(binary: &Path, configs: usize, count: usize) -> Result<Table> {
    eprintln!("Measuring memory without unrelated objects");
    let (cluster, apps) = workload::prepare(configs);
    let proxy = Proxy::start(&cluster);
    let kubeconfig = cluster.write_kubeconfig("proxied", &proxy.url(), cluster.operator_token(), "default");
    let operator = Operator::builder(&cluster, binary).kubeconfig(kubeconfig).trust_all().start();
    workload::converge(&cluster, &apps)?;
    // The operator watches pods only once a rollout has begun.
    workload::in_parallel(apps.len(), |index| {
        let [.., deployment] = apps[index].manifests();
        let status = json!({"status": workload::deployment_status(1)});
        cluster.merge(&format!("{}/status", workload::path(&deployment)), &status).success();
    });
    usage::wait_idle(operator.pid())?;
    // The baseline is a restarted process too, since the first apply has a peak of its own that would hide growth.
    let baseline = restart_and_relist(&operator, &proxy)?;

    eprintln!("Creating {count} Secrets and {count} pods");
    create(&cluster, count);
    usage::wait_idle(operator.pid())?;
    let while_created = usage::peak_mib(operator.pid())?;
    let loaded = restart_and_relist(&operator, &proxy)?;

    let title = format!("{count} unrelated Secrets of 10 kB and {count} unrelated pods, beside {configs} configs");
    let mut table = Table::new(title, &["Without", "With", "Added"]);
    for (name, without, with) in [
        ("Peak memory while they are created (MiB)", baseline.after_relist, while_created),
        ("Peak memory after a start (MiB)", baseline.after_start, loaded.after_start),
        ("Peak memory after a forced relist (MiB)", baseline.after_relist, loaded.after_relist),
    ] {
        let goal = Goal::target(format!("less than {MAX_ADDED_MIB}"), with - without < MAX_ADDED_MIB);
        table.row(name, &[without, with, with - without].map(|figure| format!("{figure:.1}")), goal);
    }
    Ok(table)
}

/// The operator's peak memory, in MiB.
struct Peaks {
    after_start: f64,
    /// After every watch has expired, so that each collection was listed again.
    after_relist: f64,
}

fn restart_and_relist(operator: &Operator, proxy: &Proxy) -> Result<Peaks> {
    let after_start = peak_after_listing(operator, proxy, || operator.restart())?;
    let after_relist = peak_after_listing(operator, proxy, || proxy.expire_watches())?;
    proxy.clear_rule();
    Ok(Peaks { after_start, after_relist })
}

fn peak_after_listing(operator: &Operator, proxy: &Proxy, cause: impl FnOnce()) -> Result<f64> {
    let earlier = proxy.calls().len();
    cause();
    for (kind, resource) in WATCHED {
        let watching_again = || {
            let calls = proxy.calls().split_off(earlier);
            let mut since_listing =
                calls.iter().filter(|call| call.resource == resource).skip_while(|call| !call.is_list());
            since_listing.any(|call| call.verb == "watch" && call.code == Some(200))
                && operator.metric("desiredconfig_watch_healthy", &[("kind", kind)]) == Some(1.0)
        };
        ensure!(wait_until(Duration::from_secs(300), watching_again), "the operator did not list and watch {resource}");
    }
    usage::wait_idle(operator.pid())?;
    usage::peak_mib(operator.pid())
}

fn create(cluster: &Cluster, count: usize) {
    let namespace = |number: usize| format!("unrelated-{}", number / 10 % NAMESPACES);
    workload::in_parallel(NAMESPACES, |number| cluster.namespace(&namespace(number * 10)));
    let data = json!({"blob": BASE64_STANDARD.encode([b'x'; SECRET_BYTES])});
    workload::in_parallel(count, |number| {
        let collections = format!("/api/v1/namespaces/{}", namespace(number));
        let secret = json!({"metadata": {"name": format!("secret-{number}")}, "data": data});
        cluster.post(&format!("{collections}/secrets"), &secret).success();
        cluster.post(&format!("{collections}/pods"), &pod(number)).success();
    });
}

/// Returns a scheduled pod. Ten share a ReplicaSet, since a pod without an owner would be too easy to discard.
fn pod(number: usize) -> Value {
    let owner = format!("other-{}-5d4f8c7b9", number / 10);
    let uid = format!("00000000-0000-4000-8000-{:012}", number / 10);
    json!({
        "metadata": {
            "name": format!("{owner}-{number}"), "labels": {"app": owner, "pod-template-hash": "5d4f8c7b9"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": uid, "controller": true}],
        },
        "spec": {"nodeName": format!("node-{}", number % 200), "containers": [{"name": "app", "image": "example.com/other:1"}]},
    })
}
