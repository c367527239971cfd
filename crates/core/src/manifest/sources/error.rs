//! Why sources cannot be used, and their limits.

use crate::manifest::read::ReadError;

/// The most objects that a config may have, after flattening.
pub const MAX_OBJECTS: usize = 3000;
/// The most text that a config's sources may unpack to, together.
pub const MAX_BYTES: usize = 64 << 20;

pub(super) const NAME_RULE: &str = "a variable's name has only letters, digits and _, and does not begin with a digit";

/// Why a config's sources cannot be read. Each error names its source, and none quotes from it.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("resourcesFrom[{0}] must have exactly one of configMap, secret, helmRelease, git, oci, url and chart")]
    Malformed(usize),
    #[error("resourcesFrom[{0}]: {1} is only for git, oci, url and chart")]
    NotRemote(usize, &'static str),
    #[error("resourcesFrom[{0}]: {1}")]
    Invalid(usize, String),
    #[error("{0} was not found")]
    Missing(String),
    #[error("{0} has no key {1:?}")]
    MissingKey(String, String),
    #[error("{0} has the key {1:?}, but {NAME_RULE}")]
    InvalidVariable(String, String),
    #[error("cannot substitute in {0}: {1}")]
    Substitution(String, String),
    #[error("{0} holds no manifests")]
    Empty(String),
    #[error("{0} is damaged: {1}")]
    Damaged(String, &'static str),
    #[error("{0} takes the sources past the limit of {limit} MiB unpacked", limit = MAX_BYTES >> 20)]
    TooLarge(String),
    #[error("{0} was packed in a format that this version does not know; upgrade the operator")]
    UnknownFormat(String),
    #[error("the sources are half updated: {0}; apply the whole output of `desiredconfig pack`")]
    HalfUpdated(String),
    #[error(
        "{0} was edited, and no longer matches spec.sourcesRevision; apply the output of `desiredconfig pack` again"
    )]
    Altered(String),
    #[error("{0} has no deployed revision: {1}")]
    NotDeployed(String, String),
    #[error("Helm is at work on {0}: {1}")]
    HelmOperationInProgress(String, String),
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl SourceError {
    /// Whether the error is normal for a moment, while a new revision is being applied object by object.
    pub fn is_update_in_progress(&self) -> bool {
        matches!(self, Self::HalfUpdated(_) | Self::HelmOperationInProgress(..))
    }
}
