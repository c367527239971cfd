//! The drift that lasts and the drift that was corrected: each field, both values, who changed it and when.

use desiredconfig_core::{
    api::{DRIFTED, Drift, Entry, Status},
    model::describe,
};
use futures::future::join_all;
use maud::{Markup, html};

use super::{
    diff::{MAX_UNFOLDED_LINES, MAX_UNFOLDED_OBJECTS},
    parts::time,
};
use crate::{
    audit::read_edit_times,
    view::{
        ConfigReport,
        field_diff::{DiffLine, field_lines},
        html::{Text, folded_diff, legend},
    },
    web::{app::Context, user::User},
};

/// The table of objects has the others.
const MAX_OBJECTS: usize = 100;

pub async fn current(context: &Context, report: &ConfigReport) -> Markup {
    let status = &report.status;
    let drifted: Vec<_> = status.resources.iter().filter(|entry| entry.differs()).collect();
    if drifted.is_empty() {
        return html! {};
    }
    let dated = drifted.iter().take(if report.cluster.is_none() { MAX_UNFOLDED_OBJECTS } else { 0 });
    let lookups: Vec<_> = dated.map(|entry| edit_time(&context.user, entry)).collect();
    let times = join_all(lookups).await;
    html! {
        section #drift {
            h2 {
                "Drift"
                @if let Some(condition) = status.condition(DRIFTED) {
                    " " span.muted { "first seen " (time(&condition.last_transition_time)) }
                }
            }
            (legend("what the cluster has", "what the manifest has"))
            @for (index, entry) in drifted.iter().take(MAX_OBJECTS).enumerate() {
                @let name = describe(&entry.kind, &entry.namespace, &entry.name);
                @let message = if entry.drift.is_empty() { entry.message.as_str() } else { "" };
                @let title = html! {
                    (Text(&name))
                    span.muted {
                        @if entry.drift.is_empty() && entry.drift_omitted == 0 { " · is missing" }
                        (authors(&entry.drift))
                        @if let Some(Some(edited_at)) = times.get(index) { ", " (time(edited_at)) }
                    }
                };
                (diff(index, &name, &title, message, &entry.drift, entry.drift_omitted))
            }
            @if drifted.len() > MAX_OBJECTS {
                p.muted { "Another " (drifted.len() - MAX_OBJECTS) " objects differ. The table below has them all." }
            }
        }
    }
}

pub fn corrections(status: &Status) -> Markup {
    html! {
        @if !status.corrections.is_empty() {
            section #corrections {
                h2 { "Recent corrections" }
                (legend("what it had been changed to", "what was put back"))
                @for (index, correction) in status.corrections.iter().enumerate() {
                    @let name = describe(&correction.kind, &correction.namespace, &correction.name);
                    @let title = html! {
                        (Text(&name)) span.muted { (authors(&correction.drift)) " · corrected " (time(&correction.time)) }
                    };
                    @let key = format!("{} {name}", correction.time);
                    (diff(index, &key, &title, &correction.message, &correction.drift, correction.drift_omitted))
                }
            }
        }
    }
}

fn diff(index: usize, key: &str, title: &Markup, message: &str, drift: &[Drift], omitted: u32) -> Markup {
    let mut lines = Vec::from_iter((!message.is_empty()).then(|| DiffLine::message(message)));
    lines.extend(drift.iter().flat_map(field_lines));
    if omitted > 0 {
        lines.push(DiffLine::message(&format!("{omitted} more fields differ, which “desiredconfig diff” shows")));
    }
    folded_diff(key, title, &lines, index < MAX_UNFOLDED_OBJECTS && lines.len() <= MAX_UNFOLDED_LINES)
}

fn authors(drift: &[Drift]) -> Markup {
    let mut managers: Vec<_> = drift.iter().filter_map(|field| field.manager.as_deref()).collect();
    managers.sort_unstable();
    managers.dedup();
    html! { @if !managers.is_empty() { " · changed by " (Text(&managers.join(" and "))) } }
}

/// Returns when a manager of the drifted fields last changed the object. It is left out of the page if the user may not
/// read the object, or if that fails, since the section still says when the drift was first seen.
async fn edit_time(user: &User, entry: &Entry) -> Option<String> {
    entry.drift.iter().find(|field| field.manager.is_some())?;
    let resource = user.cluster.catalog.resolve(&entry.api_version, &entry.kind).await.ok()?;
    let object = user.metadata(&resource, &entry.namespace, &entry.name).await.ok()?;
    let times = read_edit_times(&object);
    entry.drift.iter().filter_map(|field| times.get(field.manager.as_ref()?)).max().cloned()
}
