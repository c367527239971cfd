//! Reads conditions by the words of their types: some are good when true, some bad, and some mean work under way.

use super::{
    finding::Finding,
    vocabulary::{BUSY, FAILED, FINISHED, GOOD, UNWELL, is_busy, is_failure, is_passing},
    words::{List, Words},
};
use crate::readiness::status::Condition;

/// A type with one of these describes a choice, an option or the past, and not health.
const ASIDE: List = "paused suspended stopped hibernated disabled managed deprecated warning warnings fallback \
    upgradeable deletion last";

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// The verdict on the whole object.
    Summary,
    Good,
    /// May be good when true, as `Advertised` is, or mere information, as `Drifted` is.
    Unclear,
    Bad {
        is_failure: bool,
    },
    Busy,
    Aside,
}

struct Read<'a> {
    condition: Condition<'a>,
    name: Words,
    reason: Words,
    meaning: Meaning,
}

pub(super) struct Conditions<'a> {
    all: Vec<Read<'a>>,
    runs_to_completion: bool,
}

fn meaning(name: &Words, has_ready: bool) -> Meaning {
    if name.is("ready") || (!has_ready && name.is(FINISHED)) {
        Meaning::Summary
    } else if name.has(ASIDE) || name.follows("upgrade update updates", "available") {
        Meaning::Aside
    } else if name.denies(GOOD) {
        Meaning::Bad { is_failure: false }
    } else if name.ends_with(GOOD) || name.denies(FAILED) || name.follows("reconcile reconciliation", FINISHED) {
        Meaning::Good
    } else if name.ends_with(FINISHED) {
        Meaning::Unclear
    } else if name.says(FAILED) || name.says(UNWELL) {
        Meaning::Bad { is_failure: name.says(FAILED) }
    } else if name.ends_with(BUSY) || name.follows("rolling scaling", "update out up down") {
        Meaning::Busy
    } else {
        Meaning::Unclear
    }
}

impl<'a> Conditions<'a> {
    pub fn new(conditions: &[Condition<'a>], runs_to_completion: bool) -> Self {
        // A type may carry its project's domain, as a label does.
        let name = |condition: &Condition| Words::of(condition.type_().rsplit('/').next().unwrap_or_default());
        let has_ready = conditions.iter().any(|condition| name(condition).is("ready"));
        let read = |condition: &Condition<'a>| {
            let name = name(condition);
            Read {
                condition: *condition,
                meaning: meaning(&name, has_ready),
                reason: Words::of(condition.reason()),
                name,
            }
        };
        Self { all: conditions.iter().map(read).collect(), runs_to_completion }
    }

