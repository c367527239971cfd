//! The diff of a change that waits or of a rollback, which is a job beside its page.

use desiredconfig_core::model::ConfigId;
use futures::FutureExt;
use http::StatusCode;
use maud::{Markup, html};

use super::parts::{counted, notice, paged_by};
use crate::{
    preview::{Chosen, Input, preview, preview_with_set_configs},
    view::{
        PendingMatch, StoredConfig,
        alike::alike,
        diff::Report,
        field_diff::DiffLine,
        heading::{Heading, Tone, unconfirmed_note},
        html::{Text, legend, object_diff},
    },
    web::{
        app::Context,
        jobs::{JobState, Rendered},
        problem::Problem,
        route::path_of,
    },
};

/// The diff of an object is unfolded if it has no more lines than this, and is among the first few.
pub const MAX_UNFOLDED_LINES: usize = 30;
pub const MAX_UNFOLDED_OBJECTS: usize = 8;
const CHANGES_PER_PAGE: usize = 200;
/// The parameter with the number of the diff's page. `page` is that of the table below it.
const PAGE_PARAM: &str = "changes";

/// Previews the config as it is, or at this revision.
pub async fn diff(context: &Context, config: &StoredConfig, revision: Option<u32>) -> JobState {
    let id = config.id();
    let generation = config.metadata.generation.unwrap_or_default();
    let change = config.status.pending.as_ref().map(|pending| pending.id.clone());
    let newest = config.status.history.first().map(|newest| newest.revision);
    let key = format!("{id} {generation} {change:?} {newest:?} {revision:?} {}", context.params.get(PAGE_PARAM));
    let wanted = Wanted { id, generation, change, revision };
    let own_context = context.clone();
    context.user.jobs.run(key, context.visit, |_| wanted.render(own_context).boxed_local()).await
}

/// The version of a config that a page shows, and that its diff must therefore be made from.
struct Wanted {
    id: ConfigId,
    generation: i64,
    /// The id of the change that waits.
    change: Option<String>,
    revision: Option<u32>,
}

impl Wanted {
    async fn preview(&self, context: &Context) -> Result<Report, Problem> {
        let mut session = context.preview_session();
        // A session reads each config once, so what is checked here is also what is previewed.
        let stored = session.stored(&self.id).await?.filter(|stored| stored.generation == self.generation);
        let status = stored.and_then(|stored| stored.status.clone());
        if status.is_none_or(|status| status.pending.as_ref().map(|pending| &pending.id) != self.change.as_ref()) {
            let cause = "It was edited while this page was made.";
            return Err(Problem::new(StatusCode::CONFLICT, "The config has changed", cause));
        }
        if let (None, Some((deletion, _))) = (self.revision, Input::waiting_deletion(&session, &self.id).await) {
            return Ok(preview(&session, &deletion).await.into());
        }
        let mut input = Input::named(&session, &self.id, None).await.map_err(anyhow::Error::msg)?;
        if let Some(number) = self.revision {
            // The configs that a set would write come from its newest content, so a rollback previews the set alone.
            input.at_revision(number);
            input.narrow(&mut session);
            return Ok(preview(&session, &input).await.into());
        }
        if let PendingMatch::Other = PendingMatch::of(&input, &self.id) {
            let cause = "The sources give other content by now than the one that waits. Reconcile, and review that.";
            return Err(Problem::new(StatusCode::CONFLICT, "The change cannot be shown", cause));
        }
        input.narrow(&mut session);
        Ok(preview_with_set_configs(&session, &mut input, Chosen::ByOthers).await.into())
    }

    async fn render(self, context: Context) -> Result<Rendered, Problem> {
        let report = self.preview(&context).await?;
        let mut changes = changes(&report);
        changes.sort_by_key(|(heading, _)| !matches!(heading.tone, Tone::Destructive));
        let path = path_of(&self.id) + if self.revision.is_some() { "/rollback" } else { "" };
        let link = |number: usize| context.params.with(PAGE_PARAM, number).url(&path);
        let (shown, pager) = paged_by(&changes, CHANGES_PER_PAGE, context.params.get(PAGE_PARAM), link);
        let is_complete = report.errors.is_empty() && report.not_checked.is_empty();
        let unconfirmed = report.objects.iter().filter(|object| object.unconfirmed).count();
        let notes: Vec<_> = report.warnings.iter().cloned().chain(unconfirmed_note(unconfirmed)).collect();
        let markup = html! {
            (notices("error", "The preview has failed:", &report.errors))
            (notices("warning", "This diff is incomplete:", &report.not_checked))
            (notices("warning", "Note:", &notes))
            @if !changes.is_empty() {
                (legend("what the cluster has", "what it would have"))
            } @else if is_complete {
                p.muted { "None of " (counted(report.objects.len(), "object")) " would change." }
            }
            @if shown.len() < changes.len() {
                (notice("warning", "This diff has several pages.", "The button below confirms them all."))
            }
            @for (index, (heading, lines)) in shown.iter().enumerate() {
                (object_diff(heading, lines, index < MAX_UNFOLDED_OBJECTS && lines.len() <= MAX_UNFOLDED_LINES))
            }
            (pager)
        };
        Ok(Rendered { markup, is_complete })
    }
}

/// Returns each change with its lines. The configs of a set mostly change alike, so there each distinct change comes once.
fn changes(report: &Report) -> Vec<(Heading, Vec<DiffLine>)> {
    if report.sets.is_empty() {
        return report
            .objects
            .iter()
            .filter_map(|object| Some((Heading::of(object)?, object.lines(|_| true))))
            .collect();
    }
    let mut changes = Vec::new();
    for block in alike(report) {
        let lines = block.lines();
        changes.push((block.heading, lines));
    }
    changes
}

/// Shows the first message, and folds the others, of which there may be one for each object.
fn notices(tone: &str, title: &str, messages: &[String]) -> Markup {
    let Some((first, others)) = messages.split_first() else { return html! {} };
    html! {
        div.notice.(tone) data-key=(title) {
            strong { (title) } " " (Text(first))
            @if !others.is_empty() {
                details { summary { "and " (others.len()) " more" } ul { @for other in others { li { (Text(other)) } } } }
            }
        }
    }
}
