//! The `DesiredConfig` resource: its types, and the names that the operator stores in a cluster.

mod json;
pub mod names;
mod spec;
mod status;

pub use json::Json;
pub use spec::*;
pub use status::*;

use kube::CustomResourceExt;
use serde_json::Value;

/// The CustomResourceDefinition, as `desiredconfig crd` prints it.
pub fn crd() -> Result<Value, serde_json::Error> {
    serde_json::to_value(DesiredConfig::crd())
}
