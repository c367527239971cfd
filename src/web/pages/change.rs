//! What a change would do, with the button that confirms it: a change that waits, or a rollback.

use desiredconfig_core::{
    api::{Mode, PendingReason},
    model::ConfigId,
    plan::revision::History,
};
use futures::FutureExt;
use http::StatusCode;
use maud::{Markup, html};

use super::{
    buttons::{button, form},
    layout::Page,
    parts::{counted, job, notice, time},
};
use crate::{
    preview::{Chosen, Input, preview_with_set_configs},
    view::{
        ConfigReport, ConfigState, Error, PendingMatch, StoredConfig,
        alike::{Alike, alike},
        diff::{ObjectReport, Report},
        field_diff::{DiffLine, field_lines},
        heading::{Heading, Tone, unconfirmed_note},
        html::{Text, legend, object_diff},
    },
    web::{app::Context, jobs::JobState, problem::Problem, rights::MissingRights, route::path_of},
};

/// The diff of an object is unfolded if it has no more lines than this, and is among the first few.
pub const MAX_UNFOLDED_LINES: usize = 24;
pub const MAX_UNFOLDED_OBJECTS: usize = 8;
const DOING: &str = "Working out what would change";

/// Returns the section about the change that waits, if there is one.
pub async fn pending(
    context: &Context,
    config: &StoredConfig,
    report: &ConfigReport,
    missing: &MissingRights,
) -> Markup {
    // A status that is behind may name an earlier change than the one that the diff would show.
    let Some(pending) = config.status.pending.as_ref().filter(|_| report.state != ConfigState::Pending) else {
        return html! {};
    };
    let id = &config.id();
    // A deletion has no manifests to preview. The status names what it would delete.
    let is_deletion = config.metadata.deletion_timestamp.is_some();
    let diff = if is_deletion { JobState::Done(Ok(html! {}).into()) } else { diff(context, config, None).await };
    let is_approved = pending.reason == PendingReason::OutsideWindow;
    let has_diff = matches!(&diff, JobState::Done(result) if result.is_ok());
    let label = match (is_approved, has_diff) {
        (true, _) => "Start now, outside the window",
        (false, true) => "Approve this change",
        (false, false) => "Approve without seeing the diff",
    };
    let fields = html! {
        input type="hidden" name="change" value=(pending.id);
        @if is_approved { input type="hidden" name="now" value="true"; }
        (button(label, has_diff && !is_approved, missing.approve.as_ref()))
    };
    html! {
        section #pending data-change=(pending.id) {
            h2 { "The change that waits " code.muted { (Text(&pending.id)) } }
            @if report.state != ConfigState::AwaitingApproval { p { (Text(&pending.changes)) } }
            @if let Some(until) = &pending.until { p { "The next window opens " (time(until)) "." } }
            (job(&diff, DOING))
            (confirmation(&diff, form(context, id, "approve", fields), missing.approve.as_ref()))
        }
    }
}

pub async fn rollback_page(context: &Context, id: &ConfigId) -> Result<Page, Problem> {
    let config = &context.user.configs.get(id).await?;
    let missing = context.user.rights.missing_for(config).await?.edit;
    let refused = |why: String| Problem::from(Error::Refused(why)).link("Back to the config", path_of(id));
    let asked = match context.params.get("to") {
        "" => None,
        text => Some(text.parse().map_err(|_| refused(format!("{text} is not the number of a revision")))?),
    };
    if config.spec.mode == Mode::Observe {
        return Err(refused("the config only observes, so there is nothing to roll back".into()));
    }
    let history = History::of(&config.status);
    let newest = history.newest().map_or(0, |newest| newest.revision);
    let ends_rollback = asked == Some(newest) && config.status.rollback.is_some();
    let to = if ends_rollback { newest } else { history.target(asked).map_err(refused)?.revision };

    let (label, effect) = if ends_rollback {
        (format!("Return to revision {to}"), "This ends the rollback, and enforces the newest revision again.")
    } else {
        (format!("Roll back to revision {to}"), "That revision is then enforced until the manifests change.")
    };
    let diff = diff(context, config, Some(to)).await;
    let fields = html! {
        input type="hidden" name="to" value=(to);
        input type="hidden" name="newest" value=(newest);
        (button(&label, true, missing.as_ref())) " " a.button href=(path_of(id)) { "Cancel" }
    };
    let main = html! {
        div.title #title {
            div {
                nav.crumbs aria-label="Breadcrumbs" {
                    a href="/" { "Configs" } " / " a href=(path_of(id)) { (id.namespace) " / " (id.object_name()) }
                }
                h1 { (label) "?" }
            }
        }
        p { "Nothing has changed yet. " (effect) }
        section #rollback data-change={ (newest) "-" (to) } {
            h2 { "What would change" }
            (job(&diff, DOING))
            (confirmation(&diff, form(context, id, "rollback", fields), missing.as_ref()))
        }
    };
    Ok(Page::new(format!("{}: {label}", id.command_name()), main))
}

