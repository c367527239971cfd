//! Follows the entries of a kustomization, and rewrites those that kustomize could not follow by itself.

use std::path::Path;

use desiredconfig_core::manifest::yaml;
use serde_json::Value;

use super::{
    edit,
    fields::strings_at,
    remotes::{EntryKind, RemoteEntry},
    stager::{Pending, Place, Stager, folder_for},
};
use crate::{
    build::{
        discover::KUSTOMIZATION_FILES,
        parse::{documents, first_document},
        sops::EncryptedFile,
    },
    error::RenderError,
    tree::normalize,
};

/// These fields name resources.
const RESOURCE_FIELDS: [(&str, EntryKind); 3] =
    [("resources", EntryKind::FileOrFolder), ("bases", EntryKind::FileOrFolder), ("components", EntryKind::Folder)];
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

impl Stager {
    /// Stages one file or kustomization, and adds what it names. What does not exist is left for kustomize to report.
    pub fn stage(&mut self, pending: &Pending) -> Result<(), RenderError> {
        let Pending { place, destination, plugin_base, edits } = pending;
        if !place.node.is_folder {
            let bytes = place.tree.read(&place.node, &self.staging.limits)?;
            let name = place.display_name();
            let Some(base) = plugin_base else { return self.staging.write(&bytes, &name, destination) };
            let rewritten = self.follow_plugins(base, &bytes, &name)?;
            return self.write(&bytes, rewritten, &name, destination);
        }
        self.staging.create_folder(destination)?;
        for file_name in KUSTOMIZATION_FILES {
            let Some(file) = place.tree.first_file(&place.node, &[file_name])? else { continue };
            let file = place.at(file);
            if !file.node.links.is_empty() {
                self.check_in_source(&file)?;
            }
            let (bytes, name) = (file.tree.read(&file.node, &self.staging.limits)?, file.display_name());
            let original = first_document(&bytes, &name)?;
            let mut kustomization = original.clone();
            if let Some(edits) = edits {
                edit::apply(&mut kustomization, edits).map_err(|error| error.context(&name))?;
            }
            self.follow_kustomization(place, &mut kustomization, plugin_base.as_ref())
                .map_err(|error| error.context(&name))?;
            let rewritten = (kustomization != original).then(|| yaml::to_string(&kustomization));
            self.write(&bytes, rewritten, &name, &destination.join(file_name))?;
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], rewritten: Option<String>, name: &str, to: &Path) -> Result<(), RenderError> {
        match rewritten {
            _ if self.is_waiting() => Ok(()),
            None => self.staging.write(bytes, name, to),
            Some(_) if EncryptedFile::detect(bytes, name)?.is_some() => Err(RenderError::permanent(format!(
                "{name} is encrypted, so it can have no `kustomize` settings, charts, remotes, links or files outside \
                 its folder; encrypt the files that it names instead"
            ))),
            Some(text) => self.staging.write(text.as_bytes(), name, to),
        }
    }

    fn follow_kustomization(
        &mut self,
        folder: &Place,
        kustomization: &mut Value,
        plugin_base: Option<&Place>,
    ) -> Result<(), RenderError> {
        self.follow_files(folder, kustomization)?;
        self.follow_helm_charts(folder, kustomization)?;
        for (field, kind) in RESOURCE_FIELDS {
            for entry in strings_at(kustomization, field) {
                self.follow(folder, entry, kind, plugin_base)?;
            }
        }
        for field in PLUGIN_FIELDS {
            for entry in strings_at(kustomization, field) {
                if !is_inline_yaml(entry) {
                    self.follow(folder, entry, EntryKind::FileOrFolder, Some(folder))?;
                } else if let Some(rewritten) =
                    self.follow_plugins(folder, entry.as_bytes(), &format!("an inline entry of {field}"))?
                {
                    *entry = rewritten;
                }
            }
        }
        Ok(())
    }

    /// Follows the entries in the configuration of plugins, and returns its new text if any was rewritten.
    fn follow_plugins(&mut self, base: &Place, bytes: &[u8], name: &str) -> Result<Option<String>, RenderError> {
        let original = documents(bytes, name)?;
        let mut plugins = original.clone();
        // In any other kind of document, `path` may be the path of a field and not of a file.
        for plugin in plugins.iter_mut().filter(|plugin| plugin["apiVersion"] == "builtin") {
            self.follow_files(base, plugin).map_err(|error| error.context(name))?;
            if plugin["kind"] == "HelmChartInflationGenerator" {
                self.follow_chart_plugin(base, plugin).map_err(|error| error.context(name))?;
            }
        }
        Ok((plugins != original).then(|| plugins.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n")))
    }

    fn follow_files(&mut self, folder: &Place, document: &mut Value) -> Result<(), RenderError> {
        for field in FILE_FIELDS {
            for entry in strings_at(document, field).into_iter().filter(|entry| !is_inline_yaml(entry)) {
                // A generator's file may be written as `KEY=PATH`.
                let key_bytes = match entry.split_once('=') {
                    Some((key, _)) if field.ends_with("files") && !key.contains("://") => key.len() + 1,
                    _ => 0,
                };
                let mut path = entry.split_off(key_bytes);
                self.follow(folder, &mut path, EntryKind::File, None)?;
                entry.push_str(&path);
            }
        }
        Ok(())
    }

    /// Adds what one entry of the kustomization in `folder` names.
    pub fn follow(
        &mut self,
        folder: &Place,
        entry: &mut String,
        kind: EntryKind,
        plugin_base: Option<&Place>,
    ) -> Result<(), RenderError> {
        let local = if entry.contains("://") { None } else { folder.find(entry)? };
        let found = match (local, RemoteEntry::parse(entry, kind)?) {
            (None, Some(remote)) => self.remote(remote),
            (local, _) => local,
        };
        let Some(place) = found.filter(|place| kind != EntryKind::File || !place.node.is_folder) else { return Ok(()) };

        let (from, mut destination, plugin_base) = (folder.staged_path(), place.staged_path(), plugin_base.cloned());
        let leads_there = normalize(&from.join(&*entry)) == destination;
        if place.node.is_folder && !leads_there {
            *entry = self.add_base(&from, place, plugin_base);
            return Ok(());
        }
        let is_readable_in_place = leads_there && (place.node.is_folder || destination.starts_with(&from));
        if !is_readable_in_place {
            self.check_in_source(&place)?;
            // The file keeps its name, which a generator takes for the key.
            let file_name = place.node.name.file_name().unwrap_or_default();
            *entry = format!("{}/{}", folder_for(&[entry]), file_name.display());
            destination = from.join(&*entry);
            self.new_names.push((entry.clone(), place.display_name()));
        }
        self.push(Pending { place, destination, plugin_base, edits: None });
        Ok(())
    }
}

fn is_inline_yaml(entry: &str) -> bool {
    entry.contains('\n') || entry.contains(": ") || entry.starts_with('{')
}
