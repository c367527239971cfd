//! Where manifests come from. The doc comments here are what `kubectl explain` prints.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    history::SnapshotRef,
    json::Json,
    patterns::{DNS_LABEL, DNS_NAME, DURATION},
    references::{InputName, SourceRef},
    rendering::{
        ChartEdits, Decryption, Directory, HelmParameter, KustomizeOptions, ReadAs, Substitute, Tool, Undefined, Verify,
    },
};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("oneOf" = [
    {"required": ["configMap"]}, {"required": ["secret"]}, {"required": ["helmRelease"]},
    {"required": ["git"]}, {"required": ["oci"]}, {"required": ["url"]}, {"required": ["chart"]},
]))]
/// A source of manifests. Set exactly one of `configMap`, `secret`, `helmRelease`, `git`, `oci`, `url` and `chart`. The
/// last four are the remote sources, and all other fields but `substitute`, `convert` and `tree` apply only to those.
pub struct Source {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<SourceRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<SourceRef>,
    /// The manifests of a Helm release in this namespace, as last deployed. This is allowed only in Observe mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm_release: Option<ReleaseRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<UrlSource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartSource>,
    /// A file or a folder in the remote. Defaults to its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// How often the remote is polled. Defaults to `1m`, and must be at least `1s`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION), length(max = 32))]
    pub interval: Option<String>,
    /// A Secret with the credentials for the remote: `username` and `password`, or `identity` and `known_hosts`, or a
    /// docker config. It may also hold `ca.crt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<InputName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decryption: Option<Decryption>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmOptions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory: Option<Directory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<KustomizeOptions>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub substitute: Option<Substitute>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// Refuses whatever else the source's files fetch, unless a push cannot change it: a remote base must name a commit, and
    /// a chart one version. A set with stages makes this true unless its template says otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned_only: Option<bool>,
    /// Turns the Flux Kustomizations and HelmReleases, and the Argo CD Applications and ApplicationSets, among the
    /// source's manifests into configs and sets.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub convert: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_as: Option<ReadAs>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<ConvertedTree>,
}

/// The place of a converted config among the others. `convert` and `desiredconfig import` set this.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ConvertedTree {
    /// The objects that this config and those above it stand for, as `KIND/NAMESPACE/NAME`, from the root down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<String>,
    /// The objects whose configs are not named as children are, each with its config as `NAMESPACE/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub configs: BTreeMap<String, String>,
    /// The Secret for each prefix of the URLs that Applications name. The longest prefix that matches counts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub credentials: BTreeMap<String, InputName>,
    /// The Secret for each name or server URL by which Applications mean a cluster. `in-cluster` stands for this one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub clusters: BTreeMap<String, String>,
    /// The namespace of the root's children, if this config is in another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// Flux's name for this source's own remote, as `KIND/NAMESPACE/NAME`. It counts where no source of that name is found.
    /// For a root, it defaults to the GitRepository or OCIRepository `flux-system/flux-system`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The age keys for each Kustomization whose `decryption` names no Secret. This is Flux's `--sops-age-secret`, and
    /// defaults to the root's own keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decryption: Option<InputName>,
    /// What an undefined variable gives in each Kustomization. Flux before 2.9 made it empty. Defaults to the root's own
    /// `substitute.undefined`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undefined: Option<Undefined>,
    /// The ServiceAccount, in its own namespace, of each Flux object that names none. This is Flux's
    /// `--default-service-account`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub default_service_account: Option<String>,
    /// The configs that depend on this one do not wait for its children, as with a Kustomization that has no health check.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub met_when_applied: bool,
}

impl Source {
    const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
    pub const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

    /// Returns the text of `helm.values` if it has nulls that the stored spec lacks. Those can change within a generation.
    pub fn values_with_restored_nulls(&self) -> Option<&str> {
        let helm = self.helm.as_ref().filter(|helm| helm.has_restored_nulls)?;
        helm.values.as_ref().map(Json::text)
    }

    /// Returns the source as if its values had been stored just as they are.
    pub fn without_restored_nulls(&self) -> Self {
        Self { helm: self.helm.clone().map(|helm| HelmOptions { has_restored_nulls: false, ..helm }), ..self.clone() }
    }

    /// Returns the time between polls, or `None` if `interval` is not a duration.
    pub fn poll_interval(&self) -> Option<Duration> {
        let interval = match &self.interval {
            Some(text) => parse_duration(text)?,
            None => Self::DEFAULT_INTERVAL,
        };
        Some(interval.max(Self::SHORTEST_INTERVAL))
    }

    /// Returns the Secrets that its remotes are fetched with.
    pub fn credentials(&self) -> impl Iterator<Item = &InputName> {
        let of_values = self.helm.iter().flat_map(|helm| &helm.values_from).flat_map(|values| &values.secret_ref);
        self.secret_ref.iter().chain(of_values)
    }

    pub fn is_read_as(&self, tool: Tool) -> bool {
        self.read_as.as_ref().is_some_and(|read_as| read_as.tool == tool)
    }

    pub fn has_credential(&self) -> bool {
        self.credentials().next().is_some()
    }

