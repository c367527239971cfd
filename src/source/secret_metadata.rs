//! Lists the Secrets that a set's `clusters` generator selects.

use desiredconfig_core::{model::inputs::InputKind, set::generators::visible_part};
use kube::core::Selector;
use serde_json::{Map, Value};

use super::render_spec::input_resource;
use crate::cluster::{ApiError, ObjectClient};

/// Returns the `metadata` of each, as an expression may see it.
pub async fn list_secret_metadata(
    actor: &ObjectClient,
    namespace: &str,
    selector: &Selector,
) -> Result<Vec<Value>, ApiError> {
    let pick = |_: &str, json: &str| {
        let secret: Map<String, Value> = serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
        Ok(Some(visible_part(secret.into())))
    };
    actor.list(&input_resource(InputKind::Secret), namespace, &selector.to_string(), pick).await
}
