//! Controllers write status all the time. That may change a verdict, but must cost no apply and no dry run.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::AuditEvent;

use super::report::{Goal, Table};
use super::workload::{self, CONFIGS, is_ready};
use super::{measure, usage};

const ROUNDS: usize = 10;

pub fn run(binary: &Path, configs: usize) -> Result<Table> {
    eprintln!("Measuring status churn");
    let (cluster, apps) = workload::prepare(configs);
    let operator = workload::start_operator(&cluster, binary);
    workload::converge(&cluster, &apps)?;
    usage::wait_idle(operator.pid())?;

    let mark = cluster.audit_mark();
    let cpu_before = usage::cpu_seconds(operator.pid())?;
    for round in 0..ROUNDS {
        let available = round % 2;
        let write_status = || {
            workload::in_parallel(apps.len(), |index| {
                let [.., service, deployment] = apps[index].manifests();
                for (manifest, status) in
                    [(service, service_status(round)), (deployment, workload::deployment_status(available))]
                {
                    cluster
                        .merge(&format!("{}/status", workload::path(&manifest)), &json!({"status": status}))
                        .success();
                }
            });
        };
        // Every config has to follow, or an operator that saw nothing would do best.
        measure::time_until_all(
            &cluster,
            CONFIGS,
            configs,
            |config| is_ready(config) == (available == 1),
            write_status,
        )?;
    }
    usage::wait_idle(operator.pid())?;

    let requests = cluster.audit(mark);
    let changes = 2 * ROUNDS * configs;
    let count = |test: fn(&AuditEvent) -> bool| requests.iter().filter(|event| test(event)).count();
    let mut table = Table::new(format!("{changes} status changes on the objects of {configs} configs"), &["Figure"]);
    for (name, count) in [("Applies", count(AuditEvent::is_object_write)), ("Dry runs", count(AuditEvent::is_dry_run))]
    {
        table.row(name, &[count.to_string()], Goal::target("none", count == 0));
    }
    let own_status = count(|event| event.is_write() && event.subresource == "status");
    table.row("Status writes, as readiness comes and goes", &[own_status.to_string()], Goal::None);
    table.row("CPU time (s)", &[format!("{:.1}", usage::cpu_seconds(operator.pid())? - cpu_before)], Goal::None);
    Ok(table)
}

fn service_status(round: usize) -> Value {
    json!({"conditions": [{
        "type": "Probed", "status": "True", "reason": "Probed", "message": format!("round {round}"),
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }]})
}
