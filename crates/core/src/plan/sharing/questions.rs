//! The [wait before a removal](crate::plan::moves), where it is for configs that the leader runs.
//!
//! A parent or a set at home may be about to create the config that takes an object over, and only the leader knows how far
//! it has come. So the replica that is about to remove the object asks. The leader treats the moment at which it hears the
//! question as the time of the drop, which errs on the late side, and answers with the config that it would wait for.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    model::{Config, ConfigId, LastConfirmed},
    plan::{
        moves::{AwaitedConfig, Children, ContentProgress, Lag, ListProgress, RelatedConfig, Relation},
        ownership::is_possible_heir,
    },
};

/// A note has at most this many questions, and this many answers. That keeps it within the size limit of annotations.
const MAX_ENTRIES: usize = 250;
/// A removal that waits asks again every few seconds. A question that nobody has repeated for this long is withdrawn.
const QUESTION_LIFETIME: Duration = Duration::from_secs(30);
/// A removal can go on for long after its wait has ended, and should not have to ask again meanwhile.
const ANSWER_LIFETIME: Duration = Duration::from_secs(3600);

/// What one replica tells the others. Each question has a random number.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Note {
    /// The namespace and name of each config that is about to remove something.
    questions: BTreeMap<u64, (String, String)>,
    answers: BTreeMap<u64, Answer>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
enum Answer {
    GoAhead,
    WaitFor { namespace: String, name: String, lag: Lag },
}

struct Question {
    number: u64,
    asked_at: Instant,
    repeated_at: Instant,
    /// The last answer, and when it came.
    answer: Option<(Answer, Instant)>,
}

impl Question {
    fn is_settled(&self) -> bool {
        matches!(self.answer, Some((Answer::GoAhead, _)))
    }
}

/// The questions that this replica has asked and, on the leader, those that it has heard.
#[derive(Default)]
pub struct Questions {
    asked: HashMap<ConfigId, Question>,
    heard_at: HashMap<u64, Instant>,
}

impl Questions {
    /// Asks on behalf of a config, unless that has been done since the drop.
    pub fn ask(&mut self, asker: &ConfigId, dropped_at: Instant, now: Instant) {
        match self.asked.get_mut(asker) {
            Some(question) if question.asked_at >= dropped_at => question.repeated_at = now,
            _ => {
                let question = Question { number: fastrand::u64(..), asked_at: now, repeated_at: now, answer: None };
                self.asked.insert(asker.clone(), question);
            }
        }
    }

    /// Returns one related config that stands for all those of the leader, with the progress that the answer amounts to.
    pub fn stand_in(&self, asker: &ConfigId, at_leader: Vec<Arc<Config>>, now: Instant) -> Option<RelatedConfig> {
        let answer = self.asked.get(asker).and_then(|question| Some((question.answer.as_ref()?, question.asked_at)));
        let mut named = None;
        let (content, children) = match answer {
            None => (ContentProgress::Fetching, Children::Applied(None)),
            // As after a write to a child, the watch on configs needs a moment to bring what the leader has seen.
            Some(((Answer::GoAhead, answered_at), asked_at)) => {
                (ContentProgress::Loaded(vec![LastConfirmed::new(asked_at)]), Children::Applied(Some(*answered_at)))
            }
            Some(((Answer::WaitFor { namespace, name, lag }, _), _)) => {
                named = Some(ConfigId::new(namespace, name));
                match lag {
                    Lag::Fetching => (ContentProgress::Fetching, Children::Applied(None)),
                    Lag::SourceFailing => (ContentProgress::Failed, Children::Applied(None)),
                    Lag::ApplyingChildren => (ContentProgress::Fetching, Children::Applying),
                }
            }
        };
        let heirs = at_leader.into_iter().filter(|config| is_possible_heir(config));
        let config = heirs.min_by_key(|config| (Some(config.id()) != named.as_ref(), config.id().clone()))?;
        let progress = ListProgress { spec_version: config.spec_version(), loaded_at: now, content, children };
        Some(RelatedConfig {
            config,
            relation: Relation::Sibling,
            progress: Some(progress.into()),
            input_changed_at: None,
        })
    }

