//! The revisions in a pass: answers the questions of the [choice](crate::plan::revision::choose), and afterwards acts on
//! the newest revision's outcome.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    approved,
    backoff::{SlowRetry, UNWATCHED_POLL},
    context::Pass,
    load::Loaded,
    memory::Memory,
    ports::{ConfigStore, Ports},
    restore::{Restored, restore},
};
use crate::{
    api::{READY, RollbackState, STALLED, Status},
    model::{Error, Fetch, Findings, SnapshotError, Stall},
    plan::{
        hooks::drop_void_events,
        revision::{
            self as plan, Choice, ChoiceInput, Enforced, History, Next, PinReason, Review, SnapshotAnswers,
            SnapshotFacts, Step, UNTIL_RESUMED, Unreadable, effects::Novelty,
        },
    },
    source::Content,
    status::budget::truncate_message,
};

const RIGHTS_RECHECK: Duration = Duration::from_secs(60);

pub(super) struct ChosenRevision {
    pub choice: Choice,
    /// While a change waits there may be nothing to enforce. The error then says why, unless there is no revision yet.
    pub enforced: Result<EnforcedRevision, Option<Error>>,
}

pub(super) struct EnforcedRevision {
    pub which: Enforced,
    /// Whether the pass shows how the newest revision fares. What is wrong with a source is no fault of that.
    pub is_judged: bool,
    pub content: Arc<Content>,
}

impl EnforcedRevision {
    /// Whether the content is that of this revision. It is not if the pass has only just decided on a rollback.
    pub fn is_revision(&self, number: u32, history: &History) -> bool {
        match self.which {
            Enforced::Newest => history.newest().is_some_and(|newest| newest.revision == number),
            Enforced::Pinned(pinned, _) => pinned == number,
            Enforced::Unrecorded | Enforced::Nothing => false,
        }
    }
}

/// Fails if the choice can't be made, or if the revision to enforce can't be had.
pub(super) async fn choose<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Loaded,
    content: &Arc<Content>,
    memory: &mut Memory<P::Watch>,
) -> Result<ChosenRevision, Error> {
    let Pass { options, config, previous, .. } = pass;
    let memory = &mut memory.revisions;
    let identity = &content.desired.identity;
    let newest = previous.history.first().map_or(0, |newest| newest.revision);
    let recalled = approved::recall(pass, &mut memory.approval).await?;
    let approved_identity = recalled.content.as_ref().map(|content| &content.desired.identity);
    let remembered = memory.newest_digest.clone().filter(|(number, _)| *number == newest).map(|(_, digest)| digest);
    let newest_digest = remembered.or_else(|| Some(approved_identity.filter(|_| newest > 0)?.whole_digest()));
    let is_last_good = loaded.is_last_good(previous, config.generation);
    let mut answers = SnapshotAnswers::new();
    let mut effects = None;
    let mut restored = Vec::new();
    let choice = loop {
        let input = ChoiceInput {
            options,
            previous,
            rollback_request: config.rollback_request.as_deref(),
            rollback_state: config.rollback_state.as_deref(),
            identity,
            sources: &content.observed,
            is_last_good,
            newest_digest: newest_digest.as_deref(),
            review: Review {
                request: config.approval.as_deref(),
                approved: recalled.approved.as_ref(),
                approved_identity,
                pending_digest: recalled.pending_digest.as_deref(),
                is_incomplete: is_last_good && matches!(loaded.fetch, Fetch::UnderWay),
                effects: effects.as_ref(),
            },
        };
        match plan::choose(&input, &answers) {
            Step::Chosen(choice) => break *choice,
            Step::Failed(error) => return Err(error),
            Step::TryChange(novelty) => {
                // Boxed, since few passes make a trial.
                let trial = approved::try_change(pass, &content.desired, novelty, &recalled, &mut memory.approval);
                effects = Some(Box::pin(trial).await);
            }
            Step::ReadSnapshot(number, snapshot) => {
                let found = restore(pass, number, &snapshot, &content.observed, memory).await;
                restored.extend(found.iter().map(|found| (number, found.content.clone())));
                let facts = |Restored { content, access }| SnapshotFacts {
                    digest: content.desired.identity.whole_digest(),
                    access,
                };
                answers.insert(number, found.map(facts));
            }
            Step::LostRollback(state) => {
                memory.newest_digest = Some((0, identity.full_digest.clone()));
                write_state(pass, Some(&state)).await?;
                let cause = "the config was rolled back from this content, and the copy of the revision that it went \
                    back to is gone, as after a restore";
                return Err(Error::new(Stall::InvalidSource, format!("{cause}; {UNTIL_RESUMED}")));
            }
        }
    };

    if choice.novelty != Novelty::None {
        memory.save_retry = SlowRetry::default();
    }
    if let Some(newest) = choice.history.newest()
        && choice.is_current
        && !choice.is_waiting
    {
        memory.newest_digest = identity.has_secret_parts().then(|| (newest.revision, identity.whole_digest()));
    }
    let which = choice.enforced;
    if !matches!(which, Enforced::Pinned(_, PinReason::RolledBack)) {
        memory.rolled_back_to = None;
    }
    let content = match which {
        Enforced::Pinned(number, PinReason::RolledBack) => {
            let found = restored.into_iter().find(|(restored, _)| *restored == number);
            Ok(found.ok_or_else(|| Error::invalid(format!("revision {number} was not restored")))?.1)
        }
        Enforced::Pinned(number, PinReason::ChangeWaiting) => {
            let approved = approved::to_enforce(pass, choice.history.approved.as_deref(), &mut memory.approval);
            Box::pin(approved).await.map_err(|error| Some(error.context(format!("revision {number} is not guarded"))))
        }
        Enforced::Nothing => Err(None),
        _ => Ok(content.clone()),
    };
    let is_judged =
        which == Enforced::Newest || (matches!(which, Enforced::Pinned(_, PinReason::ChangeWaiting)) && !is_last_good);
    Ok(ChosenRevision { enforced: content.map(|content| EnforcedRevision { which, is_judged, content }), choice })
}

