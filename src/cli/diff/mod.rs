//! `desiredconfig diff`: prints a [preview](crate::preview).

pub(super) mod render;
pub(super) mod report;

use std::process::ExitCode;

use report::Report;

use super::{
    connection::Connection,
    selection::{Selected, Selection},
    terminal::{self, OutputFormat},
};
use crate::preview::preview;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Show what going back to this revision of NAME would change
    #[arg(long, value_name = "N", conflicts_with = "paths")]
    revision: Option<u32>,
    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,
}

/// Exits with 1 if anything differs.
pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let Selected { session, mut input, .. } = args.selection.load(connection).await?;
    if let Some(number) = args.revision {
        input.at_revision(number);
    }
    let report = Report::from(preview(&session, &input).await);
    for warning in &report.warnings {
        terminal::warn(warning);
    }
    match args.output {
        OutputFormat::Text => terminal::print(&render::report_text(&report))?,
        OutputFormat::Json => terminal::print_json(&report)?,
    }
    Ok(terminal::report_errors(&report.errors, u8::from(report.different)))
}
