//! A new folder with all that one run of Helm or kustomize may read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Build,
    sops::{Encrypted, decrypt},
};
use crate::{
    limits::{Limits, Tally},
    order::Failure,
    tree::{Node, Tree},
    workshop::{Folder, Job, blocking},
};

/// Its methods block, except `decrypt`. A path in it never leads through a link.
pub struct Stage {
    pub tree: Tree,
    pub limits: Limits,
    /// It holds something that was decrypted.
    pub is_secret: bool,
    folder: Folder,
    tally: Tally,
    encrypted: Vec<(PathBuf, Encrypted)>,
}

impl Stage {
    pub fn new(job: &Job, tree: Tree) -> Result<Self, Failure> {
        let (limits, folder) = (job.limits(), job.shop.new_folder()?);
        Ok(Self { tree, limits, is_secret: false, folder, tally: Tally::new(limits), encrypted: Vec::new() })
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn make_folder(&mut self, path: &Path) -> Result<(), Failure> {
        self.tally.add(0)?;
        Ok(fs::create_dir_all(self.root().join(path))?)
    }

    /// Gives the file's content, which may be encrypted.
    pub fn copy(&mut self, file: &Node, to: &Path) -> Result<Vec<u8>, Failure> {
        let bytes = self.tree.read(file, &self.limits)?;
        self.write(&bytes, &file.shown(), to)?;
        Ok(bytes)
    }

    pub fn write(&mut self, bytes: &[u8], name: &str, to: &Path) -> Result<(), Failure> {
        self.tally.add(bytes.len() as u64)?;
        let path = self.root().join(to);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        match Encrypted::detect(bytes, name) {
            Some(encrypted) => self.encrypted.push((path, encrypted)),
            None => fs::write(path, bytes)?,
        }
        Ok(())
    }

    /// Repeats the links that led to a node, for a stage that has the layout of the tree.
    pub fn link(&mut self, node: &Node) -> Result<(), Failure> {
        for (link, target) in &node.links {
            let path = self.root().join(link);
            if !path.is_symlink() {
                self.make_folder(link.parent().unwrap_or(link))?;
                let target = target.strip_prefix("/").map_or_else(|_| target.clone(), |rest| self.root().join(rest));
                std::os::unix::fs::symlink(target, path)?;
            }
        }
        Ok(())
    }

    /// Writes the files that were held back because they are encrypted.
    pub async fn decrypt(&mut self, build: &Build<'_>) -> Result<(), Failure> {
        for (path, encrypted) in std::mem::take(&mut self.encrypted) {
            let bytes = decrypt(&build.job, build.age_keys, encrypted).await?;
            self.is_secret = true;
            blocking(move || Ok(fs::write(path, bytes)?)).await?;
        }
        Ok(())
    }
}
