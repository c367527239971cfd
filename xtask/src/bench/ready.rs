//! The whole life of a rollout, as installed: configs act as ServiceAccounts, become Ready and store a revision.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::AuditEvent;

use super::report::{Goal, Table};
use super::workload::{self, CONFIGS, Identity};
use super::{measure, usage};

/// The totals from the first config until one stage of the rollout.
struct Figures {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    requests_per_config: f64,
}

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    eprintln!("Measuring {count} configs that become Ready");
    let (cluster, apps) = workload::prepare_as(Identity::ServiceAccount, count);
    let operator = workload::start_operator(&cluster, binary);
    let stage = |seconds: f64, mark| -> Result<Figures> {
        usage::wait_idle(operator.pid())?;
        Ok(Figures {
            seconds,
            requests_per_config: (cluster.audit_mark() - mark) as f64 / count as f64,
            cpu_seconds: usage::cpu_seconds(operator.pid())?,
            peak_mib: usage::peak_mib(operator.pid())?,
        })
    };
    let mark = cluster.audit_mark();
    let in_sync = stage(workload::converge(&cluster, &apps)?.as_secs_f64(), mark)?;

    let finish_rollouts = || {
        workload::in_parallel(count, |index| {
            let [.., deployment] = apps[index].manifests();
            let status = json!({"status": workload::deployment_status(1)});
            cluster.merge(&format!("{}/status", workload::path(&deployment)), &status).success();
        });
    };
    let more = measure::time_until_all(&cluster, CONFIGS, count, workload::is_ready, finish_rollouts)?;
    let ready = stage(in_sync.seconds + more.as_secs_f64(), mark)?;
    let is_copy = |event: &&AuditEvent| event.targets_revision_copy() && event.code == 201;
    let copies = cluster.audit(mark).iter().filter(is_copy).count();
    ensure!(copies == count, "{count} configs stored {copies} revisions");

    let title = format!("{count} configs that act as ServiceAccounts and become Ready");
    let mut table = Table::new(title, &["Until in sync", "Until Ready"]);
    let mut row = |name, figure: fn(&Figures) -> f64, goal| {
        table.row(name, &[&in_sync, &ready].map(|figures| format!("{:.1}", figure(figures))), goal);
    };
    row("Time (s)", |figures| figures.seconds, Goal::None);
    row("CPU time (s)", |figures| figures.cpu_seconds, Goal::None);
    row("Peak memory (MiB)", |figures| figures.peak_mib, Goal::None);
    let few_requests = Goal::target("at most 11 until in sync", in_sync.requests_per_config <= 11.0);
    row("Requests for each", |figures| figures.requests_per_config, few_requests);
    Ok(table)
}
