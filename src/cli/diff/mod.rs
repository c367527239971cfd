//! `desiredconfig diff`: the controller's comparison, run once, with no write.

mod compare;
mod render;

use std::process::ExitCode;

use serde::Serialize;

use super::{
    Connection, ERROR, Output,
    bundles::{Selection, Session},
    terminal,
};
use crate::api::Drift;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
}

#[derive(Default, Serialize)]
struct Report {
    /// Some object is not `InSync`.
    different: bool,
    objects: Vec<Object>,
    errors: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    /// `namespace/name`; absent for a plain manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<String>,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Default, Serialize)]
struct Finding {
    sync: State,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unconfirmed: bool,
    drift: Vec<Drift>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
enum State {
    #[default]
    InSync,
    Drifted,
    Missing,
    Conflict,
    /// It would be deleted: pruned, or listed in `absent`.
    Prune,
    /// The config would let go of it, or take its patch off.
    Release,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (session, bundles) = Session::open(args.selection, connection).await?;
    let mut report = Report::default();
    for bundle in &bundles {
        compare::bundle(&session, bundle, &mut report).await;
    }
    report.different = report.objects.iter().any(|object| object.finding.sync != State::InSync);
    match args.output {
        Output::Text => terminal::print(&render::text(&report))?,
        Output::Json => terminal::print_json(&report)?,
    }
    report.errors.iter().for_each(|error| terminal::error(&anyhow::anyhow!("{error}")));
    Ok(ExitCode::from(if report.errors.is_empty() { u8::from(report.different) } else { ERROR }))
}
