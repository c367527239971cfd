//! Converts one object into the whole manifest of a config or a set.

use serde_json::{Value, json};

use super::{application, application_set, context::Context, failure::Failure, flux, name::ObjectName};
use crate::{
    api::names,
    model::{
        live::{annotate, annotation},
        split_api_version,
    },
};

/// A chart can render an Application that renders another without end.
const MAX_DEPTH: usize = 16;

/// These order an object among its siblings, or keep it from being pruned. They mean the same on its config.
pub(super) const COPIED_MARKS: [&str; 6] = [
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/sync-options",
    "kustomize.toolkit.fluxcd.io/prune",
    "helm.sh/resource-policy",
    names::WAVE,
    names::PRUNE,
];

pub struct Converted {
    pub manifest: Value,
    pub warnings: Vec<String>,
}

pub fn convert(object: &Value, context: &Context) -> Result<Converted, Failure> {
    let name = ObjectName::of(object, context.default_namespace);
    if !name.is_valid() {
        return Err(Failure::new("metadata", "its name or its namespace is not valid"));
    }
    if context.tree.ancestors.len() >= MAX_DEPTH {
        return Err(Failure::new("metadata", format!("it is nested in {MAX_DEPTH} others, which is the limit")));
    }
    let mut fields = object.as_object().into_iter().flatten().map(|(field, _)| field.as_str());
    // `operation` is a sync that somebody has asked of Argo CD.
    let is_known = |field: &str| ["apiVersion", "kind", "metadata", "spec", "status", "operation"].contains(&field);
    if let Some(field) = fields.find(|field| !is_known(field)) {
        return Err(Failure::new(field, format!("it is no known field of the {}", name.kind)));
    }
    let place = context.place_of(object, &name);
    let mut warnings = Vec::new();
    let version = split_api_version(object["apiVersion"].as_str().unwrap_or_default()).1;
    let spec = match (name.kind.as_str(), version) {
        ("Kustomization", "v1" | "v1beta2" | "v1beta1") => {
            flux::kustomization(object, &flux::Object { name: &name, place: &place, context }, &mut warnings)?
        }
        ("HelmRelease", "v2" | "v2beta2" | "v2beta1") => {
            flux::helm_release(object, &flux::Object { name: &name, place: &place, context }, &mut warnings)?
        }
        ("Application", "v1alpha1") => application::spec(object, context, &mut warnings)?,
        ("ApplicationSet", "v1alpha1") => {
            let tree = &context.tree_below(&name, context.namespace);
            application_set::spec(object, &name, &Context { tree, ..*context }, &mut warnings)?
        }
        _ => return Err(Failure::new("apiVersion", "this version of the kind is not known")),
    };
    let mut manifest = without_spec(object, context);
    manifest["spec"] = spec;
    Ok(Converted { manifest, warnings })
}

/// Returns the kind and the metadata of the object's config.
pub(super) fn without_spec(object: &Value, context: &Context) -> Value {
    let name = ObjectName::of(object, context.default_namespace);
    let place = context.place_of(object, &name);
    let kind = if name.kind == "ApplicationSet" { names::SET_KIND } else { names::KIND };
    let metadata = json!({"name": place.name, "namespace": place.namespace});
    let mut manifest = json!({"apiVersion": names::API_VERSION, "kind": kind, "metadata": metadata});
    annotate(&mut manifest, names::CONVERTED_FROM, Some(name.path()));
    for mark in COPIED_MARKS {
        let value = annotation(object, mark).or(object["metadata"]["labels"][mark].as_str());
        annotate(&mut manifest, mark, value.map(str::to_owned));
    }
    manifest
}
