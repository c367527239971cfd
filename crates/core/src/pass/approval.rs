//! The approved content of a config whose changes may have to wait: the content that was last let through.
//!
//! It has a snapshot of its own, which is stored before any of it is applied. A revision's snapshot would not do, since
//! only a revision that became Ready has one, and only within `revisionHistoryLimit`.

mod trial;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use self::trial::KnownEffects;
pub(super) use self::trial::try_change;
use super::{
    access::{self, NamedSnapshot},
    backoff::SlowRetry,
    context::Pass,
    load::run_sized,
    memory::Memory,
    ports::Ports,
    revision::restore_revision,
    snapshots,
};
use crate::{
    api::{Approved, FetchedCopy, PendingReason, Rules, Spec},
    model::{Error, SnapshotError, SpecVersion, Stall, earlier, hash::digest},
    plan::{
        revision::{
            Choice, History,
            access::{StoredContent, is_outdated},
            is_pending, whole_change_digest,
        },
        windows,
    },
    source::{Content, Snapshot, SnapshotLocation, SnapshotSlot},
};

/// The wait for a window is measured again this often, since the machine's clock may be set meanwhile.
const WINDOW_RECHECK: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct ApprovalMemory {
    /// What the newest revision was last enforced as. Every config has this, since the edit that turns `approval` on may
    /// change the content too.
    last: Option<LastContent>,
    review: Option<Box<ReviewMemory>>,
}

struct LastContent {
    revision: u32,
    content: Arc<Content>,
    spec: Arc<Spec>,
}

#[derive(Default)]
struct ReviewMemory {
    approved: Option<HeldContent>,
    /// The id of the change that waits, and its whole digest.
    pending: Option<(String, String)>,
    effects: Option<KnownEffects>,
    save_retry: SlowRetry,
}

struct HeldContent {
    version: String,
    content: Arc<Content>,
    /// It is set once the content has been made ready to be enforced beside this spec.
    restored_for: Option<SpecVersion>,
}

/// What was last let through, as far as that is known.
#[derive(Default)]
pub(super) struct Recalled {
    pub approved: Option<Approved>,
    pub content: Option<Arc<Content>>,
    pub pending_digest: Option<String>,
}

impl ApprovalMemory {
    fn review(&mut self) -> &mut ReviewMemory {
        self.review.get_or_insert_default()
    }

    fn hold(&mut self, version: &str, content: Arc<Content>) {
        self.review().approved = Some(HeldContent { version: version.to_owned(), content, restored_for: None });
    }

