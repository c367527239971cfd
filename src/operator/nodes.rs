//! The nodes as the operator's passes see them, and its writes to the board.

use desiredconfig_core::{
    api::{Labels, names},
    model::{Error, Stall},
    plan::static_pods::{Authority, Board, Selected},
};
use kube::api::PatchParams;
use serde_json::{Value, json};

use super::world::{Handles, World};
use crate::{
    cluster::{Precondition, Resource},
    reconcile::{nodes, world::Nodes},
};

impl Nodes for World<'_> {
    fn authority(&self) -> Authority {
        if self.context.actor.account().is_none() { Authority::Operator } else { Authority::Account }
    }

    async fn select(&mut self, selectors: &[Labels], fresh: bool) -> Result<(Selected, bool), Error> {
        let Handles { selections, wake, .. } = &mut *self.handles;
        selections.select(&self.context, wake, selectors, fresh).await.map_err(|error| self.context.explain(&error))
    }

    async fn objection(&self, pod: &Value) -> Option<String> {
        nodes::objection(&self.context.actor, pod).await
    }

    async fn post(&self, live: Option<&Value>, data: Value) -> Result<(), Error> {
        let (actor, key) = (&self.context.actor, &Board::key());
        let (resource, options) =
            (&Resource::known("v1", "ConfigMap", "configmaps", true), &PatchParams::apply(names::MANAGER));
        let new = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": names::BOARD_NAME}});
        let mut target = live.cloned().unwrap_or_else(new);
        target["data"] = data;
        let written = match live {
            Some(live) => actor.replace(resource, key, (live, &target), options).await,
            // Unlike a create, an apply can be granted for one name.
            None => actor.apply(resource, key, target, options, Precondition::Absent).await,
        };
        written.map(drop).map_err(|error| match error.missing_right() {
            Some(right) => Error::new(
                Stall::Forbidden,
                format!("no agent can be given an order: {right}. The chart grants that with agent.enabled=true"),
            ),
            None => self.context.explain(&error),
        })
    }
}
