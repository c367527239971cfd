//! The list of configs and sets, which begins with those that need a person.

use std::collections::BTreeSet;

use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    layout::Page,
    parts::{badge, counted, mark, notice, paged, timestamp},
};
use crate::{
    view::html::Text,
    web::{
        app::Context,
        index::Listing,
        problem::Problem,
        route::{Params, path_of},
        row::{Row, State},
    },
};

const PAGE_SIZE: usize = 100;
/// A filter suggests at most this many values. Any other can be typed.
const MAX_SUGGESTIONS: usize = 300;
/// The value of `cluster` for the configs that name no other. No Secret can have this name.
pub const HOME_CLUSTER: &str = "(home)";

type Field = fn(&Row) -> Option<&str>;

/// The filters that compare one field, each with the name of its parameter and its label.
const FILTERS: [(&str, &str, Field); 3] = [
    ("namespace", "Namespace", |row| Some(&row.id.namespace)),
    ("cluster", "Cluster", |row| Some(row.cluster.as_deref().unwrap_or(HOME_CLUSTER))),
    ("set", "Set", |row| row.set.as_deref()),
];

pub async fn page(context: &Context) -> Result<Page, Problem> {
    let Context { app, user, params, .. } = context;
    app.index.include(params.get("namespace")).await?;
    let listing = app.index.list(&user.rights, |_| true).await?;

    let (now, words) = (Timestamp::now(), params.search_words());
    let mut found: Vec<&Row> = listing.rows.iter().map(|row| &**row).filter(|row| row.has_all(&words)).collect();
    for (name, _, field) in FILTERS.into_iter().filter(|(name, ..)| !params.get(name).is_empty()) {
        let wanted = Some(params.get(name));
        found.retain(|row| field(row) == wanted);
    }
    let mut by_state = State::ALL.map(|state| (state, Vec::new()));
    for row in found {
        by_state[row.state(now) as usize].1.push(row);
    }
    let counts = by_state.each_ref().map(|(state, rows)| (*state, rows.len()));
    let is_chosen = |state: State| ["", &state.slug()].contains(&params.get("state"));
    let chosen = by_state.into_iter().filter(|(state, _)| is_chosen(*state));
    let chosen: Vec<_> = chosen.flat_map(|(state, rows)| rows.into_iter().map(move |row| (state, row))).collect();
    let (shown, pager) = paged(&chosen, PAGE_SIZE, params, "/", "main");

    let urgent = listing.rows.iter().filter(|row| row.state(now).needs_a_person()).count();
    let title = if urgent == 0 { "Configs".to_owned() } else { format!("({urgent}) Configs") };
    let main = html! {
        div.title #title {
            h1 { "Configs" }
            @if !listing.rows.is_empty() && !listing.is_loading && listing.error.is_none() {
                p.muted {
                    @match urgent {
                        0 => { "None" }
                        _ => { strong { (urgent) } }
                    }
                    " of " (listing.rows.len()) @if urgent > 1 { " need" } @else { " needs" } " a person"
                    @if listing.is_partial { ", in the namespaces that you may list" }
                }
            }
        }
        @if let Some(error) = &listing.error {
            (notice("warning", "This list may be out of date. The server has lost its watch, and keeps trying:", error))
        }
        (filters(&listing, params))
        @if !listing.rows.is_empty() { (state_links(&counts, params)) }
        @if shown.is_empty() { (nothing(&listing)) } @else { (table(shown, params)) (pager) }
    };
    Ok(Page::new(title, main))
}

fn filters(listing: &Listing, params: &Params) -> Markup {
    html! {
        form.filters #filters role="search" action="/" {
            input #search type="search" name="q" value=(params.get("q")) aria-label="Search" aria-keyshortcuts="/"
                placeholder="Search names and causes" autocomplete="off";
            @for (name, label, field) in FILTERS {
                @let values: BTreeSet<_> = listing.rows.iter().filter_map(|row| field(row)).collect();
                input id=(name) name=(name) value=(params.get(name)) list={ "every-" (name) } aria-label=(label)
                    placeholder=(label) autocomplete="off";
                datalist id={ "every-" (name) } {
                    @for value in values.into_iter().take(MAX_SUGGESTIONS) { option value=(value) {} }
                }
            }
            input type="hidden" name="state" value=(params.get("state"));
            button.without-script { "Filter" }
        }
    }
}

