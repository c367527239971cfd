//! All of the agent's requests to the API server.

use std::{sync::Arc, time::Duration};

use desiredconfig_core::{
    api::names,
    model::ObjectKey,
    plan::static_pods::{AgentReport, Board, StaticPodKey, enforced_files, is_mirror},
};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::PatchParams, runtime::watcher};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::cluster::{Client, Cluster, ClusterAccess, KindInfo, ObjectClient, Resource};

/// The agent's connection to the API server.
pub struct AgentClient {
    actor: ObjectClient,
}

/// The result of a write to the board.
#[derive(PartialEq)]
pub(super) enum BoardWrite {
    Written,
    /// The board has changed since it was read, so its order may have been withdrawn.
    Stale,
}

fn config_maps() -> Arc<Resource> {
    Resource::known("v1", "ConfigMap", "configmaps", true)
}

fn pods() -> Arc<Resource> {
    Resource::known("v1", "Pod", "pods", true)
}

impl AgentClient {
    /// Sets up the client. It makes no request, so it works while the API server is down.
    pub fn new(access: ClusterAccess) -> anyhow::Result<Self> {
        let client = Client::connect(access, Duration::from_secs(10))?;
        Ok(Self { actor: ObjectClient::without_impersonation(&Cluster::new(client)) })
    }

    /// Watches the board, and notifies `wake` whenever it has an order for the node, lacks the node's agent, or has
    /// other files of the node to enforce.
    pub(super) fn watch_board(&self, node: &str, wake: Arc<Notify>) -> impl Future<Output = ()> + use<> {
        let api = Api::<ConfigMap>::namespaced(self.actor.cluster.client.kube(), names::BOARD_NAMESPACE);
        let config = watcher::Config::default().fields(&format!("metadata.name={}", names::BOARD_NAME)).timeout(60);
        let node = node.to_owned();
        async move {
            let mut events = std::pin::pin!(watcher(api, config));
            let mut last_enforced = Vec::new();
            while let Some(event) = events.next().await {
                match event {
                    Ok(watcher::Event::Apply(board) | watcher::Event::InitApply(board)) => {
                        let data = board.data.unwrap_or_default();
                        let has_order = data.get("node") == Some(&node);
                        let is_registered = data.contains_key(&Board::agent_key(&node));
                        // The main loop reports a board that does not decode.
                        let decoded = Board::read(&json!({"data": data})).unwrap_or_default();
                        let enforced = enforced_files(&decoded, &node);
                        if has_order || !is_registered || enforced != last_enforced {
                            last_enforced = enforced;
                            wake.notify_one();
                        }
                    }
                    Ok(_) => {}
                    // The delay does not grow, because the server that is down is often the very pod that an order has
                    // restarted.
                    Err(_) => {
                        wake.notify_one();
                        tokio::time::sleep(Duration::from_millis(fastrand::u64(1000..2000))).await;
                    }
                }
            }
        }
    }

    pub(super) async fn get_board(&self) -> Result<Option<Value>, String> {
        self.actor.get_value(&config_maps(), &Board::key()).await.map_err(|error| error.to_string())
    }

    pub(super) async fn register(&self, live_board: &Value, node: &str) -> Result<BoardWrite, String> {
        self.set_board_key(live_board, &Board::agent_key(node), String::new()).await
    }

    pub(super) async fn write_report(&self, live_board: &Value, report: &AgentReport) -> Result<BoardWrite, String> {
        let text = serde_json::to_string(report).map_err(|error| error.to_string())?;
        self.set_board_key(live_board, Board::REPORT_KEY, text).await
    }

    async fn set_board_key(&self, live: &Value, key: &str, text: String) -> Result<BoardWrite, String> {
        let resource = config_maps();
        let mut target = live.clone();
        target["data"][key] = text.into();
        match self.actor.replace(&resource, &Board::key(), live, &target, &PatchParams::apply(names::MANAGER)).await {
            Ok(_) => Ok(BoardWrite::Written),
            Err(error) if error.is_stale() => Ok(BoardWrite::Stale),
            Err(error) => Err(error.to_string()),
        }
    }

    pub(super) async fn get_pod(&self, key: &ObjectKey) -> Result<Option<Value>, String> {
        self.actor.get_value(&pods(), key).await.map_err(|error| error.to_string())
    }

    pub(super) async fn get_mirror_pod(&self, key: &StaticPodKey) -> Result<Option<Value>, String> {
        Ok(self.get_pod(&key.mirror_key()).await?.filter(|pod| is_mirror(pod, &key.node)))
    }

    pub(super) async fn get_pod_kind(&self) -> Result<Arc<KindInfo>, String> {
        self.actor.cluster.catalog.kind_info(&pods()).await.map_err(|error| error.to_string())
    }
}
