//! Shares the other clusters among the replicas. [`plan::sharing`](desiredconfig_core::plan::sharing) makes the decisions,
//! and this module makes the requests.
//!
//! A replica takes part only while some config names another cluster, so without one it makes no request.

mod leases;
mod term;
mod view;

use std::{
    collections::BTreeSet,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::plan::sharing::{ClusterKey, LEASE_DURATION, Note, RENEW_DEADLINE};
use futures::FutureExt;
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use self::{
    leases::Leases,
    term::{End, Term},
};
use super::{RELEASE_TIMEOUT, RENEW_INTERVAL, lease_lock::LeaseError};
use crate::cluster::Client;

/// The work that is shared.
pub trait Work: Send + Sync + 'static {
    /// Returns the other clusters that have configs.
    fn clusters(&self) -> watch::Receiver<BTreeSet<ClusterKey>>;
    /// Begins to run a cluster's configs. Each pass must hold a clone of `deadline`, and must end when that passes.
    fn start(&self, cluster: &ClusterKey, deadline: watch::Receiver<Instant>);
    /// Begins no more passes on the cluster, and drops the deadline.
    fn stop(&self, cluster: &ClusterKey);
    /// Takes in the other replicas' notes, and returns this one's.
    fn exchange_notes(&self, others: &[&Note]) -> Note;
}

/// This replica's part in the sharing, which goes on in the background.
pub struct Sharing {
    leave: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Sharing {
    pub fn start(
        client: &Client,
        namespace: &str,
        election: &str,
        watch_timeout: Duration,
        work: Arc<dyn Work>,
    ) -> Self {
        let (leave, is_leaving) = oneshot::channel();
        let leases = Leases::new(client, namespace, election, watch_timeout);
        Self { leave, task: tokio::spawn(take_part(leases, work, is_leaving.map(drop))) }
    }

    /// Lets the other replicas take this one's clusters at once. Call it only after the last write has been answered.
    pub async fn leave(self) {
        drop(self.leave);
        if timeout(RELEASE_TIMEOUT, self.task).await.is_err() {
            warn!("cannot release this replica's Lease in time; its clusters move when it expires");
        }
    }
}

async fn take_part(leases: Leases, work: Arc<dyn Work>, leave: impl Future<Output = ()>) {
    let mut leave = pin!(leave);
    let mut clusters = work.clusters();
    loop {
        tokio::select! {
            true = async { clusters.wait_for(|clusters| !clusters.is_empty()).await.is_ok() } => {}
            () = &mut leave => return,
        }
        let mut term = Term::new(&leases, &*work);
        let end = tokio::select! {
            end = term.run() => Some(end),
            () = &mut leave => None,
        };
        let name = term.end();
        let release = async {
            match end {
                // The pause lets the writes that are in flight land.
                Some(End::Lost) => sleep(LEASE_DURATION - RENEW_DEADLINE).await,
                Some(End::Idle) | None => {}
            }
            while let Err(error) = leases.release_own(&name, end == Some(End::Idle)).await {
                warn!(%error, "cannot release this replica's Lease");
                if matches!(error, LeaseError::Refused(_)) {
                    return;
                }
                sleep(RENEW_INTERVAL).await;
            }
            info!(replica = &*name, "no longer sharing the clusters");
        };
        if end.is_none() {
            return release.await;
        }
        tokio::select! {
            () = release => {}
            () = &mut leave => return,
        }
    }
}
