//! `desiredconfig history` and `rollback`.

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use desiredconfig_core::api::{ObservedSource, Revision, RevisionOutcome, names::ROLLBACK};
use serde_json::json;

use super::{
    arguments,
    connection::{Connection, REQUEST_TIMEOUT},
    control::Args,
    status::{Goal, Scope, wait},
    table::{Cell, table},
    terminal::{self, OutputFormat},
};
use crate::cluster::{Client, Cluster, ObjectClient};

#[derive(clap::Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    config: Args,
    /// The revision to go back to [default: the last Ready one before this one]
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    /// Show progress until that revision runs; exit 1 if it fails, the rollback is refused, or the time is up
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "wait", value_parser = arguments::duration)]
    timeout: Duration,
}

/// Prints a config's revisions.
pub async fn history(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.connect(connection).await?;
    let status = configs.get(&id).await?.status;
    match args.output {
        OutputFormat::Json => {
            let json = json!({"revision": status.revision, "rollback": status.rollback, "history": status.history});
            terminal::print_json(&json)?;
        }
        OutputFormat::Text if status.history.is_empty() => {
            terminal::note("there is no revision yet: the config has applied nothing")
        }
        OutputFormat::Text => {
            let has_remotes = status.history.iter().flat_map(|it| &it.sources).any(ObservedSource::is_remote);
            let has_approvals = status.history.iter().any(|revision| revision.approved_by.is_some());
            let mut header = vec!["REVISION", "TIME", "OUTCOME", "KEPT"];
            header.extend(has_remotes.then_some("SOURCE"));
            header.extend(has_approvals.then_some("APPROVED BY"));
            header.push("CHANGES");
            let rows = status
                .history
                .iter()
                .map(|revision| revision_row(revision, status.revision, has_remotes, has_approvals));
            terminal::print(&table(header, rows))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn revision_row(
    revision: &Revision,
    enforced_revision: Option<u32>,
    with_source: bool,
    with_approver: bool,
) -> Vec<Cell> {
    let is_enforced = enforced_revision == Some(revision.revision);
    let outcome_style = match revision.outcome {
        RevisionOutcome::Ready => terminal::GREEN,
        RevisionOutcome::Failed => terminal::RED,
        RevisionOutcome::Progressing | RevisionOutcome::Superseded => terminal::YELLOW,
    };
    let mut description = vec![revision.changes.as_str(), revision.message.as_str()];
    description.retain(|part| !part.is_empty());
    let mut row = vec![
        Cell::plain(format!("{}{}", revision.revision, if is_enforced { " (enforced)" } else { "" })),
        Cell::plain(&revision.time),
        Cell::styled(format!("{:?}", revision.outcome), outcome_style),
        Cell::plain(if revision.kept.is_some() { "yes" } else { "no" }),
    ];
    if with_source {
        row.push(Cell::plain(ObservedSource::short_revisions(&revision.sources).unwrap_or_else(|| "-".to_owned())));
    }
    if with_approver {
        row.push(Cell::plain(revision.approved_by.as_deref().unwrap_or("-")));
    }
    row.push(Cell::plain(description.join(". ")));
    row
}

/// Asks the operator to enforce an earlier revision.
pub async fn rollback(args: RollbackArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.config.connect(connection).await?;
    let cluster = Cluster::new(Client::connect(connection.access().await?, REQUEST_TIMEOUT)?);
    let (patched, to) = configs.rollback(&id, args.to, ObjectClient::without_impersonation(&cluster)).await?;
    if patched.spec.is_paused_or_suspended() {
        terminal::warn("the config is paused or suspended, so nothing is rolled back until that ends");
    }
    let exit_code = args.config.report(&patched, &format!("rolling back to revision {to}"))?;
    if !args.wait {
        return Ok(exit_code);
    }
    let request = patched.annotation(ROLLBACK).context("the server did not store the request")?;
    let goal = Goal::RolledBack { to, request: request.clone() };
    let waited = wait::until(goal, &configs, &Scope::One(id), args.timeout).await?;
    if waited.is_reached {
        terminal::note(&format!("revision {to} runs"));
    }
    Ok(ExitCode::from(u8::from(!waited.is_reached)))
}
