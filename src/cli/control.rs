//! `desiredconfig pause`, `suspend` and `resume`: each is one patch of a config.

mod reconcile;

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use desiredconfig_core::api::{
    RollbackRequest, RollbackState,
    names::{RECONCILE_REQUESTED_AT, ROLLBACK, ROLLBACK_STATE},
};
use jiff::Timestamp;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    arguments,
    configs::{ConfigClient, StoredConfig},
    connection::Connection,
    terminal::{self, OutputFormat},
};

pub use self::reconcile::{ReconcileArgs, reconcile};

/// The name does not begin with `kubectl`, so that a pause of a config that another config manages is not taken for a
/// hand edit and undone.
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

pub async fn pause(args: PauseArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    // The end is rounded up to a whole second, so that the pause is never shorter than was asked.
    let end = Timestamp::now().checked_add(args.duration.saturating_add(Duration::from_nanos(999_999_999)));
    let until = format!("{:.0}", end.ok().context("--for is too long")?);
    let config = args.config.patch(connection, json!({"spec": {"pauseUntil": until}})).await?;
    args.config.report(&config, &format!("paused until {until}"))
}

pub async fn suspend(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let config = args.patch(connection, json!({"spec": {"suspend": true}})).await?;
    args.report(&config, "suspended")
}

/// Ends a pause or a suspension if there is one, and otherwise a rollback. It never ends both at once, since whoever ends
/// a pause may not want the failed revision back.
pub async fn resume(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let before = args.get(connection).await?;
    let is_rolled_back = is_or_will_be_rolled_back(&before);
    if is_rolled_back && !before.spec.is_paused_or_suspended() {
        let config = args.patch(connection, rollback_request(&before, None)).await?;
        return args.report(&config, "resumed; the newest revision is enforced again");
    }
    let config = args.patch(connection, json!({"spec": {"pauseUntil": null, "suspend": null}})).await?;
    let outcome =
        if is_rolled_back { "resumed; it is still rolled back, which another `resume` ends" } else { "resumed" };
    args.report(&config, outcome)
}

/// A request that the operator has yet to handle counts for more than the status.
fn is_or_will_be_rolled_back(config: &StoredConfig) -> bool {
    let annotations = config.annotations();
    // After a restore there is no history, and only the annotations know of a rollback.
    let state: RollbackState = match annotations.get(ROLLBACK_STATE) {
        Some(text) if config.status.history.is_empty() => serde_json::from_str(text).unwrap_or_default(),
        _ => RollbackState::default(),
    };
    if let Some(text) = annotations.get(ROLLBACK)
        && Some(text) != state.handled.as_ref().or(config.status.last_handled_rollback.as_ref())
        // The operator does not act on a request that does not parse, either.
        && let Ok(request) = serde_json::from_str::<RollbackRequest>(text)
    {
        return request.to.is_some();
    }
    config.status.rollback.is_some() || state.from_content.is_some()
}

/// Returns the patch that asks for a rollback to the revision `to`. If that is `None`, it asks to end the rollback.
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

    /// Prints what was done to the config. The JSON form has the resulting fields in place of `outcome`.
    pub fn report(&self, config: &StoredConfig, outcome: &str) -> anyhow::Result<ExitCode> {
        let namespace = config.metadata.namespace.as_deref().unwrap_or_default();
        match self.output {
            OutputFormat::Text => {
                terminal::print(&format!("{}/{}: {outcome}\n", terminal::escape_controls(namespace), self.name))?
            }
            OutputFormat::Json => terminal::print_json(&json!({
                "namespace": namespace,
                "name": self.name,
                "generation": config.metadata.generation,
                "pauseUntil": config.spec.pause_until,
                "suspend": config.spec.suspend,
                "reconcileRequestedAt": config.annotations().get(RECONCILE_REQUESTED_AT),
            }))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
