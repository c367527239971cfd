//! The records of a Helm release that is a source. Each revision has a new name, so they are listed by their labels.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    api::{ObservedSource, Spec},
    manifest::sources::release::SELECTOR,
    model::ObjectKey,
};
use kube::core::Selector;
use serde_json::Value;

use crate::cluster::{
    Actor, ApiError, Resource,
    cache::{Cache, Query, Subscribed},
    parse_object,
    signal::{Signal, Wake},
};

pub fn follows_release(spec: &Spec) -> bool {
    spec.resources_from.iter().any(|source| source.helm_release.is_some())
}

/// Where Helm keeps its records, the default first.
pub fn stores() -> [Arc<Resource>; 2] {
    [Resource::known("v1", "Secret", "secrets", true), Resource::known("v1", "ConfigMap", "configmaps", true)]
}

/// The records as a JSON list, from the first store that has any. Their versions are added to `observed`, and
/// `listed` is told of each store that could be listed.
pub async fn read(
    actor: &Actor,
    namespace: &str,
    name: &str,
    observed: &mut Vec<ObservedSource>,
    mut listed: impl FnMut(&Arc<Resource>),
) -> Result<Value, (ObjectKey, ApiError)> {
    let selector = format!("{SELECTOR},name={name}");
    let mut refusal = None;
    for store in stores() {
        let key = store.key(namespace, &format!("sh.helm.release.v1.{name}.*"));
        match actor
            .list(&store, namespace, &selector, |_, json| parse_object(&store, json).ok())
            .await
            .inspect(|_| listed(&store))
        {
            Ok(records) if records.is_empty() => {}
            Ok(records) => {
                observed.extend(records.iter().map(|record| {
                    let text = |field| record["metadata"][field].as_str().unwrap_or_default();
                    ObservedSource::stored(&store.of.kind, text("name"), text("resourceVersion"))
                }));
                return Ok(records.into());
            }
            // The right to list the store that is in use is enough.
            Err(error) if error.code == 403 => refusal = refusal.or(store.of.is("", "Secret").then_some((key, error))),
            Err(error) => return Err((key, error)),
        }
    }
    refusal.map_or(Ok(Value::Array(Vec::new())), Err)
}

/// The watches on one config's releases. Each has a signal of its own, since that is what tells subscriptions apart.
pub(super) struct Followed {
    wake: Wake,
    watches: HashMap<(String, Arc<Resource>), (Arc<Signal>, Subscribed)>,
}

impl Followed {
    pub fn new(wake: &Wake) -> Self {
        Self { wake: wake.clone(), watches: HashMap::new() }
    }

    pub fn are_watched(&self) -> bool {
        self.watches.values().all(|(_, subscribed)| subscribed.is_watched())
    }

    /// Whether any record may have changed since the last call.
    pub fn take_change(&self) -> bool {
        self.watches.values().filter(|(signal, _)| signal.take()).count() > 0
    }

    pub fn keep_only(&mut self, spec: &Spec) {
        let named = || spec.resources_from.iter().filter_map(|source| source.helm_release.as_ref());
        self.watches.retain(|(name, _), _| named().any(|release| release.name == *name));
    }

    /// For a store that the config has just listed, so that no watch is started for an identity that may not.
    pub fn follow(&mut self, cache: &Cache, store: &Arc<Resource>, namespace: &str, name: &str) {
        self.watches.entry((name.to_owned(), store.clone())).or_insert_with(|| {
            let (signal, name_prefix) = (Signal::new(&self.wake), format!("sh.helm.release.v1.{name}.v"));
            let query = Query { namespace: namespace.to_owned(), name_prefix, selector: Selector::default() };
            let subscribed = cache.subscribe(store, query, &signal);
            // Helm may have written since that list.
            signal.raise();
            (signal, subscribed)
        });
    }
}
