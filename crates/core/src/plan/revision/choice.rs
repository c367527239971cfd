//! The one choice of which revision a pass enforces: the newest, or one that is pinned for a reason.

use std::collections::HashMap;

use super::{
    approval::{self, Review, Verdict},
    effects::Novelty,
    history::{History, Request},
    lost_rollback::{self, Remains},
};
use crate::{
    api::{ObservedSource, Revision, RollbackState, Rules, SnapshotRef, Status},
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
    pub review: Review<'a>,
}

/// The answer to each [`Step::ReadSnapshot`], by revision.
pub type SnapshotAnswers = HashMap<u32, Result<SnapshotFacts, SnapshotError>>;

#[derive(Clone)]
pub struct SnapshotFacts {
    /// The whole digest of the snapshot's content.
    pub digest: String,
    /// Whether the config's identity may read what they were made from.
    pub access: Result<(), Error>,
}

pub enum Step {
    /// A question: is this revision's snapshot intact, and what does it hold?
    ReadSnapshot(u32, SnapshotRef),
    /// A question: what would the loaded content do to the cluster, under the spec's rules?
    TryChange(Novelty),
    Chosen(Box<Choice>),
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
    /// The first revision waits.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PinReason {
    /// The manifests come from the revision's snapshot.
    RolledBack,
    /// The manifests are the last good content. What is wrong with a source is no fault of this revision.
    SourceFailing,
    /// The manifests are the approved content, because a change waits.
    ChangeWaiting,
}

pub struct Choice {
    pub history: History,
    pub enforced: Enforced,
    /// The content to enforce is that of a revision.
    pub is_current: bool,
    /// Unless this is `None`, the newest revision begins with this pass.
    pub novelty: Novelty,
    /// The loaded content waits for an approval or a window, so that the newest revision does not have it.
    pub is_waiting: bool,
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
    try_choose(input, answers).map_or_else(|step| step, |choice| Step::Chosen(choice.into()))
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
    if !options.spec.holds_changes() {
        (history.pending, history.approved) = (None, None);
    } else if !options.claims() {
        history.pending = None;
    }
    let novelty = novelty(input, &history, answers)?;
    if novelty != Novelty::None && !options.writes() {
        return Ok(unrecorded(input, history));
    }
    let is_waiting = review(input, novelty, &mut history)?;
    let novelty = if is_waiting { Novelty::None } else { novelty };
    if novelty != Novelty::None {
        history.begin(input.identity, input.sources, options.now);
    }
    if let Some(newest) = history.revisions.first_mut()
        && !is_waiting
    {
        newest.content.clone_from(&input.identity.public_digest);
        newest.extras = Some(input.identity.public_extras_digest.clone());
        if !options.spec.runs_hooks() && history.pending.is_none() {
            newest.hooks.clear();
        }
    }
    let refusal = handle_request(input, &mut history);
    let enforced = match (&history.rollback, history.newest()) {
        (Some(rollback), _) if history.get(rollback.to).is_some() => {
            check_restorable(&history, rollback.to, answers)?;
            Enforced::Pinned(rollback.to, PinReason::RolledBack)
        }
        (_, Some(newest)) if is_waiting => Enforced::Pinned(newest.revision, PinReason::ChangeWaiting),
        (_, None) if is_waiting => Enforced::Nothing,
        (_, Some(newest)) if input.is_last_good => Enforced::Pinned(newest.revision, PinReason::SourceFailing),
        _ => Enforced::Newest,
    };
    Ok(Choice { history, enforced, is_current: true, novelty, is_waiting, refusal })
}

/// Records in the history whether a change waits or is let through. Returns whether it waits.
fn review(input: &ChoiceInput, novelty: Novelty, history: &mut History) -> Result<bool, Step> {
    let options = input.options;
    if options.is_preview {
        // A preview shows the change as if it were let through, unless it is asked about a rollback or its end.
        let is_rollback =
            matches!(history.request(input.rollback_request), Some(Request::RollBack(_) | Request::Resume));
        return Ok(history.pending.take().is_some() && is_rollback);
    }
    if !options.spec.holds_changes() || !options.writes() {
        // During a pause only the newest revision's content comes here, so at most other rules still wait.
        if history.approved.as_ref().is_none_or(|approved| approved.rules == Rules::of(options.spec)) {
            history.pending = None;
        }
        return Ok(false);
    }
    match approval::decide(options, history, input.identity, novelty, &input.review) {
        Verdict::Try => Err(Step::TryChange(novelty)),
        Verdict::Wait(pending) => {
            (history.pending, history.approved) = (pending, input.review.approved.cloned().map(Box::new));
            Ok(true)
        }
        Verdict::Go(approved) => {
            (history.pending, history.approved) = (None, Some(approved));
            Ok(false)
        }
    }
}

fn ask<'a>(
    answers: &'a SnapshotAnswers,
    revision: u32,
    snapshot: &SnapshotRef,
) -> Result<&'a Result<SnapshotFacts, SnapshotError>, Step> {
    answers.get(&revision).ok_or_else(|| Step::ReadSnapshot(revision, snapshot.clone()))
}

/// Compares the loaded content with the newest revision. The status has no digest of what is secret, so where it can't
/// tell, the digest comes from memory or from the revision's snapshot.
fn novelty(input: &ChoiceInput, history: &History, answers: &SnapshotAnswers) -> Result<Novelty, Step> {
    let Some(newest) = history.newest() else { return Ok(Novelty::Manifests) };
    let identity = input.identity;
    let has_manifests = identity.is(&newest.content);
    // A revision of the first releases has recorded no extras, and takes those that it is found with.
    let has_extras = newest.extras.as_deref().map_or(Some(true), |extras| identity.has_extras(extras));
    let whole_digest = match (has_manifests, has_extras) {
        (Some(false), _) | (Some(true), Some(_)) => None,
        _ => whole_digest(input, newest, answers)?,
    };
    let mut parts = whole_digest.into_iter().flat_map(|digest| digest.split('/'));
    let (of_manifests, of_extras) = (parts.next(), parts.next());
    Ok(if !has_manifests.unwrap_or(of_manifests == Some(&identity.full_digest)) {
        Novelty::Manifests
    } else if !has_extras.unwrap_or(of_extras == Some(&identity.full_extras_digest)) {
        Novelty::Extras
    } else {
        Novelty::None
    })
}

fn whole_digest<'a>(
    input: &ChoiceInput<'a>,
    newest: &Revision,
    answers: &'a SnapshotAnswers,
) -> Result<Option<&'a str>, Step> {
    if input.newest_digest.is_some() {
        return Ok(input.newest_digest);
    }
    let Some(snapshot) = &newest.kept else { return Ok(None) };
    match ask(answers, newest.revision, snapshot)? {
        Ok(facts) => Ok(Some(&facts.digest)),
        // A new revision would run the hooks again, so a refused read must not begin one unless a person asks for it.
        Err(SnapshotError::Request(error)) if error.stall().is_some() => {
            if input.options.forced || input.options.is_preview || !input.options.writes() {
                return Ok(None);
            }
            let advice = "grant that right, or run `desiredconfig reconcile` to begin a new revision";
            let message = format!("cannot compare with revision {}: {}; {advice}", newest.revision, error.message);
            Err(Step::Failed(Error::new(error.severity, message)))
        }
        Err(SnapshotError::Request(error)) => Err(Step::Failed(error.clone())),
        Err(_) => Ok(None),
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
    Choice {
        history,
        enforced: Enforced::Unrecorded,
        is_current: false,
        novelty: Novelty::None,
        is_waiting: false,
        refusal,
    }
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
