//! What one source may cost.

use std::time::Duration;

use super::order::Failure;

const MIB: u64 = 1 << 20;

/// Sizes are in bytes.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Programs that render at once.
    pub concurrency: usize,
    pub download: u64,
    pub unpacked: u64,
    pub files: u64,
    pub output: u64,
    pub memory: u64,
    pub cache: u64,
    pub fetch_time: Duration,
    pub render_time: Duration,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        concurrency: 8,
        download: 1024 * MIB,
        unpacked: 2048 * MIB,
        files: 500_000,
        output: 128 * MIB,
        memory: 1024 * MIB,
        cache: 4096 * MIB,
        fetch_time: Duration::from_secs(300),
        render_time: Duration::from_secs(60),
    };

    /// How long a remote may leave a question unanswered.
    pub(super) fn silence(&self) -> Duration {
        self.fetch_time.min(Duration::from_secs(30))
    }

    pub(super) fn past_download(&self) -> Failure {
        past("the download", self.download, "--max-download-mib")
    }

    pub(super) fn past_output(&self, what: &str) -> Failure {
        past(what, self.output, "--max-output-mib")
    }

    pub(super) fn past_memory(&self, program: &str) -> Failure {
        past(&format!("the memory that {program} needs"), self.memory, "--max-memory-mib")
    }
}

fn past(what: &str, bytes: u64, flag: &str) -> Failure {
    Failure::lasting(format!("{what} is larger than the limit of {} MiB (renderer {flag})", bytes / MIB))
}

/// What a tree has taken so far. Folders and links count as files.
#[derive(Clone, Copy)]
pub struct Tally {
    limits: Limits,
    files: u64,
    bytes: u64,
}

impl Tally {
    pub fn new(limits: Limits) -> Self {
        Self { limits, files: 0, bytes: 0 }
    }

    /// Counts one more file.
    pub fn add(&mut self, bytes: u64) -> Result<(), Failure> {
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(bytes));
        if self.files > self.limits.files {
            let most = self.limits.files;
            return Err(Failure::lasting(format!("it has more files than the limit of {most} (renderer --max-files)")));
        }
        if self.bytes > self.limits.unpacked {
            return Err(past("the unpacked content", self.limits.unpacked, "--max-unpacked-mib"));
        }
        Ok(())
    }

    /// On disk, where even the smallest file takes a block.
    pub fn weight(&self) -> u64 {
        self.bytes + self.files * 4096
    }
}
