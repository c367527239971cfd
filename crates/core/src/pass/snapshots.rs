//! Keeps the snapshots in the cluster in line with the status: stores those whose content is at hand, stores them again
//! if they have gone, and deletes those that the status no longer names.

use std::time::Instant;

use super::{
    access::{NamedSnapshot, load_snapshot},
    backoff::{SlowRetry, UNWATCHED_POLL},
    context::Pass,
    memory::{Memory, SnapshotMemory},
    ports::{Ports, Runner, SnapshotStore},
    revision::EnforcedRevision,
};
use crate::{
    api::{FetchedCopy, RevisionOutcome, SnapshotRef, Status},
    model::{Error, SnapshotError},
    plan::{
        Desired, quota,
        revision::{
            History,
            access::{is_outdated, may_have_used_credential},
        },
    },
    source::{SnapshotLocation, SnapshotSlot},
    status::budget::truncate_message,
};

const REFUSALS_BEFORE_GIVING_UP: u8 = 3;

impl<W> SnapshotMemory<W> {
    pub fn note_all_in(&mut self, status: &Status) {
        for location in SnapshotLocation::all_in(status) {
            self.note(location);
        }
    }

    fn note(&mut self, location: SnapshotLocation) {
        match self.known.iter_mut().find(|known| known.overlaps(&location)) {
            Some(known) => known.parts = known.parts.max(location.parts),
            None => self.known.push(location),
        }
    }

    /// Takes the watch for the slot out. There is at most one for each type of slot.
    fn take_watch(&mut self, store: &impl SnapshotStore<Watch = W>, slot: SnapshotSlot) -> W {
        let position = self.watches.iter().position(|(known, _)| *known == slot);
        position.map_or_else(|| store.new_watch(), |position| self.watches.swap_remove(position).1)
    }

    fn put_watch(&mut self, slot: SnapshotSlot, watch: W) {
        self.watches.retain(|(known, _)| std::mem::discriminant(known) != std::mem::discriminant(&slot));
        self.watches.reserve_exact(1);
        self.watches.push((slot, watch));
    }
}

pub(super) async fn is_gone<P: Ports>(
    pass: Pass<'_, P>,
    location: SnapshotLocation,
    memory: &mut SnapshotMemory<P::Watch>,
) -> Result<bool, Error> {
    let store = pass.ports.snapshots();
    let mut watch = memory.take_watch(store, location.slot);
    let is_gone = store.is_gone(&mut watch, location, pass.read_from()).await;
    memory.put_watch(location.slot, watch);
    is_gone
}

pub(super) async fn save<P: Ports>(
    pass: Pass<'_, P>,
    slot: SnapshotSlot,
    desired: &Desired,
    memory: &mut SnapshotMemory<P::Watch>,
) -> Result<SnapshotRef, SnapshotError> {
    let store = pass.ports.snapshots();
    let mut watch = store.new_watch();
    // Boxed, since few passes save anything.
    let stored = Box::pin(store.save(&mut watch, slot, desired)).await?;
    let provenance = &desired.provenance;
    let hooks = desired.identity.other_hooks_version.clone();
    let (account, reads) = (provenance.account.clone(), provenance.reads_digest());
    let reference = SnapshotRef { account, reads, hooks, whole: true, ..stored };
    memory.put_watch(slot, watch);
    memory.note(SnapshotLocation::new(slot, &reference));
    Ok(reference)
}

