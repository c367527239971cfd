//! The one choice of which revision a pass enforces: the newest, or one that is pinned for a reason.

use std::collections::HashMap;

use super::{
    history::{History, Request},
    lost_rollback::{self, Remains},
};
use crate::{
    api::{ObservedSource, RollbackState, SnapshotRef, Status},
    model::{Error, SnapshotError, Stall},
    plan::{identity::Identity, options::ReconcileOptions, run::Run},
};

pub const UNTIL_RESUMED: &str =
    "nothing is applied or pruned until the manifests change, or you run `desiredconfig resume`";

pub struct ChoiceInput<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub previous: &'a Status,
    /// The value of the config's rollback annotation.
    pub rollback_request: Option<&'a str>,
    pub rollback_state: Option<&'a RollbackState>,
    /// Identifies the content that the loader gave.
    pub identity: &'a Identity,
    pub sources: &'a [ObservedSource],
    /// That content is only the last good one, because the sources are failing or have yet to be rendered.
    pub is_last_good: bool,
    /// The whole digest of the newest revision, or of the content that a lost rollback holds back, if an earlier pass
    /// knew it.
    pub newest_digest: Option<&'a str>,
}

/// The answer to each [`Step::ReadSnapshot`], by revision.
pub type SnapshotAnswers = HashMap<u32, Result<SnapshotFacts, SnapshotError>>;

#[derive(Clone)]
pub struct SnapshotFacts {
    /// The whole digest of the snapshot's manifests.
    pub digest: String,
    /// Whether the config's identity may read what they were made from.
    pub access: Result<(), Error>,
}

pub enum Step {
    /// A question: is this revision's snapshot intact, and what does it hold?
    ReadSnapshot(u32, SnapshotRef),
    Chosen(Choice),
    /// Nothing may be applied or pruned.
    Failed(Error),
    /// Nothing may be applied or pruned, because of a rollback that only the config's annotations know of.
    LostRollback(RollbackState),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Enforced {
    /// The loaded content, which is the newest revision.
    Newest,
    Pinned(u32, PinReason),
    /// The loaded content, which is no revision: a config that may not write begins none.
    Unrecorded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PinReason {
    /// The manifests come from the revision's snapshot.
    RolledBack,
    /// The manifests are the last good content. What is wrong with a source is no fault of this revision.
    SourceFailing,
}

pub struct Choice {
    pub history: History,
    pub enforced: Enforced,
    /// The newest revision has the loaded content.
    pub is_current: bool,
    /// The newest revision begins with this pass.
    pub is_new: bool,
    /// Why a rollback that was asked for is not made.
    pub refusal: Option<String>,
}

impl Choice {
    /// Returns the hooks that are to run now.
    pub fn due_hooks(&self, options: &ReconcileOptions) -> Option<Run> {
        if self.is_current && options.claims() { self.history.due_hooks() } else { None }
    }
}

pub fn choose(input: &ChoiceInput, answers: &SnapshotAnswers) -> Step {
    try_choose(input, answers).map_or_else(|step| step, Step::Chosen)
}

/// An `Err` is any step other than the choice itself.
fn try_choose(input: &ChoiceInput, answers: &SnapshotAnswers) -> Result<Choice, Step> {
    let options = input.options;
    let mut history = History::of(input.previous);
    if history.revisions.is_empty() && options.claims() {
        let ChoiceInput { rollback_request, rollback_state, identity, newest_digest, .. } = *input;
        let remains = Remains { rollback_request, rollback_state, identity, held_back_digest: newest_digest };
        if let Some(state) = lost_rollback::find(&remains) {
            return Err(Step::LostRollback(state));
        }
        history.handled = history.handled.or(input.rollback_state.and_then(|state| state.handled.clone()));
    }
    let is_new = !is_newest(input, &history, answers)?;
    if is_new && !options.writes() {
        return Ok(unrecorded(input, history));
    }
    if is_new {
        history.begin(input.identity, input.sources, options.now);
    }
    if let Some(newest) = history.revisions.first_mut() {
        newest.content.clone_from(&input.identity.public_digest);
        if !options.spec.runs_hooks() {
            newest.hooks.clear();
        }
    }
    let refusal = handle_request(input, &mut history);
    let enforced = match (&history.rollback, history.newest()) {
        (Some(rollback), _) if history.get(rollback.to).is_some() => {
            check_restorable(&history, rollback.to, answers)?;
            Enforced::Pinned(rollback.to, PinReason::RolledBack)
        }
        (_, Some(newest)) if input.is_last_good => Enforced::Pinned(newest.revision, PinReason::SourceFailing),
        _ => Enforced::Newest,
    };
    Ok(Choice { history, enforced, is_current: true, is_new, refusal })
}

fn ask<'a>(
    answers: &'a SnapshotAnswers,
    revision: u32,
    snapshot: &SnapshotRef,
) -> Result<&'a Result<SnapshotFacts, SnapshotError>, Step> {
    answers.get(&revision).ok_or_else(|| Step::ReadSnapshot(revision, snapshot.clone()))
}

