//! The connections to other clusters that one command has made.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    model::{Error, ObjectKey, Severity},
    plan::cluster::Reached,
};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::cluster::ObjectClient;

pub(super) type Attempt = Arc<OnceCell<Result<OtherCluster, Error>>>;

/// The other clusters of one command, by their Secrets.
#[derive(Default)]
pub(super) struct OtherClusters(Mutex<HashMap<ObjectKey, Attempt>>);

#[derive(Clone)]
pub(super) struct OtherCluster {
    pub actor: ObjectClient,
    /// It lacks the home cluster's UID, which is read only for a config whose status does not have it.
    pub reached: Reached,
}

impl OtherClusters {
    /// Returns the one attempt that all configs with this Secret share.
    pub fn attempt(&self, secret: &ObjectKey) -> Attempt {
        self.0.lock().entry(secret.clone()).or_default().clone()
    }

    pub fn get(&self, secret: &ObjectKey) -> Result<OtherCluster, Error> {
        let attempt = self.0.lock().get(secret).and_then(|attempt| attempt.get().cloned());
        attempt.unwrap_or_else(|| Err(Error::new(Severity::Transient, "its cluster is not connected")))
    }
}
