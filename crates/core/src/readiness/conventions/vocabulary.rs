//! What controllers mean by the words in a phase, a reason or a condition's type.

use super::words::{WordList, Words, is_listed};

pub(super) const FAILED: WordList = "fail fails failed failure failures err error errors errored exception fatal \
    terminal unrecoverable invalid misconfigured unsupported rejected refused denied forbidden unauthorized aborted \
    stalled exceeded broken faulted crash crashed red rejection unsuccessful";
/// These words name a problem that often passes by itself.
pub(super) const UNHEALTHY: WordList = "degraded unhealthy unavailable unready unreachable unschedulable unsynced \
    unresolved unbound failing offline disconnected lost missing blocked stuck conflict conflicted conflicts mismatch \
    expired timeout timed violation noncompliant notready";
/// A condition whose type ends in one of these words must be true.
pub(super) const GOOD: WordList = "ready available healthy synced synchronized reconciled succeeded success successful \
    valid validated accepted admitted programmed established installed deployed applied provisioned compliant resolved \
    connected reachable ok";
pub(super) const FINISHED: WordList = "succeeded successful complete completed finished done";
pub(super) const IN_PROGRESS: WordList = "progressing progress reconciling pending waiting creating provisioning \
    initializing starting installing deploying building issuing processing updating upgrading rolling restarting \
    configuring bootstrapping preparing scaling resizing migrating restoring deleting terminating";
/// These words name the steps that come before the work itself.
pub(super) const FIRST_STEPS: WordList = "initialized initialised scheduled launched registered started submitted \
    queued requested created observed acknowledged";
/// A phase that ends in `ing` means work in progress, except for these words.
const STEADY: WordList = "running serving listening watching working operating passing accepting enforcing streaming \
    replicating mirroring following leading polling consuming monitoring logging routing networking binding mapping \
    existing nothing";
/// These words show that the controller expects a failure to pass.
const TRANSIENT: WordList = "waiting wait pending yet retry retrying retryable recoverable transient temporary \
    temporarily dependency dependencies";

/// What the value of a field such as `phase` says about the object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StateMeaning {
    Failed,
    /// The object is unhealthy, or is not done yet.
    NotReady,
    Good,
    /// None of the words is known.
    Unrecognized,
}

pub(super) fn classify_state(value: &Words) -> StateMeaning {
    if means_failure(value) || value.is_one_of("canceled cancelled") {
        StateMeaning::Failed
    } else if means_not_ready(value) {
        StateMeaning::NotReady
    } else if means_good(value) {
        StateMeaning::Good
    } else {
        StateMeaning::Unrecognized
    }
}

fn means_not_ready(value: &Words) -> bool {
    let is_negative_sentence = value.count() > 3 && value.has_any("not");
    value.affirms_any(FAILED)
        || value.affirms_any(UNHEALTHY)
        || value.affirms_any("unknown warning warn yellow orange partial incomplete inconclusive unable cannot")
        || value.affirms_any("uninitialized unprovisioned unconfigured orphaned interrupted evicted killed backoff")
        || value.affirms_any("critical impaired insufficient outdated stale needs requires required")
        || value.is_one_of("down dead bad new init initial queued submitted requested wait retry")
        || value.is_one_of("create provision bootstrap setup initialize initialization install upgrade update")
        // Words in capitals are not always separated.
        || value.is_one_of("outofsync notfound notstarted")
        || value.negates_any(GOOD)
        || value.negates_any(FINISHED)
        || value.negates_any("running started found bound created initialized")
        // This matches `OutOfSync` and `OutOfDate`.
        || value.has_pair("of", "sync date")
        || is_negative_sentence
        || means_in_progress(value)
}

fn means_good(value: &Words) -> bool {
    value.has_any(GOOD) || value.has_any(FINISHED) || value.has_any("running active bound green operational online up")
}

/// Returns whether the text names a failure, and does not say that the failure will pass.
pub(super) fn means_failure(text: &Words) -> bool {
    text.affirms_any(FAILED) && !means_transient(text)
}

pub(super) fn means_transient(text: &Words) -> bool {
    // The API server says "the object has been modified" to the loser of a race between two writers.
    text.has_any(TRANSIENT) || text.has_pair("try", "again") || text.has_pair("been", "modified")
}

/// In a sentence only the first word's `ing` counts, as in `Waiting for the pods to be ready`.
pub(super) fn means_in_progress(text: &Words) -> bool {
    let is_sentence = text.count() > 4;
    let words_to_read = if is_sentence { 1 } else { text.count() };
    let names_activity = |word: &String| word.len() > 5 && word.ends_with("ing") && !is_listed(word, STEADY);
    text.as_slice().iter().take(words_to_read).any(names_activity) || text.has_any("progress inprogress")
}

/// Returns whether the text begins with work, as `Creating the volume` does, and does not say that it has ended.
pub(super) fn names_work(text: &Words) -> bool {
    let is_wait = text.starts_with_any("waiting");
    let has_ended = !is_wait && (text.affirms_any(FINISHED) || text.affirms_any("success successfully"));
    // A controller that is done may be waiting for the next run.
    text.starts_with_any(IN_PROGRESS) && !has_ended && !text.has_any("next")
}

/// Returns whether objects of this kind run once and end, so that `Running` means not done.
pub(super) fn runs_to_completion(kind: &str) -> bool {
    let kind = Words::split(kind);
    kind.ends_with_any("job run task workflow build backup restore snapshot migration test")
        && !kind.has_any("cron scheduled schedule session")
}
