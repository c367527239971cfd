//! A real GnuPG keyring, with an agent of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{Process, TempFolder, eventually, run, tool};

pub struct Keyring {
    /// A script that runs gpg on this keyring, for git's `gpg.program`. Its clock stands at the start of 2020, so that
    /// it can sign with a key that has expired since.
    pub program: PathBuf,
    _agent: Process,
    home: TempFolder,
}

impl Keyring {
    pub fn start() -> Self {
        let home = TempFolder::new("gpg");
        let flags = "--batch --no-autostart --faked-system-time 20200101T000000!";
        let script = format!("#!/bin/sh\nexec '{}' --homedir \"${{0%/*}}\" {flags} \"$@\"\n", tool("gpg").display());
        // Another thread's fork could hold a file that this process wrote open, which would keep it from running.
        let program = home.path().join("gpg");
        run(Command::new("tee").arg(&program), script).success();
        for path in [home.path(), &program] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700)).expect("the file is ours");
        }
        // The agent runs the command once it listens, and ends when that has ended.
        let mut agent = Command::new(tool("gpg-agent"));
        agent.arg("--homedir").arg(home.path()).args(["--daemon", "sh", "-c", "touch ready; exec sleep 600"]);
        let agent = Process::spawn(agent.current_dir(home.path()), home.path().join("log"));
        eventually("the agent listens", || home.path().join("ready").exists());
        Self { program, _agent: agent, home }
    }

    /// Makes a key that lasts for a time such as `1y` or `never`, and returns its fingerprint.
    pub fn generate(&self, name: &str, lifetime: &str) -> String {
        self.run(&["--passphrase=", "--quick-generate-key", name, "ed25519", "sign", lifetime], "");
        let listing = self.run(&["--with-colons", "--list-keys", name], "");
        listing.lines().find_map(|line| line.strip_prefix("fpr:")).expect("it is listed").trim_matches(':').to_owned()
    }

    pub fn revoke(&self, fingerprint: &str) {
        let path = self.home.path().join(format!("openpgp-revocs.d/{fingerprint}.rev"));
        let certificate = fs::read_to_string(path).expect("gpg made it with the key");
        self.run(&["--import"], &certificate.replace(":-----BEGIN", "-----BEGIN"));
    }

    /// Returns the armored public key.
    pub fn export(&self, fingerprint: &str) -> String {
        self.run(&["--armor", "--export", fingerprint], "")
    }

    fn run(&self, arguments: &[&str], input: &str) -> String {
        run(Command::new(&self.program).args(arguments), input).success()
    }
}
