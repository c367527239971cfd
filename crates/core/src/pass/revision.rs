//! The revisions in a pass: answers the questions of the [choice](crate::plan::revision::choose), and afterwards acts on
//! the newest revision's outcome.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    access::{self, NamedSnapshot},
    backoff::{SlowRetry, UNWATCHED_POLL},
    context::Pass,
    load::{Loaded, run_sized},
    memory::{Memory, RestoredRevision, RevisionMemory},
    ports::{ConfigStore, Ports},
};
use crate::{
    api::{ObservedSource, READY, RollbackState, STALLED, SnapshotRef, Status},
    model::{Error, Findings, SnapshotError, Stall},
    plan::{
        hooks::drop_void_events,
        revision::{
            self as plan, Choice, ChoiceInput, Enforced, History, Next, PinReason, SnapshotAnswers, SnapshotFacts,
            Step, UNTIL_RESUMED, Unreadable, access::StoredContent,
        },
    },
    source::{Content, SnapshotSlot},
    status::budget::truncate_message,
};

const RIGHTS_RECHECK: Duration = Duration::from_secs(60);

pub(super) struct ChosenRevision {
    pub choice: Choice,
    pub enforced: EnforcedRevision,
}

pub(super) struct EnforcedRevision {
    pub which: Enforced,
    pub content: Arc<Content>,
}

pub(super) struct Restored {
    pub content: Arc<Content>,
    /// The content may be enforced only if the config's identity may read what it was made from.
    pub access: Result<(), Error>,
}

impl EnforcedRevision {
    /// Whether the content is that of this revision. It is not if the pass has only just decided on a rollback.
    pub fn is_revision(&self, number: u32, history: &History) -> bool {
        match self.which {
            Enforced::Newest => history.newest().is_some_and(|newest| newest.revision == number),
            Enforced::Pinned(pinned, _) => pinned == number,
            Enforced::Unrecorded => false,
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
    let remembered = memory.newest_digest.clone().filter(|(number, _)| *number == newest);
    let input = ChoiceInput {
        options,
        previous,
        rollback_request: config.rollback_request.as_deref(),
        rollback_state: config.rollback_state.as_deref(),
        identity,
        sources: &content.observed,
        is_last_good: loaded.is_last_good(previous, config.generation),
        newest_digest: remembered.as_ref().map(|(_, digest)| digest.as_str()),
    };
    let mut answers = SnapshotAnswers::new();
    let mut restored = Vec::new();
    let choice = loop {
        match plan::choose(&input, &answers) {
            Step::Chosen(choice) => break choice,
            Step::Failed(error) => return Err(error),
            Step::ReadSnapshot(number, snapshot) => {
                let found = restore(pass, number, &snapshot, &content.observed, memory).await;
                restored.extend(found.iter().map(|found| (number, found.content.clone())));
                let facts = |Restored { content, access }| SnapshotFacts {
                    digest: content.desired.identity.full_digest.clone(),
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

    if choice.is_new {
        memory.save_retry = SlowRetry::default();
    }
    if let Some(newest) = choice.history.newest()
        && choice.is_current
    {
        memory.newest_digest =
            (identity.public_digest != identity.full_digest).then(|| (newest.revision, identity.full_digest.clone()));
    }
    let content = match choice.enforced {
        Enforced::Pinned(number, PinReason::RolledBack) => {
            let found = restored.into_iter().find(|(restored, _)| *restored == number);
            found.ok_or_else(|| Error::invalid(format!("revision {number} was not restored")))?.1
        }
        _ => {
            memory.rolled_back_to = None;
            content.clone()
        }
    };
    Ok(ChosenRevision { enforced: EnforcedRevision { which: choice.enforced, content }, choice })
}

/// Does what [`restore_revision`] does, and remembers content that may be enforced.
async fn restore<P: Ports>(
    pass: Pass<'_, P>,
    number: u32,
    reference: &SnapshotRef,
    readable_sources: &[ObservedSource],
    memory: &mut RevisionMemory,
) -> Result<Restored, SnapshotError> {
    let spec_version = pass.config.spec_version();
    if let Some(known) = &memory.rolled_back_to
        && known.snapshot_digest == reference.digest
        && known.spec_version == spec_version
    {
        return Ok(Restored { content: known.content.clone(), access: Ok(()) });
    }
    let restored = restore_revision(pass, number, reference, readable_sources).await?;
    if restored.access.is_ok() {
        let snapshot_digest = reference.digest.clone();
        let content = restored.content.clone();
        memory.rolled_back_to = Some(Box::new(RestoredRevision { snapshot_digest, spec_version, content }));
    }
    Ok(restored)
}

/// Returns a revision's manifests under the present spec's rules. `readable_sources` are those of the loaded content.
pub(super) async fn restore_revision<P: Ports>(
    pass: Pass<'_, P>,
    number: u32,
    reference: &SnapshotRef,
    readable_sources: &[ObservedSource],
) -> Result<Restored, SnapshotError> {
    let Pass { ports, options, config, previous } = pass;
    let revision = previous.history.iter().find(|revision| revision.revision == number);
    let sources = revision.map(|revision| &revision.sources[..]).unwrap_or_default();
    let named = NamedSnapshot { slot: SnapshotSlot::Revision(number), reference, sources };
    let snapshot = access::load_snapshot(ports, named, options.spec, previous).await?;
    let desired = run_sized(ports, snapshot.bytes(), || {
        snapshot.restore(options.spec, &config.id().namespace, &reference.digest, config.generation)
    });
    let stored = StoredContent { desired: &desired, sources, readable_sources };
    let access = access::require_reads(ports, config, options.spec, stored).await;
    Ok(Restored { content: Arc::new(Content { desired, observed: Vec::new() }), access })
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
    if enforced.which != Enforced::Newest || findings.lacks_dependency {
        return None;
    }
    let ports = pass.ports;
    let memory = &mut memory.revisions;
    // A revision that the identity may not have is passed over, and keeps its snapshot.
    let mut unreadable = Vec::new();
    loop {
        let (to, cause) =
            match plan::conclude(history, &unreadable, pass.options.spec, findings, status, ports.timestamp()) {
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
