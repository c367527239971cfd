//! Acts on the choice in a config whose changes may have to wait: stores the [approved content](super::approved), and
//! says when a wait is to be looked at again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    backoff::SlowRetry,
    context::Pass,
    memory::{LastContent, Memory},
    ports::Ports,
    snapshots,
};
use crate::{
    api::{FetchedCopy, PendingReason, Rules},
    model::{Error, SnapshotError, earlier},
    plan::revision::{Choice, History, access::is_outdated, is_pending, whole_change_digest},
    source::{Content, SnapshotLocation, SnapshotSlot},
};

/// The wait for a window is measured again this often, since the machine's clock may be set meanwhile.
const WINDOW_RECHECK: Duration = Duration::from_secs(3600);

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
