//! Decides the next step of a rollout: which configs get the newest content, and which dropped ones go.
//!
//! Only the start of a soak and the fact that a stage is done are remembered, in the status and together with the content
//! that they are about. So they outlast a restart, and mean nothing for other content.

use std::{collections::HashSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{
    holds::Neighbours,
    members::{Dropped, Has, Health, Member},
};
use crate::{
    api::{SetSpec, Stage, StagePhase, StageStatus, and_more},
    model::{Error, SetHold, Stall, hash::digest},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Share {
    Count(usize),
    Percent(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StageRules {
    soak: Duration,
    max_concurrent: Option<Share>,
    max_unavailable: Option<Share>,
}

#[derive(Default)]
pub struct Step {
    pub stages: Vec<StageStatus>,
    pub update: Vec<Arc<str>>,
    pub remove: Vec<Arc<str>>,
    /// The holds of the configs that are updated, and those that change.
    pub holds: Vec<(Arc<str>, SetHold)>,
    /// When the first soak ends that is under way.
    pub recheck_at: Option<Timestamp>,
}

impl Share {
    fn parse(value: &IntOrString) -> Option<Self> {
        match value {
            IntOrString::Int(count) => usize::try_from(*count).ok().map(Self::Count),
            IntOrString::String(text) => match text.strip_suffix('%') {
                Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
                None => text.parse().ok().map(Self::Count),
            },
        }
    }

    /// A percentage is rounded down.
    fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total * percent / 100,
        }
    }
}

impl StageRules {
    /// Returns the rules of each stage, and last those of the stage for the configs that match none.
    pub fn all(set: &SetSpec) -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        for (index, stage) in set.stages.iter().enumerate() {
            let invalid = |why| Error::new(Stall::InvalidSpec, format!("stages[{index}].{why}"));
            if stage.filter.is_none() && index + 1 < set.stages.len() {
                return Err(invalid("where is missing, so no config would be left for the later stages"));
            }
            all.push(Self::parse(stage).map_err(invalid)?);
        }
        all.push(Self::default());
        Ok(all)
    }

    pub fn without_soak(self) -> Self {
        Self { soak: Duration::ZERO, ..self }
    }

    fn parse(stage: &Stage) -> Result<Self, &'static str> {
        let soak = stage.soak.as_ref().map(|text| text.parse::<kube_core::Duration>()).transpose();
        let soak = soak.map_err(|_| "soak is not a duration, such as 10m")?;
        let max_concurrent = stage.max_concurrent.as_ref().map(|value| {
            let share = Share::parse(value).filter(|share| share.of(100) > 0);
            share.ok_or("maxConcurrent must be a count from 1, or a percentage from 1% to 100%")
        });
        let max_unavailable = stage
            .max_unavailable
            .as_ref()
            .map(|value| Share::parse(value).ok_or("maxUnavailable must be a count, or a percentage up to 100%"));
        Ok(Self {
            soak: soak.map(Duration::from).unwrap_or_default(),
            max_concurrent: max_concurrent.transpose()?,
            max_unavailable: max_unavailable.transpose()?,
        })
    }
}

/// Plans one step. `members` must be in the order of their names, and `previous` is what the last step has returned.
pub fn plan<'a>(
    rules: &[StageRules],
    members: &[Member<'a>],
    dropped: &[Dropped<'a>],
    previous: &[StageStatus],
    now: Timestamp,
) -> Step {
    let last = rules.len().saturating_sub(1);
    let mut step = Step::default();
    // The first stage that is not done.
    let mut front = None;
    // The first stage that is not done or has yet to delete or take over something. Later ones delete nothing.
    let mut first_unfinished = None;
    for (index, rules) in rules.iter().enumerate() {
        let members: Vec<_> = members.iter().filter(|member| member.stage.min(last) == index).collect();
        if members.is_empty() && index == last {
            break;
        }
        let has_put_off = members.iter().any(|member| member.has_put_off)
            || dropped.iter().any(|config| !config.is_leaving && config.stage.min(last) == index);
        let stage = StagePlan { rules, members, has_put_off, previous: previous.get(index), behind: front, now };
        let status = stage.advance(&mut step);
        if status.phase != StagePhase::Done {
            front.get_or_insert(index);
        }
        if status.phase != StagePhase::Done || has_put_off {
            first_unfinished.get_or_insert(index);
        }
        step.stages.push(status);
    }

    let neighbours = Neighbours::new(members, dropped);
    let may_delete = |stage: usize| first_unfinished.is_none_or(|first| stage.min(last) <= first);
    let updated: HashSet<_> = step.update.iter().collect();
    for member in members.iter().filter(|member| member.has == Has::Newest || updated.contains(member.name)) {
        let hold = neighbours.hold(member, may_delete(member.stage));
        if hold != member.hold || member.has != Has::Newest {
            step.holds.push((member.name.clone(), hold));
        }
    }

    let is_halted = step.stages.iter().any(|stage| stage.phase == StagePhase::Halted);
    let is_given = |stage: usize| members.iter().all(|it| it.stage.min(last) != stage || it.has == Has::Newest);
    let open = front.filter(|front| !is_halted && is_given(*front));
    let is_reached = |stage: usize| front.is_none_or(|front| stage < front) || Some(stage.min(last)) == open;
    let has_turn = |config: &Dropped| is_reached(config.stage) && (may_delete(config.stage) || config.is_awaited);
    let due = (dropped.iter().filter(|config| !config.is_leaving))
        .filter(|config| (config.has_heir || has_turn(config)) && !neighbours.may_want_from(config));
    step.remove = due.map(|config| config.name.clone()).collect();
    step
}

struct StagePlan<'a> {
    rules: &'a StageRules,
    members: Vec<&'a Member<'a>>,
    has_put_off: bool,
    previous: Option<&'a StageStatus>,
    /// An earlier stage that is not done.
    behind: Option<usize>,
    now: Timestamp,
}

