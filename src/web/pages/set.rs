//! A set's stages, and its configs in a grid by cluster.

use std::collections::{BTreeMap, HashMap};

use desiredconfig_core::{
    api::{StagePhase, StageStatus},
    model::ConfigId,
};
use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    list::HOME_CLUSTER,
    objects::state_of,
    parts::{counted, mark, paged},
};
use crate::{
    view::{ConfigReport, html::Text},
    web::{
        app::Context,
        problem::Problem,
        route::{Params, path_of},
        row::State,
    },
};

const CLUSTERS_PER_PAGE: usize = 50;
/// A link leads to the list, which has the others. Those that need a person come first.
const MAX_CONFIGS_PER_CLUSTER: usize = 60;

struct Cell<'a> {
    name: &'a str,
    state: State,
    cause: &'a str,
    /// The number of its stage. The first is 1.
    stage: Option<usize>,
}

pub async fn sections(context: &Context, report: &ConfigReport) -> Result<Markup, Problem> {
    let id = &report.id();
    let listing =
        context.app.index.list(&context.user.rights, |row| row.id.namespace == id.namespace && !row.id.is_set());
    let rows = listing.await?.rows;
    let rows: HashMap<_, _> = rows.iter().map(|row| (&*row.id.name, row)).collect();
    let stages = &report.status.stages;
    let numbered =
        stages.iter().zip(1..).flat_map(|(stage, number)| stage.configs.iter().map(move |name| (name, number)));
    let stage_of: HashMap<_, usize> = numbered.collect();

    // A config that does not exist yet, or that the user may not list, has no known cluster.
    let mut by_cluster: BTreeMap<Option<&str>, Vec<Cell>> = BTreeMap::new();
    let now = Timestamp::now();
    for entry in &report.status.resources {
        let row = rows.get(entry.name.as_str());
        let stage = stage_of.get(&entry.name).copied();
        let has_yet_to_start = stage.is_some_and(|number| stages[number - 1].updated == 0);
        let (state, cause) = match row {
            Some(row) if row.state(now) != State::Ready => (row.state(now), &*row.cause),
            _ if has_yet_to_start && state_of(entry) == State::Ready => {
                (State::Waiting, "it is Ready with earlier content, and its stage has not begun")
            }
            _ => (state_of(entry), entry.message.as_str()),
        };
        let cell = Cell { name: &entry.name, state, cause, stage };
        by_cluster.entry(row.map(|row| row.cluster.as_deref().unwrap_or(HOME_CLUSTER))).or_default().push(cell);
    }
    let mut clusters: Vec<_> = by_cluster.into_iter().collect();
    for (_, cells) in &mut clusters {
        cells.sort_by_key(|cell| (!cell.state.needs_a_person(), cell.stage));
    }
    clusters.sort_by_key(|(_, cells)| (!cells[0].state.needs_a_person(), cells[0].stage));
    let (shown, pager) = paged(&clusters, CLUSTERS_PER_PAGE, &context.params, &path_of(id), "grid");
    let in_list = Params::default().with("namespace", &id.namespace).with("set", id.object_name());
    Ok(html! {
        @if !stages.is_empty() {
            section #stages { h2 { "Stages" } ol.stages { @for (stage, number) in stages.iter().zip(1..) { (card(stage, number)) } } }
        }
        section #grid {
            h2 { "Configs by cluster " a.muted href=(in_list.url("/")) { "show as a list" } }
            @if clusters.is_empty() {
                p.muted { "The set has no configs. Check that its generators find something." }
            } @else {
                table.grid {
                    thead { tr { th { "Cluster" } th { "Configs" } } }
                    tbody { @for (cluster, cells) in shown { (grid_row(id, *cluster, cells, &in_list)) } }
                }
                (pager)
            }
        }
    })
}

fn card(stage: &StageStatus, number: usize) -> Markup {
    let (like, phase) = match stage.phase {
        StagePhase::Waiting => (State::Waiting, "Waiting"),
        StagePhase::Updating => (State::Progressing, "Updating"),
        StagePhase::Soaking => (State::Progressing, "Soaking"),
        StagePhase::Halted => (State::Stalled, "Halted"),
        StagePhase::Done => (State::Ready, "Done"),
    };
    html! {
        li.(like.slug()) {
            p { strong { "Stage " (number) } (mark(like, phase)) }
            progress value=(stage.ready) max=(stage.configs.len().max(1)) aria-label="Configs that are ready with the newest content" {}
            p.muted { (counted(stage.configs.len(), "config")) ": " (stage.updated) " updated, " (stage.ready) " ready" }
            @if !stage.message.is_empty() { p { (Text(&stage.message)) } }
        }
    }
}

fn grid_row(set: &ConfigId, cluster: Option<&str>, cells: &[Cell], in_list: &Params) -> Markup {
    let list = in_list.with("cluster", cluster.unwrap_or_default()).url("/");
    html! {
        tr data-key=[cluster] {
            th scope="row" { @if let Some(cluster) = cluster { a href=(list) { (Text(cluster)) } } @else { span.muted { "Not known" } } }
            td {
                div.tiles {
                    @for cell in cells.iter().take(MAX_CONFIGS_PER_CLUSTER) {
                        a.tile.(cell.state.slug()) data-key=(cell.name) title=(Text(cell.cause))
                            href=(path_of(&ConfigId::new(&set.namespace, cell.name))) {
                            strong { (Text(cell.name)) }
                            span {
                                (mark(cell.state, cell.state.label()))
                                @if let Some(stage) = cell.stage { span.muted { " · stage " (stage) } }
                            }
                        }
                    }
                    @if cells.len() > MAX_CONFIGS_PER_CLUSTER {
                        a.tile href=(list) { "and " (cells.len() - MAX_CONFIGS_PER_CLUSTER) " more" }
                    }
                }
            }
        }
    }
}
