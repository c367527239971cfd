//! Keys that sign commits.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Keyring, Remotes, TempFolder, run, tool};

const EMAIL: &str = "test@example.com";

#[derive(Clone, Copy)]
pub enum Format {
    Ssh,
    OpenPgp,
}

/// One key of each format.
pub struct Signers {
    ssh_folder: TempFolder,
    keyring: Keyring,
    fingerprint: String,
}

impl Signers {
    pub fn generate() -> Self {
        let (ssh_folder, keyring) = (TempFolder::new("signers"), Keyring::start());
        let mut keygen = Command::new(tool("ssh-keygen"));
        run(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(ssh_folder.path().join("key")), "").success();
        Self { ssh_folder, fingerprint: keyring.generate(EMAIL, "never"), keyring }
    }

    /// Returns the entries of a Secret for `verify`.
    pub fn public_keys(&self) -> Value {
        let ssh = std::fs::read_to_string(self.ssh_folder.path().join("key.pub")).expect("ssh-keygen wrote it");
        json!({"allowed_signers": format!("{EMAIL} {ssh}"), "test.asc": self.keyring.export(&self.fingerprint)})
    }

    /// Makes a signed commit of every change in the repository's folder, and returns it.
    pub fn commit(&self, remotes: &Remotes, repository: &str, format: Format) -> String {
        let (format, program, key) = match format {
            Format::Ssh => ("ssh", tool("ssh-keygen"), self.ssh_folder.path().join("key").display().to_string()),
            Format::OpenPgp => ("openpgp", self.keyring.program.clone(), self.fingerprint.clone()),
        };
        let git = |arguments: &[&str]| remotes.git(repository, arguments);
        git(&["config", "gpg.format", format]);
        git(&["config", &format!("gpg.{format}.program"), &program.display().to_string()]);
        git(&["add", "--all"]);
        git(&["commit", "--message=change", &format!("--gpg-sign={key}")]);
        git(&["rev-parse", "HEAD"])
    }
}
