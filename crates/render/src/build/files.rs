//! Reads single files of a source, such as a chart's values files.

use std::path::{Path, PathBuf};

use super::{
    context::BuildContext,
    discover::{SourceFile, read_file},
};
use crate::{
    error::RenderError,
    protocol::OutputFile,
    tree::{Node, Tree},
};

/// Returns those of the named files that exist. A name is relative to `folder`, or with a leading `/` to the root.
pub async fn read(context: &BuildContext<'_>, folder: Node, names: &[String]) -> Result<Vec<SourceFile>, RenderError> {
    let (tree, limits, names) = (context.tree.clone(), context.job.limits(), names.to_vec());
    let read_all = move || {
        let working_tree = working_tree_of(&tree, &folder);
        let root = match &working_tree {
            Some(path) => Node { path: path.clone(), ..Node::root() },
            None if tree.is_whole_file_system() => folder.clone(),
            None => Node::root(),
        };
        let mut files = Vec::new();
        let mut total_bytes = 0;
        for name in names {
            let start = if name.starts_with('/') { &root } else { &folder };
            let Some(node) = tree.find(start, name.trim_start_matches('/'))? else { continue };
            if working_tree.as_ref().is_some_and(|root| !node.path.starts_with(root)) {
                return Err(RenderError::permanent(format!("{name} is outside the Git working tree")));
            }
            if node.is_folder {
                return Err(RenderError::permanent(format!("{name} is a folder, and not a file")));
            }
            let file = OutputFile { name, text: String::new(), is_secret: false, is_discovered: false };
            files.push(read_file(&tree, &node, file, &limits, &mut total_bytes)?);
        }
        Ok(files)
    };
    context.job.read_files(read_all).await
}

/// For a local folder, returns the root of the Git working tree around it, which is what a source would hold. It blocks.
pub fn working_tree_of(tree: &Tree, folder: &Node) -> Option<PathBuf> {
    if !tree.is_whole_file_system() {
        return None;
    }
    let git_entry = |path: &Path| Path::new("/").join(path).join(".git");
    // In a submodule, `.git` is a file, and the source is the repository around it.
    let repository = folder.path.ancestors().find(|path| git_entry(path).is_dir());
    repository.or_else(|| folder.path.ancestors().filter(|path| git_entry(path).is_file()).last()).map(Path::to_owned)
}