fn state_links(counts: &[(State, usize)], params: &Params) -> Markup {
    let current = |slug: &str| (params.get("state") == slug).then_some("true");
    html! {
        nav.chips #states aria-label="Filter by state" {
            a href=(params.with("state", "").url("/")) aria-current=[current("")] {
                "All " span.count { (counts.iter().map(|(_, count)| count).sum::<usize>()) }
            }
            @for (state, count) in counts {
                @let slug = state.slug();
                @if *count > 0 || current(&slug).is_some() {
                    a data-key=(slug) href=(params.with("state", &slug).url("/")) aria-current=[current(&slug)] {
                        (badge(*state)) " " span.count { (count) }
                    }
                }
            }
        }
    }
}

fn group_title(state: State) -> &'static str {
    match state {
        _ if state.needs_a_person() => "Needs a person",
        State::Ready => "Ready",
        _ => "Under way, waiting or paused",
    }
}

fn table(rows: &[(State, &Row)], params: &Params) -> Markup {
    html! {
        table.configs #configs {
            thead { tr { th { "State" } th { "Name" } th { "Cause" } th.number { "Ready" } th.number { "Since" } } }
            @for group in rows.chunk_by(|(one, _), (other, _)| group_title(*one) == group_title(*other)) {
                tbody data-key=(group_title(group[0].0)) {
                    tr.group { th colspan="5" scope="rowgroup" { (group_title(group[0].0)) } }
                    @for (state, row) in group { (table_row(*state, row, params)) }
                }
            }
        }
    }
}

fn table_row(state: State, row: &Row, params: &Params) -> Markup {
    let path = path_of(&row.id);
    html! {
        tr data-key=(path) {
            td { (badge(state)) }
            td.subject {
                a.name href=(path) { span.muted { (row.id.namespace) "/" } (row.id.object_name()) }
                @if row.id.is_set() { " " span.tag { "set" } }
                @if let Some(cluster) = &row.cluster {
                    " " a.tag href=(params.with("cluster", cluster).url("/")) title="Show only this cluster" { (Text(cluster)) }
                }
            }
            td.cause.muted[state == State::Ready] title=(Text(&row.cause)) { (Text(&row.cause)) }
            td.number { @if let Some(summary) = row.summary { (summary.ready) "/" (summary.total) } }
            td.number.muted { @if let Some(since) = row.since { (timestamp(since)) } }
        }
    }
}

fn nothing(listing: &Listing) -> Markup {
    html! {
        div.blank #nothing {
            @if listing.is_loading {
                h2 { (mark(State::Progressing, "Reading the configs")) }
                p { "They appear here as soon as the cluster has sent them all." }
            } @else if !listing.rows.is_empty() {
                h2 { "Nothing matches" }
                p { "None of " (counted(listing.rows.len(), "config")) " passes this search and these filters." }
                a.button href="/" { "Show all" }
            } @else if listing.error.is_some() {
                h2 { "The configs cannot be read" }
                p { "Check the API server, and the rights of this server's own login." }
            } @else if listing.lacks_crd {
                h2 { "The operator is not installed" }
                p { "The audit works without it, and finds what was changed by hand in Helm releases and applied manifests." }
                a.button.primary href="/audit" { "Audit the cluster" }
            } @else if listing.is_partial {
                h2 { "There are no configs that you may see" }
                p {
                    @if listing.may_grow { "Type your namespace into the filter above. If that finds nothing, ask" } @else { "Ask" }
                    " an administrator for the verb " code { "list" } " on " code { "desiredconfigs" } " in your namespace."
                }
            } @else {
                h2 { "There are no configs yet" }
                p { "Make one from your manifests: " code { "desiredconfig pack NAME -f FOLDER | kubectl apply -f -" } }
                a.button href="/audit" { "Audit what already runs" }
            }
        }
    }
}
