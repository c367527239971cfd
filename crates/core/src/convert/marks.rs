//! What the two tools' annotations ask for on an ordinary manifest. They count in a config with a source that is read as
//! that tool reads it.

use serde_json::Value;

use crate::{
    api::{Spec, Target, Tool, names},
    compare::path::{Path, Segment},
    manifest::prepare::Directives,
    model::{ObjectKey, live::annotation, split_api_version},
};

fn reads_as(spec: &Spec, tool: Tool) -> bool {
    spec.resources_from.iter().any(|source| source.is_read_as(tool))
}

/// Flux's Helm controller knows none of these marks.
fn reads_as_kustomization(spec: &Spec) -> bool {
    spec.resources_from.iter().any(|source| source.is_read_as(Tool::Flux) && source.helm.is_none())
}

pub(super) fn has_flux_mark(manifest: &Value, name: &str, value: &str) -> bool {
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

/// Whether the key is that of such a ConfigMap, as far as its name tells.
pub fn is_source_key(key: &ObjectKey) -> bool {
    let kinds = [".gitrepository", ".ocirepository", ".helmrepository", ".helmchart", ".externalartifact"];
    key.of.is("", "ConfigMap") && kinds.iter().any(|kind| key.name.ends_with(kind))
}

pub fn add_directives(directives: &mut Directives, manifest: &Value, spec: &Spec) {
    let options = annotation(manifest, "argocd.argoproj.io/sync-options").unwrap_or_default();
    let is_forced = (reads_as_kustomization(spec) && has_flux_mark(manifest, "force", "enabled"))
        || (reads_as(spec, Tool::ArgoCd) && options.split(',').any(|option| option.trim() == "Force=true"));
    directives.recreate |= is_forced && annotation(manifest, names::RECREATE).is_none();
    directives.is_left_alone = is_left_alone(manifest, spec);
    directives.keeps_hand_edits = reads_as_kustomization(spec) && has_flux_mark(manifest, "ssa", "Merge");
}

/// Whether Flux would neither create nor update the object. The mark counts on the manifest and on the live object.
pub fn is_left_alone(object: &Value, spec: &Spec) -> bool {
    reads_as_kustomization(spec) && is_never_applied(object)
}

pub(super) fn is_never_applied(object: &Value) -> bool {
    has_flux_mark(object, "ssa", "Ignore") || has_flux_mark(object, "reconcile", "disabled")
}

/// Returns the object and its fields to ignore, if Flux would create it and never update it.
pub fn fields_set_only_on_creation(manifest: &Value, namespace: &str, spec: &Spec) -> Option<(Target, Vec<Path>)> {
    let skips_upgrades = || spec.resources_from.iter().flat_map(|source| &source.helm).any(|it| it.skip_crd_upgrades);
    let is_only_created = (reads_as_kustomization(spec) && has_flux_mark(manifest, "ssa", "IfNotPresent"))
        || (annotation(manifest, names::CHART_CRD).is_some() && skips_upgrades());
    if !is_only_created {
        return None;
    }
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let is_elsewhere = manifest["metadata"]["namespace"].as_str().is_some_and(|own| own != namespace)
        && manifest["kind"] != "CustomResourceDefinition";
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
