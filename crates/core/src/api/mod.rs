//! The `DesiredConfig` resource: its types, and the names that the operator stores in a cluster.

mod history;
mod json;
pub mod names;
mod patterns;
mod source;
mod spec;
mod status;

pub use history::*;
pub use json::Json;
use kube_core::CustomResourceExt;
use serde_json::Value;
pub use source::*;
pub use spec::*;
pub use status::*;

/// The CustomResourceDefinition, as `desiredconfig crd` prints it.
pub fn crd() -> Result<Value, serde_json::Error> {
    let mut crd = serde_json::to_value(DesiredConfig::crd())?;
    // So that tools which go by `observedGeneration` do not take a config that was never looked at for a finished one.
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status");
    if let Some(status) = status.and_then(Value::as_object_mut) {
        status.insert("default".to_owned(), serde_json::to_value(Status::default())?);
        status.remove("nullable");
    }
    Ok(crd)
}

/// serde quotes the value that it did not expect, which could be a secret in the wrong place.
pub fn describe_decode_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let start = if text.starts_with("missing field") { Some(0) } else { text.rfind("expected ") };
    let telling = start.and_then(|at| text.get(at..)).unwrap_or("it is malformed");
    telling.split(" at line ").next().unwrap_or(telling).to_owned()
}