    /// The condition by which the controller itself says that the whole object is well. It outranks the details.
    pub fn summary(&self) -> Option<Condition<'a>> {
        let mut summaries = self.all.iter().filter(|one| one.meaning == Meaning::Summary).map(|one| one.condition);
        summaries.find(|condition| condition.is("True"))
    }

    /// A failure beside a phase that is good may be a leftover, and so only holds the object back.
    pub fn findings(&self, has_good_phase: bool) -> Vec<Finding> {
        let summary = self.summary();
        let looks_well =
            has_good_phase || self.all.iter().any(|one| one.meaning == Meaning::Good && one.condition.is("True"));
        let is_working = self.all.iter().any(|one| one.meaning == Meaning::Busy && one.is_under_way());
        let mut ordered: Vec<_> = self.all.iter().collect();
        ordered.sort_by_key(|one| one.meaning != Meaning::Summary);
        let finding = |one: &Read| {
            let is_failure = match summary {
                Some(summary) => one.against_summary(summary),
                None => {
                    self.alone(one, looks_well, is_working).map(|failed| failed && !(has_good_phase && one.is_bad()))
                }
            }?;
            let is_passing = is_passing(&one.reason) || is_passing(&Words::of(one.condition.message()));
            Some(Finding::of(one.condition).failing(is_failure && !is_passing && !one.condition.is_stale))
        };
        ordered.into_iter().filter_map(finding).collect()
    }

    /// `Some` if the condition keeps the object from being ready, with whether it is a failure.
    fn alone(&self, one: &Read, looks_well: bool, is_working: bool) -> Option<bool> {
        let Read { condition, name, reason, meaning } = one;
        let (holds, is_false) = (condition.is("True"), condition.is("False"));
        let failed = is_failure(reason) || condition.entry.text("/severity") == "Error";
        match meaning {
            // What runs to completion reports Succeeded in place of Ready, and there False is final.
            Meaning::Summary => Some(is_false && (failed || (name.is("succeeded") && !is_busy(reason)))),
            Meaning::Good | Meaning::Unclear if !holds && one.does_not_apply() => None,
            Meaning::Good if !holds => Some(is_false && (failed || name.is("valid"))),
            // Some leave out the status, and list a condition only while it holds.
            Meaning::Bad { is_failure } if holds || condition.entry.get("/status").is_none() => {
                Some(*is_failure || failed || (name.is("degraded") && !is_working))
            }
            Meaning::Busy if is_false && failed => Some(true),
            Meaning::Busy => one.busy(),
            // Ansible operators keep Running true, and change its reason to Successful when they are done.
            Meaning::Unclear if holds && name.is("running") => {
                (self.runs_to_completion || condition.message() == "Running reconciliation").then_some(false)
            }
            Meaning::Unclear if is_false && failed && !name.has("active") => Some(true),
            Meaning::Unclear if !holds && !looks_well && one.is_a_step() => Some(false),
            _ => None,
        }
    }
}

impl Read<'_> {
    /// As [`Conditions::alone`], but only what contradicts a true summary counts.
    fn against_summary(&self, summary: Condition) -> Option<bool> {
        let since = |condition: Condition| condition.entry.text("/lastTransitionTime").parse::<jiff::Timestamp>().ok();
        let is_earlier = since(self.condition).zip(since(summary)).is_some_and(|(this, summary)| this < summary);
        let holds = self.condition.is("True");
        match self.meaning {
            _ if self.condition.is_stale => None,
            // Complete can mean ended, well or not.
            Meaning::Summary => (holds && self.name.is(FINISHED) && is_failure(&self.reason)).then_some(true),
            // Some controllers never take back a condition, and only add the next.
            Meaning::Bad { .. } | Meaning::Busy if is_earlier && !self.name.is("degraded progressing") => None,
            Meaning::Bad { is_failure } if holds => Some(is_failure && self.name.all().len() == 1),
            Meaning::Busy => self.busy(),
            // Ready can speak of what runs, while these say that the latest spec is not what runs.
            Meaning::Good if self.name.ends_with("synced reconciled healthy") && !self.does_not_apply() => {
                self.condition.is("False").then(|| is_failure(&self.reason))
            }
            _ => None,
        }
    }

    fn busy(&self) -> Option<bool> {
        let gave_up = self.name.is("progressing") && self.condition.is("False") && is_failure(&self.reason);
        (gave_up || self.is_under_way()).then_some(gave_up)
    }

    /// Like a Deployment's, many a Progressing stays true afterwards, with a reason such as `NewReplicaSetAvailable`.
    fn is_under_way(&self) -> bool {
        let has_ended = (self.reason.says(GOOD) || self.reason.says(FINISHED)) && !self.reason.has(BUSY);
        self.condition.is("True") && !has_ended
    }

    fn is_bad(&self) -> bool {
        matches!(self.meaning, Meaning::Bad { .. })
    }

    fn does_not_apply(&self) -> bool {
        self.reason.has("disabled skipped unmanaged")
            || self.reason.denies("required needed enabled applicable requested")
    }

    /// Whether it names something to be reached, and gives a reason why that is not so.
    fn is_a_step(&self) -> bool {
        let is_outcome = |word: &String| word.ends_with("ed") || word.ends_with("able") || word == "running";
        let is_step = self.name.ends_with(FINISHED) || self.name.all().last().is_some_and(is_outcome);
        is_step && !self.reason.all().is_empty() && !self.reason.starts_with("no not") && !self.reason.says(GOOD)
    }
}
