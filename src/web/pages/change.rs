//! What a change would do, with the button that confirms it: a change that waits, or a rollback.

use desiredconfig_core::{
    api::{Mode, PendingReason},
    model::ConfigId,
    plan::revision::History,
};
use maud::{Markup, html};

use super::{
    buttons::{button, form},
    diff::diff,
    layout::Page,
    parts::{job, time},
};
use crate::{
    view::{ConfigReport, ConfigState, Error, StoredConfig, html::Text},
    web::{app::Context, jobs::JobState, problem::Problem, rights::MissingRights, route::path_of},
};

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
    let diff = diff(context, config, None).await;
    let is_approved = pending.reason == PendingReason::OutsideWindow;
    let has_diff = is_complete(&diff);
    let label = match (is_approved, has_diff) {
        (true, _) => "Start now, outside the window",
        (false, true) => "Approve this change",
        (false, false) => "Approve without seeing all of it",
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
        (
            format!("Roll back to revision {to}"),
            "Once you confirm, that revision is enforced until the manifests change.",
        )
    };
    let diff = diff(context, config, Some(to)).await;
    let fields = html! {
        input type="hidden" name="to" value=(to);
        input type="hidden" name="newest" value=(newest);
        (button(&label, is_complete(&diff), missing.as_ref())) " " a.button href=(path_of(id)) { "Cancel" }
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
        @if id.is_set() { p.muted { "This shows how the set's configs would change, and not the objects below them." } }
        section #rollback data-change={ (newest) "-" (to) } {
            h2 { "What would change" }
            (job(&diff, DOING))
            (confirmation(&diff, form(context, id, "rollback", fields), missing.as_ref()))
        }
    };
    Ok(Page::new(format!("{}: {label}", id.command_name()), main))
}

fn is_complete(diff: &JobState) -> bool {
    matches!(diff, JobState::Done(result) if (**result).as_ref().is_ok_and(|rendered| rendered.is_complete))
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
