//! Tells the catalog and the configs concerned when kinds change: a CRD comes, changes or goes, or the control plane is
//! upgraded. The operator copes without the right to watch CRDs.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::{queue::Lane, registry::Topic, shared::Shared};
use crate::cluster::{
    ApiError, Metadata, Resource, follow_upgrades,
    watch::{Sink, Watch},
};

/// Reads all kinds again, and queues every config, whenever the control plane is upgraded. It never returns.
pub async fn follow_control_plane(shared: Arc<Shared>) {
    let on_upgrade = || {
        shared.cluster.catalog.forget_all();
        for config in shared.configs.all() {
            shared.queue.push(config.id(), Lane::Bulk);
        }
    };
    follow_upgrades(&shared.cluster.client, on_upgrade).await;
}

/// Reads a group's kinds again, and wakes the configs that use them, whenever one of its CRDs changes. It never returns.
pub async fn follow_crds(shared: Arc<Shared>) {
    let watch = Watch {
        client: shared.cluster.client.clone(),
        resource: Resource::crds(),
        namespace: String::new(),
        timeout: shared.settings.watch_period,
        sink: Arc::new(CrdSink { shared, crds: Mutex::default() }),
    };
    watch.run().await;
}

/// The resource version of each CRD, by name.
type CrdVersions = HashMap<String, String>;

#[derive(Default)]
struct Crds {
    /// The versions that have been announced.
    announced: CrdVersions,
    /// While a list is under way, what it has brought so far. Only what differs is announced, at the list's end.
    being_listed: Option<CrdVersions>,
}

struct CrdSink {
    shared: Arc<Shared>,
    crds: Mutex<Crds>,
}

impl CrdSink {
    fn announce(&self, crd_name: &str) {
        if let Some((_, group)) = crd_name.split_once('.') {
            self.shared.cluster.catalog.forget(group);
            self.shared.registry.announce(&Topic::Group(group.into()));
        }
    }
}

impl Sink for CrdSink {
    const METADATA_ONLY: bool = true;
    const OPTIONAL_NAME: Option<&'static str> = Some("CRDs");

    fn list_started(&self) {
        self.crds.lock().being_listed = Some(CrdVersions::new());
    }

    fn put(&self, metadata: &Metadata, _: &RawValue) {
        let name = metadata.name.to_string();
        let version = metadata.resource_version.to_string();
        let mut crds = self.crds.lock();
        if let Some(listed) = &mut crds.being_listed {
            listed.insert(name, version);
            return;
        }
        crds.announced.insert(name, version);
        self.announce(&metadata.name);
    }

    fn list_finished(&self) {
        let mut crds = self.crds.lock();
        let Some(listed) = crds.being_listed.take() else { return };
        for name in crds.announced.keys().chain(listed.keys()) {
            if crds.announced.get(name) != listed.get(name) {
                self.announce(name);
            }
        }
        crds.announced = listed;
        self.shared.cluster.catalog.set_crds_watched(true);
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        self.crds.lock().announced.remove(&*metadata.name);
        self.announce(&metadata.name);
    }

    fn interrupted(&self) {
        self.shared.cluster.catalog.set_crds_watched(false);
    }

    fn caught_up(&self) {
        self.shared.cluster.catalog.set_crds_watched(true);
    }

    /// The catalog has stopped relying on the watch since it was interrupted, so there is nothing more to do.
    fn down(&self, _: &ApiError) {}
}
