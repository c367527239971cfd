//! The benchmark: each scenario runs on fresh control planes and prints one Markdown table.

mod argo;
mod audit;
mod charts;
mod churn;
mod compare;
mod fleet;
mod git;
mod isolation;
mod large;
mod measure;
mod neighbours;
mod ready;
mod report;
mod scale;
mod sources;
mod tenants;
mod ui;
mod unrelated;
mod usage;
mod workload;

use std::env;
use std::os::unix::process::CommandExt;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, ensure};
use clap::{ValueEnum, builder::RangedU64ValueParser};

use self::report::Table;
use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// All of them if none is named
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<Scenario>,
    /// Measure this binary instead of building a release
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Configs of five objects in `compare`, `git` and `ready`, and of one in `flood`; `scale` runs this many and ten times as many
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = size())]
    configs: usize,
    /// Configs of five objects in the other scenarios
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = size())]
    background: usize,
    /// Secrets in `unrelated`, and as many pods
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = size())]
    unrelated: usize,
    /// Objects of the large config in `neighbours`
    #[arg(long, value_name = "N", default_value_t = 3000, value_parser = size())]
    large: usize,
    /// Helm releases of ten objects in `audit`
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = size())]
    releases: usize,
    /// Helm charts of five objects in `charts`
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = size())]
    charts: usize,
    /// Files of the large repository in `sources`
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = size())]
    files: usize,
    /// Other clusters in `fleet`
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = size().range(2..))]
    clusters: usize,
    /// Applications of five objects in each of those clusters
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = size())]
    applications: usize,
    /// How long `compare` and `fleet` count requests while idle
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = size())]
    idle: usize,
    /// Marks the process that `restart` has started
    #[arg(long, hide = true)]
    restarted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Scenario {
    /// The operator, a tuned Argo CD and a bare apply loop on the same work
    Compare,
    /// The operator and Argo CD following one Git repository
    Git,
    /// The operator and Argo CD installing and upgrading Helm charts
    Charts,
    /// The operator and Argo CD managing many other clusters
    Fleet,
    /// Memory beside Secrets and pods that no config lists
    Unrelated,
    /// Requests while the status of managed objects keeps changing
    Churn,
    /// Corrections beside a very large config and beside failing ones
    Neighbours,
    /// Corrections beside a namespace that floods the queue
    Flood,
    /// Configs that act as ServiceAccounts, become Ready and store a revision
    Ready,
    /// Chains of configs, long lists, refusals, a large rollout and a second operator
    Tenants,
    /// Memory for very large sources
    Large,
    /// What commits, chart indexes, hanging repositories and snapshots cost
    Sources,
    /// `audit -A` beside a loop of `helm get manifest | kubectl diff`
    Audit,
    /// The web view with ten times as many configs, a very large config and a wide rollout
    Ui,
    /// Time, memory and corrections with ten times as many configs
    Scale,
}

fn size() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

pub fn run(args: &Args) -> Result<()> {
    let scenarios = if args.scenarios.is_empty() { Scenario::value_variants() } else { &args.scenarios };
    let binary = match &args.binary {
        Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?,
        None => cargo::build_operator("release")?,
    };
    let with_argo = scenarios
        .iter()
        .any(|scenario| matches!(scenario, Scenario::Compare | Scenario::Git | Scenario::Charts | Scenario::Fleet));
    let argo_programs = if with_argo { argo::PROGRAMS.as_slice() } else { &[] };
    for program in ["etcd", "kube-apiserver", "kubectl", "helm"].iter().chain(argo_programs) {
        testbed::try_tool(program).map_err(Error::msg)?;
    }
    if !args.restarted {
        return restart(args, &binary, with_argo);
    }

    println!("{}\n", usage::machine()?);
    let mut missed = Vec::new();
    for scenario in scenarios {
        let name = format!("{scenario:?}").to_lowercase();
        let start = Instant::now();
        // A scenario that fails must not cost the others their results.
        match catch_unwind(|| run_scenario(*scenario, args, &binary)).unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(table) => {
                println!("{table}");
                missed.extend(table.missed);
            }
            Err(error) => {
                eprintln!("`{name}` failed: {error:#}");
                missed.push(format!("all of `{name}`, which failed"));
            }
        }
        eprintln!("`{name}` took {:.0?}", start.elapsed());
    }
    ensure!(missed.is_empty(), "targets missed: {}", missed.join("; "));
    Ok(())
}

/// Replaces this process with an optimized build of itself, and returns only if it cannot. The benchmark's clients share
/// the cores with what they time, and unoptimized they take a seventh of a bare apply loop's CPU time.
fn restart(args: &Args, binary: &Path, needs_isolation: bool) -> Result<()> {
    let program = if cfg!(debug_assertions) { cargo::build_xtask("quick-release")? } else { env::current_exe()? };
    let mut command = if needs_isolation { isolation::command(&program)? } else { Command::new(program) };
    command.args(env::args_os().skip(1)).arg("--restarted");
    if args.binary.is_none() {
        // Cargo may need the network, so the new process is given the binary that was just built.
        command.arg("--binary").arg(binary);
    }
    let error = command.exec();
    Err(error).with_context(|| format!("cannot start {}", command.get_program().display()))
}

fn run_scenario(scenario: Scenario, args: &Args, binary: &Path) -> Result<Table> {
    match scenario {
        Scenario::Compare => compare::run(binary, args.configs, args.idle as u64),
        Scenario::Git => git::run(binary, args.configs),
        Scenario::Charts => charts::run(binary, args.charts),
        Scenario::Fleet => {
            let idle = Duration::from_secs(args.idle as u64);
            fleet::run(binary, fleet::Size { clusters: args.clusters, applications: args.applications, idle })
        }
        Scenario::Scale => scale::run(binary, args.configs),
        Scenario::Unrelated => unrelated::run(binary, args.background, args.unrelated),
        Scenario::Churn => churn::run(binary, args.background),
        Scenario::Neighbours => neighbours::run(binary, args.background, args.large),
        Scenario::Flood => neighbours::flood(binary, args.background, args.configs),
        Scenario::Ready => ready::run(binary, args.configs),
        Scenario::Tenants => tenants::run(binary),
        Scenario::Large => large::run(binary),
        Scenario::Sources => sources::run(binary, args.files),
        Scenario::Audit => audit::run(binary, args.releases),
        Scenario::Ui => ui::run(binary, args.configs * 10, args.large),
    }
}
