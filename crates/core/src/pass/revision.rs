//! The revisions in a pass: answers the questions of the [choice](crate::plan::revision::choose), and afterwards acts on
//! the newest revision's outcome.

use std::{sync::Arc, time::Instant};

use super::{
    backoff::{SlowRetry, UNWATCHED_POLL},
    context::Pass,
    load::{Loaded, run_sized},
    memory::{Memory, RestoredRevision, RevisionMemory},
    ports::{Ports, SnapshotStore},
};
use crate::{
    api::{READY, STALLED, SnapshotRef, Status},
    model::{Error, Findings, SnapshotError},
    plan::{
        hooks::drop_void_events,
        revision::{self as plan, Choice, ChoiceInput, Enforced, History, Next, PinReason, SnapshotAnswers, Step},
    },
    source::{Content, SnapshotSlot},
    status::budget::truncate_message,
};

pub(super) struct ChosenRevision {
    pub choice: Choice,
    pub enforced: EnforcedRevision,
}

pub(super) struct EnforcedRevision {
    pub which: Enforced,
    pub content: Arc<Content>,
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
    let newest = previous.history.first().map(|newest| newest.revision);
    let remembered = memory.newest_digest.clone().filter(|(number, _)| Some(*number) == newest);
    let input = ChoiceInput {
        options,
        previous,
        rollback_request: config.rollback_request.as_deref(),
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
                let content = restore(pass, number, &snapshot, memory).await;
                restored.extend(content.iter().map(|content| (number, content.clone())));
                answers.insert(number, content.map(|content| content.desired.identity.full_digest.clone()));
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

/// Returns a revision's manifests under the present spec's rules.
pub(super) async fn restore<P: Ports>(
    pass: Pass<'_, P>,
    number: u32,
    reference: &SnapshotRef,
    memory: &mut RevisionMemory,
) -> Result<Arc<Content>, SnapshotError> {
    let Pass { ports, options, config, .. } = pass;
    if let Some(known) = &memory.rolled_back_to
        && known.snapshot_digest == reference.digest
        && known.spec_version == config.spec_version()
    {
        return Ok(known.content.clone());
    }
    let snapshot = ports.snapshots().load(SnapshotSlot::Revision(number), reference).await?;
    let desired = run_sized(ports, snapshot.bytes(), || {
        snapshot.restore(options.spec, &config.id().namespace, &reference.digest, config.generation)
    });
    let content = Arc::new(Content { desired, observed: Vec::new() });
    memory.rolled_back_to = Some(Box::new(RestoredRevision {
        snapshot_digest: reference.digest.clone(),
        spec_version: config.spec_version(),
        content: content.clone(),
    }));
    Ok(content)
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
    loop {
        let (to, cause) = match plan::conclude(history, pass.options.spec, findings, status, ports.timestamp()) {
            Next::Nothing => return None,
            Next::Wait(left) => return Some(ports.now() + left),
            Next::Stay(why) => {
                for condition in status.conditions.iter_mut().filter(|it| [READY, STALLED].contains(&&*it.type_)) {
                    condition.message = format!("{}; it is not rolled back, because {why}", condition.message);
                }
                return None;
            }
            Next::RollBack { to, cause } => (to, cause),
        };
        let snapshot = history.get(to)?.kept.clone()?;
        match restore(pass, to, &snapshot, memory).await {
            Ok(content) => {
                history.roll_back(to, truncate_message(&cause));
                drop_void_events(history, &content.desired);
                memory.backoff.reset();
                return Some(ports.now());
            }
            // An earlier revision may still have its snapshot.
            Err(SnapshotError::Lost(why)) => history.mark_snapshot_lost(to, why),
            Err(_) => return Some(memory.backoff.fail(ports.now(), UNWATCHED_POLL)),
        }
    }
}
