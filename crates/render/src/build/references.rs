//! Stages the files that a kustomization names, and those that they name in turn, in the layout of the tree.

use std::{collections::HashSet, path::Path};

use serde_json::Value;

use super::{
    parse::{documents, first_document},
    staging::Staging,
};
use crate::{
    error::RenderError,
    tree::{Node, Tree, normalize},
};

pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

// The names of fields are compared without regard to case, as kustomize does.
/// These fields name files or folders of resources.
const RESOURCE_FIELDS: [&str; 3] = ["resources", "bases", "components"];
/// These fields name files or folders that hold the configuration of plugins.
const PLUGIN_FIELDS: [&str; 3] = ["generators", "transformers", "validators"];
/// These fields name files, in a kustomization or in the configuration of one of kustomize's built-in plugins.
const FILE_FIELDS: [&str; 19] = [
    "crds",
    "configurations",
    "openapi.path",
    "patches",
    "patches.path",
    "patchesjson6902.path",
    "patchesstrategicmerge",
    "replacements.path",
    "configmapgenerator.files",
    "configmapgenerator.envs",
    "configmapgenerator.env",
    "secretgenerator.files",
    "secretgenerator.envs",
    "secretgenerator.env",
    "files",
    "envs",
    "path",
    "paths",
    "targetfilepath",
];

/// A file, or a kustomization's folder, that must be staged.
struct Reference {
    node: Node,
    /// If the node holds the configuration of plugins, the paths in that configuration start at this folder.
    plugin_base: Option<Node>,
}

/// Stages the kustomization in `folder` with all that it needs. A file that does not exist is left for kustomize to
/// report. It blocks.
pub fn stage_all(staging: &mut Staging, folder: &Node) -> Result<(), RenderError> {
    let tree = staging.tree.clone();
    let mut pending = vec![Reference { node: folder.clone(), plugin_base: None }];
    let mut seen = HashSet::new();
    while let Some(Reference { node, plugin_base }) = pending.pop() {
        staging.copy_links(&node)?;
        if !seen.insert((node.path.clone(), plugin_base.as_ref().map(|base| base.path.clone()))) {
            continue;
        }
        if !node.is_folder {
            let bytes = staging.copy(&node, &node.path)?;
            if let Some(base) = plugin_base {
                pending.extend(plugin_references(&tree, &base, &documents(&bytes, &node.display_name())?)?);
            }
            continue;
        }
        staging.create_folder(&node.path)?;
        for name in KUSTOMIZATION_FILES {
            let Some(file) = tree.first_file(&node, &[name])? else { continue };
            staging.copy_links(&file)?;
            let kustomization = first_document(&staging.copy(&file, &file.path)?, &file.display_name())?;
            let references = kustomization_references(&tree, &node, &kustomization, plugin_base.as_ref());
            pending.extend(references.map_err(|error| error.context(file.display_name()))?);
        }
    }
    Ok(())
}

fn kustomization_references(
    tree: &Tree,
    folder: &Node,
    kustomization: &Value,
    plugin_base: Option<&Node>,
) -> Result<Vec<Reference>, RenderError> {
    if !strings_at(kustomization, "helmcharts.name").is_empty() {
        return Err(RenderError::permanent("helmCharts is not supported; make the chart a source of its own"));
    }
    let mut references = file_references(tree, folder, kustomization)?;
    for field in RESOURCE_FIELDS.iter().chain(&PLUGIN_FIELDS) {
        let plugin_base = if PLUGIN_FIELDS.contains(field) { Some(folder) } else { plugin_base };
        for entry in strings_at(kustomization, field) {
            if is_inline_yaml(entry) {
                let plugins = documents(entry.as_bytes(), &format!("an inline entry of {field}"))?;
                references.extend(plugin_references(tree, folder, &plugins)?);
            } else if let Some(node) = find_local(tree, folder, entry)? {
                references.push(Reference { node, plugin_base: plugin_base.cloned() });
            }
        }
    }
    Ok(references)
}

fn plugin_references(tree: &Tree, base: &Node, plugins: &[Value]) -> Result<Vec<Reference>, RenderError> {
    let mut references = Vec::new();
    for plugin in plugins {
        // In any other kind of document, `path` may be the path of a field and not of a file.
        if plugin["apiVersion"] == "builtin" {
            references.extend(file_references(tree, base, plugin)?);
        }
    }
    Ok(references)
}

fn file_references(tree: &Tree, folder: &Node, document: &Value) -> Result<Vec<Reference>, RenderError> {
    let mut references = Vec::new();
    for field in FILE_FIELDS {
        for entry in strings_at(document, field).into_iter().filter(|entry| !is_inline_yaml(entry)) {
            // A generator's file may be written as `KEY=PATH`.
            let path = match entry.split_once('=') {
                Some((_, path)) if field.ends_with("files") => path,
                _ => entry,
            };
            if let Some(node) = find_local(tree, folder, path)?
                && !node.is_folder
            {
                references.push(Reference { node, plugin_base: None });
            }
        }
    }
    Ok(references)
}

fn is_inline_yaml(entry: &str) -> bool {
    entry.contains('\n') || entry.contains(": ") || entry.starts_with('{')
}

/// Looks an entry up in the tree, and fails if it names something remote.
fn find_local(tree: &Tree, folder: &Node, entry: &str) -> Result<Option<Node>, RenderError> {
    // The entry is not quoted, since it may hold a password.
    let is_remote = || {
        RenderError::permanent(
            "it names a remote base or file, and kustomize has no network here; \
             commit a copy, or make it a submodule or a source of its own",
        )
    };
    if entry.contains("://") || entry.starts_with("git@") {
        return Err(is_remote());
    }
    match tree.find(folder, normalize(Path::new(entry)))? {
        None if entry.starts_with("github.com") || entry.contains("?ref=") => Err(is_remote()),
        found => Ok(found),
    }
}

/// Returns the strings at a dotted path of fields, through any lists on the way.
fn strings_at<'a>(value: &'a Value, path: &str) -> Vec<&'a str> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::String(text) if path.is_empty() => vec![text],
        Value::Array(items) => items.iter().flat_map(|item| strings_at(item, path)).collect(),
        Value::Object(fields) if !path.is_empty() => fields
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(first))
            .flat_map(|(_, field)| strings_at(field, rest))
            .collect(),
        _ => Vec::new(),
    }
}
