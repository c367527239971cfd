//! Whether a status speaks of the sources as they are now. An edit to a source raises no generation.

use std::sync::Once;

use desiredconfig_core::{
    api::{ObservedSource, READY, STALLED, names::REGENERATE_REQUESTED_AT},
    manifest::sources::release::RELEASE_RECORD_SELECTOR,
    model::inputs::{Input, InputKind, InputRef, InputUse, inputs},
    source::{InputValue, InputValues, basis},
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, ObjectMeta},
};

use crate::{
    cli::{configs::StoredConfig, terminal},
    source::helm::record_prefix,
};

/// How long the operator is given to notice a new source.
const NOTICE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sources {
    Current,
    Changed,
}

/// Reads only metadata, so no Secret's data reaches this process.
pub async fn compare(client: &Client, config: &StoredConfig) -> kube::Result<Sources> {
    let reader = Reader { client, namespace: config.metadata.namespace.as_deref().unwrap_or_default() };
    // What made a config fail need not be in its status, so only a Ready one is held to its values and its releases.
    let is_ready = config.status.holds(READY);
    let inputs = inputs(&config.spec.resources_from);
    let mut is_current = !is_ready || or_if_forbidden(reader.has_values(config, &inputs).await)?;
    for Input { object, .. } in inputs.iter().filter(|input| input.used_for == InputUse::Manifests) {
        is_current &= match object.kind {
            InputKind::HelmRelease => !is_ready || or_if_forbidden(reader.has_release(config, &object.name).await)?,
            kind => {
                let live = reader.metadata(object).await;
                let now = Timestamp::now();
                or_if_forbidden(live.map(|live| is_observed(config, kind.name(), &object.name, live.as_ref(), now)))?
            }
        };
    }
    Ok(if is_current { Sources::Current } else { Sources::Changed })
}

/// What may not be read counts as current.
fn or_if_forbidden(is_current: kube::Result<bool>) -> kube::Result<bool> {
    static WARNED: Once = Once::new();
    match is_current {
        Err(kube::Error::Api(status)) if status.code == 403 => {
            let message = format!("the status may be of an older version of a source: {}", status.message);
            WARNED.call_once(|| terminal::warn(&message));
            Ok(true)
        }
        other => other,
    }
}

struct Reader<'a> {
    client: &'a Client,
    namespace: &'a str,
}

impl Reader<'_> {
    fn api(&self, kind: &str) -> Api<DynamicObject> {
        let resource =
            if kind == "Secret" { ApiResource::erase::<Secret>(&()) } else { ApiResource::erase::<ConfigMap>(&()) };
        Api::namespaced_with(self.client.clone(), self.namespace, &resource)
    }

    async fn metadata(&self, input: &InputRef) -> kube::Result<Option<ObjectMeta>> {
        Ok(self.api(input.kind.name()).get_metadata_opt(&input.name).await?.map(|object| object.metadata))
    }

    /// Whether its charts were rendered with their values as they are now.
    async fn has_values(
        &self,
        StoredConfig { metadata, spec, status }: &StoredConfig,
        inputs: &[Input],
    ) -> kube::Result<bool> {
        let Some(fetched) = &status.fetched else { return Ok(true) };
        if inputs.iter().all(|input| input.used_for != InputUse::Values) {
            return Ok(true);
        }
        let mut values = InputValues::default();
        for Input { object, used_for } in inputs {
            let versions = match (used_for, object.kind) {
                (InputUse::Credential, _) => continue,
                (_, InputKind::HelmRelease) => {
                    let prefix = record_prefix(&object.name);
                    status.observed_sources.iter().filter(|source| source.name.starts_with(&prefix)).cloned().collect()
                }
                (_, kind) => {
                    let version = self.metadata(object).await?.and_then(|live| live.resource_version);
                    Vec::from_iter(version.map(|version| ObservedSource::stored(kind.name(), &object.name, &version)))
                }
            };
            values.0.insert(object.clone(), InputValue { json: None, versions });
        }
        let regenerate = metadata.annotations.as_ref().and_then(|all| all.get(REGENERATE_REQUESTED_AT));
        Ok(fetched.basis
            == basis(&spec.resources_from, status.observed_generation, regenerate.map(String::as_str), &values))
    }

    /// Whether the status has each of Helm's records of it.
    async fn has_release(&self, config: &StoredConfig, name: &str) -> kube::Result<bool> {
        let (observed, prefix) = (&config.status.observed_sources, record_prefix(name));
        let Some(store) = observed.iter().find(|source| source.name.starts_with(&prefix)) else { return Ok(true) };
        let selector = ListParams::default().labels(&format!("{RELEASE_RECORD_SELECTOR},name={name}"));
        let records = self.api(&store.kind).list_metadata(&selector).await?.items;
        let has = |version: &String| observed.iter().any(|source| source.resource_version == *version);
        Ok(!records.is_empty() && records.iter().flat_map(|record| &record.metadata.resource_version).all(has))
    }
}

fn is_observed(config: &StoredConfig, kind: &str, name: &str, live: Option<&ObjectMeta>, now: Timestamp) -> bool {
    let observed = config.status.observed_sources.iter().find(|source| source.kind == kind && source.name == name);
    match (observed, live) {
        (Some(observed), Some(live)) => live.resource_version.as_ref() == Some(&observed.resource_version),
        (Some(_), None) => false,
        (None, None) => true,
        // A config that may not read its source never lists it, and then Stalled is the answer. But the source may
        // also have been missing until a moment ago.
        (None, Some(live)) => {
            let is_new = live.creation_timestamp.as_ref().is_some_and(|made| now.duration_since(made.0) < NOTICE);
            config.status.holds(STALLED) && !is_new
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn observed(status: Value, seconds_old: i64) -> bool {
        let config = serde_json::from_value(json!({"metadata": {}, "status": status})).unwrap();
        let live = json!({"resourceVersion": "7", "creationTimestamp": "1970-01-01T00:00:00Z"});
        let now = Timestamp::from_second(seconds_old).unwrap();
        is_observed(&config, "Secret", "s", Some(&serde_json::from_value(live).unwrap()), now)
    }

    #[test]
    fn only_the_live_version_of_the_same_kind_counts() {
        let listing =
            |kind, version| json!({"observedSources": [{"kind": kind, "name": "s", "resourceVersion": version}]});
        assert!(observed(listing("Secret", "7"), 60));
        assert!(!observed(listing("Secret", "6"), 60));
        assert!(!observed(listing("ConfigMap", "7"), 60));
    }

    #[test]
    fn stalled_without_the_source_counts_once_the_operator_had_time_to_notice_it() {
        let stalled = json!({"conditions": [{"type": "Stalled", "status": "True", "observedGeneration": 1,
                                             "lastTransitionTime": "", "reason": "", "message": ""}]});
        assert!(!observed(stalled.clone(), 1));
        assert!(observed(stalled, 60));
    }
}
