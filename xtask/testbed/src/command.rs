//! Commands that run to their end.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::process;

/// What a finished command printed.
#[derive(Debug, Clone)]
pub struct Output {
    pub command: String,
    /// The exit code, or -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn ok(&self) -> bool {
        self.code == 0
    }

    /// Returns the standard output, and panics if the command failed.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.ok(), "`{}` exited with {}: {}{}", self.command, self.code, self.stderr, self.stdout);
        self.stdout
    }

    /// Parses the standard output as JSON, whatever the exit code.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("no JSON ({error}): {self:?}"))
    }
}

/// Runs a command with these bytes as its standard input.
#[track_caller]
pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Output {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let mut child = process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let mut pipe = child.stdin.take().expect("stdin is piped");
    let input = stdin.as_ref();
    let done = std::thread::scope(|scope| {
        // A command may exit without reading its input. Its exit code says whether that is a failure.
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output().expect("the command can be waited for")
    });
    let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let code = done.status.code().unwrap_or(-1);
    Output { command: line, code, stdout: decode(&done.stdout), stderr: decode(&done.stderr) }
}

/// Returns the folder with the workspace's Cargo.toml.
pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the testbed lies two folders deep")
}

/// Returns a command that runs Cargo in the project's root.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(project_root());
    // The outer cargo sets these, and build scripts that watch them (ring's) would run again.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") || text == "OUT_DIR" {
            cargo.env_remove(&name);
        }
    }
    cargo
}
