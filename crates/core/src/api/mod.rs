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
use serde_json::{Value, json};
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
    let mut crd = with_status_adjusted(DesiredConfig::crd())?;
    if let Some(spec) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec") {
        spec["x-kubernetes-validations"] = cluster::cluster_rules();
    }
    Ok(crd)
}

pub fn set_crd() -> Result<Value, serde_json::Error> {
    with_status_adjusted(DesiredConfigSet::crd())
}

fn with_status_adjusted(crd: CustomResourceDefinition) -> Result<Value, serde_json::Error> {
    let mut crd = serde_json::to_value(crd)?;
    let status = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status");
    if let Some(status) = status.and_then(Value::as_object_mut) {
        // Without a default status, tools that go by `observedGeneration` would take a new config for a finished one.
        status.insert("default".to_owned(), serde_json::to_value(Status::default())?);
        status.remove("nullable");
        // Only the operator writes the status, so `managedFields` need not list its fields.
        status.insert("x-kubernetes-map-type".to_owned(), "atomic".into());
        for list in ["/resources/items", "/history/items"] {
            status.get_mut("properties").and_then(|fields| fields.pointer_mut(list)).into_iter().for_each(make_opaque);
        }
    }
    Ok(crd)
}

/// Replaces an object's fields by a description of them. At each write of a config, the API server goes through all declared
/// fields of each item of a list about ten times, even those that the item does not have.
fn make_opaque(schema: &mut Value) {
    let describe = |(name, field): (&String, &Value)| match field["description"].as_str() {
        Some(description) => format!("`{name}`: {}", description.replace('\n', " ")),
        None => format!("`{name}`"),
    };
    let fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    let description = format!("Each item may have these fields:\n\n{}", fields.join("\n\n"));
    *schema = json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true});
}

/// Returns serde's message without the unexpected value that it quotes, which could be a secret in the wrong place.
pub fn describe_decode_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let start = if text.starts_with("missing field") { Some(0) } else { text.rfind("expected ") };
    let description = start.and_then(|at| text.get(at..)).unwrap_or("it is malformed");
    description.split(" at line ").next().unwrap_or(description).to_owned()
}
