//! `desiredconfig audit`: prints an [audit](crate::audit).

mod configs;
mod identity;
mod names;
mod progress;
mod text;

use std::process::ExitCode;

use super::{
    arguments,
    connection::{Connection, REQUEST_TIMEOUT},
    terminal,
};
use crate::{
    audit::{Gaps, check_namespace, gather},
    cluster::{Client, Cluster, ObjectClient},
    preview::Session,
    view::{audit::AuditReport, html},
};

#[derive(clap::Args)]
pub struct Args {
    /// The namespace to audit [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// Audit every namespace, and the objects outside them
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 0 or 1 even if some kinds could not be searched
    #[arg(long)]
    allow_gaps: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// The report as one page that needs no other file
    Html,
    /// No report, but DesiredConfigs that keep observing what was found, with the roles that they need
    Yaml,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let access = connection.access().await?;
    let default_namespace = args.namespace.unwrap_or_else(|| access.default_namespace.clone());
    let namespace = if args.all_namespaces { None } else { Some(default_namespace.as_str()) };
    // The report names only the host, since the whole URL may have a password in it.
    let host = access.cluster_url.host().unwrap_or_default().to_owned();
    let cluster = Cluster::new(Client::connect(access, REQUEST_TIMEOUT)?);
    // This request makes a cluster that is out of reach fail at once.
    cluster.catalog.resolve("v1", "Namespace").await?;
    let session = Session::new(ObjectClient::without_impersonation(&cluster), progress::warn);
    if let Some(name) = namespace {
        check_namespace(&session.actor, name).await?;
    }

    let gathered = gather(&session, namespace, &progress::show).await;
    progress::clear();
    let mut audit = gathered?;
    if args.output == Format::Yaml {
        audit.keep_observable(&session).await;
        terminal::print(
            &configs::observing_configs(&session, audit.groups, &default_namespace, &mut audit.gaps).await,
        )?;
        for skipped in &audit.gaps.skipped {
            terminal::warn(&format!("{} is skipped: {}", skipped.name, skipped.reason));
        }
        if args.allow_gaps {
            audit.gaps.unsearched.iter().for_each(|unsearched| terminal::warn(unsearched));
        }
        return Ok(terminal::report_errors(&errors(&audit.gaps, args.allow_gaps), 0));
    }
    let report = AuditReport::new(audit.compare(&session, &progress::show).await);
    progress::clear();
    match args.output {
        Format::Json => terminal::print_json(&report.to_json()?)?,
        Format::Html => {
            let scope = namespace.map_or("all namespaces".to_owned(), |name| format!("the namespace {name}"));
            terminal::print(&html::audit::file(&report, &format!("{scope} on {host}"), jiff::Timestamp::now()))?;
        }
        Format::Text | Format::Yaml => terminal::print(&text::report_text(&report))?,
    }
    Ok(terminal::report_errors(&errors(&report.gaps, args.allow_gaps), u8::from(report.differing_count() > 0)))
}

/// What was not searched may hold any difference, so it is an error unless the user has accepted that.
fn errors(gaps: &Gaps, allow_gaps: bool) -> Vec<String> {
    let mut errors = gaps.errors.clone();
    if !allow_gaps && !gaps.unsearched.is_empty() {
        errors.extend(gaps.unsearched.iter().map(|unsearched| format!("not searched: {unsearched}")));
        errors.push("the audit is incomplete; to go by what it could search, pass --allow-gaps".to_owned());
    }
    errors
}
