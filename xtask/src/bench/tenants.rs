//! What a tenant can do to make the cost grow faster than the work.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{AuditEvent, Cluster, Kubelet, Operator};

use super::report::{Goal, Table};
use super::workload::{self, config_map, with_variables};
use super::{measure, usage};

const NODES: usize = 200;
const LONG_LIST: usize = 50_000;

pub fn run(binary: &Path) -> Result<Table> {
    let mut table = Table::new("Cost in proportion to the work".into(), &["Figure"]);
    let mut row = |name: &str, figure: f64, limit| {
        let decimals = usize::from(figure < 100.0);
        table.row(name, &[format!("{figure:.decimals$}")], Goal::at_most(limit, figure));
    };
    let cluster = Cluster::start();
    let short = chain(&cluster, binary, 100)?;
    let long = chain(&cluster, binary, 400)?;
    row("CPU time for a `dependsOn` chain of 400, as a multiple of that for 100", long / short, 6.0);
    for (length, limit) in [(1250, 6.0), (LONG_LIST / 4, 5.0)] {
        let ratio = diff(&cluster, binary, 4 * length)? / diff(&cluster, binary, length)?;
        row(
            &format!("CPU time to diff an `env` list of {}, as a multiple of that for {length}", 4 * length),
            ratio,
            limit,
        );
    }
    row("Requests for 1000 forbidden objects in 30 s", forbidden(&cluster, binary), 1200.0);
    row("Status writes in 10 s by two operators that disagree", two_operators(&cluster, binary), 20.0);
    drop(cluster);
    row(&format!("Status writes a second while a DaemonSet rolls over {NODES} nodes"), rollout(binary)?, 1.0);
    Ok(table)
}

/// Creates the namespace, and starts an operator that watches nothing else.
fn operator_for(cluster: &Cluster, binary: &Path, namespace: &str) -> Operator {
    cluster.namespace(namespace);
    Operator::builder(cluster, binary).trust_all().flags(&["--watch-namespace", namespace]).start()
}

/// Returns the operator's CPU seconds for a `dependsOn` chain. Its first link is created last, so that all others wait.
fn chain(cluster: &Cluster, binary: &Path, length: usize) -> Result<f64> {
    eprintln!("Measuring a chain of {length} configs");
    let namespace = format!("chain-{length}");
    let operator = operator_for(cluster, binary, &namespace);
    let declare = || {
        for number in (0..length).rev() {
            let needs = if number == 0 { json!([]) } else { json!([{"name": format!("link-{}", number - 1)}]) };
            let name = format!("link-{number}");
            let spec = json!({"resources": [config_map(&name)], "dependsOn": needs});
            workload::apply(cluster, &workload::config(&namespace, &name, spec));
        }
    };
    measure::time_until_all(cluster, &workload::configs_in(&namespace), length, workload::is_ready, declare)?;
    usage::cpu_seconds(operator.pid())
}

/// Returns the CPU seconds of `diff`, when every value in the list has changed.
fn diff(cluster: &Cluster, binary: &Path, length: usize) -> Result<f64> {
    eprintln!("Measuring a diff of {length} variables");
    let web = |value| with_variables("Deployment", &format!("web-{length}"), length, value);
    cluster.post("/apis/apps/v1/namespaces/default/deployments", &web("1")).success();
    let changed = web("2").to_string();
    let runs = (20_000 / length).max(1);
    let before = usage::cpu_seconds_of_children()?;
    for _ in 0..runs {
        let output = testbed::run(cluster.command(binary).args(["diff", "-f", "-"]), &changed);
        ensure!(output.code == 1, "diff found no difference: {}", output.stderr);
    }
    Ok((usage::cpu_seconds_of_children()? - before) / runs as f64)
}

fn forbidden(cluster: &Cluster, binary: &Path) -> f64 {
    eprintln!("Measuring a config that has no rights");
    let config = operator_for(cluster, binary, "forbidden").config("forbidden");
    let mark = cluster.audit_mark();
    let objects = (0..1000).map(|number| config_map(&format!("item-{number}")));
    config.set(json!({"serviceAccountName": "nobody", "resources": objects.collect::<Value>()})).wait_for("Stalled");
    sleep(Duration::from_secs(30));
    (cluster.audit_mark() - mark) as f64
}

fn status_writes(cluster: &Cluster, mark: usize) -> f64 {
    let is_status =
        |event: &&AuditEvent| event.is_write() && event.resource == "desiredconfigs" && event.subresource == "status";
    cluster.audit(mark).iter().filter(is_status).count() as f64
}

/// Counts the status writes of two operators. The second does not trust the namespace, and so finds the config forbidden.
fn two_operators(cluster: &Cluster, binary: &Path) -> f64 {
    eprintln!("Measuring two operators");
    let config = operator_for(cluster, binary, "twice").config("twice");
    config.set(json!({"resources": [config_map("settings")]})).wait_for("Ready");
    let mark = cluster.audit_mark();
    let _second = Operator::builder(cluster, binary).flags(&["--watch-namespace", "twice"]).start();
    sleep(Duration::from_secs(10));
    config.wait_event("another operator");
    status_writes(cluster, mark)
}

/// Returns the status writes a second during a rollout, without the two that say that it has begun and ended.
fn rollout(binary: &Path) -> Result<f64> {
    eprintln!("Measuring a rollout over {NODES} nodes");
    let cluster = Cluster::builder().controllers().start();
    let _nodes = Kubelet::start(&cluster, NODES);
    let config = workload::start_operator(&cluster, binary).config("rollout");
    let roll = |value| {
        let mut agent = with_variables("DaemonSet", "agent", 1, value);
        agent["spec"]["updateStrategy"] = json!({"rollingUpdate": {"maxUnavailable": "10%"}});
        let generation = config.set(json!({"resources": [agent]})).object()["metadata"]["generation"].take();
        let is_done =
            |stored: &Value| stored["status"]["observedGeneration"] == generation && workload::is_ready(stored);
        measure::time_until_all(&cluster, &workload::configs_in("rollout"), 1, is_done, || ())
    };
    roll("1")?;
    let mark = cluster.audit_mark();
    let start = Instant::now();
    roll("2")?;
    Ok((status_writes(&cluster, mark) - 2.0) / start.elapsed().as_secs_f64())
}
