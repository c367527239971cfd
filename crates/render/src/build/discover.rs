//! Finds the files, kustomizations and charts at a path, by the same rules as `-f`.

use std::{ffi::OsStr, path::Path};

use desiredconfig_core::api::Directory;

use super::{directory::Filter, parse::decode_text, sops::EncryptedFile};
use crate::{
    error::RenderError,
    limits::{Limits, TreeUsage},
    protocol::OutputFile,
    tree::{Node, Tree, Walk},
};

pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Something that becomes one file of the result.
pub enum Input {
    File(SourceFile),
    Kustomization(Node),
    Chart(Node),
}

pub struct SourceFile {
    /// It has no text if it is encrypted.
    pub file: OutputFile,
    pub encrypted: Option<EncryptedFile>,
}

/// Returns the inputs in the order of their names, and fails if there is none. It blocks.
pub fn inputs(
    tree: &Tree,
    start: &Node,
    directory: Option<&Directory>,
    prefers_helm: bool,
    limits: Limits,
) -> Result<Vec<Input>, RenderError> {
    let place = if start.name.as_os_str().is_empty() { "the source".to_owned() } else { start.display_name() };
    let filter = Filter::new(directory.unwrap_or(&Directory::default()))?;
    if directory.is_some() {
        refuse_unless_plain_folder(tree, start, prefers_helm, &place)?;
    }
    let mut inputs = Vec::new();
    let mut usage = TreeUsage::new(limits);
    let mut total_bytes = 0;
    let is_visible = |name: &OsStr| !name.as_encoded_bytes().starts_with(b".");
    tree.walk(start, is_visible, |node, relative_path| {
        usage.add_file(0)?;
        // What the path names itself is read whatever its name.
        let is_discovered = !relative_path.as_os_str().is_empty();
        if node.is_folder {
            if is_discovered && !filter.recurses {
                return Ok(Walk::Skip);
            }
            let Some((input, file)) = kustomization_or_chart(tree, node, prefers_helm)? else {
                return Ok(Walk::Descend);
            };
            if filter.admits(&relative_path.join(file.name.file_name().unwrap_or_default())) {
                inputs.push(input);
            }
        } else if !is_discovered || (has_manifest_extension(&node.name) && filter.admits(relative_path)) {
            let file = OutputFile { name: node.display_name(), text: String::new(), is_secret: false, is_discovered };
            inputs.push(Input::File(read_file(tree, node, file, &limits, &mut total_bytes)?));
        }
        Ok(Walk::Skip)
    })?;
    if inputs.is_empty() {
        let cause = match directory {
            Some(_) => "the settings of `directory` leave no file",
            None => "it is empty, or holds only other files",
        };
        return Err(RenderError::permanent(format!("no manifests in {place}: {cause}")));
    }
    Ok(inputs)
}

/// Reads the content of `file` from `node`, and adds its size to `total_bytes`. It blocks.
pub fn read_file(
    tree: &Tree,
    node: &Node,
    mut file: OutputFile,
    limits: &Limits,
    total_bytes: &mut u64,
) -> Result<SourceFile, RenderError> {
    let bytes = tree.read(node, limits)?;
    *total_bytes += bytes.len() as u64;
    if *total_bytes > limits.output_bytes {
        return Err(limits.output_exceeded("the sum of its manifests"));
    }
    let encrypted = EncryptedFile::detect(&bytes, &file.name)?;
    if encrypted.is_none() {
        file.text = decode_text(&bytes, &file.name)?;
    }
    Ok(SourceFile { file, encrypted })
}

fn refuse_unless_plain_folder(tree: &Tree, node: &Node, prefers_helm: bool, place: &str) -> Result<(), RenderError> {
    let what = match node.is_folder.then(|| kustomization_or_chart(tree, node, prefers_helm)).transpose()? {
        Some(None) => return Ok(()),
        Some(Some((Input::Chart(_), _))) => "a chart",
        Some(Some(_)) => "a kustomization, which lists its own files",
        None => "one file",
    };
    Err(RenderError::permanent(format!("`directory` is for a plain folder, and {place} is {what}")))
}

/// Returns what the folder is, with the file that makes it so.
fn kustomization_or_chart(
    tree: &Tree,
    folder: &Node,
    prefers_helm: bool,
) -> Result<Option<(Input, Node)>, RenderError> {
    let chart = || tree.first_file(folder, &["Chart.yaml"]);
    if let Some(file) = tree.first_file(folder, &KUSTOMIZATION_FILES)?
        && !(prefers_helm && chart()?.is_some())
    {
        return Ok(Some((Input::Kustomization(folder.clone()), file)));
    }
    Ok(chart()?.map(|file| (Input::Chart(folder.clone()), file)))
}

pub fn has_manifest_extension(name: &Path) -> bool {
    name.extension().and_then(OsStr::to_str).is_some_and(|extension| MANIFEST_EXTENSIONS.contains(&extension))
}
