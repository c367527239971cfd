//! Finds the files, kustomizations and charts at a path, by the same rules as `-f`.

use std::ffi::OsStr;

use super::{parse::decode_text, references::KUSTOMIZATION_FILES, sops::EncryptedFile};
use crate::{
    error::RenderError,
    limits::{Limits, TreeUsage},
    protocol::OutputFile,
    tree::{Node, Tree, Walk},
};

const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Something that becomes one file of the result.
pub enum Input {
    Plain(OutputFile),
    /// The file has no text until the content is decrypted.
    Encrypted {
        file: OutputFile,
        content: EncryptedFile,
    },
    Kustomization(Node),
    Chart(Node),
}

/// Returns the inputs in the order of their names, and fails if there is none. It blocks.
pub fn inputs(tree: &Tree, start: &Node, limits: Limits) -> Result<Vec<Input>, RenderError> {
    let mut inputs = Vec::new();
    let mut usage = TreeUsage::new(limits);
    let mut total_bytes = 0;
    let is_visible = |name: &OsStr| !name.as_encoded_bytes().starts_with(b".");
    tree.walk(start, is_visible, |node, relative_path| {
        usage.add_file(0)?;
        if node.is_folder {
            let Some(input) = kustomization_or_chart(tree, node)? else { return Ok(Walk::Descend) };
            inputs.push(input);
            return Ok(Walk::Skip);
        }
        // A file that the path names itself is read whatever its extension.
        let is_discovered = !relative_path.as_os_str().is_empty();
        if is_discovered && !has_manifest_extension(node) {
            return Ok(Walk::Skip);
        }
        let bytes = tree.read(node, &limits)?;
        total_bytes += bytes.len() as u64;
        if total_bytes > limits.output_bytes {
            return Err(limits.output_exceeded("the sum of its manifests"));
        }
        let file = OutputFile { name: node.display_name(), text: String::new(), is_secret: false, is_discovered };
        inputs.push(match EncryptedFile::detect(&bytes, &file.name)? {
            Some(content) => Input::Encrypted { file, content },
            None => Input::Plain(OutputFile { text: decode_text(&bytes, &file.name)?, ..file }),
        });
        Ok(Walk::Skip)
    })?;
    if inputs.is_empty() {
        let place = if start.name.as_os_str().is_empty() { "the source".to_owned() } else { start.display_name() };
        return Err(RenderError::permanent(format!("no manifests in {place}: it is empty, or holds only other files")));
    }
    Ok(inputs)
}

fn kustomization_or_chart(tree: &Tree, folder: &Node) -> Result<Option<Input>, RenderError> {
    if tree.first_file(folder, &KUSTOMIZATION_FILES)?.is_some() {
        Ok(Some(Input::Kustomization(folder.clone())))
    } else if tree.first_file(folder, &["Chart.yaml"])?.is_some() {
        Ok(Some(Input::Chart(folder.clone())))
    } else {
        Ok(None)
    }
}

fn has_manifest_extension(file: &Node) -> bool {
    file.name.extension().and_then(OsStr::to_str).is_some_and(|extension| MANIFEST_EXTENSIONS.contains(&extension))
}