    pub fn is_remote(&self) -> bool {
        self.git.is_some() || self.oci.is_some() || self.url.is_some() || self.chart.is_some()
    }

    /// Returns whether the source names a commit, a digest or one version of a chart, so that no push changes its
    /// content.
    pub fn is_pinned(&self) -> bool {
        let mut of_values = self.helm.iter().flat_map(|helm| &helm.values_from).flat_map(|values| &values.git);
        if of_values.any(|git| git.commit.is_none()) {
            return false;
        }
        self.git.as_ref().is_some_and(|git| git.commit.is_some())
            || self.oci.as_ref().is_some_and(|oci| oci.digest.is_some())
            || self.url.as_ref().is_some_and(|url| url.sha256.is_some())
            || self.chart.as_ref().and_then(|chart| chart.version.as_deref()).is_some_and(is_one_version)
    }
}

/// Reads a duration as Go writes it, such as `1m30s`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    text.parse::<kube_core::Duration>().ok().map(Duration::from)
}

fn is_one_version(version: &str) -> bool {
    semver::Version::parse(version.trim_start_matches(['=', 'v'])).is_ok()
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct ReleaseRef {
    #[schemars(regex(pattern = DNS_NAME), length(max = 53))]
    pub name: String,
}

/// A Git repository. Takes at most one of `branch`, `tag`, `semver`, `commit` and `revision`; the default is the remote's HEAD.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct GitSource {
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Follow the highest tag in this range, such as `1.x` or `>=1.2 <2`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub semver: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// A branch, a tag, a full ref, a range or a commit, whichever it turns out to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

/// An artifact in a registry. Takes at most one of `tag`, `semver` and `digest`; the default is the tag `latest`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct OciSource {
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Follow the highest tag in this range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub semver: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// A file of manifests, or a .tar.gz.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct UrlSource {
    pub url: String,
    /// The SHA-256 of the file. A download with another digest is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

/// A chart in an HTTP or `oci://` repository.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct ChartSource {
    pub repository: String,
    pub name: String,
    /// A version or a range. Defaults to the highest release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The digest that this one version must have: that of its manifest in a registry, or that of its package in an index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Takes a package whose digest is not the one in the repository's index, as Helm does.
    #[serde(default, rename = "ignoreIndexDigest", skip_serializing_if = "std::ops::Not::not")]
    pub ignores_index_digest: bool,
}

/// The options for rendering a source that is a chart.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmOptions {
    /// The name of the release. Defaults to the config's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_NAME), length(max = 53))]
    pub release_name: Option<String>,
    /// Values for the chart. They override those of `valuesFrom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Json>,
    /// Whether `values` has nulls that only kubectl's last-applied annotation holds.
    #[serde(skip)]
    pub has_restored_nulls: bool,
    /// Files, ConfigMaps and Secrets that hold values. A later entry overrides an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValuesSource>,
    /// Leaves out the CRDs in the `crds/` folders of the chart and its subcharts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_crds: bool,
    /// Creates those CRDs if they are missing, and never changes their specs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_crd_upgrades: bool,
    /// Values as Helm's `--set` takes them. They override all others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<HelmParameter>,
    /// The namespace that the templates see. Defaults to the target namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub namespace: Option<String>,
    /// Where `takeOver` looks for Helm's records of the release. Defaults to the release's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub storage_namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartEdits>,
}

/// Values for a chart. Set exactly one of `configMap`, `secret`, `file` and `text`. What a chart makes of a Secret's values
/// counts as secret.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("oneOf" = [
    {"required": ["configMap"]}, {"required": ["secret"]}, {"required": ["file"]}, {"required": ["text"]},
]))]
pub struct ValuesSource {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<SourceRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<SourceRef>,
    /// A values file, relative to the chart. With a leading `/`, or with `git`, it is relative to the repository's root.
    /// A pattern such as `values/*.yaml` gives every file that matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Values as YAML text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The repository that holds `file`, if that is not the chart's own source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// A Secret with the credentials for `git`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<InputName>,
    /// Sets this one value, such as `db.password`, to the text of the entry that `key` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_path: Option<String>,
    /// The value at `targetPath` is exactly the entry's text, as a string.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub literal: bool,
    /// The object, its key or the file need not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl ValuesSource {
    /// Returns the one entry that is to be read, if not all are.
    pub fn key(&self) -> Option<&str> {
        self.config_map.as_ref().or(self.secret.as_ref())?.key.as_deref()
    }
}

/// Identifies the last good content of a config with remote sources. The values are opaque, and none is derived from a
/// secret value.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct Fetched {
    /// This changes whenever a manifest does.
    pub version: String,
    /// Identifies the spec, ConfigMaps and Secrets that the content was made from.
    pub basis: String,
    /// The last `desiredconfig.dev/regenerate-requested-at` that was carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regenerated: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<FetchedCopy>,
}

/// Where the cluster keeps a copy of that content.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub struct FetchedCopy {
    /// The version that the copy holds. It is an earlier one while the config may not write.
    pub version: String,
    /// Which of two places holds the copy. They alternate, so that the last copy stays complete until the next one is.
    pub slot: u32,
    #[serde(flatten)]
    pub kept: SnapshotRef,
}
