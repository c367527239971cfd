//! What a user declares. The doc comments here are what `kubectl explain` prints.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use kube_derive::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    approval::{Approval, Window},
    cluster::ClusterRef,
    json::Json,
    patterns::{DNS_LABEL, DNS_NAME, DURATION},
    policies::{DeleteOptions, HandEdits, IgnoreRule, Policy, Target},
    set::SetSpec,
    source::Source,
    status::Status,
};

/// The objects that should exist, and how the operator keeps them that way.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(
    group = "desiredconfig.dev",
    version = "v1",
    kind = "DesiredConfig",
    shortname = "dcfg",
    namespaced,
    status = "Status",
    doc = "A set of manifests that the operator applies, guards against drift and reports the readiness of.",
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Drifted","type":"string","jsonPath":".status.conditions[?(@.type==\"Drifted\")].status"}"#,
    printcolumn = r#"{"name":"Objects","type":"string","description":"Ready objects out of all","jsonPath":".status.readyOfTotal"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Manifests of any kind. Lists are flattened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Json>,
    /// Further manifests: from ConfigMaps and Secrets in this namespace, Git, a registry, a URL or a chart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources_from: Vec<Source>,
    /// `desiredconfig pack` sets this. The sources are used only once they all carry this revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources_revision: Option<String>,
    /// The namespace of manifests that name none. Defaults to the config's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub target_namespace: Option<String>,
    /// Create `targetNamespace` if it is missing. The config never deletes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_namespace: bool,
    /// Enforce applies and corrects drift. Apply writes only when a manifest changes. Observe never writes.
    #[serde(default)]
    pub mode: Mode,
    /// Until this time the config acts as in Observe mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub pause_until: Option<String>,
    /// While this is true, the operator neither checks nor writes the config's objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// The ServiceAccount in this namespace to act as. Without it, the operator acts as itself in a trusted namespace,
    /// and as `default` anywhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub service_account_name: Option<String>,
    /// Fields that are set on creation and then neither reported nor corrected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
    /// Whether an undeclared field that a person added is drift.
    #[serde(default)]
    pub hand_edits: HandEdits,
    /// Further field managers that count as a person, in addition to kubectl, oc, k9s and web consoles. `*` stands for
    /// any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hand_edit_managers: Vec<String>,
    /// When an object is adopted, also remove the fields that Helm, Flux or Argo CD declared and the manifest does not.
    /// Such an object is pruned when it is dropped, as that tool would have done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub take_over: bool,
    /// Rules that replace the built-in readiness verdict. The first that matches an object counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readiness: Vec<ReadinessRule>,
    /// Objects that something else creates, and that must be ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wait_for: Vec<WaitFor>,
    /// Configs that must be Ready at their current generation first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How long the config may make no progress before it is Stalled, such as `90s` or `1h30m`. Defaults to `10m`. `0s`
    /// means no deadline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION), length(max = 32))]
    pub progress_deadline: Option<String>,
    /// Fields to own on objects that something else owns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Flags and fields of static pods, which are files on their nodes. Writing them requires the agent on each node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_pods: Vec<StaticPod>,
    /// Objects that must not exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<Absent>,
    /// What happens to an object that is dropped from the config.
    #[serde(default)]
    pub prune_policy: Policy,
    /// What happens to the objects when the config is deleted.
    #[serde(default)]
    pub deletion_policy: Policy,
    /// Allow a config that had objects to have none, and so prune them all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_empty: bool,
    /// How objects are deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_options: Option<DeleteOptions>,
    /// Whether a workload is rolled when the data changes in a ConfigMap or Secret of this config that its pods use.
    /// Unset, it is rolled for what a running pod never sees again: `env`, `envFrom` and `subPath` mounts. True adds
    /// all other volumes, and false rolls nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_on_change: Option<bool>,
    /// How many revisions that became Ready are kept for rollbacks. Defaults to 5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100))]
    pub revision_history_limit: Option<u32>,
    /// RollBack goes back to the last Ready revision when a new one fails before it was ever Ready. Defaults to Stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// Run Helm's and Argo CD's hooks once for each revision, and honour Argo CD's sync waves. Defaults to true.
    /// With false, a hook of an install or an upgrade is an ordinary object, and no other hook is applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// A change starts only inside an Allow window, if there is any, and never inside a Deny window.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub windows: Vec<Window>,
    /// The cluster that the objects go to, if that is not this one. It cannot be added, changed or removed later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
    /// The set that this spec was made of. Its manifests are then the set's configs.
    #[serde(skip)]
    pub set: Option<Arc<SetSpec>>,
}

