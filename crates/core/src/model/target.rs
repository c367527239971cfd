//! Which cluster a config's objects are in.

use super::{config::Config, key::ObjectKey};
use crate::api::HOME_CLUSTER;

/// Begins the id of a cluster whose kube-system namespace may not be read, and which is known only by its address.
pub const SERVER_ID_PREFIX: &str = "server-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TargetCluster<'a> {
    /// The cluster that holds the config, also if a Secret leads there.
    Home,
    /// Another cluster, by its id, which is a DNS label.
    Other(&'a str),
    /// The config names a Secret, and no pass has reached its cluster yet. Nothing is written until one has.
    Unidentified,
}

impl TargetCluster<'_> {
    /// Returns whether the two are known to be different clusters. One cluster can have several addresses.
    pub fn is_apart_from(self, other: TargetCluster<'_>) -> bool {
        let is_certain = |target: TargetCluster<'_>| match target {
            TargetCluster::Home => true,
            TargetCluster::Other(id) => !id.starts_with(SERVER_ID_PREFIX),
            TargetCluster::Unidentified => false,
        };
        self != other && is_certain(self) && is_certain(other)
    }
}

impl Config {
    /// Returns the Secret with the kubeconfig, if the spec names one.
    pub fn cluster_secret(&self) -> Option<ObjectKey> {
        let cluster = self.spec.as_ref().ok()?.cluster.as_ref()?;
        Some(ObjectKey::new("v1", "Secret", &self.id().namespace, &cluster.secret_ref.name))
    }

    /// Returns whether an object of that cluster could move to this config, or to a config that it is about to create.
    pub fn may_take_from(&self, cluster: TargetCluster) -> bool {
        let mut entries = self.status.iter().flat_map(|status| &status.resources);
        let mut has_children = || self.id().is_set() || entries.any(|entry| ObjectKey::of_entry(entry).of.is_config());
        self.target() == cluster
            || (self.target() == TargetCluster::Home && has_children())
            || self.is_being_identified()
    }

    /// Returns whether the first attempt to reach the config's cluster has yet to end. That takes seconds at most.
    pub fn is_being_identified(&self) -> bool {
        let is_unreported = self.status.as_ref().is_some_and(|status| status.observed_generation < self.generation);
        is_unreported && self.target() == TargetCluster::Unidentified
    }

    /// Returns the cluster that the objects go to, as the stored status has it.
    pub fn target(&self) -> TargetCluster<'_> {
        match self.status.as_ref().and_then(|status| status.cluster.as_deref()) {
            Some(HOME_CLUSTER) => TargetCluster::Home,
            Some(id) => TargetCluster::Other(id),
            None if self.spec.as_ref().is_ok_and(|spec| spec.cluster.is_some()) => TargetCluster::Unidentified,
            None => TargetCluster::Home,
        }
    }
}
