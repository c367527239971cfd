//! Starts the watches and fills the caches.

use std::{collections::HashMap, sync::Arc};

use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    Operator,
    configs::{CONFIGS, ConfigSink},
    memory::{Memory, ObjectMemory},
    registry::Topic,
};
use crate::{
    api::{self, Json, names},
    cluster::{
        Actor, ApiError, Cluster, Metadata, Resource,
        watch::{Sink, Watch},
    },
    diff::{Ignore, Options, Secrecy, Stance, compare},
    manifest::key::ObjectKey,
    plan::{desired::finish_manifest, outcome::Trouble},
    sync::Subject,
};

impl Operator {
    fn spawn_watch<S: Sink>(&self, resource: Arc<Resource>, namespace: String, sink: S) {
        // Of CRDs, only that one changed is of interest, and the operator copes without knowing.
        let is_crd = resource.of.is_crd();
        let (client, period) = (self.cluster.client.clone(), self.settings.watch_period);
        tokio::spawn(
            Watch { client, resource, namespace, metadata_only: is_crd, period, sink: sink.into() }.run(is_crd),
        );
    }

    /// Returns once all configs are known. A standby gets this far.
    pub async fn follow_configs(&self) {
        let mut namespaces = self.settings.watch_namespaces.clone();
        namespaces.extend(namespaces.is_empty().then(String::new));
        let mut pending = Vec::new();
        for namespace in namespaces {
            let (listed, is_listed) = watch::channel(false);
            let sink = ConfigSink {
                configs: self.configs.clone(),
                namespace: namespace.clone(),
                unlisted: Default::default(),
                listed,
            };
            self.spawn_watch(CONFIGS.clone(), namespace, sink);
            pending.push(is_listed);
        }
        for mut is_listed in pending {
            let _ = is_listed.wait_for(|listed| *listed).await;
        }
    }

    /// Tracks every object in every inventory before any list begins, so that a restart reads none of them by itself.
    pub async fn fill_cache(self: &Arc<Self>) {
        if self.settings.watch_namespaces.is_empty() {
            self.spawn_watch(Resource::crds(), String::new(), Definitions(self.clone()));
        }
        let mut kinds = HashMap::new();
        for config in self.configs.all() {
            let Some(status) = &config.status else { continue };
            let mut memory = Memory::new(self, &config);
            let is_active = config.spec.as_ref().is_ok_and(|spec| !spec.suspend);
            for entry in status.resources.iter().filter(|entry| is_active && entry.uid.is_some()) {
                let id = (entry.api_version.clone(), entry.kind.clone());
                if !kinds.contains_key(&id) {
                    kinds.insert(id.clone(), self.cluster.catalog.resolve(&id.0, &id.1).await.ok());
                }
                let Some(Some(resource)) = kinds.get(&id) else { continue };
                let (key, mut object) = (resource.key(&entry.namespace, &entry.name), ObjectMemory::new(&memory.wake));
                object.tracked = Some(self.cache.track(resource, &key, &object.signal));
                memory.objects.insert(key, object);
            }
            let listed = status.resources.iter().filter(|entry| entry.role.is_none()).map(ObjectKey::of_entry);
            memory.listing = Some(self.registry.list(config.id(), listed.collect()));
            self.memories.lock().insert(config.id().clone(), memory);
        }
        self.cache.start().await;
    }
}

/// Tells the catalog and the configs concerned when a CRD comes, changes or goes.
struct Definitions(Arc<Operator>);

impl Sink for Definitions {
    fn listing(&self) {}

    fn put(&self, metadata: &Metadata, _: &RawValue) {
        if let Some((_, group)) = metadata.name.split_once('.') {
            self.0.cluster.catalog.forget(group);
            self.0.registry.announce(&Topic::Group(group.into()));
        }
    }

    fn listed(&self) {}

    fn delete(&self, metadata: &Metadata, object: &RawValue) {
        self.put(metadata, object);
    }

    fn blind(&self, _: &ApiError) {}
}

/// Applies this release's CRD, unless the cluster has it already.
pub async fn install_crd(cluster: &Arc<Cluster>) -> Result<(), Trouble> {
    let (actor, resource) = (Actor::itself(&Cluster::new(cluster.client.clone(), false)), Resource::crds());
    let explain = |error| crate::sync::explain(&error, &actor, Secrecy::Public);
    let key = resource.key("", names::CRD_NAME);
    let info = cluster.catalog.info(&resource).await.map_err(explain)?;
    let subject = Subject {
        actor: &actor,
        resource: &resource,
        kind: &info.schema,
        key: &key,
        secrecy: Secrecy::Public,
        manager: names::MANAGER,
    };
    let crd = api::crd().map_err(|error| Trouble::invalid(error.to_string()))?;
    let manifest = finish_manifest(&Json::from(&crd), &key, &info.schema).map_err(Trouble::invalid)?;
    let Some(live) = actor.get_value(&resource, &key).await.map_err(explain)? else {
        return subject.create(&manifest).await.map(drop);
    };
    let ignore = Ignore::default();
    let options = Options::new(Stance::Partial, names::MANAGER, &ignore);
    let checked = subject.check(&manifest, &live, &options, &compare(&manifest, &live, &info.schema, &options)).await?;
    if !checked.drift.is_empty() || checked.doubt.is_some() {
        let applied =
            actor.apply(&resource, &key, manifest, names::MANAGER, crate::cluster::Precondition::SameObject(&live));
        applied.await.map_err(explain)?;
        tracing::info!("the CRD has been updated");
    }
    Ok(())
}
