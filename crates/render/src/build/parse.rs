//! Decodes files in the same way as `-f` does.

use desiredconfig_core::manifest::read;
use serde_json::Value;

use crate::error::Failure;

pub fn decode_text(bytes: &[u8], name: &str) -> Result<String, Failure> {
    let text = read::text(bytes, name).map_err(|error| Failure::lasting(error.to_string()))?;
    Ok(text.into_owned())
}

/// Returns the first document of a file such as `Chart.yaml`, or null if the file has none.
pub fn first_document(bytes: &[u8], name: &str) -> Result<Value, Failure> {
    let documents = read::documents(bytes, name).map_err(|error| Failure::lasting(error.to_string()))?;
    Ok(documents.into_iter().next().map_or(Value::Null, |document| document.value))
}
