//! How a source's files become manifests. The doc comments here are what `kubectl explain` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{patterns::DNS_LABEL, references::InputName};

/// Which files of a plain folder are read.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct Directory {
    /// Whether subfolders are read too. Defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recurse: Option<bool>,
    /// Globs on the path below the folder. If there are any, only a file that matches one is read. `*` also matches `/`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// A file that matches one of these globs is not read, whatever `include` says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

/// Settings that are added to the source's kustomization. For a chart or a plain folder, kustomize applies them to
/// the manifests.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeOptions {
    /// The namespace of every namespaced object, also of one that names another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_suffix: Option<String>,
    /// Labels for every object's own metadata. They go into no selector and no pod template.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for every object's own metadata. They go into no pod template.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Folders of kustomize components, relative to `path`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<KustomizeImage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<KustomizePatch>,
    /// Leaves out those of `components` that do not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_missing_components: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub common_labels: Option<CommonLabels>,
    /// Annotations for every object, and for its pod template too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub common_annotations: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<KustomizeReplicas>,
}

/// Labels for every object, as an entry of a kustomization's `labels`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct CommonLabels {
    pub pairs: BTreeMap<String, String>,
    /// They also go into selectors and pod templates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_selectors: bool,
    /// They also go into pod templates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_templates: bool,
}

/// Sets the replicas of the workloads of this name.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct KustomizeReplicas {
    pub name: String,
    pub count: u32,
}

/// Reads the source's files by the rules of another tool.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct ReadAs {
    pub tool: Tool,
    /// For Flux, patterns that count after those of the `.sourceignore` files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore: Option<String>,
    /// For Argo CD, the Application's name. It is the default name of a release, and selects `.argocd-source-NAME.yaml`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum Tool {
    Flux,
    #[serde(rename = "ArgoCD")]
    ArgoCd,
}

/// One value for a chart. A comma in it needs no backslash, and `{a,b}` is a list.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct HelmParameter {
    pub name: String,
    #[serde(default)]
    pub value: String,
    /// The value is a string, even if it reads as a number or a boolean.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force_string: bool,
}

/// Changes to the chart itself, before it is rendered.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ChartEdits {
    /// Replaces what follows the `+` in the chart's version. `{revision}` stands for the first 12 digits of the source's
    /// commit or digest. `{generation}` stands for the number that Flux has put at the end of the release's version, or 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version_metadata: Option<String>,
    /// These files, merged, take the place of the chart's `values.yaml`. Each is relative to the chart, or with a leading
    /// `/` to the source's root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_missing_values_files: bool,
    /// Does not check the values against the chart's schema.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_schema_validation: bool,
    /// Leaves out the chart's hooks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_hooks: bool,
    /// A chart in Git stays at one commit until a newer one has another name or version in `Chart.yaml`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold_until_new_version: bool,
}

/// Replaces the name, the tag or the digest of a container image.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeImage {
    /// The image's name in the manifests, without its tag.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl KustomizeImage {
    /// Reads `[NAME=]IMAGE[:TAG][@DIGEST]`, as `kustomize edit set image` does. A `*` keeps that part.
    pub fn of_argument(argument: &str) -> Self {
        let (name, image) = argument.split_once('=').map_or((None, argument), |(name, image)| (Some(name), image));
        let (image, digest) = image.split_once('@').map_or((image, None), |(image, digest)| (image, Some(digest)));
        // A colon before a slash comes before a registry's port.
        let tagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (image, tag) = tagged.map_or((image, None), |(image, tag)| (image, Some(tag)));
        let given = |part: Option<&str>| part.filter(|part| *part != "*").map(str::to_owned);
        let name = name.unwrap_or(image).to_owned();
        Self { name, new_name: given(Some(image)), new_tag: given(tag), digest: given(digest) }
    }
}

/// A strategic merge patch, or a JSON patch with a `target`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct KustomizePatch {
    /// The patch, as YAML or JSON text.
    pub patch: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,
    /// kustomize's `allowNameChange` and `allowKindChange`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, bool>,
}

/// Selects the objects to patch, as in a kustomization.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct PatchTarget {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<String>,
}

/// Replaces each `${NAME}` in the source's manifests with the value of that variable.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
pub struct Substitute {
    /// Variables by name. They override those of `from`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    /// ConfigMaps and Secrets whose entries are variables. A later one overrides an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<VariablesSource>,
    /// What a variable with neither a value nor a default gives. Defaults to Error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undefined: Option<Undefined>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum Undefined {
    #[default]
    Error,
    Empty,
}

/// An object that holds variables. Set exactly one of `configMap` and `secret`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("oneOf" = [{"required": ["configMap"]}, {"required": ["secret"]}]))]
pub struct VariablesSource {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<InputName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<InputName>,
    /// The object need not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// Decrypts SOPS files before they are rendered.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decryption {
    /// A Secret with age keys in entries named `*.agekey`.
    pub secret_ref: InputName,
}

/// Refuses a commit, tag, artifact or OCI chart that none of these keys has signed.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// A Secret with SSH `allowed_signers`, OpenPGP keys in entries named `*.asc`, or cosign keys in `*.pub`.
    pub secret_ref: InputName,
}
