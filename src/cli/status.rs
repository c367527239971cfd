//! `desiredconfig status`: shows configs, and can wait for them.

mod goal;
mod render;
pub(super) mod wait;
mod waiting;

use std::{process::ExitCode, time::Duration};

use desiredconfig_core::model::ConfigId;
use futures::{StreamExt, TryStreamExt, stream};
pub(super) use goal::Goal;
use serde_json::json;

use super::{
    arguments::{self, ConfigName},
    connection::Connection,
    terminal,
    terminal::OutputFormat,
};
use crate::view::{self, ConfigClient, ConfigReport};

/// How many configs have their sources checked at a time.
const SOURCE_CHECK_CONCURRENCY: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// One DesiredConfig, or set/NAME, to show its objects, drift and recent corrections [default: a table of all]
    #[arg(value_parser = arguments::config_name)]
    name: Option<ConfigName>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// The configs and sets of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Show progress until Ready; exit 1 when Stalled, suspended, waiting for an approval or a window, unable to fetch a source, or out of time
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait", value_parser = arguments::duration)]
    timeout: Duration,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
}

/// The configs and sets that a command is about.
pub enum Scope {
    One(ConfigId),
    /// All of one namespace, or with `None` of all namespaces.
    All(Option<String>),
}

impl Scope {
    fn not_found_message(&self) -> String {
        match self {
            Self::One(id) => view::Error::NotFound(id.clone()).to_string(),
            Self::All(Some(namespace)) => format!("no DesiredConfigs were found in namespace {namespace}"),
            Self::All(None) => "no DesiredConfigs were found in any namespace".into(),
        }
    }
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, namespace) = connection.configs(args.namespace).await?;
    let scope = match &args.name {
        Some(name) => Scope::One(name.in_namespace(&namespace)),
        None => Scope::All((!args.all_namespaces).then_some(namespace)),
    };
    let mut exit_code = ExitCode::SUCCESS;
    let reports = if args.wait {
        let waited = wait::until(Goal::Ready, &configs, &scope, args.timeout).await?;
        exit_code = ExitCode::from(u8::from(!waited.is_reached));
        waited.reports
    } else {
        read_reports(&configs, &scope).await?
    };

    let named_report = if args.name.is_some() { reports.first() } else { None };
    match (args.output, named_report) {
        (OutputFormat::Json, Some(report)) => terminal::print_json(report)?,
        (OutputFormat::Json, None) => terminal::print_json(&json!({"items": reports}))?,
        (OutputFormat::Text, Some(report)) => terminal::print(&render::detail(report))?,
        (OutputFormat::Text, None) if reports.is_empty() => terminal::note(&scope.not_found_message()),
        (OutputFormat::Text, None) => terminal::print(&render::overview(&reports, args.all_namespaces))?,
    }
    Ok(exit_code)
}

async fn read_reports(configs: &ConfigClient, scope: &Scope) -> Result<Vec<ConfigReport>, view::Error> {
    let stored = match scope {
        Scope::One(id) => vec![configs.get(id).await?],
        Scope::All(namespace) => configs.list(namespace.as_deref()).await?,
    };
    stream::iter(&stored).map(|config| configs.report(config)).buffered(SOURCE_CHECK_CONCURRENCY).try_collect().await
}
