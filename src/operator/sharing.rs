//! The operator as the work that the replicas share.

use std::{collections::BTreeSet, time::Instant};

use desiredconfig_core::{
    model::{Config, ConfigId},
    plan::{
        moves::{AwaitedConfig, Lag},
        sharing::{CannotTell, ClusterKey, Note},
    },
};
use tokio::sync::watch;

use super::{
    ports::{request_poll, with_progress},
    shared::Shared,
    workers::Operator,
};
use crate::{leader::sharing::Work, source::Repositories};

impl Work for Operator {
    fn clusters(&self) -> watch::Receiver<BTreeSet<ClusterKey>> {
        self.shared.queue.clusters()
    }

    fn start(&self, cluster: &ClusterKey, deadline: watch::Receiver<Instant>) {
        self.duties.lock().take(&self.shared, cluster, deadline);
        // The configs read their Secrets and snapshots at home, also on a replica that does not lead.
        let (cache, tracking) = (self.shared.cache.clone(), self.tracking.clone());
        tokio::spawn(async move {
            drop(tracking.lock().await);
            cache.start().await;
        });
    }

    fn stop(&self, cluster: &ClusterKey) {
        self.duties.lock().give_up(&self.shared, cluster);
    }

    fn exchange_notes(&self, others: &[&Note]) -> Note {
        let shared = &*self.shared;
        let awaited = shared.is_leading().then_some(|asker: &ConfigId, since| awaited_by(shared, asker, since));
        shared.questions.lock().exchange(others, awaited, Instant::now())
    }
}

/// Returns the first of the leader's configs that a removal by `asker` must wait for, and has their remotes polled.
fn awaited_by(shared: &Shared, asker: &ConfigId, dropped_at: Instant) -> Result<Option<AwaitedConfig>, CannotTell> {
    let asker = shared.configs.get(asker).filter(|_| !shared.configs.may_be_outdated()).ok_or(CannotTell)?;
    let is_at_leader = |other: &Config| shared.leased_cluster(other).is_none();
    if shared.registry.has_unread_before(dropped_at, |other| is_at_leader(other) && other.may_take_from(asker.target()))
    {
        return Err(CannotTell);
    }
    let now = Instant::now();
    let ids = shared.registry.relations.lock().related_to(&asker, &Repositories::of(&asker));
    let at_leader = with_progress(shared, &asker, ids).into_iter().filter(|other| is_at_leader(&other.config));
    let awaited: Vec<_> = at_leader.filter_map(|other| other.awaited(dropped_at, now)).collect();
    for other in &awaited {
        request_poll(shared, other.config.id(), dropped_at);
    }
    Ok(awaited.into_iter().min_by_key(|other| (other.lag != Lag::SourceFailing, other.config.id().clone())))
}
