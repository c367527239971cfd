//! How a pass reaches the cluster that its objects go to, whether that is the home cluster or another.

use std::sync::Arc;

use desiredconfig_core::{compare::Secrecy, model::Error};

use crate::cluster::{ApiError, ObjectClient, cache::WatchCache, explain};

pub struct TargetAccess {
    /// The config's identity there.
    pub actor: ObjectClient,
    pub cache: Arc<WatchCache>,
}

impl TargetAccess {
    /// Explains an error that quotes nothing of a manifest.
    pub fn explain(&self, error: &ApiError) -> Error {
        explain(error, &self.actor, Secrecy::Public)
    }

    /// Returns whom the watches run as. In another cluster, that is the config's identity too.
    pub fn operator(&self) -> ObjectClient {
        ObjectClient::without_impersonation(&self.actor.cluster)
    }
}
