//! The model has no nodes, and none of its configs has static pods.

use desiredconfig_core::{
    api::Labels,
    model::Error,
    plan::static_pods::{Authority, Selected},
};
use serde_json::Value;

use super::world::World;
use crate::reconcile::world::Nodes;

impl Nodes for World<'_> {
    fn authority(&self) -> Authority {
        panic!("a config without static pods asked for its authority")
    }

    async fn select(&mut self, _: &[Labels], _: bool) -> Result<(Selected, bool), Error> {
        panic!("a config without static pods asked for nodes")
    }

    async fn objection(&self, _: &Value) -> Option<String> {
        panic!("a config without static pods had one judged")
    }

    async fn post(&self, _: Option<&Value>, _: Value) -> Result<(), Error> {
        panic!("a config without static pods gave an order")
    }
}
