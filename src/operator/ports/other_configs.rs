//! The other configs, from the watch on configs and from what each has published in the registry.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Instant,
};

use desiredconfig_core::{
    model::{Config, ConfigId, Error, ObjectKey, Severity, TargetCluster},
    pass::ports::{Listing, OtherConfigs, Target},
    plan::{
        dependency_graph::Component,
        moves::{Children, ListProgress, RelatedConfig, Relation},
        ownership::{OtherConfig, Peer},
    },
};

use super::context::Context;
use crate::{
    cluster::{Resource, may_self},
    operator::{
        registry::{ClusterKey, Lister, Topic},
        shared::Shared,
    },
    source::Repositories,
};

pub struct RegisteredConfigs<'a>(pub Context<'a>);

impl RegisteredConfigs<'_> {
    /// Returns who lists the object in that cluster, and has a change to that bring a pass.
    fn follow_listers(&self, cluster: TargetCluster, key: &ObjectKey) -> Vec<Lister> {
        let (registry, cluster) = (&self.0.shared.registry, ClusterKey::from(cluster));
        registry.follow(Topic::Listed(cluster.clone(), key.clone()), self.0.config.id());
        registry.listings.lock().listers(&cluster, key)
    }

    /// Asks as the user of the other config's kubeconfig.
    async fn may_write_through(&self, secret: &ObjectKey, Target { kind, key, .. }: Target<'_>) -> Result<bool, Error> {
        let unknown = |cause: &str| {
            Error::new(Severity::Transient, format!("cannot ask what the user of {secret} may do: {cause}"))
        };
        let other = self.0.shared.other_clusters.get(secret).await.ok_or_else(|| unknown("it is not connected"))?;
        let answer = may_self(&other.monitored.cluster.client, "patch", Some((&kind.resource, key))).await;
        answer.map_err(|error| unknown(&error.redacted()))
    }

    fn other_config(&self, id: &ConfigId, listers: &[Lister]) -> Option<OtherConfig> {
        self.follow(id);
        let config = self.get(id)?;
        let lists = |is_held_back| listers.contains(&Lister { id: id.clone(), is_held_back });
        let mode = self.0.shared.mode(config.spec.as_deref().ok());
        Some(OtherConfig { config, mode, lists: lists(false), holds_back: lists(true) })
    }
}

