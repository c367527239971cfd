//! All that the agent asks of the API server.

use std::{sync::Arc, time::Duration};

use desiredconfig_core::{
    api::names,
    model::ObjectKey,
    plan::static_pods::{Board, Place, is_mirror},
};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::PatchParams, runtime::watcher};
use serde_json::Value;
use tokio::sync::Notify;

use crate::cluster::{Access, Actor, Client, Cluster, KindInfo, Resource};

pub struct Link {
    actor: Actor,
}

fn config_maps() -> Arc<Resource> {
    Resource::known("v1", "ConfigMap", "configmaps", true)
}

fn pods() -> Arc<Resource> {
    Resource::known("v1", "Pod", "pods", true)
}

impl Link {
    /// Makes no request.
    pub fn new(access: Access) -> anyhow::Result<Self> {
        let client = Client::connect(access, Duration::from_secs(10))?;
        Ok(Self { actor: Actor::itself(&Cluster::new(client, false)) })
    }

    /// Rings whenever the board has an order for the node, or lacks its agent.
    pub(super) fn watch(&self, node: &str, bell: Arc<Notify>) -> impl Future<Output = ()> + use<> {
        let api = Api::<ConfigMap>::namespaced(self.actor.cluster.client.kube(), names::BOARD_NAMESPACE);
        let config = watcher::Config::default().fields(&format!("metadata.name={}", names::BOARD_NAME)).timeout(60);
        let node = node.to_owned();
        async move {
            let mut events = std::pin::pin!(watcher(api, config));
            while let Some(event) = events.next().await {
                match event {
                    Ok(watcher::Event::Apply(board) | watcher::Event::InitApply(board)) => {
                        let data = board.data.unwrap_or_default();
                        if data.get("node") == Some(&node) || !data.contains_key(&Board::agent_key(&node)) {
                            bell.notify_one();
                        }
                    }
                    Ok(_) => {}
                    // No growing delay: the server that is away is often the very pod that an order restarted.
                    Err(_) => {
                        bell.notify_one();
                        tokio::time::sleep(Duration::from_millis(fastrand::u64(1000..2000))).await;
                    }
                }
            }
        }
    }

    pub(super) async fn board(&self) -> Result<Option<Value>, String> {
        self.actor.get_value(&config_maps(), &Board::key()).await.map_err(|error| error.to_string())
    }

    /// Sets one key. Says whether the board was still as it had been read.
    pub(super) async fn post(&self, live: &Value, key: &str, text: String) -> Result<bool, String> {
        let (resource, mut target) = (config_maps(), live.clone());
        target["data"][key] = text.into();
        match self.actor.replace(&resource, &Board::key(), (live, &target), &PatchParams::apply(names::MANAGER)).await {
            Err(error) if error.is_stale() => Ok(false),
            written => written.map(|_| true).map_err(|it| it.to_string()),
        }
    }

    pub(super) async fn pod(&self, key: &ObjectKey) -> Result<Option<Value>, String> {
        self.actor.get_value(&pods(), key).await.map_err(|error| error.to_string())
    }

    pub(super) async fn mirror(&self, place: &Place) -> Result<Option<Value>, String> {
        Ok(self.pod(&place.mirror()).await?.filter(|pod| is_mirror(pod, &place.node)))
    }

    pub(super) async fn pod_kind(&self) -> Result<Arc<KindInfo>, String> {
        self.actor.cluster.catalog.info(&pods()).await.map_err(|error| error.to_string())
    }
}
