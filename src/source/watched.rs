//! Follows a config's sources, and parses the config anew only when it or one of them has changed.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Json, ObservedSource, Spec},
    model::{Config, Error, ObjectKey, Stall},
};
use serde_json::Value;

use super::{
    content::{Content, references},
    helm,
};
use crate::cluster::{
    Actor, ApiError,
    cache::{Cache, Tracked},
    signal::{Signal, Wake},
};

pub struct Sources {
    signal: Arc<Signal>,
    tracked: Vec<Option<Tracked>>,
    releases: helm::Followed,
    /// The spec that those are for.
    spec: Option<Arc<Spec>>,
    loaded: Option<Arc<Content>>,
}

impl Sources {
    pub fn new(wake: &Wake) -> Self {
        Self {
            signal: Signal::new(wake),
            tracked: Vec::new(),
            releases: helm::Followed::new(wake),
            spec: None,
            loaded: None,
        }
    }

    pub fn are_watched(&self) -> bool {
        self.tracked.iter().flatten().all(Tracked::is_watched) && self.releases.are_watched()
    }

    /// Fails with the source that could not be read.
    pub async fn load(
        &mut self,
        (cache, actor): (&Cache, &Actor),
        config: &Config,
        spec: &Arc<Spec>,
        fresh: bool,
    ) -> Result<Arc<Content>, (ObjectKey, ApiError)> {
        let current = self.loaded.clone().filter(|_| self.is_of(spec));
        if !(self.signal.take() | self.releases.take_change())
            && !fresh
            && self.are_watched()
            && let Some(content) = current
        {
            return Ok(content);
        }
        let (objects, observed) = self.read((cache, actor), config, spec, fresh).await?;
        let content = match current.filter(|content| content.observed == observed) {
            Some(content) => content,
            None => parse(config, spec, objects, observed).await.into(),
        };
        Ok(self.loaded.insert(content).clone())
    }

    fn is_of(&self, spec: &Arc<Spec>) -> bool {
        self.spec.as_ref().is_some_and(|known| Arc::ptr_eq(known, spec))
    }

    /// The object of each source, and their versions.
    pub(super) async fn read(
        &mut self,
        (cache, actor): (&Cache, &Actor),
        config: &Config,
        spec: &Arc<Spec>,
        fresh: bool,
    ) -> Result<(Vec<Option<Json>>, Vec<ObservedSource>), (ObjectKey, ApiError)> {
        // The former handles keep the watches running until the new ones are in place.
        let _former = (!self.is_of(spec)).then(|| std::mem::take(&mut self.tracked));
        self.releases.keep_only(spec);
        (self.spec, self.loaded) = (Some(spec.clone()), None);
        let references = references(spec, &config.id().namespace);
        self.tracked.resize_with(references.len(), || None);
        let (mut objects, mut observed) = (Vec::new(), Vec::new());
        for (((resource, key), slot), source) in references.into_iter().zip(&mut self.tracked).zip(&spec.resources_from)
        {
            if source.is_remote() {
                objects.push(None);
                continue;
            }
            if let Some(release) = &source.helm_release {
                let follow = |store: &_| self.releases.follow(cache, store, &key.namespace, &release.name);
                let records = helm::read(actor, &key.namespace, &release.name, &mut observed, follow).await?;
                objects.push(Some(Json::from(&records)));
                continue;
            }
            let read = async {
                cache.track_as(actor, slot, &resource, &key, &self.signal).await?.read(actor, &key, fresh).await
            };
            let live = read.await.map_err(|error| (key.clone(), error))?;
            let version = live.as_ref().map(|live| live.version.to_string());
            observed.extend(version.map(|version| ObservedSource::stored(&key.of.kind, &key.name, &version)));
            objects.push(live.map(|live| live.json));
        }
        Ok((objects, observed))
    }
}

pub(super) fn parse_all(objects: &[Option<Json>]) -> Vec<Value> {
    objects.iter().map(|json| json.as_ref().and_then(|json| json.parse().ok()).unwrap_or_default()).collect()
}

async fn parse(
    config: &Config,
    spec: &Arc<Spec>,
    objects: Vec<Option<Json>>,
    observed: Vec<ObservedSource>,
) -> Content {
    /// Above this, or with sources or CEL, parsing would hold up the other configs on its thread.
    const SMALL: usize = 64 << 10;
    let is_small = objects.is_empty() && spec.readiness.is_empty() && spec.wait_for.is_empty() && config.bytes < SMALL;
    let (spec, namespace, generation, seen) =
        (spec.clone(), config.id().namespace.clone(), config.generation, observed.clone());
    let work = move || Content::new(&spec, &namespace, generation, parse_all(&objects), seen);
    if is_small {
        return work();
    }
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Content {
        observed,
        desired: Err(Error::new(Stall::InvalidSpec, "the manifests could not be parsed")),
        lacks_source: false,
    })
}
