//! Finds out whether a config's status describes its ConfigMaps, Secrets and Helm releases as they are now. The generation
//! can't show that, since an edit to a source does not raise it.

use std::sync::Once;

use desiredconfig_core::{
    api::names::LAST_APPLIED,
    api::{ObservedSource, READY, SOURCE_READY, STALLED, Source, names::REGENERATE_REQUESTED_AT},
    manifest::sources::release::RELEASE_RECORD_SELECTOR,
    model::{
        LastApplied,
        inputs::{Input, InputKind, InputRef, InputUse, inputs},
    },
    source::{InputValue, InputValues, basis},
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, ObjectMeta},
};

use super::configs::StoredConfig;
use crate::source::helm::record_prefix;

/// How long the operator is given to notice a new source.
const NEW_SOURCE_GRACE: SignedDuration = SignedDuration::from_secs(10);

/// Whether any source has changed since the status was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sources {
    Current,
    Changed,
}

/// Compares the versions in the status with the live ones. It reads only metadata, so no Secret's data reaches this process.
pub async fn compare(client: &Client, config: &StoredConfig, warn: fn(&str)) -> kube::Result<Sources> {
    let current_if_forbidden = |is_current| current_if_forbidden(is_current, warn);
    let reader = SourceReader { client, namespace: config.metadata.namespace.as_deref().unwrap_or_default() };
    // The status of a config that has failed need not name the values or the release that it failed on, so those are
    // compared only if it has loaded them.
    let is_ready = config.status.holds(READY);
    let inputs = inputs(&config.spec.resources_from);
    let mut is_current = current_if_forbidden(match config.status.condition(SOURCE_READY) {
        Some(source) if source.status == "False" => {
            reader.are_settled(&inputs, source.last_transition_time.parse().ok()).await
        }
        Some(source) if source.status == "True" => reader.are_values_current(config, &inputs).await,
        _ => Ok(true),
    })?;
    // With remote sources, the status lists the variables of the last good content, and the basis stands for the newest.
    let is_listed = |input: &&Input| match input.used_for {
        InputUse::Manifests => true,
        InputUse::Variables => !config.spec.resources_from.iter().any(Source::is_remote),
        InputUse::Values | InputUse::Credential => false,
    };
    for Input { object, .. } in inputs.iter().filter(is_listed) {
        is_current &= match object.kind {
            InputKind::HelmRelease => {
                !is_ready || current_if_forbidden(reader.is_release_current(config, &object.name).await)?
            }
            _ => {
                let live = reader.metadata(object).await;
                let now = Timestamp::now();
                current_if_forbidden(live.map(|live| is_observed(config, object, live.as_ref(), now)))?
            }
        };
    }
    Ok(if is_current { Sources::Current } else { Sources::Changed })
}

/// Takes a source that the user may not read for current, and warns of that once.
fn current_if_forbidden(is_current: kube::Result<bool>, warn: fn(&str)) -> kube::Result<bool> {
    static WARNED: Once = Once::new();
    match is_current {
        Err(kube::Error::Api(status)) if status.code == 403 => {
            let message = format!("the status may be of an older version of a source: {}", status.message);
            WARNED.call_once(|| warn(&message));
            Ok(true)
        }
        other => other,
    }
}

/// Reads the metadata of the sources of a config in this namespace.
struct SourceReader<'a> {
    client: &'a Client,
    namespace: &'a str,
}