/// Repeats in the config's annotation what the history, which has just been stored, says of a rollback.
pub(super) async fn record_rollback<P: Ports>(pass: Pass<'_, P>, history: &History) -> Result<(), Error> {
    if history.revisions.is_empty() {
        return Ok(());
    }
    write_state(pass, plan::rollback_state(history).as_ref()).await
}

async fn write_state<P: Ports>(pass: Pass<'_, P>, state: Option<&RollbackState>) -> Result<(), Error> {
    let Pass { ports, options, config, .. } = pass;
    if !options.writes() || config.is_deleted || config.rollback_state.as_deref() == state {
        return Ok(());
    }
    ports.config_store().write_rollback_state(state).await
}

/// Tells the user why the rollback that they asked for is not made.
pub(super) fn report_refusal<P>(pass: Pass<'_, P>, choice: &Choice, findings: &mut Findings) {
    let Some(why) = &choice.refusal else { return };
    let message = format!("cannot roll back: {why}");
    if pass.options.is_preview {
        // What it has found is of another revision than the one that was asked about.
        *findings = Findings { problems: vec![Error::invalid(message)], ..Findings::default() };
    } else {
        findings.warnings.push(("RollbackRefused", message));
    }
}

/// Records the newest revision's outcome, and rolls it back if that is due. Returns when the next pass is due on this
/// account.
pub(super) async fn conclude<P: Ports>(
    pass: Pass<'_, P>,
    enforced: &EnforcedRevision,
    findings: &Findings,
    history: &mut History,
    status: &mut Status,
    memory: &mut Memory<P::Watch>,
) -> Option<Instant> {
    let (ports, spec) = (pass.ports, pass.options.spec);
    let memory = &mut memory.revisions;
    if !enforced.is_judged || findings.lacks_dependency {
        memory.observation.forget_failure();
        return None;
    }
    if let Some(end) = ports.config_store().last_outage() {
        memory.observation.note_gap(end);
    }
    // A revision that the identity may not have is passed over, and keeps its snapshot.
    let mut unreadable = Vec::new();
    loop {
        let (to, cause) = match plan::conclude(
            history,
            &unreadable,
            spec,
            findings,
            status,
            &mut memory.observation,
            ports.timestamp(),
        ) {
            Next::Nothing => return None,
            Next::Wait(left) => return Some(ports.now() + left),
            Next::Stay(why) => {
                for condition in status.conditions.iter_mut().filter(|it| [READY, STALLED].contains(&&*it.type_)) {
                    condition.message = format!("{}; it is not rolled back, because {why}", condition.message);
                }
                // No watch tells when the right is granted.
                return if unreadable.is_empty() {
                    None
                } else {
                    Some(memory.backoff.fail(ports.now(), RIGHTS_RECHECK))
                };
            }
            Next::RollBack { to, cause } => (to, cause),
        };
        let snapshot = history.get(to)?.kept.clone()?;
        match restore(pass, to, &snapshot, &enforced.content.observed, memory).await {
            Ok(Restored { access: Ok(()), content }) => {
                history.roll_back(to, truncate_message(&cause));
                drop_void_events(history, &content.desired);
                memory.backoff.reset();
                return Some(ports.now());
            }
            // An earlier revision may still have its snapshot.
            Err(SnapshotError::Lost(why)) => history.mark_snapshot_lost(to, why),
            Ok(Restored { access: Err(error), .. }) if error.stall().is_some() => {
                unreadable.push(Unreadable { revision: to, why: error.message });
            }
            Ok(_) | Err(_) => return Some(memory.backoff.fail(ports.now(), UNWATCHED_POLL)),
        }
    }
}
