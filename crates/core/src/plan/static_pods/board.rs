//! The ConfigMap through which the operator and the agents talk. It is a stored format: later releases must read it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    api::{Drift, Labels, StaticPod, names},
    model::{ConfigId, ObjectKey},
    plan::patch::Undo,
};

const ORDER_KEY: &str = "order";
const NODE_KEY: &str = "node";
const RECORDS_KEY: &str = "notes";
const AGENT_KEY_PREFIX: &str = "agent.";

/// The decoded ConfigMap. Each field has keys of its own, so that an admission policy can say who may write which.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// The key `order`. The operator writes it, and repeats the order's node in the key `node`.
    pub order: Option<Order>,
    /// The key `report`, which the agent of the order's node writes.
    pub report: Option<AgentReport>,
    /// The key `notes`, which the operator writes.
    pub records: Vec<FileRecord>,
    /// The nodes that have a key `agent.NODE`. An agent adds its own key, and the operator removes the key of an agent
    /// that does not answer.
    pub agents: BTreeSet<String>,
}

/// Identifies one config's patch to one static pod on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct StaticPodKey {
    /// The config, as `namespace/name`.
    pub config: String,
    pub node: String,
    pub namespace: String,
    /// The pod's name in its file, which lacks the node's suffix.
    pub name: String,
}

/// Tells one agent to bring one file in line with one config.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Order {
    pub id: String,
    #[serde(rename = "place")]
    pub key: StaticPodKey,
    /// All of the config's entries for the file. An empty list undoes the config's changes.
    pub entries: Vec<StaticPod>,
    /// The paths that the agent must leave alone.
    pub ignore: Vec<String>,
    /// The namespace and name of each mirror pod on another node that must be Ready when the file is written.
    pub peers: Vec<(String, String)>,
    /// The agent need not wait for the pod to be Ready, because the config's earlier change may be why it is down.
    pub even_if_down: bool,
    /// The config has released the changes that the agent may still have on record, so the agent must not undo them.
    #[serde(rename = "afresh")]
    pub forget_earlier_edit: bool,
    /// The order corrects drift. Only the operator reads this field and the next two, when it closes the order.
    pub is_correction: bool,
    pub drift: Vec<Drift>,
    /// The config's latest reconcile request at the time of the order.
    pub requested_at: Option<String>,
}

/// An agent's answer to an order.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct AgentReport {
    #[serde(rename = "order")]
    pub order_id: String,
    pub step: OrderStep,
    #[serde(default)]
    pub message: String,
    /// What the config has changed in the file. It is set once the file is as ordered.
    #[serde(default)]
    pub undo: Undo,
    /// The `config.hash` of the mirror pod, if the file is as ordered and that pod is known to come from it.
    #[serde(default, rename = "hash")]
    pub config_hash: Option<String>,
}

/// How far an agent has come with an order.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum OrderStep {
    /// The agent has touched nothing, and the order can still be withdrawn.
    Waiting,
    /// The file is changed, and its new pod is not Ready yet.
    Trying,
    /// The earlier file is back, and its pod is not Ready yet.
    Recovering,
    /// The file is changed, and its new pod is Ready.
    Changed,
    /// The file already meant what the order asks for.
    Unchanged,
    /// The changed pod did not become Ready, so the earlier file is back.
    Restored,
    /// The agent did not touch the file, and cannot until something is mended.
    Refused,
    /// The file has nothing of the change: something else rewrote the file, or the order expired.
    #[serde(rename = "Overtaken")]
    Superseded,
}

/// The result of a config's finished orders for one file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct FileRecord {
    #[serde(rename = "place")]
    pub key: StaticPodKey,
    /// The digests of the entries that are applied to the file.
    #[serde(rename = "content")]
    pub entry_digests: Vec<String>,
    /// The node selectors of those entries. They still find the pod's other nodes after the entries are removed.
    pub selectors: Vec<Labels>,
    pub undo: Undo,
    /// A copy of [`AgentReport::config_hash`].
    #[serde(rename = "hash")]
    pub config_hash: Option<String>,
    #[serde(rename = "setback", skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailedOrder>,
    /// The config's mode or a pause leaves drift alone, so the agent must not repair the file either.
    #[serde(rename = "keepsDrift", skip_serializing_if = "std::ops::Not::not")]
    pub keeps_drift: bool,
}

/// An order that the agent refused, or whose change it had to take back.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FailedOrder {
    /// The digests of the entries that were ordered.
    #[serde(rename = "content")]
    pub entry_digests: Vec<String>,
    pub message: String,
    /// The config's latest reconcile request at the time of the order. A newer request clears the failure.
    pub requested_at: Option<String>,
    /// When to order again. It is set only after a refusal: the file was not touched, so a retry does no harm.
    pub retry_at: Option<Timestamp>,
    /// How many times in a row the agent has refused.
    pub refusals: u32,
}

