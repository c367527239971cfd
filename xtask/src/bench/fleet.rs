//! The operator beside a tuned Argo CD, each with a cluster of its own from which it manages many others.

use std::path::Path;
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use testbed::{Cluster, Operator, Remotes};

use super::argo::Argo;
use super::report::{Goal, Table};
use super::workload::{self, App, CONFIGS, REPOSITORY, apply, in_parallel};
use super::{measure, usage};

/// The namespace of all configs and kubeconfigs.
const NAMESPACE: &str = "fleet";
const CORRECTIONS: usize = 20;

#[derive(Clone, Copy)]
pub struct Size {
    pub clusters: usize,
    pub applications: usize,
    pub idle: Duration,
}

/// One application in one of the other clusters.
struct Deployed<'a> {
    /// The name of the config or the Application.
    name: String,
    cluster_name: String,
    cluster: &'a Cluster,
    app: &'a App,
}

enum Tool {
    Operator(Operator),
    Argo(Box<Argo>),
}

struct Figures {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    further_cluster_mib: f64,
    idle_requests: usize,
    /// The slowest correction beside a hanging cluster, or why one was not timed.
    correction_ms: Result<f64>,
}

pub fn run(binary: &Path, size: Size) -> Result<Table> {
    eprintln!("Measuring the operator on {} clusters", size.clusters);
    let ours = measure(size, |_| {
        |home: &Cluster| {
            home.namespace(NAMESPACE);
            Ok(Tool::Operator(workload::start_operator(home, binary)))
        }
    })?;
    eprintln!("Measuring Argo CD on {} clusters", size.clusters);
    let remotes = Remotes::start();
    let url = &format!("file://{}/{REPOSITORY}.git", remotes.root().display());
    let theirs = measure(size, |apps| {
        let commit = workload::commit(&remotes, apps, "info");
        move |home: &Cluster| Ok(Tool::Argo(Argo::start(home, url, &commit)?.into()))
    })?;

    let title = format!("{} clusters with {} applications each", size.clusters, size.applications);
    let mut table = Table::new(title, &["Argo CD", "desiredconfig", "Ratio"]);
    let mut row = |name, figure: fn(&Figures) -> f64, goal: fn(f64, f64) -> Goal| {
        let (theirs, ours) = (figure(&theirs), figure(&ours));
        table.compare(name, theirs, ours, 1, goal(theirs, ours));
    };
    row("Time until all are in sync (s)", |of| of.seconds, |theirs, ours| Goal::at_least(5.0, theirs / ours));
    row("CPU time (s)", |of| of.cpu_seconds, |_, _| Goal::None);
    row("Peak memory (MiB)", |of| of.peak_mib, |theirs, ours| Goal::at_least(10.0, theirs / ours));
    row("Memory for a further idle cluster (MiB)", |of| of.further_cluster_mib, |_, ours| Goal::at_most(3.0, ours));
    let requests = [theirs.idle_requests.to_string(), ours.idle_requests.to_string(), String::new()];
    let name = format!("Requests in {} idle seconds", size.idle.as_secs());
    table.row(&name, &requests, Goal::target("none", ours.idle_requests == 0));
    let shown = |time: &Result<f64>| time.as_ref().map_or_else(ToString::to_string, |time| format!("{time:.0}"));
    table.row(
        "Slowest correction while another cluster hangs (ms)",
        &[shown(&theirs.correction_ms), shown(&ours.correction_ms), String::new()],
        Goal::at_most(1000.0, ours.correction_ms.unwrap_or(f64::INFINITY)),
    );
    Ok(table)
}

