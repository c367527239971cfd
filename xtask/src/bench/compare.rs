//! The operator beside a tuned Argo CD and a bare apply loop, each on a fresh cluster.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use testbed::{Cluster, Remotes, eventually_within};

use super::argo::Argo;
use super::report::{Goal, Table};
use super::workload::{self, App, Identity, REPOSITORY};
use super::{measure, usage};

const RESTART_TIMEOUT: Duration = Duration::from_secs(300);

struct Figures {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    correction_ms: f64,
    requests: f64,
}

struct OperatorFigures {
    converging: Figures,
    /// Renewals of watches do not count.
    idle_requests: usize,
    restart_writes: usize,
}

pub fn run(binary: &Path, count: usize, idle_seconds: u64) -> Result<Table> {
    // A machine's speed varies from minute to minute, and one slow loop would flatter the operator.
    let loop_before = workload::bare_loop(count)?;
    let OperatorFigures { converging: ours, idle_requests, restart_writes } =
        operator(binary, count, Duration::from_secs(idle_seconds))?;
    let bare_seconds = workload::bare_loop(count)?.min(loop_before);
    let accounts = as_service_accounts(binary, count)?;
    let theirs = argo(count)?;

    let columns = ["Argo CD", "desiredconfig", "Ratio", "As ServiceAccounts", "Ratio"];
    let mut table = Table::new(format!("{count} configs of five objects"), &columns);
    let mut row = |name, figure: fn(&Figures) -> f64, decimals: usize, target: f64| {
        let [theirs, ours, accounts] = [&theirs, &ours, &accounts].map(figure);
        let shown = |figure: f64| format!("{figure:.decimals$}");
        let ratio = |figure: f64| format!("{:.1}", theirs / figure);
        let figures = [shown(theirs), shown(ours), ratio(ours), shown(accounts), ratio(accounts)];
        table.row(name, &figures, Goal::at_least(target, theirs / ours));
    };
    row("Time until all are in sync (s)", |figures| figures.seconds, 1, 7.0);
    row("CPU time (s)", |figures| figures.cpu_seconds, 1, 35.0);
    row("Peak memory (MiB)", |figures| figures.peak_mib, 0, 13.0);
    row("Edit to correction, median (ms)", |figures| figures.correction_ms, 1, 7.0);
    row("API requests", |figures| figures.requests, 0, 4.0);
    let without_argo = |ours, accounts| [String::new(), ours, String::new(), accounts, String::new()];
    let alone = |figure| without_argo(figure, String::new());
    let [slowdown, of_accounts] = [ours.seconds, accounts.seconds].map(|seconds| seconds / bare_seconds);
    let name = format!("Time as a multiple of a bare apply loop's {bare_seconds:.1} s");
    table.row(
        &name,
        &without_argo(format!("{slowdown:.2}"), format!("{of_accounts:.2}")),
        Goal::at_most(1.8, slowdown),
    );
    for (name, requests) in [
        (format!("Requests in {idle_seconds} idle seconds"), idle_requests),
        ("Writes after a restart".into(), restart_writes),
    ] {
        table.row(&name, &alone(requests.to_string()), Goal::target("none", requests == 0));
    }
    Ok(table)
}

fn operator(binary: &Path, count: usize, idle: Duration) -> Result<OperatorFigures> {
    eprintln!("Measuring the operator on {count} configs");
    let (cluster, apps) = workload::prepare(count);
    let operator = workload::start_operator(&cluster, binary);
    let converging = measure(&cluster, &apps, &[operator.pid()], || workload::converge(&cluster, &apps))?;

    measure::wait_for_trailing_requests(&cluster)?;
    let mark = cluster.audit_mark();
    sleep(idle);
    let idle_requests = cluster.audit(mark).iter().filter(|event| event.verb != "watch").count();

    operator.kill();
    let mark = cluster.audit_mark();
    operator.restart();
    let passes = || operator.metric("desiredconfig_reconciles_total", &[]).unwrap_or_default();
    eventually_within(RESTART_TIMEOUT, "each config has had a pass", || {
        sleep(Duration::from_millis(500));
        passes() >= count as f64
    });
    measure::wait_for_trailing_requests(&cluster)?;
    let restart_writes = cluster.audit(mark).iter().filter(|event| event.is_write()).count();
    Ok(OperatorFigures { converging, idle_requests, restart_writes })
}

fn as_service_accounts(binary: &Path, count: usize) -> Result<Figures> {
    eprintln!("Measuring the operator on {count} configs that act as ServiceAccounts");
    let (cluster, apps) = workload::prepare_as(Identity::ServiceAccount, count);
    let operator = workload::start_operator(&cluster, binary);
    measure(&cluster, &apps, &[operator.pid()], || workload::converge(&cluster, &apps))
}

fn argo(count: usize) -> Result<Figures> {
    eprintln!("Measuring Argo CD on {count} applications");
    let (cluster, apps) = workload::prepare(count);
    let remotes = Remotes::start();
    let commit = workload::commit(&remotes, &apps, "info");
    let argo = Argo::start(&cluster, &format!("file://{}/{REPOSITORY}.git", remotes.root().display()), &commit)?;
    measure(&cluster, &apps, &argo.pids(), || argo.converge(&apps))
}

fn measure(
    cluster: &Cluster,
    apps: &[App],
    pids: &[u32],
    converge: impl FnOnce() -> Result<Duration>,
) -> Result<Figures> {
    let mark = cluster.audit_mark();
    let seconds = converge()?.as_secs_f64();
    measure::wait_for_trailing_requests(cluster)?;
    let cpu_seconds = usage::total(pids, usage::cpu_seconds)?;
    let requests = (cluster.audit_mark() - mark) as f64;
    let correction_ms =
        measure::corrections(cluster, apps.iter().take(20), Duration::from_millis(300))?.percentile_ms(50);
    Ok(Figures { seconds, cpu_seconds, peak_mib: usage::total(pids, usage::peak_mib)?, correction_ms, requests })
}
