//! What the renderer is asked, and what it answers. In a cluster these types cross a Unix socket as JSON.

use std::{collections::BTreeMap, time::Duration};

use desiredconfig_core::{
    api::{ChartEdits, Directory, HelmParameter, KustomizeOptions, ReadAs},
    model::chart::{Draw, Lookup, TemplateRun},
};
use serde::{Deserialize, Serialize};

/// A remote, with all that may be used to reach it. It has no `Debug`, since it holds a credential.
#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Remote {
    pub location: Location,
    /// The entries of the Secret that `secretRef` names.
    pub credential: BTreeMap<String, String>,
    pub access: AccessPolicy,
}

/// Where a source's content is, as the config wrote it. A URL may hold a password.
#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub enum Location {
    Git {
        url: String,
        at: GitRef,
    },
    Oci {
        url: String,
        at: OciRef,
    },
    Url {
        url: String,
        sha256: Option<String>,
    },
    Chart {
        repository: String,
        name: String,
        version: Option<String>,
        digest: Option<String>,
        ignores_index_digest: bool,
    },
}

/// Which commit of a Git repository is wanted.
#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub enum GitRef {
    /// The default branch.
    Head,
    Branch(String),
    Tag(String),
    /// The highest tag in this range of versions.
    Semver(String),
    Commit(String),
    /// The branch of this name, or else the tag, the full ref or the range.
    Named(String),
}

impl GitRef {
    /// Reads a revision as Argo CD's `targetRevision` has it.
    pub fn of_revision(text: String) -> Self {
        match text.as_str() {
            "" | "HEAD" => Self::Head,
            hash if matches!(hash.len(), 40 | 64) && hash.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                Self::Commit(text)
            }
            name if name.starts_with("refs/heads/") => Self::Branch(text),
            name if name.starts_with("refs/tags/") => Self::Tag(text),
            name if name.contains(['*', '^', '~', '<', '>', ' ']) => Self::Semver(text),
            _ => Self::Named(text),
        }
    }
}

/// Which artifact of an OCI repository is wanted.
#[derive(Clone, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub enum OciRef {
    Tag(String),
    /// The highest tag in this range of versions.
    Semver(String),
    Digest(String),
}

/// Where a fetch may go.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct AccessPolicy {
    /// The values of `--allow-source`.
    pub prefixes: Vec<String>,
    /// A trusted tenant may use any encrypted URL, and may run programs where the kernel cannot confine them.
    pub is_trusted: bool,
}

/// One exact state of a remote's content.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct Revision {
    /// The commit, digest or chart version.
    pub name: String,
    /// Whatever else it takes to fetch exactly this content, such as a chart's URL and digest. It is never shown.
    pub pin: String,
}

impl Revision {
    /// Returns the digest of a chart's revision. An index need not give one.
    pub fn chart_digest(&self) -> Option<&str> {
        self.pin.split(' ').next().filter(|digest| !digest.is_empty())
    }
}

/// One revision of a remote, and how to make manifests of it.
#[derive(Clone, Deserialize, Serialize)]
pub struct RenderRequest {
    /// The config's own namespace. The work counts against this tenant's share of the slots, and so holds up no other.
    pub tenant: String,
    pub remote: Remote,
    pub revision: Revision,
    /// A file or a folder in the remote. It is empty for the root.
    pub path: String,
    pub release: Release,
    pub options: BuildOptions,
    /// The entries of the Secret that `verify` names. With these, the revision must be signed by one of their keys.
    pub signers: Option<BTreeMap<String, String>>,
}

/// How the files at a path become manifests.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
pub struct BuildOptions {
    pub task: Task,
    /// The texts of the entries named `*.agekey`, for SOPS.
    pub age_keys: Vec<String>,
    /// A folder with both a `Chart.yaml` and a kustomization is a chart.
    #[serde(default)]
    pub prefers_helm: bool,
    /// A further remote that a push can change is refused.
    #[serde(default)]
    pub pinned_only: bool,
    pub directory: Option<Directory>,
    pub read_as: Option<ReadAs>,
    pub kustomize: Option<KustomizeOptions>,
    /// The revisions to take of the remotes that the build turns out to need. Any other is asked for its current one.
    pub resolved: Vec<ResolvedRemote>,
    /// A chart index that was asked for this long ago, or later, is taken as current.
    #[serde(default)]
    pub max_index_age: Duration,
}