/// The button comes with the diff, and not before it. The script hides it if another change takes this one's place.
fn confirmation(diff: &JobState, form: Markup, missing_right: Option<&String>) -> Markup {
    html! {
        @if matches!(diff, JobState::Done(_)) {
            div.confirm #confirm {
                (form)
                @if let Some(right) = missing_right { p.locked { (Text(right)) } }
                p.notice.warning.replaced role="alert" {
                    strong { "Another change has taken the place of the one that you opened." } " "
                    a href="" { "Review the new one" }
                }
            }
        }
    }
}

/// Previews the config as it is, or at this revision.
async fn diff(context: &Context, config: &StoredConfig, revision: Option<u32>) -> JobState {
    let id = config.id();
    let generation = config.metadata.generation.unwrap_or_default();
    let change = config.status.pending.as_ref().map(|pending| pending.id.clone());
    let newest = config.status.history.first().map(|newest| newest.revision);
    let key = format!("{id} {generation} {change:?} {newest:?} {revision:?}");
    let wanted = Wanted { id, generation, change, revision };
    let own_context = context.clone();
    context.user.jobs.run(key, context.visit, |_| wanted.preview(own_context).boxed_local()).await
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
    async fn preview(self, context: Context) -> Result<Markup, Problem> {
        let session = context.preview_session();
        // A session reads each config once, so what is checked here is also what is previewed.
        let stored = session.stored(&self.id).await?.filter(|stored| stored.generation == self.generation);
        let status = stored.and_then(|stored| stored.status.clone());
        if status.is_none_or(|status| status.pending.as_ref().map(|pending| &pending.id) != self.change.as_ref()) {
            let cause = "It was edited while this page was made.";
            return Err(Problem::new(StatusCode::CONFLICT, "The config has changed", cause));
        }
        let mut input = Input::named(&session, &self.id, None).await.map_err(anyhow::Error::msg)?;
        if let Some(number) = self.revision {
            input.at_revision(number);
        } else if let PendingMatch::Other = PendingMatch::of(&input, &self.id) {
            let cause = "The sources give other content by now than the one that waits. Reconcile, and review that.";
            return Err(Problem::new(StatusCode::CONFLICT, "The change cannot be shown", cause));
        }
        Ok(report(&preview_with_set_configs(&session, &mut input, Chosen::ByOthers).await.into()))
    }
}

/// Returns each change with its lines. The configs of a set mostly change alike, so there each distinct change comes once.
fn changes(report: &Report) -> Vec<(Heading, Vec<DiffLine>)> {
    let of_object = |object: &ObjectReport| {
        let message = (!object.message.is_empty()).then(|| DiffLine::message(&object.message));
        Some((Heading::of(object)?, message.into_iter().chain(object.drift.iter().flat_map(field_lines)).collect()))
    };
    let of_configs = |Alike { heading, configs, message, drift }: Alike| {
        let mut lines =
            vec![DiffLine::message(&format!("in {}: {}", counted(configs.len(), "config"), configs.join(", ")))];
        lines.extend(message.map(DiffLine::message));
        lines.extend(drift.into_iter().flat_map(field_lines));
        (heading, lines)
    };
    if report.sets.is_empty() {
        report.objects.iter().filter_map(of_object).collect()
    } else {
        alike(report).into_iter().map(of_configs).collect()
    }
}

fn report(report: &Report) -> Markup {
    let mut changes = changes(report);
    changes.sort_by_key(|(heading, _)| !matches!(heading.tone, Tone::Destructive));
    let is_complete = report.errors.is_empty() && report.not_checked.is_empty();
    let unconfirmed = report.objects.iter().filter(|object| object.unconfirmed).count();
    html! {
        @for error in &report.errors { (notice("error", "Error:", error)) }
        @for gap in &report.not_checked { (notice("warning", "Not shown:", gap)) }
        @for warning in report.warnings.iter().chain(&unconfirmed_note(unconfirmed)) { (notice("warning", "Note:", warning)) }
        @if !changes.is_empty() {
            (legend("what the cluster has", "what it would have"))
        } @else if is_complete {
            p.muted { "None of " (counted(report.objects.len(), "object")) " would change." }
        }
        @for (index, (heading, lines)) in changes.iter().enumerate() {
            (object_diff(heading, lines, index < MAX_UNFOLDED_OBJECTS && lines.len() <= MAX_UNFOLDED_LINES))
        }
    }
}