/// Stores the last good content unless it has a snapshot. Returns when to try again, if that is refused: the content is
/// then applied without one. Fails if an error that may pass leaves a snapshot of earlier content in place, or
/// none of secret content, and then nothing may be applied.
pub(super) async fn keep_last_good<P: Ports>(
    pass: Pass<'_, P>,
    history: &mut History,
    memory: &mut Memory<P::Watch>,
) -> Result<Option<Instant>, Error> {
    let Pass { ports, options, config, .. } = pass;
    if !options.writes() {
        return Ok(None);
    }
    let Some(remote) = &mut memory.sources.remote else { return Ok(None) };
    let last_good = &mut remote.last_good;
    let (Some(content), Some(version)) = (last_good.content().cloned(), last_good.version().map(str::to_owned)) else {
        return Ok(None);
    };
    let current = last_good.snapshot().filter(|copy| copy.version == version);
    let is_first_save = current.is_none();
    if let Some(at) = remote.save_retry.waits_until(ports.now())
        && !options.forced
    {
        return Ok(Some(at));
    }
    if let Some(copy) = current
        && !is_outdated(&copy.kept, &content.desired)
        && !last_good.has_unsaved_state()
    {
        let location = SnapshotLocation::new(SnapshotSlot::Fetched(copy.slot), &copy.kept);
        match is_gone(pass, location, &mut memory.snapshots).await {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(_) => return Ok(Some(remote.save_retry.fail(ports.now()))),
        }
    }

    let stored = config.status.as_ref().and_then(|status| status.fetched.as_ref()?.copy.as_ref());
    let slot = u32::from(stored.is_some_and(|copy| copy.slot == 0));
    let has_earlier_snapshot = is_first_save && last_good.snapshot().is_some();
    // The status has no digest of secret content. After a restart without its snapshot, that would pass for a new revision.
    let is_needed = has_earlier_snapshot || (is_first_save && content.desired.identity.has_secret_parts());
    match save(pass, SnapshotSlot::Fetched(slot), &content.desired, &mut memory.snapshots).await {
        Ok(kept) => {
            last_good.set_snapshot(Some(FetchedCopy { version, slot, kept }));
            remote.save_retry = SlowRetry::default();
            Ok(None)
        }
        Err(SnapshotError::Request(error)) if error.stall().is_none() && is_needed => {
            Err(error.context("resourcesFrom: cannot store the fetched content"))
        }
        Err(error) => {
            // Deleting the earlier snapshot, which is of no use now, makes room too.
            if matches!(error, SnapshotError::NoRoom(_)) && !has_earlier_snapshot {
                history.give_up_oldest_snapshot(content.desired.needs_secret_snapshot(), 1);
            }
            last_good.set_snapshot(None);
            Ok(Some(remote.save_retry.fail(ports.now())))
        }
    }
}

/// Stores the enforced revision if it has been Ready and lacks a snapshot. Returns when to try again.
pub(super) async fn keep_revision<P: Ports>(
    pass: Pass<'_, P>,
    enforced: &EnforcedRevision,
    history: &mut History,
    memory: &mut Memory<P::Watch>,
) -> Option<Instant> {
    let Pass { ports, options, .. } = pass;
    let number = history.enforced()?;
    if options.spec.history_limit() == 0 || !enforced.is_revision(number, history) {
        return None;
    }
    let desired = &enforced.content.desired;
    if let Some(reference) = &mut history.get_mut(number)?.kept {
        // The first releases stored no extras, so such a snapshot lacks nothing if the revision has none.
        reference.whole |= desired.extras.is_empty();
    }
    let revision = history.get(number).filter(|revision| revision.outcome == RevisionOutcome::Ready)?;
    let retry = &mut memory.revisions.save_retry;
    if let Some(at) = retry.waits_until(ports.now())
        && !options.forced
    {
        return Some(at);
    }
    let slot = SnapshotSlot::Revision(number);
    if let Some(reference) = &revision.kept
        && !is_outdated(reference, desired)
        && (reference.hooks == desired.identity.other_hooks_version || history.rollback.is_some())
    {
        match is_gone(pass, SnapshotLocation::new(slot, reference), &mut memory.snapshots).await {
            Ok(true) => {}
            Ok(false) => return None,
            Err(_) => return Some(retry.fail(ports.now())),
        }
    }

    match save(pass, slot, desired, &mut memory.snapshots).await {
        Ok(reference) => {
            let revision = history.get_mut(number)?;
            revision.kept = Some(reference);
            revision.message.clear();
            *retry = SlowRetry::default();
            memory.revisions.backoff.reset();
            None
        }
        Err(SnapshotError::Request(error)) if error.stall().is_none() => {
            Some(memory.revisions.backoff.fail(ports.now(), UNWATCHED_POLL))
        }
        Err(error) => {
            if matches!(error, SnapshotError::NoRoom(_)) {
                history.give_up_oldest_snapshot(desired.needs_secret_snapshot(), 0);
            }
            // A rollback goes on with the manifests that are in memory, which takes the reference.
            if history.rollback.is_none() {
                history.mark_snapshot_lost(
                    number,
                    truncate_message(&format!("the revision has no snapshot: {}", Error::from(error).message)),
                );
            }
            Some(retry.fail(ports.now()))
        }
    }
}

/// Gives up snapshots whose room under a quota the application needs. `enforced` is the content that has been applied.
pub(super) fn give_way<P: Ports>(
    pass: Pass<'_, P>,
    enforced: Option<&Desired>,
    status: &Status,
    history: &mut History,
    memory: &mut SnapshotMemory<P::Watch>,
) {
    let Some(quotas) = pass.ports.snapshots().secret_quotas() else { return };
    let wanted = match enforced {
        Some(desired) if pass.options.spec.cluster.is_none() => {
            quota::secrets_to_create(desired, &status.resources, &pass.config.id().namespace)
        }
        _ => 0,
    };
    if quotas.version != memory.gave_way_at && quota::give_way(history, &quotas.rooms, wanted) {
        memory.gave_way_at = quotas.version;
    }
}

