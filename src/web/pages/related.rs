//! A picture of the configs around one config: what comes before it, and what comes after.

use std::collections::{BTreeMap, BTreeSet};

use desiredconfig_core::model::{ConfigId, ObjectKey};
use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    objects::state_of,
    parts::{badge, notice},
};
use crate::{
    view::{StoredConfig, html::Text},
    web::{
        app::Context,
        route::path_of,
        row::{State, dependencies, parent},
    },
};

/// One side of the picture has at most this many configs. Those that need a person come first.
const MAX_PER_SIDE: usize = 12;

struct Neighbour {
    id: ConfigId,
    /// What it is to the config in the middle.
    relation: &'static str,
    /// This is `None` for a config that is missing, or that the user may not list.
    state: Option<State>,
}

pub async fn section(context: &Context, config: &StoredConfig) -> Markup {
    let id = &config.id();
    let (parent, dependencies) = (parent(config), dependencies(config));
    // A set's own page has its configs, and a config in another cluster has no page.
    let entries = config.status.resources.iter().filter(|_| !id.is_set() && config.spec.cluster.is_none());
    let children: BTreeMap<_, _> = entries
        .filter(|entry| entry.role.is_none())
        .filter_map(|entry| Some((ConfigId::of_key(&ObjectKey::of_entry(entry))?, state_of(entry))))
        .collect();
    let named: BTreeSet<_> = parent.iter().chain(&dependencies).chain(children.keys()).collect();
    let listing =
        context.app.index.list(&context.user.rights, |row| named.contains(&row.id) || row.depends_on.contains(id));
    let rows = match listing.await {
        Ok(listing) => listing.rows,
        Err(error) => return notice("warning", "The related configs cannot be shown:", &error.message),
    };

    let now = Timestamp::now();
    let states: BTreeMap<_, _> = rows.iter().map(|row| (&row.id, row.state(now))).collect();
    let neighbour = |id: &ConfigId, relation| Neighbour { id: id.clone(), relation, state: states.get(id).copied() };
    let mut before = Vec::from_iter(parent.iter().map(|id| neighbour(id, "parent")));
    before.extend(dependencies.iter().map(|id| neighbour(id, "dependency")));
    let mut after = Vec::new();
    for (child, as_object) in &children {
        after.push(Neighbour { state: Some(*states.get(child).unwrap_or(as_object)), ..neighbour(child, "child") });
    }
    after.extend(rows.iter().filter(|row| row.depends_on.contains(id)).map(|row| neighbour(&row.id, "dependent")));
    html! {
        @if !before.is_empty() || !after.is_empty() {
            section #related {
                h2 { "Related configs" }
                div.graph {
                    (side("before", before))
                    div.node.own { strong { (id.object_name()) } span.muted { "this " @if id.is_set() { "set" } @else { "config" } } }
                    (side("after", after))
                }
            }
        }
    }
}

fn side(class: &str, mut neighbours: Vec<Neighbour>) -> Markup {
    neighbours.sort_by_key(|neighbour| neighbour.state);
    html! {
        @if !neighbours.is_empty() {
            ul.(class) data-key=(class) {
                @for Neighbour { id, relation, state } in neighbours.iter().take(MAX_PER_SIDE) {
                    li data-key={ (relation) (path_of(id)) } {
                        a.node href=(path_of(id)) {
                            strong { span.muted { (Text(&id.namespace)) "/" } (Text(id.object_name())) }
                            span {
                                @if let Some(state) = state { (badge(*state)) } @else { "Missing, or hidden from you" }
                                span.muted { " · " (relation) @if id.is_set() { " set" } }
                            }
                        }
                    }
                }
                @if neighbours.len() > MAX_PER_SIDE {
                    li { span.node.muted { "and " (neighbours.len() - MAX_PER_SIDE) " more" } }
                }
            }
        }
    }
}
