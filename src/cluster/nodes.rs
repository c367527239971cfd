//! The requests about nodes and their pods that the operator and a preview both make.

use std::sync::Arc;

use desiredconfig_core::{api::Labels, discovery::Resource};
use kube::core::Selector;
use serde_json::Value;

use super::{actor::ObjectClient, error::ApiError};

pub fn resource() -> Arc<Resource> {
    Resource::known("v1", "Node", "nodes", false)
}

pub async fn names(actor: &ObjectClient, labels: &Labels) -> Result<Vec<String>, ApiError> {
    let selector = Selector::from_iter(labels.clone()).to_string();
    actor.list_names(&resource(), &selector).await
}

/// Returns why the server calls the pod invalid. A missing right or a taken name is no objection to the pod.
pub async fn validate_pod(actor: &ObjectClient, pod: &Value) -> Result<Option<String>, ApiError> {
    let Some(namespace) = pod["metadata"]["namespace"].as_str() else { return Ok(None) };
    match actor.dry_run_create(&Resource::known("v1", "Pod", "pods", true), namespace, pod).await {
        Err(error) if matches!(error.code, 400 | 422) => Ok(Some(error.message)),
        Err(error) if error.is_transient() && !error.is_stale() => Err(error),
        Ok(_) | Err(_) => Ok(None),
    }
}