impl StaticPodKey {
    /// Returns the key of the mirror pod, which the kubelet names after its node.
    pub fn mirror_key(&self) -> ObjectKey {
        ObjectKey::new("v1", "Pod", &self.namespace, &format!("{}-{}", self.name, self.node))
    }

    /// Returns the config that the patch belongs to.
    pub fn config_id(&self) -> ConfigId {
        let (namespace, name) = self.config.split_once('/').unwrap_or_default();
        ConfigId::new(namespace, name)
    }

    /// Returns whether both keys name the same static pod, on any node and for any config.
    pub(super) fn is_same_pod(&self, other: &Self) -> bool {
        self.namespace == other.namespace && self.name == other.name
    }
}

impl OrderStep {
    /// Returns whether the agent has finished with the order.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Waiting | Self::Trying | Self::Recovering)
    }
}

impl AgentReport {
    /// Returns a report that lists no changes.
    pub fn new(order_id: &str, step: OrderStep, message: impl Into<String>) -> Self {
        Self { order_id: order_id.to_owned(), step, message: message.into(), undo: Undo::default(), config_hash: None }
    }
}

impl FileRecord {
    /// Returns whether the file has changes by the config that can be undone.
    pub(super) fn has_changes(&self) -> bool {
        !self.undo.is_empty()
    }
}

impl FailedOrder {
    /// Returns whether the change was written and its pod did not become Ready. The other failure is a refusal.
    pub(super) fn broke_the_pod(&self) -> bool {
        self.retry_at.is_none()
    }
}

impl Board {
    /// The ConfigMap's key for the agent's report.
    pub const REPORT_KEY: &str = "report";

    /// Returns the key of the ConfigMap itself.
    pub fn key() -> ObjectKey {
        ObjectKey::new("v1", "ConfigMap", names::BOARD_NAMESPACE, names::BOARD_NAME)
    }

    /// Returns the ConfigMap's key by which this node's agent registers.
    pub fn agent_key(node: &str) -> String {
        format!("{AGENT_KEY_PREFIX}{node}")
    }

    /// Decodes the live ConfigMap. A report that is about an earlier order is left out.
    pub fn read(live: &Value) -> Result<Self, String> {
        let data = &live["data"];
        let order: Option<Order> = decode(data, ORDER_KEY)?;
        // A report that does not decode counts as no answer: one node's agent must not be able to make the board
        // unreadable for all.
        let report = decode::<AgentReport>(data, Self::REPORT_KEY).ok().flatten();
        let is_about_the_order = |report: &AgentReport| order.as_ref().is_some_and(|order| order.id == report.order_id);
        let keys = data.as_object().into_iter().flat_map(Map::keys);
        Ok(Self {
            report: report.filter(is_about_the_order),
            order,
            records: decode(data, RECORDS_KEY)?.unwrap_or_default(),
            agents: keys.filter_map(|key| key.strip_prefix(AGENT_KEY_PREFIX)).map(str::to_owned).collect(),
        })
    }

    /// Encodes the board as the ConfigMap's `data`.
    pub fn data(&self) -> Value {
        let mut data: Map<_, _> = self.agents.iter().map(|node| (Self::agent_key(node), "".into())).collect();
        data.insert(RECORDS_KEY.to_owned(), encode(&self.records));
        if let Some(order) = &self.order {
            data.insert(ORDER_KEY.to_owned(), encode(order));
            data.insert(NODE_KEY.to_owned(), order.key.node.as_str().into());
            if let Some(report) = &self.report {
                data.insert(Self::REPORT_KEY.to_owned(), encode(report));
            }
        }
        data.into()
    }

    /// Returns how far the agent has come with the order, if it has answered.
    pub fn step(&self) -> Option<OrderStep> {
        self.report.as_ref().map(|report| report.step)
    }

    pub(super) fn record_for(&self, key: &StaticPodKey) -> Option<&FileRecord> {
        self.records.iter().find(|record| record.key == *key)
    }

    pub(super) fn failure_for(&self, key: &StaticPodKey) -> Option<&FailedOrder> {
        self.record_for(key)?.failure.as_ref()
    }

    pub(super) fn order_for(&self, key: &StaticPodKey) -> Option<&Order> {
        self.order.as_ref().filter(|order| order.key == *key)
    }
}

fn decode<T: DeserializeOwned>(data: &Value, key: &str) -> Result<Option<T>, String> {
    let decoded = data[key].as_str().map(serde_json::from_str).transpose();
    decoded.map_err(|_| format!("the key {key} of {} does not decode; was it edited by hand?", Board::key()))
}

fn encode(value: &impl Serialize) -> Value {
    // The board's types have only maps with string keys, so they always serialize.
    serde_json::to_string(value).unwrap_or_default().into()
}
