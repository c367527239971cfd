//! What the state of a config's remote sources means for its conditions.

use std::time::{Duration, Instant};

use crate::{
    api::{SOURCE_READY, Status},
    model::{Error, Fetch, Freshness, Severity, SourceState, SourceVerdict, Stall},
};

const UNAVAILABLE: &str = "Unavailable";
const STALLS: [Stall; 5] =
    [Stall::InvalidSource, Stall::InvalidSpec, Stall::TooLarge, Stall::GeneratedValue, Stall::Forbidden];
pub const FETCHING: &str = "resourcesFrom: fetching and rendering";

/// What keeps the config from being Ready.
#[derive(Debug)]
pub enum Obstacle {
    Fetching,
    Problem(Error),
}

/// Returns until when a pass that has nothing to enforce yet writes no status. Most fetches are done by then, and after
/// a restart the status is as good as it was.
pub fn silent_until(state: &SourceState, previous: &Status, generation: i64, now: Instant) -> Option<Instant> {
    let is_restart = previous.observed_generation == generation;
    let end = state.spec_seen_at + Duration::from_secs(if is_restart { 60 } else { 2 });
    let is_waiting = matches!(state.fetch, Fetch::UnderWay) && state.last_good == Freshness::Missing;
    (is_waiting && now < end).then_some(end)
}

/// Returns the result that the status is to show. A fetch that is under way leaves the last result for the same spec as
/// it is, so that a restart writes nothing.
fn shown_result(state: &SourceState, previous: &Status, generation: i64) -> Fetch {
    let last = previous.condition(SOURCE_READY).filter(|last| last.observed_generation == generation);
    let last_stall = last.and_then(|last| STALLS.into_iter().find(|stall| stall.reason() == last.reason));
    // An outage does not mend a broken commit. A missing right is checked before any fetch, so that one has been mended.
    if let (Fetch::Failed(error), Some(stall)) = (&state.fetch, last_stall)
        && error.stall().is_none()
        && stall != Stall::Forbidden
    {
        return Fetch::Failed(Error::new(stall, format!("{}; before that, the sources were invalid", error.message)));
    }
    match (&state.fetch, last) {
        (Fetch::UnderWay, Some(last)) if last.status == "False" => {
            Fetch::Failed(Error::new(last_stall.map_or(Severity::Transient, Severity::from), &last.message))
        }
        (Fetch::UnderWay, _) if state.last_good == Freshness::Current => Fetch::Done,
        (fetch, _) => fetch.clone(),
    }
}

/// Returns the SourceReady condition. The caller fills in `fetched`.
pub fn verdict(state: &SourceState, previous: &Status, generation: i64) -> SourceVerdict {
    let (status, reason, message) = match shown_result(state, previous, generation) {
        Fetch::Done => ("True", "Fetched".to_owned(), "the sources are fetched and rendered".to_owned()),
        Fetch::UnderWay => ("Unknown", "Fetching".to_owned(), FETCHING.to_owned()),
        Fetch::Failed(error) => ("False", error.stall().map_or(UNAVAILABLE.to_owned(), Stall::reason), error.message),
    };
    SourceVerdict { status, reason, message, fetched: None, is_under_way: matches!(state.fetch, Fetch::UnderWay) }
}

pub fn obstacle(state: &SourceState, previous: &Status, generation: i64) -> Option<Obstacle> {
    match shown_result(state, previous, generation) {
        Fetch::Done => None,
        Fetch::UnderWay => Some(Obstacle::Fetching),
        // An outage of a Git server must not take down every config that depends on this one.
        Fetch::Failed(error) if error.stall().is_none() && state.last_good == Freshness::Current => None,
        Fetch::Failed(error) => Some(Obstacle::Problem(error)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(fetch: Fetch, last_good: Freshness) -> SourceState {
        SourceState { fetch, last_good, spec_seen_at: Instant::now() }
    }

    fn was(truth: &str, reason: &str) -> Status {
        let condition = json!({"type": SOURCE_READY, "status": truth, "observedGeneration": 1, "reason": reason,
                               "lastTransitionTime": "", "message": "as before"});
        serde_json::from_value(json!({"observedGeneration": 1, "conditions": [condition]})).unwrap()
    }

    #[test]
    fn only_an_outage_under_current_content_leaves_the_config_ready() {
        let down = || Fetch::Failed(Error::new(Severity::Transient, "down"));
        let broken = || Fetch::Failed(Error::new(Stall::InvalidSource, "broken"));
        let (good, bad, out) = (was("True", "Fetched"), was("False", "InvalidSource"), was("False", UNAVAILABLE));
        for (fetch, content, previous, generation, expected) in [
            (Fetch::Done, Freshness::Current, &bad, 1, ("True", "Fetched", false)),
            (down(), Freshness::Current, &good, 1, ("False", UNAVAILABLE, false)),
            (down(), Freshness::Outdated, &good, 2, ("False", UNAVAILABLE, true)),
            (down(), Freshness::Missing, &good, 1, ("False", UNAVAILABLE, true)),
            (down(), Freshness::Current, &bad, 1, ("False", "InvalidSource", true)),
            (down(), Freshness::Current, &was("False", "Forbidden"), 1, ("False", UNAVAILABLE, false)),
            (Fetch::UnderWay, Freshness::Current, &was("False", "TooLarge"), 1, ("False", "TooLarge", true)),
            (broken(), Freshness::Current, &good, 1, ("False", "InvalidSource", true)),
            (Fetch::UnderWay, Freshness::Current, &good, 1, ("True", "Fetched", false)),
            (Fetch::UnderWay, Freshness::Current, &bad, 1, ("False", "InvalidSource", true)),
            (Fetch::UnderWay, Freshness::Current, &out, 1, ("False", UNAVAILABLE, false)),
            (Fetch::UnderWay, Freshness::Outdated, &good, 1, ("Unknown", "Fetching", true)),
            (Fetch::UnderWay, Freshness::Outdated, &bad, 2, ("Unknown", "Fetching", true)),
        ] {
            let case = format!("{fetch:?} {content:?} {generation}");
            let state = state(fetch, content);
            let (verdict, obstacle) = (verdict(&state, previous, generation), obstacle(&state, previous, generation));
            assert_eq!((verdict.status, verdict.reason.as_str(), obstacle.is_some()), expected, "{case}");
        }
    }

    #[test]
    fn a_pass_is_silent_only_for_a_while_and_with_nothing_to_guard() {
        let previous = &was("True", "Fetched");
        let is_silent = |content, generation, seconds| {
            let state = state(Fetch::UnderWay, content);
            silent_until(&state, previous, generation, state.spec_seen_at + Duration::from_secs(seconds)).is_some()
        };
        assert!(is_silent(Freshness::Missing, 2, 1) && is_silent(Freshness::Missing, 1, 30));
        assert!(!is_silent(Freshness::Missing, 2, 3) && !is_silent(Freshness::Outdated, 2, 0));
    }
}
