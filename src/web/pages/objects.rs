//! A config's objects, wave by wave.

use desiredconfig_core::{
    api::{Entry, Readiness, Role, SyncState},
    model::{ConfigId, ObjectKey, describe},
};
use maud::{Markup, html};

use super::{
    parts::{mark, paged},
    rollout,
};
use crate::{
    view::{ConfigReport, html::Text},
    web::{app::Context, route::path_of, row::State},
};

const PAGE_SIZE: usize = 200;
/// A config with fewer objects needs no search.
const MIN_OBJECTS_TO_SEARCH: usize = 12;

pub fn section(context: &Context, report: &ConfigReport) -> Markup {
    let (params, all) = (&context.params, &report.status.resources);
    let words = params.search_words();
    let only_unfinished = params.get("only") == "unfinished";
    let is_found = |entry: &&Entry| {
        let text = || format!("{} {}/{} {}", entry.kind, entry.namespace, entry.name, entry.message).to_lowercase();
        !(only_unfinished && is_fine(entry)) && words.iter().all(|word| text().contains(word))
    };
    let mut found: Vec<_> = all.iter().filter(is_found).collect();
    found.sort_by_key(|entry| (entry.wave, state_of(entry)));
    let path = path_of(&report.id());
    let (shown, pager) = paged(&found, PAGE_SIZE, params, &path, "objects");
    html! {
        section #objects {
            h2 { "Objects " span.muted { (all.len()) } }
            @if all.len() >= MIN_OBJECTS_TO_SEARCH || found.len() < all.len() {
                form.filters #filters role="search" action={ (path) "#objects" } {
                    input #search type="search" name="q" value=(params.get("q")) aria-label="Search the objects"
                        placeholder="Search the objects" autocomplete="off";
                    label { input type="checkbox" name="only" value="unfinished" checked[only_unfinished]; " Only what is not fine" }
                    button.without-script { "Filter" }
                }
            }
            @if all.is_empty() {
                p.muted { "The operator has recorded no object for this config." }
            } @else if found.is_empty() {
                p.muted { "No object matches. " a href={ (path) "#objects" } { "Show all" } }
            } @else {
                table.objects {
                    thead { tr { th { "Kind" } th { "Name" } th { "Sync" } th { "Readiness" } th { "Message" } } }
                    @for wave in shown.chunk_by(|one, other| one.wave == other.wave) {
                        tbody data-key=(wave[0].wave) {
                            (wave_heading(all, wave[0].wave))
                            @for entry in wave { (row(entry, report, &path)) }
                        }
                    }
                }
                (pager)
            }
        }
    }
}

/// Returns the state of a config that is most like the object's.
pub fn state_of(entry: &Entry) -> State {
    match (entry.sync, entry.readiness) {
        (SyncState::Conflict | SyncState::Failed, _) | (_, Readiness::Failed) => State::Stalled,
        (SyncState::Drifted | SyncState::Missing, _) => State::Drifted,
        (SyncState::Pending, _) => State::Waiting,
        (SyncState::InSync, Readiness::Progressing) => State::Progressing,
        (SyncState::InSync, Readiness::Ready) => State::Ready,
    }
}

fn is_fine(entry: &Entry) -> bool {
    state_of(entry) == State::Ready
}

fn wave_heading(all: &[Entry], wave: i32) -> Markup {
    let members = || all.iter().filter(|entry| entry.wave == wave);
    let ready = members().filter(|entry| entry.readiness == Readiness::Ready).count();
    html! {
        tr.group { th colspan="5" scope="rowgroup" { "Wave " (wave) span.muted { " · " (ready) " of " (members().count()) " ready" } } }
    }
}

fn row(entry: &Entry, report: &ConfigReport, path: &str) -> Markup {
    let sync = match entry.sync {
        SyncState::InSync => mark(State::Ready, "In sync"),
        SyncState::Drifted => mark(State::Drifted, "Drifted"),
        SyncState::Missing => mark(State::Drifted, "Missing"),
        SyncState::Pending => mark(State::Waiting, "Pending"),
        SyncState::Conflict => mark(State::Stalled, "Conflict"),
        SyncState::Failed => mark(State::Stalled, "Failed"),
    };
    let readiness = match entry.readiness {
        Readiness::Ready => mark(State::Ready, "Ready"),
        Readiness::Progressing if entry.sync != SyncState::InSync => mark(State::Waiting, "Not ready"),
        Readiness::Progressing => mark(State::Progressing, "Progressing"),
        Readiness::Failed => mark(State::Stalled, "Failed"),
    };
    let tag = match entry.role {
        Some(Role::Patch) => Some("patch"),
        Some(Role::Absent) => Some("absent"),
        Some(Role::StaticPod) => Some("static pod"),
        None => entry.hook_run.as_ref().map(|_| "hook"),
    };
    let name = html! {
        @if !entry.namespace.is_empty() { span.muted { (Text(&entry.namespace)) "/" } }
        (Text(&entry.name))
    };
    // A config in another cluster has no page here.
    let child = ConfigId::of_key(&ObjectKey::of_entry(entry)).filter(|_| report.cluster.is_none());
    html! {
        tr data-key=(describe(&entry.kind, &entry.namespace, &entry.name)) {
            td { (Text(&entry.kind)) @if let Some(tag) = tag { " " span.tag { (tag) } } }
            td.subject {
                @if let Some(child) = child { a.name href=(path_of(&child)) { (name) } } @else { (name) }
                @if rollout::is_daemon_set(entry) { " " a.tag href=(rollout::address(path, entry)) { "nodes" } }
            }
            td { (sync) @if entry.unconfirmed { " " span.tag title="The server could not be asked for a dry run" { "unconfirmed" } } }
            td { (readiness) }
            td.cause { (Text(&entry.message)) }
        }
    }
}
