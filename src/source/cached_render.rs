//! The last render of one source, and whether another would give the same.

use std::sync::Arc;

use desiredconfig_core::{
    model::{Stall, chart::OwnLookup},
    source::chart::{Earlier, is_same_but_for_own},
};
use desiredconfig_render::Revision;
use kube::core::Selector;

use super::{lookups::LookupReader, render::RenderOutput};
use crate::cluster::{
    Capabilities,
    cache::{ObjectQuery, TrackedObject, TrackedQuery, WatchCache},
    signal::ChangeSignal,
};

pub(super) struct CachedRender {
    pub revision: Revision,
    pub cluster: Arc<Capabilities>,
    pub output: RenderOutput,
    /// These keep the watches on what the chart has looked up.
    objects: Vec<TrackedObject>,
    lists: Vec<TrackedQuery>,
}

impl CachedRender {
    /// Has the signal raised whenever something changes that the render has looked up.
    pub async fn new(
        revision: Revision,
        cluster: Arc<Capabilities>,
        output: RenderOutput,
        watching: Watching<'_>,
    ) -> Self {
        let Watching { reader, cache, signal } = watching;
        let mut cached = Self { revision, cluster, output, objects: Vec::new(), lists: Vec::new() };
        // No watch is started for what the identity could not read. Whatever has none is read again at each poll.
        let answered = cached.output.chart.iter().flat_map(|chart| &chart.lookups).filter(|(_, answer)| answer.is_ok());
        for lookup in answered.map(|(lookup, _)| lookup.clone()).collect::<Vec<_>>() {
            let Ok(Some(resource)) = reader.resource(&lookup).await else { continue };
            let key = resource.key(&lookup.namespace, &lookup.name);
            if lookup.is_list() {
                let query = ObjectQuery {
                    namespace: key.namespace.to_string(),
                    name_prefix: String::new(),
                    selector: Selector::default(),
                };
                cached.lists.push(cache.subscribe(&resource, query, signal));
            } else {
                cached.objects.push(cache.track(&resource, &key, signal));
            }
        }
        // An object may have changed between its read and its watch. An error is retried by the poll alone, since its
        // render is not reused and would come back here.
        if cached.output.result.is_ok() && !(cached.objects.is_empty() && cached.lists.is_empty()) {
            signal.raise();
        }
        cached
    }

    /// Whether the result could change with the cluster. An error may come from a chart.
    pub fn depends_on_cluster(&self) -> bool {
        self.output.chart.is_some() || self.output.result.is_err()
    }

    /// Whether rendering the same revision for the same APIs would give the same.
    pub async fn is_current(&self, reader: &LookupReader, earlier: &Earlier) -> bool {
        // A right may have been granted since, and a remote may be back.
        let lasts = |stall| matches!(stall, Stall::InvalidSource | Stall::GeneratedValue | Stall::TooLarge);
        if self.output.result.as_ref().is_err_and(|error| !error.stall().is_some_and(lasts)) {
            return false;
        }
        let Some(chart) = &self.output.chart else { return true };
        if !earlier.meets(&chart.assumptions) {
            return false;
        }
        let state = self.output.result.as_ref().ok().and_then(|source| source.chart.as_ref());
        for (lookup, before) in &chart.lookups {
            let nothing_own = OwnLookup { lookup: lookup.clone(), names: Vec::new(), objects: Vec::new() };
            let own = state.and_then(|state| state.lookups.iter().find(|own| own.lookup == *lookup));
            let is_same = match (before, reader.read(lookup).await) {
                (Ok(before), Ok(now)) => is_same_but_for_own(own.unwrap_or(&nothing_own), before, &now),
                (Err(before), Err(now)) => *before == now,
                _ => false,
            };
            if !is_same {
                return false;
            }
        }
        true
    }
}

#[derive(Clone, Copy)]
pub(super) struct Watching<'a> {
    pub reader: &'a LookupReader,
    pub cache: &'a WatchCache,
    pub signal: &'a Arc<ChangeSignal>,
}
