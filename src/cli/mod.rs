//! The subcommands. Each is an `Args` and a `run`; any error ends in a message and exit code 2.

mod agent;
mod allocator;
mod approve;
mod arguments;
mod audit;
mod checkout;
mod confine;
mod connection;
mod control;
mod diff;
mod diff_text;
mod explain;
mod folders;
mod import;
mod input;
mod join;
mod namespace_use;
mod pack;
mod renderer;
mod revisions;
mod rights;
mod run;
mod selection;
mod shutdown;
mod status;
mod table;
mod terminal;
mod ui;

use std::{ffi::OsString, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use connection::Connection;
use desiredconfig_core::{api, manifest::yaml};
use terminal::ERROR_EXIT_CODE;

/// Applies Kubernetes manifests, corrects drift and reports true readiness.
#[derive(Parser)]
#[command(name = "desiredconfig", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator
    Run(run::Args),
    /// Find what was changed by hand in Helm releases and in what kubectl applied. Exit codes as for diff
    Audit(audit::Args),
    /// Compare manifests, configs or a checkout with the cluster. Exit code: 0 the same, 1 different, 2 an error
    Diff(diff::Args),
    /// List what live objects have beyond their manifests, and who put it there
    Explain(explain::Args),
    /// Print a DesiredConfig for these manifests, with the ConfigMaps and Secrets that it needs
    Pack(pack::Args),
    /// Print the least roles, and their bindings, with which a config can do its work
    Rights(rights::Args),
    /// Print configs for Flux's and Argo CD's objects, or move a cluster over from those tools
    Import(import::Args),
    /// Make a ServiceAccount in another cluster, and print the Secret through which configs reach it
    Join(join::Args),
    /// Show configs, or one config's objects, drift and recent corrections
    Status(status::Args),
    /// Have the operator poll a config's remote sources now, and check every object against the server
    Reconcile(control::ReconcileArgs),
    /// Let the change that waits for an approval go ahead
    Approve(approve::ApproveArgs),
    /// Stop applying and correcting for a while; drift is still reported
    Pause(control::PauseArgs),
    /// Stop comparing and writing until `resume`
    Suspend(control::Args),
    /// End a pause or a suspension, or else a rollback
    Resume(control::Args),
    /// List a config's revisions, and what each changed
    History(control::Args),
    /// Enforce an earlier revision until the manifests change or `resume` is run
    Rollback(revisions::RollbackArgs),
    /// Serve the web view: what is wrong, why, and the buttons that mend it
    Ui(ui::Args),
    /// Run on a node, and edit its static pods as the operator asks
    Agent(agent::Args),
    /// Fetch and render remote sources for the operator, from a container that has no cluster credentials
    Renderer(renderer::Args),
    /// Confine this process, and become the given program
    #[command(hide = true)]
    Confine(confine::Args),
    /// Print the CustomResourceDefinitions of configs and of sets
    Crd,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command line, and returns the exit code.
pub fn main() -> ExitCode {
    match run_command_line() {
        Ok(exit_code) => exit_code,
        Err(error) => {
            terminal::error(&error);
            ExitCode::from(ERROR_EXIT_CODE)
        }
    }
}

fn run_command_line() -> anyhow::Result<ExitCode> {
    let cli = parse_command_line(std::env::args_os().collect());
    if matches!(cli.command, Command::Run(_) | Command::Renderer(_)) {
        allocator::limit_arenas();
    }
    let runtime = build_runtime()?;
    let result = runtime.block_on(dispatch(cli));
    // Dropping the runtime would wait for blocking work, such as a name lookup that hangs.
    runtime.shutdown_background();
    result
}

async fn dispatch(cli: Cli) -> anyhow::Result<ExitCode> {
    let Cli { command, connection } = cli;
    match command {
        Command::Run(args) => run::run(args, &connection).await,
        Command::Audit(args) => audit::run(args, &connection).await,
        Command::Diff(args) => diff::run(args, &connection).await,
        Command::Explain(args) => explain::run(args, &connection).await,
        Command::Pack(args) => pack::run(args).await,
        Command::Import(args) => import::run(args, &connection).await,
        Command::Rights(args) => rights::run(args, &connection).await,
        Command::Join(args) => join::run(args, &connection).await,
        Command::Status(args) => status::run(args, &connection).await,
        Command::Reconcile(args) => control::reconcile(args, &connection).await,
        Command::Approve(args) => approve::run(args, &connection).await,
        Command::Pause(args) => control::pause(args, &connection).await,
        Command::Suspend(args) => control::suspend(args, &connection).await,
        Command::Resume(args) => control::resume(args, &connection).await,
        Command::History(args) => revisions::history(args, &connection).await,
        Command::Rollback(args) => revisions::rollback(args, &connection).await,
        Command::Ui(args) => ui::run(args, &connection).await,
        Command::Agent(args) => agent::run(args, &connection).await,
        Command::Renderer(args) => renderer::run(args).await,
        Command::Confine(args) => confine::run(args),
        Command::Crd => print_and_succeed(&api::crds()?.map(|crd| yaml::to_string(&crd)).join("---\n")),
        Command::Completions { shell } => {
            // The script goes into a buffer first, because the generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "desiredconfig", &mut script);
            print_and_succeed(&String::from_utf8_lossy(&script))
        }
    }
}

fn print_and_succeed(text: &str) -> anyhow::Result<ExitCode> {
    terminal::print(text)?;
    Ok(ExitCode::SUCCESS)
}

/// Exits the process on `--help` and on wrong usage. Under the name `kubectl-desiredconfig`, help shows what the user typed.
fn parse_command_line(arguments: Vec<OsString>) -> Cli {
    let mut command = Cli::command();
    let program_name = arguments.first().and_then(|path| Path::new(path).file_stem());
    if program_name.is_some_and(|name| name == "kubectl-desiredconfig") {
        command = command.bin_name("kubectl desiredconfig");
    }
    Cli::from_arg_matches(&command.get_matches_from(arguments)).unwrap_or_else(|error| error.exit())
}

/// The work waits on the API server, so more workers would only cost memory on a large node.
fn build_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    tokio::runtime::Builder::new_multi_thread().worker_threads(cores.clamp(2, 4)).enable_all().build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