/// Whether the newest revision has the loaded content. The status has no digest of secret manifests, so where it can't
/// tell, the digest comes from memory or from the revision's snapshot.
fn is_newest(input: &ChoiceInput, history: &History, answers: &SnapshotAnswers) -> Result<bool, Step> {
    let Some(newest) = history.newest() else { return Ok(false) };
    if let Some(is_same) = input.identity.is(&newest.content) {
        return Ok(is_same);
    }
    if let Some(digest) = input.newest_digest {
        return Ok(digest == input.identity.full_digest);
    }
    let Some(snapshot) = &newest.kept else { return Ok(false) };
    match ask(answers, newest.revision, snapshot)? {
        Ok(facts) => Ok(facts.digest == input.identity.full_digest),
        // A new revision would run the hooks again, so a refused read must not begin one unless a person asks for it.
        Err(SnapshotError::Request(error)) if error.stall().is_some() => {
            if input.options.forced || input.options.is_preview || !input.options.writes() {
                return Ok(false);
            }
            let advice = "grant that right, or run `desiredconfig reconcile` to begin a new revision";
            let message = format!("cannot compare with revision {}: {}; {advice}", newest.revision, error.message);
            Err(Step::Failed(Error::new(error.severity, message)))
        }
        Err(SnapshotError::Request(error)) => Err(Step::Failed(error.clone())),
        Err(_) => Ok(false),
    }
}

fn unrecorded(input: &ChoiceInput, mut history: History) -> Choice {
    let refusal = match history.request(input.rollback_request) {
        None | Some(Request::Resume) => None,
        Some(_) => Some("the desired content has changed since it was asked for".to_owned()),
    };
    if let Some(request) = input.rollback_request {
        history.handled = Some(request.to_owned());
    }
    if !input.options.claims() {
        history.rollback = None;
    }
    Choice { history, enforced: Enforced::Unrecorded, is_current: false, is_new: false, refusal }
}

/// Carries out a `rollback` or a `resume` that has not been handled yet. Returns why it is refused, if it is.
fn handle_request(input: &ChoiceInput, history: &mut History) -> Option<String> {
    let request = history.request(input.rollback_request)?;
    history.handled = input.rollback_request.map(str::to_owned);
    match request {
        Request::Resume => history.rollback = None,
        Request::RollBack(to) => history.roll_back(to, "it was asked for".to_owned()),
        Request::Refused(why) => return Some(why),
    }
    None
}

fn check_restorable(history: &History, number: u32, answers: &SnapshotAnswers) -> Result<(), Step> {
    let Some(revision) = history.get(number) else { return Ok(()) };
    let error: Error = match &revision.kept {
        None if revision.message.is_empty() => Error::new(Stall::InvalidSource, "it has no copy"),
        None => Error::new(Stall::InvalidSource, &revision.message),
        Some(snapshot) => match ask(answers, number, snapshot)? {
            Ok(SnapshotFacts { access: Ok(()), .. }) => return Ok(()),
            Ok(SnapshotFacts { access: Err(error), .. }) => error.clone(),
            Err(error) => error.clone().into(),
        },
    };
    let cause = format!("revision {number}, which it is rolled back to, can't be restored");
    Err(Step::Failed(Error::new(error.severity, format!("{cause}: {}; {UNTIL_RESUMED}", error.message))))
}
