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

/// Commits a folder for each application, with this value in its ConfigMap, and returns the commit.
pub type Committer = fn(&Remotes, &[App], &str) -> String;

pub struct Figures {
    pub first: Cost,
    pub commit: Cost,
    peak_mib: f64,
    fetches: f64,
}

/// What it has cost to bring all applications in sync.
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_with_children_mib: f64,
}

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    let ours = operator(binary, count, workload::commit)?;
    let theirs = argo(count, workload::commit)?;
    let title = format!("{count} applications in one Git repository");
    let mut table = Table::new(title, &["Argo CD", "desiredconfig", "Ratio"]);
    let mut row = |name, figure: fn(&Figures) -> f64, decimals: usize, goal: fn(f64, f64) -> Goal| {
        let (theirs, ours) = (figure(&theirs), figure(&ours));
        table.compare(name, theirs, ours, decimals, goal(theirs, ours));
    };
    let five_times = |theirs: f64, ours: f64| Goal::at_least(5.0, theirs / ours);
    row("Time until all are first in sync (s)", |figures| figures.first.seconds, 1, |_, _| Goal::None);
    row("Time from a commit until all are in sync (s)", |figures| figures.commit.seconds, 1, five_times);
    row("CPU time for that commit (s)", |figures| figures.commit.cpu_seconds, 1, |_, _| Goal::None);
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
    commit: Committer,
}

impl Fixture {
    fn new(count: usize, commit: Committer) -> Self {
        let (cluster, apps) = workload::prepare(count);
        let remotes = Remotes::start();
        commit(&remotes, &apps, "info");
        Self { cluster, apps, url: format!("{}/{REPOSITORY}.git", remotes.url), remotes, commit }
    }

    /// Measures the first sync, and then a commit. Each function returns the time until all are in sync.
    fn measure(
        &self,
        pids: &[u32],
        declare: impl FnOnce() -> Result<Duration>,
        follow: impl FnOnce(&str) -> Result<Duration>,
    ) -> Result<Figures> {
        let first = self.cost(pids, declare)?;
        let fetches_before = self.remotes.fetch_count(REPOSITORY);
        let commit = self.cost(pids, || follow(&(self.commit)(&self.remotes, &self.apps, "debug")))?;
        let fetches = (self.remotes.fetch_count(REPOSITORY) - fetches_before) as f64;

        let live = self.cluster.get("/api/v1/configmaps?labelSelector=app").success();
        let changed = items(&live["items"]).iter().filter(|object| object["data"]["level"] == "debug").count();
        ensure!(changed == self.apps.len(), "the commit has reached only {changed} applications");
        Ok(Figures { first, commit, peak_mib: usage::total(pids, usage::peak_mib)?, fetches })
    }

    fn cost(&self, pids: &[u32], sync: impl FnOnce() -> Result<Duration>) -> Result<Cost> {
        let cpu_before = usage::total(pids, usage::cpu_seconds)?;
        let (took, peak_with_children_mib) = usage::peak_with_children_mib(pids, sync);
        let seconds = took?.as_secs_f64();
        measure::wait_for_trailing_requests(&self.cluster)?;
        Ok(Cost { seconds, cpu_seconds: usage::total(pids, usage::cpu_seconds)? - cpu_before, peak_with_children_mib })
    }
}

pub fn operator(binary: &Path, count: usize, commit: Committer) -> Result<Figures> {
    eprintln!("Measuring the operator on a repository of {count} applications");
    let fixture = Fixture::new(count, commit);
    let Fixture { cluster, apps, url, .. } = &fixture;
    let socket = cluster.dir().join("renderer.sock");
    let mut command = cluster.command(binary);
    command.args(["renderer", "--socket"]).arg(&socket).env_remove("KUBECONFIG").env("TMPDIR", cluster.dir());
    command.env("PATH", workload::path_with_helm()?);
    let renderer = Process::spawn(&mut command, cluster.dir().join("renderer.log"));
    eventually("the renderer listens", || socket.exists());
    let flags = ["--renderer-socket", &socket.to_string_lossy(), "--allow-source", url];
    let operator = Operator::builder(cluster, binary).trust_all().flags(&flags).start();

    let declare_one = |index: usize| {
        let App { name, namespace, .. } = &apps[index];
        let source = json!({"git": {"url": url, "branch": "main"}, "path": name, "interval": "1s"});
        workload::apply(cluster, &workload::config(namespace, name, json!({"resourcesFrom": [source]})));
    };
    let declare = || {
        measure::time_until_all(cluster, CONFIGS, count, workload::in_sync, || {
            workload::in_parallel(count, declare_one)
        })
    };
    fixture.measure(&[operator.pid(), renderer.pid()], declare, |commit| {
        let is_done = |config: &Value| {
            testbed::text(&config["status"]["observedSources"][0]["revision"]).contains(commit)
                && workload::in_sync(config)
        };
        measure::time_until_all(cluster, CONFIGS, count, is_done, || ())
    })
}

pub fn argo(count: usize, commit: Committer) -> Result<Figures> {
    eprintln!("Measuring Argo CD on a repository of {count} applications");
    let fixture = Fixture::new(count, commit);
    let argo = Argo::start(&fixture.cluster, &fixture.url, "main")?;
    fixture.measure(&argo.pids(), || argo.converge(&fixture.apps), |commit| argo.follow(&fixture.apps, commit))
}
