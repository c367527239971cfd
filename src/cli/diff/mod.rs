//! `desiredconfig diff`: prints a [preview](crate::preview).

pub(super) mod render;
pub(super) mod report;

use std::process::ExitCode;

use report::Report;

use super::{
    bundles::Selection,
    connection::Connection,
    terminal::{self, Output},
};
use crate::preview::foretell;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (session, input, _) = args.selection.open(connection).await?;
    let report = Report::from(foretell(&session, &input).await);
    report.warnings.iter().for_each(|warning| terminal::warn(warning));
    match args.output {
        Output::Text => terminal::print(&render::text(&report))?,
        Output::Json => terminal::print_json(&report)?,
    }
    Ok(terminal::finish(&report.errors, u8::from(report.different)))
}
