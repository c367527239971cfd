//! Stages the files that a kustomization names, and those that they name in turn, in the layout of the tree.

use std::{collections::HashSet, path::Path};

use desiredconfig_core::manifest::read;
use serde_json::Value;

use super::{settings, stage::Stage};
use crate::{
    order::Failure,
    tree::{Node, clean},
};

pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// In lower case, since kustomize takes a field's name in any.
const FOLDERS_OR_FILES: [&str; 3] = ["resources", "bases", "components"];
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// Where a kustomization, or the settings of one of kustomize's own plugins, name a file.
const FILES: [&str; 19] = [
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

/// A file or a kustomization's folder.
struct Reference {
    node: Node,
    /// If it holds a plugin's settings: the folder from which their paths start.
    plugin_of: Option<Node>,
}

/// Blocks. What does not exist is left for kustomize to report.
pub fn stage(stage: &mut Stage, folder: &Node) -> Result<(), Failure> {
    let (mut ahead, mut seen) = (vec![Reference { node: folder.clone(), plugin_of: None }], HashSet::new());
    while let Some(Reference { node, plugin_of }) = ahead.pop() {
        stage.link(&node)?;
        if !seen.insert((node.path.clone(), plugin_of.as_ref().map(|folder| folder.path.clone()))) {
            continue;
        }
        if !node.is_folder {
            let bytes = stage.copy(&node, &node.path)?;
            if let Some(folder) = plugin_of {
                ahead.extend(of_plugins(stage, &folder, &bytes)?);
            }
            continue;
        }
        stage.make_folder(&node.path)?;
        for name in KUSTOMIZATIONS {
            let Some(file) = stage.tree.first_file(&node, &[name])? else { continue };
            stage.link(&file)?;
            let kustomization = settings(&stage.copy(&file, &file.path)?, &file.shown())?;
            let found = of_kustomization(stage, &node, &kustomization, plugin_of.as_ref());
            ahead.extend(found.map_err(|failure| failure.about(file.shown()))?);
        }
    }
    Ok(())
}

fn of_kustomization(
    stage: &Stage,
    folder: &Node,
    kustomization: &Value,
    plugin_of: Option<&Node>,
) -> Result<Vec<Reference>, Failure> {
    if !texts(kustomization, "helmcharts.name").is_empty() {
        return Err(Failure::lasting("helmCharts is not supported; make the chart a source of its own"));
    }
    let mut found = files(stage, folder, kustomization)?;
    for field in FOLDERS_OR_FILES.iter().chain(&PLUGINS) {
        let plugin_of = if PLUGINS.contains(field) { Some(folder) } else { plugin_of };
        for text in texts(kustomization, field) {
            if is_inline(text) {
                found.extend(of_plugins(stage, folder, text.as_bytes())?);
            } else if let Some(node) = find(stage, folder, text)? {
                found.push(Reference { node, plugin_of: plugin_of.cloned() });
            }
        }
    }
    Ok(found)
}

fn of_plugins(stage: &Stage, folder: &Node, bytes: &[u8]) -> Result<Vec<Reference>, Failure> {
    let mut found = Vec::new();
    for plugin in read::documents(bytes, "").unwrap_or_default() {
        // Its `path` may be that of a field.
        if plugin.value["apiVersion"] == "builtin" {
            found.extend(files(stage, folder, &plugin.value)?);
        }
    }
    Ok(found)
}

fn files(stage: &Stage, folder: &Node, settings: &Value) -> Result<Vec<Reference>, Failure> {
    let mut found = Vec::new();
    for field in FILES {
        for text in texts(settings, field).into_iter().filter(|text| !is_inline(text)) {
            let path = text.split_once('=').filter(|_| field.ends_with("files")).map_or(text, |(_, path)| path);
            let file = find(stage, folder, path)?.filter(|node| !node.is_folder);
            found.extend(file.map(|node| Reference { node, plugin_of: None }));
        }
    }
    Ok(found)
}

fn is_inline(text: &str) -> bool {
    text.contains('\n') || text.contains(": ") || text.starts_with('{')
}

fn find(stage: &Stage, folder: &Node, text: &str) -> Result<Option<Node>, Failure> {
    // The text is not quoted, since it may hold a password.
    let remote = || {
        Failure::lasting(
            "it names a remote base or file, and kustomize has no network here; \
             commit a copy, or make it a submodule or a source of its own",
        )
    };
    if text.contains("://") || text.starts_with("git@") {
        return Err(remote());
    }
    match stage.tree.find(folder, clean(Path::new(text)))? {
        None if text.starts_with("github.com") || text.contains("?ref=") => Err(remote()),
        found => Ok(found),
    }
}

/// The texts at a dotted path, through any lists on the way.
fn texts<'a>(value: &'a Value, path: &str) -> Vec<&'a str> {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::String(text) if path.is_empty() => vec![text],
        Value::Array(items) => items.iter().flat_map(|item| texts(item, path)).collect(),
        Value::Object(fields) if !path.is_empty() => {
            fields.iter().filter(|(name, _)| name.eq_ignore_ascii_case(step)).flat_map(|it| texts(it.1, rest)).collect()
        }
        _ => Vec::new(),
    }
}
