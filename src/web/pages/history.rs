//! A config's revisions, and the Events about it.

use std::cmp::Reverse;

use desiredconfig_core::{
    api::{Mode, ObservedSource, Revision, RevisionOutcome},
    plan::revision::History,
};
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::ListParams};
use maud::{Markup, html};
use url::Url;

use super::parts::{mark, notice, time, timestamp};
use crate::{
    view::{ConfigReport, Error, StoredConfig, html::Text, text::describe_causes},
    web::{app::Context, rights::MissingRights, route::path_of, row::State},
};

const MAX_EVENTS: usize = 15;

pub fn revisions(report: &ConfigReport, missing: &MissingRights) -> Markup {
    let status = &report.status;
    let history = History::of(status);
    let way_back = |revision: &Revision| {
        let number = revision.revision;
        let label = if status.revision == Some(number) || report.mode == Mode::Observe {
            return html! {};
        } else if status.rollback.is_some() && history.newest() == Some(revision) {
            "Return to this…"
        } else if history.target(Some(number)).is_ok() {
            "Roll back…"
        } else {
            return html! { span.muted { "not kept" } };
        };
        // Whoever may not confirm a rollback may still see what it would change.
        let label = if missing.edit.is_some() { "Compare" } else { label };
        html! { a.button.small href={ (path_of(&report.id())) "/rollback?to=" (number) } { (label) } }
    };
    html! {
        section #history {
            h2 { "History" }
            @if status.history.is_empty() {
                p.muted { "There is no revision yet, since nothing has been applied." }
            } @else {
                table.history {
                    thead { tr { th { "Revision" } th { "Outcome" } th { "Changes" } th.number { "When" } th { span.unseen { "Action" } } } }
                    tbody {
                        @for revision in &status.history {
                            tr data-key=(revision.revision) {
                                td.subject {
                                    (revision.revision)
                                    @if status.revision == Some(revision.revision) { " " span.tag { "enforced" } }
                                }
                                td { (outcome(revision.outcome)) }
                                td.cause { (description(revision)) }
                                td.number.muted { (time(&revision.time)) }
                                td.number { (way_back(revision)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn outcome(outcome: RevisionOutcome) -> Markup {
    match outcome {
        RevisionOutcome::Ready => mark(State::Ready, "Ready"),
        RevisionOutcome::Progressing => mark(State::Progressing, "Progressing"),
        RevisionOutcome::Failed => mark(State::Stalled, "Failed"),
        RevisionOutcome::Superseded => mark(State::Waiting, "Superseded"),
    }
}

fn description(revision: &Revision) -> Markup {
    html! {
        @for source in revision.sources.iter().filter(|source| source.is_remote()) { (source_revision(source)) " " }
        (Text(&revision.changes))
        @if let Some(user) = &revision.approved_by { span.muted { " · approved by " (Text(user)) } }
        @if !revision.message.is_empty() { div.muted { (Text(&revision.message)) } }
    }
}

/// Returns a commit, a digest or a chart's version. A commit links to its page, where the forge has one.
pub fn source_revision(source: &ObservedSource) -> Markup {
    let revision = html! { code title=(Text(&source.name)) { (Text(source.short_revision())) } };
    html! { @if let Some(url) = commit_url(source) { a href=(url) rel="noreferrer" { (revision) } } @else { (revision) } }
}

/// GitHub, GitLab and Gitea all serve a commit at this path.
fn commit_url(source: &ObservedSource) -> Option<String> {
    let url = Url::parse(&source.name).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let is_commit = source.kind == "Git" && source.revision.bytes().all(|digit| digit.is_ascii_hexdigit());
    let repository = url.path().trim_end_matches('/').trim_end_matches(".git");
    is_commit.then(|| format!("{}{repository}/commit/{}", url.origin().ascii_serialization(), source.revision))
}

pub async fn events(context: &Context, config: &StoredConfig) -> Markup {
    let api = Api::<Event>::namespaced(context.user.configs.client.clone(), &config.id().namespace);
    let about = format!("involvedObject.uid={}", config.metadata.uid.as_deref().unwrap_or_default());
    let contents = match api.list(&ListParams::default().fields(&about)).await {
        Ok(list) if list.items.is_empty() => {
            html! { p.muted { "There are none. A cluster usually keeps them for an hour." } }
        }
        Ok(list) => event_table(list.items),
        Err(error) => notice("warning", "The Events cannot be shown:", &describe_causes(&Error::from(error).into())),
    };
    html! { section #events { h2 { "Events" } (contents) } }
}

fn event_table(mut events: Vec<Event>) -> Markup {
    let time_of = |event: &Event| {
        let repeated_at = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
        let exact = repeated_at.or(event.event_time.as_ref()).map(|time| time.0);
        exact.or(event.last_timestamp.as_ref().map(|time| time.0))
    };
    events.sort_by_key(|event| Reverse(time_of(event)));
    html! {
        table.events {
            thead { tr { th { "Reason" } th { "Message" } th.number { "When" } } }
            tbody {
                @for event in events.iter().take(MAX_EVENTS) {
                    tr data-key=[&event.metadata.name] {
                        td.subject {
                            (Text(event.reason.as_deref().unwrap_or_default()))
                            @if event.type_.as_deref() == Some("Warning") { " " span.tag.warning { "warning" } }
                        }
                        td.cause { (Text(event.message.as_deref().unwrap_or_default())) }
                        td.number.muted { @if let Some(time) = time_of(event) { (timestamp(time)) } }
                    }
                }
            }
        }
        @if events.len() > MAX_EVENTS { p.muted { "These are the newest " (MAX_EVENTS) " of " (events.len()) "." } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_commit_on_the_web_is_a_link() {
        for (kind, name, revision, url) in [
            ("Git", "https://me@git.example.com/shop.git/", "ab12", Some("https://git.example.com/shop/commit/ab12")),
            ("Git", "ssh://git.example.com/shop.git", "ab12", None),
            ("Git", "javascript:alert(1)", "ab12", None),
            ("Git", "https://git.example.com/shop", "../../logout", None),
            ("URL", "https://example.com/all.yaml", "ab12", None),
        ] {
            let source = ObservedSource { revision: revision.into(), ..ObservedSource::stored(kind, name, "") };
            assert_eq!(commit_url(&source).as_deref(), url, "{name}");
        }
    }
}
