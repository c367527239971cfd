//! What is stored in the config before any object is written, so that no crash can orphan an object, repeat a hook or
//! bring back earlier content.

use std::{collections::HashSet, sync::Arc};

use super::{
    context::Pass,
    memory::Memory,
    ports::{ConfigStore, Ports},
    report,
    resolve::ResolvedConfig,
};
use crate::{
    api::{Fetched, Status, SyncState},
    model::{Error, ObjectKey},
    plan::{
        inventory::{Preparation, ResolvedObject, prepare},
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

/// Stores a status with the new objects, the due hooks, the last good and the approved content, if it lacks any of them.
pub(super) async fn write_status<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    preparation: Preparation,
    choice: &Choice,
    memory: &mut Memory<P::Watch>,
) -> Result<(), Error> {
    let history = &choice.history;
    // After a crash, a status that still named the snapshot of earlier content would have that enforced again.
    let stored = snapshot_version(pass.config.status.as_ref().and_then(|status| status.fetched.as_deref()));
    let names_earlier_content = !choice.is_waiting
        && ((stored.is_some() && stored != snapshot_version(memory.sources.fetched()))
            || is_approval_unstored(pass.config.status.as_deref(), history));
    let added = match preparation {
        Preparation::FinalizerAndStatus(added) => added,
        Preparation::Finalizer(first_inventory) if names_earlier_content => first_inventory,
        Preparation::Finalizer(_) | Preparation::Nothing => return Ok(()),
    };
    let previous = with_edits_pending(pass.previous, resolved);
    let mut status = report::builder(pass, &previous, history).write_ahead(added);
    history.write_to(&mut status);
    if choice.is_waiting {
        // A new id is shown only together with the conditions that go with it.
        status.pending.clone_from(&previous.pending);
        status.conditions.clone_from(&previous.conditions);
    }
    status.fetched = memory.sources.fetched().cloned().map(Box::new);
    if let Some(content) = memory.sources.remote.as_ref().and_then(|remote| remote.last_good.content()) {
        status.observed_sources.clone_from(&content.observed);
    }
    budget::truncate_to_fit(&mut status, pass.config.bytes);
    let status = memory.status.insert(Arc::new(status));
    pass.ports.config_store().write_status(status).await
}

/// The stored status names the new revision, so it must not call an object in sync whose new manifest is yet to be applied.
fn with_edits_pending(previous: &Status, resolved: &ResolvedConfig<'_>) -> Status {
    let is_edited = |object: &&ResolvedObject| {
        let applied = object.previous.and_then(|entry| entry.applied.as_deref());
        object.desired.hook.is_none()
            && applied.is_some_and(|digest| !resolved.desired.matches_applied_digest(object.desired, digest))
    };
    let edited: HashSet<_> = resolved.objects.listed.iter().filter(is_edited).map(|object| &object.key).collect();
    let mut status = previous.clone();
    for entry in &mut status.resources {
        if entry.sync == SyncState::InSync && edited.contains(&ObjectKey::of_entry(entry)) {
            entry.sync = SyncState::Pending;
        }
    }
    status
}

/// Whether a change has been let through that the stored status would still have wait, as when its window has closed.
fn is_approval_unstored(stored: Option<&Status>, history: &History) -> bool {
    let (Some(stored), Some(approved)) = (stored, &history.approved) else { return false };
    match &stored.approved {
        Some(before) => before.version != approved.version || before.rules != approved.rules,
        None => stored.pending.is_some(),
    }
}

fn snapshot_version(fetched: Option<&Fetched>) -> Option<&str> {
    Some(&fetched?.copy.as_ref()?.version)
}
