//! The operator beside a tuned Argo CD and a bare apply loop, each on a fresh cluster.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use testbed::Cluster;

use super::argo::Argo;
use super::report::{Goal, Table};
use super::workload::{self, App};
use super::{measure, usage};

/// Requests and CPU time that trail the last sync, such as those for Events, count too.
const AFTERMATH: Duration = Duration::from_secs(5);

struct Figures {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    correction_ms: f64,
    requests: f64,
}

pub fn run(binary: &Path, count: usize, idle_seconds: u64) -> Result<Table> {
    let (ours, idle_requests, restart_writes) = operator(binary, count, Duration::from_secs(idle_seconds))?;
    let (theirs, floor) = (argo(count)?, workload::bare_loop(count));

    let mut table = Table::new(format!("{count} configs of five objects"), &["desiredconfig", "Argo CD", "Ratio"]);
    for (name, ours, theirs, decimals, target) in [
        ("Time until all are in sync (s)", ours.seconds, theirs.seconds, 1, 5.0),
        ("CPU time (s)", ours.cpu_seconds, theirs.cpu_seconds, 1, 20.0),
        ("Peak memory (MiB)", ours.peak_mib, theirs.peak_mib, 0, 10.0),
        ("Edit to correction, median (ms)", ours.correction_ms, theirs.correction_ms, 1, 5.0),
        ("API requests", ours.requests, theirs.requests, 0, 3.5),
    ] {
        let ratio = theirs / ours;
        let figures = [format!("{ours:.decimals$}"), format!("{theirs:.decimals$}"), format!("{ratio:.1}")];
        table.row(name, &figures, Goal::Target(format!("at least {target}"), ratio >= target));
    }
    let alone = |figure: String| [figure, String::new(), String::new()];
    let slowdown = ours.seconds / floor;
    let name = format!("Time as a multiple of a bare apply loop's {floor:.1} s");
    table.row(&name, &alone(format!("{slowdown:.1}")), Goal::Aim("at most 2.5".into(), slowdown <= 2.5));
    for (name, requests) in [
        (format!("Requests in {idle_seconds} idle seconds"), idle_requests),
        ("Writes after a restart".into(), restart_writes),
    ] {
        table.row(&name, &alone(requests.to_string()), Goal::Target("none".into(), requests == 0));
    }
    Ok(table)
}

/// Also returns its requests while idle, renewals of watches aside, and its writes after a restart.
fn operator(binary: &Path, count: usize, idle: Duration) -> Result<(Figures, usize, usize)> {
    eprintln!("Measuring the operator on {count} configs");
    let (cluster, apps) = workload::prepare(count);
    let operator = workload::start_operator(&cluster, binary);
    let figures = measure(&cluster, &apps, &[operator.pid()], || workload::converge(&cluster, &apps))?;

    sleep(Duration::from_secs(3));
    let mark = cluster.audit_mark();
    sleep(idle);
    let idle_requests = cluster.audit(mark).iter().filter(|event| event.verb != "watch").count();

    operator.kill();
    let mark = cluster.audit_mark();
    operator.restart();
    sleep(idle / 2);
    usage::wait_idle(operator.pid())?;
    Ok((figures, idle_requests, cluster.audit(mark).iter().filter(|event| event.is_write()).count()))
}

fn argo(count: usize) -> Result<Figures> {
    eprintln!("Measuring Argo CD on {count} applications");
    let (cluster, apps) = workload::prepare(count);
    let argo = Argo::start(&cluster, &apps)?;
    measure(&cluster, &apps, &argo.pids(), || argo.converge(&apps))
}

fn measure(
    cluster: &Cluster,
    apps: &[App],
    pids: &[u32],
    converge: impl FnOnce() -> Result<Duration>,
) -> Result<Figures> {
    let total = |read: fn(u32) -> Result<f64>| pids.iter().copied().map(read).sum::<Result<f64>>();
    let mark = cluster.audit_mark();
    let seconds = converge()?.as_secs_f64();
    sleep(AFTERMATH);
    let (cpu_seconds, requests) = (total(usage::cpu_seconds)?, (cluster.audit_mark() - mark) as f64);
    let correction_ms =
        measure::corrections(cluster, apps.iter().take(20), Duration::from_millis(300))?.percentile_ms(50);
    Ok(Figures { seconds, cpu_seconds, peak_mib: total(usage::peak_mib)?, correction_ms, requests })
}
