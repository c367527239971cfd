//! The files of a commit as git writes them to disk. This is needed only once a build reads a file whose line endings
//! git may convert.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{command::local_invocation, errors::local_error, repository::Repository};
use crate::{error::RenderError, job::Job, limits::TreeUsage, tree::OnDisk, work_dir::TempFolder};

pub struct WorkTree {
    job: Job,
    runtime: Handle,
    /// This is locked while the files are written. A transient error is not kept.
    written: Mutex<Option<Result<TempFolder, RenderError>>>,
    disk_bytes: AtomicU64,
}

impl WorkTree {
    pub fn new(job: Job) -> Self {
        Self { job, runtime: Handle::current(), written: Mutex::default(), disk_bytes: AtomicU64::new(0) }
    }

    pub fn disk_bytes(&self) -> u64 {
        self.disk_bytes.load(Relaxed)
    }

    /// Returns the files, for reading this one. They are written on first use. It blocks.
    pub fn files_with(&self, file: &Path, repository: &Repository) -> Result<OnDisk, RenderError> {
        let mut written = self.written.lock();
        written.take_if(|result| result.as_ref().is_err_and(|error| error.is_transient));
        let folder = written.get_or_insert_with(|| self.write(repository.folder.path(), &repository.commit));
        let root = folder.as_ref().map_err(|error| error.clone())?.path();
        // On a file system that ignores case, a link may have taken the place of a folder.
        if root.join(file).canonicalize()? != root.join(file) {
            return Err(RenderError::permanent("the commit has another name that this file system takes for the same"));
        }
        Ok(OnDisk(root.to_owned()))
    }

    fn write(&self, repository: &Path, commit: &str) -> Result<TempFolder, RenderError> {
        let (folder, limits) = (self.job.new_folder()?, self.job.limits());
        let git = |arguments: &[&str]| {
            let mut invocation = local_invocation(Some(repository), arguments, limits);
            invocation.timeout = Some(limits.fetch_timeout);
            invocation.set_env("GIT_WORK_TREE", folder.path());
            invocation.writable_paths.push(folder.path().to_owned());
            // A task of its own ends with the runtime, whose timers must not be polled after that.
            let job = self.job.clone();
            let output = self.runtime.block_on(self.runtime.spawn(async move { invocation.run(&job).await }));
            let output = output.map_err(|_| RenderError::transient("the checkout was cut short"))??;
            if output.is_success() { Ok(output.stdout) } else { Err(local_error(&output.stderr)) }
        };
        // A small pack can stand for a huge tree, so the tree is measured before it is written.
        let usage = measure(&git(&["ls-tree", "-r", "-t", "-l", "-z", commit])?, TreeUsage::new(limits))?;
        // These attributes would make files larger than they were measured.
        fs::create_dir_all(repository.join("info"))?;
        fs::write(repository.join("info/attributes"), "* -ident -working-tree-encoding\n")?;
        git(&["read-tree", "--reset", "-u", commit])?;
        self.disk_bytes.store(usage.disk_bytes(), Relaxed);
        Ok(folder)
    }
}

/// Counts every entry in the output of `git ls-tree -l -z` against the limits.
fn measure(ls_tree: &[u8], mut usage: TreeUsage) -> Result<TreeUsage, RenderError> {
    let unreadable = || RenderError::transient("cannot check the commit out: git did not list the size of every file");
    for line in ls_tree.split(|byte| *byte == 0).filter(|line| !line.is_empty()) {
        let line = String::from_utf8_lossy(line);
        let (fields, _path) = line.split_once('\t').ok_or_else(unreadable)?;
        let size = fields.split_whitespace().nth(3).ok_or_else(unreadable)?;
        // Folders and submodules have no size.
        usage.add_file(if size == "-" { 0 } else { size.parse().map_err(|_| unreadable())? })?;
    }
    Ok(usage)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    #[test]
    fn a_file_whose_size_git_cannot_read_is_not_counted_as_empty() {
        let parse = |ls_tree: &str| measure(ls_tree.as_bytes(), TreeUsage::new(Limits::DEFAULT));
        let usage = parse("040000 tree 1a       -\ta\x00100644 blob 2b      10\ta/b\x00").unwrap();
        assert_eq!(usage.disk_bytes(), 2 * 4096 + 10);
        assert!(parse("100644 blob 2b     BAD\ta\x00").is_err());
        assert!(parse("100644 blob\x00").is_err());
    }
}
