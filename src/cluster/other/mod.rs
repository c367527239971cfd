//! A cluster that is reached with a kubeconfig from a Secret.

mod kubeconfig;
mod probe;

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use desiredconfig_core::model::{Error, ObjectKey, Stall};
use futures::FutureExt;
pub use kubeconfig::{Kubeconfig, parse_prefix};
use probe::Prober;
pub use probe::cluster_uid;
use tokio::{sync::watch, task::AbortHandle};

use super::{
    cache::WatchCache,
    client::Client,
    handle::Cluster,
    health::{Health, HealthState},
    limits::{Limits, MAX_PROBE_BYTES, MAX_REPLY_BYTES},
    reviews::may_self,
};

/// The pauses between the probes of a cluster that is down. Jitter makes each up to twice as long.
const DOWN_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(5))
    .without_max_times();
/// Requests fail together, and a server that fails many must not be probed for each.
const MIN_PROBE_INTERVAL: Duration = Duration::from_millis(500);

async fn client(kubeconfig: &Kubeconfig, timeout: Duration) -> Result<Client, Error> {
    let client = Client::connect(kubeconfig.access().await?, timeout);
    let client = client.map_err(|error| Error::new(Stall::InvalidKubeconfig, error.to_string()))?;
    Ok(client.with_limits(Limits::new(MAX_REPLY_BYTES, kubeconfig.token())))
}

/// Connects and probes once, for a command.
pub async fn connect_once(kubeconfig: &Kubeconfig, timeout: Duration) -> Result<(Arc<Cluster>, Health), Error> {
    let cluster = Cluster::new(client(kubeconfig, timeout).await?);
    let health = Prober::new(cluster.clone()).probe(&Health::Unknown).await;
    Ok((cluster, health))
}

/// Another cluster with its own client, schemas and cache. Its health is followed for as long as this lives.
pub struct MonitoredCluster {
    pub cluster: Arc<Cluster>,
    pub cache: Arc<WatchCache>,
    pub health: watch::Receiver<Health>,
    monitor: AbortHandle,
}

impl MonitoredCluster {
    /// Returns at once. The other cluster takes its request timeout from `home`, and is read-only if that is.
    pub async fn start(
        secret: &ObjectKey,
        kubeconfig: &Kubeconfig,
        home: &Cluster,
        watch_timeout: Duration,
    ) -> Result<Self, Error> {
        let unguarded = client(kubeconfig, home.client.timeout()).await?;
        let state = Arc::new(HealthState::new());
        let guarded = unguarded.clone().with_health(state.clone(), secret);
        let probing = unguarded.with_limits(Limits::new(MAX_PROBE_BYTES, kubeconfig.token()));
        let cluster = if home.read_only { Cluster::read_only(guarded) } else { Cluster::new(guarded) };
        let cache = Arc::new(WatchCache::new(cluster.clone(), Vec::new(), watch_timeout));
        cache.start().await;
        let health = state.current.subscribe();
        let monitor = tokio::spawn(monitor(probing, state, cache.clone())).abort_handle();
        Ok(Self { cluster, cache, health, monitor })
    }
}

impl Drop for MonitoredCluster {
    fn drop(&mut self) {
        self.monitor.abort();
    }
}

async fn monitor(client: Client, state: Arc<HealthState>, cache: Arc<WatchCache>) {
    // A short request timeout must not cut the heartbeat off.
    let mut prober = Prober::new(Cluster::new(client.clone().with_timeout_of(Duration::from_secs(30))));
    let mut pauses = DOWN_BACKOFF.with_jitter().build();
    loop {
        let last = state.current.borrow().clone();
        let health = prober.probe(&last).await;
        let is_up = health.is_up();
        if is_up && !last.is_up() {
            let may_watch_all = tokio::time::timeout(Duration::from_secs(5), may_self(&client, "watch", None)).await;
            cache.watch_each_namespace(matches!(may_watch_all, Ok(Ok(false))));
        }
        // The requests that have failed until now are answered by this verdict.
        state.doubted.notified().now_or_never();
        state.current.send_replace(health);
        if is_up {
            pauses = DOWN_BACKOFF.with_jitter().build();
            tokio::time::sleep(MIN_PROBE_INTERVAL).await;
            tokio::select! {
                () = prober.until_doubt() => {}
                () = state.doubted.notified() => {}
            }
        } else {
            prober.forget_refusals();
            tokio::time::sleep(pauses.next().unwrap_or_default()).await;
        }
    }
}
