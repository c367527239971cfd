//! Tells a config's own trouble from that of its child configs. A child raises its own alert and sends its own
//! notification, so its parent must not raise a second.

use crate::{
    api::{Readiness, SyncState},
    model::{ConfigId, Findings, Hold, Outcome},
};

/// Whose fault it is that a config is not Ready.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Culprit {
    /// This is also the value for a config that is Ready.
    #[default]
    Itself,
    /// Child configs are not Ready, and all else is done or is queued behind them.
    Children,
    /// Only child configs have failed, but the config also has work of its own that is not finished.
    ChildrenSoFar,
}

impl Culprit {
    /// `is_handled` says whether the operator reports on a config. One that it never sees raises no alert.
    pub fn of(findings: &Findings, is_handled: impl Fn(&ConfigId) -> bool) -> Self {
        let mut failed_children = 0;
        let mut has_unready_child = false;
        let mut has_own_work = !findings.problems.is_empty() || !findings.waiting.is_empty();
        for outcome in findings.checked_outcomes().iter().filter(|outcome| !outcome.finding.is_done()) {
            if is_applied_child(outcome) && outcome.finding.readiness == Readiness::Failed {
                failed_children += 1;
                has_unready_child = true;
            } else if is_applied_child(outcome)
                && ConfigId::of_key(&outcome.record.key).is_some_and(|id| is_handled(&id))
            {
                has_unready_child = true;
            } else if !is_queued(outcome, findings) {
                has_own_work = true;
            }
        }
        if !has_unready_child || findings.stalls().count() > failed_children {
            Self::Itself
        } else if !has_own_work {
            Self::Children
        } else if failed_children > 0 {
            Self::ChildrenSoFar
        } else {
            Self::Itself
        }
    }
}

/// Returns the child configs that are not Ready, if all else is done or is queued behind them.
pub fn only_unready_children(findings: &Findings) -> Option<Vec<ConfigId>> {
    if Culprit::of(findings, |_| true) != Culprit::Children {
        return None;
    }
    let unready = findings.outcomes.iter().filter(|outcome| !outcome.finding.is_done() && is_applied_child(outcome));
    Some(unready.filter_map(|outcome| ConfigId::of_key(&outcome.record.key)).collect())
}

/// Whether the object is a config or a set that is as its parent wants it, so that its readiness is its own affair.
pub(super) fn is_applied_child(Outcome { record, finding, .. }: &Outcome) -> bool {
    ConfigId::of_key(&record.key).is_some()
        && matches!(finding.sync, SyncState::InSync | SyncState::Drifted)
        && finding.severity.is_none()
}

/// Whether the object only waits for its turn to be applied or pruned.
pub(super) fn is_queued(Outcome { record, finding, .. }: &Outcome, findings: &Findings) -> bool {
    let waits_for_its_turn = match finding.hold {
        None => !findings.dropped.contains(&record.key),
        Some(hold) => matches!(hold, Hold::NotYetPruned | Hold::RemovalOrder),
    };
    waits_for_its_turn && finding.sync == SyncState::Pending && finding.severity.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::names,
        model::{Error, Finding, ObjectKey, Stall},
        plan::fixtures::record,
    };

    /// Each word is `child` or `own`, a dash, and a state.
    fn findings(words: &str) -> Findings {
        let outcome = |word: &str| {
            let (owner, state) = word.split_once('-').unwrap();
            let mut record = record(state);
            if owner == "child" {
                record.key = ObjectKey::new(names::API_VERSION, names::KIND, "shop", state);
            }
            let applied = |readiness| Finding { readiness, ..Finding::done("") };
            let finding = match state {
                "ready" => Finding::done(""),
                "failed" => applied(Readiness::Failed),
                "queued" => Finding::pending(""),
                "refused" => Finding::default().failed(Error::new(Stall::Forbidden, "")),
                _ => applied(Readiness::Progressing),
            };
            Outcome::new(record, finding)
        };
        Findings { outcomes: words.split(' ').map(outcome).collect(), ..Findings::default() }
    }

    #[test]
    fn children_are_to_blame_only_for_what_they_report_themselves() {
        for (objects, expected) in [
            ("child-ready own-ready", Culprit::Itself),
            ("child-failed own-ready", Culprit::Children),
            ("child-failed child-rolling own-queued child-queued", Culprit::Children),
            ("child-rolling", Culprit::Children),
            ("child-unseen", Culprit::Itself),
            ("child-refused", Culprit::Itself),
            ("child-failed own-failed", Culprit::Itself),
            ("child-failed own-rolling", Culprit::ChildrenSoFar),
            ("child-rolling own-rolling", Culprit::Itself),
        ] {
            assert_eq!(Culprit::of(&findings(objects), |id| &*id.name != "unseen"), expected, "{objects}");
        }
        let problems = vec![Error::new(Stall::InvalidSource, "")];
        assert_eq!(Culprit::of(&Findings { problems, ..findings("child-failed") }, |_| true), Culprit::Itself);
    }
}
