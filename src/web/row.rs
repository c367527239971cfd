//! What the list knows of one config or set, which is little enough to keep for all of them.

use desiredconfig_core::{
    api::{DRIFTED, PendingReason, READY, RECONCILING, SOURCE_READY, STALLED, Summary, names},
    model::{ConfigId, Owner},
};
use jiff::Timestamp;
use serde_json::json;

use crate::view::{ConfigReport, ConfigState, StoredConfig};

/// A cause is cut to this length in a row. The config's page has all of it.
const MAX_CAUSE_BYTES: usize = 300;

/// Where a config stands. The order is that of the list, which begins with what needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Stalled,
    Unreachable,
    SourceFailing,
    Drifted,
    NeedsApproval,
    Progressing,
    Deleting,
    Waiting,
    Paused,
    Ready,
}

impl State {
    pub const ALL: [Self; 10] = [
        Self::Stalled,
        Self::Unreachable,
        Self::SourceFailing,
        Self::Drifted,
        Self::NeedsApproval,
        Self::Progressing,
        Self::Deleting,
        Self::Waiting,
        Self::Paused,
        Self::Ready,
    ];

    pub fn needs_a_person(self) -> bool {
        self <= Self::NeedsApproval
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Stalled => "Stalled",
            Self::Unreachable => "Unreachable",
            Self::SourceFailing => "Source failing",
            Self::Drifted => "Drifted",
            Self::NeedsApproval => "Needs approval",
            Self::Progressing => "Progressing",
            Self::Deleting => "Deleting",
            Self::Waiting => "Waiting",
            Self::Paused => "Paused",
            Self::Ready => "Ready",
        }
    }

    /// Returns its name in an address and in the style sheet.
    pub fn slug(self) -> String {
        self.label().to_lowercase().replace(' ', "-")
    }
}

/// A config's state with its cause. It refines the verdict of `status`: a config that is Ready may still need a person.
pub struct Verdict<'a> {
    pub state: State,
    pub cause: &'a str,
    /// When the condition that decides the state last changed.
    pub since: &'a str,
}

impl<'a> Verdict<'a> {
    /// Leaves a pause out of account, since that ends without any change to the config.
    pub fn unpaused(report: &'a ConfigReport) -> Self {
        let status = &report.status;
        let is_only_waiting = || {
            let reason = status.condition(READY).map(|ready| ready.reason.as_str());
            !status.holds(RECONCILING) || matches!(reason, Some("DependencyNotReady" | "WaitingFor"))
        };
        let awaits_approval = status.pending.as_ref().is_some_and(|it| it.reason == PendingReason::AwaitingApproval);
        let (state, condition) = match report.state {
            ConfigState::Deleting if status.holds(STALLED) => (State::Stalled, STALLED),
            ConfigState::Deleting if awaits_approval => (State::NeedsApproval, READY),
            ConfigState::Deleting => (State::Deleting, READY),
            ConfigState::Suspended => (State::Paused, READY),
            ConfigState::Pending => (State::Waiting, ""),
            ConfigState::Stalled => (State::Stalled, STALLED),
            ConfigState::ClusterUnreachable => (State::Unreachable, READY),
            ConfigState::AwaitingApproval => (State::NeedsApproval, READY),
            _ if report.source_error.is_some() => (State::SourceFailing, SOURCE_READY),
            _ if status.holds(DRIFTED) && (report.state != ConfigState::Progressing || is_only_waiting()) => {
                (State::Drifted, DRIFTED)
            }
            ConfigState::OutsideWindow => (State::Waiting, READY),
            ConfigState::Progressing if is_only_waiting() => (State::Waiting, READY),
            ConfigState::Progressing => (State::Progressing, READY),
            ConfigState::Ready => (State::Ready, READY),
        };
        let condition = status.condition(condition);
        let cause = match (state, condition, &status.pending) {
            (State::SourceFailing | State::Drifted, Some(condition), _) => &condition.message,
            // The condition's message goes on with the command to run, for which the page has a button.
            (State::NeedsApproval, _, Some(pending)) => &pending.changes,
            _ => &report.message,
        };
        Self { state, cause, since: condition.map_or("", |condition| &condition.last_transition_time) }
    }
}

/// Drift is what a pause is for, so it needs nobody while one lasts. A failure still does.
pub fn during_pause(state: State) -> State {
    if matches!(state, State::Drifted | State::Progressing | State::Waiting | State::Ready) {
        State::Paused
    } else {
        state
    }
}

pub struct Row {
    pub id: ConfigId,
    pub cause: Box<str>,
    pub since: Option<Timestamp>,
    pub summary: Option<Summary>,
    /// The Secret of the other cluster that the objects are in.
    pub cluster: Option<Box<str>>,
    /// The name of the set that has made the config. For a set, it is its own.
    pub set: Option<Box<str>>,
    pub depends_on: Box<[ConfigId]>,
    pub resource_version: Box<str>,
    unpaused_state: State,
    paused_until: Option<Timestamp>,
    /// What a search looks in, in lower case.
    search_text: Box<str>,
}

