//! What one source may cost.

use std::time::Duration;

use crate::error::Failure;

pub(crate) const MIB: u64 = 1 << 20;
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// Even the smallest file takes this much on disk.
const BLOCK_BYTES: u64 = 4096;

/// The limits that the flags of `desiredconfig renderer` set.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many programs may render at once.
    pub concurrency: usize,
    /// How much one revision may download.
    // RENAME: download_bytes
    pub download: u64,
    /// How large one revision may be once it is unpacked.
    // RENAME: unpacked_bytes
    pub unpacked: u64,
    /// How many files, folders and links one revision may have.
    pub files: u64,
    /// How large one source's manifests may be, and any one file that is read.
    // RENAME: output_bytes
    pub output: u64,
    /// How much memory one program may use.
    // RENAME: memory_bytes
    pub memory: u64,
    /// How much disk the cached checkouts may take.
    // RENAME: cache_bytes
    pub cache: u64,
    /// How long one fetch may take.
    // RENAME: fetch_timeout
    pub fetch_time: Duration,
    /// How long one run of helm, kustomize or sops may take.
    // RENAME: render_timeout
    pub render_time: Duration,
}

impl Limits {
    /// The defaults of the flags, and the limits of a renderer in the caller's process.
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

    /// Returns how long a remote may stay silent.
    pub(crate) fn silence_timeout(&self) -> Duration {
        self.fetch_time.min(MAX_SILENCE)
    }

    pub(crate) fn download_exceeded(&self) -> Failure {
        exceeded("the download", self.download, "--max-download-mib")
    }

    pub(crate) fn output_exceeded(&self, what: &str) -> Failure {
        exceeded(what, self.output, "--max-output-mib")
    }

    pub(crate) fn memory_exceeded(&self, program: &str) -> Failure {
        exceeded(&format!("the memory that {program} needs"), self.memory, "--max-memory-mib")
    }
}

fn exceeded(what: &str, limit_bytes: u64, flag: &str) -> Failure {
    Failure::lasting(format!("{what} is larger than the limit of {} MiB (renderer {flag})", limit_bytes / MIB))
}

/// Counts the files and bytes of a tree against the limits. Folders and links count as files.
#[derive(Clone, Copy)]
pub struct TreeUsage {
    limits: Limits,
    files: u64,
    bytes: u64,
}

impl TreeUsage {
    pub fn new(limits: Limits) -> Self {
        Self { limits, files: 0, bytes: 0 }
    }

    /// Counts one more file of this size, and fails if that passes a limit.
    pub fn add_file(&mut self, bytes: u64) -> Result<(), Failure> {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let limit = self.limits.files;
        if self.files > limit {
            return Err(Failure::lasting(format!(
                "it has more files than the limit of {limit} (renderer --max-files)"
            )));
        }
        if self.bytes > self.limits.unpacked {
            return Err(exceeded("the unpacked content", self.limits.unpacked, "--max-unpacked-mib"));
        }
        Ok(())
    }

    /// Estimates the space that the tree takes on disk.
    pub fn disk_bytes(&self) -> u64 {
        self.bytes + self.files * BLOCK_BYTES
    }
}
