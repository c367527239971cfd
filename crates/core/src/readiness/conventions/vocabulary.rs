//! What controllers mean by the words in a phase, a reason or a condition's type.

use super::words::{List, Words, is_in};

pub(super) const FAILED: List = "fail fails failed failure failures err error errors errored exception fatal terminal \
    unrecoverable invalid misconfigured unsupported rejected refused denied forbidden unauthorized aborted stalled \
    exceeded broken faulted crash crashed red";
/// Not well, but often for a time only.
pub(super) const UNWELL: List = "degraded unhealthy unavailable unready unreachable unschedulable unsynced unresolved \
    unbound failing offline disconnected lost missing blocked stuck conflict conflicted conflicts mismatch expired \
    timeout timed violation noncompliant notready";
/// Must hold, wherever a condition's type ends in one.
pub(super) const GOOD: List = "ready available healthy synced synchronized reconciled succeeded success successful \
    valid validated accepted admitted programmed established installed deployed applied provisioned compliant resolved \
    connected reachable ok";
pub(super) const FINISHED: List = "succeeded successful complete completed finished done";
pub(super) const BUSY: List = "progressing progress reconciling pending waiting creating provisioning initializing \
    starting installing deploying building issuing processing updating upgrading rolling restarting scaling resizing \
    migrating restoring deleting terminating";
/// A phase that ends in `ing` is passing, except for these.
const STEADY: List = "running serving listening watching working operating passing accepting enforcing streaming \
    replicating mirroring following leading polling consuming monitoring logging routing networking binding mapping \
    existing nothing";
/// The controller expects this failure to pass.
const PASSING: List = "waiting wait pending yet retry retrying retryable recoverable transient temporary temporarily \
    dependency dependencies";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tone {
    Failed,
    /// Unwell or not done.
    Unready,
    Good,
    Silent,
}

/// The meaning of a value such as a phase.
pub(super) fn tone(value: &Words) -> Tone {
    if is_failure(value) || value.is("canceled cancelled") {
        Tone::Failed
    } else if value.says(FAILED)
        || value.says(UNWELL)
        || value.says("unknown warning warn yellow orange partial incomplete inconclusive unable cannot")
        || value.says("uninitialized unprovisioned unconfigured orphaned interrupted evicted killed backoff")
        || value.is("down new init queued submitted requested wait retry")
        || [GOOD, FINISHED, "running started found bound created initialized"]
            .into_iter()
            .any(|good| value.denies(good))
        || value.follows("of", "sync date")
        || (value.all().len() > 3 && value.has("not"))
        || is_busy(value)
    {
        Tone::Unready
    } else if value.has(GOOD) || value.has(FINISHED) || value.has("running active bound green operational online up") {
        Tone::Good
    } else {
        Tone::Silent
    }
}

pub(super) fn is_failure(value: &Words) -> bool {
    value.says(FAILED) && !is_passing(value)
}

pub(super) fn is_passing(text: &Words) -> bool {
    // The last is how the API server words a lost race between two writers.
    text.has(PASSING) || text.follows("try", "again") || text.follows("been", "modified")
}

/// Of a sentence only the first word counts, as in `Waiting for the pods to be ready`.
pub(super) fn is_busy(value: &Words) -> bool {
    let words = value.all();
    let passes = |word: &String| word.len() > 5 && word.ends_with("ing") && !is_in(word, STEADY);
    words.iter().take(if words.len() > 4 { 1 } else { 4 }).any(passes) || value.has("progress inprogress")
}

/// Whether objects of this kind run once and end, so that `Running` means not done.
pub(super) fn runs_to_completion(kind: &str) -> bool {
    let kind = Words::of(kind);
    kind.ends_with("job run task workflow build backup restore snapshot migration test")
        && !kind.has("cron scheduled schedule session")
}
