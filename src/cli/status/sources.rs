//! Whether a status speaks of the sources as they are now. An edit to a source raises no generation.

use std::sync::Once;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, api::ObjectMeta};

use crate::{
    api::STALLED,
    cli::{configs::Stored, terminal},
};

/// How long the operator is given to notice a new source.
const NOTICE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sources {
    Current,
    Changed,
}

/// Reads only metadata, so no Secret's data reaches this process.
pub async fn compare(client: &Client, config: &Stored) -> kube::Result<Sources> {
    let namespace = config.metadata.namespace.as_deref().unwrap_or_default();
    for source in &config.spec.resources_from {
        let (kind, name, live) = match (&source.config_map, &source.secret) {
            (Some(map), _) => {
                let live = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_metadata_opt(&map.name).await;
                ("ConfigMap", &map.name, live.map(|found| found.map(|object| object.metadata)))
            }
            (_, Some(secret)) => {
                let live = Api::<Secret>::namespaced(client.clone(), namespace).get_metadata_opt(&secret.name).await;
                ("Secret", &secret.name, live.map(|found| found.map(|object| object.metadata)))
            }
            (None, None) => continue,
        };
        match live {
            Err(kube::Error::Api(status)) if status.code == 403 => {
                static WARNED: Once = Once::new();
                WARNED.call_once(|| {
                    terminal::warn(&format!(
                        "you may not get {kind} {name}, so the status may be of an older version of it"
                    ));
                });
            }
            live => {
                if !is_observed(config, kind, name, live?.as_ref(), Timestamp::now()) {
                    return Ok(Sources::Changed);
                }
            }
        }
    }
    Ok(Sources::Current)
}

fn is_observed(config: &Stored, kind: &str, name: &str, live: Option<&ObjectMeta>, now: Timestamp) -> bool {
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
