//! What one source may cost.

use std::time::Duration;

use crate::error::RenderError;

pub(crate) const MIB: u64 = 1 << 20;
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// Even the smallest file takes this much on disk.
const BLOCK_BYTES: u64 = 4096;

/// The limits that the flags of `desiredconfig renderer` set.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many programs may render at once.
    pub concurrency: usize,
    /// How much one fetch may download.
    pub download_bytes: u64,
    /// How large an archive may be once it is unpacked, and so may the files that a program is given.
    pub unpacked_bytes: u64,
    /// How many files, folders and links an archive may have, and one build may read.
    pub files: u64,
    /// How large one source's manifests may be, and any one file that is read.
    pub output_bytes: u64,
    /// How much memory one program may use.
    pub memory_bytes: u64,
    /// How much disk the cached checkouts may take.
    pub cache_bytes: u64,
    /// How long one fetch may take.
    pub fetch_timeout: Duration,
    /// How long one run of helm, kustomize or sops may take.
    pub render_timeout: Duration,
}

impl Limits {
    /// The defaults of the flags, and the limits of a renderer in the caller's process.
    pub const DEFAULT: Self = Self {
        concurrency: 8,
        download_bytes: 1024 * MIB,
        unpacked_bytes: 2048 * MIB,
        files: 500_000,
        output_bytes: 128 * MIB,
        memory_bytes: 1024 * MIB,
        cache_bytes: 4096 * MIB,
        fetch_timeout: Duration::from_secs(300),
        render_timeout: Duration::from_secs(60),
    };

    /// Returns how long a remote may stay silent.
    pub(crate) fn silence_timeout(&self) -> Duration {
        self.fetch_timeout.min(MAX_SILENCE)
    }

    pub(crate) fn download_exceeded(&self) -> RenderError {
        exceeded("the download", self.download_bytes, "--max-download-mib")
    }

    pub(crate) fn output_exceeded(&self, what: &str) -> RenderError {
        exceeded(what, self.output_bytes, "--max-output-mib")
    }

    pub(crate) fn memory_exceeded(&self, program: &str) -> RenderError {
        exceeded(&format!("the memory that {program} needs"), self.memory_bytes, "--max-memory-mib")
    }
}

fn exceeded(what: &str, limit_bytes: u64, flag: &str) -> RenderError {
    RenderError::permanent(format!("{what} is larger than the limit of {} MiB (renderer {flag})", limit_bytes / MIB))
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
    pub fn add_file(&mut self, bytes: u64) -> Result<(), RenderError> {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let limit = self.limits.files;
        if self.files > limit {
            return Err(RenderError::permanent(format!(
                "it has more files than the limit of {limit} (renderer --max-files)"
            )));
        }
        if self.bytes > self.limits.unpacked_bytes {
            return Err(exceeded("the unpacked content", self.limits.unpacked_bytes, "--max-unpacked-mib"));
        }
        Ok(())
    }

    /// Estimates the space that the tree takes on disk.
    pub fn disk_bytes(&self) -> u64 {
        self.bytes + self.files * BLOCK_BYTES
    }
}
