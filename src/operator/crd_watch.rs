//! The watch on one cluster's CRDs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use desiredconfig_core::model::ObjectKey;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::registry::{Registry, Topic};
use crate::cluster::{
    ApiError, Cluster, Metadata, Resource,
    watch::{Sink, Watch},
};

/// One cluster's kinds, and whom to tell of a change to them.
#[derive(Clone)]
pub struct CrdWatch {
    pub cluster: Arc<Cluster>,
    /// The Secret through which the cluster is reached, if it is another one.
    pub secret: Option<ObjectKey>,
    pub registry: Arc<Registry>,
    pub watch_timeout: Duration,
}

impl CrdWatch {
    /// It never returns.
    pub async fn run(self) {
        let watch = Watch {
            client: self.cluster.client.clone(),
            resource: Resource::crds(),
            namespace: String::new(),
            timeout: self.watch_timeout,
            sink: Arc::new(CrdSink { watch: self, crds: Mutex::default() }),
        };
        watch.run().await;
    }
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
    watch: CrdWatch,
    crds: Mutex<Crds>,
}

impl CrdSink {
    fn announce(&self, crd_name: &str) {
        if let Some((_, group)) = crd_name.split_once('.') {
            self.watch.cluster.catalog.forget(group);
            self.watch.registry.announce(&Topic::Group(self.watch.secret.clone(), group.into()));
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
        self.watch.cluster.catalog.set_crds_watched(true);
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        self.crds.lock().announced.remove(&*metadata.name);
        self.announce(&metadata.name);
    }

    fn interrupted(&self) {
        self.watch.cluster.catalog.set_crds_watched(false);
    }

    fn caught_up(&self) {
        self.watch.cluster.catalog.set_crds_watched(true);
    }

    /// The catalog has stopped relying on the watch since it was interrupted, so there is nothing more to do.
    fn down(&self, _: &ApiError) {}
}
