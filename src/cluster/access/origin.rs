//! Reads and writes a user's `auth-provider` settings in the kubeconfig file that defines the user.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    os::unix::fs::{MetadataExt, fchown},
    path::PathBuf,
};

use anyhow::{Context, anyhow};
use desiredconfig_core::manifest::yaml;
use kube::config::Kubeconfig;

/// The `config` of an `auth-provider`.
pub type ProviderSettings = HashMap<String, String>;

/// Where a kubeconfig's user is defined.
pub struct UserOrigin {
    pub file: PathBuf,
    /// The user's name in that file.
    pub user: String,
    /// Shows a person the warning that new tokens could not be saved.
    pub warn: fn(&str),
}

impl UserOrigin {
    /// Returns the settings that the file has now.
    pub(super) fn load(&self) -> anyhow::Result<ProviderSettings> {
        Ok(self.settings_in(&mut self.read_kubeconfig()?)?.clone())
    }

    /// Writes the settings, under the lock file that kubectl takes for the same purpose.
    pub(super) fn save(&self, settings: &ProviderSettings) -> anyhow::Result<()> {
        let lock = self.file.with_added_extension("lock");
        fs::File::create_new(&lock).with_context(|| format!("cannot create {}", lock.display()))?;
        let result = self.replace_file(settings);
        fs::remove_file(lock)?;
        result
    }

    /// Unlike `Kubeconfig::read_from`, this leaves relative paths as they are written.
    fn read_kubeconfig(&self) -> anyhow::Result<Kubeconfig> {
        let bytes = fs::read(&self.file)?;
        Kubeconfig::from_yaml(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|_| anyhow!("not a valid kubeconfig"))
    }

    fn settings_in<'a>(&self, kubeconfig: &'a mut Kubeconfig) -> anyhow::Result<&'a mut ProviderSettings> {
        let user = kubeconfig.auth_infos.iter_mut().find(|user| user.name == self.user);
        let provider = user.and_then(|user| user.auth_info.as_mut()?.auth_provider.as_mut());
        Ok(&mut provider.context("the user is gone")?.config)
    }

    /// The file is replaced whole or not at all. It keeps its owner, its mode and any symbolic link to it.
    fn replace_file(&self, settings: &ProviderSettings) -> anyhow::Result<()> {
        let mut kubeconfig = self.read_kubeconfig()?;
        self.settings_in(&mut kubeconfig)?.clone_from(settings);
        let target = fs::canonicalize(&self.file)?;
        // Opening it for writing fails for a read-only file, which a rename would replace all the same.
        let old = fs::OpenOptions::new().write(true).open(&target)?.metadata()?;
        let mut new = tempfile::NamedTempFile::new_in(target.with_file_name(""))?;
        new.write_all(yaml::to_string(&serde_json::to_value(kubeconfig)?).as_bytes())?;
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_all()?;
        new.persist(target)?;
        Ok(())
    }
}
