//! What a build has asked of a tree. Any tree that gives the same answers gives the same build.
//!
//! A path that was looked up and not found counts too, since a file that appears there may change the build.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{Tree, files::Entry};
use crate::{
    error::RenderError,
    protocol::{PathUse, PathsRead},
};

/// The order of its paths puts a folder before what is in it.
#[derive(Default)]
pub struct Reads(Mutex<BTreeMap<PathBuf, PathUse>>);

impl Reads {
    pub fn note(&self, path: &Path, path_use: PathUse) {
        let mut paths = self.0.lock();
        for folder in path.ancestors().skip(1) {
            if paths.contains_key(folder) {
                break;
            }
            paths.insert(folder.to_owned(), PathUse::LookedUp);
        }
        let known = paths.entry(path.to_owned()).or_insert(path_use);
        *known = path_use.max(*known);
    }
}

impl Tree {
    /// Returns the same tree, with a record of its own of what is asked of it.
    pub fn recording(&self) -> Self {
        Self { reads: Some(Default::default()), ..self.clone() }
    }

    /// Returns what has been asked so far, unless that cannot be told. It blocks.
    pub fn paths_read(&self) -> Option<PathsRead> {
        let noted = self.reads.as_ref()?.0.lock().clone();
        let as_text = |(path, path_use): (PathBuf, PathUse)| Some((path.to_str()?.to_owned(), path_use));
        let paths = noted.into_iter().map(as_text).collect::<Option<Vec<_>>>()?;
        Some(PathsRead { digest: self.digest_of(&paths).ok()?, paths })
    }

    /// Whether this tree is known to give the same answers as the one that was read. It blocks.
    pub fn answers_alike(&self, read: &PathsRead) -> bool {
        self.digest_of(&read.paths).is_ok_and(|digest| digest == read.digest)
    }

    fn digest_of(&self, paths: &[(String, PathUse)]) -> Result<String, RenderError> {
        let mut hash = Sha256::new();
        let mut add = |bytes: &[u8]| {
            hash.update(bytes.len().to_le_bytes());
            hash.update(bytes);
        };
        let mut folders = HashSet::new();
        for (text, path_use) in paths {
            let path = Path::new(text);
            // What was a folder in the other tree may be a link in this one, and must not be followed.
            let entry = match path.parent() {
                None if text.is_empty() => Some(Entry::Folder),
                Some(folder) if folders.contains(folder) && path.file_name().is_some() => self.files.entry(path)?,
                _ => None,
            };
            self.gaps.check(path)?;
            let is_opened = *path_use == PathUse::Opened;
            match entry {
                None => add(b"absent"),
                Some(Entry::Link(target)) => {
                    add(b"link");
                    add(target.as_os_str().as_encoded_bytes());
                }
                Some(Entry::File) => {
                    add(b"file");
                    if is_opened {
                        add(self.files.content_id(path)?.as_bytes());
                    }
                }
                Some(Entry::Folder) => {
                    folders.insert(path);
                    add(b"folder");
                    if is_opened {
                        let names = self.files.list(path)?;
                        add(&names.len().to_le_bytes());
                        names.iter().for_each(|name| add(name.as_encoded_bytes()));
                    }
                }
            }
        }
        Ok(format!("{:x}", hash.finalize()))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;
    use crate::{limits::Limits, tree::Node};

    /// Each word is `PATH=CONTENT` or `PATH>TARGET`.
    fn folder_with(words: &str) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for word in words.split_whitespace() {
            let (name, rest) = word.split_once(['=', '>']).unwrap();
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if word.contains('>') { symlink(rest, path).unwrap() } else { fs::write(path, rest).unwrap() }
        }
        folder
    }

    #[test]
    fn any_answer_that_a_build_has_had_counts_and_nothing_else_does() {
        let files = "app/a>../base/a app/unread=1 base/a=1 base/b=1 README=1";
        let folder = folder_with(files);
        let tree = Tree::new(folder.path()).recording();
        let app = tree.require(&Node::root(), "app").unwrap();
        tree.list(&app).unwrap();
        tree.read(&tree.require(&app, "a").unwrap(), &Limits::DEFAULT).unwrap();
        assert!(tree.find(&app, "../optional/values").unwrap().is_none());
        let read = tree.paths_read().unwrap();
        for (from, to, is_alike) in [
            ("README=1", "README=2 docs/new=1", true),
            ("unread=1", "unread=2", true),
            ("base/b=1", "base/c=1", true),
            ("base/a=1", "base/a=2", false),
            ("base/a=1", "", false),
            ("../base/a", "../base/b", false),
            ("README=1", "app/new=1", false),
            ("README=1", "optional/values=1", false),
            ("base/a=1 base/b=1", "other/a=1 base>other", false),
        ] {
            let other = folder_with(&files.replace(from, to));
            assert_eq!(Tree::new(other.path()).answers_alike(&read), is_alike, "{from} to {to}");
        }
    }
}
