//! What the standing of a config's remote sources means for the pass.

use std::time::{Duration, Instant};

use crate::{
    api::{SOURCE_READY, Status},
    model::{Error, Fetch, LastGood, Severity, SourceState, SourceVerdict, Stall},
};

const UNAVAILABLE: &str = "Unavailable";
const STALLS: [Stall; 3] = [Stall::InvalidSource, Stall::InvalidSpec, Stall::Forbidden];

/// What keeps the config from being Ready.
#[derive(Debug)]
pub enum Obstacle {
    Fetching,
    Problem(Error),
}

/// With nothing to enforce yet, a pass says nothing until this time: most fetches are done by then, and after a
/// restart the status is as good as it was.
pub fn silence(standing: &SourceState, previous: &Status, generation: i64, now: Instant) -> Option<Instant> {
    let patience = Duration::from_secs(if previous.observed_generation == generation { 60 } else { 2 });
    let is_waiting = matches!(standing.fetch, Fetch::UnderWay) && standing.content == LastGood::None;
    Some(standing.since + patience).filter(|end| is_waiting && now < *end)
}

/// A look that is under way leaves the last verdict on the same spec as it is, so a restart writes nothing.
pub fn judge(standing: &SourceState, previous: &Status, generation: i64) -> (SourceVerdict, Option<Obstacle>) {
    let is_current = standing.content == LastGood::Current;
    let last = previous.condition(SOURCE_READY).filter(|last| last.observed_generation == generation);
    let fetch = match (&standing.fetch, last) {
        (Fetch::UnderWay, Some(last)) if last.status == "False" => {
            let stall = STALLS.into_iter().find(|stall| format!("{stall:?}") == last.reason);
            Fetch::Failed(Error::new(stall.map_or(Severity::Transient, Severity::from), &last.message))
        }
        (Fetch::UnderWay, _) if is_current => Fetch::Done,
        (fetch, _) => fetch.clone(),
    };
    let (truth, reason, message, obstacle) = match fetch {
        Fetch::Done => ("True", "Fetched".to_owned(), "the sources are fetched and rendered".to_owned(), None),
        Fetch::UnderWay => ("Unknown", "Fetching".to_owned(), FETCHING.to_owned(), Some(Obstacle::Fetching)),
        Fetch::Failed(error) => {
            let reason = error.stall().map_or(UNAVAILABLE.to_owned(), |stall| format!("{stall:?}"));
            // An outage of a Git server must not take down every config that depends on this one.
            let is_outage = error.stall().is_none() && is_current;
            ("False", reason, error.message.clone(), (!is_outage).then_some(Obstacle::Problem(error)))
        }
    };
    let is_under_way = matches!(standing.fetch, Fetch::UnderWay);
    (SourceVerdict { truth, reason, message, fetched: standing.fetched.clone(), is_under_way }, obstacle)
}

pub const FETCHING: &str = "resourcesFrom: fetching and rendering";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn standing(fetch: Fetch, content: LastGood) -> SourceState {
        SourceState { fetch, fetched: None, content, since: Instant::now() }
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
            (Fetch::Done, LastGood::Current, &bad, 1, ("True", "Fetched", false)),
            (down(), LastGood::Current, &good, 1, ("False", UNAVAILABLE, false)),
            (down(), LastGood::Outdated, &good, 2, ("False", UNAVAILABLE, true)),
            (down(), LastGood::None, &good, 1, ("False", UNAVAILABLE, true)),
            (broken(), LastGood::Current, &good, 1, ("False", "InvalidSource", true)),
            (Fetch::UnderWay, LastGood::Current, &good, 1, ("True", "Fetched", false)),
            (Fetch::UnderWay, LastGood::Current, &bad, 1, ("False", "InvalidSource", true)),
            (Fetch::UnderWay, LastGood::Current, &out, 1, ("False", UNAVAILABLE, false)),
            (Fetch::UnderWay, LastGood::Outdated, &good, 1, ("Unknown", "Fetching", true)),
            (Fetch::UnderWay, LastGood::Outdated, &bad, 2, ("Unknown", "Fetching", true)),
        ] {
            let case = format!("{fetch:?} {content:?} {generation}");
            let (verdict, obstacle) = judge(&standing(fetch, content), previous, generation);
            assert_eq!((verdict.truth, verdict.reason.as_str(), obstacle.is_some()), expected, "{case}");
        }
    }

    #[test]
    fn a_pass_is_silent_only_for_a_while_and_with_nothing_to_guard() {
        let previous = &was("True", "Fetched");
        let is_silent = |content, generation, seconds| {
            let standing = standing(Fetch::UnderWay, content);
            silence(&standing, previous, generation, standing.since + Duration::from_secs(seconds)).is_some()
        };
        assert!(is_silent(LastGood::None, 2, 1) && is_silent(LastGood::None, 1, 30));
        assert!(!is_silent(LastGood::None, 2, 3) && !is_silent(LastGood::Outdated, 2, 0));
    }
}
