//! Finds the folders or the files that a set's generator asks for.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use desiredconfig_core::set::Find;
use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};

use super::discover::read_file;
use crate::{
    error::RenderError,
    limits::Limits,
    protocol::OutputFile,
    tree::{Node, Tree},
};

/// Links can lead a search into one folder many times.
const MAX_VISITS: usize = 500_000;

enum Segment {
    /// `**` stands for any number of folders.
    AnyFolders,
    Name {
        glob: GlobMatcher,
        may_be_hidden: bool,
    },
}

struct Search<'a> {
    tree: &'a Tree,
    wants_files: bool,
    exclude: GlobSet,
    visits: usize,
    found: BTreeMap<PathBuf, Node>,
}

/// Returns the matches in the order of their paths. A folder has no text. It blocks.
pub fn find(tree: &Tree, root: &Node, find: &Find, limits: &Limits) -> Result<Vec<OutputFile>, RenderError> {
    let mut exclude = GlobSetBuilder::new();
    for pattern in &find.exclude {
        exclude.add(glob(&segments(pattern)?.join("/"))?);
    }
    let exclude = exclude.build().map_err(|error| RenderError::permanent(format!("exclude: {error}")))?;
    let mut search = Search { tree, wants_files: find.reads_files, exclude, visits: 0, found: BTreeMap::new() };
    for pattern in &find.patterns {
        search.run(root, &segments(pattern)?.into_iter().map(Segment::parse).collect::<Result<Vec<_>, _>>()?)?;
    }

    let mut files = Vec::new();
    let mut total_bytes = 0;
    for (path, node) in search.found {
        let not_text =
            |name: std::ffi::OsString| RenderError::permanent(format!("the name {} is not UTF-8", name.display()));
        let name = path.into_os_string().into_string().map_err(not_text)?;
        let file = OutputFile { name, text: String::new(), is_secret: false, is_discovered: false };
        if node.is_folder {
            files.push(file);
            continue;
        }
        let read = read_file(tree, &node, file, limits, &mut total_bytes)?;
        if read.encrypted.is_some() {
            let message =
                format!("{} is encrypted, and a config is no place for its values; exclude it", read.file.name);
            return Err(RenderError::permanent(message));
        }
        files.push(read.file);
    }
    Ok(files)
}

/// Returns the files that match, with those of each folder before those of its subfolders. It blocks.
pub fn files_matching(tree: &Tree, root: &Node, pattern: &str) -> Result<Vec<(PathBuf, Node)>, RenderError> {
    let mut search = Search { tree, wants_files: true, exclude: GlobSet::empty(), visits: 0, found: BTreeMap::new() };
    search.run(root, &segments(pattern)?.into_iter().map(Segment::parse).collect::<Result<Vec<_>, _>>()?)?;
    let mut found = Vec::from_iter(search.found);
    found.sort_by(|(one, _), (other, _)| one.parent().cmp(&other.parent()));
    Ok(found)
}

fn segments(pattern: &str) -> Result<Vec<&str>, RenderError> {
    let segments: Vec<_> = pattern.split('/').filter(|segment| !["", "."].contains(segment)).collect();
    if segments.is_empty() || segments.contains(&"..") {
        return Err(RenderError::permanent(format!(
            "the pattern {pattern:?} names nothing below the repository's root"
        )));
    }
    Ok(segments)
}

fn glob(pattern: &str) -> Result<Glob, RenderError> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
    glob.map_err(|error| RenderError::permanent(error.to_string()))
}

impl Segment {
    fn parse(text: &str) -> Result<Self, RenderError> {
        if text == "**" {
            return Ok(Self::AnyFolders);
        }
        Ok(Self::Name { glob: glob(text)?.compile_matcher(), may_be_hidden: text.starts_with('.') })
    }
}

impl Search<'_> {
    /// Only names that the pattern matches are looked up, so that a broken link elsewhere does no harm.
    fn run(&mut self, root: &Node, pattern: &[Segment]) -> Result<(), RenderError> {
        let mut seen = HashSet::new();
        let mut pending = vec![(root.clone(), PathBuf::new(), 0)];
        while let Some((node, path, position)) = pending.pop() {
            let Some(segment) = pattern.get(position) else {
                if node.is_folder != self.wants_files && path.file_name().is_some() {
                    self.found.insert(path, node);
                }
                continue;
            };
            if !seen.insert((path.clone(), position)) {
                continue;
            }
            let is_last = position + 1 == pattern.len();
            if matches!(segment, Segment::AnyFolders) && !is_last {
                pending.push((node.clone(), path.clone(), position + 1));
            }
            for name in if node.is_folder { self.tree.list(&node)? } else { Vec::new() } {
                self.visits += 1;
                if self.visits > MAX_VISITS {
                    return Err(RenderError::permanent(format!("the patterns lead to more than {MAX_VISITS} paths")));
                }
                let is_hidden = name.as_encoded_bytes().starts_with(b".");
                let is_match = match segment {
                    Segment::AnyFolders => !is_hidden && !self.tree.is_link(&node, &name)?,
                    Segment::Name { glob, may_be_hidden } => (*may_be_hidden || !is_hidden) && glob.is_match(&name),
                };
                let path = path.join(&name);
                if !is_match || name == ".git" || self.exclude.is_match(&path) {
                    continue;
                }
                let dangling = || RenderError::permanent(format!("{} is a link to nothing", path.display()));
                let child = self.tree.find(&node, &name)?.ok_or_else(dangling)?;
                if matches!(segment, Segment::AnyFolders) {
                    pending.push((child.clone(), path.clone(), position));
                }
                if is_last || matches!(segment, Segment::Name { .. }) {
                    pending.push((child, path, position + 1));
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn patterns_go_by_segments_and_an_excluded_folder_takes_its_contents_along() {
        let folder = tempfile::tempdir().unwrap();
        for file in
            ["apps/a/x.yaml", "apps/a/deep/y.yaml", "apps/b/x.yaml", "apps/.old/x.yaml", "apps/notes.md", "top.yaml"]
        {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "a: 1").unwrap();
        }
        symlink("/etc", folder.path().join("out")).unwrap();
        symlink("apps", folder.path().join("linked")).unwrap();
        for (patterns, exclude, reads_files, expected) in [
            ("apps/*", "", false, "apps/a apps/b"),
            ("./apps/*/ apps/a", "apps/b", false, "apps/a"),
            ("apps/.*", "", false, "apps/.old"),
            ("apps/**", "", false, "apps/a apps/a/deep apps/b"),
            ("linked/{a,c}", "", false, "linked/a"),
            ("gone/*", "", false, ""),
            ("**/*.yaml", "apps/a", true, "apps/b/x.yaml top.yaml"),
            ("apps/**/**/y.yaml", "", true, "apps/a/deep/y.yaml"),
            ("apps/*", "", true, "apps/notes.md"),
            ("out/*", "", true, "out is a link out of the source"),
            ("../*", "", false, "the pattern \"../*\" names nothing below the repository's root"),
        ] {
            let list = |text: &str| text.split_whitespace().map(str::to_owned).collect();
            let query = Find { patterns: list(patterns), exclude: list(exclude), reads_files };
            let found = find(&Tree::new(folder.path()), &Node::root(), &query, &Limits::DEFAULT);
            let names = |files: Vec<OutputFile>| Vec::from_iter(files.into_iter().map(|file| file.name)).join(" ");
            assert_eq!(found.map_or_else(|error| error.message, names), expected, "{patterns}");
        }
    }
}
