//! Which configs this replica runs, and what it keeps for each of them from one pass to the next.

use std::{collections::HashMap, sync::atomic::Ordering, time::Instant};

use desiredconfig_core::{
    model::{Config, ConfigId},
    plan::sharing::ClusterKey,
};
use tokio::sync::watch;

use super::{queue::Lane, shared::Shared, state::ConfigState};

/// One lock covers all of this, so that no pass begins on a cluster before all its configs have published their listings.
#[derive(Default)]
pub struct Duties {
    /// The write deadline of each other cluster that this replica holds.
    clusters: HashMap<ClusterKey, watch::Receiver<Instant>>,
    /// A pass takes its config's state out, and puts it back.
    pub states: HashMap<ConfigId, Box<ConfigState>>,
}

/// Allows one pass.
pub struct Permit {
    pub state: Box<ConfigState>,
    /// The leader's configs have none here, because its deadline is the home client's.
    pub deadline: Option<watch::Receiver<Instant>>,
}

impl Duties {
    /// Returns `None` for a config that is gone or is another replica's, and drops all that was kept for it.
    pub fn begin_pass(&mut self, shared: &Shared, id: &ConfigId, config: Option<&Config>) -> Option<Permit> {
        let state = self.states.remove(id);
        let config = config?;
        let deadline = match shared.leased_cluster(config) {
            Some(cluster) => self.clusters.get(cluster).cloned().map(Some),
            None => shared.is_leading().then_some(None),
        };
        let Some(deadline) = deadline else {
            leave_to_others(shared, config);
            return None;
        };
        let state = state.filter(|state| state.uid == config.owner.uid);
        Some(Permit { state: state.unwrap_or_else(|| ConfigState::new(shared, config)), deadline })
    }

    /// Begins to run the leader's configs, with the states that were prepared for them.
    pub fn lead(&mut self, shared: &Shared, states: Vec<(ConfigId, Box<ConfigState>)>) {
        self.states.extend(states);
        let mut configs = shared.configs.all();
        configs.retain(|config| shared.leased_cluster(config).is_none());
        configs.sort_by(|one, other| one.id().cmp(other.id()));
        configs.iter().for_each(|config| queue_as_new(shared, config));
        shared.is_leading.store(true, Ordering::SeqCst);
    }

    /// Begins to run a cluster's configs, with nothing that this replica may have known of them before.
    pub fn take(&mut self, shared: &Shared, cluster: &ClusterKey, deadline: watch::Receiver<Instant>) {
        for config in shared.queue.configs_of(cluster).iter().filter_map(|id| shared.configs.get(id)) {
            // The old state must go first, since it takes its series and its listing along.
            self.states.remove(config.id());
            self.states.insert(config.id().clone(), ConfigState::restored(shared, &config));
            queue_as_new(shared, &config);
        }
        self.clusters.insert(cluster.clone(), deadline);
    }

    /// Begins no more passes on the cluster. A config that is in a pass loses its state when that has ended.
    pub fn give_up(&mut self, shared: &Shared, cluster: &ClusterKey) {
        self.clusters.remove(cluster);
        for id in shared.queue.configs_of(cluster) {
            self.states.remove(&id);
            shared.queue.push(&id, Lane::Urgent);
        }
    }
}

/// Removals wait until each config of the cluster has had its first pass here, as they do after a restart.
fn queue_as_new(shared: &Shared, config: &Config) {
    shared.registry.note_new_spec(config, Instant::now());
    if let Some(published) = shared.registry.relations.lock().get_mut(config.id()) {
        published.progress = None;
    }
    shared.queue.push(config.id(), Lane::Bulk);
}

/// No removal here waits for a config that runs elsewhere, unless the leader has yet to say which cluster that is for.
fn leave_to_others(shared: &Shared, config: &Config) {
    if !config.is_being_identified() {
        shared.registry.note_read(config.id(), config.generation);
    }
}