    fn held(&self, approved: &Approved) -> Option<&HeldContent> {
        self.review.as_ref()?.approved.as_ref().filter(|held| held.version == approved.version)
    }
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
    let (content, rules) = match (memory.last.as_ref().filter(|last| last.revision == newest.revision), &newest.kept) {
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

/// Remembers what the choice has made of the `loaded` content, and stores the approved content unless it has a snapshot.
/// Returns when the next pass is due on that account. Fails with an error that may pass, and then nothing may be applied.
pub(super) async fn keep<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Arc<Content>,
    choice: &mut Choice,
    memory: &mut Memory<P::Watch>,
) -> Result<Option<Instant>, Error> {
    let (Ok(spec), true) = (&pass.config.spec, pass.options.writes() && !pass.options.is_preview) else {
        return Ok(None);
    };
    let history = &mut choice.history;
    let own = &mut memory.revisions.approval;
    if !spec.holds_changes() {
        own.review = None;
    }
    if let Some(pending) = &history.pending {
        let review = own.review();
        // A change that is shown only until the sources are rendered is not the loaded content.
        if is_pending(pending, &loaded.desired, spec) {
            let digest = whole_change_digest(&loaded.desired.identity, &Rules::of(spec));
            review.pending = Some((pending.id.clone(), digest));
        }
    }
    let content = match &history.approved {
        Some(approved) if choice.is_waiting => own.held(approved).map(|held| held.content.clone()),
        Some(_) => Some(loaded.clone()),
        None => None,
    };
    let mut due_at = window_opens_at(pass, history);
    if let Some(content) = &content {
        due_at = earlier(due_at, Box::pin(store(pass, content, choice.is_waiting, history, memory)).await?);
    }
    if !choice.is_waiting {
        let own = &mut memory.revisions.approval;
        let last = |revision| LastContent { revision, content: loaded.clone(), spec: spec.clone() };
        own.last = history.newest().map(|newest| last(newest.revision));
        if let Some(approved) = &history.approved {
            own.hold(&approved.version, loaded.clone());
            (own.review().pending, own.review().effects) = (None, None);
            // The revision that a rollback enforces was restored under the earlier rules.
            let has_other_rules = pass.previous.approved.as_ref().is_some_and(|before| before.rules != approved.rules);
            due_at = earlier(due_at, (has_other_rules && history.rollback.is_some()).then(|| pass.ports.now()));
        }
    }
    let recheck_at = memory.revisions.approval.review.as_ref().and_then(|review| review.effects.as_ref()?.recheck_at());
    Ok(earlier(due_at, recheck_at.filter(|at| *at > pass.ports.now())))
}

/// Invalid windows would never open, so the config is Stalled for them instead.
pub(super) fn is_change_waiting<P>(pass: Pass<'_, P>, choice: &Choice) -> bool {
    choice.is_waiting
        && choice.history.pending.is_some()
        && windows::validation_error(&pass.options.spec.windows).is_none()
}

fn window_opens_at<P: Ports>(pass: Pass<'_, P>, history: &History) -> Option<Instant> {
    let pending = history.pending.as_ref().filter(|pending| pending.reason == PendingReason::OutsideWindow)?;
    let until = pending.until.as_deref().and_then(|until| until.parse::<Timestamp>().ok());
    let left = until.map_or(WINDOW_RECHECK, |until| {
        // A time that has passed is from an earlier pass, while the sources are being rendered.
        let left = Duration::try_from(until.duration_since(pass.options.now)).unwrap_or(WINDOW_RECHECK);
        left.saturating_sub(pass.ports.timestamp().duration_since(pass.options.now).unsigned_abs())
    });
    Some(pass.ports.now() + left.min(WINDOW_RECHECK))
}

/// Content that the server refuses to store is applied all the same, and is then guarded only until a restart.
async fn store<P: Ports>(
    pass: Pass<'_, P>,
    content: &Content,
    is_waiting: bool,
    history: &mut History,
    memory: &mut Memory<P::Watch>,
) -> Result<Option<Instant>, Error> {
    let Pass { ports, options, config, previous } = pass;
    let Some(approved) = &mut history.approved else { return Ok(None) };
    let is_new = !is_waiting && previous.approved.as_ref().is_none_or(|before| before.version != approved.version);
    let retry = &mut memory.revisions.approval.review().save_retry;
    if let Some(at) = retry.waits_until(ports.now())
        && !options.forced
        && !is_new
    {
        return Ok(Some(at));
    }
    if let Some(copy) = approved.copy.as_ref().filter(|copy| !is_outdated(&copy.kept, &content.desired)) {
        let location = SnapshotLocation::new(SnapshotSlot::Approved(copy.slot), &copy.kept);
        match snapshots::is_gone(pass, location, &mut memory.snapshots).await {
            Ok(true) => approved.copy = None,
            Ok(false) => return Ok(None),
            Err(_) => return Ok(Some(retry.fail(ports.now()))),
        }
    }
    let stored = config.status.as_ref().and_then(|status| status.approved.as_ref()?.copy.as_ref());
    let slot = u32::from(stored.is_some_and(|copy| copy.slot == 0));
    match snapshots::save(pass, SnapshotSlot::Approved(slot), &content.desired, &mut memory.snapshots).await {
        Ok(kept) => {
            approved.copy = Some(FetchedCopy { version: approved.version.clone(), slot, kept });
            *retry = SlowRetry::default();
            Ok(None)
        }
        Err(SnapshotError::Request(error)) if error.stall().is_none() && is_new => {
            Err(error.context("cannot store the approved content"))
        }
        Err(error) => {
            if matches!(error, SnapshotError::NoRoom(_)) {
                history.give_up_oldest_snapshot(content.desired.needs_secret_snapshot(), 1);
            }
            Ok(Some(retry.fail(ports.now())))
        }
    }
}
