//! The keys in the Secret that `verify` names, and the revisions that they were found to have signed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::digest::CacheKey;
use crate::{credential::normalize_text, error::RenderError};

/// The Secret, as messages call it.
pub const SIGNERS_SECRET: &str = "the Secret in verify.secretRef";
/// A key may expire, so a success is not remembered for longer than this.
const MAX_AGE: Duration = Duration::from_secs(600);

/// The Secret's entries, without what an editor adds to a file.
pub struct Signers(BTreeMap<String, String>);

impl Signers {
    pub fn new(entries: &BTreeMap<String, String>) -> Self {
        Self(entries.iter().map(|(name, text)| (name.clone(), normalize_text(text) + "\n")).collect())
    }

    /// Returns `allowed_signers`, if it has a line with a name and then a key.
    pub fn ssh(&self) -> Option<&str> {
        let is_key_type = |word: &str| ["ssh-", "ecdsa-", "sk-"].iter().any(|prefix| word.starts_with(prefix));
        let is_signer =
            |line: &str| !line.trim_start().starts_with('#') && line.split_whitespace().skip(1).any(is_key_type);
        self.0.get("allowed_signers").map(String::as_str).filter(|text| text.lines().any(is_signer))
    }

    /// Returns the OpenPGP keys, each with its entry's name. One entry may hold several.
    pub fn open_pgp(&self) -> Vec<(&str, &str)> {
        self.blocks(".asc", "PGP PUBLIC KEY BLOCK")
    }

    /// Returns the cosign keys, each with its entry's name. One entry may hold several.
    pub fn cosign(&self) -> Vec<(&str, &str)> {
        self.blocks(".pub", "PUBLIC KEY")
    }

    fn blocks(&self, suffix: &str, label: &str) -> Vec<(&str, &str)> {
        let (begin, end) = (format!("-----BEGIN {label}-----"), format!("-----END {label}-----"));
        let mut blocks = Vec::new();
        for (name, text) in self.0.iter().filter(|(name, _)| name.ends_with(suffix)) {
            blocks.extend(text.split_inclusive(&end).filter_map(|part| Some((&**name, &part[part.find(&begin)?..]))));
        }
        blocks
    }
}

/// The signatures that were verified lately. A chart's render makes several requests, and many configs read one commit.
#[derive(Default)]
pub struct VerifiedCache(Mutex<HashMap<CacheKey, Verification>>);

/// When it was first asked for, and a cell that is filled once it has succeeded.
type Verification = (Instant, Arc<OnceCell<()>>);

impl VerifiedCache {
    /// Runs `verify` unless it has succeeded for this key. A failure is not kept, since a signature may be pushed later.
    pub async fn ensure(
        &self,
        key: CacheKey,
        verify: impl Future<Output = Result<(), RenderError>>,
    ) -> Result<(), RenderError> {
        let success = {
            let mut entries = self.0.lock();
            entries.retain(|_, (since, _)| since.elapsed() < MAX_AGE);
            entries.entry(key).or_insert_with(|| (Instant::now(), Arc::default())).1.clone()
        };
        success.get_or_try_init(|| verify).await.copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signers(name: &str, text: &str) -> Signers {
        Signers::new(&[(name.to_owned(), text.to_owned())].into())
    }

    #[test]
    fn allowed_signers_needs_a_name_before_a_key() {
        for (text, is_usable) in [
            ("\u{feff}# team\r\nme@example.com namespaces=\"git\" ssh-ed25519 AAAA\r\n", true),
            ("ssh-ed25519 AAAA me@example.com", false),
            ("# me@example.com ssh-ed25519 AAAA", false),
            ("", false),
        ] {
            assert_eq!(signers("allowed_signers", text).ssh().is_some(), is_usable, "{text}");
        }
    }

    #[test]
    fn an_entry_may_hold_several_keys_and_only_those_of_its_kind_count() {
        let key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----";
        assert_eq!(signers("a.pub", &format!("old:\n{key}\nnew:\n{key}")).cosign(), [("a.pub", key); 2]);
        assert!(signers("a.pem", key).cosign().is_empty() && signers("a.asc", key).open_pgp().is_empty());
        assert!(signers("id.pub", "ssh-ed25519 AAAA").cosign().is_empty());
    }
}
