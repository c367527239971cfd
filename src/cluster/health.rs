//! Whether another cluster answers. Its monitor sets that, and its client goes by it.

use std::time::Duration;

use desiredconfig_core::model::{Error, Stall};
use tokio::sync::{Notify, watch};

use super::error::ApiError;

/// How long a failed request waits for the monitor's verdict.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// The first probe is under way.
    Unknown,
    /// It has the UID of the kube-system namespace, unless the kubeconfig's user may not read that.
    Up {
        uid: Option<String>,
    },
    Unreachable(String),
    /// The server answers, and does not accept the credential.
    Unauthorized,
}

impl Health {
    /// Returns the error that goes with [`Self::Unauthorized`].
    pub fn unauthorized() -> Error {
        Error::new(
            Stall::Forbidden,
            "the cluster does not accept its credential, which may have expired or been revoked",
        )
    }

    pub fn is_up(&self) -> bool {
        matches!(self, Self::Up { .. })
    }
}

pub(super) struct HealthState {
    /// It is set after every probe, also to the value that it had.
    pub current: watch::Sender<Health>,
    /// This asks the monitor for a probe.
    pub doubted: Notify,
}

impl HealthState {
    pub fn new() -> Self {
        Self { current: watch::Sender::new(Health::Unknown), doubted: Notify::new() }
    }

    /// Ends the request as soon as the cluster is found down, so that it holds no worker until its own timeout.
    pub async fn unless_down<T>(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let mut health = self.current.subscribe();
        let is_down = async { health.wait_for(|health| !health.is_up()).await.is_ok() };
        tokio::select! {
            biased;
            _ = is_down => Err(ApiError::new(0, "the cluster is down")),
            result = request => result,
        }
    }

    /// Has the cluster probed after a request has failed, so that the caller can tell an outage from a fault of its own.
    pub async fn confirm(&self) {
        let mut health = self.current.subscribe();
        if health.borrow().is_up() {
            self.doubted.notify_one();
            // Without a verdict in time, the failure counts as an ordinary one.
            let _ = tokio::time::timeout(VERDICT_TIMEOUT, health.changed()).await;
        }
    }
}
