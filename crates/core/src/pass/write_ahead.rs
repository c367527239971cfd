//! What is stored in the config before any object is written, so that no crash can orphan an object, repeat a hook or
//! bring back earlier content.

use std::sync::Arc;

use super::{
    context::Pass,
    memory::Memory,
    ports::{ConfigStore, Ports},
    report,
    resolve::ResolvedConfig,
};
use crate::{
    api::Fetched,
    model::Error,
    plan::{
        inventory::{Preparation, prepare},
        revision::{Choice, History},
    },
    status::budget,
};

/// Adds the finalizer if the config is to write anything, and returns what else must be stored first.
pub(super) async fn add_finalizer<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    choice: &Choice,
) -> Result<Preparation, Error> {
    let Pass { ports, options, config, previous } = pass;
    let due_hooks = choice.due_hooks(options);
    let preparation = prepare(options, resolved.desired, config, previous, &resolved.objects.listed, due_hooks);
    match &preparation {
        Preparation::Nothing => {}
        Preparation::Finalizer(first_inventory) => ports.config_store().add_finalizer(first_inventory).await?,
        Preparation::FinalizerAndStatus(_) => ports.config_store().add_finalizer(&[]).await?,
    }
    Ok(preparation)
}

/// Stores a status with the new objects, the due hooks and the last good content, if it lacks any of them.
pub(super) async fn write_status<P: Ports>(
    pass: Pass<'_, P>,
    preparation: Preparation,
    history: &History,
    memory: &mut Memory<P::Watch>,
) -> Result<(), Error> {
    // After a crash, a status that still named the snapshot of earlier content would have that enforced again.
    let stored = snapshot_version(pass.config.status.as_ref().and_then(|status| status.fetched.as_deref()));
    let names_earlier_content = stored.is_some() && stored != snapshot_version(memory.sources.fetched());
    let added = match preparation {
        Preparation::FinalizerAndStatus(added) => added,
        Preparation::Finalizer(first_inventory) if names_earlier_content => first_inventory,
        Preparation::Finalizer(_) | Preparation::Nothing => return Ok(()),
    };
    let mut status = report::builder(pass, pass.previous, history).write_ahead(added);
    history.write_to(&mut status);
    status.fetched = memory.sources.fetched().cloned().map(Box::new);
    budget::truncate_to_fit(&mut status, pass.config.bytes);
    let status = memory.status.insert(Arc::new(status));
    pass.ports.config_store().write_status(status).await
}

fn snapshot_version(fetched: Option<&Fetched>) -> Option<&str> {
    Some(&fetched?.copy.as_ref()?.version)
}
