//! Decodes files in the same way as `-f` does.

use desiredconfig_core::manifest::read;
use serde_json::Value;

use crate::error::RenderError;

pub fn decode_text(bytes: &[u8], name: &str) -> Result<String, RenderError> {
    let text = read::decode_text(bytes, name).map_err(|error| RenderError::permanent(error.to_string()))?;
    Ok(text.into_owned())
}

pub fn documents(bytes: &[u8], name: &str) -> Result<Vec<Value>, RenderError> {
    let documents = read::documents(bytes, name).map_err(|error| RenderError::permanent(error.to_string()))?;
    Ok(documents.into_iter().map(|document| document.value).collect())
}

/// Returns the first document of a file such as `Chart.yaml`, or null if the file has none.
pub fn first_document(bytes: &[u8], name: &str) -> Result<Value, RenderError> {
    Ok(documents(bytes, name)?.into_iter().next().unwrap_or(Value::Null))
}
