//! SHA-256 digests, of content and as cache keys.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub type CacheKey = [u8; 32];

#[allow(clippy::expect_used, reason = "any default would give two credentials one key")]
pub fn cache_key(parts: &impl Serialize) -> CacheKey {
    Sha256::digest(serde_json::to_vec(parts).expect("texts and maps of texts can be written as JSON")).into()
}

/// Returns `sha256:` and 64 digits in lower case, if the text is such a digest with or without that prefix.
pub fn parse_digest(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text);
    let is_valid = digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    if is_valid { Some(format!("sha256:{digits}")) } else { None }
}
