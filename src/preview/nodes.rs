//! The nodes as a preview sees them.

use desiredconfig_core::{
    api::Labels,
    compare::Secrecy,
    model::Error,
    plan::static_pods::{Authority, Selected},
};
use serde_json::Value;

use super::world::World;
use crate::reconcile::{nodes, world::Nodes};

impl Nodes for World<'_> {
    /// Which namespaces the operator trusts is not known here.
    fn authority(&self) -> Authority {
        let bundle = self.own.and_then(|own| self.input.bundle(own));
        if bundle.is_some_and(|it| it.spec.service_account_name.is_some()) {
            Authority::Account
        } else {
            Authority::Preview
        }
    }

    async fn select(&mut self, selectors: &[Labels], _: bool) -> Result<(Selected, bool), Error> {
        let mut selected = Selected::new();
        for labels in selectors {
            let names = nodes::names(&self.session.actor, labels).await;
            selected.insert(labels.clone(), names.map_err(|error| self.session.explain(&error, Secrecy::Public))?);
        }
        Ok((selected, false))
    }

    async fn objection(&self, pod: &Value) -> Option<String> {
        nodes::objection(&self.session.actor, pod).await
    }

    async fn post(&self, _: Option<&Value>, _: Value) -> Result<(), Error> {
        Err(Error::invalid("a preview gives no orders"))
    }
}
