//! The benchmark: each scenario runs on fresh control planes and prints one Markdown table.

mod argo;
mod audit;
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
mod tenants;
mod ui;
mod unrelated;
mod usage;
mod workload;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, builder::RangedU64ValueParser};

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
    /// Other clusters in `fleet`
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = size().range(2..))]
    clusters: usize,
    /// Applications of five objects in each of those clusters
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = size())]
    applications: usize,
    /// How long `compare` and `fleet` count requests while idle; `compare` counts writes after a restart for half as long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = size())]
    idle: usize,
    #[arg(long, hide = true)]
    isolated: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// The operator, a tuned Argo CD and a bare apply loop on the same work
    Compare,
    /// The operator and Argo CD following one Git repository
    Git,
    /// The operator and Argo CD managing many other clusters
    Fleet,
    /// Time, memory and corrections with ten times as many configs
    Scale,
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
    /// `audit -A` beside a loop of `helm get manifest | kubectl diff`
    Audit,
    /// The web view with ten times as many configs, a very large config and a wide rollout
    Ui,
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
    let with_argo =
        scenarios.iter().any(|scenario| matches!(scenario, Scenario::Compare | Scenario::Git | Scenario::Fleet));
    let argo_programs = if with_argo { argo::PROGRAMS.as_slice() } else { &[] };
    for program in ["etcd", "kube-apiserver", "kubectl"].iter().chain(argo_programs) {
        testbed::try_tool(program).map_err(anyhow::Error::msg)?;
    }
    if with_argo && !args.isolated {
        let mut extra_args = vec![OsStr::new("--isolated")];
        if args.binary.is_none() {
            // Cargo may need the network, so the new process is given the binary that was just built.
            extra_args.extend([OsStr::new("--binary"), binary.as_os_str()]);
        }
        return Err(isolation::restart_with(&extra_args));
    }

    println!("{}\n", usage::machine()?);
    let mut missed = Vec::new();
    for scenario in scenarios {
        let table = match scenario {
            Scenario::Compare => compare::run(&binary, args.configs, args.idle as u64),
            Scenario::Git => git::run(&binary, args.configs),
            Scenario::Fleet => {
                let idle = Duration::from_secs(args.idle as u64);
                fleet::run(&binary, fleet::Size { clusters: args.clusters, applications: args.applications, idle })
            }
            Scenario::Scale => scale::run(&binary, args.configs),
            Scenario::Unrelated => unrelated::run(&binary, args.background, args.unrelated),
            Scenario::Churn => churn::run(&binary, args.background),
            Scenario::Neighbours => neighbours::run(&binary, args.background, args.large),
            Scenario::Flood => neighbours::flood(&binary, args.background, args.configs),
            Scenario::Ready => ready::run(&binary, args.configs),
            Scenario::Tenants => tenants::run(&binary),
            Scenario::Large => large::run(&binary),
            Scenario::Audit => audit::run(&binary, args.releases),
            Scenario::Ui => ui::run(&binary, args.configs * 10, args.large),
        }?;
        println!("{table}");
        missed.extend(table.missed);
    }
    ensure!(missed.is_empty(), "targets missed: {}", missed.join("; "));
    Ok(())
}
