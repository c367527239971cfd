//! Child processes and temporary folders that cannot outlive this process.
//!
//! Destructors do not run for statics, on Ctrl-C or on SIGKILL. So every child joins one process
//! group, and a watchdog outside it waits on a pipe that only this process holds. When the pipe
//! closes, it kills the group and removes the temporary folder.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::wait::{WAIT_TIMEOUT, wait_until};

/// A process that is still dying may write one more file, hence the second attempt.
const WATCHDOG: &str = r#"trap '' HUP INT TERM
read -r _
kill -s KILL -- "-$1"
rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }"#;

struct Cleanup {
    /// Leads the group and is never reaped, so that the group's id cannot go to another process.
    leader: Child,
    folder: PathBuf,
    _watchdog: Child,
}

static CLEANUP: LazyLock<Cleanup> = LazyLock::new(|| {
    let folder = std::env::temp_dir().join(format!("desiredconfig-{:012x}", fastrand::u64(..1 << 48)));
    DirBuilder::new().mode(0o700).create(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let detached = |command: &mut Command| {
        let command = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().expect("sh and cat are installed")
    };
    let leader = detached(&mut Command::new("cat"));
    let watchdog =
        detached(Command::new("sh").args(["-c", WATCHDOG, "watchdog", &leader.id().to_string()]).arg(&folder));
    Cleanup { leader, folder, _watchdog: watchdog }
});

/// Starts a command in the process group that the watchdog kills.
#[track_caller]
pub(crate) fn spawn(command: &mut Command) -> Child {
    let started = command.process_group(CLEANUP.leader.id().cast_signed()).spawn();
    started.unwrap_or_else(|error| panic!("cannot start {}: {error}", command.get_program().display()))
}

/// A temporary folder, removed when dropped.
pub struct TempFolder(PathBuf);

impl TempFolder {
    pub fn new(label: &str) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let path = CLEANUP.folder.join(format!("{label}-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes a file, and the folders above it; returns its whole path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(&self.0)).and_then(|()| fs::write(&path, content));
        written.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        // If this fails, the watchdog removes the rest at the end.
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// A background process, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts a command, with both of its outputs appended to `log`.
    #[track_caller]
    pub fn spawn(command: &mut Command, log: impl Into<PathBuf>) -> Self {
        let log = log.into();
        let open = || File::options().create(true).append(true).open(&log).expect("the log can be written");
        Self { child: spawn(command.stdin(Stdio::null()).stdout(open()).stderr(open())), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns all that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Returns the last lines of the log.
    pub fn tail(&self, count: usize) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    /// Returns how it ended, if it has.
    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("a child can be waited for")
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`, unless the process has ended.
    pub fn signal(&mut self, name: &str) {
        if self.exited().is_none() {
            let pid = self.pid().to_string();
            crate::run(Command::new("sh").args(["-c", r#"kill -s "$1" "$2""#, "kill", name, &pid]), "").success();
        }
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until(WAIT_TIMEOUT, || self.exited().is_some());
        self.exited().unwrap_or_else(|| panic!("the process did not end:\n{}", self.tail(20)))
    }

    /// Ends it with SIGKILL.
    pub fn kill(&mut self) {
        // Both fail only for a process that is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eventually;

    const VICTIM: &str = "TESTBED_VICTIM";

    /// Runs again as its own victim, which starts a child and a grandchild and reports them.
    #[test]
    fn nothing_outlives_a_process_that_is_killed() {
        let scratch = TempFolder::new("watchdog");
        if let Some(report) = std::env::var_os(VICTIM) {
            let script = r#"sleep 600 & echo "/proc/$$ /proc/$! $1"; wait"#;
            Process::spawn(Command::new("sh").args(["-c", script, "sh"]).arg(scratch.path()), report).wait();
            return;
        }
        let report = scratch.write("report", "");
        let mut itself = Command::new(std::env::current_exe().unwrap());
        itself.arg("nothing_outlives_a_process_that_is_killed").env(VICTIM, &report);
        let mut victim = Process::spawn(&mut itself, scratch.path().join("log"));
        eventually("the victim reports", || fs::read_to_string(&report).unwrap().ends_with('\n'));

        let report = fs::read_to_string(&report).unwrap();
        let [child, grandchild, folder] = report.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{report}")
        };
        // A zombie has no executable, and not every container has a process that reaps them.
        let runs = |process: &str| Path::new(process).join("exe").exists();
        let remains = || [runs(child), runs(grandchild), Path::new(folder).exists()];
        assert_eq!(remains(), [true; 3]);
        victim.kill();
        crate::eventually_eq("what remains", remains, [false; 3]);
    }
}
