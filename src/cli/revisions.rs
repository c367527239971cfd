//! `desiredconfig history` and `rollback`.

use std::{process::ExitCode, time::Duration};

use anyhow::{anyhow, bail, ensure};
use desiredconfig_core::{
    api::{Mode, Revision, RevisionOutcome},
    model::{ConfigId, Owner, SnapshotError},
    plan::revision::History,
    source::SnapshotSlot,
};
use serde_json::json;

use super::{
    configs::Stored,
    connection::Connection,
    control::{self, Args},
    table::{self, plain},
    terminal::{self, Output},
};
use crate::{
    cluster::{Actor, Client, Cluster},
    source::Snapshots,
};

#[derive(clap::Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    config: Args,
    /// The revision to go back to [default: the last Ready one before this one]
    #[arg(long, value_name = "N")]
    to: Option<u32>,
}

pub async fn history(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let status = args.get(connection).await?.status;
    let row = |revision: &Revision| {
        let is_enforced = status.revision == Some(revision.revision);
        let colour = match revision.outcome {
            RevisionOutcome::Ready => terminal::GREEN,
            RevisionOutcome::Failed => terminal::RED,
            RevisionOutcome::Progressing | RevisionOutcome::Superseded => terminal::YELLOW,
        };
        let told = [&revision.changes, &revision.message].into_iter().filter(|part| !part.is_empty());
        vec![
            plain(format!("{}{}", revision.revision, if is_enforced { " (enforced)" } else { "" })),
            plain(&revision.time),
            (format!("{:?}", revision.outcome), colour),
            plain(if revision.kept.is_some() { "yes" } else { "no" }),
            plain(told.cloned().collect::<Vec<_>>().join(". ")),
        ]
    };
    match args.output {
        Output::Json => {
            terminal::print_json(
                &json!({"revision": status.revision, "rollback": status.rollback, "history": status.history}),
            )?;
        }
        Output::Text if status.history.is_empty() => {
            terminal::note("there is no revision yet: the config has applied nothing")
        }
        Output::Text => {
            let header = ["REVISION", "TIME", "OUTCOME", "KEPT", "CHANGES"];
            terminal::print(&table::table(header, status.history.iter().map(row)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn rollback(
    RollbackArgs { config: args, to }: RollbackArgs,
    connection: &Connection,
) -> anyhow::Result<ExitCode> {
    let config = args.get(connection).await?;
    ensure!(config.spec.mode != Mode::Observe, "the config only observes, so there is nothing to roll back");
    let history = History::of(&config.status);
    let target = history.target(to).map_err(|why| anyhow!("cannot roll back: {why}"))?;
    check_copy(&config, target, connection).await?;
    let config = args.patch(connection, control::rollback_request(&config, Some(target.revision))).await?;
    if config.spec.is_held() {
        terminal::warn("the config is paused or suspended, so nothing is rolled back until that ends");
    }
    args.report(&config, &format!("rolling back to revision {}", target.revision))
}

/// The operator checks it too. This is so that whoever may read the copy hears of a refusal at once.
async fn check_copy(config: &Stored, revision: &Revision, connection: &Connection) -> anyhow::Result<()> {
    let Some(kept) = &revision.kept else { return Ok(()) };
    let [namespace, name, uid] = [&config.metadata.namespace, &config.metadata.name, &config.metadata.uid]
        .map(|it| it.as_deref().unwrap_or_default());
    let cluster = Cluster::new(Client::connect(connection.config().await?, Duration::from_secs(30))?, false);
    let (actor, config) = (Actor::itself(&cluster), &Owner { id: ConfigId::new(namespace, name), uid: uid.into() });
    match (Snapshots { actor, config }).load(SnapshotSlot::Revision(revision.revision), kept).await {
        Err(SnapshotError::Lost(why)) => {
            bail!("cannot roll back: revision {} can't be restored: {why}", revision.revision)
        }
        Ok(_) | Err(_) => Ok(()),
    }
}
