//! The one loader: from a spec and its sources to the desired content.
//!
//! It reads the spec's [inputs](crate::model::inputs), takes the renders of its remote sources, and checks the result. For
//! a config with remote sources, content that fails at any step leaves the [last good content](LastGood) in its place.

mod answers;
mod attempt;
mod inputs;
mod loaded;
mod local;
mod remote;
mod set;

use std::sync::Arc;

pub use self::loaded::Loaded;
pub(super) use self::{inputs::run_sized, remote::note_status};
use self::{
    local::load_local,
    remote::{load_remote, restore},
};
use crate::{
    api::{Spec, Status},
    model::{Config, SnapshotError, earlier},
    pass::{
        backoff::UNWATCHED_POLL,
        context::Pass,
        memory::Memory,
        ports::{Ports, Sources, Watch},
    },
    plan::ReconcileOptions,
    source::{Content, LastGood},
};

pub async fn load<P: Ports>(
    ports: &P,
    config: &Config,
    options: &ReconcileOptions<'_>,
    previous: &Arc<Status>,
    memory: &mut Memory<P::Watch>,
) -> Loaded {
    let pass = Pass { ports, options, config, previous };
    let began_at = ports.now();
    let memory = &mut memory.sources;
    let mut loaded = if let Some(content) = &memory.preloaded {
        Loaded::local(Ok(content.clone()), content.observed.clone(), began_at)
    } else if options.spec.has_remote() {
        memory.local = None;
        // Boxed, so that it does not add to the size of every other config's pass.
        Box::pin(load_remote(pass, memory, began_at)).await
    } else {
        if memory.remote.take().is_some() {
            ports.sources().stop_rendering();
        }
        load_local(pass, memory, began_at).await
    };
    let of_generators = memory.set.iter().flat_map(|set| set.clusters.values()).map(|clusters| &clusters.watch);
    let of_conversion = memory.conversion.iter().flat_map(|conversion| conversion.watches.values().flatten());
    if memory.watches.values().chain(of_generators).chain(of_conversion).any(Watch::is_down) {
        loaded.retry_at = earlier(loaded.retry_at, Some(ports.now() + UNWATCHED_POLL));
    }
    loaded
}

/// Returns the last good content from its snapshot, without reading any source.
pub async fn load_last_good<P: Ports>(
    ports: &P,
    config: &Config,
    spec: &Spec,
    status: &Status,
) -> Result<Option<Arc<Content>>, SnapshotError> {
    let mut last_good = LastGood::of(status);
    restore(ports, config, spec, status, &mut last_good).await?;
    Ok(last_good.content().cloned())
}

/// Ends the polling of the config's remotes.
pub(super) fn stop<P: Ports>(ports: &P, memory: &mut Memory<P::Watch>) {
    memory.sources.remote = None;
    memory.sources.set = None;
    ports.sources().stop_rendering();
}