impl SourceReader<'_> {
    fn api(&self, kind: &str, namespace: &str) -> Api<DynamicObject> {
        let resource =
            if kind == "Secret" { ApiResource::erase::<Secret>(&()) } else { ApiResource::erase::<ConfigMap>(&()) };
        Api::namespaced_with(self.client.clone(), namespace, &resource)
    }

    async fn metadata(&self, input: &InputRef) -> kube::Result<Option<ObjectMeta>> {
        let api = self.api(input.kind.name(), input.namespace_or(self.namespace));
        Ok(api.get_metadata_opt(&input.name).await?.map(|object| object.metadata))
    }

    /// Returns whether a failure of the remote sources can be believed. It can't just after an edit to the values or a
    /// credential, since the status keeps the failure until the next attempt has ended.
    async fn are_settled(&self, inputs: &[Input], failing_since: Option<Timestamp>) -> kube::Result<bool> {
        for Input { object, used_for, .. } in inputs {
            if *used_for != InputUse::Manifests
                && object.kind != InputKind::HelmRelease
                && let Some(live) = self.metadata(object).await?
                && may_be_the_fix(&live, failing_since, Timestamp::now())
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether the config's charts were rendered with their values as they are now.
    async fn are_values_current(&self, config: &StoredConfig, inputs: &[Input]) -> kube::Result<bool> {
        let StoredConfig { metadata, spec, status, .. } = config;
        let Some(fetched) = &status.fetched else { return Ok(true) };
        // A client-side apply that changes only a null in the values leaves the generation as it is.
        let last_applied = metadata.annotations.as_ref().and_then(|all| all.get(LAST_APPLIED));
        let may_lack_nulls = last_applied.is_some() && spec.resources_from.iter().any(|source| source.helm.is_some());
        if !may_lack_nulls
            && !inputs.iter().any(|input| matches!(input.used_for, InputUse::Values | InputUse::Variables))
        {
            return Ok(true);
        }
        let mut sources = spec.resources_from.clone();
        if let Some(manifest) = last_applied {
            let managed_fields = &serde_json::json!(metadata.managed_fields).to_string();
            LastApplied { manifest, managed_fields }.restore_null_values(&mut sources);
        }
        let mut values = InputValues::default();
        for Input { object, used_for, .. } in inputs {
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
        let live_basis = basis(&sources, status.observed_generation, regenerate.map(String::as_str), &values);
        Ok(fetched.basis == live_basis)
    }

    /// Returns whether the status lists each of Helm's records of the release, in its live version.
    async fn is_release_current(&self, config: &StoredConfig, name: &str) -> kube::Result<bool> {
        let observed = &config.status.observed_sources;
        let prefix = record_prefix(name);
        // Helm keeps all records of a release in Secrets, or all in ConfigMaps.
        let Some(any_record) = observed.iter().find(|source| source.name.starts_with(&prefix)) else { return Ok(true) };
        let selector = ListParams::default().labels(&format!("{RELEASE_RECORD_SELECTOR},name={name}"));
        let records = self.api(&any_record.kind, self.namespace).list_metadata(&selector).await?.items;
        let is_observed = |version: &String| observed.iter().any(|source| source.resource_version == *version);
        Ok(!records.is_empty() && records.iter().flat_map(|record| &record.metadata.resource_version).all(is_observed))
    }
}

/// Returns whether the object was written a moment ago, and not before the failure began.
fn may_be_the_fix(live: &ObjectMeta, failing_since: Option<Timestamp>, now: Timestamp) -> bool {
    let edits = live.managed_fields.iter().flatten().filter_map(|entry| entry.time.as_ref());
    let Some(written) = edits.chain(&live.creation_timestamp).map(|time| time.0).max() else { return false };
    now.duration_since(written) < NEW_SOURCE_GRACE && failing_since.is_none_or(|since| since <= written)
}

/// Returns whether the status describes a ConfigMap or Secret as it is now. `live` is `None` if it does not exist.
fn is_observed(config: &StoredConfig, input: &InputRef, live: Option<&ObjectMeta>, now: Timestamp) -> bool {
    let mut listed = config.status.observed_sources.iter();
    match (listed.find(|source| InputRef::of_observed(source).as_ref() == Some(input)), live) {
        (Some(observed), Some(live)) => live.resource_version.as_ref() == Some(&observed.resource_version),
        (Some(_), None) => false,
        (None, None) => true,
        // A config that may not read its source never lists it, and then Stalled is the answer. But the source may
        // also have been missing until a moment ago.
        (None, Some(live)) => {
            let is_new = live
                .creation_timestamp
                .as_ref()
                .is_some_and(|created| now.duration_since(created.0) < NEW_SOURCE_GRACE);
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
        is_observed(&config, &InputRef::new(InputKind::Secret, "s"), Some(&serde_json::from_value(live).unwrap()), now)
    }

    #[test]
    fn a_failure_is_not_believed_just_after_an_edit_that_may_mend_it() {
        let live = serde_json::from_value(json!({"managedFields": [{"time": "1970-01-01T00:01:00Z"}]})).unwrap();
        let at = |second| Timestamp::from_second(second).unwrap();
        for (failing_since, now, expected) in [(30, 62, true), (30, 90, false), (61, 62, false)] {
            assert_eq!(may_be_the_fix(&live, Some(at(failing_since)), at(now)), expected, "{failing_since} {now}");
        }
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
