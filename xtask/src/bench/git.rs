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
    let (ours, theirs) = (operator(binary, count)?, argo(count)?);
    let title = format!("{count} applications in one Git repository");
    let mut table = Table::new(title, &["Argo CD", "desiredconfig", "Ratio"]);
    let mut row = |name, figure: fn(&Figures) -> f64, decimals: usize, goal: fn(f64, f64) -> Goal| {
        let (theirs, ours) = (figure(&theirs), figure(&ours));
        let figures = [format!("{theirs:.decimals$}"), format!("{ours:.decimals$}"), format!("{:.1}", theirs / ours)];
        table.row(name, &figures, goal(theirs, ours));
    };
    let five_times = |theirs, ours| Goal::Target("at least 5".into(), theirs >= 5.0 * ours);
    row("Time until all are first in sync (s)", |it| it.first_seconds, 1, |_, _| Goal::None);
    row("Time from a commit until all are in sync (s)", |it| it.seconds, 1, five_times);
    row("CPU time for that commit (s)", |it| it.cpu_seconds, 1, |_, _| Goal::None);
    row("Fetches for that commit", |it| it.fetches, 0, |_, ours| Goal::Target("one".into(), ours == 1.0));
    row("Peak memory (MiB)", |it| it.peak_mib, 0, five_times);
    Ok(table)
}

/// A cluster, and a served repository with the applications' first commit.
struct Stage {
    cluster: Cluster,
    apps: Vec<App>,
    remotes: Remotes,
    url: String,
}

impl Stage {
    fn new(count: usize) -> Self {
        let ((cluster, apps), remotes) = (workload::prepare(count), Remotes::start());
        workload::commit(&remotes, &apps, "info");
        Self { cluster, apps, url: format!("{}/{REPOSITORY}.git", remotes.url), remotes }
    }

    /// `follow` gives the time until all are in sync with a commit.
    fn measure(&self, pids: &[u32], first: Duration, follow: impl FnOnce(&str) -> Result<Duration>) -> Result<Figures> {
        let total = |read: fn(u32) -> Result<f64>| pids.iter().copied().map(read).sum::<Result<f64>>();
        std::thread::sleep(Duration::from_secs(10));
        let (fetches, cpu_seconds) = (self.remotes.fetches(REPOSITORY), total(usage::cpu_seconds)?);
        let took = follow(&workload::commit(&self.remotes, &self.apps, "debug"))?;
        let figures = Figures {
            first_seconds: first.as_secs_f64(),
            seconds: took.as_secs_f64(),
            cpu_seconds: total(usage::cpu_seconds)? - cpu_seconds,
            peak_mib: total(usage::peak_mib)?,
            fetches: (self.remotes.fetches(REPOSITORY) - fetches) as f64,
        };
        let live = self.cluster.get("/api/v1/configmaps?labelSelector=app").success();
        let changed = items(&live["items"]).iter().filter(|it| it["data"]["level"] == "debug").count();
        ensure!(changed == self.apps.len(), "the commit has reached only {changed} applications");
        Ok(figures)
    }
}

fn operator(binary: &Path, count: usize) -> Result<Figures> {
    eprintln!("Measuring the operator on a repository of {count} applications");
    let stage @ Stage { cluster, apps, url, .. } = &Stage::new(count);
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
        measure::until_all(cluster, CONFIGS, count, workload::in_sync, || workload::in_parallel(count, declare))?;
    stage.measure(&[operator.pid(), renderer.pid()], first, |commit| {
        let has_it = |it: &Value| testbed::text(&it["status"]["observedSources"][0]["revision"]).contains(commit);
        measure::until_all(cluster, CONFIGS, count, |it| has_it(it) && workload::in_sync(it), || ())
    })
}

fn argo(count: usize) -> Result<Figures> {
    eprintln!("Measuring Argo CD on a repository of {count} applications");
    let stage = Stage::new(count);
    let argo = Argo::start(&stage.cluster, &stage.url, "main")?;
    stage.measure(&argo.pids(), argo.converge(&stage.apps)?, |commit| argo.follow(&stage.apps, commit))
}
