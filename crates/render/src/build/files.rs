//! Reads single files of a source, such as a chart's values files.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    context::BuildContext,
    discover::{SourceFile, read_file},
    find::files_matching,
};
use crate::{
    error::RenderError,
    protocol::OutputFile,
    tree::{Node, Tree},
};

const MAX_MATCHES: usize = 100;

/// Returns those of the named files that exist. A name is relative to `folder`, or with a leading `/` to the root.
///
/// A pattern gives each match as `PATTERN: PATH`, unless that is named by itself or an earlier pattern has given it.
pub async fn read(context: &BuildContext<'_>, folder: Node, names: &[String]) -> Result<Vec<SourceFile>, RenderError> {
    let (tree, limits, names) = (context.tree.clone(), context.job.limits(), names.to_vec());
    let read_all = move || {
        let working_tree = working_tree_of(&tree, &folder);
        let root = match &working_tree {
            Some(path) => Node { path: path.clone(), ..Node::root() },
            None if tree.is_whole_file_system() => folder.clone(),
            None => Node::root(),
        };
        let start = |name: &str| if name.starts_with('/') { &root } else { &folder };
        let exact = names.iter().map(|name| tree.find(start(name), name.trim_start_matches('/')));
        let exact = exact.collect::<Result<Vec<_>, _>>()?;
        let mut taken: HashSet<_> = exact.iter().flatten().map(|node| node.path.clone()).collect();
        let (mut files, mut found) = (Vec::new(), Vec::new());
        for (name, node) in names.iter().zip(exact) {
            if let Some(node) = node {
                found.push((name.clone(), node));
                continue;
            }
            let matches = matches(&tree, start(name), name)?;
            // This says that the pattern has matches, even if each of them comes at another place.
            files.extend((!matches.is_empty()).then(|| SourceFile { file: empty_file(name.clone()), encrypted: None }));
            let new = matches.into_iter().filter(|(_, node)| taken.insert(node.path.clone()));
            found.extend(new.map(|(path, node)| (format!("{name}: {}", path.display()), node)));
        }
        let mut total_bytes = 0;
        for (name, node) in found {
            if working_tree.as_ref().is_some_and(|root| !node.path.starts_with(root)) {
                return Err(RenderError::permanent(format!("{name} is outside the Git working tree")));
            }
            if node.is_folder {
                return Err(RenderError::permanent(format!("{name} is a folder, and not a file")));
            }
            files.push(read_file(&tree, &node, empty_file(name), &limits, &mut total_bytes)?);
        }
        Ok(files)
    };
    context.job.read_files(read_all).await
}

fn empty_file(name: String) -> OutputFile {
    OutputFile { name, text: String::new(), is_secret: false, is_discovered: false }
}

/// A name with no wildcard has no matches. It blocks.
fn matches(tree: &Tree, start: &Node, name: &str) -> Result<Vec<(PathBuf, Node)>, RenderError> {
    let Some(wildcard) = name.find(['*', '?', '[']) else { return Ok(Vec::new()) };
    let (folder, pattern) = name.split_at(name[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    let Some(folder) = tree.find(start, folder.trim_matches('/'))? else { return Ok(Vec::new()) };
    let found = files_matching(tree, &folder, pattern)?;
    if found.len() > MAX_MATCHES {
        return Err(RenderError::permanent(format!("{name} matches more than {MAX_MATCHES} files")));
    }
    Ok(found)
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
