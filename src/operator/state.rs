//! All that lasts from one pass over a config to the next, and how a replica that takes a config over rebuilds it.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    api::Mode,
    model::{Config, ObjectKey},
    pass::{Memory, ports::Listing},
    source::SnapshotLocation,
};

use super::{
    ports::{Handles, ObjectWatch, watch_snapshot},
    shared::Shared,
};
use crate::{cluster::Resource, telemetry::metrics::ConfigMetrics};

pub struct ConfigState {
    pub uid: Arc<str>,
    pub handles: Handles,
    pub series: ConfigMetrics,
    pub memory: Memory<ObjectWatch>,
}

/// The resource of each `apiVersion` and kind, if that could be found.
pub type ResolvedKinds = HashMap<(String, String), Option<Arc<Resource>>>;

impl ConfigState {
    pub fn new(shared: &Shared, config: &Config) -> Box<Self> {
        let id = config.id();
        Box::new(Self {
            uid: config.owner.uid.clone(),
            handles: Handles::new(shared, id),
            series: ConfigMetrics::new(id.namespace.clone(), id.name.clone()),
            memory: Memory::default(),
        })
    }

    /// Returns the state of a config that may have run elsewhere until now. It makes no request.
    pub fn restored(shared: &Shared, config: &Config) -> Box<Self> {
        let mut state = Self::new(shared, config);
        let Some(status) = &config.status else { return state };
        if is_active(config) && shared.mode(config.spec.as_deref().ok()) != Mode::Observe {
            for location in SnapshotLocation::in_use(status) {
                state.memory.watch_snapshot(location.slot, watch_snapshot(shared, config, location));
            }
        }
        // Until its first pass, a config is taken to list what it has in its inventory.
        let enforced = status.resources.iter().filter(|entry| entry.role.is_none()).map(ObjectKey::of_entry).collect();
        state.handles.publish(shared, config, Listing { enforced, held_back: Vec::new() });
        state
    }

    /// Tracks the objects at home that the status names. Whatever is missed here, the first pass reads by itself.
    pub async fn track_inventory(&mut self, shared: &Shared, config: &Config, kinds: &mut ResolvedKinds) {
        if !is_active(config) || config.cluster_secret().is_some() {
            return;
        }
        for entry in config.status.iter().flat_map(|status| &status.resources).filter(|entry| entry.uid.is_some()) {
            let kind = (entry.api_version.clone(), entry.kind.clone());
            if !kinds.contains_key(&kind) {
                kinds.insert(kind.clone(), shared.cluster.catalog.resolve(&entry.api_version, &entry.kind).await.ok());
            }
            let Some(Some(resource)) = kinds.get(&kind) else { continue };
            let key = resource.key(&entry.namespace, &entry.name);
            let mut watch = ObjectWatch::new(&self.handles.wake);
            watch.tracked = Some(shared.cache.track(resource, &key, &watch.signal));
            self.memory.watch_object(key, watch);
        }
    }
}

fn is_active(config: &Config) -> bool {
    config.spec.as_ref().is_ok_and(|spec| !spec.suspend)
}
