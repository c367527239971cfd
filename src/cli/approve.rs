//! `desiredconfig approve`: lets one pending change go, by its id or after showing it.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use desiredconfig_core::{api::PendingReason, model::ConfigId};

use super::{
    connection::Connection,
    control,
    diff::{report_of_named, report_text},
    terminal::{self, OutputFormat},
};
use crate::{preview::Input, view::ConfigClient};

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    config: control::Args,
    /// The id of the change, as `diff` and `status` show it [default: on a terminal, show the change and ask]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// Also start it outside the config's windows
    #[arg(long)]
    now: bool,
}

/// Exits with 1 if the user says no.
pub async fn run(args: ApproveArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.config.connect(connection).await?;
    let change = match &args.id {
        Some(change) => change.clone(),
        None => {
            let can_ask = io::stdin().is_terminal() && io::stdout().is_terminal();
            ensure!(
                can_ask && args.config.output == OutputFormat::Text,
                "give --id, since there is no terminal to ask on. `desiredconfig diff {} -n {}` shows the change and its id",
                id.command_name(),
                id.namespace
            );
            let change = show_change(&configs, &id, args.now, connection).await?;
            if !terminal::confirm(&format!("Approve {change}{}?", if args.now { ", and start it now" } else { "" }))? {
                terminal::note("nothing was approved");
                return Ok(ExitCode::FAILURE);
            }
            change
        }
    };
    let config = configs.approve(&id, &change, args.now).await?;
    if config.spec.is_paused_or_suspended() {
        terminal::warn("it is paused or suspended, so nothing is applied until that ends");
    }
    args.config.report(&config, &format!("approved {change}"))
}

/// Prints the change that waits, and returns the id of exactly what was printed.
async fn show_change(
    configs: &ConfigClient,
    id: &ConfigId,
    now: bool,
    connection: &Connection,
) -> anyhow::Result<String> {
    let pending = configs.pending(id).await?;
    ensure!(now || pending.reason == PendingReason::AwaitingApproval, "the change waits only for a window; see --now");
    let session = connection.session().await?;
    let input = Input::named(&session, id, None).await.map_err(anyhow::Error::msg)?;
    let report = report_of_named(&session, input, id).await;
    terminal::print(&report_text(&report))?;
    for message in report.warnings.iter().chain(&report.errors) {
        terminal::warn(message);
    }
    for gap in &report.not_checked {
        terminal::warn(&format!("not shown: {gap}"));
    }
    let shown = report.pending.context(
        "the change that waits could not be shown, so nothing was approved. Try again, or review it elsewhere and give --id",
    )?;
    Ok(shown.id)
}