impl StagePlan<'_> {
    fn advance(&self, step: &mut Step) -> StageStatus {
        let mut parts: Vec<&str> = self.members.iter().flat_map(|member| [member.name, member.content]).collect();
        // What was put off has not been tried, so the stage soaks again once it has happened.
        parts.extend(self.has_put_off.then_some("put off"));
        let content = digest(&parts);
        let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let mut status = StageStatus {
            configs: self.members.iter().map(|member| member.name.to_string()).collect(),
            updated: count(self.updated(|_| true).len()),
            ready: count(self.updated(|health| matches!(health, Health::Ready(_))).len()),
            content,
            ..StageStatus::default()
        };
        (status.phase, status.message) = self.phase(&mut status, step);
        status
    }

    /// Returns those members with the newest content whose health passes the test.
    fn updated(&self, test: fn(&Health) -> bool) -> Vec<&Member<'_>> {
        self.members.iter().copied().filter(|member| member.has == Has::Newest && test(&member.health)).collect()
    }

    fn phase(&self, status: &mut StageStatus, step: &mut Step) -> (StagePhase, String) {
        let total = self.members.len();
        if total == 0 {
            return (StagePhase::Done, "no config is in this stage".to_owned());
        }
        if let [first, others @ ..] = &self.updated(|health| *health == Health::Stalled)[..] {
            // A hook that moves between two configs cannot wait, and is handed over only once both have the newest content.
            let givers =
                self.members.iter().filter(|it| it.has_heir && it.has == Has::Earlier && self.behind.is_none());
            step.update.extend(givers.map(|member| member.name.clone()));
            return (StagePhase::Halted, and_more(format!("{} is stalled", first.name), others.len()));
        }
        let mut outdated: Vec<_> = self.members.iter().filter(|member| member.has != Has::Newest).collect();
        let previous = self.previous.filter(|previous| previous.content == status.content && outdated.is_empty());
        if let Some(previous) = previous.filter(|previous| previous.phase == StagePhase::Done) {
            status.ready_since.clone_from(&previous.ready_since);
            return (StagePhase::Done, String::new());
        }
        if let Some(behind) = self.behind.filter(|_| !outdated.is_empty()) {
            return (StagePhase::Waiting, format!("waiting for stage {}", behind + 1));
        }

        let mut awaited = self.updated(|health| *health == Health::Progressing);
        let unavailable = self.updated(|health| matches!(health, Health::Unavailable(_)));
        // Content that no config of the stage was Ready with has not been tried.
        let tolerated = self.rules.max_unavailable.map_or(0, |share| share.of(total)).min(total - 1);
        awaited.extend(unavailable.iter().skip(tolerated));
        let slots = self.rules.max_concurrent.map_or(total, |share| share.of(total).max(1));
        // What is broken already goes first, and what cannot go on takes a slot only when nothing else is left.
        outdated.sort_by_key(|member| match member.health {
            Health::Stalled | Health::Progressing => 0,
            Health::Ready(_) => 1,
            Health::Unavailable(_) => 2,
        });
        let next = outdated.iter().take(slots.saturating_sub(awaited.len()));
        step.update.extend(next.clone().map(|member| member.name.clone()));
        awaited.extend(next.copied());
        if let [first, others @ ..] = &awaited[..] {
            let why =
                if let Health::Unavailable(reason) = &first.health { format!(" ({reason})") } else { String::new() };
            return (StagePhase::Updating, and_more(format!("waiting for {}{why}", first.name), others.len()));
        }

        // A config may have been unready between two passes, or while no operator ran.
        let turned_ready =
            self.members.iter().filter_map(|it| if let Health::Ready(at) = it.health { at } else { None });
        let stored = previous.and_then(|previous| previous.ready_since.as_deref()?.parse().ok());
        let since = stored.map_or(self.now, |stored| turned_ready.fold(stored, Timestamp::max));
        status.ready_since = Some(format!("{since:.3}"));
        let end = since.saturating_add(self.rules.soak).unwrap_or(Timestamp::MAX);
        if self.now >= end {
            return (StagePhase::Done, String::new());
        }
        step.recheck_at = Some(step.recheck_at.map_or(end, |other| other.min(end)));
        (StagePhase::Soaking, format!("soaking until {end:.0}"))
    }
}