impl Spec {
    pub fn history_limit(&self) -> usize {
        self.revision_history_limit.unwrap_or(5) as usize
    }

    pub fn runs_hooks(&self) -> bool {
        self.hooks.unwrap_or(true)
    }

    /// Whether a change may have to wait, for an approval or for a window.
    pub fn holds_changes(&self) -> bool {
        self.asks_for_approval() || !self.windows.is_empty()
    }

    pub fn asks_for_approval(&self) -> bool {
        self.approval.unwrap_or_default() != Approval::Automatic || self.set.is_some()
    }

    /// Returns the rules for manifests that are in no config. Nothing runs their hooks, so those are compared like any object.
    pub fn of_plain_manifests() -> Self {
        Self { hooks: Some(false), ..Self::default() }
    }

    pub fn follows_helm_release(&self) -> bool {
        self.resources_from.iter().any(|source| source.helm_release.is_some())
    }

    /// Whether the content is loaded from outside the spec and kept as the last good content, as that of a set is too.
    pub fn has_remote(&self) -> bool {
        self.set.is_some() || self.resources_from.iter().any(Source::is_remote)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq)]
pub enum OnFailure {
    Stay,
    RollBack,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema, PartialEq, Eq, Hash)]
pub enum Mode {
    #[default]
    Enforce,
    Apply,
    Observe,
}

/// A user's own test of readiness.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Check {
    /// A CEL expression over `self` that is true when the object is ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready: Option<String>,
    /// A CEL expression over `self` that is true when the object has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// A status condition that must hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<ConditionCheck>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct ConditionCheck {
    #[serde(rename = "type")]
    pub type_: String,
    /// The status that the condition must have, as a string or a boolean. Defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub status: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadinessRule {
    #[serde(default)]
    pub target: Target,
    #[serde(flatten)]
    pub check: Check,
    /// How many of a DaemonSet's nodes may be down, as a count or a percentage. It does not matter whether their pods
    /// are old or new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
    /// Skip the built-in verdict: the object is ready once its controller has seen it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip: bool,
}

/// Objects to wait for. Set exactly one of `name`, `namePrefix` and `selector`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitFor {
    pub api_version: String,
    pub kind: String,
    /// Defaults to the target namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    #[serde(flatten)]
    pub check: Check,
    /// The wave that this entry belongs to. Higher waves wait for it.
    #[serde(default)]
    pub wave: i32,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Dependency {
    #[schemars(regex(pattern = DNS_NAME), length(max = 253))]
    pub name: String,
    /// Defaults to this config's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DNS_LABEL), length(max = 63))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    /// Defaults to the target namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Patch {
    pub target: ObjectRef,
    /// A partial manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<Json>,
    /// Command-line flags of one container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<FlagOptions>,
}

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaticPod {
    /// `metadata.name` in the pod's file.
    pub name: String,
    /// Defaults to kube-system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The labels of the nodes that run the pod. Without any labels, all nodes are selected.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: Labels,
    /// A partial manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<Json>,
    /// Command-line flags of one container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<FlagOptions>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct FlagOptions {
    pub container: String,
    /// The value of each `--flag=value`. Null removes the flag.
    #[schemars(schema_with = "Json::json_schema")]
    pub set: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Absent {
    #[serde(flatten)]
    pub target: ObjectRef,
    /// This must be true to delete a Namespace, a CRD, a PersistentVolume or a PersistentVolumeClaim.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}
