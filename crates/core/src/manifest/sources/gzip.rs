//! Decompresses a stored source without trusting its size.

use std::io::Read;

use super::error::SourceError;

/// The first bytes of every gzip stream.
pub(super) const MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Reads at most one byte more than `max_bytes`, which is enough for the caller to see that the limit is exceeded.
pub(super) fn decompress(decoder: impl Read, name: &str, max_bytes: usize) -> Result<Vec<u8>, SourceError> {
    let mut bytes = Vec::new();
    match decoder.take(max_bytes as u64 + 1).read_to_end(&mut bytes) {
        Ok(_) => Ok(bytes),
        Err(_) => Err(SourceError::Damaged(name.to_owned(), "its gzip data is cut short or corrupt")),
    }
}
