//! What the renderer is asked, and what it answers. In a cluster these cross a Unix socket as JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A remote, with all that may be used to reach it. It has no `Debug`, since it holds a credential.
#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Remote {
    pub location: Location,
    /// The entries of the Secret that `secretRef` names.
    pub credential: BTreeMap<String, String>,
    pub access: Access,
}

#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub enum Location {
    Git { url: String, at: GitRef },
    Oci { url: String, at: OciRef },
    Url { url: String, sha256: Option<String> },
    Chart { repository: String, name: String, version: Option<String> },
}

#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub enum GitRef {
    Head,
    Branch(String),
    Tag(String),
    Semver(String),
    Commit(String),
}

#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub enum OciRef {
    Tag(String),
    Semver(String),
    Digest(String),
}

/// Where a fetch may go.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Access {
    /// The values of `--allow-source`.
    pub prefixes: Vec<String>,
    /// Any encrypted URL will do, and so will a kernel that can't confine a run.
    pub is_trusted: bool,
}

/// What a remote has now.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Revision {
    /// The commit, digest or chart version.
    pub name: String,
    /// Whatever else it takes to fetch exactly this, such as a chart's URL and digest. Opaque, and never shown.
    pub pin: String,
}

/// One revision of a remote, and how to make manifests of it.
#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Order {
    /// Whose share of the slots the work takes, so that it holds up no other's: the config's own namespace.
    pub tenant: String,
    pub remote: Remote,
    pub revision: Revision,
    /// A file or a folder in it. Empty for its root.
    pub path: String,
    pub release: Release,
    /// For SOPS: the texts of the entries named `*.agekey`.
    pub age_keys: Vec<String>,
}

/// What Helm needs, should the path turn out to be a chart.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    /// The texts of values files. A later one wins.
    pub values: Vec<String>,
    /// Some of them came from a Secret.
    pub has_secret_values: bool,
    /// Such as `v1.34.3`.
    pub kube_version: String,
    /// Such as `apps/v1` and `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Rendered {
    pub files: Vec<File>,
    /// For a chart: a second render of the same inputs, if it differs from the first.
    pub again: Option<Vec<File>>,
    /// Helm made these, so they depend on [`Release`].
    pub is_chart: bool,
}

/// Manifests as text, not yet parsed.
#[derive(Clone, Deserialize, Serialize)]
pub struct File {
    /// For messages: its path in the remote, or that of the chart or kustomization that made it.
    pub name: String,
    pub text: String,
    /// It was decrypted, or rendered from something that was, or with a Secret's values.
    pub is_secret: bool,
    /// It was only found in a folder, so it may be something other than manifests.
    pub is_found: bool,
}

/// The message names the cause, and has no credential and no secret value.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    /// It may pass with no change to the config or the remote's content, as when a remote is down.
    pub is_transient: bool,
}

impl Failure {
    pub fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: false }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: true }
    }

    /// Says first what the cause is about.
    pub(super) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

/// For the renderer's own files only, as when its disk is full.
impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::transient(format!("the renderer cannot use its cache folder: {error}"))
    }
}
