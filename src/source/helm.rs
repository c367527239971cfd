//! The records of a Helm release that is a source. Each revision has a new name, so they are listed by their labels.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Json, ObservedSource},
    manifest::sources::release::RELEASE_RECORD_SELECTOR,
    model::ObjectKey,
    source::InputValue,
};
use serde_json::Value;

use crate::cluster::{ApiError, ObjectClient, Resource};

/// Returns the kinds that Helm keeps its records as, the default first.
pub fn stores() -> [Arc<Resource>; 2] {
    [Resource::known("v1", "Secret", "secrets", true), Resource::known("v1", "ConfigMap", "configmaps", true)]
}

/// Returns how the name of each of the release's records begins.
pub fn record_prefix(release: &str) -> String {
    format!("sh.helm.release.v1.{release}.v")
}

pub struct UnreadRecords {
    /// The kind, the namespace and the pattern of names that could not be listed.
    pub key: ObjectKey,
    pub error: ApiError,
}

/// Returns the records of the first store that has any. `on_listed` is called with each store that could be listed.
pub async fn read(
    actor: &ObjectClient,
    namespace: &str,
    release: &str,
    mut on_listed: impl FnMut(&Arc<Resource>),
) -> Result<InputValue, UnreadRecords> {
    let selector = format!("{RELEASE_RECORD_SELECTOR},name={release}");
    let mut refusal = None;
    for store in stores() {
        let key = store.key(namespace, &format!("sh.helm.release.v1.{release}.*"));
        match actor.list_values(&store, namespace, &selector).await {
            Ok(records) => {
                on_listed(&store);
                if !records.is_empty() {
                    let versions = records.iter().map(|record| version_of(&store, record)).collect();
                    return Ok(InputValue { json: Some(Json::from(&Value::Array(records))), versions });
                }
            }
            // The right to list the store that is in use is enough.
            Err(error) if error.code == 403 && store.of.is("", "Secret") => {
                refusal = Some(UnreadRecords { key, error })
            }
            Err(error) if error.code == 403 => {}
            Err(error) => return Err(UnreadRecords { key, error }),
        }
    }
    match refusal {
        Some(refusal) => Err(refusal),
        None => Ok(InputValue { json: Some(Json::from(&Value::Array(Vec::new()))), versions: Vec::new() }),
    }
}

fn version_of(store: &Resource, record: &Value) -> ObservedSource {
    let text = |field| record["metadata"][field].as_str().unwrap_or_default();
    ObservedSource::stored(&store.of.kind, text("name"), text("resourceVersion"))
}