/// `prepare` is given all the applications, and returns the function that starts the tool on a cluster.
fn measure<S: Fn(&Cluster) -> Result<Tool>>(size: Size, prepare: impl FnOnce(&[App]) -> S) -> Result<Figures> {
    // Each cluster has the same applications: one to be idle with, those that are timed, and as many for when it hangs.
    let (clusters, apps): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        // An API server spends most of its start waiting.
        let start = |_| scope.spawn(move || workload::prepare(1 + 2 * size.applications));
        let starting: Vec<_> = (0..size.clusters).map(start).collect();
        starting.into_iter().map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).unzip()
    });
    let apps = &apps[0];
    let start = prepare(apps);
    let (first, timed, late) = (&apps[..1], &apps[1..=size.applications], &apps[1 + size.applications..]);
    let further_cluster_mib = memory_for_a_cluster(&start, &clusters, first)?;

    let home = Cluster::builder().etcd_flag("--quota-backend-bytes=8589934592").start();
    let tool = start(&home)?;
    tool.register(&clusters);
    let deployed = spread(&clusters, timed);
    let seconds = tool.converge(&deployed)?.as_secs_f64();
    measure::wait_for_trailing_requests(&home)?;
    let (cpu_seconds, peak_mib) = (tool.total(usage::cpu_seconds)?, tool.total(usage::peak_mib)?);

    let marks: Vec<_> = clusters.iter().chain([&home]).map(|cluster| (cluster, cluster.audit_mark())).collect();
    sleep(size.idle);
    let requests = marks.into_iter().flat_map(|(cluster, mark)| cluster.audit(mark));
    let idle_requests = requests.filter(|event| event.verb != "watch").count();

    clusters[0].signal_apiserver("STOP");
    tool.declare(&spread(&clusters[..1], late));
    let healthy = deployed.iter().filter(|one| one.cluster.port() != clusters[0].port());
    // No object is edited twice, because repeated corrections of one are slowed down on purpose.
    let correction_ms = healthy.take(CORRECTIONS).try_fold(0.0, |slowest: f64, one| {
        sleep(Duration::from_secs(1));
        Ok(slowest.max(measure::correction(one.cluster, one.app)?.as_secs_f64() * 1000.0))
    });
    Ok(Figures { seconds, cpu_seconds, peak_mib, further_cluster_mib, idle_requests, correction_ms })
}

/// Uses a process of its own, in which no earlier work has left free memory that would hide the growth.
fn memory_for_a_cluster(start: impl Fn(&Cluster) -> Result<Tool>, clusters: &[Cluster], apps: &[App]) -> Result<f64> {
    let home = Cluster::start();
    let tool = start(&home)?;
    tool.register(clusters);
    let deployed = spread(clusters, apps);
    let resident_with = |count| {
        tool.converge(&deployed[..count])?;
        measure::wait_for_trailing_requests(&home)?;
        tool.total(usage::resident_mib)
    };
    let with_one = resident_with(1)?;
    Ok((resident_with(clusters.len())? - with_one) / (clusters.len() - 1) as f64)
}

fn cluster_name(number: usize) -> String {
    format!("edge-{number}")
}

/// Returns each application in each cluster. Neighbours in the result are in different clusters.
fn spread<'a>(clusters: &'a [Cluster], apps: &'a [App]) -> Vec<Deployed<'a>> {
    let in_each = |app: &'a App| {
        clusters.iter().enumerate().map(move |(number, cluster)| {
            let cluster_name = cluster_name(number);
            Deployed { name: format!("{cluster_name}-{}", app.name), cluster_name, cluster, app }
        })
    };
    apps.iter().flat_map(in_each).collect()
}

impl Tool {
    fn register(&self, clusters: &[Cluster]) {
        for (number, cluster) in clusters.iter().enumerate() {
            let name = cluster_name(number);
            match self {
                Self::Argo(argo) => argo.register(&name, cluster),
                Self::Operator(operator) => {
                    let secret = json!({
                        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": NAMESPACE},
                        "stringData": {"kubeconfig": cluster.inline_kubeconfig(json!({"token": cluster.operator_token()})).to_string()},
                    });
                    apply(operator.cluster(), &secret);
                }
            }
        }
    }

    fn declare(&self, deployed: &[Deployed]) {
        in_parallel(deployed.len(), |index| {
            let Deployed { name, cluster_name, cluster, app } = &deployed[index];
            match self {
                Self::Argo(argo) => argo.declare(name, cluster, app),
                Self::Operator(operator) => {
                    let spec = json!({"cluster": {"secretRef": {"name": cluster_name}}, "resources": app.manifests()});
                    apply(operator.cluster(), &workload::config(NAMESPACE, name, spec));
                }
            }
        });
    }

    /// Declares these, which must include all that were declared before. Returns the time until all are in sync.
    fn converge(&self, deployed: &[Deployed]) -> Result<Duration> {
        let declare = || self.declare(deployed);
        match self {
            Self::Argo(argo) => argo.time_until_synced(deployed.len(), declare),
            Self::Operator(operator) => {
                measure::time_until_all(operator.cluster(), CONFIGS, deployed.len(), workload::in_sync, declare)
            }
        }
    }

    fn total(&self, read: fn(u32) -> Result<f64>) -> Result<f64> {
        match self {
            Self::Argo(argo) => usage::total(&argo.pids(), read),
            Self::Operator(operator) => read(operator.pid()),
        }
    }
}
