//! `audit -A` beside what people do without it: `helm get manifest | kubectl diff -f -` for each release.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::{Cluster, TempFolder, items, text, tool};

use super::report::{Goal, Table};
use super::workload::{self, App};

/// One release in this many has a hand edit.
const EDIT_EVERY: usize = 10;

struct Figures {
    seconds: f64,
    requests: usize,
    /// The releases that differ, as `namespace/name`.
    found: BTreeSet<String>,
}

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    eprintln!("Installing {count} Helm releases");
    let (cluster, releases) = workload::prepare(count);
    let (first, second) = releases.split_at(count.div_ceil(2));
    let mut edited = install(&cluster, first);
    let (with_half, _) = audit(&cluster, binary, first.len())?;
    edited.extend(install(&cluster, second));
    let (ours, peak_mib) = audit(&cluster, binary, count)?;
    eprintln!("Measuring helm and kubectl");
    let theirs = shell_loop(&cluster, &releases)?;
    ensure!(ours.found == edited, "audit found {:?}, and not {edited:?}", ours.found);
    ensure!(theirs.found == edited, "the loop found {:?}, and not {edited:?}", theirs.found);

    let title = format!("An audit of {count} Helm releases of ten objects");
    let mut table = Table::new(title, &["desiredconfig", "helm and kubectl", "Ratio"]);
    let beside = |ours: f64, theirs: f64, decimals: usize| {
        [format!("{ours:.decimals$}"), format!("{theirs:.decimals$}"), format!("{:.1}", theirs / ours)]
    };
    let alone = |figure: String| [figure, String::new(), String::new()];
    let is_fast = theirs.seconds >= 20.0 * ours.seconds;
    table.row("Time (s)", &beside(ours.seconds, theirs.seconds, 1), Goal::target("at least 20", is_fast));
    let memory = alone(format!("{peak_mib:.0}"));
    table.row("Peak memory (MiB)", &memory, Goal::target("less than 100", peak_mib < 100.0));
    table.row("API requests", &beside(ours.requests as f64, theirs.requests as f64, 0), Goal::None);
    // The allowance covers a dry run for each new edit, and further pages of the lists.
    let allowed = second.len() / 2 + 10;
    let added = ours.requests.saturating_sub(with_half.requests);
    let name = format!("Requests added by the last {} objects", second.len() * 10);
    table.row(&name, &alone(added.to_string()), Goal::target(format!("at most {allowed}"), added <= allowed));
    Ok(table)
}

/// Installs the releases, edits some of them by hand, and returns the names of those.
fn install(cluster: &Cluster, releases: &[App]) -> BTreeSet<String> {
    workload::in_parallel(releases.len(), |index| {
        let App { name, namespace, .. } = &releases[index];
        let chart = TempFolder::new("chart");
        let worker = App { name: format!("{name}-worker"), namespace: namespace.clone(), ..releases[index] };
        let manifests = [releases[index].manifests(), worker.manifests()].concat();
        chart.write("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
        chart.write(
            "templates/all.yaml",
            manifests.iter().map(|manifest| format!("---\n{manifest:#}\n")).collect::<String>(),
        );
        let mut helm = cluster.command(tool("helm"));
        testbed::run(helm.args(["install", name, "-n", namespace]).arg(chart.path()), "").success();
    });
    let edit = |App { name, namespace, .. }: &App| {
        let path = format!("/api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=kubectl-edit");
        cluster.merge(&path, &json!({"data": {"level": "debug"}})).success();
        format!("{namespace}/{name}")
    };
    releases.iter().step_by(EDIT_EVERY).map(edit).collect()
}

/// Returns a command that runs as the user whose requests the server logs.
fn audited_command(cluster: &Cluster, program: &Path) -> Command {
    let mut command = cluster.command(program);
    command.env("KUBECONFIG", cluster.operator_kubeconfig());
    command
}

fn measure(cluster: &Cluster, work: impl FnOnce() -> Result<BTreeSet<String>>) -> Result<Figures> {
    let mark = cluster.audit_mark();
    let start = Instant::now();
    let found = work()?;
    let seconds = start.elapsed().as_secs_f64();
    // The server logs a request after it has answered.
    sleep(Duration::from_secs(1));
    Ok(Figures { seconds, requests: cluster.audit_mark() - mark, found })
}

/// Runs `audit -A`, and returns its figures and its peak memory in MiB.
fn audit(cluster: &Cluster, binary: &Path, releases: usize) -> Result<(Figures, f64)> {
    let mut peak_kib = 0.0;
    let figures = measure(cluster, || {
        let mut time = audited_command(cluster, Path::new("time"));
        let output = testbed::run(time.args(["-f", "%M"]).arg(binary).args(["audit", "-A", "-o", "json"]), "");
        ensure!(output.code == 1, "audit exited with {}: {}", output.code, output.stderr);
        peak_kib = output.stderr.lines().last().unwrap_or_default().parse().context("`time` is not GNU's")?;
        let report = output.json();
        let objects = items(&report["objects"]);
        ensure!(objects.len() == releases * 10, "audit checked {} objects", objects.len());
        Ok(objects
            .iter()
            .filter(|object| object["sync"] != "InSync")
            .map(|object| text(&object["release"]).to_owned())
            .collect())
    })?;
    Ok((figures, peak_kib / 1024.0))
}

fn shell_loop(cluster: &Cluster, releases: &[App]) -> Result<Figures> {
    const PIPELINE: &str = r#""$1" get manifest "$3" -n "$4" | "$2" diff -n "$4" -f -"#;
    measure(cluster, || {
        let mut found = BTreeSet::new();
        for App { name, namespace, .. } in releases {
            let mut shell = audited_command(cluster, Path::new("sh"));
            shell.args(["-c", PIPELINE, "sh"]).args([tool("helm"), tool("kubectl")]).args([name, namespace]);
            let output = testbed::run(&mut shell, "");
            ensure!(matches!(output.code, 0 | 1), "kubectl diff failed: {}", output.stderr);
            if output.stdout.contains("level: debug") {
                found.insert(format!("{namespace}/{name}"));
            }
        }
        Ok(found)
    })
}