    /// Takes in the other replicas' notes, and returns this one's. Only the leader has `awaited`, which returns the first
    /// config that a removal by this config, due since this time, must wait for. It fails if it cannot tell yet.
    pub fn exchange(
        &mut self,
        others: &[&Note],
        awaited: Option<impl Fn(&ConfigId, Instant) -> Result<Option<AwaitedConfig>, CannotTell>>,
        now: Instant,
    ) -> Note {
        let mut own = Note::default();
        self.asked.retain(|_, question| {
            now < question.repeated_at + if question.is_settled() { ANSWER_LIFETIME } else { QUESTION_LIFETIME }
        });
        for (id, question) in self.asked.iter_mut().filter(|(_, question)| !question.is_settled()) {
            if let Some(answer) = others.iter().find_map(|note| note.answers.get(&question.number)) {
                question.answer = Some((answer.clone(), now));
            }
            if !question.is_settled() {
                own.questions.insert(question.number, (id.namespace.to_string(), id.name.to_string()));
            }
        }
        own.questions = take_turn(own.questions, |_| false);

        let heard_before = std::mem::take(&mut self.heard_at);
        let Some(awaited) = awaited else { return own };
        for (number, (namespace, name)) in others.iter().flat_map(|note| &note.questions) {
            let heard_at = heard_before.get(number).copied().unwrap_or(now);
            self.heard_at.insert(*number, heard_at);
            let answer = match awaited(&ConfigId::new(namespace, name), heard_at) {
                Err(CannotTell) => continue,
                Ok(None) => Answer::GoAhead,
                Ok(Some(AwaitedConfig { config, lag, .. })) => Answer::WaitFor {
                    namespace: config.id().namespace.to_string(),
                    name: config.id().name.to_string(),
                    lag,
                },
            };
            own.answers.insert(*number, answer);
        }
        own.answers = take_turn(own.answers, |answer| *answer == Answer::GoAhead);
        own
    }
}

/// The leader's own view of the configs is not current.
pub struct CannotTell;

/// Keeps as many entries as a note may have, the urgent ones first.
fn take_turn<T>(entries: BTreeMap<u64, T>, is_urgent: impl Fn(&T) -> bool) -> BTreeMap<u64, T> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|(_, entry)| !is_urgent(entry));
    entries.into_iter().take(MAX_ENTRIES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::config;

    #[test]
    fn a_removal_waits_for_the_leaders_word_on_a_question_from_after_the_drop() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let (child, parent) = (ConfigId::new("n", "child"), Arc::new(config("parent", &[])));
        let (mut asker, mut leader) = (Questions::default(), Questions::default());
        let lag = |asker: &Questions, dropped_at, now| {
            let stand_in = asker.stand_in(&child, vec![parent.clone()], at(now)).unwrap();
            stand_in.awaited(at(dropped_at), at(now)).map(|awaited| awaited.lag)
        };
        let mut talk = |asker: &mut Questions, lag: Option<Lag>, now| {
            let awaited = |id: &ConfigId, since| {
                assert_eq!((id, since), (&child, at(1)));
                Ok(lag.map(|lag| AwaitedConfig { config: parent.clone(), lag, has_children: true }))
            };
            let no_leader = Some(awaited).filter(|_| false);
            let question = asker.exchange(&[], no_leader, at(now));
            let answer = serde_json::to_string(&leader.exchange(&[&question], Some(awaited), at(now))).unwrap();
            asker.exchange(&[&serde_json::from_str(&answer).unwrap()], no_leader, at(now))
        };
        assert_eq!(lag(&asker, 0, 0), Some(Lag::Fetching));
        asker.ask(&child, at(0), at(0));
        talk(&mut asker, Some(Lag::SourceFailing), 1);
        assert_eq!(lag(&asker, 0, 1), Some(Lag::SourceFailing));
        asker.ask(&child, at(0), at(2));
        assert_eq!(talk(&mut asker, None, 3), Note::default());
        assert_eq!([lag(&asker, 0, 3), lag(&asker, 0, 4)], [Some(Lag::ApplyingChildren), None]);
        assert_eq!(lag(&asker, 5, 5), Some(Lag::Fetching), "a later drop needs an answer of its own");
    }
}
