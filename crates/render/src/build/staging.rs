//! A new folder with everything that one run of Helm or kustomize may read.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    context::BuildContext,
    sops::{self, DecryptedFile, EncryptedFile},
};
use crate::{
    error::RenderError,
    job::{Job, run_blocking},
    limits::{Limits, TreeUsage},
    tree::{Node, Tree},
    work_dir::TempFolder,
};

/// All its methods block, except `decrypt`. The paths that they take are relative, and never lead through a link.
pub struct Staging {
    /// The tree that files are copied from.
    pub tree: Tree,
    pub limits: Limits,
    /// The folder holds something that was decrypted, or values from a Secret.
    pub has_secrets: bool,
    folder: TempFolder,
    usage: TreeUsage,
    /// The files that `decrypt` has yet to write, each with its path on disk.
    pending_decryption: Vec<(PathBuf, EncryptedFile)>,
    /// The files that it has written, so that it can write them in the other form without running sops again.
    decrypted: Vec<(PathBuf, Arc<DecryptedFile>)>,
}

/// The form in which decrypted files are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Masking {
    Plain,
    /// Each value that was encrypted is masked. What then comes out differently depends on a secret.
    Masked,
}

impl Staging {
    pub fn new(job: &Job, tree: Tree) -> Result<Self, RenderError> {
        Ok(Self {
            tree,
            limits: job.limits(),
            has_secrets: false,
            folder: job.new_folder()?,
            usage: TreeUsage::new(job.limits()),
            pending_decryption: Vec::new(),
            decrypted: Vec::new(),
        })
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn create_folder(&mut self, path: &Path) -> Result<(), RenderError> {
        self.usage.add_file(0)?;
        Ok(fs::create_dir_all(self.root().join(path))?)
    }

    /// Copies a file from the tree, and returns its content, which may be encrypted.
    pub fn copy(&mut self, file: &Node, destination: &Path) -> Result<Vec<u8>, RenderError> {
        let bytes = self.tree.read(file, &self.limits)?;
        self.write(&bytes, &file.display_name(), destination)?;
        Ok(bytes)
    }

    /// Writes a file, or holds it back for `decrypt` if it is encrypted. `name` is for messages.
    pub fn write(&mut self, bytes: &[u8], name: &str, destination: &Path) -> Result<(), RenderError> {
        self.usage.add_file(bytes.len() as u64)?;
        let path = self.root().join(destination);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        match EncryptedFile::detect(bytes, name)? {
            Some(encrypted) => self.pending_decryption.push((path, encrypted)),
            None => fs::write(path, bytes)?,
        }
        Ok(())
    }

    /// Decrypts and writes the files that were held back. A later call writes them all again, in its own form.
    pub async fn decrypt(&mut self, context: &BuildContext<'_>, masking: Masking) -> Result<(), RenderError> {
        for (path, encrypted) in std::mem::take(&mut self.pending_decryption) {
            let file = sops::decrypt(&context.job, &context.options.age_keys, encrypted).await?;
            self.has_secrets = true;
            self.decrypted.push((path, file.into()));
        }
        for (path, file) in self.decrypted.clone() {
            let write = move || match masking {
                Masking::Plain => Ok(fs::write(path, &file.bytes)?),
                Masking::Masked => Ok(fs::write(path, file.masked())?),
            };
            run_blocking(write).await?;
        }
        Ok(())
    }
}
