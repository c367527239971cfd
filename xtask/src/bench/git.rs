//! The operator with its renderer, and Argo CD, following the same branch. One commit changes every application.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Operator, Process, Remotes, eventually, items};

use super::argo::Argo;
use super::report::{Goal, Table};
use super::workload::{self, App, CONFIGS, REPOSITORY};
use super::{measure, usage};

struct Figures {
    first_seconds: f64,
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    fetches: f64,
}

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    let ours = operator(binary, count)?;
    let theirs = argo(count)?;
    let title = format!("{count} applications in one Git repository");
    let mut table = Table::new(title, &["Argo CD", "desiredconfig", "Ratio"]);
    let mut row = |name, figure: fn(&Figures) -> f64, decimals: usize, goal: fn(f64, f64) -> Goal| {
        let (theirs, ours) = (figure(&theirs), figure(&ours));
        let figures = [format!("{theirs:.decimals$}"), format!("{ours:.decimals$}"), format!("{:.1}", theirs / ours)];
        table.row(name, &figures, goal(theirs, ours));
    };
    let five_times = |theirs, ours| Goal::target("at least 5", theirs >= 5.0 * ours);
    row("Time until all are first in sync (s)", |figures| figures.first_seconds, 1, |_, _| Goal::None);
    row("Time from a commit until all are in sync (s)", |figures| figures.seconds, 1, five_times);
    row("CPU time for that commit (s)", |figures| figures.cpu_seconds, 1, |_, _| Goal::None);
    row("Fetches for that commit", |figures| figures.fetches, 0, |_, ours| Goal::target("one", ours == 1.0));
    row("Peak memory (MiB)", |figures| figures.peak_mib, 0, five_times);
    Ok(table)
}

/// A cluster, and a served repository with the applications' first commit.
struct Fixture {
    cluster: Cluster,
    apps: Vec<App>,
    remotes: Remotes,
    url: String,
}

impl Fixture {
    fn new(count: usize) -> Self {
        let (cluster, apps) = workload::prepare(count);
        let remotes = Remotes::start();
        workload::commit(&remotes, &apps, "info");
        Self { cluster, apps, url: format!("{}/{REPOSITORY}.git", remotes.url), remotes }
    }

    /// Pushes a commit and measures what it costs. `follow` returns the time until all are in sync with it.
    fn measure(&self, pids: &[u32], first: Duration, follow: impl FnOnce(&str) -> Result<Duration>) -> Result<Figures> {
        let total = |read: fn(u32) -> Result<f64>| pids.iter().copied().map(read).sum::<Result<f64>>();
        std::thread::sleep(Duration::from_secs(10));
        let fetches_before = self.remotes.fetch_count(REPOSITORY);
        let cpu_before = total(usage::cpu_seconds)?;
        let took = follow(&workload::commit(&self.remotes, &self.apps, "debug"))?;
        let figures = Figures {
            first_seconds: first.as_secs_f64(),
            seconds: took.as_secs_f64(),
            cpu_seconds: total(usage::cpu_seconds)? - cpu_before,
            peak_mib: total(usage::peak_mib)?,
            fetches: (self.remotes.fetch_count(REPOSITORY) - fetches_before) as f64,
        };
        let live = self.cluster.get("/api/v1/configmaps?labelSelector=app").success();
        let changed = items(&live["items"]).iter().filter(|object| object["data"]["level"] == "debug").count();
        ensure!(changed == self.apps.len(), "the commit has reached only {changed} applications");
        Ok(figures)
    }
}

fn operator(binary: &Path, count: usize) -> Result<Figures> {
    eprintln!("Measuring the operator on a repository of {count} applications");
    let fixture = Fixture::new(count);
    let Fixture { cluster, apps, url, .. } = &fixture;
    let socket = cluster.dir().join("renderer.sock");
    let mut command = cluster.command(binary);
    command.args(["renderer", "--socket"]).arg(&socket).env_remove("KUBECONFIG").env("TMPDIR", cluster.dir());
    let renderer = Process::spawn(&mut command, cluster.dir().join("renderer.log"));
    eventually("the renderer listens", || socket.exists());
    let flags = ["--renderer-socket", &socket.to_string_lossy(), "--allow-source", url];
    let operator = Operator::builder(cluster, binary).trust_all().flags(&flags).start();

    let declare = |index: usize| {
        let App { name, namespace, .. } = &apps[index];
        let source = json!({"git": {"url": url, "branch": "main"}, "path": name, "interval": "1s"});
        workload::apply(cluster, &workload::config(namespace, name, json!({"resourcesFrom": [source]})));
    };
    let first =
        measure::time_until_all(cluster, CONFIGS, count, workload::in_sync, || workload::in_parallel(count, declare))?;
    fixture.measure(&[operator.pid(), renderer.pid()], first, |commit| {
        let has_commit =
            |config: &Value| testbed::text(&config["status"]["observedSources"][0]["revision"]).contains(commit);
        measure::time_until_all(
            cluster,
            CONFIGS,
            count,
            |config| has_commit(config) && workload::in_sync(config),
            || (),
        )
    })
}

fn argo(count: usize) -> Result<Figures> {
    eprintln!("Measuring Argo CD on a repository of {count} applications");
    let fixture = Fixture::new(count);
    let argo = Argo::start(&fixture.cluster, &fixture.url, "main")?;
    fixture.measure(&argo.pids(), argo.converge(&fixture.apps)?, |commit| argo.follow(&fixture.apps, commit))
}
