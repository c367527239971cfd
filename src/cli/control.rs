//! `desiredconfig reconcile`, `pause`, `suspend` and `resume`: each is one patch of a config.

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use desiredconfig_core::api::{
    RollbackRequest,
    names::{PRUNE_REQUESTED_AT, RECONCILE_REQUESTED_AT, REGENERATE_REQUESTED_AT, ROLLBACK},
};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{
    arguments,
    configs::{ConfigClient, StoredConfig},
    connection::Connection,
    terminal,
    terminal::OutputFormat,
};

/// Not `kubectl-…`, so that a pause is no hand edit to a config that another config manages.
const FIELD_MANAGER: &str = "desiredconfig-cli";

#[derive(clap::Args)]
pub struct Args {
    /// The name of the DesiredConfig
    #[arg(value_parser = arguments::name)]
    name: String,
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

#[derive(clap::Args)]
pub struct ReconcileArgs {
    #[command(flatten)]
    config: Args,
    /// Also renew every value that a chart generates, such as passwords and certificates
    #[arg(long)]
    regenerate: bool,
    /// Prune the dropped objects that are being kept because another config may take them over
    #[arg(long)]
    prune: bool,
}

pub async fn reconcile(
    ReconcileArgs { config: args, regenerate, prune }: ReconcileArgs,
    connection: &Connection,
) -> anyhow::Result<ExitCode> {
    // With fractions of a second, so that two requests in a row differ.
    let now = Timestamp::now().to_string();
    let mut annotations = json!({RECONCILE_REQUESTED_AT: now});
    if regenerate {
        annotations[REGENERATE_REQUESTED_AT] = now.as_str().into();
    }
    if prune {
        annotations[PRUNE_REQUESTED_AT] = now.into();
    }
    let config = args.patch(connection, json!({"metadata": {"annotations": annotations}})).await?;
    if config.spec.suspend {
        terminal::warn("the config is suspended, so nothing is checked until it is resumed");
    }
    args.report(&config, "reconcile requested")
}

pub async fn pause(args: PauseArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    // Whole seconds, and never shorter than was asked.
    let end = Timestamp::now().checked_add(args.duration.saturating_add(Duration::from_nanos(999_999_999)));
    let until = format!("{:.0}", end.ok().context("--for is too long")?);
    let config = args.config.patch(connection, json!({"spec": {"pauseUntil": until}})).await?;
    args.config.report(&config, &format!("paused until {until}"))
}

pub async fn suspend(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let config = args.patch(connection, json!({"spec": {"suspend": true}})).await?;
    args.report(&config, "suspended")
}

/// One thing at a time: whoever ends a pause may not mean to have the failed revision back.
pub async fn resume(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let before = args.get(connection).await?;
    let request = before.metadata.annotations.as_ref().and_then(|all| all.get(ROLLBACK));
    let unhandled = request.filter(|request| Some(*request) != before.status.last_handled_rollback.as_ref());
    let asked = unhandled.and_then(|request| serde_json::from_str::<RollbackRequest>(request).ok());
    let is_rolled_back = asked.map_or(before.status.rollback.is_some(), |asked| asked.to.is_some());
    let (patch, told) = match (before.spec.is_paused_or_suspended(), is_rolled_back) {
        (false, true) => (rollback_request(&before, None), "resumed; the newest revision is enforced again"),
        (_, rolled_back) => (
            json!({"spec": {"pauseUntil": null, "suspend": null}}),
            if rolled_back { "resumed; it is still rolled back, which another `resume` ends" } else { "resumed" },
        ),
    };
    args.report(&args.patch(connection, patch).await?, told)
}

/// The patch that asks for a rollback to this revision, or with none for its end.
pub fn rollback_request(config: &StoredConfig, to: Option<u32>) -> Value {
    let from = config.status.history.first().map_or(0, |newest| newest.revision);
    let request = json!(RollbackRequest { from, to, time: Timestamp::now().to_string() });
    json!({"metadata": {"annotations": {ROLLBACK: request.to_string()}}})
}

impl Args {
    pub async fn get(&self, connection: &Connection) -> anyhow::Result<StoredConfig> {
        let configs = ConfigClient::connect(connection, self.namespace.clone()).await?;
        configs.api().get(&self.name).await.map_err(|error| configs.explain(error))
    }

    pub async fn patch(&self, connection: &Connection, patch: Value) -> anyhow::Result<StoredConfig> {
        let configs = ConfigClient::connect(connection, self.namespace.clone()).await?;
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        configs.api().patch(&self.name, &params, &Patch::Merge(patch)).await.map_err(|error| configs.explain(error))
    }

    pub fn report(&self, config: &StoredConfig, what: &str) -> anyhow::Result<ExitCode> {
        let namespace = config.metadata.namespace.as_deref().unwrap_or_default();
        match self.output {
            OutputFormat::Text => {
                terminal::print(&format!("{}/{}: {what}\n", terminal::escape_controls(namespace), self.name))?
            }
            OutputFormat::Json => terminal::print_json(&json!({
                "namespace": namespace,
                "name": self.name,
                "generation": config.metadata.generation,
                "pauseUntil": config.spec.pause_until,
                "suspend": config.spec.suspend,
                "reconcileRequestedAt": config.metadata.annotations.as_ref().and_then(|all| all.get(RECONCILE_REQUESTED_AT)),
            }))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
