//! A config's ConfigMaps, Secrets and Helm releases from the cache, and its remotes from the background workers.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{ObservedSource, Spec},
    compare::Secrecy,
    model::{
        Error,
        inputs::{InputKind, InputRef},
        provenance::RequiredRead,
    },
    pass::ports::{ReadFrom, Sources},
    set::{Purpose, RemoteQuery, Resolved},
    source::{InputValue, InputValues, Renders, chart::Earlier},
};
use kube::core::Selector;
use serde_json::Value;

use super::{
    context::{Context, waker},
    generators,
    target_access::TargetAccess,
    watch::ObjectWatch,
};
use crate::{
    cluster::{Audience, Resource, cache::ObjectQuery, explain, signal::Enqueue},
    operator::queue::Lane,
    source::{LookupReader, RenderSpec, SourceWorkers, WorkerContext, helm, input_resource},
};

pub struct WatchedSources<'a>(pub Context<'a>);

impl WatchedSources<'_> {
    async fn read_release(&self, watch: &mut ObjectWatch, release: &str) -> Result<InputValue, Error> {
        let Context { shared, config, actor, .. } = &self.0;
        let namespace = &config.id().namespace;
        // Only a store that the config has just listed is watched, so that no watch starts for an identity that may not.
        let subscribe = |store: &Arc<Resource>| {
            if !watch.is_subscribed(store) {
                let name_prefix = helm::record_prefix(release);
                let query =
                    ObjectQuery { namespace: namespace.to_string(), name_prefix, selector: Selector::default() };
                watch.subscribe(&shared.cache, store, query);
                // Helm may have written since that list.
                watch.signal.raise();
            }
        };
        let records = helm::read(actor, namespace, release, subscribe).await;
        records.map_err(|unread| explain(&unread.error, actor, Secrecy::Secret).context(unread.key))
    }

    /// Lets other configs have these workers' remotes polled.
    fn publish_pollers(&self, workers: &SourceWorkers) {
        if let Some(published) = self.0.shared.registry.relations.lock().get_mut(self.0.config.id()) {
            published.pollers = workers.pollers().map(|poller| Arc::downgrade(&poller)).collect();
        }
    }
}

impl Sources for WatchedSources<'_> {
    type Watch = ObjectWatch;

    /// A change to an input also tells the other configs that this one's list of objects is out of date.
    fn new_watch(&self) -> ObjectWatch {
        let registry = Arc::downgrade(&self.0.shared.registry);
        let (id, wake) = (self.0.config.id().clone(), self.0.handles.wake.clone());
        let note_and_wake: Enqueue = Arc::new(move || {
            if let Some(registry) = registry.upgrade()
                && let Some(published) = registry.relations.lock().get_mut(&id)
            {
                published.input_changed_at = Some(Instant::now());
            }
            wake();
        });
        ObjectWatch::new(&note_and_wake)
    }

    async fn read_input(&self, watch: &mut ObjectWatch, input: &InputRef, from: ReadFrom) -> Result<InputValue, Error> {
        if input.kind == InputKind::HelmRelease {
            return self.read_release(watch, &input.name).await;
        }
        let Context { shared, config, actor, .. } = &self.0;
        let resource = input_resource(input.kind);
        let key = input.key(&config.id().namespace);
        let read = async {
            let tracked =
                shared.cache.track_if_permitted(actor, &mut watch.tracked, &resource, &key, &watch.signal).await?;
            tracked.read(actor, &key, from).await
        };
        let live = read.await.map_err(|error| explain(&error, actor, Secrecy::Secret).context(&key))?;
        Ok(live.map_or_else(InputValue::default, |live| InputValue {
            versions: vec![ObservedSource::stored(&key.of.kind, &key.name, &live.version.to_string())],
            json: Some(live.json),
        }))
    }

    async fn require_read(&self, read: &RequiredRead) -> Result<(), Error> {
        // A review goes by the group and the plural alone.
        let resource = Resource::known(&format!("{}/v1", read.group), "", &read.plural, !read.namespace.is_empty());
        let allowed = self.0.actor.require_access(read.verb.name(), &resource, &read.namespace, &read.name).await;
        allowed.map_err(|error| self.0.explain(&error))
    }

    async fn render(&self, spec: &Spec, inputs: &InputValues, earlier: Arc<Earlier>) -> Renders {
        let Context { shared, config, handles, .. } = &self.0;
        let remotes = &shared.settings.remotes;
        let specs = match RenderSpec::all(spec, config.id(), inputs, &remotes.access(shared.trusts(config.id()))) {
            Ok(specs) => specs,
            Err(error) => {
                self.stop_rendering();
                return Renders::Failed(error);
            }
        };
        // A chart looks things up in the cluster that it is for.
        let TargetAccess { actor, cache } = match self.0.target() {
            Ok(access) => access,
            Err(error) => return Renders::Failed(error),
        };
        let mut workers = handles.source_workers.lock();
        workers.update(specs, earlier.clone(), || WorkerContext {
            remotes: remotes.clone(),
            reader: LookupReader { actor: actor.clone(), audience: Audience::ConfigAuthor, limited_to: Vec::new() },
            cache: cache.clone(),
            // A commit may change a thousand configs, and must not delay a correction.
            wake: waker(shared, config.id(), Lane::Bulk),
        });
        self.publish_pollers(&workers);
        workers.renders(&earlier)
    }

    async fn list_secrets(&self, watch: &mut ObjectWatch, selector: &Selector) -> Result<Vec<Value>, Error> {
        generators::list_secrets(&self.0, watch, selector).await
    }

    async fn resolve(
        &self,
        purpose: Purpose,
        queries: &[RemoteQuery],
        inputs: &InputValues,
    ) -> Result<Option<Vec<Resolved>>, Error> {
        let answers = generators::resolve(&self.0, purpose, queries, inputs);
        self.publish_pollers(&self.0.handles.source_workers.lock());
        answers
    }

    fn set_earlier(&self, earlier: Arc<Earlier>) {
        self.0.handles.source_workers.lock().set_earlier(earlier);
    }

    fn stop_rendering(&self) {
        let mut workers = self.0.handles.source_workers.lock();
        *workers = SourceWorkers::default();
        self.publish_pollers(&workers);
    }
}
