//! `desiredconfig status`: shows configs, and can wait for them.

mod goal;
mod render;
mod report;
mod sources;
pub(super) mod wait;

use std::{process::ExitCode, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
pub(super) use goal::Goal;
use jiff::Timestamp;
use kube::api::ListParams;
use report::ConfigReport;
use serde_json::json;

use super::{arguments, configs::ConfigClient, connection::Connection, terminal, terminal::OutputFormat};

/// How many configs have their sources checked at a time.
const SOURCE_CHECK_CONCURRENCY: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// One DesiredConfig, to show its objects, drift and recent corrections [default: a table of all]
    #[arg(value_parser = arguments::name)]
    name: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// The configs of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Show progress until Ready; exit 1 when Stalled, suspended, unable to fetch a source, or out of time
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait", value_parser = arguments::duration)]
    timeout: Duration,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let mut configs = ConfigClient::connect(connection, args.namespace).await?;
    if args.all_namespaces {
        configs.namespace = None;
    }
    let name = args.name.as_deref();
    let mut exit_code = ExitCode::SUCCESS;
    let reports = if args.wait {
        let waited = wait::until(Goal::Ready, &configs, name, args.timeout).await?;
        exit_code = ExitCode::from(u8::from(!waited.is_reached));
        waited.reports
    } else {
        read_reports(&configs, name).await?
    };

    let named_report = if name.is_some() { reports.first() } else { None };
    match (args.output, named_report) {
        (OutputFormat::Json, Some(report)) => terminal::print_json(report)?,
        (OutputFormat::Json, None) => terminal::print_json(&json!({"items": reports}))?,
        (OutputFormat::Text, Some(report)) => terminal::print(&render::detail(report))?,
        (OutputFormat::Text, None) if reports.is_empty() => terminal::note(&configs.not_found_message(None)),
        (OutputFormat::Text, None) => terminal::print(&render::overview(&reports, args.all_namespaces))?,
    }
    Ok(exit_code)
}

async fn read_reports(configs: &ConfigClient, name: Option<&str>) -> anyhow::Result<Vec<ConfigReport>> {
    let stored = match name {
        Some(name) => configs.api().get(name).await.map(|config| vec![config]),
        None => configs.api().list(&ListParams::default()).await.map(|list| list.items),
    };
    stream::iter(stored.map_err(|error| configs.explain(error))?)
        .map(|config| async move {
            let sources = sources::compare(&configs.client, &config).await.map_err(|error| configs.explain(error))?;
            Ok(ConfigReport::new(&config, sources, Timestamp::now()))
        })
        .buffered(SOURCE_CHECK_CONCURRENCY)
        .try_collect()
        .await
}
