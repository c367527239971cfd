//! The approved content of a config whose changes may have to wait: the content that was last let through.
//!
//! It has a snapshot of its own, which is stored before any of it is applied. A revision's snapshot would not do, since
//! only a revision that became Ready has one, and only within `revisionHistoryLimit`.

mod trial;

use std::sync::Arc;

pub(super) use self::trial::try_change;
use super::{
    access::{self, NamedSnapshot},
    context::Pass,
    load::run_sized,
    memory::{ApprovalMemory, HeldContent},
    ports::Ports,
    restore::restore_revision,
};
use crate::{
    api::{Approved, Rules},
    model::{Error, SnapshotError, Stall, hash::digest},
    plan::revision::access::StoredContent,
    source::{Content, Snapshot, SnapshotSlot},
};

/// What was last let through, as far as that is known.
#[derive(Default)]
pub(super) struct Recalled {
    pub approved: Option<Approved>,
    pub content: Option<Arc<Content>>,
    pub pending_digest: Option<String>,
}

fn is_reviewed<P>(pass: Pass<'_, P>) -> bool {
    pass.options.spec.holds_changes() && pass.options.writes() && !pass.options.is_preview
}

/// Fails only with an error that may pass.
pub(super) async fn recall<P: Ports>(pass: Pass<'_, P>, memory: &mut ApprovalMemory) -> Result<Recalled, Error> {
    if !is_reviewed(pass) {
        return Ok(Recalled::default());
    }
    // Boxed, so that these do not add to the size of every other config's pass.
    let mut approved = match pass.previous.approved.as_deref() {
        Some(approved) => Some(approved.clone()),
        None => Box::pin(what_ran(pass, memory)).await?,
    };
    let mut content = None;
    if let Some(approved) = &mut approved {
        match Box::pin(load(pass, approved, memory)).await {
            Ok(found) => content = Some(found),
            Err(SnapshotError::Request(error)) if error.stall().is_none() => {
                return Err(error.context("cannot read the approved content"));
            }
            Err(SnapshotError::Request(_)) => {}
            Err(_) => approved.copy = None,
        }
    }
    let shown = pass.previous.pending.as_ref().map(|pending| &pending.id);
    let known = memory.review().pending.as_ref().filter(|(id, _)| Some(id) == shown);
    Ok(Recalled { approved, content, pending_digest: known.map(|(_, digest)| digest.clone()) })
}

/// Takes the newest revision for approved, in a config that has only now come to hold changes.
async fn what_ran<P: Ports>(pass: Pass<'_, P>, memory: &mut ApprovalMemory) -> Result<Option<Approved>, Error> {
    let Some(newest) = pass.previous.history.first() else { return Ok(None) };
    // A snapshot that is not whole would take the spec's extras for approved.
    let kept = newest.kept.as_ref().filter(|kept| kept.whole);
    let (content, rules) = match (memory.last.as_ref().filter(|last| last.revision == newest.revision), kept) {
        (Some(last), _) => (last.content.clone(), Rules::of(&last.spec)),
        (None, None) => return Ok(None),
        (None, Some(kept)) => {
            match restore_revision(pass, newest.revision, kept, &pass.previous.observed_sources).await {
                Ok(restored) => (restored.content, Rules::of(pass.options.spec)),
                Err(SnapshotError::Request(error)) if error.stall().is_none() => return Err(error),
                Err(_) => return Ok(None),
            }
        }
    };
    let version = digest(&[&pass.config.owner.uid, &newest.time, &newest.content, &pass.options.now.to_string()]);
    memory.hold(&version, content);
    Ok(Some(Approved { version, by: None, rules, copy: None }))
}

/// Returns the approved content from memory, or else from its snapshot.
async fn load<P: Ports>(
    pass: Pass<'_, P>,
    approved: &Approved,
    memory: &mut ApprovalMemory,
) -> Result<Arc<Content>, SnapshotError> {
    if let Some(held) = memory.held(approved) {
        return Ok(held.content.clone());
    }
    let copy = approved.copy.as_ref().ok_or_else(|| SnapshotError::Lost("it has no copy".to_owned()))?;
    let named = NamedSnapshot { slot: SnapshotSlot::Approved(copy.slot), reference: &copy.kept, sources: &[] };
    let snapshot = access::load_snapshot(pass.ports, named, pass.options.spec, pass.previous).await?;
    let content = restore(pass, &snapshot, approved);
    memory.hold(&approved.version, content.clone());
    Ok(content)
}

fn restore<P: Ports>(pass: Pass<'_, P>, snapshot: &Snapshot, approved: &Approved) -> Arc<Content> {
    let Pass { ports, options, config, .. } = pass;
    let spec = approved.rules.over(options.spec);
    let desired = run_sized(ports, snapshot.bytes(), || {
        snapshot.restore_whole(spec, &config.id().namespace, &approved.version, config.generation)
    });
    Arc::new(Content { desired, observed: Vec::new() })
}

/// Returns the approved content under the approved rules, if it can be had and the config's identity may have it.
pub(super) async fn to_enforce<P: Ports>(
    pass: Pass<'_, P>,
    approved: Option<&Approved>,
    memory: &mut ApprovalMemory,
) -> Result<Arc<Content>, Error> {
    let Pass { ports, options, config, previous } = pass;
    let approved = approved.ok_or_else(|| Error::new(Stall::InvalidSource, "it has no copy"))?;
    let content = load(pass, approved, memory).await?;
    let restored_for = Some(config.spec_version());
    if memory.held(approved).is_some_and(|held| held.restored_for == restored_for) {
        return Ok(content);
    }
    let sources = previous.history.first().map_or(&[][..], |newest| &newest.sources);
    let stored = StoredContent { desired: &content.desired, sources, readable_sources: &previous.observed_sources };
    access::require_reads(ports, config, options.spec, stored).await?;
    let content = restore(pass, &Snapshot::of(&content.desired), approved);
    let held = HeldContent { version: approved.version.clone(), content: content.clone(), restored_for };
    memory.review().approved = Some(held);
    Ok(content)
}
