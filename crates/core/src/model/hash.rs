//! Two ways to tell whether something has changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use sha2::{Digest, Sha256};

/// 64 bits of SHA-256, in hex. Clusters store these, so the method must stay.
pub fn digest(parts: &[&str]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    hash.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// Good within one process only.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
