//! The requests about nodes and their pods that the operator and a preview both make.

use std::sync::Arc;

use desiredconfig_core::api::Labels;
use kube::core::Selector;
use serde_json::Value;

use crate::cluster::{Actor, ApiError, Resource};

pub fn resource() -> Arc<Resource> {
    Resource::known("v1", "Node", "nodes", false)
}

pub async fn names(actor: &Actor, labels: &Labels) -> Result<Vec<String>, ApiError> {
    let selector = Selector::from_iter(labels.clone()).to_string();
    actor.list(&resource(), "", &selector, |name, _| Some(name.to_owned())).await
}

/// Why the server calls the pod invalid. A missing right or a taken name is no objection.
pub async fn objection(actor: &Actor, pod: &Value) -> Option<String> {
    let namespace = pod["metadata"]["namespace"].as_str()?;
    let error = actor.dry_run_create(&Resource::known("v1", "Pod", "pods", true), namespace, pod).await.err()?;
    matches!(error.code, 400 | 422).then_some(error.message)
}
