//! The fields of a pod that readiness needs. They borrow from the JSON text, so no tree of the whole pod is built.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::{
    pod_reason::{describe_exit, describe_unscheduled, sanitize},
    verdict::to_single_line,
};

/// The DaemonSet controller pins each pod to its node with this requirement in the pod's affinity.
const NODE_NAME_REQUIREMENT: &str =
    "/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0";

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Pod<'a> {
    pub metadata: PodMetadata<'a>,
    pub spec: PodSpec<'a>,
    pub status: PodStatus<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodMetadata<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    pub labels: PodLabels<'a>,
    pub owner_references: Vec<OwnerReference<'a>>,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct PodLabels<'a> {
    #[serde(borrow)]
    pub controller_revision_hash: Cow<'a, str>,
    #[serde(borrow)]
    pub pod_template_hash: Cow<'a, str>,
    #[serde(borrow)]
    pub pod_template_generation: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OwnerReference<'a> {
    #[serde(borrow)]
    pub api_version: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    pub controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec<'a> {
    #[serde(borrow)]
    node_name: Cow<'a, str>,
    #[serde(borrow)]
    affinity: Option<&'a RawValue>,
}

impl PodSpec<'_> {
    /// Returns the name of the pod's node, which is empty if it is not known.
    pub fn node(&self) -> Cow<'_, str> {
        if self.node_name.is_empty() {
            return self.node_from_affinity().unwrap_or_default().into();
        }
        Cow::Borrowed(&self.node_name)
    }

    /// Until it is scheduled, a DaemonSet's pod names its node only in its affinity.
    fn node_from_affinity(&self) -> Option<String> {
        let affinity: Value = serde_json::from_str(self.affinity?.get()).ok()?;
        let requirement = affinity.pointer(NODE_NAME_REQUIREMENT)?;
        if requirement.get("operator")? != "In" {
            return None;
        }
        Some(to_single_line(requirement.pointer("/values/0")?.as_str()?))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus<'a> {
    #[serde(borrow)]
    pub phase: Cow<'a, str>,
    conditions: Vec<PodCondition<'a>>,
    init_container_statuses: Vec<ContainerStatus<'a>>,
    container_statuses: Vec<ContainerStatus<'a>>,
}

impl PodStatus<'_> {
    pub fn is_ready(&self) -> bool {
        self.conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }

    /// Returns the scheduler's reason for not placing the pod, or else the reason why a container is not running.
    pub fn not_ready_reason(&self) -> Option<String> {
        if let Some(reason) = self.unscheduled_reason() {
            return Some(reason);
        }
        let mut reasons = self.containers().filter_map(ContainerStatus::not_ready_reason);
        // A container that is merely starting must not hide one that cannot start.
        let problem = reasons.clone().find(|reason| !matches!(&**reason, "PodInitializing" | "ContainerCreating"));
        problem.or_else(|| reasons.next())
    }

    pub fn unscheduled_reason(&self) -> Option<String> {
        let condition = self.conditions.iter().find(|condition| condition.type_ == "PodScheduled")?;
        if condition.status != "False" || condition.reason.is_empty() {
            return None;
        }
        Some(describe_unscheduled(&condition.reason, &condition.message))
    }

    /// Returns the reason of a container that will not start by itself.
    pub fn stuck_reason(&self) -> Option<String> {
        let is_stuck = |reason: &str| matches!(reason, "CrashLoopBackOff" | "InvalidImageName");
        let mut containers = self.containers();
        containers
            .find(|status| status.state.waiting.as_ref().is_some_and(|it| is_stuck(&it.reason)))?
            .not_ready_reason()
    }

    /// Returns how the first container that has failed ended.
    pub fn failed_exit(&self) -> Option<String> {
        self.containers().find_map(|status| status.state.failed_exit())
    }

    fn containers(&self) -> impl Iterator<Item = &ContainerStatus<'_>> + Clone {
        self.init_container_statuses.iter().chain(&self.container_statuses)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodCondition<'a> {
    #[serde(borrow, rename = "type")]
    type_: Cow<'a, str>,
    #[serde(borrow)]
    status: Cow<'a, str>,
    #[serde(borrow)]
    reason: Cow<'a, str>,
    #[serde(borrow)]
    message: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus<'a> {
    #[serde(borrow)]
    state: ContainerState<'a>,
    #[serde(borrow)]
    last_state: ContainerState<'a>,
    ready: bool,
}

impl ContainerStatus<'_> {
    fn not_ready_reason(&self) -> Option<String> {
        if let Some(waiting) = &self.state.waiting {
            return match &self.last_state.terminated {
                Some(last) if waiting.reason == "CrashLoopBackOff" => {
                    Some(format!("CrashLoopBackOff ({})", describe_exit(&last.reason, last.exit_code)))
                }
                _ => Some(sanitize(&waiting.reason)).filter(|reason| !reason.is_empty()),
            };
        }
        if self.state.terminated.is_some() || self.ready {
            return self.state.failed_exit();
        }
        Some(format!("restarted ({})", self.last_state.failed_exit()?))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState<'a> {
    #[serde(borrow)]
    waiting: Option<ContainerStateDetail<'a>>,
    terminated: Option<ContainerStateDetail<'a>>,
}

impl ContainerState<'_> {
    fn failed_exit(&self) -> Option<String> {
        // The kernel may kill a child of the container's first process, which can then exit with 0.
        let ended = self.terminated.as_ref().filter(|ended| ended.exit_code != 0 || ended.reason == "OOMKilled")?;
        Some(describe_exit(&ended.reason, ended.exit_code))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStateDetail<'a> {
    #[serde(borrow)]
    reason: Cow<'a, str>,
    exit_code: i64,
}
