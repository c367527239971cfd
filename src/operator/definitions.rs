//! Tells the catalog and the configs concerned when kinds change: a CRD comes, changes or goes, or the control plane is
//! upgraded. The operator copes without the right to watch CRDs.

use std::sync::Arc;

use super::{crd_watch::CrdWatch, queue::Lane, shared::Shared};
use crate::cluster::follow_upgrades;

/// Reads all kinds again, and queues every config, whenever the control plane is upgraded. It never returns.
pub async fn follow_control_plane(shared: Arc<Shared>) {
    let on_upgrade = || {
        shared.cluster.catalog.forget_all();
        for config in shared.configs.all() {
            shared.queue.push(config.id(), Lane::Bulk);
        }
    };
    follow_upgrades(&shared.cluster.client, on_upgrade).await;
}

/// Reads a group's kinds again, and wakes the configs that use them, whenever one of its CRDs changes. It never returns.
pub async fn follow_crds(shared: Arc<Shared>) {
    let (cluster, registry) = (shared.cluster.clone(), shared.registry.clone());
    CrdWatch { cluster, secret: None, registry, watch_timeout: shared.settings.watch_period }.run().await;
}