/// Replaces by a Secret each snapshot of a revision that an earlier release stored where `view` can read it, although it
/// may have been fetched with a credential. Returns when to try again.
pub(super) async fn protect_revisions<P: Ports>(
    pass: Pass<'_, P>,
    history: &mut History,
    memory: &mut Memory<P::Watch>,
) -> Option<Instant> {
    let Pass { ports, options, config, previous } = pass;
    if let Some(at) = memory.revisions.protect_retry.waits_until(ports.now()) {
        return Some(at);
    }
    let rolled_back_to = history.rollback.as_ref().map(|rollback| rollback.to);
    for revision in &mut history.revisions {
        let Some(reference) = &revision.kept else { continue };
        let sources = &revision.sources;
        if reference.secret || reference.reads.is_some() || !may_have_used_credential(sources, options.spec, previous) {
            continue;
        }
        let slot = SnapshotSlot::Revision(revision.revision);
        let replace = async {
            let named = NamedSnapshot { slot, reference, sources };
            let snapshot = load_snapshot(ports, named, options.spec, previous).await?;
            let desired = snapshot.restore_whole(
                options.spec.clone(),
                &config.id().namespace,
                &reference.digest,
                config.generation,
            );
            save(pass, slot, &desired, &mut memory.snapshots).await
        };
        let result = Box::pin(replace).await;
        match result {
            Ok(replacement) => revision.kept = Some(replacement),
            Err(SnapshotError::Lost(why) | SnapshotError::NoRoom(why)) if Some(revision.revision) != rolled_back_to => {
                revision.kept = None;
                revision.message = truncate_message(&why);
            }
            Err(_) => return Some(memory.revisions.protect_retry.fail(ports.now())),
        }
    }
    None
}

/// Deletes the snapshots that the status, which has just been stored, no longer names. Returns when to try again.
pub(super) async fn delete_unnamed<P: Ports>(
    pass: Pass<'_, P>,
    status: &Status,
    memory: &mut Memory<P::Watch>,
) -> Option<Instant> {
    if !pass.options.writes() {
        return None;
    }
    let named = SnapshotLocation::all_in(status);
    let is_unnamed = |known: &mut SnapshotLocation| !named.iter().any(|location| location.overlaps(known));
    let unnamed: Vec<_> = memory.snapshots.known.extract_if(.., is_unnamed).collect();
    memory.snapshots.watches.retain(|(slot, _)| named.iter().any(|location| location.slot == *slot));
    let mut retry_at = None;
    for location in unnamed {
        // One that may not be deleted goes with the config, which owns it.
        if let Err(error) = pass.ports.snapshots().delete(location).await {
            tracing::debug!(error = error.message, "cannot delete a snapshot");
            if error.stall().is_none() {
                memory.snapshots.known.push(location);
                retry_at = Some(pass.ports.now() + UNWATCHED_POLL);
            }
        }
    }
    retry_at
}

/// Deletes the snapshots of a config that is being deleted. Fails if that is worth another try.
pub(super) async fn delete_all<P: Ports>(pass: Pass<'_, P>, memory: &mut Memory<P::Watch>) -> Result<(), Error> {
    if pass.ports.runner() == Runner::ReadOnlyOperator || !pass.config.has_finalizer() {
        return Ok(());
    }
    let store = pass.ports.snapshots();
    memory.snapshots.watches.clear();
    let mut result = Ok(());
    for location in memory.snapshots.known.clone() {
        result = result.and(store.delete(location).await);
    }
    // The garbage collector deletes whatever is missed here, unless the delete has told it to leave everything.
    if !pass.config.orphans() {
        return Ok(());
    }
    match result.and(store.delete_all().await) {
        // An operator that lacks the right for good must not hold the config for ever.
        Err(error) if error.stall().is_some() && memory.snapshots.refusals >= REFUSALS_BEFORE_GIVING_UP => {
            tracing::warn!(error = error.message, "cannot delete the config's snapshots, so any that it has stay");
            Ok(())
        }
        Err(error) => {
            memory.snapshots.refusals += u8::from(error.stall().is_some());
            Err(error.context("cannot delete the config's snapshots"))
        }
        Ok(()) => Ok(()),
    }
}
