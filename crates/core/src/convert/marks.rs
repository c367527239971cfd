//! What the two tools' annotations ask for on an ordinary manifest. They count in a config with a source that is read as
//! that tool reads it.

use serde_json::Value;

use crate::{
    api::{Spec, Target, Tool, names},
    compare::path::{Path, Segment},
    model::{live::annotation, split_api_version},
};

fn reads_as(spec: &Spec, tool: Tool) -> bool {
    spec.resources_from.iter().any(|source| source.is_read_as(tool))
}

fn has_flux_mark(manifest: &Value, name: &str, value: &str) -> bool {
    let name = format!("kustomize.toolkit.fluxcd.io/{name}");
    let has_it = |map| manifest["metadata"][map][&name].as_str().is_some_and(|own| own.eq_ignore_ascii_case(value));
    has_it("labels") || has_it("annotations")
}

/// Whether the manifest is the ConfigMap that stands for one of Flux's sources.
pub fn is_source(manifest: &Value) -> bool {
    manifest["kind"] == "ConfigMap" && manifest["metadata"]["labels"][names::CONVERTED_SOURCE].is_string()
}

/// Whether several configs may list the object. Both tools let that pass, and repositories rely on it for Namespaces.
pub fn is_shared(manifest: &Value, spec: &Spec) -> bool {
    let is_namespace = manifest["kind"] == "Namespace" && manifest["apiVersion"] == "v1";
    is_source(manifest) || (is_namespace && spec.resources_from.iter().any(|source| source.read_as.is_some()))
}

pub fn asks_to_be_recreated(manifest: &Value, spec: &Spec) -> bool {
    let options = annotation(manifest, "argocd.argoproj.io/sync-options").unwrap_or_default();
    let is_asked = (reads_as(spec, Tool::Flux) && has_flux_mark(manifest, "force", "enabled"))
        || (reads_as(spec, Tool::ArgoCd) && options.split(',').any(|option| option.trim() == "Force=true"));
    is_asked && annotation(manifest, names::RECREATE).is_none()
}

/// Returns the object and its fields to ignore, if Flux would never update it.
pub fn fields_set_only_on_creation(manifest: &Value, namespace: &str, spec: &Spec) -> Option<(Target, Vec<Path>)> {
    let marks = [("ssa", "IfNotPresent"), ("ssa", "Ignore"), ("reconcile", "disabled")];
    if !reads_as(spec, Tool::Flux) || !marks.iter().any(|(name, value)| has_flux_mark(manifest, name, value)) {
        return None;
    }
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let is_elsewhere = manifest["metadata"]["namespace"].as_str().is_some_and(|own| own != namespace);
    let target = Target {
        group: Some(split_api_version(manifest["apiVersion"].as_str()?).0.to_owned()),
        kind: text(&manifest["kind"]),
        // Kustomize also gives the target namespace to a kind that it does not know to be cluster-scoped.
        namespace: text(&manifest["metadata"]["namespace"]).filter(|_| is_elsewhere),
        name: text(&manifest["metadata"]["name"]),
    };
    let fields = manifest.as_object()?.keys().map(|field| if field == "stringData" { "data" } else { field });
    let fields = fields.filter(|field| !["apiVersion", "kind", "metadata"].contains(field));
    Some((target, fields.map(|field| Path(vec![Segment::Field(field.to_owned())])).collect()))
}
