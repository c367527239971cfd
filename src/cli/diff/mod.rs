//! `desiredconfig diff`: prints a [preview](crate::preview).

mod markdown;
pub(super) mod render;

use std::process::ExitCode;

use anyhow::{Context, anyhow};
use desiredconfig_core::{compare::Secrecy, model::ConfigId};

pub(super) use self::render::report_text;
use super::{
    checkout::CheckoutArg,
    connection::Connection,
    selection::{Selected, Selection},
    terminal,
};
use crate::{
    preview::{Chosen, Input, Session, check, preview, preview_with_set_configs},
    view::{self, PendingMatch, diff::Report},
};

#[derive(clap::Args)]
#[command(mut_arg("name", |name| name.required_unless_present("checkouts")))]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Show what merging this working tree would change, for NAME or the namespace's configs, and all their children.
    /// URL is its repository [default: its remotes]
    #[arg(long = "checkout", value_name = "[URL=]DIR", value_parser = CheckoutArg::parse)]
    #[arg(conflicts_with_all = ["paths", "values", "release_name"])]
    checkouts: Vec<CheckoutArg>,
    /// With --checkout, check the configs of all namespaces
    #[arg(short = 'A', long, requires = "checkouts", conflicts_with_all = ["name", "namespace", "paths"])]
    all_namespaces: bool,
    /// The branch that the first checkout is to be merged into [default: the one that the configs follow]
    #[arg(long, value_name = "BRANCH", requires = "checkouts", conflicts_with = "paths")]
    base: Option<String>,
    /// Do not fail because of what you may not read or decrypt. It is still listed as not checked
    #[arg(long)]
    allow_gaps: bool,
    /// Show what going back to this revision of NAME would change
    #[arg(long, value_name = "N", conflicts_with_all = ["paths", "checkouts", "values", "release_name"])]
    revision: Option<u32>,
    /// The form of the output
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// The values of `-o`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

/// Exits with 1 if anything differs.
pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let Args { output, allow_gaps, .. } = args;
    let mut report = match args.report(connection).await {
        Ok(report) => report,
        // The comment of an earlier run must not stay as if it still held.
        Err(error) if output == Format::Markdown => {
            Report { errors: vec![terminal::describe_causes(&error)], ..Report::default() }
        }
        Err(error) => return Err(error),
    };
    for warning in &report.warnings {
        terminal::warn(warning);
    }
    match output {
        Format::Text => terminal::print(&report_text(&report))?,
        Format::Markdown => terminal::print(&markdown::comment(&report, allow_gaps))?,
        Format::Json => {}
    }
    for gap in report.not_checked.iter().map(|gap| format!("not checked: {gap}")) {
        if allow_gaps { terminal::warn(&gap) } else { report.errors.push(gap) }
    }
    if output == Format::Json {
        terminal::print_json(&report)?;
    }
    Ok(terminal::report_errors(&report.errors, u8::from(report.different)))
}

/// Previews a stored config or set, and says whether that is the change that waits.
pub(super) async fn report_of_named(session: &Session, mut input: Input, id: &ConfigId) -> Report {
    if let Some((deletion, pending)) = Input::waiting_deletion(session, id).await {
        return Report { pending: Some(pending), ..preview(session, &deletion).await.into() };
    }
    let mut report = Report::from(preview_with_set_configs(session, &mut input, Chosen::ByOthers).await);
    match PendingMatch::of(&input, id) {
        PendingMatch::NothingWaits => {}
        PendingMatch::Shown(pending) => report.pending = Some(pending),
        PendingMatch::Other => report.warnings.push("a change waits, and this diff is of other content".to_owned()),
    }
    report
}

impl Args {
    async fn report(self, connection: &Connection) -> anyhow::Result<Report> {
        let (mut session, namespace) = self.selection.connect(connection).await?;
        if !self.checkouts.is_empty() {
            let selected = self.select_and_open_checkouts(&mut session, &namespace).await?;
            return Ok(check(&session, selected).await.into());
        }
        if let Some(stand_in) = &session.stand_in {
            return Ok(check(&session, vec![stand_in.config.clone()]).await.into());
        }
        let named = self.selection.name.as_ref().filter(|_| !self.selection.has_edited_set());
        let named = named.map(|name| name.in_namespace(&namespace));
        let Selected { session, mut input, .. } = self.selection.load_in(session, namespace).await?;
        if let Some(number) = self.revision {
            input.at_revision(number);
            return Ok(preview(&session, &input).await.into());
        }
        Ok(match named {
            Some(id) => report_of_named(&session, input, &id).await,
            None => preview_with_set_configs(&session, &mut input, Chosen::ByCaller).await.into(),
        })
    }

    async fn select_and_open_checkouts(&self, session: &mut Session, namespace: &str) -> anyhow::Result<Vec<ConfigId>> {
        let explain = |error| anyhow!(session.explain(&error, Secrecy::Public).message);
        let configs = match &self.selection.name {
            Some(name) => {
                let id = name.in_namespace(namespace);
                vec![session.stored(&id).await.map_err(explain)?.with_context(|| view::Error::NotFound(id.clone()))?]
            }
            None => session.select(if self.all_namespaces { "" } else { namespace }).await.map_err(explain)?,
        };
        let specs: Vec<_> = configs.iter().filter_map(|config| config.spec.as_deref().ok()).collect();
        let mut base = self.base.clone();
        let checkouts = self.checkouts.iter().map(|checkout| checkout.open(base.take(), &specs));
        session.use_checkouts(checkouts.collect::<Result<_, _>>()?);
        Ok(configs.iter().map(|config| config.id().clone()).collect())
    }
}
