//! The model has no nodes, and none of its configs has static pods.

use serde_json::Value;

use super::{super::operator::ModelWatch, ModelPorts};
use crate::{
    api::Labels,
    model::Error,
    pass::ports::{Nodes, ReadFrom},
    plan::static_pods::ActingAs,
};

impl Nodes for ModelPorts {
    type Watch = ModelWatch;

    fn authority(&self) -> ActingAs {
        panic!("a config without static pods asked for its authority")
    }

    async fn select(&self, _: &mut ModelWatch, _: &Labels, _: ReadFrom) -> Result<Vec<String>, Error> {
        panic!("a config without static pods asked for nodes")
    }

    async fn validate_pod(&self, _: &Value) -> Result<Option<String>, Error> {
        panic!("a config without static pods had one validated")
    }

    async fn write_board(&self, _: Option<&Value>, _: Value) -> Result<(), Error> {
        panic!("a config without static pods wrote the board")
    }
}
