//! Applies a config's `kustomize` settings as a Flux Kustomization applies its own: they edit the kustomization, and
//! are no overlay on top of it.

use desiredconfig_core::{
    api::{KustomizeImage, KustomizeOptions},
    manifest::yaml,
};
use serde_json::{Value, json};

use super::fields::{get, set, take};
use crate::{build::parse::documents, error::RenderError};

/// Applies all settings but `labels` and `annotations`.
pub fn apply(kustomization: &mut Value, options: &KustomizeOptions) -> Result<(), RenderError> {
    if kustomization.is_null() {
        *kustomization = json!({});
    }
    let KustomizeOptions { namespace, name_prefix, name_suffix, components, images, patches, .. } = options;
    for (field, value) in [("namespace", namespace), ("namePrefix", name_prefix), ("nameSuffix", name_suffix)] {
        if let Some(value) = value {
            set(kustomization, field, json!(value));
        }
    }
    edit_list(kustomization, "components", |list| list.extend(components.iter().map(|path| json!(path))))?;
    edit_list(kustomization, "patches", |list| list.extend(patches.iter().map(|patch| json!(patch))))?;
    edit_list(kustomization, "labels", |list| list.extend(options.common_labels.iter().map(|labels| json!(labels))))?;
    for (key, value) in &options.common_annotations {
        let mut annotations = take(kustomization, "commonAnnotations");
        if !annotations.is_null() && !annotations.is_object() {
            return Err(RenderError::permanent("commonAnnotations must be a map"));
        }
        annotations[key] = json!(value);
        set(kustomization, "commonAnnotations", annotations);
    }
    edit_list(kustomization, "replicas", |list| {
        list.retain(|existing| options.replicas.iter().all(|replicas| *get(existing, "name") != replicas.name));
        list.extend(options.replicas.iter().map(|replicas| json!(replicas)));
    })?;
    edit_list(kustomization, "images", |list| images.iter().for_each(|image| merge_image(list, image)))
}

fn edit_list(kustomization: &mut Value, field: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Result<(), RenderError> {
    let mut list = match take(kustomization, field) {
        Value::Null => Vec::new(),
        Value::Array(list) => list,
        _ => return Err(RenderError::permanent(format!("{field} must be a list"))),
    };
    edit(&mut list);
    if !list.is_empty() {
        set(kustomization, field, list.into());
    }
    Ok(())
}

fn merge_image(images: &mut Vec<Value>, image: &KustomizeImage) {
    let Some(existing) = images.iter_mut().find(|existing| *get(existing, "name") == image.name) else {
        images.push(json!(image));
        return;
    };
    let is_set = |value: &Option<String>| value.as_ref().is_some_and(|text| !text.is_empty());
    if is_set(&image.new_name) {
        set(existing, "newName", json!(image.new_name));
    }
    // A former digest beside a new tag would decide what is pulled.
    if is_set(&image.new_tag) || is_set(&image.digest) {
        set(existing, "newTag", json!(image.new_tag));
        set(existing, "digest", json!(image.digest));
    }
}

/// Sets the labels and annotations in the own metadata of each object that kustomize has built.
pub fn add_metadata(text: &str, name: &str, options: &KustomizeOptions) -> Result<String, RenderError> {
    let mut texts = Vec::new();
    for mut object in documents(text.as_bytes(), name)? {
        for (field, entries) in [("labels", &options.labels), ("annotations", &options.annotations)] {
            for (key, value) in entries {
                set_metadata_entry(&mut object, field, key, value);
            }
        }
        texts.push(yaml::to_string(&object));
    }
    Ok(texts.join("---\n"))
}

/// Sets one label or annotation. Metadata of the wrong type is left for the caller's checks to refuse.
pub fn set_metadata_entry(object: &mut Value, field: &str, key: &str, value: &str) {
    let Some(metadata) = object.get_mut("metadata").filter(|metadata| metadata.is_object()) else { return };
    if metadata[field].is_null() || metadata[field].is_object() {
        metadata[field][key] = value.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_replace_names_append_to_lists_and_merge_images() {
        let image = json!({"name": "a", "newName": "b", "digest": "sha256:1"});
        for (before, options, after) in [
            (json!(null), json!({"namespace": "n"}), json!({"namespace": "n"})),
            (json!({"nameprefix": "a-"}), json!({"namePrefix": "b-"}), json!({"namePrefix": "b-"})),
            (json!({"Components": ["a"]}), json!({"components": ["b"]}), json!({"components": ["a", "b"]})),
            (json!({"patches": null}), json!({"patches": [{"patch": "x"}]}), json!({"patches": [{"patch": "x"}]})),
            (
                json!({"images": [image]}),
                json!({"images": [{"name": "a", "newTag": "2"}, {"name": "c", "newTag": "3"}]}),
                json!({"images": [{"name": "a", "newName": "b", "newTag": "2"}, {"name": "c", "newTag": "3"}]}),
            ),
            (
                json!({"images": [image]}),
                json!({"images": [{"name": "a", "newName": "c"}]}),
                json!({"images": [{"name": "a", "newName": "c", "digest": "sha256:1"}]}),
            ),
        ] {
            let mut kustomization = before;
            apply(&mut kustomization, &serde_json::from_value(options).unwrap()).unwrap();
            assert_eq!(kustomization, after);
        }
    }
}
