//! Tells one desired content from another, with nothing in the status that derives from a secret value.

use super::desired_object::DesiredObject;
use crate::model::hash::digest;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// For the status: a digest of all that is public and, after a dot, one of where the secret manifests came from.
    pub public_digest: String,
    /// Of every manifest. It stays in memory, and inside a kept copy.
    pub full_digest: String,
}

impl Identity {
    /// `mark` gives what the inventory notes of an item. The order of the manifests makes no difference.
    pub fn of<'a>(items: &'a [DesiredObject], mark: impl Fn(&'a DesiredObject) -> &'a str) -> Self {
        let mut manifests: Vec<_> = items.iter().filter(|item| item.role().is_none()).collect();
        manifests.sort_by_key(|item| &item.key);
        let sum = |of: &dyn Fn(&'a DesiredObject) -> &'a str| {
            let parts = |item: &&'a DesiredObject| {
                [&*item.key.of.group, &item.key.of.kind, &item.key.namespace, &item.key.name, of(item)]
            };
            digest(&manifests.iter().flat_map(parts).collect::<Vec<_>>())
        };
        let full_digest = sum(&|item| &item.digest);
        if !manifests.iter().any(|item| item.is_secret()) {
            return Self { public_digest: full_digest.clone(), full_digest };
        }
        Self {
            public_digest: format!("{}.{}", sum(&|item| if item.is_secret() { "" } else { &item.digest }), sum(&mark)),
            full_digest,
        }
    }

    /// Whether a revision with this `content` is the same, as far as that tells. A source that was only touched, or an
    /// edit elsewhere in the spec, changes where the secret manifests came from and not what they are.
    pub fn is(&self, content: &str) -> Option<bool> {
        let public = |public_digest: &'_ str| public_digest.split('.').next().map(str::to_owned);
        (self.public_digest == content)
            .then_some(true)
            .or((public(&self.public_digest) != public(content)).then_some(false))
    }
}
