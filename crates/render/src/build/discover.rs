//! Finds the files, kustomizations and charts at a path, by the same rules as `-f`, or by those of `readAs`.

use std::{ffi::OsStr, path::Path};

use desiredconfig_core::api::{Directory, ReadAs, Tool};

use super::{directory::Filter, parse::decode_text, sops::EncryptedFile, source_ignore::SourceIgnore};
use crate::{
    error::RenderError,
    limits::{Limits, TreeUsage},
    protocol::{BuildOptions, OutputFile},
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

/// Returns the inputs in the order of their names, and fails if there is none, unless another tool's rules count. It blocks.
pub fn inputs(tree: &Tree, start: &Node, options: &BuildOptions, limits: Limits) -> Result<Vec<Input>, RenderError> {
    let (directory, prefers_helm) = (options.directory.as_ref(), options.prefers_helm);
    let place = if start.name.as_os_str().is_empty() { "the source".to_owned() } else { start.display_name() };
    let tool = options.read_as.as_ref().map(|read_as| read_as.tool);
    let is_argo = tool == Some(Tool::ArgoCd);
    let mut filter = Filter::new(directory.unwrap_or(&Directory::default()))?;
    filter.recurses = directory.and_then(|directory| directory.recurse).unwrap_or(!is_argo);
    // Argo CD reads any folder as a plain one if it is told to.
    let is_plain = is_argo && directory.is_some();
    if directory.is_some() && !is_plain {
        refuse_unless_plain_folder(tree, start, prefers_helm, &place)?;
    }
    let mut ignore = match &options.read_as {
        Some(ReadAs { tool: Tool::Flux, ignore, .. }) => {
            Some(SourceIgnore::above(tree, start, ignore.as_deref(), limits)?)
        }
        _ => None,
    };
    let mut inputs = Vec::new();
    let mut usage = TreeUsage::new(limits);
    let mut total_bytes = 0;
    let is_visible =
        |name: &OsStr| if tool.is_some() { name != ".git" } else { !name.as_encoded_bytes().starts_with(b".") };
    tree.walk(start, is_visible, |node, relative_path| {
        usage.add_file(0)?;
        // What the path names itself is read whatever its name.
        let is_discovered = !relative_path.as_os_str().is_empty();
        if node.is_folder {
            if is_discovered && !filter.recurses {
                return Ok(Walk::Skip);
            }
            if let Some(ignore) = &mut ignore {
                ignore.add_file_in(node)?;
            }
            let (input, file) = match kustomization_or_chart(tree, node, prefers_helm)? {
                Some(_) if is_plain || (is_argo && is_discovered) => return Ok(Walk::Descend),
                Some((Input::Chart(_), _)) if ignore.is_some() && !prefers_helm => return Ok(Walk::Descend),
                Some((_, file)) if is_ignored(ignore.as_ref(), &file) => return Ok(Walk::Descend),
                Some(found) => found,
                None => return Ok(Walk::Descend),
            };
            if filter.admits(&relative_path.join(file.name.file_name().unwrap_or_default())) {
                inputs.push(input);
            }
            return Ok(Walk::Skip);
        }
        let is_admitted = filter.admits(relative_path) && !is_ignored(ignore.as_ref(), node);
        let extension = node.name.extension().unwrap_or_default();
        if is_argo && is_admitted && extension == "jsonnet" {
            return Err(RenderError::permanent(format!(
                "{} is Jsonnet, which is not run. Commit what it renders, and point `path` at that",
                node.display_name()
            )));
        }
        let is_manifest = has_manifest_extension(&node.name) && !(tool == Some(Tool::Flux) && extension == "json");
        if !is_discovered || (is_manifest && is_admitted) {
            let file = OutputFile { name: node.display_name(), text: String::new(), is_secret: false, is_discovered };
            let read = read_file(tree, node, file, &limits, &mut total_bytes)?;
            if !(is_argo && is_discovered && read.encrypted.is_none() && is_skipped_by_argo(&read.file.text)) {
                inputs.push(Input::File(read));
            }
        }
        Ok(Walk::Skip)
    })?;
    if inputs.is_empty() && tool.is_none() {
        let cause = match directory {
            Some(_) => "the settings of `directory` leave no file",
            None => "it is empty, or holds only other files",
        };
        return Err(RenderError::permanent(format!("no manifests in {place}: {cause}")));
    }
    Ok(inputs)
}

fn is_ignored(ignore: Option<&SourceIgnore>, file: &Node) -> bool {
    ignore.is_some_and(|ignore| ignore.leaves_out(&file.name))
}

fn is_skipped_by_argo(text: &str) -> bool {
    text.contains("+argocd:skip-file-rendering")
        || !["apiVersion", "kind", "metadata"].iter().all(|it| text.contains(it))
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