#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
pub enum Task {
    /// Gives the manifests at the path. `kustomize` is applied to all of them, unless the path holds a chart.
    #[default]
    Build,
    /// Gives those of these files that exist, decrypted, each under the name that it was asked by. A name is relative
    /// to the path, or with a leading `/` to the root.
    ReadFiles(Vec<String>),
    /// Gives the folders or the files below the path that match, each under its path.
    Find(desiredconfig_core::set::Find),
    /// Gives what `kustomize` makes of these manifests. Its components are relative to the path. The result is one
    /// file in the same order, with new objects last. In `masked_files` only what the components decrypt is masked, so
    /// the counterpart of secret manifests is the masked result of a second request, with masked manifests.
    PostRender { manifests: String, is_secret: bool },
}

/// A remote that a source's own files lead to, such as a remote base, at one revision.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct ResolvedRemote {
    pub remote: Remote,
    pub revision: Revision,
}

/// What Helm needs if the path turns out to be a chart.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    /// The texts of values files. A later one wins.
    pub values: Vec<String>,
    /// These override the values.
    #[serde(default)]
    pub parameters: Vec<HelmParameter>,
    #[serde(default)]
    pub edits: ChartEdits,
    /// Some of the values came from a Secret.
    pub has_secret_values: bool,
    /// The cluster's version, such as `v1.34.3`.
    pub kube_version: String,
    /// What the cluster serves, such as `apps/v1` and `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
    #[serde(default)]
    pub step: ChartStep,
    /// For a masked run, the `hidden_cause` of the real one. An error that is the same in both quotes no secret.
    #[serde(default)]
    pub real_cause: Option<String>,
}

/// What is done with a chart.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
pub enum ChartStep {
    /// Gives what `helm template` prints, for a caller that has no cluster.
    #[default]
    Offline,
    /// Checks the values, and gives an [`InspectedChart`] in place of the chart's file.
    Inspect,
    /// Gives the files of the charts' templates, and no other.
    Templates(TemplateRun),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct InspectedChart {
    /// The chart's path, for messages.
    pub label: String,
    /// The name in its `Chart.yaml`.
    pub name: String,
    /// A digest of its templates and its values.
    pub input_digest: String,
    /// The manifests in the `crds/` folders of the chart and of its enabled subcharts.
    pub crds: String,
}

/// The result of a render.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Rendered {
    pub files: Vec<OutputFile>,
    /// The secret files as they come out with their secret inputs masked, which shows the fields that depend on those.
    /// A file that has no such form is secret as a whole.
    #[serde(default)]
    pub masked_files: Option<Vec<OutputFile>>,
    /// An offline render of a chart gave another text the second time.
    pub varies: bool,
    pub charts: Vec<InspectedChart>,
    /// What the templates asked for. If they failed after a lookup that had no answer, there are no files.
    pub lookups: Vec<Lookup>,
    pub draws: Vec<Draw>,
    /// The further remotes that the build has read.
    pub remotes: Vec<ResolvedRemote>,
    /// All that the result depends on beside the request. It is empty for a local folder.
    pub reads: Vec<RemoteRead>,
}

/// What a request has read of one remote.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct RemoteRead {
    /// It is `None` for the request's own remote.
    pub location: Option<Location>,
    pub revision: Revision,
    /// It is `None` if no other revision can give the same result.
    pub paths: Option<PathsRead>,
}

#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct PathsRead {
    /// A folder comes before what is in it.
    pub paths: Vec<(String, PathUse)>,
    /// A digest of what was found at them.
    pub digest: String,
}

#[derive(Clone, Copy, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathUse {
    /// It matters only whether the path is a file, a folder, a link to a certain place, or absent.
    LookedUp,
    /// The file was read, or the folder was listed.
    Opened,
}

/// Manifests as text, not yet parsed.
#[derive(Clone, Deserialize, Serialize)]
pub struct OutputFile {
    /// The name for messages: the file's path in the remote, or that of the chart or kustomization that made it.
    pub name: String,
    pub text: String,
    /// The text was decrypted, or rendered from something decrypted or with a Secret's values.
    pub is_secret: bool,
    /// The file was found by listing a folder and was not named, so it may hold something other than manifests.
    #[serde(rename = "is_found")]
    pub is_discovered: bool,
}