impl Row {
    pub fn new(config: &StoredConfig, report: &ConfigReport) -> Self {
        let Verdict { state, cause, since } = Verdict::unpaused(report);
        let id = config.id();
        let set = if id.is_set() { Some(id.object_name()) } else { set_label(config) };
        let mut row = Self::bare(id.clone(), state, cause);
        let cluster = report.cluster.as_deref();
        let words = [&*row.search_text, cluster.unwrap_or_default(), set.unwrap_or_default()];
        row.search_text = words.join(" ").into();
        Self {
            since: since.parse().ok(),
            summary: report.status.summary,
            cluster: cluster.map(Into::into),
            set: set.map(Into::into),
            depends_on: dependencies(config).into(),
            resource_version: config.metadata.resource_version.as_deref().unwrap_or_default().into(),
            // To the operator, a time that does not parse is a pause with no end.
            paused_until: report.pause_until.as_ref().map(|until| until.parse().unwrap_or(Timestamp::MAX)),
            ..row
        }
    }

    /// Returns a row that says nothing but this state and its cause.
    pub fn bare(id: ConfigId, state: State, cause: &str) -> Self {
        let cause = match cause.split_at(cause.floor_char_boundary(MAX_CAUSE_BYTES)) {
            (all, "") => all.to_owned(),
            (start, _) => format!("{start}…"),
        };
        Self {
            search_text: format!("{}/{} {cause}", id.namespace, id.object_name()).to_lowercase().into(),
            id,
            cause: cause.into(),
            since: None,
            summary: None,
            cluster: None,
            set: None,
            depends_on: Box::default(),
            resource_version: Box::default(),
            unpaused_state: state,
            paused_until: None,
        }
    }

    pub fn state(&self, now: Timestamp) -> State {
        let is_paused = self.paused_until.is_some_and(|until| now < until);
        if is_paused { during_pause(self.unpaused_state) } else { self.unpaused_state }
    }

    /// The words must be in lower case.
    pub fn has_all(&self, words: &[String]) -> bool {
        words.iter().all(|word| self.search_text.contains(word))
    }
}

fn set_label(config: &StoredConfig) -> Option<&str> {
    config.metadata.labels.as_ref()?.get(names::SET_LABEL).map(String::as_str)
}

/// Returns the config or the set that lists this config.
pub fn parent(config: &StoredConfig) -> Option<ConfigId> {
    let stamp = json!({"metadata": {"annotations": {names::OWNER: config.annotation(names::OWNER)?}}});
    // An owner with a home is a config of another cluster.
    Owner::of(&stamp).filter(|owner| owner.home.is_none()).map(|owner| owner.id)
}

pub fn dependencies(config: &StoredConfig) -> Vec<ConfigId> {
    let own_namespace = config.metadata.namespace.as_deref().unwrap_or_default();
    let dependencies = config.spec.depends_on.iter();
    dependencies.map(|it| ConfigId::new(it.namespace.as_deref().unwrap_or(own_namespace), &it.name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::view::sources::Sources;

    /// Each condition is `TYPE=STATUS=REASON`, and has its type as its message.
    fn row(conditions: &str, spec: Value) -> Row {
        let condition = |text: &str| {
            let parts: Vec<_> = text.split('=').collect();
            json!({"type": parts[0], "status": parts[1], "reason": parts.get(2).unwrap_or(&""), "message": parts[0],
                   "observedGeneration": 1, "lastTransitionTime": ""})
        };
        let status =
            json!({"observedGeneration": 1, "conditions": Value::from_iter(conditions.split(' ').map(condition))});
        let config = json!({"metadata": {"generation": 1}, "spec": spec, "status": status});
        let config = serde_json::from_value(config).unwrap();
        Row::new(&config, &ConfigReport::new(&config, Sources::Current, Timestamp::UNIX_EPOCH))
    }

    #[test]
    fn a_config_that_is_ready_may_need_a_person_and_one_that_is_at_work_does_not() {
        for (conditions, state, cause) in [
            ("Ready=True", State::Ready, READY),
            ("Ready=True Drifted=True", State::Drifted, DRIFTED),
            ("Ready=True SourceReady=False", State::SourceFailing, SOURCE_READY),
            ("Ready=False=Missing Drifted=True", State::Drifted, DRIFTED),
            ("Ready=False Reconciling=True Drifted=True", State::Progressing, READY),
            ("Ready=False=DependencyNotReady Reconciling=True", State::Waiting, READY),
            ("Ready=False Stalled=True Drifted=True SourceReady=False", State::Stalled, STALLED),
        ] {
            let row = row(conditions, json!({}));
            assert_eq!((row.state(Timestamp::UNIX_EPOCH), &*row.cause), (state, cause), "{conditions}");
        }
    }

    #[test]
    fn drift_needs_a_person_again_once_the_pause_is_over() {
        let row = row("Ready=True Drifted=True", json!({"pauseUntil": "2000-01-01T00:00:00Z"}));
        assert_eq!([Timestamp::UNIX_EPOCH, Timestamp::MAX].map(|now| row.state(now)), [State::Paused, State::Drifted]);
    }
}
