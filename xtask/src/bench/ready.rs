//! The whole life of a rollout, as installed: configs act as ServiceAccounts, become Ready and store a revision.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::AuditEvent;

use super::report::{Goal, Table};
use super::workload::{self, CONFIGS, Identity};
use super::{measure, usage};

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    eprintln!("Measuring {count} configs that become Ready");
    let (cluster, apps) = workload::prepare_as(Identity::ServiceAccount, count);
    let operator = workload::start_operator(&cluster, binary);
    let stage = |seconds: f64, mark| -> Result<[f64; 4]> {
        usage::wait_idle(operator.pid())?;
        let requests = (cluster.audit_mark() - mark) as f64 / count as f64;
        Ok([seconds, usage::cpu_seconds(operator.pid())?, usage::peak_mib(operator.pid())?, requests])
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
    let more = measure::until_all(&cluster, CONFIGS, count, workload::is_ready, finish_rollouts)?;
    let ready = stage(in_sync[0] + more.as_secs_f64(), mark)?;
    let is_copy = |it: &&AuditEvent| it.is_of_a_revision() && it.code == 201;
    let copies = cluster.audit(mark).iter().filter(is_copy).count();
    ensure!(copies == count, "{count} configs stored {copies} revisions");

    let title = format!("{count} configs that act as ServiceAccounts and become Ready");
    let mut table = Table::new(title, &["Until in sync", "Until Ready"]);
    let figures = |row: usize| [in_sync[row], ready[row]].map(|figure| format!("{figure:.1}"));
    for (row, name) in ["Time (s)", "CPU time (s)", "Peak memory (MiB)"].into_iter().enumerate() {
        table.row(name, &figures(row), Goal::None);
    }
    table.row("Requests for each", &figures(3), Goal::Target("at most 11 until in sync".into(), in_sync[3] <= 11.0));
    Ok(table)
}
