//! The kubelet's folder of static pods. A file is found by the pod in it, so no path ever comes from an order.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use desiredconfig_core::plan::static_pods::{PodFile, StaticPodKey};

use super::atomic_write::StagedFile;

/// A larger pod could not be mirrored.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The file of the [standby](super::standby).
const STANDBY_FILE: &str = "desiredconfig-standby.json";

pub struct ManifestFolder {
    pub path: PathBuf,
    /// The manifest of the standby, if this agent needs one.
    pub standby_pod: Option<String>,
}

/// The result of [`ManifestFolder::replace`].
pub enum Replacement {
    Written,
    /// Something else has written the file since it was read, so it is left alone.
    FileChanged,
}

/// Why a file gave no pod. The message names the file.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    /// The file is gone, or its content is not a pod.
    #[error("{0}")]
    NoPod(String),
    /// The read failed, so the file may have any pod.
    #[error("{0}")]
    Io(String),
}

impl ManifestFolder {
    /// Finds the one file that has the pod. Returns `None` only if it is certain that no file has it. An error is the
    /// reason for refusing the order.
    pub fn find(&self, key: &StaticPodKey) -> Result<Option<PodFile>, String> {
        let mut found = Vec::new();
        let mut errors = Vec::new();
        for name in self.file_names()? {
            match self.read(&name) {
                Ok(file) if file.has_pod(key) => found.push(file),
                Ok(_) => {}
                Err(error) => errors.push(error.to_string()),
            }
        }
        let pod = format!("{}/{}", key.namespace, key.name);
        if found.len() > 1 {
            let names = found.iter().map(|file| file.name.as_str()).collect::<Vec<_>>().join(" and ");
            return Err(format!(
                "{names} all have the pod {pod}, and the kubelet reads backups too; move all but one out"
            ));
        }
        if found.is_empty() && !errors.is_empty() {
            let errors = errors.join("; ");
            return Err(format!("no file has the pod {pod}, unless it is one that does not parse: {errors}"));
        }
        Ok(found.pop())
    }

    /// Finds the pod's file during a trial. That is the file `name` while it has the pod, whatever backups have
    /// appeared since, and otherwise the one file that has the pod now. Fails if reading `name` gives an I/O error.
    pub fn find_again(&self, name: &str, key: &StaticPodKey) -> Result<Option<PodFile>, String> {
        match self.read(name) {
            Ok(file) if file.has_pod(key) => Ok(Some(file)),
            Err(ReadError::Io(error)) => Err(error),
            // Somebody has replaced or removed the file that the agent wrote. Unless exactly one other file is known
            // to have the pod, there is none that the agent may touch.
            Ok(_) | Err(ReadError::NoPod(_)) => Ok(self.find(key).unwrap_or(None)),
        }
    }

    /// Returns the sorted names of the files that the kubelet reads.
    fn file_names(&self) -> Result<Vec<String>, String> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| format!("cannot read {}: {error}", self.path.display()))?;
        let mut names = Vec::new();
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let may_be_file = match fs::metadata(entry.path()) {
                Ok(metadata) => metadata.is_file(),
                // Any other error comes up again when the file is read.
                Err(error) => error.kind() != ErrorKind::NotFound,
            };
            if may_be_file && !name.starts_with('.') {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    fn read(&self, name: &str) -> Result<PodFile, ReadError> {
        let classify = |error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::InvalidData => {
                ReadError::NoPod(format!("{name}: {error}"))
            }
            _ => ReadError::Io(format!("{name}: {error}")),
        };
        let path = self.path.join(name);
        if fs::metadata(&path).map_err(classify)?.len() > MAX_FILE_BYTES {
            return Err(ReadError::NoPod(format!("{name}: it is larger than {} KiB", MAX_FILE_BYTES >> 10)));
        }
        PodFile::parse(name, fs::read_to_string(&path).map_err(classify)?).map_err(ReadError::NoPod)
    }

    /// Returns the time since the file's inode last changed, which no copy or rename can backdate. If that is unknown
    /// or in the future, the file counts as just written, which can only make the agent wait.
    pub fn age(&self, file: &PodFile) -> Duration {
        if let Ok(metadata) = fs::metadata(self.path.join(&file.name))
            && let Ok(changed_at) = u64::try_from(metadata.ctime())
            && let Ok(age) = (UNIX_EPOCH + Duration::from_secs(changed_at)).elapsed()
        {
            return age;
        }
        Duration::ZERO
    }

    /// Has the kubelet run the standby, if this agent needs one.
    pub fn add_standby(&self) -> io::Result<()> {
        let Some(text) = &self.standby_pod else { return Ok(()) };
        let path = self.path.join(STANDBY_FILE);
        if fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
            return Ok(());
        }
        StagedFile::new(&path, text, None)?.commit()
    }

    pub fn remove_standby(&self) -> io::Result<()> {
        match fs::remove_file(self.path.join(STANDBY_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    /// Writes `new` over the file, if that is still as it was read. A symbolic link stays a link.
    pub fn replace(&self, as_read: &PodFile, new: &PodFile) -> io::Result<Replacement> {
        let path = self.path.join(&as_read.name).canonicalize()?;
        let staged = StagedFile::new(&path, &new.text, Some(&fs::metadata(&path)?))?;
        if fs::read(&path)? != as_read.text.as_bytes() {
            return Ok(Replacement::FileChanged);
        }
        staged.commit()?;
        Ok(Replacement::Written)
    }
}
