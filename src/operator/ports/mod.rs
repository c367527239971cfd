//! The operator's side of the [ports](desiredconfig_core::pass::ports): reads from the shared cache, and real writes.

mod cluster;
mod config_store;
mod context;
mod generators;
mod link;
mod nodes;
mod other_configs;
mod readiness_inputs;
mod snapshots;
mod sources;
mod target_access;
mod watch;

use std::time::Instant;

use cluster::TargetCluster;
use config_store::StatusWriter;
use context::Context;
pub use context::Handles;
use desiredconfig_core::{
    model::Config,
    pass::ports::{Ports, Runner, Runtime},
};
use jiff::Timestamp;
use other_configs::RegisteredConfigs;
pub use other_configs::{request_poll, with_progress};
use snapshots::StoredSnapshots;
pub use snapshots::watch_snapshot;
use sources::WatchedSources;
pub use watch::ObjectWatch;

use super::shared::Shared;

pub struct OperatorPorts<'a> {
    runner: Runner,
    cluster: TargetCluster<'a>,
    config_store: StatusWriter<'a>,
    sources: WatchedSources<'a>,
    snapshots: StoredSnapshots<'a>,
    other_configs: RegisteredConfigs<'a>,
}

impl<'a> OperatorPorts<'a> {
    pub fn new(shared: &'a Shared, config: &'a Config, handles: &'a Handles) -> Self {
        if !config.spec.as_ref().is_ok_and(|spec| spec.cluster.is_some() && !spec.suspend) {
            *handles.link.lock() = None;
        }
        let context =
            Context { shared, config, handles, actor: shared.actor(config.id(), config.spec.as_deref().ok()) };
        Self {
            runner: if shared.cluster.read_only { Runner::ReadOnlyOperator } else { Runner::Operator },
            cluster: TargetCluster(context.clone()),
            config_store: StatusWriter::new(shared, config),
            sources: WatchedSources(context.clone()),
            snapshots: StoredSnapshots { shared, config },
            other_configs: RegisteredConfigs(context),
        }
    }
}

impl Runtime for OperatorPorts<'_> {
    fn runner(&self) -> Runner {
        self.runner
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn yield_if_busy(&self) {
        tokio::task::coop::consume_budget().await;
    }

    fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        tokio::task::block_in_place(work)
    }
}

impl<'a> Ports for OperatorPorts<'a> {
    type Watch = ObjectWatch;
    type Cluster = TargetCluster<'a>;
    type Nodes = TargetCluster<'a>;
    type ConfigStore = StatusWriter<'a>;
    type Sources = WatchedSources<'a>;
    type Snapshots = StoredSnapshots<'a>;
    type OtherConfigs = RegisteredConfigs<'a>;

    fn cluster(&self) -> &Self::Cluster {
        &self.cluster
    }

    fn nodes(&self) -> &Self::Nodes {
        &self.cluster
    }

    fn config_store(&self) -> &Self::ConfigStore {
        &self.config_store
    }

    fn sources(&self) -> &Self::Sources {
        &self.sources
    }

    fn snapshots(&self) -> &Self::Snapshots {
        &self.snapshots
    }

    fn other_configs(&self) -> &Self::OtherConfigs {
        &self.other_configs
    }
}
