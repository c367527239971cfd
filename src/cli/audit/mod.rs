//! `desiredconfig audit`: prints an [audit](crate::audit).

mod configs;
mod html;
mod progress;
mod report;
mod text;

use std::{process::ExitCode, time::Duration};

use anyhow::ensure;
use report::Report;

use super::{arguments, connection::Connection, terminal};
use crate::{
    audit::gather,
    cluster::{Actor, Client, Cluster},
    preview::Session,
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
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// The report as one page that needs no other file
    Html,
    /// No report, but DesiredConfigs that keep observing what was found
    Yaml,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let config = connection.config().await?;
    let home = args.namespace.unwrap_or_else(|| config.default_namespace.clone());
    let namespace = (!args.all_namespaces).then_some(home.as_str());
    // Not the whole URL, which may have a password in it.
    let server = config.cluster_url.host().unwrap_or_default().to_owned();
    let cluster = Cluster::new(Client::connect(config, Duration::from_secs(30))?, false);
    let namespaces = cluster.catalog.resolve("v1", "Namespace").await?;
    let session = &Session::new(Actor::itself(&cluster), progress::warn);
    if let Some(name) = namespace {
        // A misspelt name must not pass for a clean namespace.
        let found = session.actor.get(&namespaces, &namespaces.key("", name)).await;
        ensure!(!matches!(found, Ok(None)), "there is no namespace {name}");
    }

    let audit = gather(session, namespace, &progress::show).await;
    progress::show("");
    let audit = audit?;
    if args.output == Format::Yaml {
        terminal::print(&configs::yaml(&audit.groups, &home)?)?;
        audit.gaps.skipped.iter().for_each(|it| terminal::warn(&format!("{} is skipped: {}", it.name, it.reason)));
        audit.gaps.unread.iter().for_each(|unread| terminal::warn(unread));
        return Ok(terminal::finish(&audit.gaps.errors, 0));
    }
    let (judged, gaps) = audit.judge(session, &progress::show).await;
    progress::show("");
    let report = Report::new(judged, gaps);
    let code = terminal::finish(&report.gaps.errors, u8::from(report.differing() > 0));
    match args.output {
        Format::Json => terminal::print_json(&report.json()?)?,
        Format::Html => {
            let scope = namespace.map_or("all namespaces".to_owned(), |name| format!("the namespace {name}"));
            terminal::print(&html::page(&report, &format!("{scope} on {server}"), jiff::Timestamp::now()))?;
        }
        Format::Text | Format::Yaml => terminal::print(&text::text(&report))?,
    }
    Ok(code)
}
