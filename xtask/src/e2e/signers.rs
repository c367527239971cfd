//! Keys that sign commits.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Remotes, TempFolder, run, tool};

const EMAIL: &str = "test@example.com";

#[derive(Clone, Copy)]
pub enum Format {
    Ssh,
    OpenPgp,
}

/// One key of each format.
pub struct Signers(TempFolder);

impl Signers {
    pub fn generate() -> Self {
        let signers = Self(TempFolder::new("signers"));
        let mut keygen = Command::new(tool("ssh-keygen"));
        run(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(signers.0.path().join("ssh")), "").success();
        run(signers.command("gpg").args(["--batch", "--passphrase=", "--quick-generate-key", EMAIL, "ed25519"]), "")
            .success();
        signers
    }

    /// Returns the entries of a Secret for `verify`.
    pub fn public_keys(&self) -> Value {
        let ssh = std::fs::read_to_string(self.0.path().join("ssh.pub")).expect("ssh-keygen wrote it");
        let open_pgp = run(self.command("gpg").args(["--armor", "--export"]), "").success();
        json!({"allowed_signers": format!("{EMAIL} {ssh}"), "test.asc": open_pgp})
    }

    /// Makes a signed commit of every change in the repository's folder, and returns it.
    pub fn commit(&self, remotes: &Remotes, repository: &str, format: Format) -> String {
        let (format, key) = match format {
            Format::Ssh => ("ssh", self.0.path().join("ssh").display().to_string()),
            Format::OpenPgp => ("openpgp", EMAIL.to_owned()),
        };
        remotes.git(repository, &["add", "--all"]);
        let mut git = self.command("git");
        git.current_dir(remotes.root().join(format!("{repository}.git")));
        git.args(["-c", "user.name=test", "-c", &format!("user.email={EMAIL}"), "-c", &format!("gpg.format={format}")]);
        run(git.args(["commit", "--message=change", &format!("--gpg-sign={key}")]), "").success();
        remotes.git(repository, &["rev-parse", "HEAD"])
    }

    /// The agent that gpg starts ends with the sandbox.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("GNUPGHOME", self.0.path()).env("PATH", Remotes::search_path());
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }
}
