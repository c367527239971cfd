//! The `DesiredConfig` resource: its types, and the names that the operator stores in a cluster.

mod approval;
mod cluster;
mod derived;
mod history;
mod json;
pub mod names;
mod patterns;
mod policies;
mod references;
mod rendering;
mod set;
mod source;
mod spec;
mod stage;
mod status;

pub use approval::*;
pub use cluster::*;
pub use history::*;
pub use json::Json;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_core::CustomResourceExt;
pub use policies::*;
pub use references::*;
pub use rendering::*;
use serde_json::Value;
pub use set::*;
pub use source::*;
pub use spec::*;
pub use stage::*;
pub use status::*;

/// Returns the CustomResourceDefinitions of configs and of sets, as `desiredconfig crd` prints them.
pub fn crds() -> Result<[Value; 2], serde_json::Error> {
    Ok([crd()?, set_crd()?])
}

pub fn crd() -> Result<Value, serde_json::Error> {
    let mut crd = with_default_status(DesiredConfig::crd())?;
    if let Some(spec) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec") {
        spec["x-kubernetes-validations"] = cluster::cluster_rules();
    }
    Ok(crd)
}

pub fn set_crd() -> Result<Value, serde_json::Error> {
    with_default_status(DesiredConfigSet::crd())
}

fn with_default_status(crd: CustomResourceDefinition) -> Result<Value, serde_json::Error> {
    let mut crd = serde_json::to_value(crd)?;
    // Without a default status, tools that go by `observedGeneration` would take a new config for a finished one.
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status");
    if let Some(status) = status.and_then(Value::as_object_mut) {
        status.insert("default".to_owned(), serde_json::to_value(Status::default())?);
        status.remove("nullable");
    }
    Ok(crd)
}

/// Returns serde's message without the unexpected value that it quotes, which could be a secret in the wrong place.
pub fn describe_decode_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let start = if text.starts_with("missing field") { Some(0) } else { text.rfind("expected ") };
    let description = start.and_then(|at| text.get(at..)).unwrap_or("it is malformed");
    description.split(" at line ").next().unwrap_or(description).to_owned()
}
