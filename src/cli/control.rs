//! `desiredconfig pause`, `suspend` and `resume`: each is one patch of a config.

mod reconcile;

use std::{process::ExitCode, time::Duration};

use desiredconfig_core::{api::names::RECONCILE_REQUESTED_AT, model::ConfigId};
use serde_json::json;

use super::{
    arguments::{self, ConfigName},
    connection::Connection,
    terminal::{self, OutputFormat},
};
use crate::view::{ConfigClient, StoredConfig};

pub use self::reconcile::{ReconcileArgs, reconcile};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the DesiredConfig, or set/NAME
    #[arg(value_parser = arguments::config_name)]
    name: ConfigName,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    pub output: OutputFormat,
}

#[derive(clap::Args)]
pub struct PauseArgs {
    #[command(flatten)]
    config: Args,
    /// How long, such as 90s or 1h30m
    #[arg(long = "for", value_name = "DURATION", default_value = "30m", value_parser = arguments::duration)]
    duration: Duration,
}

pub async fn pause(args: PauseArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.config.connect(connection).await?;
    let config = configs.pause(&id, args.duration).await?;
    args.config.report(&config, &format!("paused until {}", config.spec.pause_until.as_deref().unwrap_or_default()))
}

pub async fn suspend(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.connect(connection).await?;
    args.report(&configs.suspend(&id).await?, "suspended")
}

pub async fn resume(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.connect(connection).await?;
    let (config, resumed) = configs.resume(&id).await?;
    args.report(&config, resumed.message())
}

impl Args {
    pub async fn connect(&self, connection: &Connection) -> anyhow::Result<(ConfigClient, ConfigId)> {
        let (configs, namespace) = connection.configs(self.namespace.clone()).await?;
        Ok((configs, self.name.in_namespace(&namespace)))
    }

    /// Prints what was done to the config. The JSON form has the resulting fields in place of `outcome`.
    pub fn report(&self, config: &StoredConfig, outcome: &str) -> anyhow::Result<ExitCode> {
        let id = config.id();
        match self.output {
            OutputFormat::Text => {
                let line = format!("{}/{}: {outcome}", id.namespace, id.command_name());
                terminal::print(&format!("{}\n", terminal::escape_controls(&line)))?
            }
            OutputFormat::Json => terminal::print_json(&json!({
                "kind": config.kind,
                "namespace": &*id.namespace,
                "name": id.object_name(),
                "generation": config.metadata.generation,
                "pauseUntil": config.spec.pause_until,
                "suspend": config.spec.suspend,
                "reconcileRequestedAt": config.annotation(RECONCILE_REQUESTED_AT),
            }))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
