//! The records of a Helm release that is a source. Each revision has a new name, so they are listed by their labels.

use std::sync::Arc;

use kube::core::Selector;
use serde_json::Value;

use crate::{
    api::{ObservedSource, Spec},
    cluster::{
        Actor, ApiError, Resource,
        cache::{Cache, Query, Subscribed},
        signal::Signal,
    },
    manifest::sources::release::SELECTOR,
    model::ObjectKey,
};

pub fn follows_release(spec: &Spec) -> bool {
    spec.resources_from.iter().any(|source| source.helm_release.is_some())
}

/// Where Helm keeps its records, the default first.
pub fn stores() -> [Arc<Resource>; 2] {
    [Resource::known("v1", "Secret", "secrets", true), Resource::known("v1", "ConfigMap", "configmaps", true)]
}

/// The records as a JSON list, from the first store that has any. Their versions are added to `observed`.
pub async fn read(
    actor: &Actor,
    namespace: &str,
    name: &str,
    observed: &mut Vec<ObservedSource>,
) -> Result<Value, (ObjectKey, ApiError)> {
    let selector = format!("{SELECTOR},name={name}");
    let mut refusal = None;
    for store in stores() {
        let key = store.key(namespace, &format!("sh.helm.release.v1.{name}.*"));
        match actor.list(&store, namespace, &selector, |_, json| store.parse(json).ok()).await {
            Ok(records) if records.is_empty() => {}
            Ok(records) => {
                let text = |record: &Value, field| record["metadata"][field].as_str().unwrap_or_default().to_owned();
                observed.extend(records.iter().map(|record| ObservedSource {
                    kind: store.of.kind.to_string(),
                    name: text(record, "name"),
                    resource_version: text(record, "resourceVersion"),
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

/// Has any change to the records raise the signal. No watch is started for an identity that may not list them.
pub(super) async fn subscribe(
    (cache, actor): (&Cache, &Actor),
    spec: &Spec,
    namespace: &str,
    signal: &Arc<Signal>,
) -> Vec<Subscribed> {
    let mut subscribed = Vec::new();
    for release in spec.resources_from.iter().filter_map(|source| source.helm_release.as_ref()) {
        for store in stores() {
            if !actor.require("list", &store, namespace, "").await.is_err_and(|error| error.code == 403) {
                let name_prefix = format!("sh.helm.release.v1.{}.v", release.name);
                let query = Query { namespace: namespace.to_owned(), name_prefix, selector: Selector::default() };
                subscribed.push(cache.subscribe(&store, query, signal));
            }
        }
    }
    subscribed
}
