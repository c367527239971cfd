//! The kubelet's folder of static pods. A file is found by the pod in it; no path comes from outside.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use desiredconfig_core::plan::static_pods::{File, Place};

use super::disk::Staged;

/// A larger pod could not be mirrored.
const LARGEST: u64 = 1 << 20;

pub struct Folder(pub PathBuf);

impl Folder {
    /// Gives nothing if the pod is certainly not there, and fails with the cause of a refusal.
    pub fn find(&self, place: &Place) -> Result<Option<File>, String> {
        let entries = fs::read_dir(&self.0).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| format!("cannot read {}: {error}", self.0.display()))?;
        let files = entries.iter().filter(|entry| entry.path().is_file());
        let mut names: Vec<_> = files.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        let (mut found, mut faults) = (Vec::new(), Vec::new());
        for name in names {
            match self.read(&name) {
                Ok(file) => found.extend(file.is_of(place).then_some(file)),
                Err(fault) => faults.push(fault),
            }
        }
        let pod = format!("{}/{}", place.namespace, place.name);
        if found.len() > 1 {
            let names = found.iter().map(|file| file.name.as_str()).collect::<Vec<_>>().join(" and ");
            return Err(format!(
                "{names} all have the pod {pod}, and the kubelet reads backups too; move all but one out"
            ));
        }
        if found.is_empty() && !faults.is_empty() {
            return Err(format!(
                "no file has the pod {pod}, unless it is one that does not parse: {}",
                faults.join("; ")
            ));
        }
        Ok(found.pop())
    }

    /// The file that had the pod, whatever backups have appeared since, or else the one that has it now.
    pub fn find_again(&self, name: &str, place: &Place) -> Option<File> {
        self.read(name).ok().filter(|file| file.is_of(place)).or_else(|| self.find(place).ok()?)
    }

    fn read(&self, name: &str) -> Result<File, String> {
        let (path, failed) = (self.0.join(name), |error: io::Error| format!("{name}: {error}"));
        if fs::metadata(&path).map_err(failed)?.len() > LARGEST {
            return Err(format!("{name}: it is larger than {} KiB", LARGEST >> 10));
        }
        File::parse(name, fs::read_to_string(&path).map_err(failed)?)
    }

    /// Since its inode last changed, which no copy or rename can backdate.
    pub fn age(&self, file: &File) -> Duration {
        let changed = fs::metadata(self.0.join(&file.name)).ok().and_then(|it| u64::try_from(it.ctime()).ok());
        changed.and_then(|at| (UNIX_EPOCH + Duration::from_secs(at)).elapsed().ok()).unwrap_or_default()
    }

    /// Says whether the file was still as it had been read. A symbolic link stays one.
    pub fn replace(&self, read: &File, new: &File) -> io::Result<bool> {
        let path = self.0.join(&read.name).canonicalize()?;
        let staged = Staged::new(&path, &new.text, Some(&fs::metadata(&path)?))?;
        let is_unchanged = fs::read(&path)? == read.text.as_bytes();
        if is_unchanged {
            staged.commit()?;
        }
        Ok(is_unchanged)
    }
}
