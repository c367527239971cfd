//! `desiredconfig approve`.

use std::process::ExitCode;

use super::{connection::Connection, control};

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    config: control::Args,
    /// The id of the change, as `status` and `diff` show it
    #[arg(long, value_name = "ID")]
    id: String,
    /// Also start it outside the config's windows
    #[arg(long)]
    now: bool,
}

pub async fn run(args: ApproveArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (configs, id) = args.config.connect(connection).await?;
    let config = configs.approve(&id, &args.id, args.now).await?;
    args.config.report(&config, &format!("approved {}", args.id))
}
