//! What the operator and the agents tell each other. Clusters store all of it, so later releases must read it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    api::{Drift, Labels, StaticPod, names},
    model::{ConfigId, ObjectKey},
    plan::patch::Undo,
};

/// Each part is a key of the ConfigMap, so that an admission policy can say who may write which.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// `order`, by the operator, which repeats its node as `node`.
    pub order: Option<Order>,
    /// `report`, by that node's agent.
    pub report: Option<Report>,
    /// `notes`, by the operator.
    pub notes: Vec<Note>,
    /// `agent.NODE`. An agent keeps its key there, and the operator takes away that of one which does not answer.
    pub agents: BTreeSet<String>,
}

/// One config's part in one pod on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Place {
    /// `namespace/name`.
    pub config: String,
    pub node: String,
    pub namespace: String,
    /// As in the file.
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Order {
    pub id: String,
    pub place: Place,
    /// All that the config wants of the file. With none, its changes are undone.
    pub entries: Vec<StaticPod>,
    /// Paths to leave alone.
    pub ignore: Vec<String>,
    /// The other nodes' mirror pods that must be Ready when the file is written, by namespace and name.
    pub peers: Vec<(String, String)>,
    /// The config's own earlier change may be why the pod is down.
    pub even_if_down: bool,
    /// Whatever the agent has on record for the config was released, and is not to be undone.
    pub afresh: bool,
    /// The rest is for the operator, when the order has been carried out.
    pub is_correction: bool,
    pub drift: Vec<Drift>,
    pub requested_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Report {
    /// Its `id`.
    pub order: String,
    pub step: Step,
    #[serde(default)]
    pub message: String,
    /// What the config has changed in the file, once the file is as ordered.
    #[serde(default)]
    pub undo: Undo,
    /// Then also the `config.hash` of the mirror pod that is known to be this very file's.
    #[serde(default)]
    pub hash: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Step {
    /// The agent has touched nothing, and the order can still be withdrawn.
    Waiting,
    Trying,
    /// The earlier file is back, and its pod is not yet.
    Recovering,
    Changed,
    /// The file's meaning was right already.
    Unchanged,
    Restored,
    /// The file was not touched, and can't be as it is.
    Refused,
    /// Nothing of the change is in the file: something else rewrote that, or the order lapsed.
    Overtaken,
}

/// What finished orders have left.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Note {
    pub place: Place,
    /// Of the entries that the file has.
    pub content: Vec<String>,
    /// Theirs, which still tell the pod's other nodes when the entries have gone.
    pub selectors: Vec<Labels>,
    pub undo: Undo,
    pub hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setback {
    /// Of the entries that were ordered.
    pub content: Vec<String>,
    pub message: String,
    /// The config's last request to reconcile. A newer one ends the setback.
    pub requested_at: Option<String>,
    /// Set if the file was not touched, so that asking again does no harm.
    pub retry_at: Option<Timestamp>,
    pub refusals: u32,
}

impl Place {
    /// The kubelet names a mirror pod after its node.
    pub fn mirror(&self) -> ObjectKey {
        ObjectKey::new("v1", "Pod", &self.namespace, &format!("{}-{}", self.name, self.node))
    }

    pub fn config_id(&self) -> ConfigId {
        let (namespace, name) = self.config.split_once('/').unwrap_or_default();
        ConfigId::new(namespace, name)
    }

    pub(super) fn is_same_pod(&self, other: &Self) -> bool {
        (&self.namespace, &self.name) == (&other.namespace, &other.name)
    }
}

impl Step {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Waiting | Self::Trying | Self::Recovering)
    }
}

impl Report {
    pub fn new(order: &str, step: Step, message: impl Into<String>) -> Self {
        Self { order: order.to_owned(), step, message: message.into(), undo: Undo::default(), hash: None }
    }
}

impl Note {
    /// Whether the file has changes to undo.
    pub(super) fn holds(&self) -> bool {
        !self.undo.is_empty()
    }
}

impl Board {
    pub const REPORT: &str = "report";

    pub fn key() -> ObjectKey {
        ObjectKey::new("v1", "ConfigMap", names::BOARD_NAMESPACE, names::BOARD_NAME)
    }

    pub fn agent_key(node: &str) -> String {
        format!("agent.{node}")
    }

    pub fn read(live: &Value) -> Result<Self, String> {
        fn part<T: DeserializeOwned>(data: &Value, key: &str) -> Result<Option<T>, String> {
            let decoded = data[key].as_str().map(serde_json::from_str).transpose();
            decoded.map_err(|_| format!("the key {key} of {} does not decode; was it edited by hand?", Board::key()))
        }
        let data = &live["data"];
        let order: Option<Order> = part(data, "order")?;
        // One node's agent must not be able to make the board unreadable for all.
        let report = part::<Report>(data, Self::REPORT).ok().flatten();
        let keys = data.as_object().into_iter().flat_map(Map::keys);
        Ok(Self {
            report: report.filter(|report| order.as_ref().is_some_and(|order| order.id == report.order)),
            order,
            notes: part(data, "notes")?.unwrap_or_default(),
            agents: keys.filter_map(|key| Some(key.strip_prefix("agent.")?.to_owned())).collect(),
        })
    }

    /// The ConfigMap's `data`.
    pub fn data(&self) -> Value {
        fn text(part: &impl Serialize) -> Value {
            serde_json::to_string(part).unwrap_or_default().into()
        }
        let mut data: Map<_, _> = self.agents.iter().map(|node| (Self::agent_key(node), "".into())).collect();
        data.insert("notes".to_owned(), text(&self.notes));
        if let Some(order) = &self.order {
            data.extend([("order".to_owned(), text(order)), ("node".to_owned(), order.place.node.as_str().into())]);
            data.extend(self.report.iter().map(|report| (Self::REPORT.to_owned(), text(report))));
        }
        data.into()
    }

    pub fn step(&self) -> Option<Step> {
        self.report.as_ref().map(|report| report.step)
    }

    pub(super) fn note(&self, place: &Place) -> Option<&Note> {
        self.notes.iter().find(|note| note.place == *place)
    }
}
