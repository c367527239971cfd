//! One template for many configs. The doc comments here are what `kubectl explain` prints.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    approval::{Approval, Window},
    json::Json,
    patterns::{DNS_NAME, DURATION},
    policies::Policy,
    references::InputName,
    source::{GitSource, Source},
    stage::Stage,
    status::Status,
};

/// The configs that should exist: one for each combination of what the generators give.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(
    group = "desiredconfig.dev",
    version = "v1",
    kind = "DesiredConfigSet",
    shortname = "dcfgset",
    namespaced,
    status = "Status",
    doc = "A template that the operator makes many DesiredConfigs of, and rolls out in stages.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Updated","type":"integer","description":"Configs that have the newest content","jsonPath":".status.summary.updated"}"#,
    printcolumn = r#"{"name":"Configs","type":"string","description":"Ready configs out of all","jsonPath":".status.readyOfTotal"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct SetSpec {
    /// The ServiceAccount in this namespace that reads the generators and writes the configs. Without it, the operator
    /// acts as itself in a trusted namespace, and as `default` anywhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub service_account_name: Option<String>,
    /// Each gives a list of values. The set has one config for each combination.
    #[schemars(length(min = 1, max = 8))]
    pub generators: Vec<Generator>,
    /// A CEL expression over the generators' names. A combination for which it is false gets no config.
    #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// A config's `metadata` (`name`, `labels` and `annotations`) and `spec`. In its strings, `${{ … }}` is CEL.
    pub template: Json,
    /// A change of the template or of a remote source reaches these stages in order. A config is in the first stage that
    /// it matches, or else in a last one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub stages: Vec<Stage>,
    /// A change that drops more configs than this waits for `desiredconfig approve`. Defaults to 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_deletions: Option<u32>,
    /// What happens to the configs when the set is deleted. Defaults to Orphan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<Policy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// A rollout starts only inside an Allow window, if there is any, and never inside a Deny window.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub windows: Vec<Window>,
    /// Until this time the set writes no config. The configs themselves go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub pause_until: Option<String>,
    /// While this is true, the set neither checks nor writes its configs. The configs themselves go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// How many revisions that became Ready are kept for rollbacks. Defaults to 5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100))]
    pub revision_history_limit: Option<u32>,
}

impl SetSpec {
    pub fn max_deletions(&self) -> usize {
        self.max_deletions.unwrap_or(3) as usize
    }

    /// Returns the repositories of the Git generators.
    pub fn repositories(&self) -> Vec<Source> {
        self.generators.iter().filter_map(Generator::remote).collect()
    }
}

/// A list of values. Set exactly one of `clusters`, `git` and `list`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("oneOf" = [{"required": ["clusters"]}, {"required": ["git"]}, {"required": ["list"]}]))]
pub struct Generator {
    /// The variable by which expressions read the value.
    #[schemars(regex(pattern = r"^[a-zA-Z][a-zA-Z0-9_]*$"), length(max = 63))]
    pub name: String,
    /// Selects Secrets in this namespace. Each gives its `name`, `labels` and `annotations`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<LabelSelector>,
    /// With `clusters`, also gives a value for this cluster itself, as Argo CD does, unless one of the Secrets names it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_local: bool,
    /// The repository that has the `folders` or the `files`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// Patterns such as `apps/*`. Each folder that matches gives its `name`, its `path`, and that path's `segments`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<String>,
    /// Patterns such as `envs/*.yaml`. Each file that matches gives its `name` without the extension, its `path`, that
    /// path's `segments`, and its `content`, which is read as YAML.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Patterns for the folders or files to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// How often the repository is polled. Defaults to `1m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION), length(max = 32))]
    pub interval: Option<String>,
    /// A Secret with the credentials for the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<InputName>,
    /// The values themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list: Option<Vec<Json>>,
}

impl Generator {
    /// Returns the repository of a Git generator as a source.
    pub fn remote(&self) -> Option<Source> {
        Some(Source {
            git: Some(self.git.clone()?),
            interval: self.interval.clone(),
            secret_ref: self.secret_ref.clone(),
            ..Source::default()
        })
    }
}
