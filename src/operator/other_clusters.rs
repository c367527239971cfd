//! The other clusters that configs are using. Each Secret has its own client and cache, which the configs that name it
//! share, and which go with the last of them.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use desiredconfig_core::model::{Error, ObjectKey, Severity, Stall};
use tokio::{
    sync::{Mutex, OnceCell, watch},
    task::AbortHandle,
};

use super::{
    crd_watch::CrdWatch,
    registry::{Registry, Topic},
};
use crate::{
    cluster::{
        Cluster, Health, follow_upgrades,
        other::{Kubeconfig, MonitoredCluster, cluster_uid},
    },
    telemetry::metrics::ClusterUp,
};

pub struct OtherClusters {
    home: Arc<Cluster>,
    home_uid: OnceCell<String>,
    registry: Arc<Registry>,
    watch_timeout: Duration,
    by_secret: Mutex<HashMap<ObjectKey, Weak<OtherCluster>>>,
}

/// One cluster, as one version of a kubeconfig reaches it.
pub struct OtherCluster {
    /// No other has this number.
    pub number: u64,
    pub kubeconfig: Kubeconfig,
    pub monitored: MonitoredCluster,
    /// It passes from one version of the kubeconfig to the next.
    pub gauge: Arc<ClusterUp>,
    follower: AbortHandle,
}

impl Drop for OtherCluster {
    fn drop(&mut self) {
        self.follower.abort();
    }
}

impl OtherClusters {
    pub fn new(home: Arc<Cluster>, registry: Arc<Registry>, watch_timeout: Duration) -> Self {
        Self { home, home_uid: OnceCell::new(), registry, watch_timeout, by_secret: Mutex::default() }
    }

    /// Returns the UID that identifies the home cluster. It is read when the first config needs it.
    pub async fn home_uid(&self) -> Result<&str, Error> {
        let uid = self.home_uid.get_or_try_init(|| cluster_uid(&self.home)).await;
        uid.map(String::as_str).map_err(|error| {
            let severity = if error.code == 403 { Stall::Forbidden.into() } else { Severity::Transient };
            Error::new(severity, format!("the operator must read its own cluster's namespace kube-system: {error}"))
        })
    }

    /// Returns the cluster of a Secret that some config is using.
    pub async fn get(&self, secret: &ObjectKey) -> Option<Arc<OtherCluster>> {
        self.by_secret.lock().await.get(secret)?.upgrade()
    }

    /// Returns the Secret's cluster, and starts it unless it runs with this kubeconfig. It waits for no answer.
    pub async fn get_or_start(&self, secret: &ObjectKey, kubeconfig: Kubeconfig) -> Result<Arc<OtherCluster>, Error> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let mut by_secret = self.by_secret.lock().await;
        let gauge = match by_secret.get(secret).and_then(Weak::upgrade) {
            Some(running) if running.kubeconfig == kubeconfig => return Ok(running),
            Some(outdated) => outdated.gauge.clone(),
            None => ClusterUp::new(&secret.namespace, &secret.name).into(),
        };
        let monitored = MonitoredCluster::start(secret, &kubeconfig, &self.home, self.watch_timeout).await?;
        let crd_watch = CrdWatch {
            cluster: monitored.cluster.clone(),
            secret: Some(secret.clone()),
            registry: self.registry.clone(),
            watch_timeout: self.watch_timeout,
        };
        let follower = tokio::spawn(follow(secret.clone(), crd_watch, monitored.health.clone())).abort_handle();
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let started = Arc::new(OtherCluster { number, kubeconfig, monitored, gauge, follower });
        by_secret.retain(|_, cluster| cluster.strong_count() > 0);
        by_secret.insert(secret.clone(), Arc::downgrade(&started));
        Ok(started)
    }
}

/// Queues the cluster's configs whenever its health changes, and follows its kinds while it is up.
async fn follow(secret: ObjectKey, crd_watch: CrdWatch, mut health: watch::Receiver<Health>) {
    let CrdWatch { cluster, registry, .. } = &crd_watch;
    let topic = Topic::Cluster(secret.clone());
    let secret = format!("{}/{}", secret.namespace, secret.name);
    loop {
        let current = health.borrow_and_update().clone();
        match &current {
            Health::Unknown => {}
            Health::Up { .. } => tracing::info!(%secret, "the cluster is up"),
            Health::Unreachable(cause) => tracing::warn!(%secret, cause, "the cluster is unreachable"),
            Health::Unauthorized => tracing::warn!(%secret, "the cluster refuses the credential"),
        }
        registry.announce(&topic);
        let on_upgrade = || {
            cluster.catalog.forget_all();
            registry.announce(&topic);
        };
        let follow_kinds =
            async { tokio::join!(crd_watch.clone().run(), follow_upgrades(&cluster.client, on_upgrade)) };
        // A cause that changes with each attempt must not have every status written again.
        let has_changed = |new: &Health| match (new, &current) {
            (Health::Unreachable(_), Health::Unreachable(_)) => false,
            _ => *new != current,
        };
        let change = async { health.wait_for(has_changed).await.is_ok() };
        tokio::select! {
            _ = follow_kinds, if current.is_up() => {}
            is_monitored = change => if !is_monitored { return },
        }
        // The cluster may be upgraded or replaced while it is out of sight.
        cluster.catalog.set_crds_watched(false);
        cluster.catalog.forget_all();
    }
}
