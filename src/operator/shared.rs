//! What all passes share.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use desiredconfig_core::{
    api::{Mode, Spec},
    model::{Config, ConfigId, TargetCluster},
    plan::{acting_mode, sharing::Questions},
};
use parking_lot::Mutex;

use super::{
    configs::Configs, events::EventRecorder, notify::Notifier, other_clusters::OtherClusters, queue::Queue,
    quotas::QuotaSink, registry::Registry,
};
use crate::{
    cluster::{Cluster, ObjectClient, cache::WatchCache},
    source::Remotes,
};

pub struct Settings {
    /// `*` stands for all namespaces.
    pub trusted_namespaces: Vec<String>,
    /// It is empty if the whole cluster is watched.
    pub watch_namespaces: Vec<String>,
    /// The prefixes of the servers that configs outside trusted namespaces may name in a kubeconfig.
    pub allowed_clusters: Vec<String>,
    pub own_namespace: String,
    /// Whether each other cluster is run by the holder of its Lease. If not, this process runs them all.
    pub shares_clusters: bool,
    pub concurrency: usize,
    pub watch_period: Duration,
    pub notifier: Option<Arc<Notifier>>,
    pub remotes: Arc<Remotes>,
}

impl Settings {
    /// Returns each watched namespace, or one empty name for the whole cluster.
    pub fn watch_scopes(&self) -> Vec<String> {
        if self.watch_namespaces.is_empty() { vec![String::new()] } else { self.watch_namespaces.clone() }
    }
}

pub struct Shared {
    pub settings: Settings,
    pub cluster: Arc<Cluster>,
    pub cache: Arc<WatchCache>,
    pub other_clusters: OtherClusters,
    pub configs: Arc<Configs>,
    pub registry: Arc<Registry>,
    pub queue: Arc<Queue>,
    pub events: EventRecorder,
    /// Whether this replica runs the home cluster's configs.
    pub is_leading: AtomicBool,
    pub questions: Mutex<Questions>,
    /// There is one for each of the [`watch_scopes`](Settings::watch_scopes).
    pub quotas: HashMap<String, Arc<QuotaSink>>,
}

impl Shared {
    pub fn new(cluster: Arc<Cluster>, settings: Settings, queue: Arc<Queue>) -> Self {
        let registry = Arc::new(Registry::new(queue.clone()));
        let configs = Arc::new(Configs::new(queue.clone(), registry.clone()));
        let quota_sink = |namespace| (namespace, Arc::new(QuotaSink::new(configs.clone(), queue.clone())));
        let quotas = settings.watch_scopes().into_iter().map(quota_sink).collect();
        Self {
            cache: WatchCache::new(cluster.clone(), settings.watch_namespaces.clone(), settings.watch_period).into(),
            other_clusters: OtherClusters::new(cluster.clone(), registry.clone(), settings.watch_period),
            configs,
            events: EventRecorder::start(cluster.client.clone(), queue.backlog()),
            quotas,
            is_leading: AtomicBool::new(false),
            questions: Mutex::default(),
            settings,
            cluster,
            registry,
            queue,
        }
    }

    pub fn is_leading(&self) -> bool {
        self.is_leading.load(Ordering::SeqCst)
    }

    /// Returns the cluster whose Lease decides who runs the config, or `None` if the leader runs it.
    pub fn leased_cluster<'a>(&self, config: &'a Config) -> Option<&'a str> {
        match config.target() {
            TargetCluster::Other(cluster) if self.settings.shares_clusters => Some(cluster),
            _ => None,
        }
    }

    pub fn trusts(&self, id: &ConfigId) -> bool {
        self.settings.trusted_namespaces.iter().any(|name| name == "*" || **name == *id.namespace)
    }

    /// Returns the identity that the config acts as at home.
    pub fn actor(&self, id: &ConfigId, spec: Option<&Spec>) -> ObjectClient {
        match spec.and_then(|spec| spec.service_account_name.as_deref()) {
            None if self.trusts(id) => ObjectClient::without_impersonation(&self.cluster),
            account => ObjectClient::service_account(&self.cluster, &id.namespace, account.unwrap_or("default")),
        }
    }

    /// Returns the mode that a config acts in now. `spec` is `None` for one that does not decode.
    pub fn mode(&self, spec: Option<&Spec>) -> Mode {
        match spec {
            Some(spec) if !self.cluster.read_only => acting_mode(spec, jiff::Timestamp::now()),
            _ => Mode::Observe,
        }
    }
}
