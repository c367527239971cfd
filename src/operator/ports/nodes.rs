//! The nodes of the cluster that a config manages, and the operator's writes to the board.

use desiredconfig_core::{
    api::{Labels, names},
    model::{Error, Stall},
    pass::ports::{Nodes, ReadFrom, Watch},
    plan::static_pods::{ActingAs, Board},
};
use kube::api::PatchParams;
use serde_json::{Value, json};

use super::{cluster::TargetCluster, target_access::TargetAccess, watch::ObjectWatch};
use crate::cluster::{Precondition, Resource, cache::ObjectQuery, nodes};

impl Nodes for TargetCluster<'_> {
    type Watch = ObjectWatch;

    fn authority(&self) -> ActingAs {
        if self.0.actor.service_account_name().is_none() { ActingAs::Operator } else { ActingAs::Observer }
    }

    /// The nodes are listed again only when the watch on them reports a change.
    async fn select(&self, watch: &mut ObjectWatch, labels: &Labels, from: ReadFrom) -> Result<Vec<String>, Error> {
        let TargetAccess { cache, actor } = &self.0.target()?;
        let resource = nodes::resource();
        actor.require_access("list", &resource, "", "").await.map_err(|error| self.0.explain(&error))?;
        if !watch.is_subscribed(&resource) {
            let selector = labels.clone().into_iter().collect();
            watch.subscribe(
                cache,
                &resource,
                ObjectQuery { namespace: String::new(), name_prefix: String::new(), selector },
            );
        }
        let is_current = !watch.take_change() && !watch.is_down() && from == ReadFrom::Cache;
        let known = &mut watch.collection.get_or_insert_default().names;
        let names = match known.take() {
            Some(names) if is_current => names,
            _ => nodes::names(actor, labels).await.map_err(|error| self.0.explain(&error))?,
        };
        Ok(known.insert(names).clone())
    }

    async fn validate_pod(&self, pod: &Value) -> Result<Option<String>, Error> {
        nodes::validate_pod(&self.0.target()?.actor, pod).await.map_err(|error| self.0.explain(&error))
    }

    async fn write_board(&self, live: Option<&Value>, data: Value) -> Result<(), Error> {
        let actor = &self.0.target()?.actor;
        let key = &Board::key();
        let resource = &Resource::known("v1", "ConfigMap", "configmaps", true);
        let params = &PatchParams::apply(names::MANAGER);
        let new = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": names::BOARD_NAME}});
        let mut target = live.cloned().unwrap_or_else(new);
        target["data"] = data;
        let written = match live {
            Some(live) => actor.replace(resource, key, live, &target, params).await,
            // Unlike a create, an apply can be granted for one name.
            None => actor.apply(resource, key, target, params, Precondition::Absent).await,
        };
        written.map(drop).map_err(|error| match error.missing_right() {
            Some(right) => Error::new(
                Stall::Forbidden,
                format!("no agent can be given an order: {right}. The chart grants that with agent.enabled=true"),
            ),
            None => self.0.explain(&error),
        })
    }
}
