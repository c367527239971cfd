//! Keys and files for SOPS.

use std::process::Command;

use crate::{TempFolder, run, tool};

/// An age key pair.
pub struct AgeKey {
    /// What `age-keygen` prints.
    pub text: String,
}

impl AgeKey {
    pub fn generate() -> Self {
        Self { text: run(&mut Command::new(tool("age-keygen")), "").success() }
    }

    /// Encrypts a file as `sops` would one of that name. In a Secret, only `data` and `stringData` are encrypted.
    #[track_caller]
    pub fn encrypt(&self, name: &str, text: &str) -> String {
        let recipient = self.text.split_whitespace().find(|word| word.starts_with("age1"));
        let scratch = TempFolder::new("sops");
        let mut sops = Command::new(tool("sops"));
        sops.env_clear().current_dir(scratch.path());
        sops.args(["encrypt", "--age", recipient.expect("age-keygen prints the public key")]);
        if text.contains("Secret") {
            sops.args(["--encrypted-regex", "^(data|stringData)$"]);
        }
        run(sops.arg(scratch.write(name, text)), "").success()
    }
}