impl OtherConfigs for RegisteredConfigs<'_> {
    fn publish_listing(&self, listing: Listing) {
        let Context { shared, config, handles, .. } = self.0;
        handles.publish(shared, config, listing);
        shared.registry.note_read(config.id(), config.generation);
    }

    fn publish_progress(&self, progress: ListProgress) {
        if let Some(published) = self.0.shared.registry.relations.lock().get_mut(self.0.config.id()) {
            published.progress = Some(progress.into());
        }
    }

    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer {
        if !self.0.shared.cache.covers(&id.namespace) {
            return Peer::Unseen;
        }
        let other = self.get(id);
        let cluster = other.as_deref().unwrap_or(self.0.config).target();
        let Some(mut other) = self.other_config(id, &self.follow_listers(cluster, key)) else { return Peer::Gone };
        // The listing of a config that may run on another replica is not known here, so its inventory has to do.
        let Context { shared, config, .. } = self.0;
        let runs_here = match shared.leased_cluster(&other.config) {
            None => shared.is_leading(),
            cluster => cluster == shared.leased_cluster(config),
        };
        other.lists |= !runs_here && other.config.records(key);
        Peer::Living(other)
    }

    async fn listers(&self, key: &ObjectKey) -> Result<Vec<OtherConfig>, Error> {
        let listers = self.follow_listers(self.0.config.target(), key);
        let others = listers.iter().filter(|lister| lister.id != *self.0.config.id());
        Ok(others.filter_map(|lister| self.other_config(&lister.id, &listers)).collect())
    }

    async fn may_write(&self, other: &ConfigId, target: Target<'_>) -> Result<bool, Error> {
        let Target { kind, key, .. } = target;
        let Some(config) = self.get(other) else { return Ok(false) };
        if let Some(secret) = config.cluster_secret() {
            return Box::pin(self.may_write_through(&secret, target)).await;
        }
        let actor = self.0.shared.actor(other, config.spec.as_deref().ok());
        match actor.require_access("patch", &kind.resource, &key.namespace, &key.name).await {
            Ok(()) => Ok(true),
            Err(error) if error.missing_right().is_some() && !error.refuses_impersonation() => Ok(false),
            Err(error) => Err(self.0.explain(&error)),
        }
    }

    async fn related(&self) -> Result<Vec<RelatedConfig>, Error> {
        let Context { shared, config, .. } = self.0;
        let repositories = Repositories::of(config);
        let mut ids = shared.registry.relations.lock().related_to(config, &repositories);
        // A later commit can move an object back. It can also move between two of the config's own sources, which may be
        // polled apart.
        let is_neighbour = |(id, relation): (&ConfigId, &Relation)| {
            *relation == Relation::SameRepository && self.get(id).is_some_and(|it| it.may_take_from(config.target()))
        };
        if ids.iter().any(is_neighbour)
            || (repositories.has_repeat && self.0.handles.source_workers.lock().pollers().count() > 1)
        {
            ids.insert(config.id().clone(), Relation::SameRepository);
        }
        let mut related = with_progress(shared, config, ids);
        if !shared.is_leading() {
            let at_leader = related.extract_if(.., |other| shared.leased_cluster(&other.config).is_none());
            let at_leader = at_leader.map(|other| other.config).collect();
            related.extend(shared.questions.lock().stand_in(config.id(), at_leader, Instant::now()));
        }
        Ok(related)
    }

    fn request_poll(&self, other: &ConfigId, since: Instant) {
        let Context { shared, config, .. } = self.0;
        if !shared.is_leading() && self.get(other).is_some_and(|other| shared.leased_cluster(&other).is_none()) {
            shared.questions.lock().ask(config.id(), since, Instant::now());
        } else {
            request_poll(shared, other, since);
        }
    }

    fn is_any_unread(&self, before: Instant) -> bool {
        let Context { shared, config, .. } = self.0;
        // A config that is still connecting may turn out to be in this cluster. That takes seconds at most.
        let matters =
            |other: &Config| other.target() == TargetCluster::Unidentified || other.may_take_from(config.target());
        shared.configs.may_be_outdated() || shared.registry.has_unread_before(before, matters)
    }

    fn get(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.0.shared.configs.get(id)
    }

    fn follow(&self, id: &ConfigId) {
        self.0.shared.registry.follow(Topic::Config(id.clone()), self.0.config.id());
    }

    async fn require_read(&self, namespace: &str, name: Option<&str>) -> Result<(), Error> {
        let allowed =
            self.0.actor.require_access("get", &Resource::configs(), namespace, name.unwrap_or_default()).await;
        allowed.map_err(|error| self.0.explain(&error))
    }

    fn dependency_cycle(&self, other: &ConfigId) -> Option<Arc<Component>> {
        self.0.shared.registry.cycle_through(self.0.config.id(), other)
    }
}

/// Returns those of the related configs that an object of `config` could move to, each with what it has published here.
pub fn with_progress(shared: &Shared, config: &Config, ids: HashMap<ConfigId, Relation>) -> Vec<RelatedConfig> {
    let mut related = Vec::new();
    for (id, relation) in ids {
        let Some(other) = shared.configs.get(&id).filter(|other| other.may_take_from(config.target())) else {
            continue;
        };
        let mut relations = shared.registry.relations.lock();
        let Some(published) = relations.get_mut(&id) else { continue };
        let mut progress = published.progress.clone();
        if id == *config.id()
            && let Some(own) = &mut progress
        {
            Arc::make_mut(own).children = Children::None;
        }
        related.push(RelatedConfig { config: other, relation, progress, input_changed_at: published.input_changed_at });
    }
    related
}

/// Has the remotes of a config that runs here polled at once, unless a poll has begun since this time.
pub fn request_poll(shared: &Shared, id: &ConfigId, since: Instant) {
    let pollers = shared.registry.relations.lock().get_mut(id).map(|published| published.pollers.clone());
    for poller in pollers.iter().flatten().filter_map(Weak::upgrade) {
        poller.request_poll(since, &id.namespace);
    }
}
