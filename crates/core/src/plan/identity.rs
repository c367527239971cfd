//! Tells one set of manifests from another, without putting anything in the status that derives from a secret value.

use super::desired_object::{DesiredObject, Intent};
use crate::model::hash::digest;

/// Identifies the manifests of a revision. Their order makes no difference.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// The digest of everything public, for the status. If there are secret manifests, a dot follows, and then a digest
    /// of where they came from.
    pub public_digest: String,
    /// The digest of every manifest that counts for a revision. It is kept only in memory and inside a snapshot.
    pub full_digest: String,
    /// The digest of the other manifests, which are Helm's delete and rollback hooks. It is kept only in memory.
    pub other_hooks_digest: String,
    /// Identifies those hooks in the status, if there are any. Of a secret one it has only where that came from.
    pub other_hooks_version: Option<String>,
    /// The public digest as the first two releases stored it, if that differs. They took a manifest with a Secret inside
    /// for a public one.
    pub earlier_public_digest: Option<String>,
    /// This is to the revision's [extras](super::Extras) what `public_digest` is to its manifests.
    pub public_extras_digest: String,
    /// This is to them what `full_digest` is to the manifests.
    pub full_extras_digest: String,
}

impl Identity {
    /// `applied_digest` returns what the inventory stores for an object.
    pub fn of<'a>(objects: &'a [DesiredObject], applied_digest: impl Fn(&'a DesiredObject) -> &'a str) -> Self {
        let mut manifests: Vec<_> = objects.iter().filter(|object| object.role().is_none()).collect();
        manifests.sort_by_key(|object| &object.key);
        let counts = |object: &&DesiredObject| object.hook.as_ref().is_none_or(|hook| hook.counts_for_revision);
        let (manifests, other_hooks): (Vec<_>, Vec<_>) = manifests.into_iter().partition(counts);
        let other_hooks_digest = combined_digest(&other_hooks, |object| &object.digest);
        let other_hooks_version = (!other_hooks.is_empty()).then(|| combined_digest(&other_hooks, &applied_digest));
        let full_digest = combined_digest(&manifests, |object| &object.digest);
        let public_digest = |is_secret: fn(&DesiredObject) -> bool| {
            if !manifests.iter().any(|object| is_secret(object)) {
                return full_digest.clone();
            }
            let of_public = combined_digest(&manifests, |object| if is_secret(object) { "" } else { &object.digest });
            let of_sources =
                combined_digest(
                    &manifests,
                    |object| if is_secret(object) { applied_digest(object) } else { &object.digest },
                );
            format!("{of_public}.{of_sources}")
        };
        let has_earlier_digest = manifests.iter().any(|object| object.holds_secret);
        let earlier_public_digest =
            has_earlier_digest.then(|| public_digest(|object| object.from_secret || object.key.of.is("", "Secret")));
        Self {
            public_digest: public_digest(DesiredObject::is_secret),
            earlier_public_digest,
            full_digest,
            other_hooks_digest,
            other_hooks_version,
            ..Self::default()
        }
    }

    /// Adds the digests of the extras. `others` are those that are no objects, and `version` stands for the secret ones.
    pub fn with_extras(self, objects: &[DesiredObject], others: &[&str], version: &str) -> Self {
        let mut targets: Vec<_> = objects.iter().filter(|object| object.role().is_some()).collect();
        targets.sort_by_key(|object| &object.key);
        let digest_of = |has_secrets: bool| {
            let of_targets = combined_digest(&targets, |object| match object.intent {
                Intent::Absent { force: true } => "force",
                Intent::Patch(_) if object.is_secret() && !has_secrets => "",
                _ => &object.digest,
            });
            digest(&[&of_targets, &digest(others)])
        };
        let (public, full) = (digest_of(false), digest_of(true));
        let public_extras_digest = if public == full { public } else { format!("{public}.{version}") };
        Self { public_extras_digest, full_extras_digest: full, ..self }
    }

    /// Returns the digest of all that counts for a revision: the manifests and, after a slash, the extras. It is kept
    /// only in memory.
    pub fn whole_digest(&self) -> String {
        format!("{}/{}", self.full_digest, self.full_extras_digest)
    }

    pub fn has_secret_parts(&self) -> bool {
        self.public_digest != self.full_digest || self.public_extras_digest != self.full_extras_digest
    }

    /// Does for a revision's `extras` what [`Self::is`] does for its `content`.
    pub fn has_extras(&self, extras: &str) -> Option<bool> {
        if self.public_extras_digest == extras {
            return Some(true);
        }
        if self.public_extras_digest.split('.').next() == extras.split('.').next() { None } else { Some(false) }
    }

    /// Returns whether a revision with this `content` has the same manifests, or `None` if the public digest can't tell.
    /// That happens when only the sources of secret manifests differ: a Secret that was merely touched, or an edit
    /// elsewhere in the spec, changes those and leaves the manifests as they are.
    pub fn is(&self, content: &str) -> Option<bool> {
        let digests = || std::iter::once(&self.public_digest).chain(&self.earlier_public_digest);
        if digests().any(|digest| digest == content) {
            return Some(true);
        }
        let has_same_public_part = digests().any(|digest| digest.split('.').next() == content.split('.').next());
        if has_same_public_part { None } else { Some(false) }
    }
}

/// Returns one digest of each manifest's key and of what `digest_of` returns for it.
fn combined_digest<'a>(manifests: &[&'a DesiredObject], digest_of: impl Fn(&'a DesiredObject) -> &'a str) -> String {
    let mut parts = Vec::new();
    for &object in manifests {
        let key = &object.key;
        parts.extend([&*key.of.group, &key.of.kind, &key.namespace, &key.name, digest_of(object)]);
    }
    digest(&parts)
}
