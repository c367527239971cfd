//! Lists the Secrets that a set's `clusters` generator selects.

use desiredconfig_core::model::inputs::InputKind;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::render_spec::input_resource;
use crate::cluster::{ApiError, ObjectClient};

/// Returns the `metadata` of each. Their data is never parsed.
pub async fn list_secret_metadata(
    actor: &ObjectClient,
    namespace: &str,
    selector: &Selector,
) -> Result<Vec<Value>, ApiError> {
    #[derive(Deserialize)]
    struct Secret {
        metadata: Value,
    }
    let pick = |_: &str, json: &str| {
        serde_json::from_str(json)
            .map(|Secret { metadata }| Some(metadata))
            .map_err(|error| ApiError::unreadable(&error))
    };
    actor.list(&input_resource(InputKind::Secret), namespace, &selector.to_string(), pick).await
}
